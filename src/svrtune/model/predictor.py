"""The fitted function, apart from how it was found."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from svrtune._utils.arrays import Floats, Ints, Matrix, is_sparse, shifted, stored_like
from svrtune._utils.resources import Device, Workers, working
from svrtune.kernels import gram
from svrtune.kernels.gram import Points
from svrtune.kernels.table import Kernel
from svrtune.transforms.steps import FeatureTransform
from svrtune.transforms.target import TargetTransform

_PARALLEL_VALUES = 1_000_000  # below this, starting threads costs more than they save
_CHUNK_CELLS = 2**22


@dataclass(frozen=True)
class Expansion:
    """f(x) = Σ coefᵢ·k(x - centre, vectorᵢ) + intercept."""

    kernel: Kernel
    vectors: Matrix
    coef: Floats
    intercept: float
    centre: Floats | None = None

    @cached_property
    def points(self) -> Points:
        return Points.of(self.vectors)

    @cached_property
    def slopes(self) -> Floats:
        """The weight of each column, if the kernel is linear."""
        return np.asarray(self.vectors.T @ self.coef)

    def __call__(
        self, X: Matrix, n_jobs: int | None = None, device: Device | None = None
    ) -> Floats:
        if X.shape[0] * len(self.coef) < _PARALLEL_VALUES or self.kernel.is_linear:
            return self._sum(X, Workers())
        with working(n_jobs, device) as workers:
            return self._sum(X, workers)

    def _sum(self, X: Matrix, workers: Workers) -> Floats:
        if len(self.coef) == 0:
            return np.full(X.shape[0], self.intercept)
        if self.kernel.is_linear:
            X = X if self.centre is None else shifted(X, self.centre)
            return np.asarray(X @ self.slopes + self.intercept)
        step = max(1024, _CHUNK_CELLS // X.shape[1])
        if is_sparse(X) != is_sparse(self.vectors):
            if X.shape[0] > step:  # a sparse table may be too large to make dense at once
                chunks = range(0, X.shape[0], step)
                return np.concatenate([self._sum(X[i : i + step], workers) for i in chunks])
            X = stored_like(X, self.vectors)
        points = Points.of(X, self.centre)
        sums = gram.weighted_sum(self.kernel, points, self.points, self.coef, workers)
        return sums + self.intercept


def expansion_of(
    kernel: Kernel, points: Points, centre: Floats | None, beta: Floats, intercept: float
) -> tuple[Expansion, Ints]:
    """The function that a solution describes, and the rows that it keeps."""
    support = np.flatnonzero(beta)
    return Expansion(kernel, points.X[support], beta[support], intercept, centre), support


@dataclass(frozen=True)
class Term:
    """From a numeric matrix to one target, in the user's units."""

    transform: FeatureTransform
    expansion: Expansion
    target: TargetTransform

    def __call__(
        self, X: Matrix, n_jobs: int | None = None, device: Device | None = None
    ) -> Floats:
        return self.target.restore(self.expansion(self.transform(X), n_jobs, device))

    def points(self, X: Matrix) -> Points:
        """Rows in the space of the support vectors, as far out as they really are."""
        return Points.of(replace(self.transform, cap=None)(X), self.expansion.centre)
