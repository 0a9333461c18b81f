"""Prediction intervals and unfamiliar rows, both from a sample of training rows and their errors.

The intervals are conformal: a held-out error, divided by the size expected at that place, is a
score, and a quantile of the scores times the size expected at a new row is its half-width.
Errors are taken on the model's own scale for the target, so a log target gives lopsided bounds.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from svrtune.arrays import Bools, Floats, Ints, Matrix, dense, is_sparse, totals
from svrtune.errors import InputError
from svrtune.features.robust import sane_distance
from svrtune.features.scaling import TargetScale
from svrtune.gram import Points
from svrtune.kernels import SAME_POINT

_PRIOR_ROWS = 25  # the expected size stays near its mean until the rows outweigh this many


def _nothing() -> Floats:
    return np.zeros(0)


def _squared_distances(A: Points, B: Points) -> Iterator[tuple[slice, Floats]]:
    step = max(1, 2**16 // len(B))
    for first in range(0, len(A), step):
        rows = slice(first, first + step)
        d2 = dense(A.X[rows] @ B.X.T)
        d2 *= -2
        d2 += B.norms
        d2 += A.norms[rows, None]
        yield rows, d2


def nearest(A: Points, B: Points) -> Floats:
    """Each row of A's distance to the closest row of B."""
    least = np.concatenate([d2.min(axis=1) for _, d2 in _squared_distances(A, B)])
    return np.asarray(np.sqrt(np.maximum(least, 0)))


def _surroundings(
    A: Points, known: Points, sizes: Floats, units: Ints | None = None
) -> tuple[Floats, Floats]:
    """The distance to the nearest known row, and the mean error of the nearest tested ones.

    With `units`, A is the known rows themselves, and each ignores its own unit and its twins.
    """
    distance, local = np.empty(len(A)), np.empty(len(A))
    k = min(max(10, len(sizes) // 30), len(sizes)) - 1
    for rows, d2 in _squared_distances(A, known):
        if units is not None:
            twins = d2 <= 2 * SAME_POINT * A.norms[rows, None]
            d2[twins | (units[rows, None] == units)] = np.inf
        distance[rows] = np.sqrt(np.maximum(d2.min(axis=1), 0))
        tested = d2[:, : len(sizes)]
        reach = np.minimum(np.partition(tested, k, axis=1)[:, k], 1e300)
        close = tested <= reach[:, None]
        local[rows] = (close @ sizes + sizes.mean()) / (np.count_nonzero(close, axis=1) + 1)
    return distance, local


def conformal_quantile(scores: Floats, coverage: float) -> float:
    """Infinite when there are too few scores to promise that coverage."""
    if not 0 < coverage < 1:
        raise InputError(f"coverage must be between 0 and 1, such as 0.9; got {coverage:g}")
    rank = math.ceil((len(scores) + 1) * coverage - 1e-9)
    return float(np.partition(scores, rank - 1)[rank - 1]) if rank <= len(scores) else math.inf


@dataclass(frozen=True)
class Profile:
    """How the log size of errors runs along one encoded column."""

    column: int
    at: Floats
    log_size: Floats


def _profiles(X: Matrix, sizes: Floats, clumping: float) -> list[Profile]:
    """For the two columns, if any, along which errors differ far more than chance would have it.

    Noise may depend on a column that the prediction ignores, which nearness then cannot show.
    """
    bins = min(len(sizes) // 30, 10)
    if is_sparse(X) or bins < 2 or X.shape[1] > 200 or not np.ptp(sizes):
        return []
    found, relative = [], sizes / sizes.mean()
    for column, values in enumerate(X[: len(sizes)].T):
        ordered = np.sort(values)
        edges = np.unique(ordered[np.arange(1, bins) * len(sizes) // bins])
        labels = np.searchsorted(
            np.minimum(edges, ordered[ordered < ordered[-1]].max(initial=-np.inf)), values
        )
        labels = np.unique(labels, return_inverse=True)[1]
        counts = np.bincount(labels)
        means, at = totals(labels, relative) / counts, totals(labels, values) / counts
        excess = (
            counts @ (means - 1) ** 2 / (relative.var() * clumping) - len(counts)
        ) / math.sqrt(2 * len(counts))
        if excess > 5:
            found.append((excess, Profile(column, at, np.log(means + 0.05))))
    return [profile for _, profile in sorted(found, key=lambda pair: -pair[0])[:2]]


@dataclass(frozen=True)
class Uncertainty:
    X: Matrix  # encoded training rows; the first len(measured) were tested out of sample
    measured: Floats
    predicted: Floats
    fold: Ints  # in which each was tested
    low: Floats  # of each encoded column, over all training rows
    high: Floats
    sizes: Floats = field(default_factory=_nothing)  # the absolute errors
    far: float = 0.0  # the distance from all training rows at which a row is unfamiliar
    typical: float = 0.0  # the usual distance to the nearest one
    profiles: list[Profile] = field(default_factory=list)
    slopes: Floats = field(default_factory=_nothing)  # of the log expected size, on `_clues`
    scores: Floats = field(default_factory=_nothing)

    def _clues(self, X: Matrix, predicted: Floats, distance: Floats, local: Floats) -> Floats:
        level = np.searchsorted(np.sort(self.predicted), predicted) / len(self.predicted) * 2 - 1
        remote = np.log((np.minimum(distance, 3 * self.far) + self.typical) / (2 * self.typical))
        noisy = np.log((local + 1e-300) / (self.sizes.mean() + 1e-300))
        along = [
            np.interp(dense(X[:, [p.column]]).ravel(), p.at, p.log_size) for p in self.profiles
        ]
        return np.column_stack(
            [np.ones(len(level)), noisy, remote, level, level**2 - 1 / 3, *along]
        )

    def half_widths(
        self, X: Matrix, points: Points, known: Points, predicted: Floats, coverage: float
    ) -> tuple[Floats, Floats]:
        """Also returns each row's distance to the known rows, which comes free."""
        distance, local = _surroundings(points, known, self.sizes)
        expected = np.exp(self._clues(X, predicted, distance, local) @ self.slopes)
        return conformal_quantile(self.scores, coverage) * expected, distance

    def beyond_range(self, X: Matrix, columns: Bools) -> Ints:
        """For each row, the first of `columns` in which it leaves the training range, or -1."""
        slack = 1e-12 * np.maximum(np.abs(self.low), np.abs(self.high))
        low, high = (
            np.where(columns, self.low - slack, -np.inf),
            np.where(columns, self.high + slack, np.inf),
        )
        if not is_sparse(X):
            beyond = (low > X) | (high < X)
            return np.where(beyond.any(axis=1), beyond.argmax(axis=1), -1)
        cells, found = X.tocoo(), np.full(X.shape[0], -1)
        beyond = (cells.data < low[cells.col]) | (cells.data > high[cells.col])
        found[cells.row[beyond][::-1]] = cells.col[beyond][::-1]
        return found

    def back_test(self, coverage: float, in_order: bool) -> float:
        """The share of rows covered by intervals from the other folds, or from earlier ones."""
        fold = self.fold if np.ptp(self.fold) else np.arange(len(self.fold)) * 5 // len(self.fold)
        covered = []
        for k in np.unique(fold)[int(in_order) :]:
            others = self.scores[fold < k if in_order else fold != k]
            covered.append(self.scores[fold == k] <= conformal_quantile(others, coverage))
        return float(np.concatenate(covered).mean()) if covered else math.nan


def calibrate(
    base: Uncertainty, known: Points, units: Ints, target: TargetScale, widening: float
) -> Uncertainty:
    """Fill in what follows from `base`'s errors. `known` is its X as the solver sees it."""
    m = len(base.measured)
    floor = base.measured.min() if target.lift is not None else -np.inf
    errors = np.abs(target(base.measured) - target(np.maximum(base.predicted, floor)))
    sizes = np.minimum(errors, 3 * np.quantile(errors, 0.95))
    distance, local = _surroundings(known, known, sizes, units)
    apart = distance[np.isfinite(distance)]
    apart = apart[apart <= sane_distance(apart)] if len(apart) else np.ones(1)
    far, typical = 1.2 * float(np.quantile(apart, 0.99)), float(np.median(apart)) or 1.0
    clumping = float(np.bincount(units[:m])[units[:m]].mean())  # rows that count as only one
    base = replace(
        base, sizes=sizes, far=far, typical=typical, profiles=_profiles(base.X, sizes, clumping)
    )
    clues = base._clues(base.X[:m], base.predicted, distance[:m], local[:m])
    relative, slopes = sizes / (sizes.mean() or 1), np.zeros(clues.shape[1])
    priors = np.array([1e-9, 0.04, 0.1, 0.3, 0.2, 0.1, 0.1])  # stiffer for clues that vary more
    penalty = np.diag(_PRIOR_ROWS * clumping * priors[: len(slopes)])
    for _ in range(8 if sizes.any() else 0):  # Fisher scoring of a gamma regression with a log link
        pull = clues.T @ (relative * np.exp(-clues @ slopes) - 1) - penalty @ slopes
        slopes += np.clip(np.linalg.solve(clues.T @ clues + penalty, pull), -0.5, 0.5)
    return replace(base, slopes=slopes, scores=widening * errors * np.exp(-clues @ slopes))
