"""The fitted function, apart from how it was found."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from svrtune import gram
from svrtune.arrays import Bools, Floats, Ints, Matrix, is_sparse, shifted, stored_like, totals
from svrtune.features.scaling import Presentation, TargetScale
from svrtune.gram import Points
from svrtune.kernels import Kernel
from svrtune.resources import Device, Workers, working
from svrtune.table.schema import Remarks, Schema
from svrtune.uncertainty import Uncertainty, nearest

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
class Regressor:
    """From a numeric matrix to one target, in the user's units."""

    presentation: Presentation
    expansion: Expansion
    target: TargetScale

    def __call__(
        self, X: Matrix, n_jobs: int | None = None, device: Device | None = None
    ) -> Floats:
        return self.target.restore(self.expansion(self.presentation(X), n_jobs, device))

    def points(self, X: Matrix) -> Points:
        """Rows in the space of the support vectors."""
        return Points.of(self.presentation(X), self.expansion.centre)


@dataclass(frozen=True)
class Tuned:
    """One target's regressor, with the record of the search that found it."""

    name: str
    regressor: Regressor
    support: Ints  # rows of the table given to `fit`
    relevance: Floats  # of each column of the encoded matrix
    results: dict[str, Any]  # one entry per candidate, laid out like GridSearchCV's
    best_index: int
    uncertainty: Uncertainty
    facts: dict[str, Any]  # plain values for the summary

    @property
    def params(self) -> dict[str, Any]:
        return dict(self.results["params"][self.best_index])

    @property
    def score(self) -> float:
        return float(self.results["mean_test_score"][self.best_index])

    @cached_property
    def _known(self) -> Points:
        return self.regressor.points(self.uncertainty.X)

    def bounds(self, X: Matrix, predicted: Floats, coverage: float) -> tuple[Floats, Bools]:
        """Lower and upper bounds, and which rows are far from every training row."""
        points, target = self.regressor.points(X), self.regressor.target
        half, distance = self.uncertainty.half_widths(X, points, self._known, predicted, coverage)
        return target.around(predicted, half), self._far(points, distance)

    def far(self, X: Matrix) -> Bools:
        points = self.regressor.points(X)
        return self._far(points, nearest(points, self._known))

    def _far(self, points: Points, distance: Floats) -> Bools:
        far, vectors = distance > self.uncertainty.far, self.regressor.expansion.points
        if far.any() and len(vectors):  # the known rows may be only a sample
            far[far] = nearest(points[np.flatnonzero(far)], vectors) > self.uncertainty.far
        return far


@dataclass(frozen=True)
class Model:
    """All that a model file holds."""

    schema: Schema
    targets: list[Tuned]
    flat: bool  # whether predictions have one dimension
    settings: dict[str, Any]
    command: str
    versions: dict[str, str]

    def relevance(self, tuned: Tuned) -> Floats:
        """Each input column's share of the distance between rows."""
        reach = np.sqrt(totals(self.schema.sources, tuned.relevance**2, len(self.schema.names)))
        return np.asarray(reach / (reach.sum() or 1))

    def reasons(self, X: Matrix, far: Bools, remarks: Remarks) -> list[str]:
        """Why each row is unfamiliar, or "". `remarks` come from encoding these rows."""
        schema, found = self.schema, np.where(far, "far from every training row", "").astype(object)
        measured = np.arange(len(schema.sources)) < len(schema.numbers)
        measured[[list(schema.sources).index(c.place) for c in schema.calendars]] = True
        for tuned in self.targets:
            beyond = tuned.uncertainty.beyond_range(X, measured)
            for column in np.unique(beyond[beyond >= 0]):
                name = schema.names[schema.sources[column]]
                found[beyond == column] = f"column {name} is beyond its training range"
        for place, rows in remarks.unfamiliar.items():
            found[rows] = f"column {schema.names[place]} has a new category"
        return list(found)
