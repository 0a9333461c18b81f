"""What the solver is given, and what it gives back."""

import math
from dataclasses import dataclass

import numpy as np

from svrtune._utils.arrays import Floats, rows_combined
from svrtune._utils.resources import Resources
from svrtune.kernels import gram
from svrtune.kernels.gram import Block
from svrtune.kernels.points import Points
from svrtune.kernels.table import Kernel
from svrtune.solver.smo import subtract_rows

_STIFF = 1e5  # a length of β, in deviations of y, at which float32 errs by about 1% of one


@dataclass(frozen=True)
class Problem:
    kernel: Kernel
    points: Points
    y: Floats
    bound: Floats
    epsilon: float
    max_iter: int = -1  # a negative number means the default budget
    nu: float | None = None  # if given, ε is to be found; see nu.py

    @property
    def budget(self) -> int:
        return self.max_iter if self.max_iter >= 0 else default_budget(len(self.y))


@dataclass(frozen=True)
class Solution:
    beta: Floats
    residual: Floats  # y - Kβ
    intercept: float
    epsilon: float
    iterations: int
    gap: float
    converged: bool
    coef: Floats  # of each row in the fitted function: β, unless there are landmarks
    suits_single: bool  # whether float32 kernel values were seen to err by less than the tolerance


def is_stiff(C: float, y: Floats) -> bool:
    """Whether coefficients may grow so large that kernel values must be worked out in float64."""
    return bool(C * math.sqrt(len(y)) > _STIFF * y.std())


def primal(problem: Problem, beta: Floats, r: Floats) -> tuple[float, float]:
    """The objective of the function with these coefficients, and its best intercept."""
    epsilon, bound = problem.epsilon, problem.bound
    edges, weights = np.append(r - epsilon, r + epsilon), np.tile(bound, 2)
    b = float(np.quantile(edges, 0.5, weights=weights, method="inverted_cdf"))
    return float(0.5 * beta @ (problem.y - r) + bound @ np.maximum(np.abs(r - b) - epsilon, 0)), b


def default_budget(rows: int) -> int:
    """SMO iterations behind `max_iter=-1`."""
    return 5_000_000 + 500 * rows


def support_of(points: Points, beta: Floats, resources: Resources) -> tuple[Points, Floats]:
    """The rows that count in Kβ. A GPU has all rows already, so it keeps them if many count."""
    used = np.flatnonzero(beta)
    if resources.gpu is not None and len(used) > len(beta) / 4:
        return points, beta
    return points[used], beta[used]


def residual(
    kernel: Kernel,
    points: Points,
    y: Floats,
    beta: Floats,
    shared: Block | None,
    resources: Resources,
) -> Floats:
    """y - Kβ, from the float32 matrix if it is given and otherwise from the points."""
    if shared is None and kernel.is_linear:
        return np.asarray(y - points.X @ rows_combined(points.X, beta))
    if shared is None:
        return y - gram.weighted_sum(
            kernel, points, *support_of(points, beta, resources), resources
        )
    r = y.copy()
    subtract_rows(shared.values, shared.scale, np.arange(len(y), dtype=np.uint32), beta, r)
    return r
