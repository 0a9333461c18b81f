"""SMO on the GPU: the CPU's own working-set solver, with a thread block as its team."""

import math

import numpy as np

from svrtune._utils.arrays import Floats
from svrtune._utils.gpu import Gpu, OnGpu, cuda
from svrtune._utils.gpu_team import (
    THREADS,
    assemble,
    from_cpu,
    gpu_function,
    gpu_program,
    highest,
    launch,
    leads,
    stand_in,
    wait,
)
from svrtune._utils.team import own
from svrtune.kernels.gram import Block
from svrtune.solver import rules, selection, smo, working_set
from svrtune.solver.working_set import CHANGE

_SET_ROWS = 2048  # of a working set, besides its free rows
_SECTOR = 8  # float32 values that one read brings into the cache
_LAUNCH_WORK = 4e8  # rows that a block visits between returns to Python, for Ctrl-C
_MOVED = CHANGE + 1  # the row of `coef` that lists the rows whose β has changed


@gpu_function
def _preload(K: OnGpu, rows: OnGpu, i: int, block: OnGpu, gathered: OnGpu) -> None:
    """The block is whole here. Reading a row at once spares its loops a wait at each turn."""
    for k in own((len(rows) + _SECTOR - 1) // _SECTOR):
        if math.isnan(block[i, k * _SECTOR]):  # never, but the compiler must keep the read
            gathered[i] = False


stand_in(working_set.gather, _preload)
from_cpu(rules.pair_score, fastmath=True)  # it only ranks pairs, so a rough division will do
_survey, _converged = from_cpu(selection.survey), from_cpu(rules.converged)
_improve, _target_gap = from_cpu(working_set.improve), from_cpu(smo.target_gap)


def launch_steps(rows: int) -> int:
    return min(smo.CRAWL_STEPS * rows, int(_LAUNCH_WORK / rows))


def scratch(gpu: Gpu, blocks: int, rows: int) -> tuple[OnGpu, OnGpu, OnGpu, OnGpu]:
    """What `descend_in_block` needs for a sheet, with a `state` and a `coef` for each block."""
    xp, shape = gpu.xp, (blocks, 5, rows)
    every, none = xp.arange(rows, dtype=np.uint32), xp.zeros(rows, bool)
    return every, none, xp.zeros(shape, np.float32), xp.zeros(shape)


@gpu_function
def _pull(K: OnGpu, rows: OnGpu, amounts: OnGpu, count: int, column: int) -> float:
    found = 0.0
    for k in range(count):
        found += amounts[k] * K[int(rows[k]), column]
    return found


@gpu_function
def descend_in_block(
    K: OnGpu, scale: float, state: OnGpu, epsilon: float, tol: float, limit: int, room: OnGpu
) -> tuple[int, float, float, int]:
    """Like `smo.descend` on `state`: β, residual and bounds. Returns the steps and a survey."""
    beta, r, bound, coef = state[0], state[1], state[2], room[3][cuda.blockIdx.x]
    sheet, n, steps = (K, room[0], K, room[1], room[2][cuda.blockIdx.x], coef), len(r), 0
    while True:
        gain, cost, free = _survey(r, beta, bound, epsilon)
        if _converged(gain, cost, tol) or steps >= limit:
            return steps, gain, cost, free
        target, left = _target_gap(gain - cost, tol, True), limit - steps
        steps += max(
            _improve(sheet, n, scale, r, beta, bound, epsilon, gain, cost, target, left), 1
        )
        wait()
        count = 0
        for k in range(n if leads() else 0):
            change = coef[CHANGE, k]
            coef[_MOVED, count], coef[CHANGE, count] = k, change
            count += change != 0
        count = int(highest(np.int32(count)))
        for k in own(n):
            r[k] -= scale * _pull(K, coef[_MOVED], coef[CHANGE], count, k)


@gpu_program
def descend_one(
    K: OnGpu, scale: float, state: OnGpu, epsilon: float, tol: float, limit: int, room: OnGpu
) -> None:
    """The steps taken go to a fourth row of `state`."""
    assemble()
    steps = descend_in_block(K, scale, state, epsilon, tol, limit, room)[0]
    if leads():
        state[3, 0] = steps


@gpu_program
def gather_block(K: OnGpu, rows: OnGpu, block: OnGpu) -> None:
    for k in own(len(rows)):
        block[cuda.blockIdx.x, k] = K[rows[cuda.blockIdx.x], rows[k]]


@gpu_program
def combine_rows(K: OnGpu, rows: OnGpu, amounts: OnGpu, out: OnGpu) -> None:
    for k in range(cuda.grid(1), len(out), cuda.gridsize(1)):
        out[k] = _pull(K, rows, amounts, len(rows), k)


def descend(
    gpu: Gpu,
    K: Block,
    r: Floats,
    beta: Floats,
    bound: Floats,
    epsilon: float,
    tol: float,
    most: int,
) -> int:
    """One working set of `smo.descend`, on a matrix that the GPU holds."""
    n, (gain, cost, free) = len(r), selection.survey(r, beta, bound, epsilon)
    if rules.converged(gain, cost, tol):
        return 0
    rows, whole = np.arange(n + 1, dtype=np.uint32), free + _SET_ROWS > n / 2 and n <= smo.MOST_ROWS
    m = (
        n
        if whole
        else selection.select(r, beta, bound, epsilon, _SET_ROWS, smo.MOST_GATHERED, rows)
    )
    rows, target = rows[:m], smo.target_gap(gain - cost, tol, whole)
    with gpu.in_use():
        block = K.values if whole else gpu.xp.empty((m, m), np.float32)
        if not whole:
            launch(gather_block, m, K.values, gpu.send(rows, np.uint32), block)
        state = gpu.send([beta[rows], r[rows], bound[rows], np.zeros(m)])
        rule = epsilon, target, min(most, launch_steps(m))
        launch(descend_one, 1, block, K.scale, state, *rule, scratch(gpu, 1, m))
        new, residual, _, figures = gpu.fetch(state)
        if whole:
            r[:] = residual
        else:
            change, pulled = new - beta[rows], gpu.xp.empty(n)
            moved = gpu.send(rows[change != 0], np.uint32), gpu.send(change[change != 0])
            launch(combine_rows, n // THREADS + 1, K.values, *moved, pulled)
            r -= K.scale * gpu.fetch(pulled)
    beta[rows] = new
    return max(int(figures[0]), 1)
