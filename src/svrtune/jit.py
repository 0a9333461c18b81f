"""The one way this package compiles a function."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numba
from numba.core import event

F = TypeVar("F", bound=Callable[..., Any])

# Full fastmath would drop the meaning of infinity, which marks forbidden moves.
_FUSE = frozenset({"contract"})
_REORDER = _FUSE | {"reassoc", "nsz", "nnan"}


def _compile(function: F, flags: frozenset[str]) -> F:
    options: dict[str, Any] = {
        "nogil": True,
        "fastmath": set(flags),
        "error_model": "numpy",
        "no_cfunc_wrapper": True,
    }
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no writable cache folder anywhere: compile in each process
        return cast(F, numba.njit(**options)(function))


def jit(function: F) -> F:
    """Compile on first call, cache the result and release the GIL."""
    return _compile(function, _FUSE)


def jit_reduce(function: F) -> F:
    """Like `jit`, for input without NaN: sums and maxima may be reordered into vector code."""
    return _compile(function, _REORDER)


@contextlib.contextmanager
def on_first_compile(notify: Callable[[], None]) -> Iterator[None]:
    """Call `notify` once if any function in the block is not in the cache."""
    pending = [notify]

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            while pending:
                pending.pop()()

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
