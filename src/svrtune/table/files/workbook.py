"""Excel and OpenDocument workbooks."""

import re
import zipfile
from typing import IO, Any

import numpy as np
import pyarrow as pa

from svrtune._utils.arrays import Ints
from svrtune._utils.errors import InputError, listing
from svrtune.table.column import Column
from svrtune.table.files.body import Body, Grid
from svrtune.table.files.cells import first_rows
from svrtune.table.files.header import find_top
from svrtune.table.files.limits import shape_within, within
from svrtune.table.files.request import ReadOptions
from svrtune.table.labels import fold, name_key
from svrtune.table.lines import Account
from svrtune.table.table import Table
from svrtune.table.text import as_text, cells_of

Sheet = list[list[Any]]
_CLAIM = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>]*(?<!/)><(?!/c>)')
_HEADER_ROWS, _TRUSTED_CELLS = 100, 20_000_000


def _extent(places: list[tuple[bytes, bytes]]) -> tuple[int, int]:
    letters = max((column for column, _ in places), key=lambda c: (len(c), c), default=b"")
    width = sum((letter - 64) * 26**k for k, letter in enumerate(letters[::-1]))
    return max((int(row) for _, row in places), default=0), width


def _check_size(stream: IO[bytes], source: str) -> None:
    """A sheet is read as the rectangle around its values, so one far-off value can be huge."""
    with zipfile.ZipFile(stream) as archive:
        within(source, "bytes", sum(entry.file_size for entry in archive.infolist()))
        for name in archive.namelist():
            with archive.open(name) as member:
                block = member.read(4096)
                rows, width = _extent(_CLAIM.findall(block))
                if rows * width <= _TRUSTED_CELLS:
                    continue
                # The sheet's own claim also counts the cells that have nothing but a style.
                rows, width, more = 0, 0, True
                while more:
                    block = block[-4096:] + (more := member.read(2**22))  # type: ignore[assignment]
                    rows, width = np.maximum(
                        (rows, width), _extent(_FILLED_CELL.findall(block))
                    ).tolist()
                    shape_within(source, rows, width)


def _values(book: Any, name: str) -> Sheet:
    """A merged cell's value stands in each of its rows, and a number in each of its columns too."""
    from python_calamine import MergedCellsNotSupported

    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # in OpenDocument files
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    rows: Sheet = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        if top < len(rows) and left < len(rows[top]):
            value = rows[top][left]
            for row in rows[top : bottom + 1]:
                end = min(left if isinstance(value, str) else right, len(row) - 1) + 1
                row[left:end] = [value] * (end - left)
    return rows


def _chosen_sheet(book: Any, source: str, options: ReadOptions) -> Sheet:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    names, wanted = book.sheet_names, options.sheet
    if wanted is None:
        usual = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
        names = [each.name for each in book.sheets_metadata if (each.typ, each.visible) == usual]
    elif matching := [name for name in names if fold(name) == fold(wanted)]:
        names = matching[:1]
    elif wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        names = [names[int(wanted) - 1]]
    else:
        raise InputError(f"{source} has no sheet {wanted!r}; it has {listing(names)}")
    sheets = {name: _values(book, name) for name in names}
    sheets = {name: rows for name, rows in sheets.items() if any(c != "" for r in rows for c in r)}
    expected = set(map(name_key, options.expected))
    tops = {name: rows[options.skip_lines :][:_HEADER_ROWS] for name, rows in sheets.items()}
    holding = [n for n in tops if any(expected & set(map(name_key, row)) for row in tops[n])]
    if not sheets:
        raise InputError(f"{source} is empty")
    if len(names := holding or list(sheets)) > 1:
        raise InputError(
            f"{source} has several sheets with data: {listing(names)}; choose one with --sheet"
        )
    return sheets[names[0]]


def read_workbook(
    stream: IO[bytes], source: str, options: ReadOptions, account: Account
) -> Table | None:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if zipfile.is_zipfile(stream):
            _check_size(stream, source)
        stream.seek(0)
        rows = _chosen_sheet(CalamineWorkbook.from_filelike(stream), source, options)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{source} cannot be read as a workbook: {error}") from error
    account.total, numbers = len(rows), 1 + np.arange(len(rows))
    skipped, numbers = numbers[: options.skip_lines], numbers[options.skip_lines :]
    account.pass_over("skipped", skipped, len(skipped))
    rows = rows[len(skipped) :]
    top = find_top(first_rows(list(map(as_text, row)) for row in rows), options, source)
    values = list(zip(*rows, strict=True))
    text = [pa.array(map(as_text, column), pa.string()) for column in values]

    def column(name: str, j: int, places: Ints) -> Column:
        cells = [None if values[j][i] == "" else values[j][i] for i in places]
        if len({type(cell) for cell in cells if cell is not None} - {int}) <= 1:
            return Column(name, cells_of(cells), typed=True)
        given = [c if c is None else f"{c:.15g}" if isinstance(c, float) else str(c) for c in cells]
        return Column(name, text[j].take(places), as_given=pa.array(given, pa.string()))

    ones = np.ones(len(rows), np.intp)
    grid = Grid(text, top.width * ones, numbers, ones, last=True)
    return Body(top, options, source, account).table(grid, column)
