"""Simple rivals, scored on the same rows as the SVR.

Each gives a *path*: its predictions at a range of settings, as columns, of which the most cautious
is the mean. The assessment takes the best column, so no rival loses for want of tuning.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from svrtune._utils.arrays import Floats, Matrix, dense, is_sparse
from svrtune.transforms.columns import standardised
from svrtune.transforms.moments import plain_moments

MEAN, RECENT, TREES = "the mean", "the recent mean", "boosted trees"
_PENALTIES = np.geomspace(1e-4, 1e5, 19)
_EXACT_RIDGE = 2000  # the most rows or columns at which one decomposition serves every penalty
_TREE_COLUMNS = 500  # of a sparse table, since trees need dense ones
_TREE_COUNTS = (1, 3, 6, 12, 25, 50)
_COMPONENTS = 20  # of PLS; spectra seldom gain from more
_WINDOWS = 2 ** np.arange(12)  # numbers of latest times


@dataclass(frozen=True)
class Training:
    X: Matrix
    y: Floats
    weight: Floats
    time: Floats | None


@functools.cache
def _openmp() -> Any:
    return ThreadpoolController().select(user_api="openmp")


def _ridge(X: Matrix, y: Floats, weight: Floats, new: Matrix) -> Floats:
    """Also with new rows held to the training range, since one wild cell can ruin a line."""
    scale = standardised(X, weight)
    Z, new = scale(X), scale(new)
    held = (
        new if is_sparse(new) else np.clip(new, *(dense(e).ravel() for e in (Z.min(0), Z.max(0))))
    )
    if is_sparse(Z) or min(Z.shape) > _EXACT_RIDGE:
        from sklearn.linear_model import Ridge

        fits = [Ridge(Z.shape[1] * share).fit(Z, y, weight) for share in (0.003, 0.1, 3)]
        # Repeated, so that every fold's path has the same columns.
        which = np.arange(len(_PENALTIES)) * len(fits) // len(_PENALTIES)
        return np.hstack(
            [np.array([f.predict(rows) for f in fits])[which].T for rows in (new, held)]
        )
    centre, root = weight @ Z / weight.sum(), np.sqrt(weight)
    Z, wide = (Z - centre) * root[:, None], Z.shape[1] > Z.shape[0]
    variances, axes = np.linalg.eigh(Z @ Z.T if wide else Z.T @ Z)
    along = axes.T @ (root * y if wide else Z.T @ (root * y))
    slopes = axes @ (along[:, None] / (np.maximum(variances, 0)[:, None] + _PENALTIES))
    slopes = Z.T @ slopes if wide else slopes
    return np.hstack([rows @ slopes - centre @ slopes for rows in (new, held)])


def _trees(X: Matrix, y: Floats, weight: Floats, new: Matrix) -> Floats:
    from sklearn.ensemble import HistGradientBoostingRegressor

    if is_sparse(X):  # the fullest columns
        kept = np.argsort(-np.bincount(X.indices, minlength=X.shape[1]))[:_TREE_COLUMNS]
        X, new = X[:, kept], new[:, kept]
    model = HistGradientBoostingRegressor(
        max_iter=_TREE_COUNTS[-1],  # half the usual trees at twice the rate: as good, and sooner
        learning_rate=0.2,
        min_samples_leaf=min(20, max(2, len(y) // 15)),
        max_features=min(1.0, 50 / X.shape[1]),
        early_stopping=False,
        random_state=0,
    )
    with _openmp().limit(limits=1):  # the other cores are busy with other folds
        model.fit(dense(X), y, sample_weight=weight if np.ptp(weight) else None)
        stages = enumerate(model.staged_predict(dense(new)), 1)
        return np.column_stack([values for count, values in stages if count in _TREE_COUNTS])


def _partial_least_squares(X: Matrix, y: Floats, weight: Floats, new: Matrix) -> Floats:
    """On centred, unscaled channels, as spectroscopists use it."""
    from sklearn.cross_decomposition import PLSRegression

    X, unit = dense(X), float(np.ptp(dense(X), axis=0).max()) or 1.0
    X, new = (X - X.mean(axis=0)) / unit, (dense(new) - X.mean(axis=0)) / unit
    count = min(_COMPONENTS, int(np.linalg.matrix_rank(X, rtol=1e-7)))
    steps = np.zeros((len(new), _COMPONENTS))
    if count and np.ptp(y):
        model = PLSRegression(count, scale=False).fit(X, y)
        steps[:, :count] = model.transform(new) * model.y_loadings_
    return np.asarray(y.mean() + steps.cumsum(axis=1))


Learner = Callable[[Matrix, Floats, Floats, Matrix], Floats]


def learners(spectra: bool, hurry: bool) -> dict[str, Learner]:
    found: dict[str, Learner] = {"ridge regression": _ridge}
    if not hurry:
        found[TREES] = _trees
    if spectra:
        found["PLS"] = _partial_least_squares
    return found


def _recent_means(y: Floats, weight: Floats, time: Floats) -> list[float]:
    times = np.unique(time)
    recent = (time >= start for start in times[-np.minimum(_WINDOWS, len(times))])
    return [float(np.average(y[rows], weights=weight[rows])) for rows in recent]


def paths(training: Training, new: Matrix, rivals: dict[str, Learner]) -> dict[str, Floats]:
    """The path of the mean, of the recent mean if rows are ordered, and of each of `rivals`."""
    y, weight = training.y, training.weight / training.weight.mean()
    mean, spread = plain_moments(y, weight)
    flat = np.full((new.shape[0], 1), mean)
    found = {MEAN: flat}
    if training.time is not None:
        found[RECENT] = np.tile([mean, *_recent_means(y, weight, training.time)], (len(flat), 1))
    for name, learn in rivals.items():
        found[name] = np.hstack(
            [flat, mean + spread * learn(training.X, (y - mean) / spread, weight, new)]
        )
    return found
