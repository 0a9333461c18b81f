"""Learning a schema from a training table: how to read each column, or why to leave it out."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from svrtune._utils.arrays import Floats, Ints, Matrix, column_medians, is_sparse
from svrtune._utils.errors import Advice, InputError
from svrtune.table import gap_codes, values
from svrtune.table.kinds import DATE, NUMBER, kind_of, words_of
from svrtune.table.labels import fold, labels_of
from svrtune.table.schema import (
    Calendar,
    Category,
    LeftOut,
    NumberFormat,
    Schema,
    schema_of_columns,
)
from svrtune.table.table import Table

MOST_LEVELS = 10_000
# The reasons to leave out a column that still helps people to find a row.
IDENTIFYING = (LeftOut.ID, LeftOut.NAME, LeftOut.ROW_NUMBER, LeftOut.INDEX, LeftOut.GROUP)
_ID_NAME = re.compile(
    r"(^|[\W_])(id|idx|index|key|uuid|serial|instant|row|rownames|unnamed)($|[\W_\d])|^#?$"
)
_AN_INDEX = re.compile(r"(?<!row)[\W_]index$")  # such as a price index
_COUNTER_NAME = re.compile(r"(^|[\W_])(number|num|no|nr)\.?$")
_THING_NAME = re.compile(r"(obs|observation|case|record|entry|item|sample|run|line|seq|order)\W*")
_AXIS_NAME = re.compile(r"time|day|week|month|year|hour|minute|second|step|cycle|atomic")
_NOTE_NAME = re.compile(r"^(comment|note|remark|description)s?$")
_FEW_LABELS = 10  # make a category, however wordy they are
_LEAST_STEPS, _LEAST_NAMES = 8, 5  # with fewer, counting up or never repeating may be chance
_COUNTS_UP, _VARIED, _UNIQUE = 0.8, 0.2, 0.95  # shares of steps, and of different values, in an id
# Each cycle's length in days, the span of dates that it takes, and its number of places.
_CYCLES = ((365.25, 300, 24), (7.0, 14, 7), (1.0, 2, 24))
_OTHER_KINDS = Advice(
    "Correct such cells, name them with gaps=, or give the column a category dtype",
    "Correct such cells, name them with --gaps, or take the column as labels with --categorical",
)


def _counting(numbers: Floats, rows: Ints) -> float:
    """The share of the steps in which whole numbers go up by one, or as the rows' numbers do."""
    known = ~np.isnan(numbers)
    if (
        known.sum() < _LEAST_STEPS
        or (numbers[:50][known[:50]] % 1).any()
        or (numbers[known] % 1).any()
    ):
        return -1.0
    steps = np.diff(numbers[known])
    return float(np.mean((steps == 1) | (steps == np.diff(rows[known]))))


def _counts_the_rows(numbers: Floats, rows: Ints) -> bool:
    return bool(0 <= numbers[0] <= rows[0] + 1 and _counting(numbers, rows) == 1)


def _useless_number(name: str, numbers: Floats, rows: Ints) -> LeftOut | None:
    """Values alone cannot tell an id from a setting that was swept, so the name must agree."""
    low, high = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    if np.isnan(low):
        return LeftOut.EMPTY
    if low == high:  # its gaps may still tell something
        return None if np.isnan(numbers).any() else LeftOut.CONSTANT
    an_id, a_counter = _ID_NAME.search(name), _COUNTER_NAME.search(name)
    if not (an_id or a_counter or _THING_NAME.fullmatch(name)) or _AXIS_NAME.search(name):
        return None
    if _counts_the_rows(numbers, rows):
        return LeftOut.ROW_NUMBER
    if an_id and low >= 2**53:  # too long for a float to tell apart
        return LeftOut.ID
    known, counting = numbers[~np.isnan(numbers)], _counting(numbers, rows)
    variety = len(np.unique(known)) / len(known)
    # "body_mass_index" and "room number" neither count up nor never repeat.
    counts_up = (an_id or a_counter) and counting > _COUNTS_UP and variety > _VARIED
    return (
        LeftOut.ID
        if counts_up
        or (an_id and counting >= 0 and variety > _UNIQUE and not _AN_INDEX.search(name))
        else None
    )


def _useless_text(name: object, labels: list[str], counts: Ints, declared: bool) -> LeftOut | None:
    filled = {label: count for label, count in zip(labels, counts, strict=True) if label}
    cells = sum(filled.values())
    if len(labels) == 1:
        return LeftOut.CONSTANT if filled else LeftOut.EMPTY
    if declared:
        return LeftOut.NAME if len(filled) == cells >= _LEAST_NAMES else None
    wordy = sum(count * len(label.split()) for label, count in filled.items()) >= 4 * cells
    if (wordy or _NOTE_NAME.search(words_of(name))) and (
        2 * cells < counts.sum() or len(filled) > max(_FEW_LABELS, cells / 5)
    ):
        return LeftOut.FREE_TEXT
    return LeftOut.NAME if len(filled) >= max(_LEAST_NAMES, (cells + 1) / 2) else None


def labels_in(table: Table, j: int) -> list[str]:
    """The label that each of a column's spellings stands for."""
    column = table.column(j)
    spellings: list[str] = column.spellings()[0].to_pylist()
    return spellings if column.categorical else labels_of(spellings, table.conventions.gaps != ())


def _category(table: Table, j: int, keep: bool) -> Category | LeftOut:
    column = table.column(j)
    cells, index = column.spellings()
    if len(cells) > max(MOST_LEVELS, 0.6 * len(index)) and not keep:
        return LeftOut.NAME  # without folding a million labels to learn it
    labels = labels_in(table, j)
    levels = sorted(set(labels), key=lambda label: (fold(label), label))
    place = {label: k for k, label in enumerate(levels)}
    level = np.array([place[label] for label in labels])
    reason = _useless_text(table.names[j], levels, np.bincount(level[index]), column.categorical)
    if reason is not None and not keep:
        return reason
    if len(levels) > MOST_LEVELS:
        raise InputError(
            f"{table.source}, column {table.names[j]!r} has {len(levels):,} categories, over the "
            f"limit of {MOST_LEVELS:,}; merge the rare ones or leave it out"
        )
    seen = sorted(zip(cells.to_pylist(), level.tolist(), strict=True))
    return Category(j, levels, [spelling for spelling, _ in seen], [k for _, k in seen])


def _periods(days: Floats) -> list[float]:
    """The cycles that the dates go round, stop at several places on, and are close enough for."""
    steps = np.diff(np.unique(days))
    regular = len(steps) > 0 and steps.min() > 0.8 * np.median(steps)
    return [
        period
        for period, span, places in _CYCLES
        if steps.sum() >= span
        and not (regular and steps.min() >= period / 2)
        and len(np.unique(np.floor(days % period / period * places + 1e-6))) > 2
    ]


def _calendar(table: Table, j: int, keep: bool) -> Calendar | LeftOut:
    format = values.date_format(table, j)
    days = values.days(table, j, format)
    known = days[~np.isnan(days)]
    if not keep and (len(known) == 0 or np.ptp(known) == 0):
        return LeftOut.CONSTANT if len(known) else LeftOut.EMPTY
    fill = float(np.median(known)) if len(known) else 0.0
    return Calendar(j, _periods(known), fill, len(known) < len(days), format)


def _gap_words(table: Table, found: Category | Calendar) -> list[str]:
    column = table.column(found.place)
    if isinstance(found, Calendar):
        return (
            values.gap_words(column, column.numbers.gaps)
            if found.marked and not column.is_typed_date
            else []
        )
    gaps = np.array([not label for label in labels_in(table, found.place)])
    return values.gap_words(column, gaps[column.spellings()[1]])


def codes_in_use(X: Table | Matrix) -> set[float]:
    """The gap codes that some column repeats."""
    if isinstance(X, Table) and X.columns is not None:
        X.parse()
        plain = [c for c in X.columns if not (c.categorical or c.is_typed_date or c.is_nested)]
        columns = [column.numbers.readings["."] for column in plain]
    elif is_sparse(X := X.matrix if isinstance(X, Table) else X):
        return set()
    else:
        columns = [X[:, j] for j in gap_codes.suspects(np.fmin.reduce(X), np.fmax.reduce(X))]
    return set().union(*map(gap_codes.repeated_codes, columns))


def with_codes(
    format: NumberFormat, numbers: Floats, in_use: Collection[float], named: Sequence[float] | None
) -> NumberFormat:
    if not (codes := gap_codes.codes_for(numbers, in_use, named)):
        return format
    seen = [f"{code:.10g}" for code in codes if code in numbers]
    return replace(
        format,
        codes=sorted({*format.codes, *codes}),
        taken_for_gaps=[*format.taken_for_gaps, *seen],
    )


def schema_of_matrix(
    X: Matrix,
    names: list[Any],
    places: Ints,
    in_use: Collection[float],
    named: Sequence[float] | None,
) -> Schema:
    """X holds the columns at `places`, all of which are kept."""
    if is_sparse(X) and named:
        raise InputError("a sparse table cannot have gaps, so it can have no codes for them")
    if is_sparse(X) or not (in_use or named or np.isnan(X).any()):
        return Schema(names, False, places, column_medians(X), np.arange(0))
    formats = [with_codes(NumberFormat(), column, in_use, named) for column in X.T]
    columns = [format.without_codes(column) for format, column in zip(formats, X.T, strict=True)]
    return schema_of_columns(columns, formats, names, False, places)


def _unusable(table: Table, j: int, groups: Sequence[int], keep: bool) -> LeftOut | None:
    column = None if table.columns is None else table.columns[j]
    if column is not None and column.is_nested:
        if keep:
            raise InputError(f"column {column.name!r} holds {column.cells.type}, not single values")
        return LeftOut.NESTED
    if j in groups and not keep:
        return LeftOut.GROUP
    return LeftOut.INDEX if column is not None and column.is_index and not keep else None


def learn_schema(
    table: Table,
    chosen: list[int] | None,
    rows: Ints,
    in_use: Collection[float],
    groups: Sequence[int] = (),
) -> Schema:
    """With `chosen`, use just those columns. Otherwise use all that can teach something.

    `rows` are the table's places in the whole, of which rows without a target are missing.
    `in_use` are the gap codes of the whole. `groups` are the columns that name a group.
    """
    every, named, keep = range(len(table.names)), table.conventions.gap_codes, chosen is not None
    places = list(every) if chosen is None else sorted(set(chosen))
    left_out = [(j, LeftOut.NOT_CHOSEN) for j in sorted(set(every) - set(places))]
    origin = [] if table.named else list(table.origin)
    if is_sparse(table.matrix):
        X = table.matrix[:, places]
        schema = schema_of_matrix(X, table.names, np.array(places, np.intp), (), named)
        return replace(schema, named=table.named, left_out=left_out, origin=origin)
    table.parse()
    kinds = [None if _unusable(table, j, (), False) else kind_of(table, j) for j in every]
    numbers: dict[int, Floats] = {}
    formats, others = [], []
    for j in places:
        if (reason := _unusable(table, j, groups, keep)) is not None:
            left_out.append((j, reason))
        elif (kind := kinds[j] or kind_of(table, j)) == NUMBER:
            plain = table.matrix is not None and not np.isinf(table.matrix[:, j]).any()
            found = table.matrix[:, j] if plain else values.numbers(table, j, advice=_OTHER_KINDS)
            format = with_codes(values.number_format(table, j), found, in_use, named)
            found, name = (
                format.without_codes(found),
                words_of(table.names[j]) if table.named else "?",
            )
            if not (keep or format.limits) and (reason := _useless_number(name, found, rows)):
                left_out.append((j, reason))
            else:
                numbers[j], kinds[j] = found, NUMBER
                formats.append(format)
        elif isinstance(
            other := (_calendar if kind == DATE else _category)(table, j, keep), LeftOut
        ):
            left_out.append((j, other))
        else:
            others.append(other)
    if not numbers and not others:
        return _last_resort(table, rows, in_use, left_out)
    counters = [
        j
        for j, found in numbers.items()
        if not keep and len(places) > 1 and _counts_the_rows(found, rows)
    ]
    columns, at = list(numbers.values()), np.array(list(numbers), np.intp)
    return replace(
        schema_of_columns(columns, formats, table.names, table.named, at),
        categories=[other for other in others if isinstance(other, Category)],
        calendars=[other for other in others if isinstance(other, Calendar)],
        left_out=left_out,
        not_numbers=[j for j, kind in enumerate(kinds) if kind != NUMBER],
        origin=origin,
        taken_for_gaps={o.place: words for o in others if (words := _gap_words(table, o))},
        counters=counters,
    )


def _last_resort(
    table: Table, rows: Ints, in_use: Collection[float], left_out: list[tuple[int, LeftOut]]
) -> Schema:
    """A counter or a constant is all there is, so it must be what was meant."""
    if places := [
        j for j, why in left_out if why in (LeftOut.ROW_NUMBER, LeftOut.ID, LeftOut.CONSTANT)
    ]:
        rest = [(j, why) for j, why in left_out if j not in places]
        return replace(learn_schema(table, places, rows, in_use), left_out=rest)
    reasons = "; ".join(f"{table.names[j]!r} is {why}" for j, why in left_out[:8])
    raise InputError(
        f"{table.source} has no column to learn from: {reasons or 'there are no others'}",
        Advice("Name the columns to use with features=", "Name the columns to use with --features"),
    )
