"""From out-of-fold predictions, in the user's units, to a score. Higher is better."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import get_scorer

from svrtune._utils.arrays import Floats, Ints, Matrix, totals
from svrtune.cv.folds import Fold, places_of
from svrtune.cv.rows import UniqueRows

Predict = Callable[[Matrix], Floats]
# For fold k: the model fitted without it, and its support rows.
FoldModels = Callable[[int], tuple[Predict, Ints]]


@dataclass(frozen=True)
class Score:
    """`value` is the mean of `parts` under `weights`: one part per row, or per fold."""

    value: float
    parts: Floats
    weights: Floats
    per_fold: Floats

    @staticmethod
    def pooled(parts: Floats, weights: Floats) -> Score:
        value = float(parts @ weights / weights.sum())
        return Score(value, parts, weights, np.array([value]))

    def huber(self, other: Score) -> Score:
        """Squared errors as Huber's loss: linear from where the other's worst tenth begins."""
        cap = -float(np.partition(other.parts, len(other.parts) // 10)[len(other.parts) // 10])
        linear = cap - 2 * math.sqrt(cap) * np.sqrt(-self.parts)
        return Score.pooled(np.where(-self.parts > cap, linear, self.parts), self.weights)

    def by_cluster(self, labels: Ints) -> Score:
        """With one part for each cluster of rows that err together."""
        labels = np.unique(labels, return_inverse=True)[1]
        weights = totals(labels, self.weights)
        return Score.pooled(totals(labels, self.weights * self.parts) / weights, weights)

    def standard_error(self, other: Score | None = None) -> float:
        """Of the value, or of its difference from a score on the same folds."""
        parts = self.parts if other is None else self.parts - other.parts
        if len(parts) < 2 or not np.isfinite(parts).all():
            return 0.0
        share = self.weights / self.weights.sum()
        deviations = share * (parts - share @ parts)
        unit = np.abs(deviations).max() or 1.0
        return float(unit * np.linalg.norm(deviations / unit) / math.sqrt(1 - 1 / len(parts)))


class PooledError:
    """The default: negative mean squared error over the held-out rows.

    Rows that are set aside count only with `every_row`, as they do in whatever is reported.
    """

    name = "neg_mean_squared_error"
    per_row = True

    def __init__(self, unique: UniqueRows, folds: Sequence[Fold], every_row: bool = False) -> None:
        rows = np.concatenate([fold.test for fold in folds])
        self._truth = (unique.measured if every_row else unique.y)[rows]
        self._weights = np.concatenate([fold.test_weight for fold in folds])
        if not every_row:  # not quite zero, since a fold may hold nothing else
            self._weights = np.where(unique.weight[rows] > 0, self._weights, 1e-30)
        self._starts = np.cumsum([0] + [len(fold.test) for fold in folds[:-1]])
        self._totals = np.add.reduceat(self._weights, self._starts)
        # A poor candidate on a log scale can err by more than a float can square.
        self._wild = 1e30 * (float(np.abs(unique.measured).max()) or 1.0)

    def __call__(self, predicted: Floats, folds: int, models: FoldModels) -> Score:
        return self.of(predicted, folds)

    def of(self, predicted: Floats, folds: int | None = None) -> Score:
        """`predicted` holds the test rows of the first `folds` folds, one fold after another."""
        weights, totals = self._weights[: len(predicted)], self._totals[:folds]
        parts = -(np.minimum(np.abs(self._truth[: len(predicted)] - predicted), self._wild) ** 2)
        sums = np.add.reduceat(parts * weights, self._starts[:folds])
        return Score(float(sums.sum() / totals.sum()), parts, weights, sums / totals)


class FoldEstimator(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """What a scorer is given in place of an estimator fitted on the fold."""

    def __init__(self, predictor: Predict, support: Ints | None = None) -> None:
        self.predictor, self.support = predictor, support

    def predict(self, X: Matrix) -> Floats:
        return self.predictor(X)

    @property
    def support_(self) -> Ints | None:
        return self.support

    @property
    def n_support_(self) -> Ints:
        return np.array([np.size(self.support)])  # type: ignore[arg-type]


# scikit-learn's scorers take longer to check their input than a warm fit takes.
_QUICK: dict[str, Callable[[Floats, Floats, Floats], float]] = {
    "neg_mean_squared_error": lambda y, p, w: -float((y - p) ** 2 @ w / w.sum()),
    "neg_root_mean_squared_error": lambda y, p, w: -math.sqrt((y - p) ** 2 @ w / w.sum()),
    "neg_mean_absolute_error": lambda y, p, w: -float(np.abs(y - p) @ w / w.sum()),
}
_NEED_SPREAD = ("r2", "explained_variance", "d2_absolute_error_score")


@dataclass(frozen=True)
class Source:
    """The user's own X, which a scoring function is entitled to see."""

    take: Callable[[Ints], Any]
    encode: Callable[[Any], Matrix]


class FoldAverage:
    """A named or custom score, averaged over folds; pooled where a fold is too small for it."""

    per_row = False

    def __init__(
        self,
        scoring: str | Callable[..., float],
        unique: UniqueRows,
        folds: Sequence[Fold],
        source: Source | None,
    ) -> None:
        self.name = scoring if isinstance(scoring, str) else getattr(scoring, "__name__", "custom")
        self._scoring, self._sample, self._folds, self._source = scoring, unique, folds, source
        self._scorer = get_scorer(scoring)
        self._places = places_of(unique, folds)
        used = unique.row_weight[unique.row_weight > 0]
        self._weighted = bool(used.min() < used.max())
        self._pooled = scoring in _NEED_SPREAD and any(
            np.ptp(unique.measured[fold.test]) == 0 for fold in folds
        )

    def _of_rows(self, rows: Ints, predicted: Floats, estimator: Any = None) -> float:
        y = self._sample.measured[self._sample.place[rows]]
        weight = self._sample.row_weight[rows]
        if isinstance(self._scoring, str) and self._scoring in _QUICK:
            return _QUICK[self._scoring](y, predicted, weight)
        if not np.isfinite(predicted).all():
            return math.nan
        X = None if estimator is None or self._source is None else self._source.take(rows)
        # A plain function takes no weights; scikit-learn's scorers do.
        takes_weights = self._weighted and hasattr(self._scorer, "get_metadata_routing")
        extra = {"sample_weight": weight} if takes_weights else {}
        try:
            return float(
                self._scorer(estimator or FoldEstimator(lambda _: predicted), X, y, **extra)
            )
        except ValueError:
            if estimator is not None:
                raise
            return math.nan  # as for a logarithmic error of a negative prediction

    def _estimator(self, k: int, models: FoldModels) -> FoldEstimator | None:
        if isinstance(self._scoring, str):
            return None
        predictor, support = models(k)
        source = self._source
        assert source is not None  # the user's own scoring never runs on a worker
        return FoldEstimator(lambda X: predictor(source.encode(X)), support)

    def __call__(self, predicted: Floats, count: int, models: FoldModels) -> Score:
        folds = self._folds[:count]
        by_row = [predicted[places] for places in self._places[:count]]
        parts = np.full(count, math.nan)
        for k in range(0 if self._pooled else count):
            parts[k] = self._of_rows(folds[k].rows, by_row[k], self._estimator(k, models))
        value = float(parts.mean())
        if math.isnan(value) and (self._pooled or min(len(fold.rows) for fold in folds) < 2):
            rows, values = np.concatenate([fold.rows for fold in folds]), np.concatenate(by_row)
            stand_in = None if isinstance(self._scoring, str) else FoldEstimator(lambda _: values)
            value = self._of_rows(rows, values, stand_in)
        return Score(value, parts, np.ones(len(parts)), parts)


Scorer = PooledError | FoldAverage
