"""The linear kernel's matrix as Newton's method needs it, worked in the space of the columns."""

from functools import reduce
from operator import iadd

import numpy as np

from svrtune._utils.arrays import Floats, Ints, dense, rows_combined
from svrtune._utils.lapack import cholesky_solve
from svrtune._utils.resources import Resources
from svrtune.kernels.points import Points

_CHUNK_CELLS = 2**17


class FeatureSystem:
    """K = XXᵀ, for X that may compute its rows on demand."""

    def __init__(self, points: Points, resources: Resources) -> None:
        self.X, self.resources, self.size = points.X, resources, float(points.norms.max()) or 1.0

    def _chunks(self, count: int) -> list[slice]:
        step = max(2 * self.X.shape[1], _CHUNK_CELLS // self.X.shape[1])
        return [slice(first, first + step) for first in range(0, count, step)]

    def push(self, v: Floats) -> Floats:
        return rows_combined(self.X, v)

    def pull(self, pushed: Floats, rows: Ints | None = None) -> Floats:
        if rows is None or 8 * len(rows) > self.X.shape[0]:
            return np.asarray(self.X @ pushed)[slice(None) if rows is None else rows]
        return np.concatenate([self.X[rows[chunk]] @ pushed for chunk in self._chunks(len(rows))])

    def rows(self, rows: Ints) -> Floats:
        out = np.empty((len(rows), self.X.shape[1]))

        def fill(chunk: slice) -> None:
            out[chunk] = self.X[rows[chunk]]

        self.resources.map(fill, self._chunks(len(rows)))
        return out

    def moments(self, rows: Ints, right: Floats) -> tuple[Floats, Floats]:
        """FᵀF and right·F, for F = X[rows]."""
        chunks, width = self._chunks(len(rows)), self.X.shape[1]

        def of_some(some: list[slice]) -> tuple[Floats, Floats]:
            square, cross = np.zeros((width, width)), np.zeros((len(right), width))
            for chunk in some:
                self.resources.check()
                F = self.X[rows[chunk]]
                square += dense(F.T @ F)
                cross += right[:, chunk] @ F
            return square, cross

        # Always the same eight sums, so that rounding does not depend on the number of threads.
        sums = self.resources.map(of_some, [chunks[k::8] for k in range(min(8, len(chunks)))])
        square, cross = (reduce(iadd, parts) for parts in zip(*sums, strict=True))
        return square, cross

    def solve(self, free: Ints, ridge: float, right: Floats) -> Floats:
        if len(free) <= self.X.shape[1] + 64:
            F = self.X[free]
            return cholesky_solve(dense(F @ F.T), ridge, right)[0]
        square, cross = self.moments(free, right)
        inner = cholesky_solve(square, ridge, cross)[0]  # by Woodbury's identity
        return np.asarray(right - [self.pull(row, free) for row in inner]) / ridge
