"""Telling a mistyped target from a far one that is real.

A target far beyond all others would set the scale of a whole search. If the columns can predict
it from other rows, it is signal and should. If they cannot, the row is set aside: it is not trained
on and has no say in the choice, but it counts in every error that is reported.
"""

from dataclasses import replace

import numpy as np

from svrtune._utils.arrays import Bools, Floats, Ints, Matrix, dense, is_sparse
from svrtune.cv.rows import UniqueRows
from svrtune.transforms.columns import binary_columns, standardised
from svrtune.transforms.moments import far_tiers

_JUDGING_CELLS, _JUDGING_ROWS = 1_000_000, 2000  # bound the cost of the two judges
_TREES, _FOLDS = 40, 5
_LEAST_ROWS = 200  # to judge on, however wide they are
# The share of the way to a far target that held-out predictions must go. Chance gives about 0.
_PREDICTED = 0.3
# With this many far rows, a shorter way will do if it is so many standard errors beyond chance.
_MANY, _SURE = 10, 5.0


def _predict_each_other(Z: Matrix, far: Bools, episode: Ints) -> bool:
    """Whether trees that were grown without an episode's far rows find them from the others."""
    from sklearn.tree import ExtraTreeRegressor

    if far.sum() < 2:
        return False
    if is_sparse(Z):
        Z = type(Z)((Z.data, Z.indices.astype(np.int32), Z.indptr.astype(np.int32)), Z.shape)
    votes, random = np.zeros(len(far)), np.random.default_rng(0)
    for seed in range(_TREES):
        # Each row is held out of a fifth of the trees, and the far rows take turns.
        if seed % _FOLDS == 0:
            fold = random.permutation(len(far)) % _FOLDS
            fold[far] = random.permutation(episode.max() + 1)[episode] % _FOLDS
        held = fold == seed % _FOLDS
        tree = ExtraTreeRegressor(max_features=None, random_state=seed).fit(Z, far, 1.0 * ~held)
        votes[held] += tree.predict(Z[np.flatnonzero(held)]) * _FOLDS / _TREES
    lift, chance = votes[far].mean() - votes[~far].mean(), votes.std() / np.sqrt(episode.max() + 1)
    return bool(lift > _PREDICTED or (episode.max() + 1 >= _MANY and lift > _SURE * chance))


def _follow_the_trend(Z: Matrix, y: Floats, far: Bools) -> bool:
    """Whether a straight line through the other rows reaches out toward the far ones."""
    from sklearn.linear_model import Ridge

    rest, centre = np.flatnonzero(~far), np.median(y)
    unit = np.abs(y[rest] - centre).max() or 1.0
    line = Ridge().fit(Z[rest], (y[rest] - centre) / unit)
    reached = unit * line.predict(Z[np.flatnonzero(far)]) / (y[far] - centre)
    return bool(np.median(reached) > _PREDICTED)


def _episodes(unique: UniqueRows, tier: Ints, time: Floats | None) -> Ints:
    """A label for each far row. In time, or with one value, neighbours share it, as in an outage.

    Any column that moves with time would predict such rows from each other, and tell nothing.
    """
    if time is None and np.ptp(unique.y[tier]):
        return np.arange(len(tier))
    when = unique.first if time is None else time[unique.first]
    moments, at = np.unique(np.unique(when, return_inverse=True)[1][tier], return_inverse=True)
    return np.asarray(np.cumsum(np.diff(moments, prepend=moments[0]) > 1)[at])


def _is_predictable(unique: UniqueRows, tier: Ints, others: Ints, time: Floats | None) -> bool:
    most = int(np.clip(_JUDGING_CELLS // unique.X.shape[1], _LEAST_ROWS, _JUDGING_ROWS))
    random = np.random.default_rng(0)
    some, others = random.permutation(len(tier))[: most // 4], random.permutation(others)[:most]
    episode = np.unique(_episodes(unique, tier, time)[some], return_inverse=True)[1]
    tier = tier[some]
    rows = np.concatenate([tier, others])
    X, far = unique.X[rows], np.arange(len(rows)) < len(tier)
    if is_sparse(X):  # only the columns that occur
        X = X[:, np.unique(np.append(X.indices, 0))]
        X = dense(X) if X.shape[0] * X.shape[1] <= _JUDGING_CELLS else X
    Z = standardised(X, np.ones(len(rows)))(X)
    cells = Z.data if is_sparse(Z) else Z
    np.clip(cells, -1e30, 1e30, out=cells)  # trees work in float32
    if _follow_the_trend(Z, unique.y[rows], far):
        return True
    if episode.any():
        return _predict_each_other(Z, far, episode)
    marks = np.flatnonzero(binary_columns(X))  # a single episode is known only by a mark on it
    return len(marks) > 0 and _predict_each_other(Z[:, marks], far, np.arange(len(tier)))


def screened(unique: UniqueRows, time: Floats | None = None) -> UniqueRows:
    """Give the rows that are set aside a weight of zero and a harmless target."""
    tiers = far_tiers(unique.y)
    if not tiers.any():
        return unique
    aside, ordinary = np.zeros(len(unique), bool), np.flatnonzero(tiers == 0)
    for tier in np.unique(tiers[tiers != 0]):
        rows = np.flatnonzero(tiers == tier)
        aside[rows] = not _is_predictable(unique, rows, ordinary, time)
    y = np.where(aside, np.median(unique.y[~aside]), unique.y)
    return replace(unique, y=y, weight=np.where(aside, 0, unique.weight))
