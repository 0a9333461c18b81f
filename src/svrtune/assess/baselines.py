"""Simple rivals, scored on the same rows as the SVR."""

import functools
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from svrtune.arrays import Floats, Matrix, dense, is_sparse
from svrtune.features.presentations import standardised
from svrtune.features.robust import sane_range

TRIVIAL = ("the mean", "the last value")
_TREE_COLUMNS = 500


@functools.cache
def _openmp() -> Any:
    return ThreadpoolController().select(user_api="openmp")


def _ridge(X: Matrix, y: Floats, weight: Floats, new: Matrix) -> Floats:
    from sklearn.linear_model import Ridge, RidgeCV

    scale = standardised(X, weight)
    quick = min(X.shape) <= 2000 and not is_sparse(X) and len(y) > 2
    model = RidgeCV(np.geomspace(1e-4, 1e5, 19)) if quick else Ridge(X.shape[1] / 10)
    return np.asarray(model.fit(scale(X), y, sample_weight=weight).predict(scale(new)))


def _trees(X: Matrix, y: Floats, weight: Floats, new: Matrix) -> Floats:
    from sklearn.ensemble import HistGradientBoostingRegressor

    if is_sparse(X):  # trees need dense columns, so they get the fullest
        kept = np.argsort(-np.bincount(X.indices, minlength=X.shape[1]))[:_TREE_COLUMNS]
        X, new = X[:, kept], new[:, kept]
    model = HistGradientBoostingRegressor(
        max_iter=50,  # half the usual trees at twice the rate: as accurate, in half the time
        learning_rate=0.2,
        min_samples_leaf=min(20, max(2, len(y) // 15)),
        max_features=min(1.0, 50 / X.shape[1]),
        early_stopping=False,
        random_state=0,
    )
    with _openmp().limit(limits=1):  # the other cores are busy with other folds
        model.fit(dense(X), y, sample_weight=weight if np.ptp(weight) else None)
        return np.asarray(model.predict(dense(new)))


def baselines(
    X: Matrix, y: Floats, weight: Floats, new: Matrix, time: Floats | None, trivial_only: bool
) -> dict[str, Floats]:
    y, weight = np.clip(y, *sane_range(y)), weight / weight.mean()
    mean, spread = np.average(y, weights=weight), y.std() or 1.0
    found = {TRIVIAL[0]: np.full(new.shape[0], mean)}
    if time is not None:
        found[TRIVIAL[1]] = np.full(new.shape[0], y[time == time.max()].mean())
    for name, method in (
        () if trivial_only else (("ridge regression", _ridge), ("boosted trees", _trees))
    ):
        found[name] = mean + spread * method(X, (y - mean) / spread, weight, new)
    return found
