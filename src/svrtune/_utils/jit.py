"""The one way this package compiles a function."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, cast

import numba
from llvmlite import ir
from numba.core import cgutils, event
from numba.extending import intrinsic

# Full fastmath would drop the meaning of infinity, which marks forbidden moves.
_FUSE = frozenset({"contract"})
_REORDER = _FUSE | {"reassoc", "nsz", "nnan"}


def cached[F: Callable[..., Any]](compiler: Callable[..., Any], function: F, **options: Any) -> F:
    try:
        return cast(F, compiler(cache=True, **options)(function))
    except RuntimeError:  # no writable cache folder anywhere: compile in each process
        return cast(F, compiler(**options)(function))


def _compile[F: Callable[..., Any]](function: F, flags: frozenset[str]) -> F:
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    return cached(numba.njit, function, fastmath=set(flags), **options)


def jit[F: Callable[..., Any]](function: F) -> F:
    """Compile on first call, cache the result and release the GIL.

    The function must not return an array. Numba runs Python code to hand one over, and a Ctrl-C
    that is waiting then turns into a SystemError.
    """
    return _compile(function, _FUSE)


def jit_reduce[F: Callable[..., Any]](function: F) -> F:
    """Like `jit`, for input without NaN: sums and maxima may be reordered into vector code."""
    return _compile(function, _REORDER)


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(context: Any, array: Any, index: Any) -> Any:
    """Ask for the memory at a flat index of an array, without waiting. Any index is safe."""

    def generate(target: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = target.make_array(array)(target, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])  # to read, and keep

    return numba.void(array, numba.intp), generate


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
