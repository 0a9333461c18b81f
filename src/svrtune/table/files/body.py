"""From a file's rows, part by part, to tables of its data. Each row is data unless it cannot be."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svrtune._utils.arrays import Ints
from svrtune._utils.errors import InputError
from svrtune.table.column import Column
from svrtune.table.files import footer
from svrtune.table.files.cells import VALUE, WORD, Row, kinds_of, starts_a_comment
from svrtune.table.files.header import Top
from svrtune.table.files.records import SPACES
from svrtune.table.files.request import ReadOptions
from svrtune.table.lines import EMPTY, Account
from svrtune.table.table import Table
from svrtune.table.text import Cells, flags

ColumnAt = Callable[[str, int, Ints], Column]  # from a name, a column's place and its rows
_LAST_ROWS = 200  # among which notes and totals are sought
_MANY_ROWS = 20  # among which one short row is a mistake, and which are not all empty by chance


@dataclass(frozen=True)
class Grid:
    """Successive rows of a file, as columns of text of the table's width."""

    columns: list[Cells]
    widths: Ints  # the cells that each row had; none in a blank line
    numbers: Ints  # of the rows, as a spreadsheet would show them
    heights: Ints  # the lines that each row took
    last: bool  # whether the file ends here
    # For each row of several lines: the cells of each line, if its quotes were plain characters.
    spanning: dict[int, list[Row]] = field(default_factory=dict)

    def cells(self, j: int, places: Ints) -> Cells:
        """Of ascending `places`. A column may be in chunks, all of which `take` would join."""
        if len(places) == 0:
            return self.columns[j][:0]
        stretch = self.columns[j][places[0] : places[-1] + 1]
        return stretch if len(stretch) == len(places) else stretch.take(places - places[0])

    def rows(self, places: Ints) -> list[Row]:
        columns = (self.cells(j, places).to_pylist() for j in range(len(self.columns)))
        return [list(row) for row in zip(*columns, strict=True)]

    def all_cells(self, test: Callable[[Cells, int], Cells], places: Ints) -> Ints:
        """Those of `places` whose every cell passes."""
        for j in range(len(self.columns)):
            places = places[flags(test(self.cells(j, places), j))] if len(places) else places
        return places

    def equal_to(self, row: Row) -> Ints:
        cells, every = [*row, *[""] * len(self.columns)], np.arange(len(self.widths))
        return self.all_cells(lambda column, j: pc.equal(column, cells[j]), every)


def joined(grids: list[Grid]) -> Grid:
    columns = [
        pa.chunked_array([chunk for part in parts for chunk in part.chunks], pa.string())
        for parts in zip(*(grid.columns for grid in grids), strict=True)
    ]
    widths, numbers, heights = np.hstack([(g.widths, g.numbers, g.heights) for g in grids])
    spanning = {
        int(grid.numbers[k] - numbers[0]): lines
        for grid in grids
        for k, lines in grid.spanning.items()
    }
    return Grid(columns, widths, numbers, heights, True, spanning)


def _is_blank(cells: Cells, _: int = 0) -> Cells:
    return pc.or_(pc.equal(cells, ""), pc.utf8_is_space(cells))


class Body:
    """Sorts the rows of one file, and keeps their account."""

    def __init__(
        self, top: Top, options: ReadOptions, source: str, account: Account, separator: str = ""
    ) -> None:
        self.top, self.options, self.source, self.account = top, options, source, account
        self.separator = separator
        self.seen = self.rows = 0
        self.short: list[int] = []
        self.totals = footer.Totals(top)

    def _tally(self, rows: list[Row], columns: list[int]) -> tuple[Ints, Ints]:
        kinds = kinds_of(rows, columns, self.options.conventions.gaps)
        return (kinds == VALUE).sum(axis=1), (kinds == WORD).sum(axis=1)

    def _pass_over(self, grid: Grid, places: Ints, reason: str) -> None:
        self.account.pass_over(reason, grid.numbers[places], int(grid.heights[places].sum()))

    def _are_rows(self, lines: list[Row]) -> bool:
        """Whether half of the later lines could be rows. If that is one line, so must the first."""
        top, lengths = self.top, np.array([len(line) for line in lines])
        fit = (lengths <= top.width) & (lengths > max(top.typed, default=top.width - 1))
        if 2 * fit[1:].mean() < 1 or (top.width == 1 and lines[0] != ['"']):
            return False
        if not (fit[0] or fit[1:].sum() > 1):
            return False
        values, words = self._tally(lines, top.typed)
        later = (fit & ((values > words) | (not top.typed)))[1:]
        return bool(2 * later.mean() >= 1 and (later.sum() > 1 or values[0] >= words[0]))

    def _check_quotes(self, grid: Grid) -> None:
        """Two stray quotes make one cell of all the rows between them."""
        for place, lines in grid.spanning.items():
            if len(lines) > 1 and self._are_rows(lines):
                raise InputError(
                    f"{self.source}, row {grid.numbers[place]} opens a quote that makes one "
                    f"cell of {len(lines):,} lines, which look like rows of their own. If a cell "
                    'is a lone quote, remove it or write it as """"'
                )

    def _comments(self, grid: Grid, places: Ints) -> Ints:
        places = places[flags(pc.starts_with(grid.cells(0, places), "#"))]
        rows = grid.rows(places)
        values, words = self._tally(rows, self.top.needed)
        # A label may begin with # too.
        unfit = (grid.widths[places] != self.top.width) | ((values == 0) & (words > 0))
        return np.asarray(places[unfit & np.array([starts_a_comment(r[0]) for r in rows], bool)])

    def _refuse(self, row: int, amount: str, remedy: str) -> None:
        rest = "others" if self.top.headings is None else "header"
        raise InputError(
            f"{self.source}, row {row} has {amount} than the {self.top.width} fields of the "
            f"{rest}. {remedy}. If the columns have fixed widths, give --separator fixed. If the "
            "table begins further down, give --skip-lines"
        )

    def _check_widths(self, grid: Grid, places: Ints) -> None:
        """A row with a cell too many or too few would put values under the wrong names."""
        width, widths, numbers = self.top.width, grid.widths[places], grid.numbers[places]
        self.short += numbers[(widths < width) & (widths > 0)].tolist()
        if (widths > width).any():
            self._refuse(
                numbers[np.argmax(widths > width)],
                "more",
                "Quote any cell that holds the separator",
            )
        # Some programs leave the empty cells off the end of every line. Spaces cannot show which.
        if self.short and (
            self.separator == SPACES
            or (grid.last and len(self.short) == 1 and self.rows > _MANY_ROWS)
        ):
            self._refuse(self.short[0], "fewer", "Mark each gap, with NA for example")
        if grid.last and self.short:
            self.account.assumptions.append(
                f"{len(self.short):,} of the lines of {self.source}, first row {self.short[0]}, "
                "lack their last fields, which were taken for gaps."
            )

    def _data_rows(self, grid: Grid) -> Ints:
        """All but the rows that their cells show to be no data, which go into the account."""
        top, every = self.top, np.arange(len(grid.widths))
        kept, empty, at = np.ones(len(every), bool), np.zeros(len(every), bool), every + self.seen
        empty[grid.all_cells(_is_blank, every[grid.widths <= top.width])] = True
        self.seen += len(every)

        def pass_over(places: Ints, reason: str) -> None:
            places = places[kept[places]]
            kept[places] = False
            self._pass_over(grid, places[~empty[places]], reason)
            self._pass_over(grid, places[empty[places]], EMPTY)

        if top.headings is not None:
            self.account.header += int(grid.heights[at == top.at].sum())
            kept[at == top.at] = False
        pass_over(every[at < top.at], "above the table")
        pass_over(every[at < top.start], "units")
        for row in top.repeatable:
            pass_over(grid.equal_to(row), "the header again")
        pass_over(self._comments(grid, every[kept]), "comments")
        if grid.last:
            padding = every[1 + every[~empty].max(initial=-1) :]
            if len(padding) > _MANY_ROWS:  # a spreadsheet saves all rows that were ever in use
                pass_over(padding, EMPTY)
            tail = every[kept][-_LAST_ROWS:]
            end = footer.first_note(grid.rows(tail), grid.widths[tail], top, self.options)
            pass_over(tail[end:], footer.REASON)
        # A row of gaps is a row to predict, and so is a blank line where one cell makes a row.
        to_predict = self.options.predicting & ((grid.widths > 0) | (top.width == 1))
        pass_over(every[empty & ~to_predict], EMPTY)
        return every[kept]

    def table(self, grid: Grid, column: ColumnAt | None = None) -> Table | None:
        """The data among these rows, if there is any."""
        self._check_quotes(grid)
        places = self._data_rows(grid)
        self.rows += len(places)
        self._check_widths(grid, places)
        table = self._table(grid, places, column)
        if (totals := self.totals.among(table, grid.last)).any():
            self._pass_over(grid, places[totals], footer.REASON)
            table = self._table(grid, places := places[~totals], column)
        self.account.data += int(grid.heights[places].sum())
        if grid.last and not self.account.data:
            raise InputError(f"{self.source} has a header but no rows")
        if len(places) == 0:
            return None
        return table if self.options.predicting else _without_empty_columns(table)

    def _table(self, grid: Grid, places: Ints, column: ColumnAt | None) -> Table:
        names, headings = self.top.names, self.top.headings
        make = column or (lambda name, j, places: Column(name, grid.cells(j, places)))
        columns = [make(name, j, places) for j, name in enumerate(names)]
        return Table(
            names,
            columns,
            named=headings is not None,
            source=self.source,
            lines=grid.numbers[places],
            headings=headings or (),
            separator=self.separator,
        )


def _without_empty_columns(table: Table) -> Table:
    """Those with a heading stay. So do those between others, where columns go by position."""
    every = range(len(table.names))

    def is_empty(j: int) -> bool:
        column = table.column(j)
        if table.named and table.headings[j].strip():
            return False
        return all(
            flags(_is_blank(text.fill_null(""))).all() for text in (column.text[:100], column.text)
        )

    places = [j for j in every if not is_empty(j)] or list(every)
    if not table.named:
        places = list(range(places[0], places[-1] + 1))
    names = [table.names[j] for j in places] if table.named else table.names[: len(places)]
    return replace(table, names=names, columns=[table.column(j) for j in places], headings=())
