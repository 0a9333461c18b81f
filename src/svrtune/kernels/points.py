"""Rows as the kernels take them, and the distances between rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svrtune._utils.arrays import Floats, Ints, Matrix, dense, shifted, squared_norms
from svrtune._utils.jit import jit
from svrtune.kernels.table import squared_distance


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
