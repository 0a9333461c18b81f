"""Numbers, text and tables, as C writes them."""

import math
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from svrtune._utils.arrays import Array, Matrix, dense, is_sparse
from svrtune._utils.errors import Advice, InputError

MOST_NUMBERS = 30_000_000  # 600 MB of source, for which a compiler needs gigabytes
_MOSTLY_ZERO = 0.5  # with a larger share of other values, their places cost about what they save
_TYPES = {
    "int8": "int_least8_t",
    "int16": "int_least16_t",
    "int32": "int_least32_t",
    "uint8": "unsigned char",
    "float64": "double",
}
# All but printable ASCII, and what would end a string, begin or end a comment, or be a trigraph.
_NOT_TEXT = re.compile(rb'[^ -~]|["\\]|(?<=/)\*|\*(?=/)|(?<=\?)\?')


def number(value: float) -> str:
    """With all its digits."""
    if math.isfinite(value):
        return repr(float(value))
    return "NAN" if math.isnan(value) else "INFINITY" if value > 0 else "-INFINITY"


def utf8(text: object) -> bytes:
    return str(text).encode("utf-8", "surrogatepass")


def quoted(text: object) -> str:
    """A string literal in ASCII, which is also safe inside a comment."""
    escaped = _NOT_TEXT.sub(lambda found: b"\\%03o" % found[0][0], utf8(text))
    return f'"{escaped.decode("ascii")}"'


def _literals(values: Array) -> list[str]:
    return list(map(number if values.dtype.kind == "f" else str, values.tolist()))


@dataclass(frozen=True)
class Table:
    name: str
    values: Array

    @property
    def type(self) -> str:
        return _TYPES[self.values.dtype.name]

    def lines(self) -> Iterator[str]:
        step = 4 if self.type == "double" else 14
        for first in range(0, len(self.values), step):
            yield ", ".join(_literals(self.values[first : first + step]))


@dataclass(frozen=True)
class Rows:
    """C expressions that walk row i of a matrix: its cells k, and each one's value and column."""

    first: str
    end: str
    value: str
    column: str
    skips_zeros: bool

    def loop(self, other: str, statement: str, start: int = 0) -> str:
        """`statement` sees a cell as v, and as z the same column of `other`, from `start` on."""
        column = f"{start} + {self.column}" if start else self.column
        body = f"const double v = {self.value}, z = {other}(r, {column});\n{statement}"
        return block(f"for (long k = {self.first}; k < {self.end}; k++)", body)


def block(head: str, body: str) -> str:
    return f"{head} {{\n{textwrap.indent(body, '    ')}\n}}"


class Tables:
    """The constant arrays of one file. Equal ones are written once."""

    def __init__(self) -> None:
        self._found: dict[tuple[str, bytes], Table] = {}
        self.size = 0

    def __iter__(self) -> Iterator[Table]:
        return iter(self._found.values())

    def _check_room(self, size: int) -> None:
        if self.size + size > MOST_NUMBERS:
            raise InputError(
                f"the model has more than {MOST_NUMBERS:,} numbers, the most that a C file holds",
                Advice(
                    "Fit with max_support_vectors=, or export to .onnx",
                    "Fit with --max-support-vectors, or export with --onnx",
                ),
            )

    def add(self, values: Array) -> str:
        """Returns the array's name."""
        key = values.dtype.name, values.tobytes()
        if key not in self._found:
            self._check_room(len(values))
            self._found[key] = Table(f"table{len(self._found)}", np.frombuffer(key[1], key[0]))
            self.size += len(values)
        return self._found[key].name

    def at(self, given: ArrayLike, index: str = "i") -> str:
        """An expression for one of the values, which needs no table if they follow a plain rule."""
        values = np.ravel(given)
        if len(values) == 0:  # C has no empty arrays
            return "0"
        if values.dtype.kind == "f":
            values = values.astype(np.float64, copy=False)
        elif np.array_equal(values, np.arange(len(values))):
            return index
        else:
            values = values.astype(np.min_scalar_type(-1 - int(values.max(initial=0))))
        if len(np.unique(values[:2])) == 1 and len(np.unique(values)) == 1:
            return _literals(values[:1])[0]
        return f"{self.add(values)}[{index}]"

    def rows(self, matrix: Matrix, may_skip_zeros: bool = True) -> Rows:
        size, width = math.prod(matrix.shape), matrix.shape[1]
        filled = matrix.nnz if is_sparse(matrix) else np.count_nonzero(matrix)
        if may_skip_zeros and filled < _MOSTLY_ZERO * size:
            from scipy.sparse import csr_array

            cells = csr_array(matrix)
            ends = self.at(cells.indptr), self.at(cells.indptr, "i + 1")
            return Rows(*ends, self.at(cells.data, "k"), self.at(cells.indices, "k"), True)
        self._check_room(size)  # before a sparse matrix is made dense
        ends = f"i * {width}", f"(i + 1) * {width}"
        return Rows(*ends, self.at(dense(matrix), "k"), f"k - i * {width}", False)
