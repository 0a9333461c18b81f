"""From text to records, and from records to columns of cells. A record is one row's text.

A cell is quoted only if RFC 4180 would have it so: it opens with a quote, and its closing quote
stands before a separator or at the end of a line. Every other quote is a character of its cell.
pyarrow parses all records, once the few that are not plainly well formed have been rewritten.
"""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from svrtune._utils.arrays import Ints
from svrtune._utils.errors import InputError
from svrtune.table.files.limits import within
from svrtune.table.text import Cells, flags, matches

NO_SEPARATOR, SPACES = "\x1f", " "
LONGEST_CELL = 2**21  # bytes; a quote that is not closed within them opens no cell


def lines_of(data: bytes) -> tuple[Cells, Ints]:
    """Each line with its ending, and where each starts and the last one ends."""
    codes = np.frombuffer(data, np.uint8)
    ends = np.flatnonzero(codes == ord("\n"))
    if b"\r" in data:
        returns = np.flatnonzero(codes == ord("\r"))
        alone = returns[codes[np.minimum(returns + 1, len(data) - 1)] != ord("\n")]
        ends = np.union1d(ends, alone) if len(alone) else ends
    starts = np.concatenate([[0], ends + 1, [len(data)] * (data[-1:] not in b"\r\n")]).astype(
        np.int64
    )
    return pa.LargeStringArray.from_buffers(
        len(starts) - 1, *map(pa.py_buffer, (starts, data))
    ), starts


@dataclass(frozen=True)
class Dialect:
    separator: str  # SPACES stands for any run of spaces and tabs
    starts: tuple[int, ...] = ()  # of the columns, if they have fixed widths

    @property
    def delimiter(self) -> str:
        """What separates the cells of a record that is ready to parse."""
        return NO_SEPARATOR if self.separator == SPACES else self.separator

    @cached_property
    def _cell(self) -> re.Pattern[bytes]:
        between = r" \t" if self.separator == SPACES else re.escape(self.separator)
        pad = r"[ \t]*" if self.separator == SPACES else " *"
        end = r"\r\n?|\n|\Z"
        quoted = rf'{pad}"((?:[^"]++|"")*+)"' + ("" if self.separator == SPACES else pad)
        if self.separator == SPACES:
            return re.compile(
                rf"(?:{quoted}|{pad}([^ \t\r\n]*+))(?:{pad}(?:{end})|([ \t]))".encode()
            )
        return re.compile(rf"(?:{quoted}|([^{between}\r\n]*+))(?:{end}|({between}))".encode())

    def record_at(self, data: bytes, at: int, limit: int) -> tuple[list[str], int]:
        """The cells of the record that starts there, and where it ends."""
        cells = []
        while found := self._cell.match(data, at, limit):
            quoted, plain, separator = found.groups()
            cells.append((plain if quoted is None else quoted.replace(b'""', b'"')).decode())
            at = found.end()
            if separator is None:
                break
        return cells, at

    def cells(self, text: str) -> list[str]:
        data = text.encode()
        return self.record_at(data, 0, len(data))[0]

    def joined(self, cells: list[str]) -> str:
        return self.delimiter.join('"' + cell.replace('"', '""') + '"' for cell in cells) + "\n"

    def odd(self, lines: Cells) -> Ints:
        """The lines with a quote that pyarrow could misread, or that go on in the next."""
        if self.separator == SPACES or self.starts:
            return np.flatnonzero(flags(pc.match_substring(lines, '"')))
        between = rf"\x{ord(self.separator):02x}"
        cell = rf'(?:"(?:[^"]|"")*"| *(?:[^ "{between}][^{between}]*)?)'
        return np.flatnonzero(
            ~matches(lines.view(pa.large_binary()), rf"^{cell}(?:{between}{cell})*\r?\n?$")
        )

    def delimited(self, lines: Cells) -> Cells:
        """Lines without quotes, with the delimiter between their cells."""
        if self.separator != SPACES:
            return lines
        delimiter, end, nothing = (pa.scalar(text, lines.type) for text in (NO_SEPARATOR, "\n", ""))
        cells = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
        return pc.binary_join_element_wise(pc.binary_join(cells, delimiter), end, nothing)


@dataclass(frozen=True)
class Records:
    texts: Cells  # ready to parse, each with its line ending
    heights: Ints  # how many lines each was
    spanning: dict[int, str]  # those of several lines, as they were written
    dialect: Dialect
    last: bool  # whether the file ends with them

    def rows(self) -> Iterator[list[str]]:
        """One by one, for a look at the first few."""
        ready = Dialect(self.dialect.delimiter)
        return (ready.cells(text.as_py()) for text in self.texts)

    def columns(self, width: int) -> tuple[list[Cells], Ints]:
        """So many columns, and how many cells each record has; blank ones beyond do not count."""
        ragged: dict[str, None] = {}
        columns, widths = self._parsed(self.texts, width, ragged), np.full(len(self.texts), width)
        bare = pc.utf8_rtrim(self.texts, "\r\n") if ragged else None
        if bare is not None:
            mask = flags(pc.is_in(bare, pa.array(ragged, bare.type)))
            rows = list(map(Dialect(self.dialect.delimiter).cells, bare.filter(mask).to_pylist()))
            widths[mask] = [
                len(row) if any(map(str.strip, row[width:])) else min(len(row), width)
                for row in rows
            ]
            even = [self.dialect.joined([*row, *[""] * width][:width]) for row in rows]
            texts = pc.replace_with_mask(self.texts, mask, pa.array(even, bare.type))
            columns = self._parsed(texts, width, {})
        blank = pc.ascii_is_space(self.texts)
        if self.dialect.delimiter in f"\t{NO_SEPARATOR}":
            blank = pc.and_not(blank, pc.match_substring(self.texts, self.dialect.delimiter))
        widths[flags(blank)] = 0
        return columns, widths

    def _parsed(self, texts: Cells, width: int, ragged: dict[str, None]) -> list[Cells]:
        """Records of another width are skipped, and noted in `ragged`."""
        starts = np.frombuffer(texts.buffers()[1], np.int64)[texts.offset :][: len(texts) + 1]
        names = [str(j) for j in range(width)]
        size = max(2**20, 2000 * width, 2 * int(np.diff(starts).max()))
        table = csv.read_csv(
            pa.BufferReader(texts.buffers()[2][starts[0] : starts[-1]]),
            csv.ReadOptions(column_names=names, block_size=min(size, 2**31 - 1)),
            csv.ParseOptions(
                delimiter=self.dialect.delimiter,
                ignore_empty_lines=False,
                newlines_in_values=bool(self.spanning),
                invalid_row_handler=lambda row: ragged.setdefault(row.text) or "skip",
            ),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
        return list(table.columns)


def _cut(lines: Cells, starts: tuple[int, ...], source: str, first: int) -> Cells:
    """Lines of fixed widths as records. A comment is left whole."""
    lines, records = lines.to_pylist(), []
    for number, line in enumerate(lines, first):
        cells = [line[a:b].strip() for a, b in itertools.pairwise([0, *starts[1:], None])]
        if not line.strip() or line.startswith("#"):
            cells = [line.strip()]
        elif any(line[at - 1 : at].strip() and line[at : at + 1].strip() for at in starts[1:]):
            raise InputError(
                f"{source}, row {number} does not keep to the widths of the first rows"
            )
        records.append(Dialect(NO_SEPARATOR).joined(cells) if any(cells) else "\n")
    return pa.array(records, pa.large_string())


def split(
    blocks: Iterator[tuple[bytes, bool]], dialect: Dialect, source: str, first: int
) -> Iterator[tuple[Records, int]]:
    """From blocks of whole lines, the last one marked: records, and how many lines they took."""
    data = b""
    for block, last in blocks:
        data += block
        lines, starts = lines_of(data)
        within(source, "rows", len(lines))
        # A record is taken only when all that could belong to it is at hand.
        count = len(lines) if last else int(np.searchsorted(starts[1:], len(data) - LONGEST_CELL))
        if count == 0:
            continue
        heights, odd, spanning = np.ones(len(lines), np.intp), {}, {}
        for k in dialect.odd(lines[:count]).tolist() if b'"' in data and not dialect.starts else ():
            if heights[k]:
                limit = starts[
                    min(np.searchsorted(starts, starts[k + 1] + LONGEST_CELL), len(lines))
                ]
                cells, end = dialect.record_at(data, starts[k], limit)
                after, odd[k] = int(np.searchsorted(starts, end)), dialect.joined(cells)
                if after > k + 1:
                    heights[k], heights[k + 1 : after] = after - k, 0
                    spanning[k], count = data[starts[k] : end].decode(), max(count, after)
        texts = (
            _cut(lines[:count], dialect.starts, source, first)
            if dialect.starts
            else dialect.delimited(lines[:count])
        )
        if odd:
            mask = np.isin(np.arange(count), list(odd))
            texts = pc.replace_with_mask(texts, mask, pa.array(odd.values(), texts.type))
        kept = np.flatnonzero(heights[:count])
        places = np.searchsorted(kept, list(spanning)).tolist()
        texts = texts.take(kept) if spanning else texts
        spanning = dict(zip(places, spanning.values(), strict=True))
        yield Records(texts, heights[kept], spanning, dialect, last), count
        data, first = data[starts[count] :], first + count
