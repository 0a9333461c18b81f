"""The split plan: one rule for which rows may train and which test.

It makes the folds for tuning, the outer folds for the error, and so the held-out rows that
calibrate the intervals. Its `rule` describes them all.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np

from svrtune._utils.arrays import Bools, Floats, Ints
from svrtune._utils.errors import InputError
from svrtune.cv.folds import Split, default_splits, equal_by_chance, units
from svrtune.cv.rows import UniqueRows
from svrtune.model.records import SplitRule

NESTED_ROWS = 5000  # above this, one held-out part is precise enough
LEAST_ROWS = 8  # for an error to be worth measuring
_ENOUGH_GROUPS = 20  # groups err as wholes, so a test needs this many, however many rows they hold
_STRETCHES = 15  # neighbours in time err together, so a series counts as this many parts


@dataclass(frozen=True)
class SplitPlan:
    folds: int = 5
    seed: int = 0
    groups: Ints | None = None
    time: Floats | None = None
    own_inner: list[Split] | None = None
    # Runs the user's splitter again on some of the rows. It gives None where that cannot be done.
    split_again: Callable[[Ints], list[Split] | None] = lambda rows: None
    outer_folds: int | None = None
    own_outer: list[Split] | None = None
    rule: SplitRule = field(default_factory=SplitRule)

    def inner(self, unique: UniqueRows) -> list[Split]:
        """The splits that a search tunes on."""
        return self.own_inner or default_splits(
            unique, self.groups, self.time, self.folds, self.seed
        )

    def outer(self, unique: UniqueRows) -> list[Split]:
        """The splits on which the whole search is repeated; none if no error is wanted."""
        own = self.own_outer
        if own is None and self.outer_folds is not None and self.own_inner is not None:
            own = _at_most(self.own_inner, self.outer_folds, self.time is not None)
        if own is not None:
            kept = _restricted(own, unique.place >= 0)
            if not kept or min(len(train) for train, _ in kept) < 2:
                raise InputError("outer_cv gave a split with fewer than 2 training rows")
            return kept
        if self.outer_folds is None or len(unique) < LEAST_ROWS:
            return []
        splits = default_splits(unique, self.groups, self.time, self.outer_folds, self.seed + 1)
        return splits[-self.enough(splits, 1) :] if len(unique) > NESTED_ROWS else splits

    def enough(self, splits: list[Split], rows: float) -> int:
        """The number of splits, from the last back, that test this many rows and enough groups."""
        test = splits[-1][1]
        groups = math.inf if self.groups is None else len(np.unique(self.groups[test]))
        return max(math.ceil(rows / len(test)), math.ceil(_ENOUGH_GROUPS / groups))

    def within(self, train: Ints, rows: int) -> SplitPlan:
        """The plan for a search that has only these rows. Constant groups or times are dropped."""
        own = None
        if self.own_inner is not None:
            present = np.bincount(train, minlength=rows) > 0
            own = self.split_again(train) or _restricted(self.own_inner, present) or None
        groups = self.groups if self.groups is not None and np.ptp(self.groups[train]) else None
        time = self.time if self.time is not None and np.ptp(self.time[train]) else None
        return SplitPlan(self.folds, self.seed, groups, time, own)

    def units(self, unique: UniqueRows) -> Ints:
        """For each of the user's rows, a label shared by the rows that must stay together."""
        return units(unique, self.groups)

    def clusters(self, unique: UniqueRows) -> Ints:
        """For each of the user's rows, a label shared by the rows that err together."""
        if self.time is None:
            return self.units(unique)
        # Two thirds of the rows are tested.
        return stretches(self.time, unique.place >= 0, _STRETCHES * 3 // 2)

    def rule_for(self, unique: UniqueRows) -> SplitRule:
        together = self.groups is not None or not equal_by_chance(unique)
        return replace(self.rule, repeats_together=together)


def stretches(time: Floats, used: Bools | None = None, count: int = _STRETCHES) -> Ints:
    """Labels for stretches of time that hold about equally many rows."""
    ordered = np.sort(time if used is None else time[used])
    return np.asarray(np.searchsorted(ordered, time) * count // len(ordered))


def _restricted(splits: list[Split], present: Bools) -> list[Split]:
    kept = [(train[present[train]], test[present[test]]) for train, test in splits]
    return [(train, test) for train, test in kept if len(train) and len(test)]


def _at_most(splits: list[Split], count: int, ordered: bool) -> list[Split]:
    """At most `count` splits. Joined splits test on all their test rows, and train on the rest."""
    tested = np.concatenate([test for _, test in splits])
    if len(splits) <= count or len(np.unique(tested)) < len(tested):
        return splits[-count:]
    numbers = np.arange(len(splits))
    parts = np.array_split(numbers, count) if ordered else [numbers[k::count] for k in range(count)]
    trains = [reduce(np.intersect1d, (splits[k][0] for k in part)) for part in parts]
    # Short sliding windows have little in common, so they are sampled instead.
    if any(2 * len(train) < len(splits[p[0]][0]) for train, p in zip(trains, parts, strict=True)):
        return [splits[part[-1]] for part in parts]
    tests = (np.concatenate([splits[k][1] for k in part]) for part in parts)
    return list(zip(trains, tests, strict=True))


def follows_time(splits: list[Split], time: Floats, used: Bools) -> bool:
    return all(time[train].max() <= time[test].min() for train, test in _restricted(splits, used))


def keeps_apart(splits: list[Split], labels: Ints, used: Bools) -> bool:
    """Whether no label is on both sides of a split."""
    return not any(
        np.isin(labels[test], labels[train]).any() for train, test in _restricted(splits, used)
    )
