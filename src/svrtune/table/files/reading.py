"""From a file of any supported kind to tables. The content says what it is, never the name."""

import bz2
import contextlib
import gzip
import io
import lzma
import os
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import PurePosixPath
from typing import IO, Any

from svrtune._utils.errors import InputError, listing
from svrtune._utils.output import PathLike
from svrtune.table.files.limits import within
from svrtune.table.files.parquet import read_parquet
from svrtune.table.files.request import ReadOptions
from svrtune.table.files.scientific import read_matlab
from svrtune.table.files.text import read_text
from svrtune.table.files.workbook import read_workbook
from svrtune.table.lines import Account
from svrtune.table.table import Table

# Each signature is long enough that no header of a text file begins with it.
_PACKED: dict[bytes, tuple[str, Callable[..., Any]]] = {
    rb"\x1f\x8b": ("gzip", gzip.open),
    rb"BZh[1-9](1AY&SY|\x17rE8P)": ("bzip2", bz2.open),
    rb"\xfd7zXZ": ("xz", lzma.open),
}
_ZIP, _OLD_EXCEL = rb"PK\x03\x04", rb"\xd0\xcf\x11\xe0"
_PARQUET, _MATLAB = rb"PAR1[\x00-\x08\x0e-\x1f]", rb"(?s)MATLAB .{117}.[\x01\x02](IM|MI)"
_DAMAGE = (gzip.BadGzipFile, zlib.error, EOFError, lzma.LZMAError, zipfile.BadZipFile)


def _begins(stream: IO[bytes], signature: bytes) -> bool:
    start = stream.read(128)
    stream.seek(0)
    return re.match(signature, start) is not None


def _rewindable(path: PathLike, stack: contextlib.ExitStack) -> IO[bytes]:
    """Anything but a plain file is copied first, since some pipes only claim that they can seek."""
    stream = sys.stdin.buffer if str(path) == "-" else stack.enter_context(open(path, "rb"))  # noqa: SIM115
    if str(path) != "-" and os.path.isfile(path):
        return stream
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(stream, copy)
    copy.seek(0)
    return copy


def _member(stream: IO[bytes], source: str) -> IO[bytes] | None:
    """The one file in a zip archive, or None if the archive is a workbook."""
    archive = zipfile.ZipFile(stream)
    if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
        return None
    names = [
        name
        for name in archive.namelist()
        if not (name.endswith("/") or PurePosixPath(name).name.startswith("."))
    ]
    if len(names) != 1:
        raise InputError(f"{source} holds {listing(names) or 'no file'}; unpack the one to read")
    try:
        return archive.open(names[0])
    except (RuntimeError, NotImplementedError) as error:
        raise InputError(f"{source} cannot be unpacked: {error}") from error


def _check_size(stream: IO[bytes], source: str, packed: bool) -> None:
    while packed and stream.read(2**20):  # a gzip file's stated size wraps around at 4 GB, so count
        within(source, "bytes", stream.tell())
    within(source, "bytes", stream.seek(0, io.SEEK_END))
    stream.seek(0)


def _tables(
    stream: IO[bytes], source: str, options: ReadOptions, account: Account
) -> Iterable[Table | None]:
    if _begins(stream, _ZIP) or _begins(stream, _OLD_EXCEL):
        return [read_workbook(stream, source, options, account)]
    if options.sheet is not None:
        raise InputError(f"--sheet is for workbooks, and {source} is not one")
    parquet, matlab = _begins(stream, _PARQUET), _begins(stream, _MATLAB)
    if options.skip_lines and (parquet or matlab):
        raise InputError(f"--skip-lines is for text and workbooks, and {source} is neither")
    if parquet:
        return read_parquet(stream, source, options.predicting, account)
    if matlab:
        return [read_matlab(stream, source, options.expected, account)]
    return read_text(stream, source, options, account)


def read_parts(path: PathLike, options: ReadOptions, account: Account) -> Iterator[Table]:
    """Successive parts of a table: one, unless its rows are to be predicted."""
    source, packing = source_of(path), None
    with contextlib.ExitStack() as stack:
        stream = _rewindable(path, stack)
        try:
            for signature, (name, unpack) in _PACKED.items():
                if _begins(stream, signature):
                    packing, stream = name, stack.enter_context(unpack(stream))
            if _begins(stream, _ZIP):
                packing = "zip or workbook"
                member = _member(stream, source)
                stream.seek(0)
                stream = stream if member is None else stack.enter_context(member)
            if not options.predicting:
                _check_size(stream, source, packing is not None)
            for table in _tables(stream, source, options, account):
                if table is not None:
                    table = replace(table, conventions=options.conventions, account=account)
                    yield table.with_gaps(options.conventions.gaps)
        except UnicodeError as error:
            raise InputError(
                f"{source} cannot be decoded ({error}); name its encoding with --encoding"
            ) from error
        except (*_DAMAGE, OSError) as error:
            if packing is None or getattr(error, "errno", None):
                raise
            raise InputError(f"{source} is a damaged {packing} file: {error}") from error
    account.closed()


def source_of(path: PathLike) -> str:
    return "standard input" if str(path) == "-" else str(path)


def read_table(path: PathLike, options: ReadOptions) -> Table:
    if not (tables := list(read_parts(path, options, Account()))):
        raise InputError(f"{source_of(path)} is empty")
    return tables[0]
