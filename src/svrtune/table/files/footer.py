"""Notes and totals under a table. It takes decisive evidence to end the data."""

import re

import numpy as np

from svrtune.arrays import Floats, Ints
from svrtune.table.files.cells import VALUE, WORD, Row, filled, kinds_of
from svrtune.table.files.header import Top
from svrtune.table.files.request import ReadOptions
from svrtune.table.labels import fold
from svrtune.table.table import Table

REASON = "notes or totals"
MOST_TOTALS = 8  # rows
_TOTAL = re.compile(
    r"((grand|sub) ?)?(totals?|sums?|summe|gesamt|totale|totaal|suma|soma)\b.{0,15}"
)
_MEAN = re.compile(r"(mean|average|avg|mittelwert|moyenne|media)\W*")
_STATISTIC = re.compile(r"(median|min|minimum|max|maximum|count|n|std|sd|stdev|std\.? dev)\W*")
_SUMMED_COLUMNS = 10
_ROUNDING = 3e-3  # of a total as it was printed


def _says(cells: Row, *patterns: re.Pattern[str]) -> bool:
    return any(pattern.fullmatch(fold(cell)) for cell in cells[:20] for pattern in patterns)


def _is_prose(row: Row) -> bool:
    return any(len(cell.split()) > 2 or re.search(r"[^\d\s]:( |$)", cell) for cell in row[:20])


def first_note(rows: list[Row], widths: Ints, top: Top, options: ReadOptions) -> int:
    """Where notes begin among a file's last rows, or their number if there are none."""
    gaps = options.conventions.gaps
    values, words = (
        (kinds_of(rows, top.typed, gaps) == kind).sum(axis=1) for kind in (VALUE, WORD)
    )
    unreadable = (kinds_of(rows, top.needed, gaps) == WORD).any(axis=1)
    end, blank = len(rows), [not filled(row) for row in rows]
    for i in range(len(rows) - 1, 0, -1):
        row, apart = rows[i], blank[i - 1]
        if blank[i]:
            end = i if end == i + 1 and (end < len(rows) or widths[i] == 0) else end
            continue
        labelled = _says([row[j] for j in top.typed[:20]], _TOTAL, _MEAN, _STATISTIC) and (
            values[i] or len(top.typed) > 1
        )
        ragged = widths[i] != top.width and (
            widths[i] > top.width or not any(widths[:i] - widths[i] == 0) or _is_prose(row)
        )
        if (
            not labelled
            and (values[i] > words[i] or not (top.typed or ragged))
            and not (ragged and words[i] and _is_prose(row))
        ):
            break
        lone = filled(row) == 1 < top.width and not any(row[0] and row[0] == r[0] for r in rows[:i])
        # A row without values has no target either, so `fit` loses nothing by it.
        cannot_be_data = unreadable[i] or not (options.predicting or values[i])
        if (
            labelled
            or ragged
            or (cannot_be_data and (apart or lone or _is_prose(row)))
            or (apart and (widths[i - 1] == 0 or _is_prose(row)))
        ):
            end = i
    return end


class Sums:
    """Of some columns so far, under either decimal mark, to know a row of totals by."""

    def __init__(self, columns: list[int]) -> None:
        self.columns = columns[:_SUMMED_COLUMNS]
        self.total, self.count, self.largest = np.zeros((3, len(self.columns), 2))

    def _readings(self, table: Table) -> list[list[Floats]]:
        return [list(table.column(j).numbers.readings.values()) for j in self.columns]

    def add(self, table: Table, rows: slice = slice(None)) -> None:
        table.select(self.columns).parse()
        for k, readings in enumerate(self._readings(table)):
            for mark, values in enumerate(readings):
                if mark and values is readings[0]:
                    for each in (self.total, self.count, self.largest):
                        each[k, 1] = each[k, 0]
                    continue
                known = np.isfinite(values[rows])
                with np.errstate(over="ignore", invalid="ignore"):
                    self.total[k, mark] += values[rows].sum(where=known)
                self.count[k, mark] += np.count_nonzero(known)
                self.largest[k, mark] = np.abs(values[rows]).max(
                    where=known, initial=self.largest[k, mark]
                )

    def _sums_up(self, row: Row, values: Floats) -> bool:
        """Under a label, most columns must agree. Without one, all must, and at least two."""
        present = np.asarray(np.isfinite(values).any(axis=1))
        with np.errstate(all="ignore"):
            agrees = np.isclose(values, self.total, _ROUNDING, 0)
            # Values that double from row to row also add up to the next one.
            telling = (agrees & (np.abs(values) > 2.1 * self.largest)).any(axis=1).sum()
            means = np.isclose(values, self.total / self.count, 10 * _ROUNDING, 0)
        sums = agrees & (self.count > 1) & (values != 0)
        if _says(row, _TOTAL):  # a row of totals may give the mean of some columns
            return bool(sums.any() and 2 * (agrees | means).any(axis=1).sum() > present.sum())
        if _says(row, _MEAN):
            return bool(2 * means.any(axis=1).sum() > present.sum())
        return bool(telling >= 2 and agrees[present].any(axis=1).all())

    def first_total(self, table: Table, last_rows: list[Row]) -> int:
        """The place of a row of totals after which no data comes, or the table's length."""
        n = len(table)
        if not self.columns or n == 0:
            return n
        first = n - len(last_rows)
        self.add(table, slice(first))
        values = np.array([[each[first:] for each in pair] for pair in self._readings(table)])
        ending = [
            _says(row, _TOTAL, _MEAN, _STATISTIC) or not np.isfinite(values[..., i]).any()
            for i, row in enumerate(last_rows)
        ]
        for i, row in enumerate(last_rows):
            if all(ending[i + 1 :]) and self._sums_up(row, values[..., i]):
                return first + i
            self.add(table, slice(first + i, first + i + 1))
        return n
