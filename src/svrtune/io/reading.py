"""From a file of any supported kind to tables. The content says what it is, never the name."""

import codecs
import contextlib
import gzip
import io
import shutil
import sys
import tempfile
import zlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import IO, cast

from svrtune.errors import InputError
from svrtune.io import formats
from svrtune.io.delimited import dialect_of, grid_of, record_end
from svrtune.io.files import PathLike
from svrtune.io.layout import body_of, check_widths, layout_of
from svrtune.io.limits import within
from svrtune.table.table import Column, Conventions, Table

CHUNK_BYTES = 2**24


@dataclass(frozen=True)
class ReadOptions:
    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    conventions: Conventions = Conventions()  # noqa: RUF009
    expected: Collection[str] = ()  # names that the header should have

    def expecting(self, names: Collection[str]) -> "ReadOptions":
        return replace(self, expected=names)


def _encoding(raw: bytes, source: str) -> str:
    import chardet

    found = chardet.detect(
        raw, max_bytes=len(raw) + 1, include_encodings=["utf-8", "utf-8-sig", "utf-16", "cp1252"]
    )
    if found["encoding"] is None:
        raise InputError(f"{source} is not a table: it is neither text, a workbook nor Parquet")
    return str(found["encoding"])


def _texts(
    stream: IO[bytes], source: str, encoding: str | None, size: int
) -> Iterator[tuple[bytes, bool]]:
    """Stretches of whole lines in UTF-8, each with whether it is the last."""
    raw, rest = stream.read(size), b""
    if not raw:
        raise InputError(f"{source} is empty")
    try:
        name = codecs.lookup(encoding or _encoding(raw, source)).name
        "".encode(name)  # refuses codecs that are not for text
    except LookupError as error:
        raise InputError(f"--encoding: {error}") from error
    decoder = codecs.getincrementaldecoder(name)()
    while raw:
        following = stream.read(size) if size > 0 else b""
        data = raw if name == "utf-8" else decoder.decode(raw, not following).encode()
        data = (rest + data).removeprefix(codecs.BOM_UTF8)
        # The last lines stay together, so that a total is seen with the rows above it.
        end = record_end(data, len(data) * 7 // 8) if following else len(data)
        within(source, "bytes", len(data))
        raw, rest = following, data[end:]
        if end:
            yield data[:end], not following


def _text_tables(
    texts: Iterator[tuple[bytes, bool]], source: str, options: ReadOptions
) -> Iterator[Table]:
    line, layout, dialect, libsvm = 1, None, None, None
    for text, last in texts:
        if libsvm is None:
            libsvm = formats.looks_like_libsvm(text)
        if libsvm:
            yield formats.read_libsvm(text, source, line)
            line += text.count(b"\n")
            continue
        if line == 1 and text.startswith(b"# "):
            text = text[2:]  # NumPy's way to write a header
        dialect = dialect or dialect_of(text, options.expected, options.separator)
        grid = grid_of(text, dialect, source, line, layout.width if layout else 0)
        may_be_short = dialect.separator != " "
        if layout is None:
            layout = layout_of(grid, options.expected, last, may_be_short)
            rows, notes = layout.rows, layout.notes
        else:
            notes = []
            rows = body_of(grid, grid.filled_rows(), layout.header, last, notes)
            check_widths(grid, rows, layout.width, may_be_short)
        line += len(grid.lines)
        if len(rows):
            cells = [grid.cells(j, rows) for j in layout.columns]
            columns = [Column(name, c) for name, c in zip(layout.names, cells, strict=True)]
            named, lines = layout.header is not None, grid.lines[rows]
            yield Table(layout.names, columns, named=named, source=source, lines=lines, notes=notes)


@contextlib.contextmanager
def _opened(path: PathLike) -> Iterator[IO[bytes]]:
    """A stream that can be rewound: a pipe is first copied to a temporary file."""
    with contextlib.ExitStack() as stack:
        stream: IO[bytes] = (
            sys.stdin.buffer if str(path) == "-" else stack.enter_context(open(path, "rb"))
        )
        if not stream.seekable():
            pipe, stream = stream, stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(pipe, stream)
        yield stream


def _start(stream: IO[bytes]) -> bytes:
    stream.seek(0)
    magic = stream.read(4)
    stream.seek(0)
    return magic


def _check_size(stream: IO[bytes], source: str) -> None:
    if not isinstance(stream, gzip.GzipFile):
        within(source, "bytes", stream.seek(0, io.SEEK_END))
        return
    while stream.read(2**20):  # a gzip file's stated size wraps around at 4 GB, so count
        within(source, "bytes", stream.tell())


def read_chunks(path: PathLike, options: ReadOptions, streaming: bool = True) -> Iterator[Table]:
    """Successive parts of a table; with `streaming`, of a size that does not grow with the file."""
    source = "standard input" if str(path) == "-" else str(path)
    with _opened(path) as stream:
        try:
            if _start(stream).startswith(b"\x1f\x8b"):
                stream = cast(IO[bytes], gzip.GzipFile(fileobj=stream))
            if not streaming:
                _check_size(stream, source)
            magic = _start(stream)
            tables: Iterator[Table]
            if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
                tables = iter(
                    [formats.read_workbook(stream, source, options.sheet, options.expected)]
                )
            elif options.sheet is not None:
                raise InputError(f"--sheet is for workbooks, and {source} is not one")
            elif magic == b"PAR1":
                tables = formats.read_parquet(stream, source, streaming)
            else:
                texts = _texts(stream, source, options.encoding, CHUNK_BYTES if streaming else -1)
                tables = _text_tables(texts, source, options)
            for table in tables:
                yield replace(table, conventions=options.conventions)
        except UnicodeError as error:
            raise InputError(
                f"{source} cannot be decoded ({error}); name its encoding with --encoding"
            ) from error
        except (gzip.BadGzipFile, zlib.error, EOFError) as error:
            raise InputError(f"{source} is a damaged gzip file: {error}") from error


def read_table(path: PathLike, options: ReadOptions) -> Table:
    for table in read_chunks(path, options, streaming=False):
        return table
    raise InputError(f"{path} is empty")
