"""The linear kernel, in time and memory that grow only with the non-zeros of X.

With few columns, Newton's systems are solved in the space of the columns. With many, coordinate
descent works on the rows that matter.
"""

from collections.abc import Callable
from functools import reduce
from operator import iadd

import numpy as np

from svrtune._utils.arrays import Floats, Ints, dense, is_sparse, rows_combined
from svrtune._utils.lapack import cholesky_solve
from svrtune._utils.resources import Resources
from svrtune.kernels.points import Points
from svrtune.solver.coordinate import descend_sparse
from svrtune.solver.newton import newton
from svrtune.solver.selection import select, survey

_NEWTON_COLUMNS = 600  # for sparse rows; dense ones have no cheaper way
_CHUNK_CELLS = 2**17


class FeatureSystem:
    """K = XXᵀ, for X that may compute its rows on demand."""

    def __init__(self, points: Points, resources: Resources) -> None:
        self.X, self.resources, self.size = points.X, resources, float(points.norms.max()) or 1.0

    def _chunks(self, count: int) -> list[slice]:
        step = max(self.X.shape[1] // 2, _CHUNK_CELLS // self.X.shape[1])
        return [slice(first, first + step) for first in range(0, count, step)]

    def push(self, v: Floats) -> Floats:
        return rows_combined(self.X, v)

    def pull(self, pushed: Floats, rows: Ints | None = None) -> Floats:
        if rows is None or 8 * len(rows) > self.X.shape[0]:
            return np.asarray(self.X @ pushed)[slice(None) if rows is None else rows]
        return np.concatenate([self.X[rows[chunk]] @ pushed for chunk in self._chunks(len(rows))])

    def solve(self, free: Ints, ridge: float, right: Floats) -> Floats:
        if len(free) <= self.X.shape[1] + 64:
            F = self.X[free]
            return cholesky_solve(dense(F @ F.T), ridge, right)[0]
        chunks, width = self._chunks(len(free)), self.X.shape[1]

        def moments(some: list[slice]) -> tuple[Floats, Floats]:
            square, cross = np.zeros((width, width)), np.zeros((len(right), width))
            for chunk in some:
                self.resources.check()
                F = self.X[free[chunk]]
                square += dense(F.T @ F)
                cross += right[:, chunk] @ F
            return square, cross

        # Always the same eight sums, so that rounding does not depend on the number of threads.
        sums = self.resources.map(moments, [chunks[k::8] for k in range(min(8, len(chunks)))])
        square, cross = (reduce(iadd, parts) for parts in zip(*sums, strict=True))
        inner = cholesky_solve(square, ridge, cross)[0]  # by Woodbury's identity
        return np.asarray(right - [self.pull(row, free) for row in inner]) / ridge


def _rebalance(beta: Floats, bound: Floats, slack: Floats) -> None:
    """Make Σβ exactly zero: by the free rows, or failing them those nearest the tube's edge."""
    sign, excess = -np.sign(beta.sum()), abs(beta.sum())
    room = np.where(beta * sign >= 0, bound - np.abs(beta), np.abs(beta))
    spare = room * ((beta != 0) & (np.abs(beta) < bound))
    if spare.sum() > excess:
        beta += sign * spare * (excess / spare.sum())
        return
    order = np.argsort(np.where(spare > 0, 0, slack))
    beta[order] += sign * np.clip(excess - (np.cumsum(room[order]) - room[order]), 0, room[order])
    np.clip(beta, -bound, bound, out=beta)


def improve_linear(
    points: Points,
    r: Floats,
    beta: Floats,
    bound: Floats,
    epsilon: float,
    tol: float,
    resources: Resources,
    proceed: Callable[[], bool],
) -> bool:
    """Improve β in place, and spoil r. Returns False if this method cannot get further."""
    X = points.X
    if not is_sparse(X) or X.shape[1] <= _NEWTON_COLUMNS:
        return newton(FeatureSystem(points, resources), r, beta, bound, epsilon, 0.5 * tol, proceed)
    gain, cost, free = survey(r, beta, bound, epsilon)
    extra = max(2048, free // 4, len(r) // 16)
    rows = select(r, beta, bound, epsilon, extra, len(r) + 64) if beta.any() else bound.nonzero()[0]
    rows = np.random.default_rng(0).permutation(rows)
    part, target = beta[rows], max(0.25 * tol, 0.004 * (gain - cost))
    loose = (beta != 0) & (np.abs(beta) < bound)
    b = float(np.median((r - epsilon * np.sign(beta))[loose if free else rows]))
    b = descend_sparse(
        X[rows], points.norms[rows], r[rows], part, bound[rows], epsilon, b, target, proceed
    )
    beta[rows] = part
    _rebalance(beta, bound, np.abs(np.abs(r - b) - epsilon))
    return True
