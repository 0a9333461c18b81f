"""Kernel values on the GPU, from the CPU's own formulas."""

from collections.abc import Iterator

import numpy as np
from numba import cuda

from svrtune._utils.arrays import Floats
from svrtune._utils.gpu import SIMULATED, THREADS, Gpu, OnGpu, from_cpu, gpu_program
from svrtune._utils.resources import Resources
from svrtune.kernels import table
from svrtune.kernels.points import Points
from svrtune.kernels.table import Kernel

_TILE_BYTES = 2**28
_MOST_BLOCKS = 4096  # enough to fill any card; each thread then takes several cells
_evaluate = from_cpu(table.evaluate)


@gpu_program
def finish_tile(
    tile: OnGpu, a2: OnGpu, b2: OnGpu, kind: int, gamma: float, coef0: float, degree: int
) -> None:
    """Dot products to kernel values, in place."""
    for cell in range(cuda.grid(1), tile.size, cuda.gridsize(1)):
        i, j = cell // tile.shape[1], cell % tile.shape[1]
        _evaluate(tile[i, j : j + 1], a2[i], b2[j : j + 1], kind, gamma, coef0, degree)


def _tiles(
    kernel: Kernel, A: Points, B: Points, gpu: Gpu, resources: Resources
) -> Iterator[tuple[slice, slice, OnGpu]]:
    """Kernel values in float64. Products in float32 or TF32 would lose small distances."""
    cells = min(_TILE_BYTES, gpu.memory // 16) // 8
    width = max(1, min(len(B), cells // max(A.X.shape[1], int(cells**0.5))))
    height = max(1, cells // max(width, A.X.shape[1]))
    for left in range(0, len(B), width):
        columns = slice(left, left + width)
        other, b2 = gpu.send(B.X[columns]), gpu.send(B.norms[columns])
        for top in range(0, len(A), height):
            resources.check()
            rows = slice(top, top + height)
            tile = gpu.send(A.X[rows]) @ other.T
            blocks = 1 if SIMULATED else min(_MOST_BLOCKS, tile.size // THREADS + 1)
            finish_tile[blocks, THREADS](tile, gpu.send(A.norms[rows]), b2, *kernel.formula)
            yield rows, columns, tile


def weighted_sum(
    kernel: Kernel, A: Points, B: Points, coef: Floats, resources: Resources
) -> Floats:
    gpu = resources.gpu
    assert gpu is not None
    with gpu.in_use():
        out, factors = gpu.xp.zeros(len(A)), gpu.send(coef)
        for rows, columns, tile in _tiles(kernel, A, B, gpu, resources):
            out[rows] += tile @ factors[columns]
        return gpu.fetch(out)


def block(
    kernel: Kernel,
    points: Points,
    shift: float,
    scale: float,
    resources: Resources,
    out: OnGpu = None,
) -> OnGpu:
    gpu = resources.gpu
    assert gpu is not None
    with gpu.in_use():
        out = gpu.xp.empty((len(points), len(points)), np.float32) if out is None else out
        for rows, columns, tile in _tiles(kernel, points, points, gpu, resources):
            tile -= shift
            tile /= scale
            out[rows, columns] = tile
        return out
