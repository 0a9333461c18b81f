"""Numbers such as -9999 that stand for a gap.

A code counts if it is a conventional one, lies far outside the rest of its column, and repeats.
Once it counts in one column, it does in every column that it lies far outside of.
"""

from collections.abc import Collection, Sequence

import numpy as np

from svrtune.arrays import Floats

_NINES = [float("9" * n + tail) for n in range(2, 11) for tail in ("", ".9", ".99", ".999")]
# Beside runs of nines: the codes of data loggers, weather services, well logs and number formats.
_NEGATIVE = [9, 9.9, 9.99, 200, 777, 888, 6999, 7777, 7999, 8888, 999.25, 32767, 32768, 2**31]
_POSITIVE = [7999, 8888, 32767, 65535, 2**31 - 1, 1e20, 9.96921e36]
_EITHER_SIGN = [*_NINES, 1e30, 1e35, 3.4028235e38]
_WRITTEN = np.array([*_POSITIVE, *_EITHER_SIGN, *(-code for code in _NEGATIVE + _EITHER_SIGN)])
_SINGLE = _WRITTEN.astype(np.float32).astype(np.float64)
# A code may have passed through float32, but that must not make a round number one.
_CODES = np.union1d(_WRITTEN, _SINGLE[(_SINGLE % 1 != 0) | (np.abs(_SINGLE) > 1e19)])
_FAR = 1.5  # times the range of the other values; a capped value lies closer to them
_FAR_IF_IN_USE = 0.5
_VARIED = 6  # different values; fewer may be the levels of an experiment


def _far_outside(values: Floats, codes: Collection[float], far: float) -> list[float]:
    rest = values[np.isfinite(values) & ~np.isin(values, _CODES)]
    if len(rest) == 0 or (low := rest.min()) == (high := rest.max()):
        return []
    # The sign tells as much as a distance does: -999 is no price, however high prices go.
    positive = low >= 0 and len(np.unique(rest[:: 1 + len(rest) // 5000])) >= _VARIED
    reach = far * (high - low)
    return [
        code for code in codes if not low - reach <= code <= high + reach or (positive and code < 0)
    ]


def suspects(low: Floats, high: Floats) -> list[int]:
    """From each column's least and greatest value: the columns that may hold a code."""
    return list(np.flatnonzero(np.isin(low, _CODES) | np.isin(high, _CODES)))


def repeated_codes(values: Floats) -> set[float]:
    """The codes that this column shows to be in use."""
    ends = [np.array([end.reduce(values)]) for end in (np.fmin, np.fmax)]
    if not suspects(*ends):
        return set()
    found, counts = np.unique(values[np.isin(values, _CODES)], return_counts=True)
    return set(_far_outside(values, found[counts > 1].tolist(), _FAR))


def codes_for(
    values: Floats, in_use: Collection[float], named: Sequence[float] | None
) -> list[float]:
    """The codes of one column. Those that the user `named` hold in every column."""
    if named is not None:
        return list(named)
    return sorted(_far_outside(values, in_use, _FAR_IF_IN_USE)) if in_use else []
