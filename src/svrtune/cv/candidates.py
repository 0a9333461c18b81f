"""What a search proposes, and what it learns about each proposal."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from svrtune._utils.arrays import Floats, Ints, Matrix, snapped
from svrtune._utils.resources import Workers
from svrtune.backends.chain import Data, Outcome
from svrtune.cv.folds import Fold
from svrtune.cv.rows import UniqueRows
from svrtune.cv.scoring import Score
from svrtune.kernels.geometry import Geometry, geometry
from svrtune.kernels.gram import Points, centre_for
from svrtune.kernels.table import Kernel
from svrtune.model.predictor import Term, expansion_of
from svrtune.solver.landmarks import choose_landmarks, lift
from svrtune.transforms.moments import plain_moments
from svrtune.transforms.steps import FeatureTransform
from svrtune.transforms.target import TargetTransform


@dataclass(frozen=True, eq=False)
class PreparedData:
    """One way to present a sample to the solver."""

    transform: FeatureTransform
    target: TargetTransform
    centre: Floats | None  # taken from the presented rows, to keep distances exact
    offset: float  # taken from the scaled target, likewise
    data: Data

    @cached_property
    def shape(self) -> Geometry:
        return geometry(self.data.points, self.data.y, self.data.spread)

    def coefficients(self, kernel: Kernel, beta: Floats, memory: int) -> Floats:
        """Each row's coefficient in the function that a chain's solution describes."""
        points, landmarks = self.data.points, self.data.landmarks
        if landmarks is None:
            return beta
        return lift(kernel, points, landmarks, memory, Workers()).coefficients(beta)

    def regressor(self, kernel: Kernel, coef: Floats, intercept: float) -> tuple[Term, Ints]:
        """The model that a solution describes, and its support rows in the sample."""
        points, intercept = self.data.points, intercept + self.offset
        expansion, support = expansion_of(kernel, points, self.centre, coef, intercept)
        return Term(self.transform, expansion, self.target), support


def _points(
    rows: Ints | None, transform: FeatureTransform, snap: bool, kernel: Kernel, X: Matrix
) -> tuple[Points, Floats | None]:
    Z = transform(X if rows is None else X[rows])
    Z = snapped(Z) if snap else Z
    centre = centre_for(kernel, Z)
    return Points.of(Z, centre), centre


def view_of(
    unique: UniqueRows,
    folds: list[Fold],
    transform: FeatureTransform,
    target: TargetTransform,
    kernel: Kernel,
    most: int | None,
) -> PreparedData:
    """`most` limits the support vectors."""
    snap = not target.is_identity  # unscaled data is used exactly as given
    points, centre = _points(None, transform, snap, kernel, unique.X)
    t = snapped(target(unique.y)) if snap else target(unique.y)
    offset, spread = plain_moments(t, unique.weight)
    train, test = [fold.train for fold in folds], [fold.test for fold in folds]
    recipe = partial(_points, unique.first, transform, snap, kernel)
    data = Data(points, t - offset, spread, train, test, choose_landmarks(points, most), recipe)
    return PreparedData(transform, target, centre, offset, data)


@dataclass(frozen=True)
class Candidate:
    view: PreparedData
    kernel: Kernel
    C: float
    epsilon: float

    def moved(self, **values: float) -> "Candidate":
        """This candidate with other values of C, epsilon or gamma."""
        kernel = replace(self.kernel, gamma=values["gamma"]) if "gamma" in values else self.kernel
        return Candidate(
            self.view, kernel, values.get("C", self.C), values.get("epsilon", self.epsilon)
        )

    @property
    def params(self) -> dict[str, float]:
        width = {"gamma": self.kernel.gamma} if self.kernel.has_width else {}
        return {"C": self.C, "epsilon": self.epsilon, **width}

    @property
    def key(self) -> tuple[object, ...]:
        """Equal for candidates that differ only by rounding."""
        return self.view, self.kernel.name, *(f"{value:.10g}" for value in self.params.values())


@dataclass(eq=False)
class Trial:
    candidate: Candidate
    level: int  # of the search, when it was first proposed
    outcomes: dict[int, Outcome] = field(default_factory=dict)
    looseness: dict[int, float] = field(default_factory=dict)
    scores: dict[int, Score] = field(default_factory=dict)  # by the number of leading folds
    value: float = math.nan  # the score on all folds; an estimate if it was dropped early
    complete: bool = False

    @property
    def score(self) -> Score:
        return self.scores[max(self.scores)]

    @property
    def converged(self) -> bool:
        return all(outcome.converged for outcome in self.outcomes.values())

    @property
    def n_support(self) -> float:
        if (landmarks := self.candidate.view.data.landmarks) is not None:
            return len(landmarks)
        return sum(outcome.n_support for outcome in self.outcomes.values()) / len(self.outcomes)

    @property
    def merit(self) -> tuple[bool, bool, bool, float]:
        """Sorts trials from worst to best: NaN and unconverged ones win only among their kind."""
        valid = not math.isnan(self.value)
        return self.complete, valid, self.converged, self.value if valid else -math.inf


def best_of(trials: list[Trial]) -> Trial:
    return max(trials, key=lambda trial: trial.merit)


def sparsest_of(trials: list[Trial]) -> Trial:
    """The fewest support vectors within one standard error, across folds, of the best score."""
    best = best_of(trials)
    folds = best.score.per_fold
    usable = len(folds) > 1 and np.isfinite(folds).all()
    error = folds.std(ddof=1) / math.sqrt(len(folds)) if usable else 0.0
    close = [t for t in trials if t.merit[:3] == best.merit[:3] and t.value >= best.value - error]
    return min(close or [best], key=lambda trial: (trial.n_support, -trial.value))
