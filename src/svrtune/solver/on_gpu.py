"""SMO on the GPU. Its step and stopping rules are the CPU's own functions.

A problem belongs to one thread block. Thread t owns rows t, t + THREADS and so on. Only a row's
owner writes to it, so a barrier is needed only where threads read each other's rows.
"""

import math
from collections.abc import Sequence

import numpy as np
from numba import cuda

from svrtune._utils.arrays import Floats
from svrtune._utils.gpu import GROUP, THREADS, Gpu, OnGpu, from_cpu, gpu_function, gpu_program
from svrtune.kernels.gram import Block
from svrtune.solver import rules

LAUNCH_STEPS = 5000  # iterations between returns to Python, for Ctrl-C
SLOTS = THREADS + GROUP
_rise, _fall, _converged = from_cpu(rules.rise), from_cpu(rules.fall), from_cpu(rules.converged)
_curvature, _pair_score = from_cpu(rules.curvature), from_cpu(rules.pair_score)
_pair_step = from_cpu(rules.pair_step)


@gpu_function
def _greatest(value: float, index: int, other: float, slots: OnGpu) -> tuple[float, int, float]:
    """Over the block: the greatest `value` with its `index`, and the greatest `other`.

    The two levels use different slots, so the next call cannot overwrite what this one still reads.
    """
    t = cuda.threadIdx.x
    slots[0, t], slots[1, t], slots[2, t] = value, index, other
    cuda.syncthreads()
    if t < GROUP:
        best, most = t, slots[2, t]
        for k in range(t + GROUP, THREADS, GROUP):
            best, most = (k if slots[0, k] > slots[0, best] else best), max(most, slots[2, k])
        k = THREADS + t
        slots[0, k], slots[1, k], slots[2, k] = slots[0, best], slots[1, best], most
    cuda.syncthreads()
    best, most = THREADS, slots[2, THREADS]
    for k in range(THREADS + 1, SLOTS):
        best, most = (k if slots[0, k] > slots[0, best] else best), max(most, slots[2, k])
    return slots[0, best], int(slots[1, best]), most


@gpu_function
def descend_in_block(
    K: OnGpu,
    diagonal: OnGpu,
    scale: float,
    state: OnGpu,
    epsilon: float,
    tol: float,
    limit: int,
    slots: OnGpu,
) -> tuple[int, float, float]:
    """Second-order SMO on `state`: β, the residual and the bounds. Returns steps, gain and cost."""
    t, n = cuda.threadIdx.x, state.shape[1]
    beta, r, bound = state[0], state[1], state[2]
    i, j, step, steps = 0, 0, 0.0, 0
    while True:
        gain, row, saving = -math.inf, 0, -math.inf
        for k in range(t, n, THREADS):
            r[k] -= step * (np.float64(K[i, k]) - np.float64(K[j, k]))
            up = r[k] + _rise(beta[k], bound[k], epsilon)
            if up > gain:
                gain, row = up, k
            saving = max(saving, -(r[k] + _fall(beta[k], bound[k], epsilon)))
        gain, i, saving = _greatest(gain, row, saving, slots)
        if _converged(gain, -saving, tol) or steps >= limit:
            return steps, gain, -saving
        best, row = -math.inf, 0
        for k in range(t, n, THREADS):
            slope = gain - (r[k] + _fall(beta[k], bound[k], epsilon))
            score = _pair_score(slope, _curvature(diagonal[i], diagonal[k], K[i, k]))
            if score > best:
                best, row = float(score), k
        j = _greatest(best, row, 0.0, slots)[1]
        slope = (gain - (r[j] + _fall(beta[j], bound[j], epsilon))) / scale
        bend = _curvature(diagonal[i], diagonal[j], K[i, j])
        step, new_i, new_j = _pair_step(slope, bend, beta[i], bound[i], beta[j], bound[j])
        step *= scale
        steps += 1
        cuda.syncthreads()
        if t == i % THREADS:
            beta[i] = new_i
        if t == j % THREADS:
            beta[j] = new_j


@gpu_program
def descend_one(
    K: OnGpu,
    diagonal: OnGpu,
    scale: float,
    state: OnGpu,
    epsilon: float,
    tol: float,
    limit: int,
    taken: OnGpu,
) -> None:
    slots = cuda.shared.array((3, SLOTS), np.float64)
    steps = descend_in_block(K, diagonal, scale, state, epsilon, tol, limit, slots)[0]
    if cuda.threadIdx.x == 0:
        taken[0] = steps


def descend(
    gpu: Gpu, K: Block, rows: Sequence[Floats], epsilon: float, tol: float, most: int
) -> int:
    """Like `smo.descend`, on a block that the GPU holds. `rows` are β, residual and bounds."""
    with gpu.in_use():
        state, taken = gpu.send(rows), gpu.xp.zeros(1)
        matrix = K.values, K.values.diagonal().copy(), K.scale
        descend_one[1, THREADS](*matrix, state, epsilon, tol, min(most, LAUNCH_STEPS), taken)
        rows[0][:], rows[1][:] = gpu.fetch(state[:2])
        return int(gpu.fetch(taken)[0])
