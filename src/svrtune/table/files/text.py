"""Text files: delimited tables, and LIBSVM's format. Files of every size take the same path."""

import io
import itertools
import re
from collections.abc import Iterator
from typing import IO

import numpy as np

from svrtune._utils.errors import InputError
from svrtune.table.files import libsvm, scientific
from svrtune.table.files.body import Body, Grid, joined
from svrtune.table.files.cells import first_rows
from svrtune.table.files.dialects import dialect_of
from svrtune.table.files.header import find_top
from svrtune.table.files.limits import shape_within, within
from svrtune.table.files.records import SPACES, Records, split
from svrtune.table.files.request import ReadOptions
from svrtune.table.lines import Account
from svrtune.table.table import Table

BLOCK = 2**24  # characters
_FIRST_CHARACTERS = 2**21  # show what kind of table it is
_LONGEST_LINE = 2**28
_ASCII_TO_SPACES = b" " * 128 + bytes(range(128, 256))


def _encoding(stream: IO[bytes], source: str, account: Account) -> str:
    """Judged on the whole file. After its start, only the bytes beyond ASCII say anything."""
    import chardet

    start, runs = stream.read(2**12).rstrip(bytes(range(128, 256))), set[bytes]()
    stream.seek(0)
    while block := stream.read(BLOCK) + stream.readline(BLOCK):
        runs.update(() if block.isascii() else block.translate(_ASCII_TO_SPACES).split())
    stream.seek(0)
    evidence = b"\n".join([start, *sorted(runs), b""])
    choices = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]
    found = chardet.detect(evidence, max_bytes=len(evidence) + 1, include_encodings=choices)
    if (name := found["encoding"]) is None:
        raise InputError(
            f"{source} is not a table: it is neither text nor of a kind that svrtune reads"
        )
    if runs and not name.lower().startswith("utf"):
        account.assumptions.append(
            f"{source} is not UTF-8, and was read as {name}. If its letters come out wrong, name "
            "its encoding with --encoding."
        )
    return str(name)


def _blocks(text: IO[str], source: str) -> Iterator[tuple[bytes, bool]]:
    """Stretches of whole lines in UTF-8, each with whether it is the last."""

    def read() -> bytes:
        block, rest = text.read(BLOCK), text.readline(_LONGEST_LINE)
        if len(rest) == _LONGEST_LINE:
            raise InputError(f"{source} has a line of over {_LONGEST_LINE >> 20} MB")
        return (block + rest).encode()

    block = read().removeprefix("\ufeff".encode())
    if not block:
        raise InputError(f"{source} is empty")
    while block:
        following = read()
        yield block, not following
        block = following


def _grid(records: Records, width: int, first: int) -> Grid:
    separator = None if records.dialect.separator == SPACES else records.dialect.separator
    spanning = {
        place: [line.split(separator) for line in re.split(r"\r\n?|\n", text.rstrip("\r\n"))]
        for place, text in records.spanning.items()
    }
    columns, widths = records.columns(width)
    if len(columns[0]) != len(widths):
        raise RuntimeError("svrtune lost count of a file's rows, which is its fault")
    return Grid(
        columns, widths, first + np.arange(len(widths)), records.heights, records.last, spanning
    )


def _delimited(
    blocks: Iterator[tuple[bytes, bool]],
    lines: list[str],
    source: str,
    options: ReadOptions,
    account: Account,
) -> Iterator[Table | None]:
    dialect, first = dialect_of(lines, options.expected, options.separator), 1 + options.skip_lines
    body, grids, rows = None, [], 0
    for records, count in split(blocks, dialect, source, first):
        account.total += count
        if body is None:
            top = find_top(first_rows(records.rows()), options, source)
            body = Body(top, options, source, account, dialect.separator)
        held = len(records.texts) + (0 if options.predicting else rows)
        shape_within(source, held, body.top.width)
        grids.append(_grid(records, body.top.width, first + rows))
        rows += len(records.texts)
        if options.predicting:
            yield body.table(grids.pop())
    if body is not None and grids:
        yield body.table(joined(grids))


def read_text(
    stream: IO[bytes], source: str, options: ReadOptions, account: Account
) -> Iterator[Table | None]:
    try:
        text = io.TextIOWrapper(
            stream, options.encoding or _encoding(stream, source, account), newline=""
        )
    except LookupError as error:
        raise InputError(f"--encoding: {error}") from error
    account.total = sum(1 for _ in itertools.islice(iter(text.readline, ""), options.skip_lines))
    account.pass_over("skipped", 1 + np.arange(account.total), account.total)
    blocks = _blocks(text, source)
    start = next(blocks)
    blocks = itertools.chain([start], blocks)
    opening = io.TextIOWrapper(io.BytesIO(start[0]), "utf-8")
    first = opening.readlines(_FIRST_CHARACTERS)
    if scientific.is_arff(first):
        yield scientific.read_arff(b"".join(block for block, _ in blocks).decode(), source, account)
    elif libsvm.is_libsvm(first):
        parts = (block for block, _ in blocks)
        for part in parts if options.predicting else [b"".join(parts)]:
            within(source, "rows", part.count(b"\n"))
            yield libsvm.read_libsvm(part, source, account)
    else:
        yield from _delimited(blocks, first, source, options, account)
