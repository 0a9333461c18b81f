"""How a table's columns become a matrix. Learnt once by `fit`, and saved with the model.

The matrix holds the numbers, then a 0/1 mark for each of them that had gaps, then the categories,
then the dates, then a mark for each kind of limit, such as <0.3, that a number had.
"""

import enum
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from svrtune._utils.arrays import Bools, Floats, Ints, Matrix, compact, is_sparse
from svrtune.table.labels import is_plain_gap, loose_key, tidy
from svrtune.table.lines import LineCount

LIBSVM_TARGET = "target"  # the name of the first column of a LIBSVM file
_FORMS: tuple[Callable[[str], str], ...] = (str, tidy, loose_key)  # of a label, ever looser
_SAME_TRUTH = {"true": "1", "1": "true", "false": "0", "0": "false"}
# Units that are not written out in the cells.
YES_NO, HOURS = "yes or no", "hours"
# Clocks, by what a cell of two parts means. Where that is unknown, the first part is the unit.
HOURS_MINUTES, MINUTES_SECONDS, TWO_PARTS = "hours:minutes", "minutes:seconds", "two parts"


class LeftOut(enum.StrEnum):
    """Why a column is not learnt from. The values are the words that users and files see."""

    NOT_CHOSEN = "not among the features"
    ROW_NUMBER = "a row number"
    ID = "an id"
    NAME = "an id or a name"
    INDEX = "a frame's index"
    GROUP = "a group's label"
    FREE_TEXT = "free text"
    NESTED = "not single values"
    CONSTANT = "constant"
    EMPTY = "empty"


@dataclass(frozen=True)
class NumberFormat:
    """How a column of numbers was written."""

    mark: str | None = None  # the decimal mark, if it was text that showed one
    unit: str = ""
    codes: list[float] = field(default_factory=list)  # the numbers that stand for a gap
    limits: list[int] = field(default_factory=list)  # -1 if it had cells such as <0.3; 1 for >50
    taken_for_gaps: list[str] = field(default_factory=list)  # the words and codes that it held

    def without_codes(self, values: Floats) -> Floats:
        return np.where(np.isin(values, self.codes), np.nan, values) if self.codes else values


@dataclass(frozen=True)
class DateFormat:
    """How a column of dates was written. None is what its cells did not show."""

    form: str | None = None  # the user's, for strptime
    order: str | None = None  # of cells such as 01/02/03
    century: int | None = None  # the first of the years that two digits stand for
    zone: str | None = None


@dataclass(frozen=True)
class Category:
    """One 0/1 column for each level. A new label is none of them; a gap may be a level."""

    place: int
    levels: list[str]  # "" is the gap
    spellings: list[str]  # as they were seen
    level_of: list[int]  # each spelling's

    @cached_property
    def _lookups(self) -> tuple[dict[str, int], ...]:
        """By the spelling itself, and by forms that blur it but do not blur two levels."""
        found = []
        for form in _FORMS:
            levels = defaultdict(set)
            for spelling, level in zip(self.spellings, self.level_of, strict=True):
                levels[form(spelling)].add(level)
            apart = all(len(each) == 1 for each in levels.values())
            found.append({key: min(each) for key, each in levels.items()} if apart else {})
        return tuple(found)

    @cached_property
    def _truths(self) -> dict[str, int]:
        """A column of booleans may come as true and false one time, and as 1 and 0 the next."""
        seen = dict(zip(map(str.lower, self.spellings), self.level_of, strict=True))
        return {new: seen[old] for new, old in _SAME_TRUTH.items() if old in seen}

    def level(self, spelling: str) -> int:
        """-1 for a new label, and for a gap if the training column had none."""
        for form, levels in zip(_FORMS, self._lookups, strict=True):
            if (level := levels.get(form(spelling))) is not None:
                return level
        if (level := self._truths.get(spelling.lower())) is not None:
            return level
        return self.levels.index("") if "" in self.levels and is_plain_gap(spelling) else -1

    @property
    def merged(self) -> list[list[str]]:
        """The spellings of each label that had several."""
        spellings = defaultdict(list)
        for spelling, level in zip(self.spellings, self.level_of, strict=True):
            spellings[self.levels[level]].append(spelling)
        return [each for label, each in spellings.items() if label and len(each) > 1]


@dataclass(frozen=True)
class Calendar:
    """A date as days since 1970, then a sine and a cosine for each period, then any gap mark."""

    place: int
    periods: list[float]  # in days
    fill: float
    marked: bool
    format: DateFormat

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


@dataclass
class Remarks:
    """What encoding had to make up, as counts of cells by column."""

    gaps: Counter[str] = field(default_factory=Counter)
    new_labels: Counter[str] = field(default_factory=Counter)
    limits: Counter[str] = field(default_factory=Counter)
    empty_rows: Bools | None = None  # of the latest table: those with a gap in every column
    filled: Bools | None = None  # and the cells of its numbers that were gaps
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
    left_out: list[tuple[int, LeftOut]] = field(default_factory=list)  # by place
    # By place among `numbers`. A column of plain numbers has none.
    formats: dict[int, NumberFormat] = field(default_factory=dict)
    target_formats: list[NumberFormat] = field(default_factory=list)
    gaps: list[str] | None = None  # the words and codes that the user named
    not_numbers: list[int] = field(default_factory=list)  # places of text and dates, used or not
    origin: list[str] = field(default_factory=list)  # all columns of a file without a header
    taken_for_gaps: dict[int, list[str]] = field(default_factory=dict)  # in text and dates
    counters: list[int] = field(default_factory=list)  # columns that count the rows, yet were kept
    lines: LineCount | None = None  # of the training file
    assumptions: list[str] = field(default_factory=list)  # made in reading that file

    @cached_property
    def limits(self) -> list[tuple[int, int]]:
        """For each mark of a limit: its place among `numbers`, and its side."""
        return [(k, side) for k, format in sorted(self.formats.items()) for side in format.limits]

    @cached_property
    def codes(self) -> dict[float, list[int]]:
        """For each code that stands for a gap, the places among `numbers` where it does."""
        places = defaultdict(list)
        for k, format in self.formats.items():
            for code in format.codes:
                places[code].append(k)
        return dict(places)

    @cached_property
    def sources(self) -> Ints:
        """For each column of the matrix, the place of the column that it came from."""
        spans = [(c.place, len(c.levels)) for c in self.categories]
        spans += [(c.place, c.width) for c in self.calendars]
        spans += [(int(self.numbers[k]), 1) for k, _ in self.limits]
        rest = [place for place, width in spans for _ in range(width)]
        return np.concatenate([self.numbers, self.numbers[self.marked], np.array(rest, np.intp)])

    @cached_property
    def used(self) -> list[int]:
        return list(map(int, np.unique(self.sources)))

    def trend_column(self, calendar: Calendar) -> int:
        """Where a date's days stand in the matrix. Its cycles follow."""
        return int(np.argmax(self.sources == calendar.place))

    @cached_property
    def measures(self) -> Bools:
        """Which columns of the matrix have a range to leave: the numbers and the dates' trends."""
        found = np.arange(len(self.sources)) < len(self.numbers)
        found[[self.trend_column(c) for c in self.calendars]] = True
        return found

    @cached_property
    def of_kernel(self) -> bool:
        """Whether the columns are a precomputed kernel's values, for which no fill is known."""
        return bool(np.isnan(self.fill).any())

    @property
    def only_numbers(self) -> bool:
        return not (self.categories or self.calendars)

    @cached_property
    def matrix_columns(self) -> list[int]:
        """The columns of the raw matrix that an export takes: all that hold numbers."""
        return sorted(set(range(len(self.names))) - set(self.not_numbers))

    def gaps_in(self, X: Floats) -> Bools:
        """X has a column for each of `numbers`."""
        gaps = np.isnan(X)
        for code, places in self.codes.items():
            gaps[:, places] |= X[:, places] == code
        return gaps

    def filled(self, X: Matrix, remarks: Remarks | None = None) -> Matrix:
        """The numbers and their marks of gaps. X has a column for each of `numbers`."""
        gaps = None if is_sparse(X) else self.gaps_in(X)
        if gaps is None or not gaps.any():
            return side_by_side([X, np.zeros((X.shape[0], len(self.marked)))])
        if remarks is not None:
            remarks.empty_rows, remarks.filled = np.asarray(gaps.all(axis=1)), gaps
            for k in np.flatnonzero(gaps.any(axis=0)):
                remarks.gaps[str(self.names[self.numbers[k]])] += int(gaps[:, k].sum())
        return np.hstack([np.where(gaps, self.fill, X), gaps[:, self.marked]])

    def from_matrix(self, X: Matrix, remarks: Remarks | None = None) -> Matrix:
        """The whole encoding, for a model of numbers alone."""
        X = self.filled(X, remarks)
        return side_by_side([X, np.zeros((X.shape[0], len(self.limits)))]) if self.limits else X


def side_by_side(parts: list[Matrix]) -> Matrix:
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
    columns: Sequence[Floats],
    formats: list[NumberFormat],
    names: list[Any],
    named: bool,
    places: Ints,
) -> Schema:
    """`columns` are those at `places`, with NaN for gaps."""
    marked = np.flatnonzero([np.isnan(values.sum()) for values in columns])
    fill, plain = np.array([_fill(values) for values in columns]), NumberFormat()
    special = {k: format for k, format in enumerate(formats) if format != plain}
    return Schema(names, named, places, fill, marked, formats=special)
