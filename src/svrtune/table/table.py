"""Named columns, read on demand. Files and DataFrames both become a `Table`."""

import difflib
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svrtune.arrays import Bools, Floats, Ints, Matrix, dense
from svrtune.errors import InputError, listing
from svrtune.table.dates import SERIAL_1970, Dates, are_serial_dates, days_of, read_dates
from svrtune.table.numbers import Numbers, certain, read_numbers
from svrtune.table.text import Cells, cells_of, distinct, floats, fold, is_text, whole


@dataclass(frozen=True)
class Conventions:
    """What settles cells that read two ways. None leaves it to the table."""

    decimal: str | None = None
    day_first: bool | None = None


class Column:
    def __init__(self, name: Any, cells: Cells, categorical: bool = False) -> None:
        coded = pa.types.is_dictionary(cells.type)
        self.name, self.categorical = name, categorical or coded
        self.cells = whole(cells.dictionary).take(cells.indices) if coded else cells
        self._spellings: tuple[Cells, Ints] | None = None
        self._numbers: Numbers | None = None

    @property
    def is_typed_date(self) -> bool:
        return bool(pa.types.is_timestamp(self.cells.type) or pa.types.is_date(self.cells.type))

    @cached_property
    def text(self) -> Cells:
        try:
            return self.cells if is_text(self.cells) else pc.cast(self.cells, pa.large_string())
        except pa.ArrowException:
            raise InputError(
                f"column {self.name!r} holds {self.cells.type}, not single values"
            ) from None

    def spellings(self) -> tuple[Cells, Ints]:
        self._spellings = self._spellings or distinct(self.text)
        return self._spellings

    @property
    def numbers(self) -> Numbers:
        # Not a cached_property, whose lock in Python 3.11 would let only one column be read at a
        # time.
        self._numbers = self._numbers or self._read_numbers()
        return self._numbers

    def _read_numbers(self) -> Numbers:
        kind = self.cells.type
        if pa.types.is_duration(kind):
            return certain(
                floats(pc.cast(pc.cast(self.cells, pa.duration("us"), safe=False), pa.int64()))
                / 3600e6
            )
        if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
            return certain(floats(self.cells))
        return read_numbers(self.text, self.spellings)

    @cached_property
    def dates(self) -> Dates:
        return read_dates(*self.spellings())


@dataclass(frozen=True)
class Table:
    """Either `columns`, or for numbers alone one `matrix`."""

    names: list[Any]
    columns: list[Column] | None = None
    matrix: Matrix = None
    named: bool = True
    source: str = "X"
    lines: Ints | None = None  # each row's number in its file
    conventions: Conventions = Conventions()
    witnesses: Sequence[Column] = ()  # all columns of the file: any of them may prove a convention
    origin: Sequence[Any] = ()  # the names of all those columns
    notes: list[str] = field(default_factory=list)  # what was passed over in reading

    def __len__(self) -> int:
        return int(self.matrix.shape[0]) if self.matrix is not None else len(self.column(0).cells)

    def column(self, j: int) -> Column:
        if self.columns is not None:
            return self.columns[j]
        return Column(self.names[j], cells_of(dense(self.matrix[:, [j]]).ravel()))

    def parse(self) -> None:
        """Read a long table's columns side by side, rather than one by one when first needed."""
        if self.columns and len(self) > 50_000:
            with ThreadPoolExecutor(pa.cpu_count()) as pool:
                list(pool.map(lambda column: column.numbers, self.columns))

    def select(self, places: Sequence[int]) -> "Table":
        if list(places) == list(range(len(self.names))):
            return self
        part = replace(
            self, names=[self.names[j] for j in places], origin=self.origin or self.names
        )
        if self.columns is not None:
            return replace(
                part, columns=[self.columns[j] for j in places], witnesses=self._witnesses
            )
        return replace(part, matrix=self.matrix[:, list(places)])

    def take(self, rows: Ints) -> "Table":
        part = replace(self, lines=rows if self.lines is None else self.lines[rows])
        if self.columns is None:
            return replace(part, matrix=self.matrix[rows])
        columns = [Column(c.name, c.cells.take(rows), c.categorical) for c in self.columns]
        return replace(part, columns=columns, witnesses=self._witnesses)

    def with_categories(self, places: Sequence[int]) -> "Table":
        """With these columns taken as categories, whatever they look like."""
        if not places:
            return self
        columns = [self.column(j) for j in range(len(self.names))]
        for j in places:
            columns[j] = Column(self.names[j], columns[j].cells, categorical=True)
        return replace(self, columns=columns, matrix=None)

    def padded(self, names: Sequence[str]) -> Matrix:
        """Columns of a sparse table, in which one that never occurs is all zero."""
        from scipy.sparse import csr_array, hstack

        place = {name: j for j, name in enumerate(self.names)}
        wider = hstack([self.matrix, csr_array((len(self), 1))], format="csr")
        return wider[:, [place.get(name, len(place)) for name in names]]

    @cached_property
    def _places(self) -> tuple[dict[str, list[int]], ...]:
        exact: dict[str, list[int]] = {}
        loose: dict[str, list[int]] = {}
        for j, name in enumerate(self.names):
            exact.setdefault(str(name), []).append(j)
            loose.setdefault(fold(name), []).append(j)
        return exact, loose

    def matching(self, name: Any) -> list[int]:
        """The columns of this name; case and stray spaces count only if they have to."""
        return self._places[0].get(str(name)) or self._places[1].get(fold(name), [])

    def find(self, names: Iterable[Any]) -> list[int]:
        found = [(name, self.matching(name)) for name in names]
        if missing := [name for name, places in found if not places]:
            known = [str(name) for name in self.names[:1000]]
            close = difflib.get_close_matches(str(missing[0]), known, 1, 0.7)
            hint = f"did you mean {close[0]!r}?" if close else f"it has {listing(self.names, 20)}"
            raise InputError(f"{self.source} has no column {listing(missing)}; {hint}")
        for name, places in found:
            if len(places) > 1:
                raise InputError(
                    f"{self.source} has {len(places)} columns named {name!r}; rename them"
                )
        return [places[0] for _, places in found]

    def row_number(self, i: int) -> int:
        return int(i if self.lines is None else self.lines[i])

    def error(self, j: int, rows: Bools | int, problem: str) -> InputError:
        """An error that names a column and quotes its cells."""
        places = [rows] if isinstance(rows, int) else np.flatnonzero(rows).tolist()
        text = self.column(j).text
        quoted = [
            f"{(text[i].as_py() or '')[:40]!r} in row {self.row_number(i)}" for i in places[:5]
        ]
        more = f" and {len(places) - 5:,} more" if len(places) > 5 else ""
        return InputError(
            f"{self.source}, column {self.names[j]!r}: {', '.join(quoted)}{more} {problem}"
        )

    @property
    def _witnesses(self) -> Sequence[Column]:
        return self.witnesses or self.columns or ()

    @cached_property
    def _proven(self) -> tuple[set[str], set[str]]:
        """The decimal and thousands marks that the columns of numbers prove."""
        texts = [column.numbers for column in self._witnesses if is_text(column.cells)]
        numeric = [numbers for numbers in texts if numbers.unreadable.mean() < 0.2]
        return {m for n in numeric for m in n.marks}, {
            m for n in numeric if n.marks for m in n.grouping
        }

    @property
    def has_decimal_commas(self) -> bool:
        return "," in self._proven[0]

    def decimal_mark(self, j: int, learnt: str | None = None) -> str | None:
        """The column's own proof, the user's word, the table's proof, or what a fit has learnt."""
        column = self.column(j)
        numbers = column.numbers
        if len(numbers.marks) == 1:
            return next(iter(numbers.marks))
        if self.conventions.decimal is not None:
            return self.conventions.decimal
        marks, grouping = self._proven
        sole = next(iter(marks)) if len(marks) == 1 else None
        if numbers.doubtful is None:
            return sole
        seen = "." if "." in column.text[numbers.doubtful].as_py() else ","
        if sole == "." or sole == seen or (sole == "," and "." in grouping | numbers.grouping):
            return sole
        if learnt is not None:
            return learnt
        # With no proof at all, a point is decimal, unless whole hundreds beside it say otherwise.
        if not marks and numbers.grouping == (set() if seen == "." else {","}):
            return "."
        raise self.error(
            j,
            numbers.doubtful,
            "may have a decimal mark or a thousands mark. Name the decimal mark with "
            "--decimal . or --decimal , (decimal= in Python)",
        )

    def numbers(self, j: int, learnt: str | None = None, advice: str = "") -> Floats:
        """NaN marks a gap. A cell that is neither a finite number nor a gap is an error."""
        numbers = self.column(j).numbers
        if numbers.unreadable.any():
            raise self.error(j, numbers.unreadable, f"cannot be read as a number{advice}")
        mark = None if numbers.doubtful is None else self.decimal_mark(j, learnt)
        values = numbers.readings[mark or "."]
        if np.isinf(values).any():
            raise self.error(j, np.isinf(values), "is infinity")
        return values

    def day_first(self, j: int, learnt: bool | None = None) -> bool | None:
        column = self.column(j)
        if column.is_typed_date:
            return None
        orders, doubtful = column.dates.orders, column.dates.doubtful
        if len(orders) == 1:
            return next(iter(orders))
        if orders:
            raise self.error(
                j, doubtful or 0, "is among dates of both orders, day first and month first"
            )
        if self.conventions.day_first is not None or doubtful is None:
            return self.conventions.day_first
        others = [c for c in self._witnesses if is_text(c.cells) and c.numbers.unreadable.any()]
        proven = {order for other in others for order in other.dates.orders}
        if len(proven) == 1 or learnt is not None:
            return proven.pop() if len(proven) == 1 else learnt
        raise self.error(
            j,
            doubtful,
            "may have the day or the month first. Say which with --day-first or --month-first "
            "(day_first= in Python)",
        )

    def days(self, j: int, learnt: bool | None = None) -> Floats:
        """Days since 1970. NaN marks a gap."""
        column = self.column(j)
        if column.is_typed_date:
            return days_of(column.cells)
        if not column.numbers.unreadable.any() and are_serial_dates(column.numbers.readings["."]):
            return column.numbers.readings["."] - SERIAL_1970
        days = column.dates.days(bool(self.day_first(j, learnt)))
        if (unreadable := np.isnan(days) & ~column.dates.gaps).any():
            raise self.error(j, unreadable, "cannot be read as a date")
        return days


def table_of_frame(frame: Any, conventions: Conventions, source: str = "X") -> Table:
    """A pandas or Polars DataFrame."""
    names = list(frame.columns)
    if hasattr(frame, "to_arrow"):
        cells = [whole(column) for column in frame.to_arrow().columns]
    elif all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in frame.dtypes):
        return Table(names, matrix=frame.to_numpy(np.float64), source=source)
    else:
        cells = [cells_of(_storable(series)) for _, series in frame.items()]
    columns = [Column(name, values) for name, values in zip(names, cells, strict=True)]
    return Table(names, columns, source=source, conventions=conventions)


def _storable(series: Any) -> Any:
    """pandas' own column types, in forms that pyarrow takes for what they mean."""
    kind = str(series.dtype)
    if kind.startswith("period"):
        return series.dt.to_timestamp()
    if kind == "category":
        return (
            series.cat.rename_categories(str) if series.cat.categories.dtype.kind == "O" else series
        )
    return series.sparse.to_dense() if kind.startswith("Sparse") else series
