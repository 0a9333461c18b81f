"""The steps that take encoded columns to the solver's space.

Each has its value (calling it), its derivative (`pull_back`), and its stored form (in `_STEPS`).
`pull_back(X, slopes)` turns a function's gradient by the step's output into that by its input X.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from svrtune._utils.arrays import Floats, Ints, Matrix, dense, is_sparse, shifted
from svrtune._utils.jit import jit
from svrtune._utils.stored import MATRIX, NUMBERS, WHOLES, list_of, one_of, optional, record

LEAST_DEVIATION = 1e-300  # keeps a flat spectrum at zero
_RAMP_CELLS = 2**17  # worked out at a time, so that they stay in the cache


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
    """z = (x - centre)·factor + bend·asinh(x/knee).

    Only models that were saved in format 1 have a bend.
    """

    centre: Floats
    factor: Floats
    bend: Floats | None = None
    knee: Floats | None = None

    def __call__(self, X: Matrix) -> Matrix:
        X = X if self.bend is None else dense(X)
        Z = shifted(X, self.centre)
        if is_sparse(Z):
            Z.data *= self.factor[Z.indices]
        else:
            Z *= self.factor
        if self.bend is not None and self.knee is not None:
            bent = np.flatnonzero(self.bend)
            Z[:, bent] += self.bend[bent] * np.arcsinh(X[:, bent] / self.knee[bent])
        return Z

    def pull_back(self, X: Floats, slopes: Floats) -> Floats:
        bent = 0 if self.bend is None or self.knee is None else self.bend / np.hypot(X, self.knee)
        return np.asarray(slopes * (self.factor + bent))

    def stretched(self, scales: Floats) -> ScaleColumns:
        return ScaleColumns(self.centre, self.factor * scales)


@dataclass(frozen=True)
class MixColumns:
    """A matrix product, such as the one that gives principal components."""

    matrix: Floats

    def __call__(self, X: Matrix) -> Floats:
        return np.asarray(X @ self.matrix)

    def pull_back(self, X: Floats, slopes: Floats) -> Floats:
        return slopes @ self.matrix.T

    def stretched(self, scales: Floats) -> MixColumns:
        return MixColumns(self.matrix * scales)


@jit
def _fill_ramps(columns: Floats, column: Ints, table: Floats, out: Floats) -> None:
    for k in range(len(out)):
        values, ramp = columns[column[k]], out[k]
        start, slope, low, high = table[0, k], table[1, k], table[2, k], table[3, k]
        for i in range(len(ramp)):
            ramp[i] = min(max((values[i] - start) * slope, low), high)


@dataclass(frozen=True)
class Ramps:
    """Each is (x - start)/width for one of the columns, held between `low` and `high`."""

    column: Ints
    start: Floats
    width: Floats
    low: Floats
    high: Floats

    def __call__(self, X: Floats) -> Floats:
        """A row for each ramp, and a column for each row of X."""
        out, columns = np.empty((len(self.column), len(X))), np.ascontiguousarray(X.T)
        least, most = self._ends
        if not 0 <= least <= most < len(columns):
            raise ValueError("a ramp has no column")  # compiled code would not notice
        _fill_ramps(columns, self.column, self._table, out)
        return out

    @cached_property
    def _ends(self) -> tuple[int, int]:
        return int(self.column.min(initial=0)), int(self.column.max(initial=0))

    @cached_property
    def _table(self) -> Floats:
        table = np.empty((4, len(self.column)))
        table[:] = self.start, 1 / self.width, self.low, self.high
        return table

    def unlimited(self) -> Ramps:
        """Those at a column's two ends reach past 0 and 1. Here they go on for ever."""
        low, high = np.where(self.low < 0, -np.inf, 0), np.where(self.high > 1, np.inf, 1)
        return replace(self, low=low, high=high)


@dataclass(frozen=True)
class WarpColumns:
    """Piecewise linear functions of the columns, as weighted sums of ramps."""

    ramps: Ramps
    rises: Floats  # a row for each ramp, and a column for each function

    def __call__(self, X: Matrix) -> Floats:
        step, Z = 1 + _RAMP_CELLS // len(self.rises), np.empty((X.shape[0], self.rises.shape[1]))
        for first in range(0, len(Z), step):
            rows = slice(first, first + step)
            Z[rows] = self.ramps(dense(X[rows])).T @ self.rises
        return Z

    def pull_back(self, X: Floats, slopes: Floats) -> Floats:
        ramps, far = self.ramps, np.full(len(self.rises), np.inf)
        at = replace(ramps, low=-far, high=far)(X).T
        # At a knot, the slope is the one above it.
        by_ramp = slopes @ self.rises.T / ramps.width * ((ramps.low <= at) & (at < ramps.high))
        return np.asarray(by_ramp @ np.eye(X.shape[1])[ramps.column])


@dataclass(frozen=True)
class OnSome:
    """A transform of some columns, such as a spectrum's. The others follow, unchanged."""

    columns: Ints
    transform: FeatureTransform

    def __call__(self, X: Matrix) -> Floats:
        X = dense(X)
        return np.hstack([self.transform(X[:, self.columns]), np.delete(X, self.columns, axis=1)])

    def pull_back(self, X: Floats, slopes: Floats) -> Floats:
        found, others = np.empty(X.shape), np.delete(np.arange(X.shape[1]), self.columns)
        own, found[:, others] = np.split(slopes, [slopes.shape[1] - len(others)], axis=1)
        found[:, self.columns] = self.transform.pull_back(X[:, self.columns], own)
        return found


Step = NormaliseRows | SlidingFilter | ScaleColumns | MixColumns | WarpColumns | OnSome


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

    @cached_property
    def unlimited(self) -> FeatureTransform:
        """With warps that go on beyond the training rows, to show how far out a new row is."""
        return FeatureTransform(
            [
                replace(step, ramps=step.ramps.unlimited())
                if isinstance(step, WarpColumns)
                else step
                for step in self.steps
            ]
        )

    def stretched(self, scales: Floats) -> FeatureTransform:
        """With each output column multiplied by its scale."""
        *before, last = self.steps
        if isinstance(last, ScaleColumns | MixColumns):
            return FeatureTransform([*before, last.stretched(scales)])
        return FeatureTransform([*self.steps, ScaleColumns(0 * scales, scales)])


_SOME = optional(NUMBERS)
_STEPS = {
    "normalise": record(NormaliseRows),
    "filter": record(SlidingFilter, taps=NUMBERS),
    "scale": record(ScaleColumns, centre=NUMBERS, factor=NUMBERS, bend=_SOME, knee=_SOME),
    "mix": record(MixColumns, matrix=MATRIX),
    "warp": record(
        WarpColumns,
        ramps=record(Ramps, column=WHOLES, start=NUMBERS, width=NUMBERS, low=NUMBERS, high=NUMBERS),
        rises=MATRIX,
    ),
}
_SIMPLE = record(FeatureTransform, steps=list_of(one_of("step", **_STEPS)))
_STEP = one_of("step", **_STEPS, some=record(OnSome, columns=WHOLES, transform=_SIMPLE))
STORED_TRANSFORM = record(FeatureTransform, steps=list_of(_STEP))
