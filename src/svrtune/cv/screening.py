"""Telling a mistyped target from a far one that is real.

A target far beyond all others would set the scale of a whole search. If the columns can predict
it from other rows, it is signal and should. If they cannot, the row is set aside: it is not trained
on and has no say in the choice, but it counts in every error that is reported.
"""

from dataclasses import replace

import numpy as np

from svrtune.arrays import Bools, Floats, Ints, Matrix, dense, is_sparse
from svrtune.cv.sample import Sample
from svrtune.features.presentations import standardised
from svrtune.features.robust import far_tiers

_JUDGING_CELLS, _JUDGING_ROWS = 1_000_000, 2000  # bound the cost of the two judges
_TREES = 40
# The share of the way to a far target that held-out predictions must go. Chance gives about 0.
_PREDICTED = 0.3


def _predict_each_other(Z: Matrix, far: Bools) -> bool:
    """Whether trees that were grown without a far row find it among the other far rows."""
    from sklearn.tree import ExtraTreeRegressor

    if far.sum() < 2:
        return False
    if is_sparse(Z):
        Z = type(Z)((Z.data, Z.indices.astype(np.int32), Z.indptr.astype(np.int32)), Z.shape)
    votes, random = np.zeros(len(far)), np.random.default_rng(0)
    for seed in range(_TREES):
        # Each row is held out of a fifth of the trees, and the far rows take turns.
        if seed % 5 == 0:
            fold = np.argsort(np.lexsort((random.random(len(far)), far))) % 5
        held = fold == seed % 5
        tree = ExtraTreeRegressor(max_features=None, random_state=seed).fit(Z, far, 1.0 * ~held)
        votes[held] += tree.predict(Z[np.flatnonzero(held)]) * 5 / _TREES
    return bool(votes[far].mean() - votes[~far].mean() > _PREDICTED)


def _follow_the_trend(Z: Matrix, y: Floats, far: Bools) -> bool:
    """Whether a straight line through the other rows reaches out toward the far ones."""
    from sklearn.linear_model import Ridge

    rest, centre = np.flatnonzero(~far), np.median(y)
    unit = np.abs(y[rest] - centre).max() or 1.0
    line = Ridge().fit(Z[rest], (y[rest] - centre) / unit)
    reached = unit * line.predict(Z[np.flatnonzero(far)]) / (y[far] - centre)
    return bool(np.median(reached) > _PREDICTED)


def _is_predictable(sample: Sample, tier: Ints, others: Ints) -> bool:
    most = int(np.clip(_JUDGING_CELLS // sample.X.shape[1], 200, _JUDGING_ROWS))
    random = np.random.default_rng(0)
    tier, others = random.permutation(tier)[: most // 4], random.permutation(others)[:most]
    rows = np.concatenate([tier, others])
    X, far = sample.X[rows], np.arange(len(rows)) < len(tier)
    if is_sparse(X):  # only the columns that occur
        X = X[:, np.unique(np.append(X.indices, 0))]
        X = dense(X) if X.shape[0] * X.shape[1] <= _JUDGING_CELLS else X
    Z = standardised(X, np.ones(len(rows)))(X)
    cells = Z.data if is_sparse(Z) else Z
    np.clip(cells, -1e30, 1e30, out=cells)  # trees work in float32
    return _predict_each_other(Z, far) or _follow_the_trend(Z, sample.y[rows], far)


def screened(sample: Sample) -> Sample:
    """The sample with a weight of zero, and a harmless target, in the rows that are set aside."""
    tiers = far_tiers(sample.y)
    if not tiers.any():
        return sample
    aside, ordinary = np.zeros(len(sample), bool), np.flatnonzero(tiers == 0)
    for tier in np.unique(tiers[tiers != 0]):
        aside[tiers == tier] = not _is_predictable(sample, np.flatnonzero(tiers == tier), ordinary)
    y = np.where(aside, np.median(sample.y[~aside]), sample.y)
    return replace(sample, y=y, weight=np.where(aside, 0, sample.weight))
