"""Means and deviations that equal the usual ones on clean data and ignore typing errors."""

import numpy as np

from svrtune._utils.arrays import Floats, Ints, Matrix, column_medians, dense, is_sparse, shifted

_FAR = 25  # times the ninth decile of the distances from the median
_JUMP = 10  # times the next largest distance: a heavy tail has no such hole in it
_LEAST_VALUES = 8  # with fewer, none can be called absurd
_ROUNDING = 1e-15  # a deviation this small beside the values, as of 0.1 + 0.2 and 0.3, is none


def _holes(distances: Floats) -> Floats:
    """The distances after which an absurd one follows. At most a tenth are absurd."""
    ordered = np.sort(distances[distances > 0])
    if len(ordered) < _LEAST_VALUES:
        return ordered[:0]
    tail = ordered[-1 - max(1, len(ordered) // 10) :]
    return np.asarray(tail[:-1][(tail[1:] > _JUMP * tail[:-1]) & (tail[1:] > _FAR * tail[0])])


def sane_distance(distances: Floats) -> float:
    """The largest distance from the median that is not absurd."""
    return float(_holes(distances).min(initial=distances.max(initial=0)))


def far_tiers(y: Floats) -> Ints:
    """How many holes lie between each value and the median; negative for values below it."""
    offsets = y - np.median(y)
    return np.asarray(
        np.searchsorted(_holes(np.abs(offsets)), np.abs(offsets)) * np.sign(offsets), np.intp
    )


def sane_range(y: Floats) -> tuple[float, float]:
    """The least and greatest values that are not absurd."""
    distances = np.abs(y - np.median(y))
    sane = y[distances <= sane_distance(distances)]
    return float(sane.min()), float(sane.max())


def _without_absurd(D: Matrix) -> tuple[Matrix, Floats]:
    """Deviations from the median with absurd cells set to zero, over each column's largest."""
    D = D.tocsc() if is_sparse(D) else D
    largest = dense(abs(D).max(axis=0)).ravel()
    unit = np.where(largest > 0, largest, 1.0)  # keeps squares in range, whatever the units
    if is_sparse(D):
        D.data /= np.repeat(unit, np.diff(D.indptr))
    else:
        D /= unit
    counts = (D != 0).sum(axis=0)
    suspects = ((abs(D) > 1 / _FAR).sum(axis=0) <= np.maximum(1, counts // 10)) & (
        counts >= _LEAST_VALUES
    )
    for j in np.flatnonzero(suspects):
        cells = D.data[D.indptr[j] : D.indptr[j + 1]] if is_sparse(D) else D[:, j]
        limit = sane_distance(np.abs(cells))
        cells[np.abs(cells) > limit] = 0
        cells /= limit
        unit[j] *= limit
    return D, unit


def column_moments(X: Matrix, weight: Floats) -> tuple[Floats, Floats, Floats]:
    """Each column's median, weighted mean and deviation; that of a constant column is zero."""
    median = column_medians(X)
    D, unit = _without_absurd(shifted(X, median))
    share = weight / weight.sum()
    mean = share @ D
    deviation = unit * np.sqrt(np.maximum(share @ (D * D) - mean**2, 0))
    deviation[deviation <= _ROUNDING * np.abs(median)] = 0
    return median, median + unit * mean, deviation


def moments(y: Floats, weight: Floats) -> tuple[float, float]:
    """Mean and deviation of one column. The deviation of a constant is given as 1."""
    _, mean, deviation = column_moments(y[:, None], weight)
    return float(mean[0]), float(deviation[0]) or 1.0


def plain_moments(y: Floats, weight: Floats) -> tuple[float, float]:
    """Like `moments`, but every value counts, however far out."""
    median = float(np.median(y))
    unit = float(np.abs(y - median).max()) or 1.0  # keeps squares in range
    offsets, share = (y - median) / unit, weight / weight.sum()
    mean = float(share @ offsets)
    deviation = unit * float(np.sqrt(share @ (offsets - mean) ** 2))
    return median + unit * mean, deviation if deviation > _ROUNDING * abs(median) else 1.0
