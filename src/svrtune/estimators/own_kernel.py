"""Kernels that the user brings: a matrix of values, or a function of any kind of rows.

The solver sees only row numbers, and a kernel that looks them up.
"""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing  # documented as public, despite its name

from svrtune._utils.arrays import Floats, Ints, is_sparse
from svrtune._utils.errors import InputError
from svrtune.kernels.points import Points
from svrtune.kernels.table import Kernel
from svrtune.kernels.tiles import checked_values

_BYTES = 32  # for each value, with room for the function's own temporary arrays
_PROFILE_ROWS = 64


def _places(numbers: Floats) -> Ints:
    return numbers[:, 0].astype(np.intp)


def _lookup(K: Floats, A: Floats, B: Floats) -> Floats:
    return K[np.ix_(_places(A), _places(B))]


def known_kernel(K: Floats) -> Kernel:
    """For the points of `numbered`."""
    return Kernel("precomputed", function=partial(_lookup, K))


def numbered(rows: Ints) -> Points:
    return Points.of(rows[:, None].astype(float))


def as_rows(X: Any) -> Any:
    """X for a kernel function: as it was given, except that lists of numbers become a matrix."""
    if is_sparse(X):
        X = X.tocsr()
    elif isinstance(X, list | tuple):
        with contextlib.suppress(ValueError, TypeError):  # rows of unequal lengths
            if isinstance(X[0] if X else None, list | tuple | np.ndarray):
                table = np.asarray(X)
                X = table if table.dtype.kind in "biuf" else X
    elif len(getattr(X, "shape", ())) == 0:
        if not hasattr(X, "__array__") or np.ndim(X) == 0:
            raise InputError(f"X must be an array, a frame or a list; got {type(X).__name__}")
        X = np.asarray(X)
    if not shape_of(X)[0]:
        raise InputError("X has no rows")
    return X


def shape_of(X: Any) -> tuple[int, ...]:
    return tuple(X.shape) if hasattr(X, "shape") else (len(X),)


@dataclass(frozen=True)
class Against:
    """A kernel function, with the rows that are its second argument."""

    function: Callable[[Any, Any], Any]
    rows: Any

    def __len__(self) -> int:
        return shape_of(self.rows)[0]

    def __getitem__(self, places: Ints) -> Against:
        """With a copy of some of the rows."""
        return Against(self.function, _safe_indexing(self.rows, places))

    def __call__(self, X: Any) -> Floats:
        return checked_values(self.function(X, self.rows), (shape_of(X)[0], len(self)))

    def _between(self, A: Floats, B: Floats) -> Floats:
        return self[_places(B)](self[_places(A)].rows)

    def kernel(self, memory: int) -> tuple[Kernel, int]:
        """For the points of `numbered`; and the memory that is left."""
        if _BYTES * len(self) ** 2 <= memory:  # one call on all rows, as scikit-learn makes it
            return known_kernel(self(self.rows)), memory // 2
        return Kernel("callable", function=self._between), memory

    def profiles(self) -> Points:
        """Numbers that are alike for similar rows: their values against a few others."""
        some = np.random.default_rng(0).permutation(len(self))[:_PROFILE_ROWS]
        return Points.of(self[some](self.rows))

    def weighted_sum(self, X: Any, coef: Floats, memory: int) -> Floats:
        count, step = shape_of(X)[0], max(1, memory // (_BYTES * len(self)))
        if count <= step:
            return self(X) @ coef
        chunks = np.split(np.arange(count), range(step, count, step))
        return np.concatenate([self(_safe_indexing(X, chunk)) @ coef for chunk in chunks])
