"""Notes and totals under a table. It takes decisive evidence to end the data."""

import re

import numpy as np
import pyarrow.compute as pc

from svrtune._utils.arrays import Bools, Floats, Ints
from svrtune.table.files.cells import VALUE, WORD, Row, filled, kinds_of
from svrtune.table.files.header import Top
from svrtune.table.files.request import ReadOptions
from svrtune.table.table import Table
from svrtune.table.text import flags, matches

REASON = "notes or totals"
_TOTAL = r"(.{0,30} )?(grand|sub)?-?(totals?|sums?|summe|gesamt|totale|totaal|suma|soma)\b.{0,15}"
_STATISTIC = (
    r"(mean|average|avg|mittelwert|moyenne|media|median|min|minimum|max|maximum|range|count|n"
    r"|std|sd|stdev|std\.? dev|se|sem|var|variance|cv)\W*"
)
_SUMMED_COLUMNS, _LABEL_COLUMNS, _LAST_ROWS = 10, 3, 12
_WIDEST = 200  # columns that are looked at
_ROUNDING = 3e-3  # of a total as it was printed


def _is_prose(text: str) -> bool:
    return len(text.split()) > 2 or re.search(r"[^\d\s]:( |$)", text) is not None


def first_note(rows: list[Row], widths: Ints, top: Top, options: ReadOptions) -> int:
    """Where notes begin among a file's last rows, or their number if there are none."""
    kinds = kinds_of(rows, top.typed, options.conventions.gaps)
    values, words = ((kinds == kind).sum(axis=1) for kind in (VALUE, WORD))
    unreadable = (kinds[:, np.isin(top.typed, top.needed)] == WORD).any(axis=1)
    # A column that is empty in the first rows is not known to hold values.
    any_value = (kinds_of(rows, range(min(top.width, _WIDEST))) == VALUE).any(axis=1) | (values > 0)
    end, blank = len(rows), [not filled(row) for row in rows]
    for i in range(len(rows) - 1, 0, -1):
        if blank[i]:
            end = i if end == i + 1 and (end < len(rows) or widths[i] == 0) else end
            continue
        j, text = next((j, cell.strip()) for j, cell in enumerate(rows[i]) if cell.strip())
        if text in options.labels or any(row[j].strip() == text for row in rows[:i]):
            break
        prose, apart = _is_prose(text), blank[i - 1]
        ragged = widths[i] != top.width and (prose or widths[i] not in widths[:i])
        plain = values[i] > words[i] or not (top.typed or ragged)
        if plain and not (ragged and prose and words[i]):
            break
        # A row without values has no target either, so `fit` loses nothing by it.
        unusable = unreadable[i] if options.predicting else not any_value[i]
        unusable |= unreadable[i] and (words[i] > max(values[i], 1) or widths[i - 1] == 0)
        stands_out = apart or prose or filled(rows[i]) == 1 < top.width
        if ragged or (unusable and stands_out) or (apart and prose and not any_value[i]):
            end = i
    return end


class Totals:
    """Finds rows of totals by their arithmetic, and keeps the sums that it takes between parts."""

    def __init__(self, top: Top) -> None:
        self.columns = top.needed[:_SUMMED_COLUMNS]
        self.blank = [j for j in range(top.width) if j not in top.typed][:_LABEL_COLUMNS]
        self.labels = sorted({*self.blank, *top.typed[:1]})
        # For each column under either decimal mark.
        self.total, self.count = np.zeros((2, len(self.columns), 2))
        self.low, self.high = np.full((2, len(self.columns), 2), np.nan)

    def _labelled(self, table: Table, pattern: str, first: int = 0) -> Bools:
        """Which rows, from the `first` on, have such a label."""
        found = np.zeros(len(table), bool)
        for column in map(table.column, self.labels):
            if first:
                found[first:] |= matches(column.text[first:], rf"(?i)^\s*(?:{pattern})$")
            elif not column.is_nested and column.numbers.unreadable.any():
                spellings, index = column.spellings()
                found |= matches(spellings, rf"(?i)^\s*(?:{pattern})$")[index]
        return found

    def _add(self, readings: list[list[Floats]], rows: Bools) -> None:
        first, end = int(rows.argmax()), len(rows) - int(rows[::-1].argmax())
        holes = not rows[first:end].all()
        for k, pair in enumerate(readings if rows.any() else ()):
            figures = []
            for values in pair[: 1 + (pair[0] is not pair[1])]:
                known = values[first:end]
                if holes or not np.isfinite(known.sum()):
                    known = known[rows[first:end] & np.isfinite(known)]
                ends = (known.min(), known.max()) if len(known) else (np.nan, np.nan)
                figures.append((known.sum(), len(known), *ends))
            total, count, low, high = np.transpose(figures)
            self.total[k], self.count[k] = self.total[k] + total, self.count[k] + count
            self.low[k], self.high[k] = np.fmin(self.low[k], low), np.fmax(self.high[k], high)

    @staticmethod
    def _most_equal(row: Floats, *figures: Floats, slack: float = _ROUNDING) -> bool:
        agrees = np.any([np.isclose(row, figure, slack, 0) for figure in figures], axis=(0, 2))
        return bool(2 * agrees.sum() > np.isfinite(row).any(axis=1).sum())

    def _is_bare_total(self, table: Table, row: Floats) -> bool:
        """Without a label, all columns must agree, and two must be far above any other row."""
        if any(flags(pc.not_equal(table.column(j).text[-1:], "")).any() for j in self.blank):
            return False
        agrees = np.isclose(row, self.total, _ROUNDING, 0) & (self.count > 3)
        # Values that double from row to row also add up to the next one.
        telling = agrees & (np.abs(row) > 2.1 * np.fmax(self.high, -self.low))
        return bool(telling.any(axis=1).sum() > 1 and (agrees | np.isnan(row)).any(axis=1).all())

    @np.errstate(all="ignore")
    def among(self, table: Table, last: bool) -> Bools:
        """Which rows are totals, subtotals, or statistics at the end."""
        n, found = len(table), np.zeros(len(table), bool)
        if not self.columns or n == 0:
            return found
        table.select(self.columns).parse()
        readings = [list(table.column(j).numbers.readings.values()) for j in self.columns]

        def cells(rows: int | slice) -> Floats:
            return np.array([[values[rows] for values in pair] for pair in readings])

        totals, end = self._labelled(table, _TOTAL), n
        statistics = self._labelled(table, _STATISTIC, max(1, n - _LAST_ROWS))
        while (
            last
            and end > 1
            and (totals[end - 1] or statistics[end - 1] or np.isnan(cells(end - 1)).all())
        ):
            end -= 1
        bare = last and not totals[end - 1]
        self._add(readings, ~totals & (np.arange(n) < end - bare))
        if bare and end == n and self._is_bare_total(table, cells(n - 1)):
            found[-1] = True
            return found
        self._add(readings, bare & (np.arange(n) == end - 1))
        mean, edges = (
            self.total / self.count,
            np.flatnonzero(np.concatenate([[1], totals, [1]])) - 1,
        )
        for before, i, after in zip(edges, edges[1:], edges[2:], strict=False):
            parts = [cells(slice(a + 1, b)) for a, b in ((before, i), (i, after)) if b - a > 2]
            sums = [np.nansum(part, axis=2) for part in parts] + [self.total] * bool(
                self.count.max() > 1
            )
            row = cells(i)  # which may give the mean of some columns
            found[i] = any(
                np.isclose(row, s, _ROUNDING, 0)[row != 0].any() and self._most_equal(row, s, mean)
                for s in sums
            )
        found &= 2 * found.sum() > totals.sum()  # otherwise it is a label, and agrees by chance
        # A label that the data has too, such as a grade of "average", is no statistic.
        statistics &= statistics[end:].any() and not self._labelled(table, _STATISTIC)[:end].any()
        if found[end:].any() or any(
            self._most_equal(cells(i), self.low, self.high)
            or self._most_equal(cells(i), mean, slack=10 * _ROUNDING)
            for i in np.flatnonzero(statistics).tolist()
        ):
            found[end + int(np.argmax((found | statistics)[end:])) :] = True
        return found
