"""Errors that are the input's fault, so that the command line shows them without a traceback."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple


class Advice(NamedTuple):
    """A way on, in the terms of each interface."""

    python: str
    command_line: str

    def to(self, command_line: bool) -> str:
        return self.command_line if command_line else self.python


class InputError(ValueError):
    """A table, file or setting that cannot be used. The message names the cause."""

    def __init__(self, cause: str, advice: Advice | None = None) -> None:
        super().__init__(cause if advice is None else f"{cause}. {advice.python}")
        self.on_command_line = cause if advice is None else f"{cause}. {advice.command_line}"


def listing(items: Iterable[object], most: int = 8) -> str:
    """The first few items of a collection, for a message."""
    texts = [repr(item) if isinstance(item, str) else str(item) for item in items]
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more


@contextlib.contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wraps the import of an optional package."""
    try:
        yield
    except ImportError as error:
        raise InputError(
            f"this needs svrtune's optional packages for {extra} ({error}); in svrtune's folder, "
            f'run: pip install ".[{extra}]"'
        ) from error
