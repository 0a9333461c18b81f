"""From `groups`, `time`, `cv` and `outer_cv` to one split plan, or to an error if they disagree."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svrtune._utils.arrays import Bools, Floats, Ints
from svrtune._utils.errors import InputError, listing
from svrtune.cv.folds import Split
from svrtune.cv.plan import SplitPlan, follows_time, keeps_apart
from svrtune.estimators import checks
from svrtune.estimators.inputs import Inputs, take_rows
from svrtune.estimators.labels import group_codes, table_of_labels
from svrtune.model.records import SplitRule
from svrtune.table import values
from svrtune.table.kinds import DATE, kind_of
from svrtune.table.schema import DateFormat
from svrtune.table.table import Table

_LEAST_DATES = 10  # for a date column to be taken as the time without being asked
_IN_ORDER = 0.98  # a few rows out of place do not stop it being a series


def _times(table: Table, learnt: DateFormat | None = None) -> Floats:
    if len(table.names) != 1:
        raise InputError(f"time takes one column; got {listing(table.names)}")
    if learnt is not None or kind_of(table, 0) == DATE:
        return values.days(table, 0, learnt)
    return values.numbers(table, 0)


def _complete_times(table: Table, used: Bools) -> Floats:
    times = _times(table)
    if (missing := np.isnan(times) & used).any():
        raise table.error(0, missing, "is a gap, but every row needs a time")
    return np.where(np.isnan(times), times[used].min(), times)


def filled_times(table: Table, learnt: DateFormat | None) -> Floats | None:
    """A gap takes a time between those of the rows around it. None if there is no time at all."""
    times = _times(table, learnt)
    known = np.flatnonzero(~np.isnan(times))
    return np.interp(np.arange(len(times)), known, times[known]) if len(known) else None


def _date_in_row_order(given: Inputs) -> tuple[str, Floats] | None:
    if given.table is None or not given.schema.calendars:
        return None
    rows = np.flatnonzero(given.used)
    table = given.table if given.used.all() else given.table.take(rows)
    for calendar in given.schema.calendars:
        days = values.days(table, calendar.place, calendar.format)
        known = np.flatnonzero(~np.isnan(days))
        steps = np.diff(days[known])
        ordered = max(np.count_nonzero(steps > 0), np.count_nonzero(steps < 0))
        enough = max(_LEAST_DATES - 1, _IN_ORDER * np.count_nonzero(steps))
        if ordered >= enough and 2 * len(known) > len(days):
            filled = np.interp(np.arange(len(given.used)), rows[known], days[known])
            return str(given.schema.names[calendar.place]), filled
    return None


def _are_splits(cv: Any) -> bool:
    return not isinstance(cv, str) and (hasattr(cv, "split") or np.iterable(cv))


@dataclass(frozen=True)
class _Splitting:
    """What a scikit-learn splitter is entitled to see."""

    X: Any
    y: Any
    groups: Ints | None
    rows: Ints

    def splits(self, name: str, cv: Any) -> list[Split] | None:
        """The user's own splits as row numbers, or None if `cv` is a number of folds."""
        if not _are_splits(cv):
            return None
        pairs = list(cv.split(self.X, self.y, self.groups) if hasattr(cv, "split") else cv)
        try:
            splits = [(self.rows[np.asarray(a)], self.rows[np.asarray(b)]) for a, b in pairs]
        except (IndexError, TypeError, ValueError) as error:
            raise InputError(
                f"{name} must give (train, test) pairs of row numbers: {error}"
            ) from error
        if not splits:
            raise InputError(f"{name} gave no splits; a generator can be used only once")
        return splits

    def again(self, cv: Any, rows: Ints) -> list[Split] | None:
        if not hasattr(cv, "split"):
            return None
        groups = None if self.groups is None else self.groups[rows]
        part = _Splitting(take_rows(self.X, rows), take_rows(self.y, rows), groups, rows)
        try:
            return part.splits("cv", cv)
        except ValueError:  # too few rows or groups for it, or its splits are of the whole table
            return None


def _check(plan: SplitPlan, used: Bools, assessed: bool) -> None:
    for name, splits in (("cv", plan.own_inner), ("outer_cv", plan.own_outer)):
        if splits is None:
            continue
        if plan.time is not None and not follows_time(splits, plan.time, used):
            other = "cv" if plan.rule.time is None else "time"
            raise InputError(
                f"{name} trains on rows that come after its test rows, which contradicts {other}. "
                f"Give {name} a number of folds, or a splitter such as TimeSeriesSplit on rows in "
                "time order"
            )
        if plan.groups is not None and not keeps_apart(splits, plan.groups, used):
            raise InputError(
                f"{name} puts rows of one group on both sides, which contradicts groups. "
                f"Give {name} a number of folds, or a splitter such as GroupKFold"
            )
        if assessed and not keeps_apart(splits, np.arange(len(used)), used):
            raise InputError(
                f"{name} tests on its training rows, which cannot give an honest error"
            )


def _group_labels(table: Table, names: list[str]) -> set[tuple[str, ...]]:
    columns = (table.column(j).text.fill_null("").to_pylist() for j in table.find(names))
    return set(zip(*columns, strict=True))


def check_test_table(
    plan: SplitPlan, given: Inputs, test: Table | None, times: Floats | None
) -> None:
    """As far as it shows its groups and times, it must obey the rule that the user gave."""
    rule = plan.rule
    last = None if plan.time is None or rule.found_time else plan.time[given.used].max()
    if times is not None and last is not None and times.min() < last:
        raise InputError(
            f"the test table has rows before the last training row in {rule.time!r}, which "
            "contradicts the split by time. Test on later rows, or do not name a time"
        )
    if given.table is None or test is None or not rule.groups:
        return
    if all(table.matching(name) for table in (given.table, test) for name in rule.groups):
        training = given.table.take(np.flatnonzero(given.used))
        if shared := _group_labels(training, rule.groups) & _group_labels(test, rule.groups):
            raise InputError(
                f"the test table shares the group {listing(min(shared))} with the training rows, "
                "which contradicts the split by groups. Test on other groups, or do not name any"
            )


def _with_time(plan: SplitPlan, given: Inputs, time: Any) -> SplitPlan:
    """The time is the user's, or a date column in row order, or the order that `cv` follows."""
    used, rule = given.used, replace(plan.rule, ordered=True)
    if time is not None and time is not False:
        table = table_of_labels(time, "time", given.table, len(used), given.conventions)
        return replace(
            plan, time=_complete_times(table, used), rule=replace(rule, time=str(table.names[0]))
        )
    own = plan.own_inner or plan.own_outer or []
    found = None if time is False else _date_in_row_order(given)
    if found is not None and follows_time(own + (plan.own_outer or []), found[1], used):
        return replace(plan, time=found[1], rule=replace(rule, time=found[0], found_time=not own))
    positions = np.arange(float(len(used)))
    # One split that tests on the last rows is the usual way to hold out any rows.
    if len(own) > 1 and follows_time(own, positions, used):
        return replace(plan, time=positions, rule=rule)
    return plan


def split_plan(
    given: Inputs,
    X: Any,
    y: Any,
    labels: Table | None,
    time: Any,
    cv: Any,
    outer_cv: Any,
    seed: int,
) -> SplitPlan:
    """X and y are as the user gave them. `time=False` turns off the search for a date column."""
    groups = None if labels is None else group_codes(labels)
    names = [] if labels is None else list(dict.fromkeys(map(str, labels.names)))
    splitting = _Splitting(X, y, groups, np.arange(len(given.used)))
    inner, outer = splitting.splits("cv", cv), splitting.splits("outer_cv", outer_cv)
    plan = SplitPlan(
        folds=5 if cv is None or inner else checks.whole("cv", cv, 2),
        seed=seed,
        groups=groups,
        own_inner=inner,
        split_again=lambda rows: splitting.again(cv, rows),
        outer_folds=None if outer else checks.optional_whole("outer_cv", outer_cv, 2),
        own_outer=outer,
        rule=SplitRule(names, own_inner=bool(inner), own_outer=bool(outer)),
    )
    plan = _with_time(plan, given, time)
    _check(plan, given.used, outer_cv is not None)
    return plan
