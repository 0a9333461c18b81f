"""Prediction intervals, from a sample of training rows and their held-out errors.

The intervals are conformal. A held-out error, divided by the size expected at that place, is a
score. A quantile of the scores, times the size expected at a new row, is how far its bounds reach.
Errors are taken on the model's own scale for the target, so a log target gives lopsided bounds.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from svrtune._utils.arrays import Bools, Floats, Ints, Matrix, dense
from svrtune._utils.errors import InputError
from svrtune.kernels.points import Points, squared_distances
from svrtune.transforms.target import TargetTransform

_NEIGHBOURS, _NEIGHBOURLY = 10, 30  # nearby errors are at least so many, or this part of all
_BAND_CELLS = 2**16  # distances are taken in bands that stay in the cache


def _nothing() -> Floats:
    return np.zeros(0)


def bands(A: Points, B: Points) -> list[slice]:
    """A's rows in parts, each small enough to compare with all of B at once."""
    step = max(16, _BAND_CELLS // len(B))
    return [slice(first, first + step) for first in range(0, len(A), step)]


def weighted_quantile(values: Floats, weight: Floats, share: float) -> float:
    """The least value that has this share of the weight at or below it."""
    order = np.argsort(values)
    below = np.cumsum(weight[order])
    return float(values[order[np.searchsorted(below[:-1], (share - 1e-12) * below[-1])]])


def conformal_quantile(
    scores: Floats, weight: Floats, independent: float, coverage: float
) -> float:
    """The new row counts as one more of the `independent` tests, and may be the worst.

    So the quantile is infinite when they are too few to promise that coverage.
    """
    if not 0 < coverage < 1:
        raise InputError(f"coverage must be between 0 and 1, such as 0.9; got {coverage:g}")
    if coverage * (independent + 1) > independent + 1e-9:
        return math.inf
    return weighted_quantile(scores, weight, coverage * (1 + 1 / independent))


@dataclass(frozen=True)
class Profile:
    """How the log size of errors runs along one encoded column."""

    column: int
    at: Floats
    log_size: Floats


@dataclass(frozen=True)
class PileUp:
    """A value that many targets have exactly, such as zero, and the predictions that those get.

    A bound that falls near it would cover all of those rows or none, by luck. So the intervals
    around such predictions always reach it.
    """

    value: float
    low: float
    high: float

    def applies(self, predicted: Floats) -> Bools:
        return (self.low <= predicted) & (predicted <= self.high)


@dataclass(frozen=True)
class Calibration:
    """The tested rows, which are the first of a model's known rows, and what their errors show."""

    measured: Floats
    predicted: Floats
    weight: Floats  # with mean 1
    fold: Ints  # in which each was tested
    sizes: Floats  # the absolute errors on the solver's scale, the very largest cut
    independent: float  # how many independent tests these rows are worth
    groups: int | None  # how many groups they came from, if the user gave groups
    floor: float  # no bound is lower
    typical: float = 1.0  # the usual distance to the nearest known row
    farthest: float = 0.0  # beyond this distance, errors are not expected to grow further
    profiles: list[Profile] = field(default_factory=list)
    slopes: Floats = field(default_factory=_nothing)  # of the log expected size, on the clues
    piles: list[PileUp] = field(default_factory=list)
    lean: float = 1.0  # how far the lower bound reaches, beside the upper
    scores: Floats = field(default_factory=_nothing)

    def surroundings(
        self, points: Points, known: Points, units: Ints | None = None
    ) -> tuple[Floats, Floats]:
        """The distance to the nearest known row, and the mean error of the nearest tested ones.

        With `units`, the points are the first known rows, and each ignores its own unit.
        """
        distance, local, m = np.empty(len(points)), np.empty(len(points)), len(self.sizes)
        k, amounts = (
            min(max(_NEIGHBOURS, m // _NEIGHBOURLY), m) - 1,
            np.array([self.weight * self.sizes, self.weight]),
        )
        for rows in bands(points, known):
            d2 = squared_distances(points[rows], known)
            if units is not None:
                d2[units[: len(points)][rows, None] == units] = np.inf
            distance[rows] = np.sqrt(d2.min(axis=1))
            reach = np.minimum(np.partition(d2[:, :m], k, axis=1)[:, k], 1e300)
            total, count = amounts @ (d2[:, :m] <= reach[:, None]).T
            local[rows] = (total + self.sizes.mean()) / (count + 1)
        return distance, local

    def clues(self, X: Matrix, predicted: Floats, distance: Floats, local: Floats) -> Floats:
        """What the size of an error may depend on, as columns."""
        level = np.searchsorted(np.sort(self.predicted), predicted) / len(self.predicted) * 2 - 1
        remote = np.log((np.minimum(distance, self.farthest) + self.typical) / (2 * self.typical))
        noisy = np.log((local + 1e-300) / (self.sizes.mean() + 1e-300))
        along = [
            np.interp(dense(X[:, [p.column]]).ravel(), p.at, p.log_size) for p in self.profiles
        ]
        return np.column_stack(
            [np.ones(len(level)), noisy, remote, level, level**2 - 1 / 3, *along]
        )

    def reach(self, coverage: float) -> float:
        """The quantile of the scores; infinite if this coverage cannot be promised."""
        return conformal_quantile(self.scores, self.weight, self.independent, coverage)

    def bounds(
        self,
        X: Matrix,
        points: Points,
        known: Points,
        predicted: Floats,
        target: TargetTransform,
        coverage: float,
    ) -> Floats:
        """Lower and upper bounds, as two columns. `points` is X as the solver sees it."""
        if (reach := self.reach(coverage)) == math.inf:
            return np.tile([-math.inf, math.inf], (len(predicted), 1))
        clues = self.clues(X, predicted, *self.surroundings(points, known))
        steps = reach * np.exp(clues @ self.slopes)
        lower, upper = target.moved(predicted, -self.lean * steps), target.moved(predicted, steps)
        for pile in self.piles:
            np.minimum(lower, pile.value, out=lower, where=pile.applies(predicted))
            np.maximum(upper, pile.value, out=upper, where=pile.applies(predicted))
        return np.column_stack([np.maximum(lower, np.minimum(self.floor, predicted)), upper])

    def back_test(self, coverage: float, in_order: bool) -> float:
        """The share of rows covered by intervals from the other folds, or from earlier ones."""
        fold = self.fold if np.ptp(self.fold) else np.arange(len(self.fold)) * 5 // len(self.fold)
        covered, tested = 0.0, 0.0
        for k in np.unique(fold)[int(in_order) :]:
            others, own = fold < k if in_order else fold != k, fold == k
            reach = conformal_quantile(
                self.scores[others], self.weight[others], self.independent * others.mean(), coverage
            )
            covered += float(self.weight[own] @ (self.scores[own] <= reach))
            tested += float(self.weight[own].sum())
        return covered / tested if tested else math.nan
