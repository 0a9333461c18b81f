"""`groups` and `time` as the user gives them: names of columns, or a value for each row."""

from typing import Any

import numpy as np

from svrtune._utils.arrays import Ints
from svrtune._utils.errors import InputError
from svrtune.table.frames import as_table
from svrtune.table.learn import labels_in
from svrtune.table.table import Conventions, Table


def table_of_labels(
    value: Any, name: str, X: Table | None, rows: int, conventions: Conventions
) -> Table:
    """From names of columns of X, a Series or DataFrame, or an array."""
    import pandas as pd

    names = [value] if isinstance(value, str) else value
    if X is not None and isinstance(names, list | tuple) and len(names) != rows:
        if isinstance(value, str) or all(isinstance(n, str) and X.matching(n) for n in names):
            return X.select(X.find(names))
    elif isinstance(value, str):
        raise InputError(f"{name}={value!r} names a column, but X has no names; pass its values")
    if not (hasattr(value, "columns") or hasattr(value, "to_frame")):
        frame = pd.DataFrame(
            value if isinstance(value, list) else np.asarray(value).reshape(np.shape(value) or -1)
        )
        value = frame.set_axis([name] * frame.shape[1], axis=1)
    table = as_table(value, conventions, name)
    assert table is not None
    if len(table) != rows:
        raise InputError(
            f"{name} must have one entry for each of the {rows} rows; got {len(table)}"
        )
    return table


def _levels(table: Table, j: int) -> Ints:
    """Equal for cells that mean the same. All gaps are one level."""
    column = table.column(j)
    found = column.numbers
    numbers = found.readings["."]
    plain = not (column.categorical or found.unreadable.any() or found.limits is not None)
    if plain and 0 < np.nanmax(np.abs(numbers), initial=0) < 2**53:
        return np.unique(numbers, return_inverse=True)[1]  # so that 1.0 is 1
    return np.unique(labels_in(table, j), return_inverse=True)[1][column.spellings()[1]]


def group_codes(groups: Table) -> Ints:
    """Equal for rows that agree in every column."""
    codes = np.zeros(len(groups), np.intp)
    for j in range(len(groups.names)):
        codes = np.unique(codes * len(groups) + _levels(groups, j), return_inverse=True)[1]
    return codes


def places_in(X: Table, groups: Table) -> list[int]:
    """The columns of X that these groups were taken from."""
    pairs = ((j, place) for j, name in enumerate(groups.names) for place in X.matching(name))
    return [place for j, place in pairs if np.array_equal(_levels(X, place), _levels(groups, j))]
