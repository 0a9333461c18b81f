"""Kernel values on the GPU, from the CPU's own formulas.

They are worked out in float64: products in float32 or TF32 would lose small distances. Arrays of
points here hold one in each column, so that neighbouring threads read neighbouring values.
"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from svrtune._utils.arrays import Floats
from svrtune._utils.gpu import Gpu, OnGpu, cuda
from svrtune._utils.gpu_team import from_cpu, gpu_function, gpu_program, launch
from svrtune._utils.resources import Resources
from svrtune._utils.team import own
from svrtune.kernels import differences, table
from svrtune.kernels.points import Points
from svrtune.kernels.table import Formula, Kernel
from svrtune.kernels.tiles import needs_rows

_TILE_BYTES = 2**30
_evaluate, _fill_row = from_cpu(table.evaluate), from_cpu(differences.fill_row)

_Target = tuple[OnGpu, int, int, float, float]  # a matrix, a corner in it, a shift and a factor


@gpu_function
def _store(value: float, i: int, j: int, to: _Target) -> None:
    out, top, left, shift, factor = to
    out[top + i, left + j] = (value - shift) * factor


@gpu_program
def from_products(dots: OnGpu, a2: OnGpu, b2: OnGpu, formula: Formula, to: _Target) -> None:
    i, cell = cuda.blockIdx.x, cuda.local.array(1, np.float64)
    for j in own(len(b2)):
        cell[0] = dots[i, j]
        _evaluate(cell, a2[i], b2[j:], *formula)
        _store(cell[0], i, j, to)


@gpu_program
def from_differences(A: OnGpu, B: OnGpu, parts: OnGpu, columns: OnGpu, to: _Target) -> None:
    i, cells = cuda.blockIdx.x, cuda.local.array((3, 1), np.float64)
    cells[2, 0] = 0
    for j in own(B.shape[1]):
        _fill_row(A, i, B, j, parts, columns, cells[0], cells[1], cells[2])
        _store(cells[0, 0], i, j, to)


@dataclass(frozen=True)
class _Span:
    """Some points on the card."""

    rows: slice
    X: OnGpu
    norms: OnGpu


def _send(points: Points, rows: slice, gpu: Gpu) -> OnGpu:
    sent = gpu.xp.empty((points.X.shape[1] + 1, len(points.norms[rows])))
    sent[:-1], sent[-1] = gpu.send(points.X[rows]).T, gpu.send(points.norms[rows])
    return sent


def _spans(points: Points, gpu: Gpu, most: int) -> Iterator[_Span]:
    """Of `most` points each. They are sent in larger parts, which stay there."""
    size = 8 * (points.X.shape[1] + 1)
    step = max(1, min(len(points), gpu.memory // 16 // size))
    for start in range(0, len(points), step):
        send = functools.partial(_send, points, slice(start, start + step), gpu)
        part = gpu.kept(points, start, step * size, send)
        for first in range(0, part.shape[1], most):
            some = gpu.xp.ascontiguousarray(part[:, first : first + most])
            yield _Span(slice(start + first, start + first + some.shape[1]), some[:-1], some[-1])


def _tiles(A: Points, B: Points, gpu: Gpu, resources: Resources) -> Iterator[tuple[_Span, _Span]]:
    cells = min(_TILE_BYTES, gpu.memory // 16) // 8
    for b in _spans(B, gpu, cells):
        for a in _spans(A, gpu, cells // len(b.norms)):
            resources.check()
            yield a, b


def _fill(kernel: Kernel, apart: bool, a: _Span, b: _Span, gpu: Gpu, to: _Target) -> None:
    """With `apart`, the values come from differences and not from dot products."""
    if apart:
        plan = gpu.send(kernel.packed), gpu.xp.arange(len(a.X))
        launch(from_differences, len(a.norms), a.X, b.X, *plan, to)
    else:
        products = a.X.T @ b.X, a.norms, b.norms
        launch(from_products, len(a.norms), *products, kernel.formula, to)


def weighted_sum(
    kernel: Kernel, A: Points, B: Points, coef: Floats, resources: Resources
) -> Floats:
    gpu = resources.gpu
    assert gpu is not None
    with gpu.in_use():
        out, factors = gpu.xp.zeros(len(A)), gpu.send(coef)
        for a, b in _tiles(A, B, gpu, resources):
            tile = gpu.xp.empty((len(a.norms), len(b.norms)))
            _fill(kernel, needs_rows(kernel, B), a, b, gpu, (tile, 0, 0, 0.0, 1.0))
            out[a.rows] += tile @ factors[b.rows]
        return gpu.fetch(out)


def block(
    kernel: Kernel, points: Points, shift: float, scale: float, resources: Resources
) -> OnGpu:
    gpu = resources.gpu
    assert gpu is not None
    with gpu.in_use():
        out = gpu.xp.empty((len(points), len(points)), np.float32)
        apart = needs_rows(kernel, points)
        for a, b in _tiles(points, points, gpu, resources):
            _fill(kernel, apart, a, b, gpu, (out, a.rows.start, b.rows.start, shift, 1 / scale))
        return out
