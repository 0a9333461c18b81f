"""Numbers such as -9999 that stand for a gap.

A code counts if it is a conventional one, lies far outside the rest of its column, and repeats.
Once it counts in one column, it does in every column that it lies far outside of.
"""

from collections.abc import Collection, Sequence

import numpy as np

from svrtune._utils.arrays import Bools, Floats

_NINES = [float("9" * n + tail) for n in range(2, 11) for tail in ("", ".9", ".99", ".999")]
# Beside runs of nines: the codes of surveys, loggers, weather services, well logs and number types.
_EITHER_SIGN = [*_NINES, 997, 998, 7999, 8888, 8888.8, 9990, 9997, 9998, 32767]
_NEGATIVE = [9, 9.9, 9.99, 200, 777, 888, 6999, 7777, 999.25, 32768, 2**31]
_HUGE = 1e20  # from here on, every number is a code
_FAR = 1.5  # times the range of the other values; a capped value lies closer to them
_FAR_IF_IN_USE = 0.5  # will do for a code that repeats here, and is one in another column
_VARIED = 20  # different values; fewer may be the levels of an experiment


def with_float32(codes: Sequence[float]) -> list[float]:
    """A code may have passed through float32, but that must not make a round number one."""
    singles = np.clip(codes, -3e38, 3e38).astype(np.float32).tolist()
    return sorted({*codes, *(single for single in singles if single % 1 or abs(single) > 1e15)})


_CODES = with_float32([*_EITHER_SIGN, 65535, 2**31 - 1, *(-c for c in _NEGATIVE + _EITHER_SIGN)])


def _conventional(values: Floats) -> Bools:
    return np.isin(values, _CODES) | ((np.abs(values) >= _HUGE) & np.isfinite(values))


def _far_outside(values: Floats, codes: Collection[float], far_if_repeated: float) -> list[float]:
    rest = values[np.isfinite(values) & ~_conventional(values)]
    if len(rest) == 0:
        return []
    low, high, levels = rest.min(), rest.max(), np.unique(rest[:: 1 + len(rest) // 5000])
    prices = np.mean([f"{level:g}"[-1] == "9" for level in levels[:50]]) > 0.5  # 199, 249, 999

    def is_far(code: float) -> bool:
        # The sign tells as much as a distance does: -999 is no price, however high prices go.
        if code <= -99 and low >= 0 and (len(levels) >= _VARIED or low == high):
            return True
        reach = (high - low) * (far_if_repeated if (values == code).sum() > 1 else _FAR)
        near = low - reach <= code <= high + reach or (prices and code > 0)
        return bool(low < high and not near)

    return list(filter(is_far, codes))


def suspects(low: Floats, high: Floats) -> list[int]:
    """From each column's least and greatest value: the columns that may hold a code."""
    return list(np.flatnonzero(_conventional(low) | _conventional(high)))


def repeated_codes(values: Floats) -> set[float]:
    """The codes that this column shows to be in use."""
    if not suspects(*(np.array([end.reduce(values)]) for end in (np.fmin, np.fmax))):
        return set()
    found, counts = np.unique(values[_conventional(values)], return_counts=True)
    if (np.abs(found) >= _HUGE).sum() > 2:  # then the column is simply in tiny units
        return set()
    return set(_far_outside(values, found[counts > 1].tolist(), _FAR))


def codes_for(
    values: Floats, in_use: Collection[float], named: Sequence[float] | None
) -> list[float]:
    """The codes of one column. Those that the user `named` hold in every column."""
    if named is not None:
        return list(named)
    return sorted(_far_outside(values, in_use, _FAR_IF_IN_USE)) if in_use else []
