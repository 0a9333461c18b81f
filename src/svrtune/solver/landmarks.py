"""Nyström features: the same loss, over functions that use only m of the rows as support vectors.

With K_mm = UΛUᵀ on the landmarks, φ(x) = k(x, landmarks)·UΛ^-½ turns that into a linear problem.
"""

from dataclasses import dataclass

import numpy as np

from svrtune._utils.arrays import Floats, Ints, rows_combined
from svrtune._utils.errors import InputError
from svrtune._utils.resources import Resources
from svrtune.kernels import gram
from svrtune.kernels.points import Points
from svrtune.kernels.table import Kernel

LINEAR = Kernel("linear")
_POOL, _POOL_EACH = 2000, 8  # rows to choose among: at least so many, and so many for each landmark
_MOST_STORED = 2**30  # bytes; beyond them, a solve is too few passes for storing to save much
_RANK = 1e-11  # of the largest eigenvalue; smaller ones are rounding error
_LEAST_BYTES, AMPLE_BYTES = 160, 300  # for each pair of landmarks: in one solve, and in a search


def choose_landmarks(points: Points, count: int | None) -> Ints | None:
    """Rows spread over the data, by k-means++ on a sample; None if all rows may stay."""
    if count is None or count >= len(points):
        return None
    from sklearn.cluster import kmeans_plusplus

    pool = np.random.default_rng(0).permutation(len(points))[: max(_POOL, _POOL_EACH * count)]
    return np.unique(
        pool[kmeans_plusplus(points.X[pool], count, random_state=0, n_local_trials=3)[1]]
    )


@dataclass(frozen=True)
class _OnDemand:
    """Acts as the matrix of features, computing them when asked."""

    kernel: Kernel
    points: Points
    marks: Points
    basis: Floats
    resources: Resources
    __array_ufunc__ = None  # so that `vector @ self` comes here

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.points), self.basis.shape[1]

    def __getitem__(self, rows: slice | Ints) -> Floats:
        return gram.values(self.kernel, self.points[rows], self.marks) @ self.basis

    def __matmul__(self, u: Floats) -> Floats:
        return gram.weighted_sum(
            self.kernel, self.points, self.marks, self.basis @ u, self.resources
        )

    def __rmatmul__(self, v: Floats) -> Floats:
        used = np.flatnonzero(v)
        return (
            gram.weighted_sum(self.kernel, self.marks, self.points[used], v[used], self.resources)
            @ self.basis
        )


@dataclass(frozen=True)
class Lifted:
    points: Points  # the features, for the linear kernel
    basis: Floats
    landmarks: Ints

    def coefficients(self, beta: Floats) -> Floats:
        """Of every row, for a solution of the linear problem. All but the landmarks' are zero."""
        coef = np.zeros(len(beta))
        coef[self.landmarks] = self.basis @ rows_combined(self.points.X, beta)
        return coef


def lift(kernel: Kernel, points: Points, landmarks: Ints, resources: Resources) -> Lifted:
    """The features are stored if they are few, and fit in half of the memory."""
    if _LEAST_BYTES * len(landmarks) ** 2 > resources.memory:
        raise InputError(
            f"max_support_vectors needs about {(AMPLE_BYTES * len(landmarks) ** 2 >> 20) + 1} MB "
            f"for {len(landmarks)} landmarks; lower it, or raise the memory limit"
        )
    marks = points[landmarks]
    square = gram.values(kernel, marks, marks)
    sizes, vectors = np.linalg.eigh(square)
    kept = sizes > _RANK * max(sizes[-1], 1e-290)
    basis = vectors[:, kept] / np.sqrt(sizes[kept]) if kept.any() else np.zeros((len(sizes), 1))
    X, n = _OnDemand(kernel, points, marks, basis, resources), len(points)
    if 8 * n * basis.shape[1] > min(resources.memory // 2, _MOST_STORED):
        return Lifted(Points(X, np.broadcast_to(square.diagonal().max(), n)), basis, landmarks)
    stored, step = np.empty(X.shape), max(64, 2**17 // len(landmarks))

    def fill(first: int) -> None:
        stored[first : first + step] = X[first : first + step]

    resources.map(fill, range(0, n, step))
    return Lifted(Points.of(stored), basis, landmarks)
