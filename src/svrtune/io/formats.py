"""Excel, Parquet and LIBSVM files."""

import io
import re
import zipfile
from collections.abc import Collection, Iterator
from typing import IO

import numpy as np
import pyarrow as pa

from svrtune.errors import InputError, listing
from svrtune.io.layout import Grid, layout_of
from svrtune.io.limits import shape_within, within
from svrtune.table.table import Column, Table
from svrtune.table.text import as_text, cells_of, fold, whole

_PAIRS = re.compile(r"[-+.\deE]+(?:\s+qid:\d+)?((?:\s+\d+:\S+)*)")
LIBSVM_TARGET = "target"


def _check_workbook(stream: IO[bytes], source: str) -> None:
    """A sheet is read as the full rectangle that it claims, so one far-off cell can be huge."""
    with zipfile.ZipFile(stream) as archive:
        within(source, "bytes", sum(entry.file_size for entry in archive.infolist()))
        for name in archive.namelist():
            with archive.open(name) as member:
                claim = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', member.read(4096))
            if claim:
                width = sum((letter - 64) * 26**k for k, letter in enumerate(claim[1][::-1]))
                shape_within(source, int(claim[2]), width)


def read_workbook(
    stream: IO[bytes], source: str, sheet: str | None, expected: Collection[str]
) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if zipfile.is_zipfile(stream):
            _check_workbook(stream, source)
        stream.seek(0)
        book = CalamineWorkbook.from_filelike(stream)
        names = book.sheet_names
        if sheet is not None:
            matching = [name for name in names if fold(name) == fold(sheet)]
            if not matching and not (sheet.isdigit() and 1 <= int(sheet) <= len(names)):
                raise InputError(f"{source} has no sheet {sheet!r}; it has {listing(names)}")
            names = matching[:1] or [names[int(sheet) - 1]]
        sheets = {
            name: book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in names
        }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{source} cannot be read as a workbook: {error}") from error
    sheets = {
        name: rows for name, rows in sheets.items() if any(c != "" for row in rows for c in row)
    }
    wanted = {fold(name) for name in expected}
    holding = [
        n for n, rows in sheets.items() if any(wanted & set(map(fold, row)) for row in rows[:60])
    ]
    if len(holding or sheets) != 1:
        raise InputError(
            f"{source} has several sheets with data: {listing(holding or sheets)}; choose one "
            f"with --sheet"
            if sheets
            else f"{source} is empty"
        )
    values = list(zip(*sheets[next(iter(holding or sheets))], strict=True))
    text = [pa.array(map(as_text, column), pa.string()) for column in values]
    grid = Grid(text, 1 + np.arange(len(text[0])), source)
    layout = layout_of(grid, expected, last=True)
    columns = []
    for name, j in zip(layout.names, layout.columns, strict=True):
        cells = [None if values[j][i] == "" else values[j][i] for i in layout.rows]
        mixed = len({type(cell) for cell in cells if cell is not None} - {int}) > 1
        columns.append(Column(name, text[j].take(layout.rows) if mixed else cells_of(cells)))
    lines, named = grid.lines[layout.rows], layout.header is not None
    return Table(layout.names, columns, named=named, source=source, lines=lines, notes=layout.notes)


def read_parquet(stream: IO[bytes], source: str, streaming: bool) -> Iterator[Table]:
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(stream)
        facts, first = file.metadata, 1
        if facts.num_rows == 0:
            raise InputError(f"{source} has no rows")
        shape_within(source, 0 if streaming else facts.num_rows, facts.num_columns)
        if not streaming:
            within(
                source,
                "bytes",
                sum(facts.row_group(k).total_byte_size for k in range(facts.num_row_groups)),
            )
        size = max(1, 2**22 // facts.num_columns)
        for part in file.iter_batches(size) if streaming else [file.read()]:
            cells = [whole(column) for column in part.columns]
            columns = [Column(name, c) for name, c in zip(part.column_names, cells, strict=True)]
            yield Table(
                part.column_names, columns, source=source, lines=first + np.arange(len(part))
            )
            first += len(part)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{source} cannot be read as Parquet: {error}") from error


def looks_like_libsvm(data: bytes) -> bool:
    starts = [
        line[:2000].rpartition(b" ")[0] if len(line) > 2000 else line
        for line in data[: 2**20].splitlines()[:20]
    ]
    lines = [line.decode(errors="replace").partition("#")[0].strip() for line in starts]
    found = [
        _PAIRS.fullmatch(line)
        for line in lines[: -1 if len(data) > 2**20 else None] or lines
        if line
    ]
    return all(found) and any(match and match[1] for match in found)


def read_libsvm(data: bytes, source: str, first_line: int) -> Table:
    """Columns are named by their indices, after the label, which is named "target"."""
    from scipy.sparse import csr_array, hstack
    from sklearn.datasets import load_svmlight_file

    within(source, "rows", data.count(b"\n"))
    try:
        X, y = load_svmlight_file(io.BytesIO(data), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise InputError(f"{source} cannot be read as a LIBSVM file: {error}") from error
    within(source, "sparse columns", X.shape[1])
    if not np.isfinite(X.data).all():
        at = int(np.argmin(np.isfinite(X.data)))
        row = first_line + int(X.tocoo().row[at])
        raise InputError(
            f"{source}, row {row}, index {X.indices[at]}: {X.data[at]} is not a finite number"
        )
    first = 0 if (X.indices == 0).any() else 1
    names = [LIBSVM_TARGET, *map(str, range(first, X.shape[1]))]
    matrix = hstack([csr_array(y[:, None]), csr_array(X[:, first:])], format="csr")
    return Table(
        names, matrix=matrix, named=False, source=source, lines=first_line + np.arange(len(y))
    )
