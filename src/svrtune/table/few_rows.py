"""A few rows of a DataFrame as a matrix, cell by cell.

Reading whole columns costs a tenth of a millisecond for each, however short. Here a plain number or
a label goes straight to its place, and other text is read once by the same rules and remembered.
Whatever depends on other cells, or is an error, is left to `encode`.
"""

import datetime
import functools
import math
import re
from typing import Any

import numpy as np

from svrtune._utils.arrays import Floats
from svrtune._utils.errors import InputError
from svrtune.table import values
from svrtune.table.column import Column
from svrtune.table.encode import number_column, without_named_codes
from svrtune.table.schema import YES_NO, Calendar, Schema
from svrtune.table.table import Conventions, Table
from svrtune.table.text import cells_of

# Beyond these, whole columns are faster: rows of a frame with text, and cells of one without.
_MOST_ROWS, _MOST_NUMBERS = 256, 1000
_MOST_COLUMNS = 10_000  # encoded; more may be stored sparse
_REMEMBERED = 4096  # cells
_ISO = re.compile(r"(19|20)\d\d-\d\d-\d\d([ T]\d\d:\d\d:\d\d)?", re.ASCII)
_EPOCH, _DAY = datetime.datetime(1970, 1, 1), datetime.timedelta(days=1)


class _NotAlone(Exception):
    """A cell that cannot be read by itself."""


def _is_null(cell: Any) -> bool:
    return cell is None or type(cell).__name__ in ("NAType", "NaTType") or _is_nan(cell)


def _is_nan(cell: Any) -> bool:
    return isinstance(cell, float) and math.isnan(cell)


class FewRows:
    """Made once for a model."""

    def __init__(self, schema: Schema, conventions: Conventions) -> None:
        self.schema, self.conventions = schema, conventions
        self._numbers = schema.numbers.tolist()
        plain = schema.only_numbers and not any(f.unit for f in schema.formats.values())
        self._most = _MOST_NUMBERS // len(schema.names) if plain else _MOST_ROWS
        places, firsts = np.unique(schema.sources, return_index=True)
        self._first = dict(zip(places.tolist(), firsts.tolist(), strict=True))
        self._read_number = functools.lru_cache(_REMEMBERED)(self._number_in_text)
        self._read_day = functools.lru_cache(_REMEMBERED)(self._day_in_text)
        self._read_label = functools.lru_cache(_REMEMBERED, typed=True)(self._spelling)

    def __reduce__(self) -> tuple[Any, ...]:
        return FewRows, (self.schema, self.conventions)

    def __call__(self, frame: Any) -> Floats | None:
        """None for anything but a short pandas or Polars frame that has the model's columns."""
        is_pandas = hasattr(frame, "iloc") and frame.ndim == 2
        if not (is_pandas or hasattr(frame, "iter_rows")) or not 0 < len(frame) <= self._most:
            return None
        at = self._places(frame.columns.tolist() if is_pandas else frame.columns)
        if at is None or len(self.schema.sources) > _MOST_COLUMNS:
            return None
        try:
            return self._encoded(frame.to_numpy(object).tolist() if is_pandas else frame.rows(), at)
        except _NotAlone, InputError, ValueError, OverflowError:
            return None

    def _places(self, names: list[Any]) -> dict[int, int] | range | None:
        """For each of the schema's places, the frame's."""
        schema = self.schema
        if not schema.named or names == schema.names:
            return range(len(names)) if schema.named else None
        own = {name: j for j, name in enumerate(names)}
        if len(own) < len(names) or not all(schema.names[j] in own for j in schema.used):
            return None
        return {j: own[schema.names[j]] for j in schema.used}

    def _encoded(self, rows: list[Any], at: dict[int, int] | range) -> Floats:
        schema, alone = self.schema, len(rows) == 1
        numbers = np.empty((len(rows), len(self._numbers)))
        for i, row in enumerate(rows):
            numbers[i] = [
                cell
                if isinstance(cell := row[at[j]], float | int)
                else self._number(k, cell, alone)
                for k, j in enumerate(self._numbers)
            ]
        if np.isinf(numbers).any():
            raise _NotAlone
        X = np.zeros((len(rows), len(schema.sources)))
        numbers = schema.filled(without_named_codes(numbers, self.conventions))
        X[:, : numbers.shape[1]] = numbers
        for category in schema.categories:
            first, j = self._first[category.place], at[category.place]
            for i, row in enumerate(rows):
                if (level := category.level(self._label(row[j]))) >= 0:
                    X[i, first + level] = 1
        for k, calendar in enumerate(schema.calendars):
            days = [self._day(k, calendar, row[at[calendar.place]], alone) for row in rows]
            first = self._first[calendar.place]
            X[:, first : first + calendar.width] = calendar.encode(np.array(days))
        return X

    def _table(self, cell: str | int) -> Table:
        table = Table([""], [Column("", cells_of([cell]))], conventions=self.conventions)
        return table.with_gaps(self.conventions.gaps).with_gaps(self.schema.gaps)

    def _number(self, k: int, cell: Any, alone: bool) -> float:
        if _is_null(cell):
            return math.nan
        answer = k in self.schema.formats and self.schema.formats[k].unit == YES_NO
        if type(cell) is not str or not (alone or answer):
            raise _NotAlone
        return self._read_number(k, cell)

    def _number_in_text(self, k: int, cell: str) -> float:
        found = (table := self._table(cell)).column(0).numbers
        if found.doubtful is not None or found.limits is not None:
            raise _NotAlone
        return float(number_column(table, 0, self.schema, k)[0])

    def _label(self, cell: Any) -> str:
        if type(cell) is str and not (self.schema.gaps or self.conventions.gaps):
            return cell
        if _is_null(cell):
            return ""
        if not isinstance(cell, str | int):
            raise _NotAlone
        return self._read_label(cell)

    def _spelling(self, cell: str | int) -> str:
        return str(self._table(cell).column(0).spellings()[0][0].as_py())

    def _day(self, k: int, calendar: Calendar, cell: Any, alone: bool) -> float:
        if _is_null(cell):
            return math.nan
        told = calendar.format.form or self.conventions.date_format or self.schema.gaps
        if type(cell) is str and (told or calendar.format.zone or not _ISO.fullmatch(cell)):
            if not alone:
                raise _NotAlone
            return self._read_day(k, cell)
        stamp = datetime.datetime.fromisoformat(cell) if type(cell) is str else cell
        if not isinstance(stamp, datetime.datetime) or stamp.tzinfo or calendar.format.zone:
            raise _NotAlone
        return float((stamp - _EPOCH) / _DAY)

    def _day_in_text(self, k: int, cell: str) -> float:
        return float(values.days(self._table(cell), 0, self.schema.calendars[k].format)[0])
