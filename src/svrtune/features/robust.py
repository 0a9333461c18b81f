"""Means and deviations that equal the usual ones on clean data and ignore typing errors."""

import numpy as np

from svrtune.arrays import Floats, Matrix, column_medians, dense, is_sparse, shifted

_FAR = 25  # times the ninth decile of the distances from the median
_JUMP = 10  # times the next largest distance: a heavy tail has no such hole in it


def sane_distance(distances: Floats) -> float:
    """The largest distance from the median that is not absurd. At most a tenth are absurd."""
    ordered = np.sort(distances[distances > 0])
    if len(ordered) < 8:
        return float(distances.max(initial=0))
    tail = ordered[-1 - max(1, len(ordered) // 10) :]
    jumps = np.flatnonzero((tail[1:] > _JUMP * tail[:-1]) & (tail[1:] > _FAR * tail[0]))
    return float(tail[jumps[0]] if len(jumps) else tail[-1])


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
    suspects = ((abs(D) > 1 / _FAR).sum(axis=0) <= np.maximum(1, counts // 10)) & (counts >= 8)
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
    deviation[deviation <= 1e-15 * np.abs(median)] = 0  # rounding, as in 0.1 + 0.2 beside 0.3
    return median, median + unit * mean, deviation


def moments(y: Floats, weight: Floats) -> tuple[float, float]:
    """Mean and deviation of one column. The deviation of a constant is given as 1."""
    _, mean, deviation = column_moments(y[:, None], weight)
    return float(mean[0]), float(deviation[0]) or 1.0
