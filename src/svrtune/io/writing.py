"""Writing a table, part by part, in the format that the file's ending names."""

import contextlib
import csv
import gzip
import io
import math
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from svrtune.errors import InputError, listing
from svrtune.io.files import whole_file
from svrtune.table.numbers import LOOKS_NUMERIC
from svrtune.table.text import Cells, as_text, floats, is_text, matches

Part = tuple[list[str], list[Cells]]  # names and columns

# Text that becomes a number and back without change: no leading zero, at most 15 digits.
_PLAIN_NUMBER = r"^-?(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:[eE][-+]?\d\d?)?$"
_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_TEXT = 1_048_576, 16_384, 32_767


def _text(cells: Cells) -> Cells:
    try:
        return pc.cast(cells, pa.large_string())
    except pa.ArrowException:  # lists and the like, from Parquet
        return pa.array(map(as_text, cells.to_pylist()), pa.large_string())


def _defused(cells: Cells) -> Cells:
    """With an apostrophe before any text that a spreadsheet would run as a formula."""
    suspects = cells.filter(matches(cells, r"^[\s]*[-=+@]|^[\t\r]"))
    suspects = pc.unique(
        suspects.filter(~matches(suspects, r"^\s*[-+][\d.,]+(?:[eE][-+]?\d+)?$|^-+$"))
    )
    risky = [text for text in suspects.to_pylist() if not LOOKS_NUMERIC.fullmatch(text.strip())]
    if not risky:
        return cells
    return pc.if_else(
        pc.is_in(cells, pa.array(risky, cells.type)), pc.utf8_replace_slice(cells, 0, 0, "'"), cells
    )


def _write_text(parts: Iterable[Part], file: IO[bytes], separator: str) -> None:
    for number, (names, columns) in enumerate(parts):
        if number == 0:
            header = io.StringIO()
            csv.writer(header, delimiter=separator, lineterminator="\n").writerow(
                _defused(pa.array(names)).to_pylist()
            )
            file.write(header.getvalue().encode())
        texts = [_text(cells) for cells in columns]
        texts = [
            _defused(t) if not pa.types.is_floating(c.type) else t
            for c, t in zip(columns, texts, strict=True)
        ]
        table = pa.table(texts, names=[str(j) for j in range(len(texts))])
        # Arrow quotes either all text or none, and refuses "none" when a cell needs it.
        for quoting in ("none", "needed"):
            with contextlib.suppress(pa.ArrowInvalid):
                buffer = pa.BufferOutputStream()
                options = arrow_csv.WriteOptions(
                    include_header=False, delimiter=separator, quoting_style=quoting
                )
                arrow_csv.write_csv(table, buffer, options)
                break
        file.write(buffer.getvalue())


def _write_parquet(parts: Iterable[Part], path: Path) -> None:
    from pyarrow import parquet

    with contextlib.ExitStack() as stack:
        writer, numeric = None, []
        for names, columns in parts:
            plain = [
                is_text(c)
                and c.null_count < len(c)
                and bool(matches(c.fill_null(""), f"{_PLAIN_NUMBER}|^$").all())
                for c in columns
            ]
            numeric = numeric if writer else plain
            if changed := [
                name
                for name, was, now in zip(names, numeric, plain, strict=True)
                if was and not now
            ]:
                raise InputError(
                    f"column {changed[0]!r} turns from numbers to text, which Parquet cannot "
                    f"hold; write CSV"
                )
            columns = [
                floats(pc.if_else(pc.equal(c, ""), None, c)) if n else c
                for c, n in zip(columns, numeric, strict=True)
            ]
            table = pa.table(columns, names=names)
            writer = writer or stack.enter_context(parquet.ParquetWriter(path, table.schema))
            writer.write_table(table)


def _excel_values(cells: Cells) -> list[Any]:
    if is_text(cells):
        plain = matches(cells, _PLAIN_NUMBER)
        return [
            float(v) if number else v for v, number in zip(cells.to_pylist(), plain, strict=True)
        ]
    if pa.types.is_nested(cells.type) or pa.types.is_binary(cells.type):
        return list(_text(cells).to_pylist())
    # Excel has no infinity, and would round a long id.
    return [
        str(v)
        if isinstance(v, float | int)
        and (not math.isfinite(v) or (isinstance(v, int) and abs(v) >= 10**15))
        else v
        for v in cells.to_pylist()
    ]


def _write_excel(parts: Iterable[Part], path: Path) -> None:
    import xlsxwriter

    options = {
        "constant_memory": True,
        "remove_timezone": True,
        "default_date_format": "yyyy-mm-dd",
    }
    with xlsxwriter.Workbook(str(path), options) as book:
        sheet, row = book.add_worksheet(), 0
        timed = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
        for names, columns in parts:
            if row + len(columns[0]) >= _EXCEL_ROWS or len(names) > _EXCEL_COLUMNS:
                raise InputError("the table is larger than an Excel sheet; write CSV or Parquet")
            records = zip(*map(_excel_values, columns), strict=True)
            for record in records if row else [names, *records]:
                for j, value in enumerate(record):
                    if not isinstance(value, str):
                        sheet.write(row, j, value, timed if hasattr(value, "hour") else None)
                    elif len(value) > _EXCEL_TEXT:
                        raise InputError(f"a cell of {names[j]!r} is too long for Excel; write CSV")
                    elif value:
                        sheet.write_string(row, j, value)  # typed, so never a formula or a link
                row += 1


def _text_writer(
    separator: str, opener: Callable[..., Any]
) -> Callable[[Iterable[Part], Path], None]:
    def write(parts: Iterable[Part], path: Path) -> None:
        with opener(path, "wb") as file:
            _write_text(parts, file, separator)

    return write


_WRITERS = {
    ".csv": _text_writer(",", open),
    ".tsv": _text_writer("\t", open),
    ".txt": _text_writer("\t", open),
    ".csv.gz": _text_writer(",", gzip.open),
    ".tsv.gz": _text_writer("\t", gzip.open),
    ".xlsx": _write_excel,
    ".parquet": _write_parquet,
}


def write_table(parts: Iterable[Part], path: Path | None) -> None:
    """No path, or "-", means CSV on standard output."""
    if path is None or str(path) == "-":
        _write_text(parts, sys.stdout.buffer, ",")
        sys.stdout.buffer.flush()
        return
    ending = next(
        (e for e in _WRITERS if path.name.lower().endswith(e)), None if path.suffix else ".csv"
    )
    if ending is None:
        raise InputError(f"cannot tell the format of {path}; end its name in {listing(_WRITERS)}")
    with whole_file(path) as temporary:
        _WRITERS[ending](parts, temporary)
