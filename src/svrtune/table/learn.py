"""What each column of a training table is: a number, a category, a date, or of no use."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from svrtune.arrays import Floats, Ints, is_sparse
from svrtune.errors import InputError
from svrtune.table.dates import are_compact_dates, are_serial_dates
from svrtune.table.schema import Calendar, Category, Schema, schema_of_columns, schema_of_matrix
from svrtune.table.table import Table
from svrtune.table.text import fold, is_text, label_of

MOST_LEVELS = 10_000
GROUP_LABEL = "a group's label"
# The reasons to leave out a column that still helps people to find a row.
IDENTIFYING = ("an id", "an id or a name", "a row number", GROUP_LABEL)
_ID_NAME = re.compile(
    r"(^|[\W_])(id|idx|index|key|uuid|serial|instant|row|rownames|unnamed)($|[\W_\d])|^#?$"
)
_COUNTER_NAME = re.compile(r"(^|[\W_])(number|num|no|nr)\.?$")
_AXIS_NAME = re.compile(r"^[xtn]$|time|day|week|month|year|hour|minute|second|age|step|cycle|dose")
_DATE_NAME = re.compile(r"(^|[\W_])(date|datum|fecha|timestamp|datetime)($|[\W_])")
_NOTE_NAME = re.compile(r"^(comment|note|remark|description)s?$")


def _words(name: object) -> str:
    return fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)))  # PassengerId


def _useless_number(name: object, values: Floats, named: bool, rows: Ints) -> str | None:
    gaps = np.isnan(values)
    known = values[~gaps] if gaps.any() else values
    if len(known) == 0:
        return "empty"
    if known.min() == known.max():
        return None if gaps.any() else "constant"
    if len(known) < 8 or (known[:50] % 1).any() or (known % 1).any():
        return None
    words, steps = _words(name) if named else "?", np.diff(known)
    counting = np.mean((steps == 1) | (steps == np.diff(rows[~gaps])))
    if counting == 1 and 0 <= known[0] <= rows[0] + 1 and not _AXIS_NAME.search(words):
        return "a row number"
    if _ID_NAME.search(words) or _COUNTER_NAME.search(words):
        variety = len(np.unique(known)) / len(known)
        # "body_mass_index" and "atomic number" are measurements; they neither count up nor never
        # repeat.
        if (counting > 0.8 and variety > 0.2) or (variety > 0.95 and _ID_NAME.search(words)):
            return "an id"
    return None


def _useless_text(name: object, labels: list[str], counts: Ints) -> str | None:
    filled = {label: count for label, count in zip(labels, counts, strict=True) if label}
    cells = sum(filled.values())
    if len(labels) == 1:
        return "constant" if filled else "empty"
    wordy = sum(count * len(label.split()) for label, count in filled.items()) >= 4 * cells
    if _NOTE_NAME.search(_words(name)) or (
        wordy and (2 * cells < counts.sum() or len(filled) > max(10, cells / 5))
    ):
        return "free text"
    return "an id or a name" if len(filled) >= 5 and len(filled) > cells / 2 else None


def _category(table: Table, j: int, keep: bool) -> Category | str:
    cells, index = table.column(j).spellings()
    if len(cells) > max(MOST_LEVELS, 0.6 * len(index)) and not keep:
        return "an id or a name"  # without folding a million labels to learn it
    spellings = cells.to_pylist()
    levels, level = np.unique(
        np.array([label_of(s) for s in spellings], object), return_inverse=True
    )
    reason = _useless_text(table.names[j], list(levels), np.bincount(level[index]))
    if reason is not None and not keep:
        return reason
    if len(levels) > MOST_LEVELS:
        raise InputError(
            f"{table.source}, column {table.names[j]!r} has {len(levels):,} categories, over the "
            f"limit of {MOST_LEVELS:,}; merge the rare ones or leave it out"
        )
    return Category(j, list(levels), sorted(spellings))


def _calendar(table: Table, j: int, keep: bool) -> Calendar | str:
    days = table.days(j)
    known = days[~np.isnan(days)]
    if not keep and (len(known) == 0 or np.ptp(known) == 0):
        return "constant" if len(known) else "empty"
    # A cycle is worth having if the dates go round it, and stop at several places on it.
    periods = [
        period
        for period, span, places in ((365.25, 300, 24), (7.0, 14, 7), (1.0, 2, 24))
        if len(known)
        and np.ptp(known) >= span
        and len(np.unique(np.floor(known % period / period * places + 1e-6))) > 2
    ]
    fill = float(np.median(known)) if len(known) else 0.0
    return Calendar(j, periods, fill, len(known) < len(days), table.day_first(j))


def _kind_of_numbers(name: object, values: Floats) -> str:
    serial = _DATE_NAME.search(_words(name)) is not None and are_serial_dates(values)
    return "date" if serial or are_compact_dates(values) else "number"


def kind_of(table: Table, j: int) -> str:
    """A few odd cells do not change a column's kind. Reading it then names them."""
    if table.matrix is not None:
        return _kind_of_numbers(table.names[j], table.matrix[:, j])
    column = table.column(j)
    if column.categorical or column.is_typed_date:
        return "category" if column.categorical else "date"
    numbers = column.numbers
    filled, odd = int((~numbers.gaps).sum()), int(numbers.unreadable.sum())
    if odd == 0:
        return _kind_of_numbers(column.name, numbers.readings["."])
    readable = numbers.readings["."][~np.isnan(numbers.readings["."])]
    if odd <= max(1, 0.2 * filled) < filled or (
        odd < 0.6 * filled and len(np.unique(readable)) > 10
    ):
        return "number"
    return "date" if 2 * column.dates.fits[column.dates.index].sum() > filled else "category"


def learn_schema(
    table: Table, chosen: list[int] | None, rows: Ints, groups: Sequence[int] = ()
) -> Schema:
    """With `chosen`, use just those columns. Otherwise use all that can teach something.

    `rows` are the table's places in the whole, of which rows without a target are missing.
    `groups` are the columns that name a group, which tell nothing about a new one.
    """
    keep, places = (
        chosen is not None,
        sorted(set(range(len(table.names)) if chosen is None else chosen)),
    )
    left_out = [
        (j, "not among the features") for j in sorted(set(range(len(table.names))) - set(places))
    ]
    origin = [] if table.named else list(table.origin)
    if is_sparse(table.matrix):
        schema = schema_of_matrix(
            table.matrix[:, places], table.names, table.named, np.array(places, np.intp)
        )
        return replace(schema, left_out=left_out, origin=origin)
    numbers: dict[int, Floats] = {}
    others: list[Category | Calendar] = []
    advice = ". Correct or empty such cells, or use --categorical (a category dtype in Python)"
    table.parse()
    kinds = [kind_of(table, j) for j in range(len(table.names))]
    for j in places:
        kind = kinds[j]
        found: Category | Calendar | str | None
        if j in groups and not keep:
            found = GROUP_LABEL
        elif kind == "number":
            values = table.numbers(j, advice=advice) if table.matrix is None else table.matrix[:, j]
            if np.isinf(values).any():
                table.numbers(j)  # raises, naming the cell
            found = None if keep else _useless_number(table.names[j], values, table.named, rows)
            if found is None:
                numbers[j] = values
        else:
            found = (_calendar if kind == "date" else _category)(table, j, keep)
        if isinstance(found, str):
            left_out.append((j, found))
        elif found is not None:
            others.append(found)
    if not numbers and not others:
        # A counter or a constant is all there is, so it must be what was meant.
        if fallback := [
            j for j, reason in left_out if reason in ("a row number", "an id", "constant")
        ]:
            return replace(
                learn_schema(table, fallback, rows),
                left_out=[e for e in left_out if e[0] not in fallback],
            )
        reasons = "; ".join(f"{table.names[j]!r} is {reason}" for j, reason in left_out[:8])
        raise InputError(
            f"{table.source} has no column to learn from: {reasons or 'there are no others'}"
            + (". Name the columns to use with --features (features= in Python)" if groups else "")
        )
    written = table.columns is not None and any(is_text(table.column(j).cells) for j in numbers)
    return replace(
        schema_of_columns(
            list(numbers.values()), table.names, table.named, np.array(list(numbers), np.intp)
        ),
        categories=[other for other in others if isinstance(other, Category)],
        calendars=[other for other in others if isinstance(other, Calendar)],
        left_out=left_out,
        not_numbers=[j for j, kind in enumerate(kinds) if kind != "number"],
        origin=origin,
        writing=[(table.decimal_mark(j), table.column(j).numbers.unit) for j in numbers if written],
    )
