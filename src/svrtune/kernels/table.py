"""Kernel formulas, each a function of a·b, |a|² and |b|².

The distance kernels share one width: with σ = 1/√(2·gamma) and r = |a - b|/σ,

    rbf  exp(-r²/2)       matern52  (1 + √5r + 5r²/3)·exp(-√5r)
    exponential  exp(-r)  matern32  (1 + √3r)·exp(-√3r)
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from svrtune._utils.arrays import Floats, Matrix
from svrtune._utils.jit import jit

NAMES = ("rbf", "matern52", "matern32", "exponential", "linear", "poly", "sigmoid", "tanimoto")
RBF, MATERN52, MATERN32, EXPONENTIAL, LINEAR, POLY, SIGMOID, TANIMOTO = range(len(NAMES))
DISTANCE_KERNELS = NAMES[:LINEAR]
# (a, b, c) in (1 + b·s + c·s²)·exp(-s), where s² = a·gamma·d², for the three after rbf.
MATERN = ((10.0, 1.0, 1 / 3), (6.0, 1.0, 0.0), (2.0, 0.0, 0.0))

_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
# (exp(t) - 1)/t on |t| ≤ ln(2)/2, interpolated at Chebyshev points; lowest power first.
_SERIES = (
    0.9999999999999994,
    0.49999999999797834,
    0.1666666666666345,
    0.04166666689104534,
    0.008333333346829659,
    0.0013888821659094825,
    0.00019841218614771562,
    2.487617458085197e-05,
    2.7620744701922868e-06,
)
# Squared distances this small beside the norms are rounding error: the rows are equal.
SAME_POINT = 4e-15


@dataclass(frozen=True)
class Kernel:
    """A named formula, or a `function` from two matrices to the matrix of kernel values."""

    name: str = "rbf"
    gamma: float = 1.0
    coef0: float = 0.0
    degree: int = 3
    function: Callable[[Matrix, Matrix], Matrix] | None = None

    @property
    def has_width(self) -> bool:
        return self.function is None and self.name not in ("linear", "tanimoto")

    @property
    def is_linear(self) -> bool:
        return self.function is None and self.name == "linear"

    @property
    def ignores_offset(self) -> bool:
        """Whether an SVR's predictions stay the same when all rows move by the same amount."""
        return self.function is None and self.name in (*DISTANCE_KERNELS, "linear")

    @property
    def formula(self) -> tuple[int, float, float, int]:
        """The arguments that compiled code takes. A function's values pass through unchanged."""
        kind = LINEAR if self.function is not None else NAMES.index(self.name)
        return kind, float(self.gamma), float(self.coef0), int(self.degree)


def sigma_of(gamma: float) -> float:
    return 1 / math.sqrt(2 * gamma)


def gamma_of(sigma: float) -> float:
    return 1 / (2 * sigma**2)


@jit
def decay(x: float) -> float:
    """exp(-x) for x ≥ 0, to 1e-13. Unlike the C library's, it compiles to vector instructions."""
    t = -x if x < 80.0 else -80.0  # smaller values would be slow denormals in float32
    rounded = t * 1.4426950408889634 + _ROUNDER
    t -= (rounded - _ROUNDER) * 0.6931471805599453
    c = _SERIES
    u = t * t  # two short chains of products keep more of the processor busy than one long one
    even = (((c[7] * u + c[5]) * u + c[3]) * u + c[1]) * u + 1.0
    odd = (((c[8] * u + c[6]) * u + c[4]) * u + c[2]) * u + c[0]
    power = np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)
    return (even + t * odd) * power


@jit
def squared_distance(dot: float, a2: float, b2: float) -> float:
    d2 = a2 + b2 - 2.0 * dot
    return d2 if d2 > SAME_POINT * (a2 + b2) else 0.0


@jit
def evaluate(
    row: Floats, a2: float, b2: Floats, kind: int, gamma: float, coef0: float, degree: int
) -> None:
    """Turn a row of dot products a·bⱼ into kernel values, in place."""
    n = len(row)
    if kind == RBF:
        for j in range(n):
            row[j] = decay(gamma * squared_distance(row[j], a2, b2[j]))
    elif kind <= EXPONENTIAL:
        stretch, first, second = MATERN[kind - 1]
        for j in range(n):
            s = min(math.sqrt(stretch * gamma * squared_distance(row[j], a2, b2[j])), 80.0)
            row[j] = (1.0 + s * (first + s * second)) * decay(s)
    elif kind == POLY:
        for j in range(n):
            row[j] = (gamma * row[j] + coef0) ** degree
    elif kind == SIGMOID:
        for j in range(n):
            s = gamma * row[j] + coef0
            e = decay(2.0 * abs(s))
            row[j] = math.copysign((1.0 - e) / (1.0 + e), s)
    elif kind == TANIMOTO:
        for j in range(n):
            union = a2 + b2[j] - row[j]
            row[j] = row[j] / union if union > 0.0 else 1.0
