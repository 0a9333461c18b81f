"""Array types, and the few operations that must treat dense and sparse matrices alike."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Singles = NDArray[np.float32]
type Ints = NDArray[np.intp]
type Bools = NDArray[np.bool_]
type Array = NDArray[Any]
type Real = Any  # a float64 or a float32, in code that is compiled for each
# A float64 ndarray or a SciPy CSR array. Naming the latter would import SciPy at start-up.
type Matrix = Any


def is_sparse(X: Matrix) -> bool:
    return hasattr(X, "tocsr")


def dense(X: Matrix) -> Floats:
    return np.asarray(X.toarray() if is_sparse(X) else X)


def squared_norms(X: Matrix) -> Floats:
    if is_sparse(X):
        norms, filled = np.zeros(X.shape[0]), np.flatnonzero(np.diff(X.indptr))
        norms[filled] = np.add.reduceat(X.data**2, X.indptr[filled])
        return norms
    return np.asarray(np.einsum("ij,ij->i", X, X))


def column_medians(X: Matrix, rows: int = 1000) -> Floats:
    """Medians of about so many evenly spaced rows; zero for mostly empty sparse columns."""
    step = max(1, X.shape[0] // rows)
    if not is_sparse(X):
        some = np.sort(X[::step], axis=0)
        return np.asarray(some[len(some) // 2], np.float64)
    medians = np.zeros(X.shape[1])
    filled = np.flatnonzero(2 * np.bincount(X.indices, minlength=X.shape[1]) >= X.shape[0])
    if len(filled):
        medians[filled] = column_medians(X[::step][:, filled].toarray(), X.shape[0])
    return medians


def shifted(X: Matrix, centre: Floats, dtype: type = np.float64) -> Matrix:
    """A new matrix X - centre. A sparse one stays sparse in columns whose centre is zero."""
    if not is_sparse(X):
        return np.subtract(X, centre, out=np.empty(X.shape, dtype), dtype=np.float64)
    if not centre.any():
        return X.astype(dtype)
    return X - type(X)(np.ones((X.shape[0], 1))) @ type(X)(centre[None, :])


def stored_like(X: Matrix, other: Matrix) -> Matrix:
    """X, sparse if `other` is sparse and dense if it is dense."""
    return type(other)(X) if is_sparse(other) else dense(X)


def compact(X: Matrix) -> Matrix:
    """X in the faster storage: dense products win unless the matrix is large and mostly empty."""
    if is_sparse(X) and X.shape[0] * X.shape[1] <= max(10 * X.nnz, 2**20):
        return X.toarray()
    return X


def totals(labels: Ints, weights: Floats, size: int = 0) -> Floats:
    """The sum of the weights under each label."""
    return np.asarray(np.bincount(labels, weights, size), np.float64)


def snapped(values: Matrix) -> Matrix:
    """A copy rounded to about 8 digits.

    A change of units alters the last bits of scaled data, and a search amplifies any difference
    into another winner. Rounded, the data is the same, and so is the model.
    """
    values = values.copy()
    bits = (values.data if is_sparse(values) else values).view(np.int64)
    bits += 1 << 26
    bits &= -(1 << 27)
    return values


def rows_combined(X: Matrix, v: Floats) -> Floats:
    """v @ X, without reading the rows whose factor is zero when they are most."""
    used = np.flatnonzero(v)
    return np.asarray(
        v[used] @ X[used] if 8 * len(used) < len(v) and used.size * X.shape[1] < 2**21 else v @ X
    )
