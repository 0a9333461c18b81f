"""Errors that are the input's fault, so that the command line shows them without a traceback."""

from collections.abc import Iterable


class InputError(ValueError):
    """A table, file or setting that cannot be used. The message names the cause."""


def listing(items: Iterable[object], most: int = 8) -> str:
    """The first few items of a collection, for a message."""
    texts = [repr(item) if isinstance(item, str) else str(item) for item in items]
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more
