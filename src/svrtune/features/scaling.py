"""How columns and the target are presented to the solver."""

from dataclasses import dataclass

import numpy as np

from svrtune.arrays import Floats, Matrix, is_sparse, shifted
from svrtune.features.robust import column_moments, moments


@dataclass(frozen=True)
class Presentation:
    """z = (x - centre)·factor, column by column."""

    centre: Floats
    factor: Floats

    def __call__(self, X: Matrix) -> Matrix:
        Z = shifted(X, self.centre)
        if is_sparse(Z):
            Z.data *= self.factor[Z.indices]
        else:
            Z *= self.factor
        return Z


def as_given(columns: int) -> Presentation:
    return Presentation(np.zeros(columns), np.ones(columns))


def standardised(X: Matrix, weight: Floats) -> Presentation:
    """Every column to deviation 1. Constant columns are ignored from then on."""
    median, mean, deviation = column_moments(X, weight)
    factor = np.divide(1, deviation, out=np.zeros_like(deviation), where=deviation > 0)
    # Mostly empty columns are not centred, so that sparse input stays sparse.
    return Presentation(np.where(median == 0, 0, mean), factor)


@dataclass(frozen=True)
class TargetScale:
    """t = (y - centre)/spread."""

    centre: float = 0.0
    spread: float = 1.0

    def __call__(self, y: Floats) -> Floats:
        return (y - self.centre) / self.spread

    def restore(self, t: Floats) -> Floats:
        return t * self.spread + self.centre


def standardised_target(y: Floats, weight: Floats) -> TargetScale:
    return TargetScale(*moments(y, weight))
