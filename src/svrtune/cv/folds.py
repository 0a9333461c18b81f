"""Which rows train and which test. A fold gives its held-out rows a weight of zero."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from svrtune._utils.arrays import Bools, Floats, Ints, dense, is_sparse, snapped, totals
from svrtune._utils.errors import InputError
from svrtune.cv.rows import UniqueRows

Split = tuple[Ints, Ints]  # training and test rows of the user's table

_LEAST_INPUTS = 20  # with fewer different rows of X, new rows will repeat them
_MOST_REPLICATES = 10  # and so they will if each occurs more often than this
_RECURRING = 1.5  # different targets for each row of X; mere copies have 1
_COUNTED_ROWS = 2000  # enough to count a column's values by
_SMALL = 20  # a unit under this part of a fold cannot unbalance it
_FIRST_TRAINING = 1 / 3  # the share of ordered rows that is never tested


@dataclass(frozen=True, eq=False)
class Fold:
    train: Floats  # a weight for each unique row
    test: Ints  # unique rows
    test_weight: Floats
    rows: Ints  # the test rows of the user's table


def folds_of(unique: UniqueRows, splits: Iterable[Split]) -> list[Fold]:
    folds = []
    for split in splits:
        train, test = (rows[unique.place[rows] >= 0] for rows in split)
        train = train[unique.weight[unique.place[train]] > 0]
        if len(train) and len(test):
            weights = [
                snapped(totals(unique.place[rows], unique.row_weight[rows], len(unique)))
                for rows in (train, test)
            ]
            held = np.flatnonzero(weights[1])
            folds.append(Fold(weights[0], held, weights[1][held], test))
    if not folds:
        raise InputError("cv gave no split with rows of positive weight on both sides")
    return folds


def places_of(unique: UniqueRows, folds: Sequence[Fold]) -> list[Ints]:
    """Where each fold's `rows` stand among the predictions of all folds, one after another."""
    starts = np.cumsum([0] + [len(fold.test) for fold in folds[:-1]])
    return [
        start + np.searchsorted(fold.test, unique.place[fold.rows])
        for start, fold in zip(starts, folds, strict=True)
    ]


def _in_order_of_appearance(labels: Ints) -> Ints:
    _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse]


def _joined(groups: Ints, repeats: Ints) -> Ints:
    """Groups, merged wherever they share a row."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    offset = groups.max() + 1
    size = offset + repeats.max() + 1
    links = coo_array((np.ones(len(groups)), (groups, offset + repeats)), shape=(size, size))
    return np.asarray(connected_components(links, directed=False)[1][groups], np.intp)


def equal_by_chance(unique: UniqueRows) -> bool:
    """Whether X is so coarse that new rows will repeat these, each time with another target."""
    inputs = unique.inputs.max() + 1
    if len(unique) <= _RECURRING * inputs:
        return False
    # A label alone can say nothing of a new label, so it is there to be repeated.
    if (
        unique.X.shape[1] >= inputs > 1
        and (unique.X != 0).sum() == len(unique)
        and ((unique.X == 1).sum(axis=1) == 1).all()
    ):
        return True
    if (unique.place >= 0).sum() <= _MOST_REPLICATES * inputs:
        return False
    if inputs < _LEAST_INPUTS:
        return True
    # Measurements that tell the rows apart, by their values or by their number, name a specimen.
    X = unique.X[np.unique(unique.inputs, return_index=True)[1][:_COUNTED_ROWS]]
    X = X[:, np.unique(X.indices)] if is_sparse(X) else X
    if X.shape[1] > inputs:
        return False
    changes = np.count_nonzero(np.diff(np.sort(dense(X), axis=0), axis=0), axis=0)
    return bool(2 * changes.max() < X.shape[0])


def units(unique: UniqueRows, groups: Ints | None = None) -> Ints:
    """For each of the user's rows, a label shared by the rows that must stay together, or -1."""
    used = np.flatnonzero(unique.place >= 0)
    used = used[np.argsort(unique.place[used], kind="stable")]
    labels, inputs = unique.place[used], unique.inputs.max() + 1
    if groups is not None:
        count = len(np.unique(groups[used]))
        if count < 2:
            raise InputError("groups needs at least 2 different values, to test on an unseen one")
        joined = _joined(groups[used], labels)
        # In coarse data, equal rows occur in many groups by chance and would fuse them all.
        labels = joined if len(np.unique(joined)) >= max(2, count / 2) else groups[used]
    elif equal_by_chance(unique):  # holding such rows out together would overstate the error
        labels = np.arange(len(used))
    elif inputs >= _LEAST_INPUTS:
        labels = unique.inputs[labels]  # replicates stay together too
    result = np.full(len(unique.place), -1)
    result[used] = _in_order_of_appearance(labels)
    return result


def shuffled_splits(unique: UniqueRows, labels: Ints, count: int, seed: int) -> list[Split]:
    """At most `count` folds of about equal size, each made of whole units."""
    used = labels >= 0
    pairs = np.unique(labels[used] * len(unique) + unique.place[used])
    sizes = np.bincount(pairs // len(unique))
    if len(sizes) == 1:  # one row, repeated: there is nothing to hold out, or to choose
        return [(np.flatnonzero(used), np.flatnonzero(used))]
    count = min(count, len(sizes))
    order = np.random.default_rng(seed).permutation(len(sizes))
    fold_of = np.empty(len(sizes), np.intp)
    large = order[sizes[order] * _SMALL * count > sizes.sum()]
    small = order[sizes[order] * _SMALL * count <= sizes.sum()]
    fold_of[small] = np.arange(len(small)) % count
    filled = np.bincount(fold_of[small], sizes[small], count)
    for unit in large[np.argsort(-sizes[large], kind="stable")]:
        fold_of[unit] = filled.argmin()
        filled[fold_of[unit]] += sizes[unit]
    fold = fold_of[labels]
    return [
        (np.flatnonzero(used & (fold != k)), np.flatnonzero(used & (fold == k)))
        for k in range(count)
    ]


def _forward_splits(time: Floats, used: Bools, count: int) -> list[Split]:
    """The later two thirds in `count` stretches, each tested on what came strictly before it."""
    ordered = np.sort(time[used])
    cuts = np.unique(
        ordered[(np.linspace(_FIRST_TRAINING, 1, count + 1)[:-1] * len(ordered)).astype(int)]
    )
    cuts = cuts[cuts > ordered[min(1, len(ordered) - 2)]]
    if len(cuts) == 0 and ordered[-1] == ordered[0]:
        raise InputError("time needs at least 2 different values, to test on a later one")
    edges = [*(cuts if len(cuts) else ordered[-1:]), np.inf]
    sides = (
        (time < start, (time >= start) & (time < end)) for start, end in itertools.pairwise(edges)
    )
    return [(np.flatnonzero(used & train), np.flatnonzero(used & test)) for train, test in sides]


def _without_test_groups(splits: list[Split], groups: Ints) -> list[Split]:
    result = []
    for k, (train, test) in enumerate(splits):
        if np.isin(groups[train], groups[test]).mean() > 0.5:
            # The groups run side by side through time, so only some can be the unseen ones.
            present = np.unique(groups[test])
            stride = min(max(2, len(splits)), len(present))
            test = test[np.isin(groups[test], present[k % stride :: stride])]
        train = train[~np.isin(groups[train], groups[test])]
        if len(train) > 1:
            result.append((train, test))
    if not result:
        raise InputError("no split has both earlier rows to train on and unseen groups to test on")
    return result


def default_splits(
    unique: UniqueRows, groups: Ints | None, time: Floats | None, count: int, seed: int
) -> list[Split]:
    if time is None:
        return shuffled_splits(unique, units(unique, groups), count, seed)
    splits = _forward_splits(time, unique.place >= 0, count)
    return splits if groups is None else _without_test_groups(splits, groups)
