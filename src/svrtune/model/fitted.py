"""All that a fit leaves behind, for one target and for the whole model."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from svrtune._utils.arrays import Bools, Floats, Ints, Matrix
from svrtune._utils.errors import InputError
from svrtune._utils.resources import working
from svrtune.kernels.points import Points
from svrtune.model.domain import Domain
from svrtune.model.importance import importance
from svrtune.model.intervals import Calibration
from svrtune.model.predictor import Predictor, Term
from svrtune.model.records import Assessment, DataInfo, SearchInfo, SplitRule
from svrtune.table.schema import Remarks, Schema

if TYPE_CHECKING:
    from svrtune._utils.gpu import Gpu

_SAME_DISTANCE = 1 + 1e-6  # on a lattice many distances are equal but for rounding


@dataclass(frozen=True)
class Familiarity:
    """How isolated rows are from the training rows, as the model sees them."""

    domain: Domain
    term: Term
    known: Matrix

    def _points(self, X: Matrix) -> Points:
        if self.domain.as_sets:
            return Points.of(X)
        return self.term.points(self.domain.without_clock(X))

    @cached_property
    def _references(self) -> list[tuple[Points, Ints]]:
        """The known rows with their units and, if those are only a sample, the support vectors."""
        domain, f, count = self.domain, self.term.expansion, self.known.shape[0]
        found = [(self._points(self.known), domain.units[:count])]
        if len(domain.units) > count and not domain.as_sets:
            found.append((f.points, domain.units[count:]))
        return found

    @cached_property
    def of_known(self) -> Floats:
        """The isolation of the known rows, each as if it were new."""
        known, units = self._references[0]
        each = [self.domain.isolation(known, B, (units, other)) for B, other in self._references]
        return np.asarray(np.min(each, axis=0))

    @cached_property
    def usual(self) -> Floats:
        return np.sort(self.of_known)

    def isolation(self, X: Matrix, above: float = 0.0) -> Floats:
        """The distance to the nearest training row. It is exact only `above` that value."""
        points, least = self._points(X), np.full(X.shape[0], np.inf)
        for reference, _ in self._references:
            rows = np.flatnonzero(least > above)
            least[rows] = np.minimum(least[rows], self.domain.isolation(points[rows], reference))
        return least

    def far(self, X: Matrix) -> Bools:
        limit = self.domain.far * _SAME_DISTANCE
        return self.isolation(X, limit) > limit

    def unfamiliarity(self, X: Matrix) -> Floats:
        return self.rank(self.isolation(X))

    def rank(self, isolation: Floats) -> Floats:
        return np.searchsorted(self.usual * _SAME_DISTANCE, isolation) / len(self.usual)


@dataclass(frozen=True)
class TargetModel:
    """One target's predictor, with the record of the search that found it."""

    name: str
    predictor: Predictor
    support: Ints  # rows of the table given to `fit`
    held_out: Floats | None  # a prediction for each of those rows, or NaN; format 1 has none
    results: dict[str, Any]  # one entry per candidate, laid out like GridSearchCV's
    best_index: int
    known: Matrix  # encoded training rows, or a sample of them
    calibration: Calibration
    domain: Domain
    split: SplitRule
    search: SearchInfo
    data: DataInfo
    assessment: Assessment | None

    @property
    def params(self) -> dict[str, Any]:
        return dict(self.results["params"][self.best_index])

    @property
    def score(self) -> float:
        return float(self.results["mean_test_score"][self.best_index])

    @cached_property
    def familiarity(self) -> Familiarity:
        return Familiarity(self.domain, self.predictor.main, self.known)

    @cached_property
    def _known(self) -> Points:
        return self.predictor.main.points(self.known)

    def bounds(self, X: Matrix, predicted: Floats, coverage: float) -> Floats:
        """Lower and upper bounds, as two columns."""
        points, target = self.predictor.main.points(X), self.predictor.main.target
        return self.calibration.bounds(X, points, self._known, predicted, target, coverage)


@dataclass(frozen=True)
class Model:
    """All that a model file holds."""

    schema: Schema
    targets: list[TargetModel]
    flat: bool  # whether predictions have one dimension
    settings: dict[str, Any]
    command: str
    from_command_line: bool
    versions: dict[str, str]
    spectrum: Ints | None  # the encoded columns that make one up, in its order

    def predict(self, X: Matrix, n_jobs: int | None, gpu: Gpu | None) -> list[Floats]:
        """For each target."""
        return [fitted.predictor(X, n_jobs, gpu) for fitted in self.targets]

    def bounds(self, X: Matrix, predictions: list[Floats], coverage: float) -> list[Floats]:
        """For each target, the lower and upper bounds as two columns."""
        return [t.bounds(X, p, coverage) for t, p in zip(self.targets, predictions, strict=True)]

    def require_features(self, what: str) -> None:
        if self.schema.of_kernel:
            raise InputError(
                f"{what} needs the rows' own features, which a precomputed kernel hides"
            )

    def relevance(self, fitted: TargetModel) -> Floats:
        """Each input column's share of the error that shuffling it would add."""
        self.require_features("importance")
        k = next(k for k, each in enumerate(self.targets) if each is fitted)
        if k not in self._relevances:
            parts = fitted.predictor, fitted.known, fitted.calibration, self.schema, self.spectrum
            with working(self.settings.get("n_jobs")) as resources:
                self._relevances[k] = importance(*parts, resources)
        return self._relevances[k]

    @cached_property
    def _relevances(self) -> dict[int, Floats]:
        return {}

    def reasons(self, X: Matrix, remarks: Remarks) -> list[str]:
        """Why each row is unfamiliar, or "". `remarks` come from encoding these rows."""
        self.require_features("telling which rows are outside")
        schema, far = self.schema, np.any([t.familiarity.far(X) for t in self.targets], axis=0)
        found = np.where(far, "far from every training row", "").astype(object)
        for fitted in self.targets:
            beyond = fitted.domain.beyond_range(X, schema.measures)
            for column in np.unique(beyond[beyond >= 0]):
                name = schema.names[schema.sources[column]]
                found[beyond == column] = f"column {name} is beyond its training range"
        for place, rows in remarks.unfamiliar.items():
            if any(place not in fitted.domain.open_categories for fitted in self.targets):
                found[rows] = f"column {schema.names[place]} has a new category"
        if remarks.empty_rows is not None:
            found[remarks.empty_rows] = "every input is a gap"
        return list(found)
