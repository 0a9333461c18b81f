"""What the solver is given, and what it gives back."""

from dataclasses import dataclass

import numpy as np

from svrtune._utils.arrays import Floats, rows_combined
from svrtune._utils.resources import Resources
from svrtune.kernels import gram
from svrtune.kernels.gram import Block
from svrtune.kernels.points import Points
from svrtune.kernels.table import Kernel
from svrtune.solver.smo import (
    subtract_rows,
)


@dataclass(frozen=True)
class Problem:
    kernel: Kernel
    points: Points
    y: Floats
    bound: Floats
    epsilon: float
    max_iter: int = -1  # a negative number means the default budget


@dataclass(frozen=True)
class Solution:
    beta: Floats
    residual: Floats  # y - Kβ
    intercept: float
    iterations: int
    gap: float
    converged: bool
    coef: Floats  # of each row in the fitted function: β, unless there are landmarks
    suits_single: bool  # whether float32 kernel values were seen to err by less than the tolerance


def default_budget(rows: int) -> int:
    """SMO iterations behind `max_iter=-1`."""
    return 5_000_000 + 500 * rows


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
        used = np.flatnonzero(beta)
        return y - gram.weighted_sum(kernel, points, points[used], beta[used], resources)
    r = y.copy()
    subtract_rows(shared.values, shared.scale, np.arange(len(y), dtype=np.uint32), beta, r)
    return r
