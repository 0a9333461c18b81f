"""What ordered rows say about their own future: the previous value, and last season's."""

from dataclasses import dataclass

import numpy as np

from svrtune._utils.arrays import Bools, Floats, Ints, Matrix, totals
from svrtune.cv.rows import row_hashes

_LONGEST_CYCLE = 400  # steps; a year of days fits
_LEAST_CYCLES, _SOME_CYCLES = 3, 12  # that a series must hold, and from which chance matters little
_DIP = 0.7  # values one cycle apart must differ this much less, in variance, than those between
_KEY_COLUMNS, _TOLD_APART = 50, 0.9  # columns that are tried, and the share of rows that will do
_LEAST_MOVES = 8  # to judge foresight by
_FORESIGHT = 3.0  # standard errors


@dataclass(frozen=True)
class Series:
    """Rows in time. With groups, each group is a series of its own."""

    time: Floats
    groups: Ints

    def before(self, values: Floats, known: Bools, steps: int = 1) -> Floats:
        """For each row, the mean known value so many times earlier in its group, or NaN."""
        moment = np.unique(self.time, return_inverse=True)[1]
        keys = self.groups * len(moment) + moment
        moments, at = np.unique(keys[known], return_inverse=True)
        means = totals(at, values[known]) / np.bincount(at)
        place = np.searchsorted(moments, keys) - steps
        found = place >= 0
        found[found] = moments[place[found]] // len(moment) == self.groups[found]
        return np.where(found, means[np.maximum(place, 0)], np.nan)

    def earlier(self, values: Floats, known: Bools, steps: int = 1) -> Floats:
        """Like `before`, but a group's first rows take what all groups had, or else the mean."""
        found = self.before(values, known, steps)
        if np.ptp(self.groups):
            pooled = Series(self.time, 0 * self.groups).before(values, known, steps)
            found = np.where(np.isnan(found), pooled, found)
        return np.where(np.isnan(found), values[known].mean(), found)

    def cycle(self, values: Floats, known: Bools) -> int | None:
        """The length of the values' cycle in steps, if they have one."""
        moment = np.unique(self.time[known], return_inverse=True)[1]
        y = (totals(moment, values[known]) / np.bincount(moment))[-20 * _LONGEST_CYCLE :]
        longest = min(len(y) // _LEAST_CYCLES, _LONGEST_CYCLE)
        y = (y - y.mean()) / (np.ptp(y) or 1)
        # A variance, and not a mean square, so that steady growth does not hide the cycle.
        change = np.array([0.0, *(np.var(y[m:] - y[:-m]) for m in range(1, 2 * longest + 1))])
        # Chance makes deeper dips where a series holds only a few cycles.
        dip = _DIP * (1 - np.exp(-len(y) / (np.arange(len(change)) + 1e-9) / _SOME_CYCLES))
        cycles = [
            m
            for m in range(2, longest + 1)
            if change[m] < dip[m] * change[m // 2 : m].max()
            and change[2 * m] < dip[m] * change[m : 2 * m].max()
            and change[m] <= change[m // 2 + 1 : m + m // 2 + 1].min()
        ]
        least = min(change[cycles], default=0.0)
        # Multiples of a cycle do as well as the cycle itself.
        return next(
            (m for m in cycles if change[m] - least <= (change[:m].max() - least) / 4), None
        )


def series_of(
    time: Floats, groups: Ints | None, parts: list[Matrix], sources: Ints, known: Bools
) -> Series:
    """Where rows share their times, the columns that tell them apart name the series, as shops do.

    `parts` hold the encoded rows, and `sources` says which of the user's columns each came from.
    """
    moment = np.unique(time, return_inverse=True)[1]
    most = np.bincount(moment[known]).max()
    key = np.zeros(len(time), np.intp) if groups is None else groups

    def places(labels: Ints) -> int:
        return len(np.unique((labels * len(time) + moment)[known]))

    filled = places(key)
    for source in np.unique(sources)[:_KEY_COLUMNS]:
        if filled > _TOLD_APART * known.sum():
            break
        hashes = np.concatenate(
            [row_hashes(X[:, np.flatnonzero(sources == source)]) for X in parts]
        )
        finer = np.unique(hashes + key.astype(hashes.dtype), return_inverse=True)[1]
        # A series is there at most times, so there are hardly more of them than rows at one time.
        if finer.max() < 2 * most and places(finer) > filled:
            key, filled = finer, places(finer)
    return Series(time, key)


def foresees_changes(series: Series, y: Floats, predicted: Floats, known: Bools) -> bool:
    """Whether predictions move as the target does, beyond what its last two moves would tell.

    A model that is handed earlier values as columns follows the target a step behind, and fails.
    """
    past = np.array([y, *(series.before(y, known, steps) for steps in (1, 2, 3))])
    moves = np.vstack([predicted - series.before(predicted, known), -np.diff(past, axis=0)]).T
    moves = moves[known & np.isfinite(moves).all(axis=1)]
    if len(moves) < _LEAST_MOVES:
        return False
    moves /= np.abs(moves).max() or 1
    news = moves[:, :2] - moves[:, 2:] @ np.linalg.lstsq(moves[:, 2:], moves[:, :2])[0]
    agreement = news[:, 0] * news[:, 1]
    return bool(agreement.sum() > _FORESIGHT * np.linalg.norm(agreement))
