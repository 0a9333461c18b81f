"""Errors that are the input's fault, so that the command line shows them without a traceback."""

import contextlib
from collections.abc import Iterable, Iterator


class InputError(ValueError):
    """A table, file or setting that cannot be used. The message names the cause."""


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
