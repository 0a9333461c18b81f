"""The GPU: its memory, and moving arrays to it and back."""

import contextlib
import threading
import warnings
import weakref
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np

from svrtune._utils.arrays import Array, dense
from svrtune._utils.errors import InputError, needs_extra

with needs_extra("cuda"):
    from numba import config
    from numba import cuda as cuda

OnGpu = Any  # an array in the GPU's memory

SIMULATED = bool(config.ENABLE_CUDASIM)


class Gpu:
    def __init__(self, memory: int) -> None:
        self.xp: Any = np  # the simulator's kernels take NumPy arrays
        self.memory, self._lock = memory, threading.RLock()
        self._kept = weakref.WeakKeyDictionary[object, dict[Hashable, OnGpu]]()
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

    @property
    def keeps(self) -> int:
        """Bytes that may stay on the card from one call to the next."""
        return self.memory // 4

    def kept(self, owner: object, key: Hashable, size: int, make: Callable[[], OnGpu]) -> OnGpu:
        """An array of `size` bytes that stays while its owner lives and there is room."""
        if key not in self._kept.get(owner, ()):
            held = sum(array.nbytes for some in self._kept.values() for array in some.values())
            if held + size > self.keeps:
                self._kept.clear()
            array = make()
            self._kept.setdefault(owner, {})[key] = array
        return self._kept[owner][key]

    def send(self, values: Any, dtype: Any = np.float64) -> OnGpu:
        array = np.ascontiguousarray(dense(values), dtype)
        if SIMULATED:
            return array.copy()
        # CuPy's own conversion first copies to pinned memory, which is slow to get.
        sent = self.xp.empty(array.shape, dtype)
        sent.set(array)
        return sent

    def fetch(self, values: OnGpu) -> Array:
        return np.asarray(values if SIMULATED else values.get())
