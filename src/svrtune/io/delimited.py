"""Text whose fields are separated by commas, semicolons, tabs, bars or spaces."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from svrtune.errors import InputError
from svrtune.io.layout import Grid
from svrtune.io.limits import shape_within, within
from svrtune.table.numbers import LOOKS_NUMERIC
from svrtune.table.text import Cells, fold

_SAMPLE = 2**17
_RUN_OF_NUMBERS = re.compile(r"[-+\d.,eE]*\d\.?\s+[-+.\d][-+\d.,eE\s?]*")


@dataclass(frozen=True)
class Dialect:
    separator: str
    padded: bool = False  # spaces may come before an opening quote

    def records(self, text: str) -> list[list[str]]:
        spaces = self.separator == " "
        lines = io.StringIO(text, newline="")
        source = (line.replace("\t", " ").strip() for line in lines) if spaces else lines
        return list(
            csv.reader(source, delimiter=self.separator, skipinitialspace=spaces or self.padded)
        )


def _fitness(dialect: Dialect, sample: str) -> float:
    """High when lines have equally many fields, and those look like single numbers."""
    records = [record for record in dialect.records(sample) if any(record)]
    records = records[len(records) // 4 :]  # past any titles
    widths = Counter(len(record) for record in records if len(record) > 1)
    if 2 * widths.total() <= len(records):
        return 0.0
    cells = [cell.strip() for record in records for cell in record[:30] if cell.strip()] or [""]
    numbers = [LOOKS_NUMERIC.fullmatch(cell) is not None for cell in cells]
    runs = sum(
        not n and _RUN_OF_NUMBERS.fullmatch(c) is not None
        for c, n in zip(cells, numbers, strict=True)
    )
    quality = max(0.2 + (sum(numbers) - runs) / len(cells), 0.01)
    return max(widths.values()) / len(records) * quality * (0.4 if dialect.separator == " " else 1)


def dialect_of(data: bytes, expected: Collection[str], separator: str | None) -> Dialect:
    lines = [line.decode(errors="replace") for line in data[: 8 * _SAMPLE].splitlines()[:80]]
    if not separator and lines and (stated := re.fullmatch(r'"?sep=(.)"?\W*', lines[0])):
        separator = stated[1]  # Excel's own hint
    if (
        not separator
        and len(expected) == 1
        and lines
        and fold(lines[0].strip('"')) == fold(*expected)
    ):
        separator = "\x1f"  # a single column
    sample = "\n".join(line[:4000] for line in lines)
    dialects = [Dialect(s, f'{s} "' in sample) for s in separator or "\t;|, "]
    scores = [_fitness(dialect, sample) for dialect in dialects]
    return dialects[int(np.argmax(scores))] if separator or max(scores) else Dialect("\x1f")


def _by_record(data: bytes, dialect: Dialect, source: str, first_line: int) -> list[Cells]:
    """The general way, which copes with lines of any length."""
    within(source, "rows", data.count(b"\n"))
    within(source, "cells", data.count(dialect.separator.encode()))
    text = data.decode()
    try:
        records = dialect.records(text)
    except csv.Error as error:
        raise InputError(
            f"{source} has a quote that is never closed, or a huge cell: {error}"
        ) from error
    width = max(map(len, records), default=0)
    shape_within(source, len(records), width)
    if len(records) < text.count("\n"):  # some cell holds a line break
        for number, record in enumerate(records, first_line):
            if any(_swallowed_lines(cell, dialect, width) for cell in record if "\n" in cell):
                raise InputError(f"{source}, row {number} has a quote that is never closed")
    return [pa.array(column, pa.string()) for column in itertools.zip_longest(*records)]


def _swallowed_lines(cell: str, dialect: Dialect, width: int) -> bool:
    lines = cell.split("\n")[1:]
    return width > 1 and 2 * sum(
        line.count(dialect.separator) == width - 1 for line in lines
    ) >= len(lines)


def _at_once(data: bytes, span: slice, dialect: Dialect, width: int) -> list[Cells] | None:
    """The fast way, for a long stretch in which every line has `width` fields."""
    quotes = _quotes(data, span.start, span.stop)
    if dialect.padded or quotes % 2 or (dialect.separator == " " and quotes):
        return None
    if dialect.separator == " ":
        lines = pc.split_pattern(
            pa.array([data[span].rstrip().decode()], pa.large_string()), "\n"
        ).flatten()
        fields = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
        if not pc.all(pc.equal(pc.list_value_length(fields), width)).as_py():
            return None
        return [pc.cast(pc.list_element(fields, j), pa.string()) for j in range(width)]
    names = [str(j) for j in range(width)]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(pa.py_buffer(data)[span]),
            arrow_csv.ReadOptions(column_names=names, block_size=max(2**20, 2000 * width)),
            arrow_csv.ParseOptions(
                delimiter=dialect.separator, ignore_empty_lines=False, newlines_in_values=quotes > 0
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    return list(table.columns)


def _quotes(data: bytes, start: int, end: int) -> int:
    first = data.find(b'"', start, end)  # searching is many times faster than counting
    return 0 if first < 0 else data.count(b'"', first, data.rfind(b'"', first, end) + 1)


def record_end(data: bytes, near: int) -> int:
    """The end of the last whole line before `near`, outside quotes; 0 if there is none."""
    end = first = data.rfind(b"\n", 0, near)
    quotes = _quotes(data, 0, max(end, 0))
    for _ in range(200):
        if end < 0 or quotes % 2 == 0:
            return end + 1
        end, later = data.rfind(b"\n", 0, end), end
        quotes -= _quotes(data, max(end, 0), later)
    return first + 1  # a stray quote, such as an inch sign


def grid_of(
    data: bytes, dialect: Dialect, source: str, first_line: int = 1, least: int = 0
) -> Grid:
    """Titles and notes, with their odd widths, are at the ends; the middle can go the fast way."""
    ends = max(2**13, sum(map(len, data[: 8 * _SAMPLE].split(b"\n", 80)[:80])) + 80)
    head = record_end(data, ends) if len(data) > max(4 * ends, _SAMPLE) else 0
    parts = [_by_record(data[: head or None], dialect, source, first_line)]
    if head:
        width = sum(column[-1].is_valid for column in parts[0]) if parts[0] else 0
        if len(data) > 2**27:  # a smaller file is cheaper to read than to count
            shape_within(source, data.count(b"\n"), width)
        tail = max(head, record_end(data, len(data) - ends // 2))
        middle = _at_once(data, slice(head, tail), dialect, width) if width else None
        parts += [] if middle is None else [middle]
        line = first_line + sum(len(part[0]) for part in parts if part)
        parts.append(_by_record(data[head if middle is None else tail :], dialect, source, line))
    parts = [part for part in parts if part]
    shape_within(source, sum(len(part[0]) for part in parts), max(map(len, parts), default=0))
    columns = []
    for j in range(max([least, *map(len, parts)]) if parts else 0):
        pieces = [
            part[j] if j < len(part) else pa.nulls(len(part[0]), pa.string()) for part in parts
        ]
        chunks = [chunk for piece in pieces for chunk in getattr(piece, "chunks", [piece])]
        columns.append(pa.chunked_array(chunks, pa.string()) if len(chunks) > 1 else chunks[0])
    return Grid(columns, first_line + np.arange(len(columns[0]) if columns else 0), source)
