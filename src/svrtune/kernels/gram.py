"""Kernel values between sets of rows, computed tile by tile so that memory stays small."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from svrtune._utils.arrays import (
    Array,
    Bools,
    Floats,
    Ints,
    Matrix,
    Singles,
    column_medians,
    dense,
    is_sparse,
)
from svrtune._utils.errors import InputError
from svrtune._utils.jit import jit, jit_reduce
from svrtune._utils.resources import Resources
from svrtune.kernels.points import Points, add_codes, manhattan_distances, squared_distances
from svrtune.kernels.table import Formula, Kernel, Part, evaluate, slopes

# A tile stays in the second-level cache between the matrix product and the formula.
_TILE_ROWS, _TILE_COLUMNS = 128, 768
_WIDE = 64  # columns from which the dot products cost more than the formula
# A squared length, in kernel widths, beyond which dot products lose the distance between near rows.
REMOTE = 1e7
MOST_MATRIX_ROWS = 16_000  # above this, a few warm fits need less than the whole matrix


def is_remote(kernel: Kernel, points: Points) -> bool:
    """Whether some rows lie so far from the centre that distances need their differences."""
    return kernel.is_euclidean and kernel.gamma * points.largest_norm > REMOTE


def needs_rows(kernel: Kernel, points: Points) -> bool:
    """Whether its values cannot be had from the dot products of whole rows."""
    return bool(kernel.summands) or kernel.is_manhattan or is_remote(kernel, points)


def remote_columns(kernel: Kernel, X: Matrix) -> Bools:
    """The columns that make rows remote."""
    largest = dense(abs(X).max(axis=0)).ravel()
    return np.asarray(largest > math.sqrt(REMOTE / (kernel.gamma * X.shape[1])))


def _distances_by_differences(kernel: Kernel, A: Points, B: Points) -> Floats:
    from scipy.spatial.distance import cdist

    remote = remote_columns(kernel, B.X)
    far, near = np.flatnonzero(remote), np.flatnonzero(~remote)
    d2 = squared_distances(Points.of(A.X[:, near]), Points.of(B.X[:, near]))
    return np.asarray(d2 + cdist(dense(A.X[:, far]), dense(B.X[:, far]), "sqeuclidean"))


def with_dots(kernel: Kernel, points: Points, resources: Resources) -> Points:
    """Wide rows with their dot products worked out once, for every width and every later pass."""
    X, n = points.X, len(points)
    worth_it = X.shape[1] >= _WIDE and resources.gpu is None and not kernel.is_linear
    fits = 8 * n * n <= resources.memory and n <= MOST_MATRIX_ROWS
    if not (worth_it and fits) or kernel.function or needs_rows(kernel, points):
        return points
    dots, step = np.empty((n, n)), min(512, max(128, n // 4))

    def fill(corner: tuple[int, int]) -> None:
        rows, columns = (slice(first, first + step) for first in corner)
        dots[rows, columns] = tile = dense(X[rows] @ X[columns].T)
        dots[columns, rows] = tile.T

    resources.map(fill, list(itertools.combinations_with_replacement(range(0, n, step), 2)))
    return Points(np.arange(n)[:, None], points.norms, dots)


def centre_for(kernel: Kernel, X: Matrix) -> Floats | None:
    """Distances come from dot products, which lose them to rounding far from the origin."""
    centre = column_medians(X) if kernel.ignores_offset else None
    return None if centre is None or (is_sparse(X) and not centre.any()) else centre


@jit
def _store(
    tile: Floats,
    a2: Floats,
    b2: Floats,
    formula: Formula,
    shift: float,
    factor: float,
    out: Singles,
    top: int,
    left: int,
) -> None:
    for i in range(len(tile)):
        row, target = tile[i], out[top + i, left:]
        evaluate(row, a2[i], b2, *formula)
        for j in range(len(row)):
            target[j] = (row[j] - shift) * factor


@jit_reduce
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for j in range(len(a)):
        total += a[j] * b[j]
    return total


@jit
def _accumulate(
    tile: Floats, a2: Floats, b2: Floats, formula: Formula, coef: Floats, out: Floats
) -> None:
    for i in range(len(tile)):
        evaluate(tile[i], a2[i], b2, *formula)
        out[i] += _dot(tile[i], coef)


@jit
def _finish(tile: Floats, a2: Floats, b2: Floats, formula: Formula) -> None:
    for i in range(len(tile)):
        evaluate(tile[i], a2[i], b2, *formula)


@jit
def _add(tile: Floats, a2: Floats, b2: Floats, formula: Formula, share: float, out: Floats) -> None:
    for i in range(len(tile)):
        row, total = tile[i], out[i]
        evaluate(row, a2[i], b2, *formula)
        for j in range(len(row)):
            total[j] += share * row[j]


@jit
def _look_up(dots: Floats, rows: Ints, columns: Ints, out: Floats) -> None:
    for i in range(len(rows)):
        for j in range(len(columns)):
            out[i, j] = dots[rows[i, 0], columns[j, 0]]


def _products(kernel: Kernel, a: Points, b: Points, space: Floats | None = None) -> Floats:
    A, B, shape = a.X, b.X, (len(a), len(b))
    if kernel.function is not None:
        values = np.array(dense(kernel.function(A, B)), dtype=np.float64, order="C")
        if values.shape != shape or not np.isfinite(values).all():
            raise InputError(
                f"the kernel function must return finite values of shape {shape}; "
                f"got shape {values.shape}"
            )
        return values
    out = np.empty(shape) if space is None else space[: shape[0] * shape[1]].reshape(shape)
    if kernel.summands:
        scratch = np.empty(out.size)
        out.fill(0)
        for part, each in kernel.summands:
            _add(*_tile_of_part(part, each, a, b, scratch), each.formula, part.share, out)
        return out
    if kernel.is_manhattan:
        return manhattan_distances(a, b, out)
    if is_sparse(A) or is_sparse(B):
        return np.ascontiguousarray(dense(A @ B.T))
    if a.dots is None:
        np.dot(A, B.T, out)
    else:
        _look_up(a.dots, A, B, out)
    return out


def _tile(
    kernel: Kernel, a: Points, b: Points, space: Floats | None = None
) -> tuple[Floats, Floats, Floats]:
    """The dot products and the two sets of squared norms that a kernel's formula takes."""
    if is_remote(kernel, b) and is_remote(kernel, a):
        # The formula finds |a|² + |b|² - 2a·b, so this hands it the exact distances.
        return -0.5 * _distances_by_differences(kernel, a, b), np.zeros(len(a)), np.zeros(len(b))
    return _products(kernel, a, b, space), a.norms, b.norms


def _tile_of_part(
    part: Part, kernel: Kernel, a: Points, b: Points, space: Floats | None = None
) -> tuple[Floats, Floats, Floats]:
    tile = _tile(kernel, a.columns(part.start, part.stop), b.columns(part.start, part.stop), space)
    if part.apart:
        codes = [points.columns(-len(part.apart), None).transposed for points in (a, b)]
        add_codes(kernel, tile[0], codes[0], codes[1], np.array(part.apart))
    return tile


def _each_tile(
    kernel: Kernel,
    A: Points,
    B: Points,
    resources: Resources,
    use: Callable[[tuple[Floats, Floats, Floats], slice, slice], None],
) -> None:
    """Hand `use` the products of each tile. One task owns a band of rows, so sums are in order."""
    # Wide rows make the product the cost, and it runs better on taller tiles.
    height = _TILE_ROWS if A.X.shape[1] < _WIDE else 4 * _TILE_ROWS
    width = _TILE_COLUMNS * max(1, _TILE_ROWS // max(len(A), 1))
    spans = [slice(left, left + width) for left in range(0, len(B), width)]
    parts = [B[span] for span in spans] if len(spans) != 1 else [B]

    def band(top: int) -> None:
        rows = slice(top, top + height)
        some = A[rows]
        space = np.empty(len(some) * min(width, len(B)))
        for span, part in zip(spans, parts, strict=True):
            use(_tile(kernel, some, part, space), rows, span)

    if len(A) <= height:
        band(0)
    else:
        resources.map(band, range(0, len(A), height))


def values(kernel: Kernel, A: Points, B: Points) -> Floats:
    """The float64 matrix K(A, B), in one piece."""
    tile = _tile(kernel, A, B)
    _finish(*tile, kernel.formula)
    return tile[0]


def weighted_sum(
    kernel: Kernel, A: Points, B: Points, coef: Floats, resources: Resources
) -> Floats:
    """K(A, B) @ coef in float64, without holding the matrix."""
    if kernel.is_linear:
        return np.asarray(A.X @ (coef @ B.X))
    if resources.gpu is not None and not needs_rows(kernel, B):
        from svrtune.kernels import on_gpu

        return on_gpu.weighted_sum(kernel, A, B, coef, resources)
    out, formula = np.zeros(len(A)), kernel.formula

    def use(tile: tuple[Floats, Floats, Floats], rows: slice, span: slice) -> None:
        _accumulate(*tile, formula, coef[span], out[rows])

    _each_tile(kernel, A, B, resources, use)
    return out


def gradient(kernel: Kernel, A: Points, B: Points, coef: Floats) -> Floats:
    """Of K(A, B) @ coef, by each cell of A, which is dense."""
    found = np.zeros(A.X.shape)
    for part, each in kernel.summands or [(Part(kernel.name, 1.0), kernel)]:
        a, b = (dense(points.columns(part.start, part.stop).X) for points in (A, B))
        along_b, along_a = slopes(each, *_tile_of_part(part, each, A, Points.of(dense(B.X))))
        along_b *= coef
        if each.is_manhattan:
            by_cell = np.array([p @ np.sign(b - row) for p, row in zip(along_b, a, strict=True)])
        else:
            by_cell = along_b @ b + (along_a @ coef)[:, None] * a
        found[:, part.start : part.stop] += part.share * by_cell
    return found


@dataclass(frozen=True)
class Block:
    """A square kernel matrix in float32, as (K - a constant) / scale.

    Coefficients sum to zero, so the constant changes nothing. Without it, a wide kernel's values
    all lie near 1 and float32 keeps few digits of their differences.
    """

    values: Singles
    scale: float


def shift_and_scale(kernel: Kernel, points: Points) -> tuple[float, float]:
    """For a `Block`, from a sample of its values."""
    n = len(points)
    probe = points[np.unique([*range(0, n, max(1, n // 24)), int(points.norms.argmax())])]
    sample = values(kernel, probe, probe)
    shift = float(np.sort(sample, axis=None)[sample.size // 2])
    size = float(np.abs(sample - shift).max())
    if not size < 1e150:
        raise InputError("kernel values overflow; scale X, or lower gamma or degree")
    return shift, 2.0 ** math.frexp(size or abs(shift) or 1.0)[1]


def block(
    kernel: Kernel, points: Points, resources: Resources, space: Array | None = None
) -> Block:
    """The kernel matrix of `points`, in the float32 array `space` if one is given."""
    n = len(points)
    shift, scale = shift_and_scale(kernel, points)
    if resources.gpu is not None and not needs_rows(kernel, points):
        from svrtune.kernels import on_gpu

        return Block(on_gpu.block(kernel, points, shift, scale, resources), scale)
    out = np.empty((n, n), np.float32) if space is None else space[: n * n].reshape(n, n)
    formula = kernel.formula

    def use(tile: tuple[Floats, Floats, Floats], rows: slice, span: slice) -> None:
        _store(*tile, formula, shift, 1 / scale, out, rows.start, span.start)

    _each_tile(kernel, points, points, resources, use)
    return Block(out if resources.gpu is None else resources.gpu.send(out, np.float32), scale)
