"""Second-order SMO with momentum on one working set, for the CPU and the GPU alike.

The set's rows are gathered into a small block, whose state lives in two arrays:
`state` (float32: residual, rise, fall, kernel diagonal, last epoch's residual) and
`coef` (float64: β, bound, last epoch's β, and the limits of a momentum step).
Everything there is scaled by a power of two, so that float32 copes with any units.
"""

import math

import numpy as np

from svrtune._utils.arrays import Array, Bools, Floats, Singles
from svrtune._utils.jit import jit, jit_reduce
from svrtune._utils.team import everyone, greatest, highest, leads, own, total, wait
from svrtune.solver.rules import converged, curvature, fall, is_free, pair_score, pair_step, rise
from svrtune.solver.selection import LANES

# The matrix, the set's rows in it, their block, which rows of that are filled, `state` and `coef`.
type Sheet = tuple[Singles, Array, Singles, Bools, Singles, Floats]
_RESIDUAL, _RISE, _FALL, _DIAGONAL, _OLD_RESIDUAL = range(5)
CHANGE = 2  # the row of `coef` in which `improve` leaves the change in β


@jit
def _index_bits(rows: int) -> np.int32:
    return np.int32((1 << max(math.frexp(rows - 1.0)[1], 13)) - 1)


@jit
def _tagged(score: np.float32, index: int, bits: np.int32) -> np.int32:
    """LLVM vectorises an integer maximum but no arg-max, so the index rides in the low bits."""
    return np.int32((np.float32(score).view(np.int32) & np.int32(~bits)) | np.int32(index))


@jit
def gather(K: Singles, rows: Array, i: int | np.int32, block: Singles, gathered: Bools) -> None:
    """Fill a row of the block on first use: many rows of a working set are never picked."""
    source = rows[i]
    for k in range(len(rows)):
        block[i, k] = K[source, rows[k]]
    gathered[i] = True


@jit
def _most_gain(g: Singles, up: Singles) -> int:
    i, gain = 0, np.float32(-math.inf)
    for k in own(len(g)):
        if g[k] + up[k] > gain:
            i, gain = k, g[k] + up[k]
    return int(highest(np.int32(i * (gain == greatest(np.float64(gain))))))


@jit
def _iterate(sheet: Sheet, epsilon: float, tol: float, limit: int) -> int:
    """At most `limit` steps. Returns how many were taken before the gap fell to `tol`."""
    K, rows, block, gathered, state, coef = sheet
    g, up, down, diagonal = state[_RESIDUAL], state[_RISE], state[_FALL], state[_DIAGONAL]
    beta, bound = coef[0], coef[1]
    m, i, bits = len(rows), _most_gain(g, up), _index_bits(len(rows))
    for iteration in range(limit):
        if not gathered[i]:
            gather(K, rows, i, block, gathered)
        gain, kii = g[i] + up[i], diagonal[i]
        best, widest = np.int32(0), np.int32(0)
        for k in own(m):
            slope = gain - (g[k] + down[k])
            score = pair_score(slope, curvature(kii, diagonal[k], block[i, k]))
            best = max(best, _tagged(score, k, bits))
            widest = max(widest, np.float32(slope).view(np.int32))
        if everyone(converged(np.int32(widest).view(np.float32), 0.0, tol)):
            return iteration
        j = highest(best) & bits
        if not gathered[j]:
            gather(K, rows, j, block, gathered)
        bend, ci, cj = curvature(kii, diagonal[j], block[i, j]), bound[i], bound[j]
        step, bi, bj = pair_step(gain - (g[j] + down[j]), bend, beta[i], ci, beta[j], cj)
        t, up_j = np.float32(step), np.float32(rise(bj, cj, epsilon))
        # Row j can always rise again, so the best gain less this floor is not negative.
        floor = g[j] - t * (block[i, j] - block[j, j]) + up_j
        wait()
        if leads():
            beta[i], up[i], down[i] = bi, rise(bi, ci, epsilon), fall(bi, ci, epsilon)
            beta[j], up[j], down[j] = bj, up_j, fall(bj, cj, epsilon)
        wait()
        best = np.int32(j)
        for k in own(m):
            g[k] = moved = g[k] - t * (block[i, k] - block[j, k])
            best = max(best, _tagged(moved + up[k] - floor, k, bits))
        i = int(highest(best) & bits)
    return limit


@jit_reduce
def _progress(beta: Floats, g: Singles, old_beta: Floats, old_g: Singles, epsilon: float) -> float:
    """How much lower the objective is than at the old point."""
    gained = 0.0
    for k in own(len(beta)):
        gained += 0.5 * (beta[k] - old_beta[k]) * (g[k] + old_g[k])
        gained -= epsilon * (abs(beta[k]) - abs(old_beta[k]))
    return total(gained)


@jit
def _next_outside(beta: Floats, low: Floats, high: Floats, start: int) -> int:
    """The first row from `start` on that is beyond its limits, or the number of rows."""
    first = len(beta)
    wait()
    for k in own(len(beta) - start):
        if not low[start + k] <= beta[start + k] <= high[start + k]:
            first = start + k
            break
    return -int(highest(np.int32(-first)))


@jit
def _coast(sheet: Sheet, momentum: float) -> bool:
    """Repeat a share of the last epoch's move, and remember the point that it starts from.

    SMO zigzags along flat valleys, and this follows them at no cost in kernel rows. What a row
    cannot take without crossing zero or its bound goes to the most similar row with room.
    Returns False if there was no such row.
    """
    K, rows, block, gathered, state, coef = sheet
    m, bits = len(rows), _index_bits(len(rows))
    g, diagonal, old_g = state[_RESIDUAL], state[_DIAGONAL], state[_OLD_RESIDUAL]
    beta, bound, old_beta, low, high = coef[0], coef[1], coef[2], coef[3], coef[4]
    for k in own(m):
        b, free = beta[k], is_free(beta[k], bound[k])
        low[k] = (0.0 if b > 0 else -bound[k]) if free else b
        high[k] = (bound[k] if b > 0 else 0.0) if free else b
        beta[k], old_beta[k] = b + momentum * (b - old_beta[k]), b
    for k in own(m):
        g[k], old_g[k] = g[k] + np.float32(momentum) * (g[k] - old_g[k]), g[k]
    i = _next_outside(beta, low, high, 0)
    while i < m:
        target = low[i] if beta[i] < low[i] else high[i]
        excess, best, kii = beta[i] - target, np.int32(-1), diagonal[i]
        for k in own(m):
            room = (beta[k] + excess > low[k]) & (beta[k] + excess < high[k])
            likeness = np.float32(1) / curvature(kii, diagonal[k], block[i, k])
            best = max(best, _tagged(likeness if room else np.float32(-1), k, bits))
        best = highest(best)
        if best < 0:
            return False
        j = best & bits
        if not gathered[j]:
            gather(K, rows, j, block, gathered)
        if leads():
            beta[i] = target
            beta[j] += excess
        for k in own(m):
            g[k] -= np.float32(excess) * (block[j, k] - block[i, k])
        i = _next_outside(beta, low, high, i + 1)
    return True


@jit
def _epochs(sheet: Sheet, epsilon: float, tol: float, limit: int) -> int:
    """Epochs of SMO with a momentum step between them; an epoch that loses ground is undone."""
    m, state, coef = len(sheet[1]), sheet[4], sheet[5]
    g, old_g = state[_RESIDUAL], state[_OLD_RESIDUAL]
    beta, bound, old_beta = coef[0], coef[1], coef[2]
    iterations, streak, undo, done = 0, 0, False, False
    while True:
        if undo:
            streak = 0
            for k in own(m):
                beta[k], g[k] = old_beta[k], old_g[k]
        if done:
            return iterations
        for k in own(m):
            state[_RISE][k] = rise(beta[k], bound[k], epsilon)
            state[_FALL][k] = fall(beta[k], bound[k], epsilon)
        epoch = min(max(m, LANES) // 6, limit - iterations)
        taken = _iterate(sheet, epsilon, tol, epoch)
        iterations += taken
        if taken < epoch:
            return iterations
        done = iterations >= limit
        undo = streak > 1 and _progress(beta, g, old_beta, old_g, epsilon) <= 0
        if not (undo or done):
            undo = not _coast(sheet, min(streak / (streak + 3.0), 0.98))
            streak += 1


@jit
def improve(
    sheet: Sheet,
    count: int,
    scale: float,
    r: Floats,
    beta: Floats,
    bound: Floats,
    epsilon: float,
    gain: float,
    cost: float,
    target: float,
    limit: int,
) -> int:
    """Bring the gap among the sheet's first `count` rows down to `target`; the others are padding.

    Changes β but not r, whose greatest `gain` and least `cost` are given. Returns the iterations.
    """
    K, rows, _, _, state, coef = sheet
    unit = math.ldexp(1.0, -math.frexp(gain - cost)[1])
    for k in own(count):
        row = rows[k]
        state[_RESIDUAL][k] = (r[row] - 0.5 * (gain + cost)) * unit
        state[_DIAGONAL][k] = K[row, row]
        coef[0, k], coef[1, k] = beta[row] * (scale * unit), bound[row] * (scale * unit)
    taken = _epochs(sheet, epsilon * unit, target * unit, limit)
    for k in own(count):
        new = coef[0, k] / (scale * unit)
        coef[CHANGE, k], beta[rows[k]] = new - beta[rows[k]], new
    return taken
