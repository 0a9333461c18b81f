"""ARFF and MATLAB files, which SciPy reads."""

import io
import math
import re
import zlib
from collections.abc import Collection
from typing import IO
from urllib.parse import quote, unquote

import numpy as np
import pyarrow as pa

from svrtune._utils.arrays import dense
from svrtune._utils.errors import InputError, listing
from svrtune.table.column import Column
from svrtune.table.files.limits import shape_within, within
from svrtune.table.lines import EMPTY, Account
from svrtune.table.table import Table
from svrtune.table.text import cells_of

# SciPy takes only ASCII labels that are all quoted or all not. Dates and their formats stay.
_PLAIN = re.compile(
    r"""['"](?!yy|dd|MM|\d+[-/]\d+[-/])((?<=')[^']+|(?<=")[^"]+)['"](?=\s|[,}]|$)|[^\x00-\x7f]|%"""
)
_MATRICES = re.compile(r"double|single|logical|sparse|u?int\d+")


def is_arff(lines: list[str]) -> bool:
    """`lines` are the file's first."""
    texts = (line.strip() for line in lines)
    return next((t for t in texts if t and t[0] != "%"), "").lower().startswith("@relation")


def read_arff(text: str, source: str, account: Account) -> Table:
    from scipy.io import arff

    lines = [line.strip() for line in io.StringIO(text, newline=None)]
    numbers, account.total = account.total + 1 + np.arange(len(lines)), account.total + len(lines)
    first = np.array([line[:1] for line in lines])
    for reason, rows in ((EMPTY, numbers[first == ""]), ("comments", numbers[first == "%"])):
        account.pass_over(reason, rows, len(rows))
    account.header, kept = int((first == "@").sum()), ~np.isin(first, ["", "%"])
    shape_within(source, len(lines), account.header)
    plain = [
        _PLAIN.sub(lambda m: quote(m[1] or m[0], ""), line)
        for line in np.array(lines, object)[kept]
    ]
    try:
        rows, facts = arff.loadarff(io.StringIO("\n".join(plain) + "\n"))
    except (arff.ArffError, ValueError, NotImplementedError, LookupError, StopIteration) as error:
        raise InputError(f"{source} cannot be read as ARFF ({error}); save it as CSV") from error
    numbers, account.data = numbers[kept & (first != "@")], len(rows)
    if len(rows) == 0 or len(rows) != len(numbers) or "relational" in facts.types():
        raise InputError(f"{source} cannot be read as ARFF: it is not a table of plain rows")
    for number, line in zip(numbers, plain[account.header :], strict=True):
        if line.count(",") >= len(facts.names()):
            raise InputError(f"{source}, row {number} has more fields than there are attributes")
    columns = []
    for name, kind in zip(facts.names(), facts.types(), strict=True):
        values = rows[name].astype("datetime64[s]") if kind == "date" else rows[name]
        if kind == "nominal":
            values = [None if label == b"?" else unquote(label) for label in values]
        columns.append(Column(unquote(name), cells_of(values), kind == "nominal", typed=True))
    return Table([column.name for column in columns], columns, source=source, lines=numbers)


def read_matlab(
    stream: IO[bytes], source: str, expected: Collection[str], account: Account
) -> Table:
    """One matrix is a table without a header. Of several, X gives the columns X1, X2 and so on."""
    from scipy.io import matlab

    try:
        shapes = {
            name: shape
            for name, shape, kind in matlab.whosmat(stream)
            if _MATRICES.fullmatch(kind) and len(shape) == 2 and math.prod(shape) > 1
        }
        within(source, "cells", sum(map(math.prod, shapes.values())))
        loaded = matlab.loadmat(stream, variable_names=list(shapes)) if shapes else {}
    except InputError:
        raise
    except NotImplementedError as error:
        raise InputError(f"{source} is of MATLAB's version 7.3; save it again with -v7") from error
    except (matlab.MatReadError, ValueError, TypeError, OSError, LookupError, zlib.error) as error:
        raise InputError(f"{source} cannot be read as a MATLAB file: {error}") from error
    parts = {name: dense(loaded[name]) for name in shapes}
    if len(parts) > 1:  # a vector may lie either way
        parts = {name: part.T if len(part) == 1 else part for name, part in parts.items()}
    if len({len(part) for part in parts.values()}) != 1 or any(
        map(np.iscomplexobj, parts.values())
    ):
        found = listing(f"{name} ({rows} × {width})" for name, (rows, width) in shapes.items())
        raise InputError(
            f"{source} must hold real matrices with equally many rows; it has {found or 'none'}"
        )
    names = [
        name if part.shape[1] == 1 else f"{name}{j + 1}"
        for name, part in parts.items()
        for j in range(part.shape[1])
    ]
    if not (named := len(parts) > 1 or bool(set(expected) & set(names))):
        names = [str(j + 1) for j in range(len(names))]
    matrix = np.hstack(list(parts.values()))
    shape_within(source, *matrix.shape)
    account.total = account.data = len(matrix)
    columns = [
        Column(name, pa.array(c), typed=True) for name, c in zip(names, matrix.T, strict=True)
    ]
    return Table(names, columns, named=named, source=source, lines=1 + np.arange(len(matrix)))
