"""The `groups` and `time` that govern every split."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from svrtune.arrays import Floats, Ints
from svrtune.errors import InputError, listing
from svrtune.estimators.inputs import Inputs, as_table
from svrtune.table.learn import kind_of
from svrtune.table.table import Conventions, Table
from svrtune.table.text import label_of

_LEAST_DATES = 10  # for a date column to be taken as the time without being asked


@dataclass(frozen=True)
class Order:
    groups: Ints | None
    time: Floats | None
    group_names: list[str]
    time_name: str | None
    automatic: bool  # whether the time column was found, not given


def _as_table(value: Any, name: str, given: Inputs, conventions: Conventions) -> Table:
    """From column names, a Series or DataFrame, or an array."""
    import pandas as pd

    rows = len(given.weight)
    names = [value] if isinstance(value, str) else value
    if given.table is not None and isinstance(names, list | tuple) and len(names) != rows:
        if isinstance(value, str) or all(
            isinstance(n, str) and given.table.matching(n) for n in names
        ):
            return given.table.select(given.table.find(names))
    elif isinstance(value, str):
        raise InputError(f"{name}={value!r} names a column, but X has no names; pass its values")
    table = as_table(value, conventions, name)
    if table is None:
        frame = pd.DataFrame(
            value if isinstance(value, list) else np.asarray(value).reshape(np.shape(value) or -1)
        )
        table = as_table(frame.set_axis([name] * frame.shape[1], axis=1), conventions, name)
    assert table is not None
    if len(table) != rows:
        raise InputError(
            f"{name} must have one entry for each of the {rows} rows; got {len(table)}"
        )
    return table


def _codes(table: Table, used: Any) -> Ints:
    codes, missing = np.zeros(len(table), np.intp), used.copy()
    for j in range(len(table.names)):
        spellings, index = table.column(j).spellings()
        labels, level = np.unique([label_of(s) for s in spellings.to_pylist()], return_inverse=True)
        numbers = table.column(j).numbers
        if (
            not numbers.unreadable.any()
            and np.nanmax(np.abs(numbers.readings["."]), initial=0) < 2**53
        ):
            level, index = (
                np.unique(numbers.readings["."], return_inverse=True)[1],
                np.arange(len(table)),
            )  # 1.0 is 1
            missing &= numbers.gaps
        else:
            missing &= labels[level][index] == ""
        codes = np.unique(codes * len(table) + level[index], return_inverse=True)[1]
    if missing.any():
        raise table.error(0, missing, "is a gap, but every row needs a group")
    return codes


def _times(table: Table, used: Any) -> Floats:
    if len(table.names) != 1:
        raise InputError(f"time takes one column; got {listing(table.names)}")
    values = table.days(0) if kind_of(table, 0) == "date" else table.numbers(0)
    if (missing := np.isnan(values) & used).any():
        raise table.error(0, missing, "is a gap, but every row needs a time")
    return np.nan_to_num(values)


def _date_in_row_order(given: Inputs, used: Any) -> tuple[str, Floats] | None:
    for calendar in given.schema.calendars if given.table is not None else ():
        assert given.table is not None
        days = (
            given.table.take(np.flatnonzero(used)).days(calendar.place)
            if not used.all()
            else given.table.days(calendar.place)
        )
        known = np.flatnonzero(~np.isnan(days))
        steps = np.diff(days[known])
        ordered = max(np.count_nonzero(steps > 0), np.count_nonzero(steps < 0))
        # A few rows out of place do not stop it being a series.
        if ordered >= max(_LEAST_DATES - 1, 0.98 * np.count_nonzero(steps)) and 2 * len(
            known
        ) > len(days):
            places = np.flatnonzero(used)[known]
            return str(given.schema.names[calendar.place]), np.interp(
                np.arange(len(used)), places, days[known]
            )
    return None


def order_of(
    given: Inputs, groups: Any, time: Any, conventions: Conventions, find_time: bool
) -> Order:
    """`time=False` turns off the search for a date column."""
    used = (given.weight > 0) & ~np.isnan(given.Y).all(axis=1)
    codes, group_names, times, time_name = None, [], None, None
    if groups is not None:
        table = _as_table(groups, "groups", given, conventions)
        codes, group_names = _codes(table, used), list(dict.fromkeys(map(str, table.names)))
    if time is not None and time is not False:
        table = _as_table(time, "time", given, conventions)
        times, time_name = _times(table, used), str(table.names[0])
    elif time is None and find_time and (found := _date_in_row_order(given, used)):
        time_name, times = found
    return Order(codes, times, group_names, time_name, time is None and times is not None)
