"""The GPU: its memory, moving arrays to it and back, and compiling for it."""

import contextlib
import threading
import types
import warnings
from collections.abc import Iterator
from typing import Any, TypeVar, cast

import numpy as np

from svrtune._utils.arrays import Floats, dense
from svrtune._utils.errors import InputError, needs_extra
from svrtune._utils.jit import cached

with needs_extra("cuda"):
    from numba import config, cuda

F = TypeVar("F")
OnGpu = Any  # an array in the GPU's memory

SIMULATED = bool(config.ENABLE_CUDASIM)
GROUP = 2 if SIMULATED else 16  # the simulator runs each thread as a Python thread
THREADS = GROUP * GROUP  # in a block


def gpu_function(function: F) -> F:
    return cast(F, cuda.jit(device=True)(function))


def gpu_program(function: Any) -> Any:
    """What CUDA calls a kernel."""
    return cached(cuda.jit, function)


def from_cpu(compiled: F) -> F:
    """The same source, and that of the functions it calls, compiled for the card."""
    source = cast(Any, compiled).py_func
    names = dict(source.__globals__)
    for name in source.__code__.co_names:
        if hasattr(names.get(name), "py_func"):
            names[name] = from_cpu(names[name])
    return cast(F, gpu_function(types.FunctionType(source.__code__, names, source.__name__)))


class Gpu:
    def __init__(self, memory: int) -> None:
        self.xp: Any = np  # the simulator's kernels take NumPy arrays
        self.memory, self._lock = memory, threading.RLock()
        if SIMULATED:
            return
        if not cuda.is_available():
            raise InputError(
                "the device 'cuda' needs an NVIDIA GPU with its driver and svrtune's cuda extra, "
                "and no usable GPU was found. Use 'cpu'"
            )
        with needs_extra("cuda"):
            import cupy
        self.xp = cupy
        warnings.filterwarnings("ignore", ".*Grid size")  # one block for one problem is meant
        free = cupy.cuda.runtime.memGetInfo()[0] + cupy.get_default_memory_pool().free_bytes()
        self.memory = min(memory, free * 3 // 4)

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        """One thread at a time, so that the memory budget holds."""
        try:
            with self._lock:
                yield
        except MemoryError as error:
            raise InputError(
                f"memory_limit must be lower: the GPU ran out of memory ({error})"
            ) from error

    def send(self, values: Any, dtype: Any = np.float64) -> OnGpu:
        return self.xp.array(np.ascontiguousarray(dense(values), dtype))

    def fetch(self, values: OnGpu) -> Floats:
        return np.asarray(values if self.xp is np else values.get())
