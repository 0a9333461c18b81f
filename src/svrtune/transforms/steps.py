"""How columns and the target are presented to the solver."""

from dataclasses import dataclass, replace

import numpy as np

from svrtune._utils.arrays import Floats, Matrix, dense, is_sparse, shifted

LEAST_DEVIATION = 1e-300  # keeps a flat spectrum at zero


@dataclass(frozen=True)
class Spectral:
    """Each row to mean 0 and deviation 1 if `normalise`, then a filter slid along it."""

    normalise: bool
    taps: Floats

    def __call__(self, X: Matrix) -> Floats:
        rows = dense(X)
        if self.normalise:
            rows = rows - rows.mean(axis=1, keepdims=True)
            rows /= rows.std(axis=1, keepdims=True) + LEAST_DEVIATION
        width = rows.shape[1] - len(self.taps) + 1
        return np.asarray(sum(tap * rows[:, k : k + width] for k, tap in enumerate(self.taps)))


@dataclass(frozen=True)
class FeatureTransform:
    """z = ((min(x, cap) - centre)·factor + bend·asinh(x/knee)) @ rotation, after any spectral step.

    asinh is a logarithm above the knee, and unlike one it takes zero and negative values.
    """

    centre: Floats
    factor: Floats
    bend: Floats | None = None
    knee: Floats | None = None
    rotation: Floats | None = None
    spectral: Spectral | None = None
    cap: Floats | None = None

    def __call__(self, X: Matrix) -> Matrix:
        X = X if self.spectral is None else self.spectral(X)
        X = X if self.bend is None else dense(X)
        Z = shifted(X if self.cap is None else np.minimum(dense(X), self.cap), self.centre)
        if is_sparse(Z):
            Z.data *= self.factor[Z.indices]
        else:
            Z *= self.factor
        if self.bend is not None and self.knee is not None:
            bent = np.flatnonzero(self.bend)
            Z[:, bent] += self.bend[bent] * np.arcsinh(X[:, bent] / self.knee[bent])
        return Z if self.rotation is None else Z @ self.rotation

    def stretched(self, scales: Floats) -> "FeatureTransform":
        """With each output column multiplied by its scale."""
        if self.rotation is not None:
            return replace(self, rotation=self.rotation * scales)
        bend = None if self.bend is None else self.bend * scales
        return replace(self, factor=self.factor * scales, bend=bend)


def as_given(columns: int) -> FeatureTransform:
    return FeatureTransform(np.zeros(columns), np.ones(columns))
