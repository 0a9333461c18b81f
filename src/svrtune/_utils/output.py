"""Writing a file whole or not at all, and never over an input."""

import contextlib
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from svrtune._utils.errors import InputError

PathLike = str | os.PathLike[str]
_unfinished: set[Path] = set()


def check_output(path: PathLike, *others: PathLike | None) -> None:
    """Refuse, before any work is done, a path that cannot be written or names another file."""
    path = Path(path)
    for other in (Path(other) for other in others if other is not None):
        same = path.exists() and other.exists() and path.samefile(other)
        if same or path.resolve() == other.resolve():
            raise InputError(f"writing {path} would overwrite {other}; choose another name")
    if path.is_dir():
        raise InputError(f"{path} is a folder; give a file name")
    if not path.resolve().parent.is_dir():
        raise InputError(f"cannot write {path}: the folder {path.parent} does not exist")
    if path.is_file() or not path.exists():
        try:
            tempfile.TemporaryFile(dir=path.resolve().parent).close()
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from error


def discard_unfinished() -> None:
    """Remove all that is half written, for a program that is about to be ended."""
    for path in list(_unfinished):
        _remove(path)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    with contextlib.suppress(OSError):
        path.unlink()


@contextlib.contextmanager
def _temporary(path: Path) -> Iterator[Path]:
    _unfinished.add(path)  # before it exists, so that no moment is left uncovered
    try:
        yield path
    finally:
        _remove(path)
        _unfinished.discard(path)


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    with _temporary(Path(tempfile.gettempdir(), f"svrtune-{secrets.token_hex(8)}")) as folder:
        folder.mkdir(0o700)
        yield folder


@contextlib.contextmanager
def whole_file(path: PathLike) -> Iterator[Path]:
    """A temporary path to write to, which replaces `path` only if the block succeeds."""
    check_output(path)
    if Path(path).exists() and not Path(path).is_file():  # a pipe or a device cannot be replaced
        yield Path(path)
        return
    final = Path(path).resolve()
    with _temporary(final.with_name(f".{secrets.token_hex(4)}-{final.name[-200:]}")) as temporary:
        try:
            temporary.touch(exist_ok=False)
            if final.exists():
                shutil.copymode(final, temporary)
            yield temporary
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
            temporary.replace(final)
        except OSError as error:
            if error.filename not in (None, str(temporary)):
                raise
            raise OSError(error.errno, error.strerror or str(error), str(path)) from error
