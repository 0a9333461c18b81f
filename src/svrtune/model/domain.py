"""Which rows are unlike the training rows.

Each test has a limit that is set on the training rows themselves, each as if it were new. So only a
few rows in a hundred fail by chance, however many columns there are.
"""

import math
from dataclasses import dataclass

import numpy as np

from svrtune._utils.arrays import Bools, Floats, Ints, Matrix, dense, is_sparse, shifted, totals
from svrtune.kernels.points import Points, squared_distances
from svrtune.kernels.table import Kernel
from svrtune.model.intervals import bands
from svrtune.table.schema import Schema

# The shares of ordinary new rows that may fail each test.
FAR_SHARE, _RANGE_SHARE, _NEW_LABEL_SHARE = 0.02, 0.015, 0.02
_LEAST_BITS = 16  # with this many 0/1 columns and no others, rows are sets
_SPANS_AHEAD = 20  # a later time is unfamiliar only at this many times the training rows' span
_CHUNK_CELLS = 2**21


@dataclass(frozen=True)
class Domain:
    low: Floats  # the limits of each encoded column
    high: Floats
    far: float  # the isolation from which a row is unfamiliar
    units: Ints  # of each known row, and then of each support vector
    # Encoded columns that say only how late a row is, which does not make it unfamiliar.
    clock: list[int]
    as_sets: bool  # whether isolation is Tanimoto distance, and not the solver's
    open_categories: list[int]  # the places of the columns in which new labels are usual

    def beyond_range(self, X: Matrix, columns: Bools) -> Ints:
        """For each row, the first of `columns` in which it passes a limit, or -1."""
        low = np.where(columns, self.low - 1e-12 * np.abs(self.low), -np.inf)
        high = np.where(columns, self.high + 1e-12 * np.abs(self.high), np.inf)
        if not is_sparse(X):
            beyond = (low > X) | (high < X)
            return np.where(beyond.any(axis=1), beyond.argmax(axis=1), -1)
        cells, found = X.tocoo(), np.full(X.shape[0], -1)
        beyond = (cells.data < low[cells.col]) | (cells.data > high[cells.col])
        found[cells.row[beyond][::-1]] = cells.col[beyond][::-1]
        return found

    def without_clock(self, X: Matrix) -> Matrix:
        """These rows, all at one time."""
        if not self.clock:
            return X
        ticking = np.isin(np.arange(X.shape[1]), self.clock)
        X = X.multiply(~ticking).tocsr() if is_sparse(X) else X * ~ticking
        return shifted(X, np.where(ticking, -self.low, 0))

    def isolation(self, A: Points, B: Points, units: tuple[Ints, Ints] | None = None) -> Floats:
        """Each row of A's distance to the closest row of B.

        With the `units` of both, a row ignores its own unit and the rows equal to it.
        """
        least = np.empty(len(A))
        for rows in bands(A, B):
            d2 = squared_distances(A[rows], B)
            if self.as_sets:  # the bits that differ, over the bits that either row has
                d2 /= np.maximum((A.norms[rows, None] + B.norms + d2) / 2, 1e-300)
            if units is not None:
                d2[(d2 == 0) | (units[0][rows, None] == units[1])] = np.inf
            least[rows] = d2.min(axis=1)
        return np.sqrt(least)


def exceeded_by(values: Floats, share: float) -> float:
    """A limit that about this share of new values will pass, if they are like these."""
    ordered = np.sort(values[np.isfinite(values)])[::-1]
    expected = share * (len(ordered) + 1)
    if len(ordered) == 0 or expected >= 1:
        return float(ordered[round(expected) - 1]) if len(ordered) else 0.0
    # Too few values to show so rare a one, so their tail is continued as an exponential.
    tail = ordered[: max(3, len(ordered) // 5)]
    return float(ordered[0] - (tail.mean() - tail[-1]) * math.log(expected))


def _excesses(X: Floats, units: Ints) -> tuple[Floats, Bools]:
    """How far each row passes the range of the other units' rows, in that range, at most.

    Also which rows differ in a column that is constant in the others.
    """
    most, lone = np.zeros(len(X)), np.zeros(len(X), bool)
    for values in (X, -X):
        own = units[:, None] == units[values.argmax(axis=0)]
        top, bottom = np.where(own, -np.inf, values).max(0), np.where(own, np.inf, values).min(0)
        varied = top > bottom
        passed = (values[:, varied] - top[varied]) / (top - bottom)[varied]
        most = np.maximum(most, passed.max(axis=1, initial=0))
        lone |= (values[:, ~varied] > top[~varied]).any(axis=1)
    return most, lone


def column_limits(
    X: Matrix, known: Matrix, units: Ints, columns: Bools, clock: list[int]
) -> tuple[Floats, Floats]:
    """The ranges of X's columns, widened until few ordinary rows pass any of `columns`."""
    low, high = (dense(ends).ravel() for ends in (X.min(axis=0), X.max(axis=0)))
    tested = np.setdiff1d(np.flatnonzero(columns & (high > low)), clock)
    tested = np.intersect1d(tested, known.indices) if is_sparse(known) else tested
    most, lone = np.zeros(len(units)), np.zeros(len(units), bool)
    step = _CHUNK_CELLS // len(units)
    for first in range(0, len(tested), step):
        excess, differs = _excesses(dense(known[:, tested[first : first + step]]), units)
        most, lone = np.maximum(most, excess), lone | differs
    margin = exceeded_by(most, _RANGE_SHARE) * (high - low)
    if lone.mean() > _RANGE_SHARE:  # then a constant column is only one that has not varied yet
        margin[high == low] = np.inf
    low, high = low - margin, high + margin
    high[clock] += _SPANS_AHEAD * (high - low)[clock]
    return low, high


def time_columns(schema: Schema, X: Matrix, time: Floats | None) -> list[int]:
    """The time column, if it is a plain number."""
    if time is None:
        return []
    numbers = X[:, : len(schema.numbers)]
    alike = np.flatnonzero(dense(numbers[:1])[0] == time[0]).tolist()
    return [j for j in alike if np.array_equal(dense(numbers[:, [j]])[:, 0], time)]


def clock_columns(schema: Schema, X: Matrix, time: Floats | None) -> list[int]:
    """Each date's trend and yearly cycle, and the time column if it is a plain number."""
    columns = time_columns(schema, X, time)
    for calendar in schema.calendars:
        trend = schema.trend_column(calendar)
        columns += range(trend, trend + (3 if 365.25 in calendar.periods else 1))
    return columns


def holds_sets(X: Matrix, kernel: Kernel) -> bool:
    cells = X.data if is_sparse(X) else X
    return kernel.family.of_counts or (
        X.shape[1] >= _LEAST_BITS and bool(np.isin(cells, (0, 1)).all())
    )


def open_categories(schema: Schema, X: Matrix, units: Ints) -> list[int]:
    """The columns in which many rows have a label that no other unit has."""
    found = []
    for category in schema.categories:
        level = np.asarray(X[:, np.flatnonzero(schema.sources == category.place)].argmax(axis=1))
        pairs = np.unique(level * (units.max() + 1) + units)
        alone = totals(pairs // (units.max() + 1), np.ones(len(pairs))) == 1
        if alone[level].sum() > max(2, _NEW_LABEL_SHARE * len(units)):
            found.append(category.place)
    return found
