"""How columns and the target are presented to the solver."""

import math
from dataclasses import dataclass, replace

import numpy as np

from svrtune.arrays import Floats, Matrix, dense, is_sparse, shifted
from svrtune.features.robust import plain_moments

LARGEST_LOG = 700.0  # its exponential is still finite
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
class Presentation:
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

    def stretched(self, scales: Floats) -> "Presentation":
        """With each output column multiplied by its scale."""
        if self.rotation is not None:
            return replace(self, rotation=self.rotation * scales)
        bend = None if self.bend is None else self.bend * scales
        return replace(self, factor=self.factor * scales, bend=bend)


def as_given(columns: int) -> Presentation:
    return Presentation(np.zeros(columns), np.ones(columns))


@dataclass(frozen=True)
class TargetScale:
    """t = (y - centre)/spread, with log(y + lift) in the place of y if there is a `lift`.

    Predictions are held between `floor` and `ceiling`.
    """

    centre: float = 0.0
    spread: float = 1.0
    lift: float | None = None
    floor: float = -math.inf
    ceiling: float = math.inf

    @property
    def is_identity(self) -> bool:
        return (self.centre, self.spread, self.lift) == (0, 1, None)

    def __call__(self, y: Floats) -> Floats:
        if self.lift is not None:
            y = np.log(np.maximum(y + self.lift, LEAST_DEVIATION))
        return (y - self.centre) / self.spread

    def inverse(self, t: Floats) -> Floats:
        y = t * self.spread + self.centre
        return y if self.lift is None else np.exp(np.minimum(y, LARGEST_LOG)) - self.lift

    def restore(self, t: Floats) -> Floats:
        """The prediction for the solver's value t."""
        y = self.inverse(t)
        if self.floor > -math.inf:
            np.maximum(y, self.floor, out=y)
        if self.ceiling < math.inf:
            np.minimum(y, self.ceiling, out=y)
        return y

    def moved(self, y: Floats, steps: Floats) -> Floats:
        """The values that lie `steps` from y on the solver's scale."""
        if self.lift is None:
            return y + steps * self.spread
        with np.errstate(over="ignore"):
            growth = np.exp(steps * self.spread)
            return np.asarray((y + self.lift + LEAST_DEVIATION) * growth - self.lift)


def standardised_target(y: Floats, weight: Floats, lift: float | None = None) -> TargetScale:
    return TargetScale(*plain_moments(TargetScale(lift=lift)(y), weight), lift)


def floored(target: TargetScale, y: Floats) -> TargetScale:
    """With a floor of zero, if no target is negative and zero is no further than their range.

    Far above zero there is no floor to meet, and without one the model stays a plain SVR.
    """
    return replace(target, floor=0.0) if 0 <= y.min() <= np.ptp(y) else target
