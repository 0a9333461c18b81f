"""How a table's columns become a matrix. Learnt once by `fit`, and saved with the model.

The matrix holds the numbers, then a 0/1 mark for each of them that had gaps, then the categories,
then the dates.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from svrtune.arrays import Bools, Floats, Ints, Matrix, column_medians, compact, is_sparse
from svrtune.errors import InputError, listing

if TYPE_CHECKING:
    from svrtune.table.table import Table


@dataclass(frozen=True)
class Category:
    """One 0/1 column for each level. A new label is none of them; a gap may be a level."""

    place: int
    levels: list[str]  # folded; "" is the gap
    spellings: list[str]  # as they were seen


@dataclass(frozen=True)
class Calendar:
    """A date as days since 1970, then a sine and a cosine for each period, then any gap mark."""

    place: int
    periods: list[float]  # in days
    fill: float
    marked: bool
    day_first: bool | None

    @property
    def width(self) -> int:
        return 1 + 2 * len(self.periods) + self.marked

    def encode(self, days: Floats) -> Floats:
        gaps = np.isnan(days)
        days = np.where(gaps, self.fill, days)
        waves = [
            np.sin(days * (2 * math.pi / p) + shift)
            for p in self.periods
            for shift in (0, math.pi / 2)
        ]
        return np.column_stack([days, *waves, *([gaps] if self.marked else [])])


@dataclass(frozen=True)
class Remarks:
    """What encoding had to make up, as counts of cells by column."""

    gaps: Counter[str] = field(default_factory=Counter)
    new_labels: Counter[str] = field(default_factory=Counter)
    unfamiliar: dict[int, Ints] = field(default_factory=dict)  # rows with a new label, by place


@dataclass(frozen=True)
class Schema:
    names: list[Any]  # of every column given to `fit`
    named: bool
    numbers: Ints  # places among `names`
    fill: Floats  # for each number
    marked: Ints  # places among `numbers`
    categories: list[Category] = field(default_factory=list)
    calendars: list[Calendar] = field(default_factory=list)
    left_out: list[tuple[int, str]] = field(default_factory=list)  # place and reason
    # How text was written, for each number: its decimal mark and unit. Empty for typed input.
    writing: list[tuple[str | None, str]] = field(default_factory=list)
    not_numbers: list[int] = field(default_factory=list)  # places of text and dates, used or not
    origin: list[str] = field(default_factory=list)  # all columns of a file without a header

    @cached_property
    def sources(self) -> Ints:
        """For each column of the matrix, the place of the column that it came from."""
        spans = [(c.place, len(c.levels)) for c in self.categories]
        spans += [(c.place, c.width) for c in self.calendars]
        rest = [place for place, width in spans for _ in range(width)]
        return np.concatenate([self.numbers, self.numbers[self.marked], np.array(rest, np.intp)])

    @cached_property
    def used(self) -> list[int]:
        return list(map(int, np.unique(self.sources)))

    @cached_property
    def measures(self) -> Bools:
        """Which columns of the matrix have a range to leave: the numbers and the dates' trends."""
        found = np.arange(len(self.sources)) < len(self.numbers)
        found[[int(np.argmax(self.sources == c.place)) for c in self.calendars]] = True
        return found

    @property
    def only_numbers(self) -> bool:
        return not (self.categories or self.calendars)

    @cached_property
    def matrix_columns(self) -> list[int]:
        """The columns of the raw matrix that an export takes: all that hold numbers."""
        return sorted(set(range(len(self.names))) - set(self.not_numbers))

    def columns_in(self, table: "Table") -> "Table":
        """The `used` columns of a file's table: by name or, failing a header, by position."""
        wanted, width = [str(self.names[j]) for j in self.used], len(table.names)
        if is_sparse(table.matrix):  # a LIBSVM file, whose columns are numbered
            same_kind = self.origin[:1] == table.names[:1]
            indices = wanted if same_kind else [str(j + 1) for j in self.used]
            return replace(table, names=wanted, matrix=compact(table.padded(indices)))
        if self.named and not table.named:
            raise InputError(
                f"{table.source} has no header; the model needs the columns {listing(wanted)}"
            )
        if self.named:
            return table.select(table.find(wanted))
        for layout in (self.origin, self.names):
            if len(layout) == width:
                place = {name: j for j, name in enumerate(layout)}
                return table.select([place[name] for name in wanted])
        whole = f", or all {len(self.origin)} of the training file" * bool(self.origin)
        raise InputError(
            f"{table.source} has {width} columns, but the model's have no names, so it needs its "
            f"{len(self.names)} input columns in order{whole}"
        )

    def from_matrix(self, X: Matrix, remarks: Remarks | None = None) -> Matrix:
        """X has a column for each of `numbers`."""
        gaps = None if is_sparse(X) else np.isnan(X)
        if gaps is None or not gaps.any():
            return (
                _side_by_side([X, np.zeros((X.shape[0], len(self.marked)))])
                if len(self.marked)
                else X
            )
        if remarks is not None:
            for k in np.flatnonzero(gaps.any(axis=0)):
                remarks.gaps[str(self.names[self.numbers[k]])] += int(gaps[:, k].sum())
        return np.hstack([np.where(gaps, self.fill, X), gaps[:, self.marked]])

    def encode(self, table: "Table", remarks: Remarks | None = None) -> Matrix:
        """`table` has the `used` columns, in order."""
        remarks = remarks or Remarks()
        at = {place: j for j, place in enumerate(self.used)}
        parts = [self.from_matrix(self._numbers(table, [at[p] for p in self.numbers]), remarks)]
        parts += [self._one_hot(c, table, at[c.place], remarks) for c in self.categories]
        for calendar in self.calendars:
            days = table.days(at[calendar.place], calendar.day_first)
            remarks.gaps[str(self.names[calendar.place])] += int(np.isnan(days).sum())
            parts.append(calendar.encode(days))
        return _side_by_side(parts)

    def _numbers(self, table: "Table", places: list[int]) -> Matrix:
        if table.matrix is not None:
            X = table.matrix if len(places) == len(table.names) else table.matrix[:, places]
            if not is_sparse(X) and np.isinf(X).any():
                table.numbers(
                    places[int(np.isinf(X).any(axis=0).argmax())]
                )  # raises, naming the cell
            return X
        table.parse()
        X = np.empty((len(places), len(table)))
        # What a file without decimal commas taught says nothing about a file with them.
        alike = not table.has_decimal_commas or any(mark == "," for mark, _ in self.writing)
        for k, j in enumerate(places):
            mark, unit = self.writing[k] if self.writing else (None, "")
            X[k], numbers = table.numbers(j, mark if alike else None), table.column(j).numbers
            if numbers.unit not in ("", "%", unit):
                raise table.error(j, ~numbers.gaps, f"is not a number{f' in {unit}' * bool(unit)}")
        return X.T

    def _one_hot(self, category: Category, table: "Table", j: int, remarks: Remarks) -> Matrix:
        from svrtune.table.text import label_of

        spellings, index = table.column(j).spellings()
        labels = [label_of(spelling) for spelling in spellings.to_pylist()]
        level = {label: k for k, label in enumerate(category.levels)}
        codes = np.array([level.get(label, -1) for label in labels], np.intp)[index]
        gaps = np.array([label == "" for label in labels], bool)[index]
        name, new = str(self.names[category.place]), np.flatnonzero((codes < 0) & ~gaps)
        remarks.gaps[name] += int(gaps.sum())
        remarks.new_labels[name] += len(new)
        remarks.unfamiliar[category.place] = new
        rows, shape = np.flatnonzero(codes >= 0), (len(codes), len(category.levels))
        if shape[0] * shape[1] > 2**23 and shape[1] > 100:
            from scipy.sparse import csr_array

            return csr_array((np.ones(len(rows)), (rows, codes[rows])), shape)
        return (codes[:, None] == np.arange(shape[1])).astype(float)


def _side_by_side(parts: list[Matrix]) -> Matrix:
    parts = [part for part in parts if part.shape[1]] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    if not any(map(is_sparse, parts)):
        return np.hstack(parts)
    from scipy.sparse import csr_array, hstack

    return compact(hstack([csr_array(part) for part in parts], format="csr"))


def _fill(values: Floats) -> float:
    known = values[~np.isnan(values)] if np.isnan(values.sum()) else values
    return float(np.median(known[:: 1 + len(known) // 2000])) if len(known) else 0.0


def schema_of_columns(
    columns: Sequence[Floats], names: list[Any], named: bool, places: Ints
) -> Schema:
    """`columns` are those at `places`, with NaN for gaps."""
    marked = np.flatnonzero([np.isnan(values.sum()) for values in columns])
    return Schema(names, named, places, np.array([_fill(values) for values in columns]), marked)


def schema_of_matrix(X: Matrix, names: list[Any], named: bool, places: Ints) -> Schema:
    if is_sparse(X) or not np.isnan(X).any():
        return Schema(names, named, places, column_medians(X), np.arange(0))
    return schema_of_columns(list(X.T), names, named, places)
