"""SMO on a float32 kernel matrix, one working set after another."""

import math

import numpy as np

from svrtune._utils.arrays import Array, Floats, Singles
from svrtune._utils.jit import jit, jit_reduce
from svrtune._utils.team import own, total
from svrtune.solver.rules import converged
from svrtune.solver.selection import LANES, select, survey
from svrtune.solver.working_set import CHANGE, improve

MOST_ROWS = 2**16  # in a working set: a row's index must fit in the low bits of a float32
MOST_GATHERED = 8192  # rows of a working set that is not the whole matrix
_WHOLE = 0.6  # a working set with this share of the rows is not worth gathering
CRAWL_STEPS = 40  # for each row; with fewer, SMO is not yet slow
_HOPELESS = 100  # tolerances of rounding
STEP_OVERHEAD = 128  # an iteration's fixed cost, in rows


@jit
def work_slice(rows: int) -> float:
    """Rows to visit between returns to Python: at most about 50 ms, for Ctrl-C."""
    return min(2e8, 1e7 + 3e4 * rows)


@jit_reduce
def trustworthy(scale: float, beta: Floats, tol: float) -> bool:
    """Whether the rounding in a float32 matrix is too small to matter at this tolerance."""
    squares = 0.0
    for k in own(len(beta)):
        squares += beta[k] * beta[k]
    return 1e-7 * scale * math.sqrt(total(squares)) < tol / 4


@jit
def is_rough(scale: float, beta: Floats, tol: float) -> bool:
    """Whether float32 rounds so much, with these coefficients, that SMO only goes astray."""
    return not trustworthy(scale, beta, _HOPELESS * tol)


@jit
def crawls(steps: int, rows: int, free: int, rough: bool) -> bool:
    """Whether SMO has already spent, in rows visited, what Newton's method would."""
    newton_step = 1e6 + 0.05 * free**3 + 2 * min(rows, free + 1024) ** 2
    return steps * (free + 256) > (5 if rough else 60) * newton_step


@jit
def target_gap(gap: float, tol: float, whole: bool) -> float:
    """Solving a working set much further than the rest of the problem is wasted."""
    return max(0.8 * tol, (2e-4 if whole else 0.2) * gap)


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
    extra, places = max(LANES, n // 16), np.empty(n + LANES, np.uint32)
    steps, work = 0, 0.0
    while steps < most_steps and work < most_work:
        gain, cost, free = survey(r, beta, bound, epsilon)
        if converged(gain, cost, tol):
            break
        whole = free + extra > min(_WHOLE * n, most) and n <= MOST_ROWS
        if whole:
            count, m, block = n, n, K
            for k in range(n):
                places[k] = k
        else:
            count = select(r, beta, bound, epsilon, extra, most, places)
            m = (count + LANES - 1) // LANES * LANES
            block = space[: m * m].reshape(m, m)
        state, coef = np.zeros((5, m), np.float32), np.zeros((5, m))
        gathered = np.zeros(m, np.bool_)
        for k in range(m):
            gathered[k] = whole
            places[k] = places[k] if k < count else 0
        sheet = K, places[:m], block, gathered, state, coef
        limit = min(most_steps - steps, int(most_work / (m + STEP_OVERHEAD)) + 1)
        target = target_gap(gain - cost, tol, whole)
        taken = improve(sheet, count, scale, r, beta, bound, epsilon, gain, cost, target, limit)
        steps += max(taken, 1)
        work += max(taken, 1) * (m + STEP_OVERHEAD) + n
        work += 0 if whole else 4 * m * min(m, 2 * taken)  # gathering
        work += n * subtract_rows(K, scale, places[:count], coef[CHANGE], r)
    return steps
