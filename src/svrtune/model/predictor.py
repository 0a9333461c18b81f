"""The fitted function, apart from how it was found."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from svrtune._utils.arrays import Floats, Ints, Matrix, dense, is_sparse, shifted, stored_like
from svrtune._utils.resources import Resources, working
from svrtune.kernels import gram
from svrtune.kernels.points import Points
from svrtune.kernels.table import Kernel
from svrtune.kernels.tiles import WIDE
from svrtune.transforms.steps import FeatureTransform
from svrtune.transforms.target import TargetTransform

if TYPE_CHECKING:
    from svrtune._utils.gpu import Gpu

_PARALLEL_VALUES = 1_000_000  # below this, starting threads costs more than they save
_CHUNK_CELLS = 2**22
_GRADIENT_ROWS = 1024  # at a time
_ALONE = Resources()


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

    def __call__(self, X: Matrix, n_jobs: int | None = None, gpu: Gpu | None = None) -> Floats:
        if X.shape[0] * len(self.coef) < _PARALLEL_VALUES or self.kernel.is_linear:
            return self._sum(X, _ALONE)
        with working(n_jobs, gpu=gpu) as resources:
            return self._sum(X, resources)

    def gradient(self, X: Floats) -> Floats:
        if self.kernel.is_linear:
            return np.tile(self.slopes, (len(X), 1))
        points, found = Points.of(X, self.centre), np.zeros(X.shape)
        step = 1 + _CHUNK_CELLS // max(X.shape)  # sparse vectors are made dense
        for some in (slice(first, first + step) for first in range(0, len(self.coef), step)):
            found += gram.gradient(self.kernel, points, self.points[some], self.coef[some])
        return found

    def _sum(self, X: Matrix, resources: Resources) -> Floats:
        if len(self.coef) == 0:
            return np.full(X.shape[0], self.intercept)
        if self.kernel.is_linear:
            X = X if self.centre is None else shifted(X, self.centre)
            return np.asarray(X @ self.slopes + self.intercept)
        step = max(1024, _CHUNK_CELLS // X.shape[1])
        if is_sparse(X) != is_sparse(self.vectors):
            if X.shape[0] > step:  # a sparse table may be too large to make dense at once
                chunks = range(0, X.shape[0], step)
                return np.concatenate([self._sum(X[i : i + step], resources) for i in chunks])
            X = stored_like(X, self.vectors)
        sums = gram.weighted_sum(self.kernel, *self._operands(X, resources), self.coef, resources)
        return sums + self.intercept

    @cached_property
    def _fastest(self) -> Points:
        return gram.fastest(self.kernel, self.points, _ALONE)

    def _operands(self, X: Matrix, resources: Resources) -> tuple[Points, Points]:
        """Wide rows that come in float32 are multiplied in it, at twice the speed."""
        wanted = X.dtype == np.float32 and X.shape[1] >= WIDE and resources.gpu is None
        if wanted and self.kernel.family.of_distance and self._fastest.is_single:
            with np.errstate(over="ignore"):
                points = Points.of(X, self.centre, np.float32)
            if points.largest_norm < gram.LONGEST_SINGLE:
                return points, self._fastest
        return Points.of(X, self.centre), self.points


def expansion_of(
    kernel: Kernel, points: Points, centre: Floats | None, beta: Floats, intercept: float
) -> tuple[Expansion, Ints]:
    """The function that a solution describes, and the rows that it keeps."""
    support = np.flatnonzero(beta)
    return Expansion(kernel, points.X[support], beta[support], intercept, centre), support


@dataclass(frozen=True)
class SolverSettings:
    """What it takes, besides the kernel, to fit an SVR again."""

    C: float = 1.0
    epsilon: float = 0.1
    tol: float = 1e-3
    max_iter: int = -1
    landmarks: int | None = None


@dataclass(frozen=True)
class Term:
    """One SVR, from encoded columns to the target's own units."""

    transform: FeatureTransform
    expansion: Expansion
    target: TargetTransform
    share: float = 1.0  # in its predictor
    settings: SolverSettings = SolverSettings()

    def __call__(self, X: Matrix, n_jobs: int | None = None, gpu: Gpu | None = None) -> Floats:
        return self.target.restore(self.expansion(self.transform(X), n_jobs, gpu))

    def gradient(self, X: Floats) -> Floats:
        Z = self.transform(X)
        slopes = self.target.slope(self.expansion(Z))[:, None] * self.expansion.gradient(Z)
        return self.transform.pull_back(X, slopes)

    def points(self, X: Matrix) -> Points:
        """Rows in the space of the support vectors, as far out as they really are."""
        return Points.of(self.transform.unlimited(X), self.expansion.centre)


@dataclass(frozen=True)
class Predictor:
    """A weighted mean of terms. The first says which rows are near each other."""

    terms: Sequence[Term]

    @property
    def main(self) -> Term:
        return self.terms[0]

    def __call__(self, X: Matrix, n_jobs: int | None = None, gpu: Gpu | None = None) -> Floats:
        if len(self.terms) == 1:  # spares a single row's prediction a tenth of its time
            return self.terms[0](X, n_jobs, gpu)
        return np.asarray(sum(term.share * term(X, n_jobs, gpu) for term in self.terms))

    def gradient(self, X: Matrix) -> Floats:
        """For each row, the prediction's derivative by each encoded column."""
        found = np.zeros(X.shape)
        for first in range(0, len(found), _GRADIENT_ROWS):
            rows = slice(first, first + _GRADIENT_ROWS)
            for term in self.terms:
                found[rows] += term.share * term.gradient(dense(X[rows]))
        return found
