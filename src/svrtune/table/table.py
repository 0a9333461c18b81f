"""Named columns. Files and DataFrames both become a `Table`."""

import difflib
import re
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from svrtune._utils.arrays import Bools, Ints, Matrix, dense
from svrtune._utils.errors import Advice, InputError, listing
from svrtune.table.column import Column
from svrtune.table.gap_codes import with_float32
from svrtune.table.labels import fold, name_key
from svrtune.table.lines import Account
from svrtune.table.text import cells_of, is_text

_LONG = 50_000  # rows, from which threads are worth starting
FEW_ODD = 0.2  # of the cells: so many unreadable ones are mistakes among numbers
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?")
_NO_HEADER = Advice(
    "Its columns have no names",
    "No line of it was taken for a header; see --skip-lines and --separator",
)


@dataclass(frozen=True)
class Conventions:
    """What settles cells that read two ways. None leaves it to the table."""

    decimal: str | None = None
    day_first: bool | None = None
    date_format: str | None = None
    gaps: tuple[str, ...] | None = None  # words and codes

    @property
    def gap_codes(self) -> list[float] | None:
        """None if the conventional ones are to be found, as when only words were named."""
        if self.gaps is None:
            return None
        codes = [float(text) for text in map(fold, self.gaps) if _NUMBER.fullmatch(text)]
        return with_float32(codes) if codes or not self.gaps else None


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
    headings: Sequence[str] = ()  # the names as the file spells them, if that differs
    separator: str = ""  # of a text file
    account: Account | None = None  # of the whole file's lines

    def __len__(self) -> int:
        return int(self.matrix.shape[0]) if self.matrix is not None else len(self.column(0).cells)

    def column(self, j: int) -> Column:
        if self.columns is not None:
            return self.columns[j]
        return Column(self.names[j], cells_of(dense(self.matrix[:, [j]]).ravel()))

    def parse(self) -> None:
        """Read a long table's columns side by side, rather than one by one when first needed."""
        if self.columns and len(self) > _LONG:
            with ThreadPoolExecutor(pa.cpu_count()) as pool:
                list(pool.map(lambda column: column.numbers, self.columns))

    def select(self, places: Sequence[int]) -> Table:
        if list(places) == list(range(len(self.names))):
            return self
        part = replace(
            self, names=[self.names[j] for j in places], origin=self.origin or self.names
        )
        if self.columns is not None:
            return replace(
                part, columns=[self.columns[j] for j in places], witnesses=self.all_columns
            )
        return replace(part, matrix=self.matrix[:, list(places)])

    def take(self, rows: Ints) -> Table:
        part = replace(self, lines=rows if self.lines is None else self.lines[rows])
        if self.columns is None:
            return replace(part, matrix=self.matrix[rows])
        columns = [column.take(rows) for column in self.columns]
        return replace(part, columns=columns, witnesses=self.all_columns)

    def with_categories(self, places: Sequence[int]) -> Table:
        """With these columns taken as categories, whatever they look like."""
        if not places:
            return self
        columns = [self.column(j) for j in range(len(self.names))]
        for j in places:
            columns[j] = replace(columns[j], categorical=True)
        return replace(self, columns=columns, matrix=None)

    def with_gaps(self, words: Iterable[str] | None) -> Table:
        """With a gap wherever text holds one of these words."""
        if not words or self.columns is None:
            return self
        folded = set(map(fold, words))
        return replace(self, columns=[column.with_gaps(folded) for column in self.columns])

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
            loose.setdefault(name_key(name), []).append(j)
        return exact, loose

    def matching(self, name: Any) -> list[int]:
        """The columns of this name; case and stray spaces count only if they have to."""
        return self._places[0].get(str(name)) or self._places[1].get(name_key(name), [])

    def find(self, names: Iterable[Any]) -> list[int]:
        found = [(name, self.matching(name)) for name in names]
        if missing := [name for name, places in found if not places]:
            known = [str(name) for name in self.names[:1000]]
            close = difflib.get_close_matches(str(missing[0]), known, 1, 0.7)
            hint = f"did you mean {close[0]!r}?" if close else f"it has {listing(self.names, 20)}"
            advice = None if self.named or self.columns is None else _NO_HEADER
            raise InputError(f"{self.source} has no column {listing(missing)}; {hint}", advice)
        for name, places in found:
            if len(places) > 1:
                raise InputError(
                    f"{self.source} has {len(places)} columns named {name!r}; rename them"
                )
        return [places[0] for _, places in found]

    def row_number(self, i: int) -> int:
        return int(i if self.lines is None else self.lines[i])

    def error(
        self, j: int, rows: Bools | int, problem: str, advice: Advice | None = None
    ) -> InputError:
        """An error that names a column and quotes its cells."""
        places = [rows] if isinstance(rows, int) else np.flatnonzero(rows).tolist()
        text = self.column(j).text
        quoted = [
            f"{(text[i].as_py() or '')[:40]!r} in row {self.row_number(i)}" for i in places[:5]
        ]
        more = f" and {len(places) - 5:,} more" if len(places) > 5 else ""
        return InputError(
            f"{self.source}, column {self.names[j]!r}: {', '.join(quoted)}{more} {problem}",
            advice,
        )

    @property
    def all_columns(self) -> Sequence[Column]:
        return self.witnesses or self.columns or ()

    @cached_property
    def proven_marks(self) -> tuple[set[str], set[str]]:
        """The decimal and thousands marks that the columns of numbers prove."""
        texts = [column.numbers for column in self.all_columns if is_text(column.cells)]
        proving = [n for n in texts if n.marks and n.unreadable.mean() < FEW_ODD]
        return {m for n in proving for m in n.marks}, {m for n in proving for m in n.grouping}
