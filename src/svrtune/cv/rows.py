"""The rows that a search works on: each distinct row once, in an order taken from its values.

Repeats become weights. So a whole-number weight counts as that many copies, and the order of the
user's rows changes nothing. Weights are relative: C is the bound on a row of average weight.
"""

from dataclasses import dataclass

import numpy as np

from svrtune._utils.arrays import (
    Array,
    Bools,
    Floats,
    Ints,
    Matrix,
    dense,
    is_sparse,
    snapped,
    totals,
)


@dataclass(frozen=True)
class UniqueRows:
    X: Matrix
    y: Floats  # what is trained on
    measured: Floats  # the same, except in rows that are set aside
    weight: Floats  # summed over repeats, with mean 1; zero in rows that are set aside
    inputs: Ints  # equal for rows with equal X
    first: Ints  # the user's row that stands for each row here
    place: Ints  # for each of the user's rows, its row here, or -1 if it has no weight
    row_weight: Floats  # of the user's rows, in the same units
    unit: float  # that unit, over the mean weight of the user's rows

    def __len__(self) -> int:
        return len(self.y)

    @property
    def set_aside(self) -> Bools:
        """Which of the user's rows are tested, but never trained on."""
        return np.asarray((self.place >= 0) & (self.weight[self.place] == 0))

    def part(self, kept: Bools) -> UniqueRows:
        """Some of these rows. Weights keep their unit, so that C keeps its meaning."""
        rows = np.flatnonzero(kept)
        place = np.where((self.place >= 0) & kept[self.place], (kept.cumsum() - 1)[self.place], -1)
        inputs = np.unique(self.inputs[rows], return_inverse=True)[1]
        by_row = (values[rows] for values in (self.X, self.y, self.measured, self.weight))
        X, y, measured, weight = by_row
        row_weight = self.row_weight * (place >= 0)
        return UniqueRows(
            X, y, measured, weight, inputs, self.first[rows], place, row_weight, self.unit
        )


def _mix(bits: Array) -> Array:
    """Scramble 64-bit words in place, keeping zero at zero."""
    for shift, odd in ((32, 0x9E3779B97F4A7C15), (29, 0xBF58476D1CE4E5B9)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(odd)
    return bits


def _bits(values: Floats) -> Array:
    return _mix((values + 0.0).view(np.uint64))  # adding zero makes -0.0 equal to 0.0


def row_hashes(X: Matrix, seed: int = 0) -> Array:
    """A 64-bit hash of each row, the same for dense and sparse storage."""
    salt = np.random.default_rng(seed).integers(2**63, size=X.shape[1], dtype=np.uint64) * 2 + 1
    if is_sparse(X):
        sums = np.concatenate([np.zeros(1, np.uint64), _mix(_bits(X.data) * salt[X.indices])])
        return np.asarray(np.diff(sums.cumsum()[X.indptr]))
    chunks = range(0, len(X), 4096)
    parts: list[Array] = [_mix(_bits(X[i : i + 4096]) * salt).sum(axis=1) for i in chunks]
    return np.asarray(np.concatenate(parts))


def _tie_breaker(X: Matrix) -> Floats:
    """A number per row whose order survives a change of any column's units or origin."""
    span = dense(X.max(axis=0)).ravel() - dense(X.min(axis=0)).ravel()
    direction = np.random.default_rng(0).uniform(1, 2, X.shape[1])
    return np.asarray(X @ np.divide(direction, span, out=np.zeros_like(span), where=span > 0))


def unique_rows(X: Matrix, y: Floats, weight: Floats) -> UniqueRows:
    used = np.flatnonzero(weight > 0)
    hashes = row_hashes(X)
    _, first, inverse = np.unique(
        (_mix(hashes.copy()) + _bits(y))[used], return_index=True, return_inverse=True
    )
    first = used[first]
    order = np.lexsort((_tie_breaker(X[first]), y[first]))
    first, place = first[order], np.full(len(y), -1)
    place[used] = np.argsort(order)[inverse]
    row_weight = weight / weight.max()
    row_weight /= row_weight[used].mean()
    unit = len(used) / len(first)
    row_weight /= unit
    summed = snapped(totals(place[used], row_weight[used]))
    inputs = np.unique(hashes[first], return_inverse=True)[1]
    return UniqueRows(X[first], y[first], y[first], summed, inputs, first, place, row_weight, unit)
