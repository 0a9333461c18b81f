"""Printing text that may come from a user's file."""

import contextlib
import json
import math
import re
import sys
from collections.abc import Iterator
from typing import Any

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def _printable(text: str, encoding: str | None) -> str:
    """Escape codes in a column's name must not reach the terminal."""
    text = _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)
    return text.encode(encoding or "utf-8", "backslashreplace").decode(encoding or "utf-8")


def say(text: str) -> None:
    print(_printable(text, sys.stdout.encoding))


def note(text: str) -> None:
    print(_printable(text, sys.stderr.encoding), file=sys.stderr)


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def say_json(value: Any) -> None:
    """Strict JSON, which has null but no NaN."""
    print(json.dumps(_finite(value), indent=2))


@contextlib.contextmanager
def announcing_compilation() -> Iterator[None]:
    from svrtune._utils.jit import on_first_compile

    message = "Compiling the solver for this machine. This takes some seconds, and happens once."
    with on_first_compile(lambda: note(message)):
        yield
