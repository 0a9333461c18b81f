"""Second-order SMO with momentum, on working sets of a float32 kernel matrix.

A working set's rows are gathered into a small block, whose state lives in two arrays:
`state` (float32: residual, rise, fall, kernel diagonal, last epoch's residual) and
`coef` (float64: β, bound, last epoch's β, and the limits of a momentum step).
Everything there is scaled by a power of two, so that float32 copes with any units.
"""

import math

import numpy as np

from svrtune._utils.arrays import Array, Floats, Singles
from svrtune._utils.jit import jit, jit_reduce
from svrtune.solver.rules import converged, curvature, fall, is_free, pair_score, pair_step, rise
from svrtune.solver.selection import LANES, select, survey

MOST_ROWS = 2**16  # in a working set: a row's index must fit in the low bits of a float32
MOST_GATHERED = 8192  # rows of a working set that is not the whole matrix
_WHOLE = 0.6  # a working set with this share of the rows is not worth gathering
_RESIDUAL, _RISE, _FALL, _DIAGONAL, _OLD_RESIDUAL = range(5)
STEP_OVERHEAD = 128  # an iteration's fixed cost, in rows


@jit
def _index_bits(rows: int) -> np.int32:
    return np.int32((1 << max(math.frexp(rows - 1.0)[1], 13)) - 1)


@jit
def _tagged(score: np.float32, index: int, bits: np.int32) -> np.int32:
    """LLVM vectorises an integer maximum but no arg-max, so the index rides in the low bits."""
    return np.int32((np.float32(score).view(np.int32) & np.int32(~bits)) | np.int32(index))


@jit
def _gather(K: Singles, rows: Array, i: int | np.int32, block: Singles, gathered: Array) -> None:
    """Fill a row of the block on first use: many rows of a working set are never picked."""
    source = rows[i]
    for k in range(len(rows)):
        block[i, k] = K[source, rows[k]]
    gathered[i] = True


@jit
def _iterate(
    K: Singles,
    rows: Array,
    block: Singles,
    gathered: Array,
    state: Singles,
    coef: Floats,
    epsilon: float,
    tol: float,
    limit: int,
) -> int:
    """At most `limit` steps. Returns how many were taken before the gap fell to `tol`."""
    m = len(rows)
    g, up, down, diagonal = state[_RESIDUAL], state[_RISE], state[_FALL], state[_DIAGONAL]
    beta, bound = coef[0], coef[1]
    i, bits = 0, _index_bits(m)
    for k in range(m):
        if g[k] + up[k] > g[i] + up[i]:
            i = k
    for iteration in range(limit):
        if not gathered[i]:
            _gather(K, rows, i, block, gathered)
        gain, kii = g[i] + up[i], diagonal[i]
        best, widest = np.int32(0), np.int32(0)
        for k in range(m):
            slope = gain - (g[k] + down[k])
            score = pair_score(slope, curvature(kii, diagonal[k], block[i, k]))
            best = max(best, _tagged(score, k, bits))
            widest = max(widest, np.float32(slope).view(np.int32))
        if converged(np.int32(widest).view(np.float32), 0.0, tol):
            return iteration
        j = best & bits
        if not gathered[j]:
            _gather(K, rows, j, block, gathered)
        bend = curvature(kii, diagonal[j], block[i, j])
        step, beta[i], beta[j] = pair_step(
            gain - (g[j] + down[j]), bend, beta[i], bound[i], beta[j], bound[j]
        )
        up[i], down[i] = rise(beta[i], bound[i], epsilon), fall(beta[i], bound[i], epsilon)
        up[j], down[j] = rise(beta[j], bound[j], epsilon), fall(beta[j], bound[j], epsilon)
        t = np.float32(step)
        # Row j can always rise again, so the best gain less this floor is not negative.
        floor = g[j] - t * (block[i, j] - block[j, j]) + up[j]
        best = np.int32(j)
        for k in range(m):
            g[k] -= t * (block[i, k] - block[j, k])
            best = max(best, _tagged(g[k] + up[k] - floor, k, bits))
        i = int(best & bits)
    return limit


@jit_reduce
def _progress(beta: Floats, g: Singles, old_beta: Floats, old_g: Singles, epsilon: float) -> float:
    """How much lower the objective is than at the old point."""
    total = 0.0
    for k in range(len(beta)):
        total += 0.5 * (beta[k] - old_beta[k]) * (g[k] + old_g[k])
        total -= epsilon * (abs(beta[k]) - abs(old_beta[k]))
    return total


@jit
def _coast(
    K: Singles,
    rows: Array,
    block: Singles,
    gathered: Array,
    state: Singles,
    coef: Floats,
    momentum: float,
) -> bool:
    """Repeat a share of the last epoch's move, and remember the point that it starts from.

    SMO zigzags along flat valleys, and this follows them at no cost in kernel rows. What a row
    cannot take without crossing zero or its bound goes to the most similar row with room.
    Returns False if there was no such row.
    """
    m, bits = len(rows), _index_bits(len(rows))
    g, diagonal, old_g = state[_RESIDUAL], state[_DIAGONAL], state[_OLD_RESIDUAL]
    beta, bound, old_beta, low, high = coef[0], coef[1], coef[2], coef[3], coef[4]
    for k in range(m):
        b, free = beta[k], is_free(beta[k], bound[k])
        low[k] = (0.0 if b > 0 else -bound[k]) if free else b
        high[k] = (bound[k] if b > 0 else 0.0) if free else b
        beta[k], old_beta[k] = b + momentum * (b - old_beta[k]), b
    for k in range(m):
        g[k], old_g[k] = g[k] + np.float32(momentum) * (g[k] - old_g[k]), g[k]
    for i in range(m):
        if low[i] <= beta[i] <= high[i]:
            continue
        target = low[i] if beta[i] < low[i] else high[i]
        excess, best, kii = beta[i] - target, np.int32(-1), diagonal[i]
        for k in range(m):
            room = (beta[k] + excess > low[k]) & (beta[k] + excess < high[k])
            likeness = np.float32(1) / curvature(kii, diagonal[k], block[i, k])
            best = max(best, _tagged(likeness if room else np.float32(-1), k, bits))
        if best < 0:
            return False
        j = best & bits
        if not gathered[j]:
            _gather(K, rows, j, block, gathered)
        beta[i] = target
        beta[j] += excess
        for k in range(m):
            g[k] -= np.float32(excess) * (block[j, k] - block[i, k])
    return True


@jit
def _solve_working_set(
    K: Singles,
    rows: Array,
    block: Singles,
    gathered: Array,
    state: Singles,
    coef: Floats,
    epsilon: float,
    tol: float,
    limit: int,
) -> int:
    """Epochs of SMO with a momentum step between them; an epoch that loses ground is undone."""
    m = len(rows)
    g, old_g = state[_RESIDUAL], state[_OLD_RESIDUAL]
    beta, bound, old_beta = (coef[0], coef[1], coef[2])
    iterations, streak, undo, done = 0, 0, False, False
    while True:
        if undo:
            streak = 0
            for k in range(m):
                beta[k], g[k] = old_beta[k], old_g[k]
        if done:
            return iterations
        for k in range(m):
            state[_RISE, k] = rise(beta[k], bound[k], epsilon)
            state[_FALL, k] = fall(beta[k], bound[k], epsilon)
        epoch = min(max(m, LANES) // 6, limit - iterations)
        taken = _iterate(K, rows, block, gathered, state, coef, epsilon, tol, epoch)
        iterations += taken
        if taken < epoch:
            return iterations
        done = iterations >= limit
        undo = streak > 1 and _progress(beta, g, old_beta, old_g, epsilon) <= 0
        if not (undo or done):
            momentum = min(streak / (streak + 3.0), 0.98)
            undo = not _coast(K, rows, block, gathered, state, coef, momentum)
            streak += 1


@jit
def work_slice(rows: int) -> float:
    """Rows to visit between returns to Python: at most about 50 ms, for Ctrl-C."""
    return min(2e8, 1e7 + 3e4 * rows)


@jit_reduce
def trustworthy(scale: float, beta: Floats, tol: float) -> bool:
    """Whether the rounding in a float32 matrix is too small to matter at this tolerance."""
    total = 0.0
    for k in range(len(beta)):
        total += beta[k] * beta[k]
    return 1e-7 * scale * math.sqrt(total) < tol / 4


@jit
def subtract_rows(K: Singles, scale: float, rows: Array, amounts: Floats, r: Floats) -> int:
    """r -= scale·K[rows]ᵀ @ amounts. Returns how many amounts were not zero."""
    used, places, sizes = 0, np.zeros(len(rows) + 3, np.uint32), np.zeros(len(rows) + 3)
    for k in range(len(rows)):
        places[used], sizes[used] = rows[k], amounts[k] * scale
        used += amounts[k] != 0
    for k in range(0, used, 4):  # four at a time, to store r less often
        i0, i1, i2, i3 = places[k], places[k + 1], places[k + 2], places[k + 3]
        a0, a1, a2, a3 = sizes[k], sizes[k + 1], sizes[k + 2], sizes[k + 3]
        for j in range(len(r)):
            r[j] -= (a0 * K[i0, j] + a1 * K[i1, j]) + (a2 * K[i2, j] + a3 * K[i3, j])
    return used


@jit
def descend(
    K: Singles,
    scale: float,
    r: Floats,
    beta: Floats,
    bound: Floats,
    epsilon: float,
    tol: float,
    space: Singles,
    most_steps: int,
    most_work: float,
) -> int:
    """Improve β and r in place, for the kernel `scale`·K, until the gap is at most `tol`.

    Returns the iterations taken, early after `most_steps` of them or `most_work` rows visited.
    `space` holds the working set's block, and so limits its size.
    """
    n = len(r)
    most = min(int(math.sqrt(len(space))) // LANES * LANES, MOST_GATHERED)
    extra, places = max(LANES, n // 16), np.empty(n + 1, np.uint32)
    steps, work = 0, 0.0
    while steps < most_steps and work < most_work:
        gain, cost, free = survey(r, beta, bound, epsilon)
        if converged(gain, cost, tol):
            break
        whole = free + extra > min(_WHOLE * n, most) and n <= MOST_ROWS
        if whole:
            m, chosen, block = n, places[:n], K
            for k in range(n):
                chosen[k] = k
        else:
            chosen = places[: select(r, beta, bound, epsilon, extra, most, places)]
            m = (len(chosen) + LANES - 1) // LANES * LANES
            block = space[: m * m].reshape(m, m)
        unit = math.ldexp(1.0, -math.frexp(gain - cost)[1])
        rows = np.zeros(m, np.uint32)
        state, coef = np.zeros((5, m), np.float32), np.zeros((5, m))
        for k in range(len(chosen)):
            row = rows[k] = chosen[k]
            state[_RESIDUAL, k] = (r[row] - 0.5 * (gain + cost)) * unit
            state[_DIAGONAL, k] = K[row, row]
            coef[0, k], coef[1, k] = beta[row] * (scale * unit), bound[row] * (scale * unit)
        # Solving a working set much further than the rest of the problem is wasted.
        target = max(0.8 * tol, (2e-4 if whole else 0.2) * (gain - cost)) * unit
        limit = min(most_steps - steps, int(most_work / (m + STEP_OVERHEAD)) + 1)
        gathered = np.zeros(m, np.bool_)
        for k in range(m):
            gathered[k] = whole
        taken = _solve_working_set(
            K, rows, block, gathered, state, coef, epsilon * unit, target, limit
        )
        steps += max(taken, 1)
        work += max(taken, 1) * (m + STEP_OVERHEAD) + n
        work += 0 if whole else 4 * m * min(m, 2 * taken)  # gathering
        change = coef[2]
        for k in range(len(chosen)):
            new = coef[0, k] / (scale * unit)
            change[k], beta[rows[k]] = new - beta[rows[k]], new
        work += n * subtract_rows(K, scale, chosen, change, r)
    return steps
