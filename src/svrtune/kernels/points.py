"""Rows as the kernels take them, and the distances between rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svrtune._utils.arrays import Floats, Ints, Matrix, dense, is_sparse, shifted, squared_norms
from svrtune._utils.jit import jit
from svrtune.kernels.differences import fill_measures
from svrtune.kernels.table import LAPLACIAN, Kernel, squared_distance

_FEW_NON_ZEROS = 0.08


@dataclass(frozen=True, eq=False)
class Points:
    """Rows with their squared norms, in float64 unless they come from `single`."""

    X: Matrix
    norms: Floats
    dots: Floats | None = None  # all dot products; X then holds only each row's number in them

    @staticmethod
    def of(X: Matrix, centre: Floats | None = None, dtype: type = np.float64) -> Points:
        X = X.astype(dtype, copy=False) if centre is None else shifted(X, centre, dtype)
        return Points(X, squared_norms(X))

    def __len__(self) -> int:
        return len(self.norms)

    def __getitem__(self, rows: slice | Ints) -> Points:
        return Points(self.X[rows], self.norms[rows], self.dots)

    @property
    def is_single(self) -> bool:
        return bool(self.norms.dtype == np.float32)

    @cached_property
    def single(self) -> Points:
        return Points(self.X.astype(np.float32), self.norms.astype(np.float32))

    @cached_property
    def is_mostly_zero(self) -> bool:
        """As one-hot columns and fingerprints are. Skipping zeros then beats a matrix product."""
        some = self.X[:: 1 + len(self) // 16]
        return bool(np.count_nonzero(some) < _FEW_NON_ZEROS * some.size)

    @cached_property
    def largest_norm(self) -> float:
        return float(self.norms.max(initial=0))

    @cached_property
    def transposed(self) -> Floats:
        return np.ascontiguousarray(self.X.T)

    @cached_property
    def _runs(self) -> dict[tuple[int, int | None], Points]:
        return {}

    def columns(self, start: int, stop: int | None) -> Points:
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


def manhattan_distances(A: Points, B: Points) -> Floats:
    """Σ|aⱼ - bⱼ| between each row of A and each row of B."""
    if is_sparse(A.X) or is_sparse(B.X):
        from scipy.sparse import csr_matrix
        from sklearn.metrics import pairwise

        # Built anew, they get the 32-bit indices that scikit-learn needs.
        both = (csr_matrix((X.data, X.indices, X.indptr), X.shape) for X in (A.X, B.X))
        return np.asarray(pairwise.manhattan_distances(*both))
    out = np.empty((len(A), len(B)))
    fill_measures(LAPLACIAN, A.transposed, B.transposed, out, False)
    return out


def distances(kernel: Kernel, A: Points, B: Points) -> Floats:
    """Those that the kernel's gamma multiplies."""
    return manhattan_distances(A, B) if kernel.is_manhattan else squared_distances(A, B)
