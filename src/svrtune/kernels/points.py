"""Rows as the kernels take them, and the distances between rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svrtune._utils.arrays import Floats, Ints, Matrix, dense, is_sparse, shifted, squared_norms
from svrtune._utils.jit import jit
from svrtune.kernels.table import Kernel, squared_distance


@dataclass(frozen=True)
class Points:
    """Rows with their squared norms."""

    X: Matrix
    norms: Floats
    dots: Floats | None = None  # all dot products; X then holds only each row's number in them

    @staticmethod
    def of(X: Matrix, centre: Floats | None = None) -> "Points":
        X = X if centre is None else shifted(X, centre)
        return Points(X, squared_norms(X))

    def __len__(self) -> int:
        return len(self.norms)

    def __getitem__(self, rows: slice | Ints) -> "Points":
        return Points(self.X[rows], self.norms[rows], self.dots)

    @cached_property
    def largest_norm(self) -> float:
        return float(self.norms.max(initial=0))

    @cached_property
    def transposed(self) -> Floats:
        return np.ascontiguousarray(self.X.T)

    @cached_property
    def _runs(self) -> dict[tuple[int, int | None], "Points"]:
        return {}

    def columns(self, start: int, stop: int | None) -> "Points":
        if (start, stop) not in self._runs:
            self._runs[start, stop] = Points.of(self.X[:, start:stop].copy())
        return self._runs[start, stop]


def squared_distances(A: Points, B: Points) -> Floats:
    """Between each row of A and each row of B. Equal rows are exactly 0 apart."""
    d2 = np.ascontiguousarray(dense(A.X @ B.X.T))
    _to_distances(d2, A.norms, B.norms)
    return d2


@jit
def _to_distances(dots: Floats, a2: Floats, b2: Floats) -> None:
    for i in range(len(a2)):
        for j in range(len(b2)):
            dots[i, j] = squared_distance(dots[i, j], a2[i], b2[j])


def manhattan_distances(A: Points, B: Points, out: Floats | None = None) -> Floats:
    """Σ|aⱼ - bⱼ| between each row of A and each row of B."""
    if is_sparse(A.X) or is_sparse(B.X):
        from scipy.sparse import csr_matrix
        from sklearn.metrics import pairwise

        # Built anew, they get the 32-bit indices that scikit-learn needs.
        both = (csr_matrix((X.data, X.indices, X.indptr), X.shape) for X in (A.X, B.X))
        return np.asarray(pairwise.manhattan_distances(*both))
    out = np.empty((len(A), len(B))) if out is None else out
    fill_manhattan(A.transposed, B.transposed, out, False)
    return out


@jit
def fill_manhattan(A: Floats, B: Floats, out: Floats, upper: bool) -> None:
    """A and B hold a point in each column. With `upper`, most of the lower triangle is skipped."""
    d = len(A)
    for i in range(len(out)):
        first = i // 8 * 8 if upper else 0
        row = out[i, first:]
        for j in range(len(row)):
            row[j] = 0.0
        for k in range(0, d - d % 4, 4):  # four at a time, to store the row less often
            a0, a1, a2, a3 = A[k, i], A[k + 1, i], A[k + 2, i], A[k + 3, i]
            b0, b1, b2, b3 = B[k, first:], B[k + 1, first:], B[k + 2, first:], B[k + 3, first:]
            for j in range(len(row)):
                row[j] += (abs(a0 - b0[j]) + abs(a1 - b1[j])) + (abs(a2 - b2[j]) + abs(a3 - b3[j]))
        for k in range(d - d % 4, d):
            a0, b0 = A[k, i], B[k, first:]
            for j in range(len(row)):
                row[j] += abs(a0 - b0[j])


def add_codes(kernel: Kernel, products: Floats, a: Floats, b: Floats, apart: Floats) -> None:
    """Lengthen the distances behind `products` where the codes, here transposed, differ."""
    _add_where_different(products, a, b, apart if kernel.is_manhattan else -0.5 * apart)


@jit
def _add_where_different(out: Floats, A: Floats, B: Floats, amounts: Floats) -> None:
    for i in range(len(out)):
        row = out[i]
        for k in range(len(amounts)):
            a, b, amount = A[k, i], B[k], amounts[k]
            for j in range(len(row)):
                row[j] += amount if a != b[j] else 0.0


def distances(kernel: Kernel, A: Points, B: Points) -> Floats:
    """Those that the kernel's gamma multiplies."""
    return manhattan_distances(A, B) if kernel.is_manhattan else squared_distances(A, B)
