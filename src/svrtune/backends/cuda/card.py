"""The card's share of one large fit or prediction: kernel values, and SMO on a working set."""

import contextlib
import threading
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from svrtune._utils.arrays import Floats, Singles, dense
from svrtune._utils.errors import InputError, needs_extra
from svrtune._utils.resources import Workers
from svrtune.kernels import gram
from svrtune.kernels.gram import Points
from svrtune.kernels.table import Kernel

with needs_extra("cuda"):
    from numba import cuda

    from svrtune.backends.cuda import programs

_TILE_BYTES = 2**28
LAUNCH_STEPS = 5000  # iterations between returns to Python, for Ctrl-C


class Card:
    def __init__(self, memory: int) -> None:
        self.xp: Any = np  # the simulator's kernels take NumPy arrays
        self.memory, self._lock = memory, threading.RLock()
        if programs.SIMULATED:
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

    def send(self, values: Any, dtype: Any = np.float64) -> programs.OnCard:
        return self.xp.array(np.ascontiguousarray(dense(values), dtype))

    def fetch(self, values: programs.OnCard) -> Floats:
        return np.asarray(values if self.xp is np else values.get())

    def tiles(
        self, kernel: Kernel, A: Points, B: Points, workers: Workers
    ) -> Iterator[tuple[slice, slice, programs.OnCard]]:
        """Kernel values in float64. Products in float32 or TF32 would lose small distances."""
        cells = min(_TILE_BYTES, self.memory // 16) // 8
        width = max(1, min(len(B), cells // max(A.X.shape[1], int(cells**0.5))))
        height = max(1, cells // max(width, A.X.shape[1]))
        for left in range(0, len(B), width):
            columns = slice(left, left + width)
            other, b2 = self.send(B.X[columns]), self.send(B.norms[columns])
            for top in range(0, len(A), height):
                workers.check()
                rows = slice(top, top + height)
                if gram.is_remote(kernel, B):  # rare, and only the CPU can take differences
                    yield rows, columns, self.send(gram.values(kernel, A[rows], B[columns]))
                    continue
                tile = self.send(A.X[rows]) @ other.T
                blocks = 1 if programs.SIMULATED else min(4096, tile.size // programs.THREADS + 1)
                programs.finish_tile[blocks, programs.THREADS](
                    tile, self.send(A.norms[rows]), b2, *kernel.formula
                )
                yield rows, columns, tile

    def weighted_sum(
        self, kernel: Kernel, A: Points, B: Points, coef: Floats, workers: Workers
    ) -> Floats:
        with self.in_use():
            out, factors = self.xp.zeros(len(A)), self.send(coef)
            for rows, columns, tile in self.tiles(kernel, A, B, workers):
                out[rows] += tile @ factors[columns]
            return self.fetch(out)

    def block(
        self,
        kernel: Kernel,
        points: Points,
        shift: float,
        scale: float,
        workers: Workers,
        out: programs.OnCard = None,
    ) -> programs.OnCard:
        with self.in_use():
            out = self.xp.empty((len(points), len(points)), np.float32) if out is None else out
            for rows, columns, tile in self.tiles(kernel, points, points, workers):
                tile -= shift
                tile /= scale
                out[rows, columns] = tile
            return out

    def descend(
        self,
        K: Singles,
        scale: float,
        r: Floats,
        beta: Floats,
        bound: Floats,
        epsilon: float,
        tol: float,
        most_steps: int,
    ) -> int:
        with self.in_use():
            state, taken = self.send(np.array([beta, r, bound])), self.xp.zeros(1)
            limit = min(most_steps, LAUNCH_STEPS)
            programs.descend_one[1, programs.THREADS](
                K, K.diagonal().copy(), scale, state, epsilon, tol, limit, taken
            )
            beta[:], r[:] = self.fetch(state[:2])
            return int(self.fetch(taken)[0])
