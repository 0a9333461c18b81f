"""The steps that take encoded columns to the solver's space.

Each has its value (calling it), its derivative (`pull_back`), and its stored form (`STORED_STEP`).
`pull_back(X, slopes)` turns a function's gradient by the step's output into that by its input X.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from svrtune._utils.arrays import Floats, Matrix, dense, is_sparse, shifted
from svrtune._utils.stored import MATRIX, NUMBERS, one_of, optional, record

LEAST_DEVIATION = 1e-300  # keeps a flat spectrum at zero


@dataclass(frozen=True)
class NormaliseRows:
    """Each row to mean 0 and deviation 1."""

    def __call__(self, X: Matrix) -> Floats:
        rows = dense(X) - dense(X).mean(axis=1, keepdims=True)
        return np.asarray(rows / (rows.std(axis=1, keepdims=True) + LEAST_DEVIATION))

    def pull_back(self, X: Floats, slopes: Floats) -> Floats:
        Z, deviation = self(X), X.std(axis=1, keepdims=True) + LEAST_DEVIATION
        along = slopes.mean(axis=1, keepdims=True) + Z * (slopes * Z).mean(axis=1, keepdims=True)
        return np.asarray((slopes - along) / deviation)


@dataclass(frozen=True)
class SlidingFilter:
    """A weighted sum of each run of neighbouring columns, such as a smoothed derivative."""

    taps: Floats

    def __call__(self, X: Matrix) -> Floats:
        rows, width = dense(X), X.shape[1] - len(self.taps) + 1
        return np.asarray(sum(tap * rows[:, k : k + width] for k, tap in enumerate(self.taps)))

    def pull_back(self, X: Floats, slopes: Floats) -> Floats:
        return np.array([np.convolve(row, self.taps) for row in slopes])


@dataclass(frozen=True)
class ScaleColumns:
    """z = (min(x, cap) - centre)·factor + bend·asinh(x/knee).

    asinh is a logarithm above the knee, and unlike one it takes zero and negative values.
    """

    centre: Floats
    factor: Floats
    bend: Floats | None = None
    knee: Floats | None = None
    cap: Floats | None = None

    def __call__(self, X: Matrix) -> Matrix:
        X = X if self.bend is None else dense(X)
        Z = shifted(X if self.cap is None else np.minimum(dense(X), self.cap), self.centre)
        if is_sparse(Z):
            Z.data *= self.factor[Z.indices]
        else:
            Z *= self.factor
        if self.bend is not None and self.knee is not None:
            bent = np.flatnonzero(self.bend)
            Z[:, bent] += self.bend[bent] * np.arcsinh(X[:, bent] / self.knee[bent])
        return Z

    def pull_back(self, X: Floats, slopes: Floats) -> Floats:
        straight = self.factor if self.cap is None else self.factor * (self.cap >= X)
        bent = 0 if self.bend is None or self.knee is None else self.bend / np.hypot(X, self.knee)
        return np.asarray(slopes * (straight + bent))

    def stretched(self, scales: Floats) -> "ScaleColumns":
        bend = None if self.bend is None else self.bend * scales
        return replace(self, factor=self.factor * scales, bend=bend)


@dataclass(frozen=True)
class MixColumns:
    """A matrix product, such as the one that gives principal components."""

    matrix: Floats

    def __call__(self, X: Matrix) -> Floats:
        return np.asarray(X @ self.matrix)

    def pull_back(self, X: Floats, slopes: Floats) -> Floats:
        return slopes @ self.matrix.T

    def stretched(self, scales: Floats) -> "MixColumns":
        return MixColumns(self.matrix * scales)


Step = NormaliseRows | SlidingFilter | ScaleColumns | MixColumns
_SOME = optional(NUMBERS)
STORED_STEP = one_of(
    "step",
    normalise=record(NormaliseRows),
    filter=record(SlidingFilter, taps=NUMBERS),
    scale=record(ScaleColumns, centre=NUMBERS, factor=NUMBERS, bend=_SOME, knee=_SOME, cap=_SOME),
    mix=record(MixColumns, matrix=MATRIX),
)


@dataclass(frozen=True)
class FeatureTransform:
    """Steps in order. At least one is a `ScaleColumns`, and `scaling` is the first of those."""

    steps: Sequence[Step]

    def __call__(self, X: Matrix) -> Matrix:
        for step in self.steps:
            X = step(X)
        return X

    def pull_back(self, X: Floats, slopes: Floats) -> Floats:
        for k in reversed(range(len(self.steps))):
            slopes = self.steps[k].pull_back(FeatureTransform(self.steps[:k])(X), slopes)
        return slopes

    @property
    def scaling(self) -> ScaleColumns:
        return next(step for step in self.steps if isinstance(step, ScaleColumns))

    @property
    def only_scales(self) -> bool:
        return len(self.steps) == 1

    def with_scaling(self, scaling: ScaleColumns) -> "FeatureTransform":
        return FeatureTransform([scaling if s is self.scaling else s for s in self.steps])

    def stretched(self, scales: Floats) -> "FeatureTransform":
        """With each output column multiplied by its scale."""
        *before, last = self.steps
        if isinstance(last, ScaleColumns | MixColumns):
            return FeatureTransform([*before, last.stretched(scales)])
        return FeatureTransform([*self.steps, ScaleColumns(0 * scales, scales)])
