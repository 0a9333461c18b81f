"""How far from optimal the coefficients are, and which rows to work on next."""

import math

import numpy as np

from svrtune._utils.arrays import Array, Floats
from svrtune._utils.jit import jit, jit_reduce
from svrtune._utils.team import greatest, own, total
from svrtune.solver.rules import fall, is_free, rise

LANES = 64  # working sets are padded to this, so that vector loops have no slow remainder
_NEVER = -(2**31) + 1


@jit_reduce
def survey(r: Floats, beta: Floats, bound: Floats, epsilon: float) -> tuple[float, float, int]:
    """The greatest gain, the least cost and the number of free rows."""
    gain, cost, free = -math.inf, math.inf, 0
    for k in own(len(r)):
        up = r[k] + rise(beta[k], bound[k], epsilon)
        down = r[k] + fall(beta[k], bound[k], epsilon)
        gain = up if up > gain else gain
        cost = down if down < cost else cost
        free += is_free(beta[k], bound[k])
    return greatest(gain), -greatest(-cost), int(total(np.float64(free)))


@jit
def _ordinal(value: float) -> np.int32:
    """An integer that sorts as the value does."""
    bits = np.float32(value).view(np.int32)
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@jit
def _take_best(keys: Array, wanted: int, chosen: Array) -> int:
    """Mark the `wanted` highest keys. Bisection counts in vector code, which beats a sort."""
    low, high, above = _NEVER, 2**31 - 1, 0
    while high - low > 1 and above < wanted:
        middle = np.int32((low + high) >> 1)
        count = np.int32(0)
        for k in range(len(keys)):
            count = np.int32(count + np.int32(keys[k] >= middle))
        if count > wanted:
            low = int(middle)
        else:
            high, above = int(middle), int(count)
    for k in range(len(keys)):
        chosen[k] |= keys[k] >= high
    for k in range(len(keys) if above < wanted and low > _NEVER else 0):
        if keys[k] == low and above < wanted:
            chosen[k] = True
            above += 1
    return above


@jit
def select(
    r: Floats, beta: Floats, bound: Floats, epsilon: float, extra: int, most: int, rows: Array
) -> int:
    """Every free row, and about `extra` of the worst others, half from each side.

    Leaving free rows out, or ranking both sides together, makes large problems stall. Only when
    the free rows would not fit in `most` do they compete like the others. They are put in `rows`,
    which has one place more than r. Returns their number.
    """
    n = len(r)
    gain, cost, free = survey(r, beta, bound, epsilon)
    level, unit = 0.5 * (gain + cost), 1.0 / (gain - cost)
    size = min((free + extra + LANES - 1) // LANES * LANES, most)
    keep_free = free + min(extra, most // 4) <= most
    chosen = np.empty(n, np.bool_)
    for k in range(n):
        chosen[k] = keep_free & is_free(beta[k], bound[k])
    count = free if keep_free else 0
    keys = np.empty(n, np.int32)
    for sign in (1.0, -1.0):
        for k in range(n):
            pull = (sign * (r[k] - level) + rise(sign * beta[k], bound[k], epsilon)) * unit
            keys[k] = _NEVER if chosen[k] | (pull == -math.inf) else _ordinal(pull)
        count += _take_best(keys, (size - count) // 2 if sign > 0 else size - count, chosen)
    found = 0
    for k in range(n):
        rows[found] = k
        found += chosen[k]
    return count
