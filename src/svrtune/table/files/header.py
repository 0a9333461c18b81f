"""Finding the top of a table among a file's first rows: its header, and where its data begins."""

import re
from dataclasses import dataclass

import numpy as np

from svrtune._utils.arrays import Bools, Ints
from svrtune._utils.errors import InputError
from svrtune.table.files.cells import GAP, VALUE, WORD, Row, filled, kinds_of, starts_a_comment
from svrtune.table.files.request import ReadOptions
from svrtune.table.labels import name_key

_JUDGED_COLUMNS = 100  # at each end of a wide table
_RULE = re.compile(r"\s*(:?[-=]{3,}:?)?\s*")


@dataclass(frozen=True)
class Top:
    headings: Row | None
    at: int  # the header's place among the rows; without one, the same as `start`
    start: int  # the first row that may be data
    width: int
    typed: list[int]  # the columns of numbers or dates
    needed: list[int]  # those of them that decide whether a row can be data
    repeatable: list[Row]  # the header's rows, unless a row of data could equal them

    @property
    def names(self) -> list[str]:
        """Columns without a heading go by their position."""
        if self.headings is None:
            return [str(j + 1) for j in range(self.width)]
        names = [cell.strip() or f"Unnamed: {j + 1}" for j, cell in enumerate(self.headings)]
        # NumPy writes "# " before the header of its numbers. "# of rooms" is a name.
        if re.fullmatch(r"# \S+", names[0]) and len(self.typed) >= min(self.width, _JUDGED_COLUMNS):
            names[0] = names[0][2:]
        return names


class _Sample:
    """The first rows, and what their cells are in the columns that mostly hold values."""

    def __init__(self, rows: list[Row], options: ReadOptions) -> None:
        self.rows, self.filled = rows, np.array([filled(row) for row in rows])
        lengths = np.array([len(row) for row in rows])
        every = range(lengths.max())
        columns = sorted({*every[:_JUDGED_COLUMNS], *every[-_JUDGED_COLUMNS:]})
        kinds = kinds_of(rows, columns, options.conventions.gaps)
        self.comment = np.array([starts_a_comment(row[0]) for row in rows])
        weight = (
            (self.filled > 0) * (1 + (kinds == VALUE).sum(axis=1)) * np.where(self.comment, 0.01, 1)
        )
        self.width = int(np.bincount(lengths, weight).argmax())
        usual = np.flatnonzero((lengths == self.width) & (self.filled > 0))
        usual = usual if self.comment[usual].all() else usual[~self.comment[usual]]
        later = kinds[usual[min(len(usual) // 4 + 1, len(usual) - 1) :]]
        typed = (later == VALUE).sum(axis=0) >= np.maximum((later == WORD).sum(axis=0), 1)
        self.typed, self.kinds = np.array(columns)[typed].tolist(), kinds[:, typed]
        values, words = ((self.kinds == kind).sum(axis=1) for kind in (VALUE, WORD))
        whole = (lengths == self.width) | (2 * values > len(self.typed))
        self.is_data: Bools = (values > words) & whole & ~(self.comment & (0 in self.typed))
        self.words: Ints = words

    def headings(self, i: int) -> Row:
        """Without the lone # of a header that is written as a comment."""
        row = self.rows[i]
        return row[1:] if row[0].strip() == "#" and len(row) == self.width + 1 else row

    def header(self, expected: set[str]) -> int | None:
        """The row with the expected names. Failing that, the fullest one just above the data."""
        data = int(self.is_data.argmax()) if self.is_data.any() else len(self.rows)
        cells = (
            [cell.strip() for cell in self.rows[data] if cell.strip()] if self.is_data.any() else []
        )
        by_position = all(
            name.isdecimal() and 0 < int(name[:9]) <= self.width + 1 for name in expected
        )
        # pandas heads columns 0, 1, 2. Rows with fractions show that a shorter run is no row.
        fractions = all("." in "".join(self.rows[i]) for i in np.flatnonzero(self.is_data)[1:])
        fractions &= bool(self.is_data.sum() > 2)
        counts_up = len(cells) > (1 if fractions else 1 + by_position) and any(
            cells == [str(first + k) for k in range(len(cells))] for first in range(1 + fractions)
        )
        # A comment is a header only if it fits the rows. It must have its own separators for that.
        possible = [
            i
            for i in np.flatnonzero(self.filled).tolist()
            if (i == data or not self.is_data[i])
            and (not self.comment[i] or abs(len(self.headings(i)) - self.width) <= (i == data - 1))
        ]

        def merit(i: int) -> tuple[int, bool, int, int]:
            hits = len(expected & set(map(name_key, self.rows[i])))
            return hits, not self.comment[i], filled(self.headings(i)), i if self.comment[i] else -i

        numeric = all(name.isdecimal() for name in expected)
        named = [i for i in possible if i <= data or not numeric]
        named = [i for i in named if i != data or not by_position or counts_up]
        if named and merit(best := max(named, key=merit))[0]:
            return best
        if counts_up:
            return data
        body = np.median(self.filled[self.is_data]) if self.is_data.any() else self.width
        above = [i for i in possible if i < data and 2 * self.filled[i] > body and self.words[i]]
        above = [i for i in above if not (by_position and self.comment[i])]
        if not self.is_data.any():  # nothing tells names from labels
            return next(
                iter(above or [i for i in possible if len(self.rows[i]) == self.width]), None
            )
        if not above and not by_position and self.words[data]:
            return data  # such as wavelengths, and the target's name
        return max(above, key=merit, default=None)

    def is_units(self, i: int, needed: list[int]) -> bool:
        """Words where the values should be, and no label that the rows below have too."""
        row, kinds = self.rows[i], self.kinds[i, np.searchsorted(self.typed, needed)]
        if all(map(_RULE.fullmatch, row)):
            return True
        labels = [j for j in range(min(len(row), _JUDGED_COLUMNS)) if j not in self.typed]
        labels = [
            j for j, kind in zip(labels, kinds_of([row], labels)[0], strict=True) if kind != GAP
        ]
        below = [self.rows[k] for k in np.flatnonzero(self.is_data) if k > i]
        recurs = any(other[j : j + 1] == row[j : j + 1] for other in below for j in labels)
        words, values = ((kinds == kind).sum() for kind in (WORD, VALUE))
        enough = words > 2 * values and (not labels or 2 * words > len(needed))
        return bool(below and enough and not self.is_data[i] and not recurs)

    def has_row_names(self, headings: Row, start: int) -> bool:
        """R and pandas may give the column of row names no heading, not even an empty one."""
        body = [row for row in self.rows[start:] if len(row) == self.width]
        labels = [row[0] for row in body]
        counting = any(labels == [str(k + one) for k in range(len(labels))] for one in (0, 1))
        return (
            len(headings) == self.width - 1
            and (counting or 0 not in self.typed)
            and len(set(labels)) == len(labels)
            and any(row[-1].strip() for row in body)
        )


def find_top(rows: list[Row], options: ReadOptions, source: str) -> Top:
    if not any(map(filled, rows)):
        raise InputError(f"{source} is empty")
    sample, expected = _Sample(rows, options), set(map(name_key, options.expected))
    at, typed = sample.header(expected), sample.typed
    if at is None:
        titles = (sample.words > 0) | (np.array(list(map(len, rows))) != sample.width)
        first = int(np.argmax(sample.is_data | ~(titles | sample.comment)))
        return Top(None, first, first, sample.width, typed, typed, [])
    headings = sample.headings(at)
    if sample.has_row_names(headings, at + 1):
        headings = ["", *headings]
    # A line may end in a separator, which adds no column unless the rows have one too.
    while len(headings) > sample.width and not headings[-1].strip():
        headings = headings[:-1]
    inputs = [j for j in typed if j < len(headings) and name_key(headings[j]) in expected]
    needed = inputs if options.predicting and inputs else typed
    start, repeatable = at + 1, [] if sample.is_data[at] or not typed else [rows[at]]
    for i in range(at + 1, len(rows)):
        if sample.filled[i] and not sample.is_units(i, needed):
            break
        if sample.filled[i]:
            start, repeatable = i + 1, [*repeatable, rows[i]]
    typed, needed = ([j for j in columns if j < len(headings)] for columns in (typed, needed))
    return Top(headings, at, start, len(headings), typed, needed, repeatable)
