"""Compiling for the GPU, where the team of `team` is a thread block."""

import ast
import inspect
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba import float64, int32
from numba.core.dispatcher import Dispatcher

from svrtune._utils import team
from svrtune._utils.gpu import SIMULATED, cuda
from svrtune._utils.jit import cached

THREADS = 2 if SIMULATED else 512  # in a block; the simulator's are Python threads
_BLOCKS_AT_ONCE = 2  # on one processor, which limits a thread's registers
_LOWEST = np.int32(-(2**31))


class _SharedLoops(ast.NodeTransformer):
    """Turns `for k in own(n)` into a loop with a constant stride.

    Numba's `range` with a step divides, and checks the sign of every index, which doubles a loop's
    instructions. The mask shows the compiler that no index is negative.
    """

    def visit_For(self, node: ast.For) -> ast.AST | list[ast.stmt]:
        self.generic_visit(node)
        match node:
            case ast.For(ast.Name(k), ast.Call(ast.Name("own"), [count])):
                start, loop = ast.parse(
                    f"next_{k} = int(cuda.threadIdx.x) & {THREADS - 1}\n"
                    f"while next_{k} < {ast.unparse(count)}:\n"
                    f"    {k} = next_{k}\n"
                    f"    next_{k} += {THREADS}"
                ).body
                cast(ast.While, loop).body += node.body
                return [start, loop]
        return node


def _for_a_block(function: Any) -> Any:
    """A copy of a function that shares its loops, and calls the card's versions of others."""
    names = {**function.__globals__, "cuda": cuda}
    for name in function.__code__.co_names:
        if isinstance(names.get(name), Dispatcher):
            names[name] = from_cpu(names[name])
    tree = ast.parse(inspect.getsource(function))
    cast(ast.FunctionDef, tree.body[0]).decorator_list = []
    tree = ast.increment_lineno(_SharedLoops().visit(tree), function.__code__.co_firstlineno - 1)
    exec(compile(tree, function.__code__.co_filename, "exec"), names)
    return names[function.__name__]


def gpu_function[F](function: F, **options: Any) -> F:
    return cast(F, cuda.jit(device=True, **options)(_for_a_block(function)))


def gpu_program(function: Any) -> Any:
    """What CUDA calls a kernel."""
    options = {} if SIMULATED else {"launch_bounds": (THREADS, _BLOCKS_AT_ONCE)}
    return cached(cuda.jit, _for_a_block(function), **options)


def launch(program: Any, blocks: int, *arguments: Any) -> None:
    """Each block shares two integers, and after them a float for each thread."""
    program[blocks, THREADS, 0, 8 * (1 + THREADS)](*arguments)


@gpu_function
def leads() -> bool:
    return bool(cuda.threadIdx.x == 0)


@gpu_function
def wait() -> None:
    cuda.syncthreads()


@gpu_function
def assemble() -> None:
    """A program that works as a team starts with this."""
    if leads():
        cuda.shared.array(0, int32)[0] = _LOWEST
    wait()


@gpu_function
def everyone(condition: bool) -> bool:
    return bool(cuda.syncthreads_and(np.int32(condition)))


@gpu_function
def highest(value: np.int32) -> np.int32:
    slots = cuda.shared.array(0, int32)
    cuda.atomic.max(slots, 0, np.int32(value))
    wait()
    if leads():
        slots[0], slots[1] = _LOWEST, slots[0]
    wait()
    return np.int32(slots[1])


@gpu_function
def _combined(value: float, add: bool) -> float:
    """In a fixed order, so that rounding is the same in every run."""
    slots, t, step = cuda.shared.array(0, float64), 1 + cuda.threadIdx.x, THREADS // 2
    slots[t] = value
    while step:
        wait()
        if t <= step:
            slots[t] = slots[t] + slots[t + step] if add else max(slots[t], slots[t + step])
        step //= 2
    wait()
    value = slots[1]
    wait()
    return value


@gpu_function
def greatest(value: float) -> float:
    return _combined(value, False)


@gpu_function
def total(value: float) -> float:
    return _combined(value, True)


_COUNTERPARTS: dict[Callable[..., Any], Any] = {
    team.leads: leads,
    team.wait: wait,
    team.everyone: everyone,
    team.highest: highest,
    team.greatest: greatest,
    team.total: total,
}


def stand_in(compiled: Callable[..., Any], counterpart: Any) -> None:
    """Have the GPU call `counterpart` wherever the CPU calls `compiled`."""
    _COUNTERPARTS[compiled] = counterpart


def from_cpu[F](compiled: F, **options: Any) -> F:
    """The same source, and that of the functions it calls, compiled for the card."""
    original = cast(Any, compiled)
    if original not in _COUNTERPARTS:
        stand_in(original, gpu_function(original.py_func, **options))
    return cast(F, _COUNTERPARTS[original])
