"""Finding the table in a grid of text: its header, and what is title, units, totals or nothing."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from svrtune.arrays import Bools, Ints
from svrtune.errors import InputError
from svrtune.table.dates import LOOKS_LIKE_A_DATE
from svrtune.table.numbers import LOOKS_NUMERIC, read_numbers
from svrtune.table.text import Cells, cells_of, flags, fold, label_of

_TOP = 60  # rows in which the header is sought
_TOTAL = re.compile(
    r"((grand|sub) ?)?(totals?|sums?|summe|gesamt|totale|totaal|suma|soma)\b.{0,15}"
)
_STATISTIC = re.compile(r"(mean|average|avg|median|min|max|count|std|sd|stdev|std\.? dev\.?):?")


@dataclass(frozen=True)
class Grid:
    """Columns of text. A null is a field that its line did not have at all."""

    columns: list[Cells]
    lines: Ints
    source: str

    def cells(self, j: int, places: Ints) -> Cells:
        """Of ascending `places`. A column may be in chunks, all of which `take` would join."""
        stretch = self.columns[j][places[0] : places[-1] + 1]
        return stretch if len(stretch) == len(places) else stretch.take(places - places[0])

    def rows(self, places: Ints) -> list[list[str | None]]:
        columns = [
            self.cells(j, places).to_pylist() for j in range(len(self.columns)) if len(places)
        ]
        return [list(row) for row in zip(*columns, strict=True)]

    def filled_rows(self) -> Ints:
        filled = np.zeros(len(self.lines), bool)
        for j in range(len(self.columns)):
            blank = np.flatnonzero(~filled)
            if len(blank) == 0:
                break
            filled[blank] = _filled(self.cells(j, blank))
        return np.flatnonzero(filled)


@dataclass
class Layout:
    header: list[str] | None
    rows: Ints  # of the data, in the grid
    columns: list[int]
    width: int  # fields in a line
    notes: list[str]

    @property
    def names(self) -> list[str]:
        """Columns without a heading go by their position."""
        if self.header is None:
            return [str(k + 1) for k in range(len(self.columns))]
        return [self.header[j].strip() or f"Unnamed: {j + 1}" for j in self.columns]


def _filled(cells: Cells) -> Bools:
    return flags(pc.and_not(pc.not_equal(cells, ""), pc.utf8_is_space(cells)))


def _kind(cell: str | None) -> str:
    """ "value" for a number or a date, "gap", or "text"."""
    cell = (cell or "").strip()
    if LOOKS_NUMERIC.fullmatch(cell) or LOOKS_LIKE_A_DATE.match(cell):
        return "value"
    return "text" if label_of(cell) else "gap"


def _count(row: list[str | None]) -> int:
    return sum(bool(cell and cell.strip()) for cell in row)


class _Top:
    """The first rows, and which of the first columns hold numbers or dates."""

    def __init__(self, rows: list[list[str | None]]) -> None:
        self.rows = rows
        ends = sorted({*range(min(100, len(rows[0]))), *range(len(rows[0]))[-20:]})
        self.kinds = [{j: _kind(row[j]) for j in ends} for row in rows]
        body = self.kinds[len(rows) // 2 :]
        tally = {j: [kinds[j] for kinds in body] for j in ends}
        self.typed = [j for j, seen in tally.items() if seen.count("value") > seen.count("text")]
        self.full = sorted(map(_count, rows[len(rows) // 2 :]))[len(body) // 2]

    def tally(self, i: int, kind: str) -> int:
        return sum(self.kinds[i][j] == kind for j in self.typed)

    def is_title(self, i: int) -> bool:
        count = _count(self.rows[i])
        return count < self.full and (count == 1 or 2 * count <= self.full)

    def is_data(self, i: int) -> bool:
        return self.tally(i, "value") > self.tally(i, "text") and not self.is_title(i)

    def is_units(self, i: int) -> bool:
        """Words where the numbers are, and nothing that recurs below as a label would."""
        if i >= len(self.rows) - 1 or not self.typed:
            return False
        row = self.rows[i]
        if all(re.fullmatch(r"\s*(:?[-=]{2,}:?)?\s*", cell or "") for cell in row):
            return True  # a rule under the header
        recurs = any(
            self.kinds[i][j] == "text" and any(other[j] == row[j] for other in self.rows[i + 1 :])
            for j in self.kinds[i]
        )
        return self.tally(i, "text") > 2 * self.tally(i, "value") and not recurs

    def header(self, expected: Collection[str]) -> tuple[int | None, int]:
        """The header's row, if there is one, and the first row after it."""
        wanted = {fold(name) for name in expected}
        data = next((i for i in range(len(self.rows)) if self.is_data(i)), len(self.rows) - 1)
        above = range(min(data + 1, len(self.rows)))
        hits = [
            len(wanted & {fold(cell or "").lstrip("# ") for cell in self.rows[i]}) for i in above
        ]
        by_position = all(name.isdigit() and int(name) <= len(self.rows[0]) + 1 for name in wanted)
        if max(hits) and not by_position:
            best = max(above, key=lambda i: (hits[i], _count(self.rows[i]), -i))
            return best, best + 1
        cells = [(cell or "").strip() for cell in self.rows[data] if cell and cell.strip()]
        counting = len(cells) > 2 and cells == [str(k) for k in range(len(cells))]
        if counting or (
            data == 0 and self.tally(0, "text") and len(self.rows) > 1 and not by_position
        ):
            return data, data + 1
        candidates = [i for i in range(data) if not self.is_title(i)]
        if not candidates:
            return (None, data) if self.typed else (0, 1)
        best = max(candidates, key=lambda i: (_count(self.rows[i]), -i))
        return best, best + 1


def _sums_the_rest(grid: Grid, rows: Ints, row: list[str | None]) -> bool:
    """Whether the last of `rows` holds the sum of the others, in every column where it has a
    number.
    """
    places = [j for j, cell in enumerate(row) if LOOKS_NUMERIC.fullmatch((cell or "").strip())]
    telling = 0
    for j in places[:20]:
        for values in read_numbers(grid.cells(j, rows)).readings.values():
            rest = values[:-1][np.isfinite(values[:-1])]
            if np.isclose(values[-1], rest.sum(), rtol=2e-3):
                telling += bool(
                    np.count_nonzero(rest) >= 4 and abs(values[-1]) > 1.5 * np.abs(rest).max()
                )
                break
        else:
            return False
    return telling >= 2  # in one column it may be chance, as in 1, 2, 4, 8, 16


def _is_footer(grid: Grid, rows: Ints) -> bool:
    """Whether the last of `rows` is a total or a note."""
    *others, row = grid.rows(rows[-30:])
    texts = [j for j, cell in enumerate(row[:100]) if _kind(cell) == "text"]
    for j in texts[:1]:
        label, seen = fold(row[j]), [_kind(other[j]) for other in others]
        among_values = seen.count("value") > seen.count("text")
        wordy = (":" in label or len(label.split()) > 2) and all(o[j] != row[j] for o in others)
        if _count(row) == 1 and len(row) > 1 and (among_values or row[-1] is None or wordy):
            return True
        if among_values and (_TOTAL.fullmatch(label) or _STATISTIC.fullmatch(label)):
            return True
        if (
            re.fullmatch(r"(grand )?totals?:?", label)
            and flags(pc.equal(grid.columns[j], row[j])).sum() == 1
        ):
            return True
    return _may_be_sums(others, row) and _sums_the_rest(grid, rows, row)


def _may_be_sums(others: list[list[str | None]], row: list[str | None]) -> bool:
    """A cheap first test: some number in the row is far above those just before it."""
    for j, cell in enumerate(row[:20]):
        if _kind(cell) == "value":
            values = np.abs(read_numbers(cells_of([*(o[j] for o in others), cell])).readings["."])
            if values[-1] > 1.5 * np.nan_to_num(values[:-1]).max():
                return True
    return False


def body_of(grid: Grid, rows: Ints, header: list[str] | None, last: bool, notes: list[str]) -> Ints:
    """`rows` without repeats of the header and, at the file's end, without totals and notes."""
    if header is not None and len(rows):
        repeats = rows[flags(pc.equal(grid.columns[-1], header[-1]))[rows]]
        same = [
            i
            for i, row in zip(repeats[:1000], grid.rows(repeats[:1000]), strict=True)
            if row == header
        ]
        rows = np.setdiff1d(rows, same) if same and _kind(header[-1]) == "text" else rows
    while last and len(rows) > 2 and len(notes) < 20 and _is_footer(grid, rows):
        notes.append(f"row {grid.lines[rows[-1]]}, a total or a note")
        rows = rows[:-1]
    return rows


def check_widths(grid: Grid, rows: Ints, width: int, may_be_short: bool) -> None:
    """A line with a field too many or too few would put values under the wrong names."""
    for column in grid.columns[width:]:
        if (extra := _filled(column)[rows]).any():
            raise InputError(
                f"{grid.source}, row {grid.lines[rows[extra.argmax()]]} has more than the "
                f"{width} fields of the others; quote any cell that holds the separator"
            )
    short = flags(pc.is_null(grid.columns[width - 1]))[rows]
    # Some programs drop empty fields from the end of every line. One short line is a mistake.
    if short.any() and (not may_be_short or (short.sum() == 1 and len(rows) > 20)):
        raise InputError(
            f"{grid.source}, row {grid.lines[rows[short.argmax()]]} has fewer than the "
            f"{width} fields of the others; mark each gap, with NA for example"
        )


def _width(row: list[str | None]) -> int:
    return sum(cell is not None for cell in row)


def layout_of(
    grid: Grid, expected: Collection[str], last: bool, may_be_short: bool = True
) -> Layout:
    """`expected` names help to spot the header. `last` says that the file ends with this grid."""
    rows = grid.filled_rows()
    if len(rows) == 0:
        raise InputError(f"{grid.source} is empty")
    top = _Top(grid.rows(rows[: _TOP if len(grid.columns) < 500 else _TOP // 4]))
    at, first = top.header(expected)
    notes = [f"row {grid.lines[i]}, above the table" for i in rows[: first if at is None else at]]
    if at is not None and top.is_units(first):
        notes.append(f"row {grid.lines[rows[first]]}, the units")
        first += 1
    usual = sorted(map(_width, top.rows[first:] or top.rows))
    width, header = usual[len(usual) // 2], None
    if at is not None:
        header = [cell for cell in top.rows[at] if cell is not None]
        labels = [row[0] for row in top.rows[first:]]
        counting = (
            any(labels == [str(k + one) for k in range(len(labels))] for one in (0, 1))
            or 0 not in top.typed
        )
        if (
            len(header) == width - 1
            and counting
            and len(set(labels)) == len(labels)
            and any(row[width - 1] for row in top.rows[first:])
        ):
            header = ["", *header]  # R and pandas give row names no heading
        width = len(header)
    rows = body_of(grid, rows[first:], header, last, notes)
    if len(rows) == 0:
        raise InputError(f"{grid.source} has a header but no rows")
    while header and not header[-1].strip() and not _filled(grid.columns[width - 1])[rows].any():
        header, width = header[:-1], width - 1
    check_widths(grid, rows, width, may_be_short)
    columns = [
        j
        for j in range(width)
        if (header and header[j].strip())
        or not last
        or _filled(grid.cells(j, rows[:100])).any()
        or _filled(grid.columns[j])[rows].any()
    ]
    return Layout(header, rows, columns, width, notes)
