"""The step and stopping rules of SMO, as scalar functions that the CPU and the GPU share.

Raising βᵢ gains rᵢ + rise(βᵢ) per unit, and lowering βⱼ costs rⱼ + fall(βⱼ). The *gap* is the
greatest gain less the least cost, and β is optimal when it is at most zero. The pair is chosen
by second-order gain (Fan, Chen and Lin, JMLR 6, 2005).
"""

import math
from typing import Any, cast

import numpy as np

from svrtune._utils.arrays import Bools, Floats
from svrtune._utils.jit import jit

_LEAST_CURVATURE = np.float32(1e-7)  # float32 cannot tell less from zero


@jit
def rise(beta: float, bound: float, epsilon: float) -> float:
    return -math.inf if beta >= bound else (epsilon if beta < 0 else -epsilon)


@jit
def fall(beta: float, bound: float, epsilon: float) -> float:
    return math.inf if beta <= -bound else (-epsilon if beta > 0 else epsilon)


@jit
def is_free(beta: float, bound: float) -> bool:
    return (beta != 0) & (abs(beta) < bound)


def are_free(beta: Floats, bound: Floats) -> Bools:
    return np.asarray(cast(Any, is_free).py_func(beta, bound))


@jit
def curvature(kii: np.float32, kjj: np.float32, kij: np.float32) -> np.float32:
    value = kii + kjj - np.float32(2) * kij
    return value if value > _LEAST_CURVATURE else _LEAST_CURVATURE


@jit
def pair_score(slope: np.float32, bend: np.float32) -> np.float32:
    """Twice what an unclipped step gains; negative for a pair that would lose."""
    return slope * abs(slope) / bend


@jit
def pair_step(
    slope: float, bend: np.float32, beta_i: float, bound_i: float, beta_j: float, bound_j: float
) -> tuple[float, float, float]:
    """Raise βᵢ and lower βⱼ to their best, or to zero or a bound. Returns (step, βᵢ, βⱼ)."""
    high = 0.0 if beta_i < 0 else bound_i
    low = 0.0 if beta_j > 0 else -bound_j
    step = min(np.float64(slope / bend), high - beta_i, beta_j - low)
    # Land on a limit exactly, since the rules above compare with it.
    new_i = high if step == high - beta_i else beta_i + step
    new_j = low if step == beta_j - low else beta_j - step
    return step, new_i, new_j


@jit
def converged(gain: float | np.float32, cost: float, tol: float) -> bool:
    return bool(gain - cost <= tol)
