"""One column's cells, and the ways to read them. Each is worked out when first needed."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svrtune._utils.arrays import Ints
from svrtune.table.dates import Dates, of_stamps, read_dates
from svrtune.table.labels import fold
from svrtune.table.numbers import Numbers, certain, read_numbers
from svrtune.table.schema import HOURS
from svrtune.table.text import Cells, distinct, floats, is_text, text_of, trimmed, whole


@dataclass(eq=False)
class Column:
    name: Any
    cells: Cells
    categorical: bool = False  # declared so by the user or the file
    typed: bool = False  # whether the file declares the cells' type, as Parquet does
    is_index: bool = False  # whether pandas stored a frame's index in it
    as_given: Cells = None  # the cells to write out again, if those above were changed for reading
    # Not cached properties, whose lock in Python 3.11 would let one column be read at a time.
    _known: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        if pa.types.is_dictionary(self.cells.type):
            coded = whole(self.cells)
            self.cells, self.categorical = whole(coded.dictionary).take(coded.indices), True

    def take(self, rows: Ints) -> Column:
        given = None if self.as_given is None else self.as_given.take(rows)
        return replace(self, cells=self.cells.take(rows), as_given=given)

    def with_gaps(self, words: set[str]) -> Column:
        """With a gap in each cell that holds one of these folded words."""
        if not (is_text(self.cells) or self.categorical):
            return self
        spellings, index = self.spellings()
        lengths = pc.utf8_length(pc.utf8_trim_whitespace(spellings)).to_numpy()
        gaps = np.zeros(len(spellings), bool)
        near = np.flatnonzero(np.isin(lengths, [len(word) for word in words]))
        gaps[near] = [fold(text) in words for text in spellings.take(near).to_pylist()]
        if not gaps.any():
            return self
        given = self.cells if self.as_given is None else self.as_given
        return replace(self, cells=pc.if_else(gaps[index], None, self.cells), as_given=given)

    @property
    def is_typed_date(self) -> bool:
        return bool(pa.types.is_timestamp(self.cells.type) or pa.types.is_date(self.cells.type))

    @property
    def is_nested(self) -> bool:
        return bool(pa.types.is_nested(self.cells.type))

    def _once(self, key: Any, make: Any) -> Any:
        if key not in self._known:
            self._known[key] = make()
        return self._known[key]

    @property
    def text(self) -> Cells:
        return self._once("text", lambda: text_of(self.cells))

    def spellings(self) -> tuple[Cells, Ints]:
        """The different texts, and each cell's place among them."""
        found: tuple[Cells, Ints] = self._once("spellings", lambda: distinct(self.text))
        return found

    @property
    def numbers(self) -> Numbers:
        found: Numbers = self._once("numbers", self._read_numbers)
        return found

    def _read_numbers(self) -> Numbers:
        kind = self.cells.type
        if pa.types.is_duration(kind):
            micro = pc.cast(pc.cast(self.cells, pa.duration("us"), safe=False), pa.int64())
            return replace(certain(floats(micro) / 3600e6), unit=HOURS)
        if pa.types.is_decimal(kind):  # by way of text, for the nearest float
            return certain(floats(self.text))
        if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
            return certain(floats(self.cells))
        return read_numbers(self.text, self.spellings)

    def dates(
        self, form: str | None, known: bool = False, any_shape: bool = True
    ) -> tuple[Dates, Ints]:
        """The different dates, and each cell's place among them. See `read_dates`."""
        found: tuple[Dates, Ints] = self._once(
            (form, known, any_shape), lambda: self._read_dates(form, known, any_shape)
        )
        return found

    def _read_dates(self, form: str | None, known: bool, any_shape: bool) -> tuple[Dates, Ints]:
        if self.is_typed_date:
            return of_stamps(self.cells), np.arange(len(self.cells))
        spellings, index = self.spellings()
        if pa.types.is_floating(self.cells.type):  # without an exponent, and without ".0"
            values = floats(pc.if_else(pc.equal(spellings, ""), None, spellings)).tolist()
            spellings = pa.array([f"{value:.15g}" for value in values])
        return read_dates(trimmed(spellings), form, known, any_shape), index
