"""One tile of kernel values, by whichever way suits the kernel and the rows."""

import math
from typing import Any

import numpy as np

from svrtune._utils.arrays import Array, Bools, Floats, Ints, Matrix, dense, is_sparse
from svrtune._utils.errors import InputError
from svrtune._utils.jit import jit
from svrtune.kernels import differences
from svrtune.kernels.points import Points, manhattan_distances, squared_distances
from svrtune.kernels.table import DOT, Formula, Kernel, Part, evaluate

WIDE = 64  # columns from which the dot products cost more than the formula
NARROW = 12  # columns up to which differences are as fast as a product, in float32
# A squared length, in kernel widths, beyond which dot products lose the distance between near rows.
REMOTE = 1e7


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


@jit
def _look_up(dots: Floats, rows: Ints, columns: Ints, out: Floats) -> None:
    for i in range(len(rows)):
        for j in range(len(columns)):
            out[i, j] = dots[rows[i, 0], columns[j, 0]]


def dot_products(a: Points, b: Points, out: Array) -> Array:
    if is_sparse(a.X) or is_sparse(b.X):
        return np.ascontiguousarray(dense(a.X @ b.X.T))
    if a.dots is not None:
        _look_up(a.dots, a.X, b.X, out)
    elif a.X.shape[1] >= WIDE and b.is_mostly_zero and a.is_mostly_zero:
        differences.fill_measures(DOT, a.transposed, b.transposed, out, False)
    else:
        np.dot(a.X, b.X.T, out)
    return out


def _arguments(kernel: Kernel, a: Points, b: Points, out: Array) -> tuple[Array, Array, Array]:
    """The dot products and the two sets of squared norms that a kernel's formula takes."""
    if is_remote(kernel, b) and is_remote(kernel, a):
        # The formula finds |a|² + |b|² - 2a·b, so this hands it the exact distances.
        return -0.5 * _distances_by_differences(kernel, a, b), np.zeros(len(a)), np.zeros(len(b))
    found = manhattan_distances(a, b) if kernel.is_manhattan else dot_products(a, b, out)
    return found, a.norms, b.norms


def arguments_of(part: Part, kernel: Kernel, a: Points, b: Points) -> tuple[Array, Array, Array]:
    own, other = (points.columns(part.start, part.stop) for points in (a, b))
    found = _arguments(kernel, own, other, np.empty((len(a), len(b))))
    if part.apart:
        A, B = (dense(points.X[:, -len(part.apart) :]).T.copy() for points in (a, b))
        differences.add_codes(kernel.formula[0], A, B, np.array(part.apart), found[0])
    return found


@jit
def _evaluate_rows(tile: Array, a2: Array, b2: Array, formula: Formula) -> None:
    for i in range(len(tile)):
        evaluate(tile[i], a2[i], b2, *formula)


def _finish(tile: Array, a2: Array, b2: Array, formula: Formula) -> Array:
    _evaluate_rows(tile, a2, b2, formula)
    return tile


def checked_values(returned: Any, shape: tuple[int, int]) -> Floats:
    """What a kernel function returned, as a new array."""
    found = np.array(dense(returned), dtype=np.float64, order="C")
    if found.shape != shape:
        raise InputError(f"the kernel function must return shape {shape}; got {found.shape}")
    if not np.isfinite(found).all():
        raise InputError("the kernel function returned NaN or infinity; its values must be finite")
    return found


def _by_differences(kernel: Kernel, points: Points) -> bool:
    narrow = kernel.is_euclidean and points.is_single and points.X.shape[1] <= NARROW
    return (narrow or kernel.is_manhattan or bool(kernel.summands)) and not is_sparse(points.X)


def values(kernel: Kernel, a: Points, b: Points, space: Array | None = None) -> Array:
    """The matrix K(a, b) in one piece, in the precision of the points. It may lie in `space`."""
    shape = len(a), len(b)
    if kernel.function is not None:
        return checked_values(kernel.function(a.X, b.X), shape)
    out = np.empty(shape, b.norms.dtype) if space is None else space[: math.prod(shape)]
    out = out.reshape(shape)
    if _by_differences(kernel, a) and not is_sparse(b.X):
        differences.fill_values(kernel, a.transposed, b.transposed, out)
    elif kernel.summands:
        out.fill(0)
        for part, each in kernel.summands:
            out += part.share * _finish(*arguments_of(part, each, a, b), each.formula)
    else:
        out = _finish(*_arguments(kernel, a, b, out), kernel.formula)
    return out
