"""The CUDA kernels. Their step, stopping and kernel formulas are the CPU's own functions.

A problem belongs to one thread block. Thread t owns rows t, t + THREADS and so on. Only a row's
owner writes to it, so a barrier is needed only where threads read each other's rows.
"""

import math
import types
from typing import Any, TypeVar, cast

import numpy as np
from numba import config, cuda

from svrtune._utils.jit import cached
from svrtune.backends import chain
from svrtune.backends.chain import ITERATIONS
from svrtune.kernels import table as kernels
from svrtune.solver import rules, smo

F = TypeVar("F")
OnCard = Any  # an array in the card's memory

SIMULATED = bool(config.ENABLE_CUDASIM)
_GROUP = 2 if SIMULATED else 16  # the simulator runs each thread as a Python thread
THREADS = _GROUP * _GROUP
_SLOTS = THREADS + _GROUP
RUNNING, FINISHED, NEEDS_CPU = 0.0, 1.0, 2.0


def _device(function: F) -> F:
    return cast(F, cuda.jit(device=True)(function))


def _kernel(function: Any) -> Any:
    return cached(cuda.jit, function)


def _from_cpu(compiled: F) -> F:
    """The same source, and that of the functions it calls, compiled for the card."""
    source = cast(Any, compiled).py_func
    names = dict(source.__globals__)
    for name in source.__code__.co_names:
        if hasattr(names.get(name), "py_func"):
            names[name] = _from_cpu(names[name])
    return cast(F, _device(types.FunctionType(source.__code__, names, source.__name__)))


rise, fall, converged = _from_cpu(rules.rise), _from_cpu(rules.fall), _from_cpu(rules.converged)
curvature, pair_score = _from_cpu(rules.curvature), _from_cpu(rules.pair_score)
pair_step, trustworthy = _from_cpu(rules.pair_step), _from_cpu(smo.trustworthy)
begin_step, end_step = _from_cpu(chain.begin_step), _from_cpu(chain.end_step)
evaluate = _from_cpu(kernels.evaluate)


@_kernel
def finish_tile(
    tile: OnCard, a2: OnCard, b2: OnCard, kind: int, gamma: float, coef0: float, degree: int
) -> None:
    """Dot products to kernel values, in place."""
    for cell in range(cuda.grid(1), tile.size, cuda.gridsize(1)):
        i, j = cell // tile.shape[1], cell % tile.shape[1]
        evaluate(tile[i, j : j + 1], a2[i], b2[j : j + 1], kind, gamma, coef0, degree)


@_device
def _greatest(value: float, index: int, other: float, slots: OnCard) -> tuple[float, int, float]:
    """Over the block: the greatest `value` with its `index`, and the greatest `other`.

    The two levels use different slots, so the next call cannot overwrite what this one still reads.
    """
    t = cuda.threadIdx.x
    slots[0, t], slots[1, t], slots[2, t] = value, index, other
    cuda.syncthreads()
    if t < _GROUP:
        best, most = t, slots[2, t]
        for k in range(t + _GROUP, THREADS, _GROUP):
            best, most = (k if slots[0, k] > slots[0, best] else best), max(most, slots[2, k])
        slots[0, THREADS + t], slots[1, THREADS + t], slots[2, THREADS + t] = (
            slots[0, best],
            slots[1, best],
            most,
        )
    cuda.syncthreads()
    best, most = THREADS, slots[2, THREADS]
    for k in range(THREADS + 1, _SLOTS):
        best, most = (k if slots[0, k] > slots[0, best] else best), max(most, slots[2, k])
    return slots[0, best], int(slots[1, best]), most


@_device
def _descend(
    K: OnCard,
    diagonal: OnCard,
    scale: float,
    state: OnCard,
    epsilon: float,
    tol: float,
    limit: int,
    slots: OnCard,
) -> tuple[int, float, float]:
    """Second-order SMO on `state`: β, the residual and the bounds. Returns steps, gain and cost."""
    t, n = cuda.threadIdx.x, state.shape[1]
    beta, r, bound = state[0], state[1], state[2]
    i, j, step, steps = 0, 0, 0.0, 0
    while True:
        gain, row, saving = -math.inf, 0, -math.inf
        for k in range(t, n, THREADS):
            r[k] -= step * (np.float64(K[i, k]) - np.float64(K[j, k]))
            up = r[k] + rise(beta[k], bound[k], epsilon)
            if up > gain:
                gain, row = up, k
            saving = max(saving, -(r[k] + fall(beta[k], bound[k], epsilon)))
        gain, i, saving = _greatest(gain, row, saving, slots)
        if converged(gain, -saving, tol) or steps >= limit:
            return steps, gain, -saving
        best, row = -math.inf, 0
        for k in range(t, n, THREADS):
            slope = gain - (r[k] + fall(beta[k], bound[k], epsilon))
            score = pair_score(slope, curvature(diagonal[i], diagonal[k], K[i, k]))
            if score > best:
                best, row = float(score), k
        j = _greatest(best, row, 0.0, slots)[1]
        slope = (gain - (r[j] + fall(beta[j], bound[j], epsilon))) / scale
        bend = curvature(diagonal[i], diagonal[j], K[i, j])
        step, new_i, new_j = pair_step(slope, bend, beta[i], bound[i], beta[j], bound[j])
        step *= scale
        steps += 1
        cuda.syncthreads()
        if t == i % THREADS:
            beta[i] = new_i
        if t == j % THREADS:
            beta[j] = new_j


@_kernel
def descend_one(
    K: OnCard,
    diagonal: OnCard,
    scale: float,
    state: OnCard,
    epsilon: float,
    tol: float,
    limit: int,
    taken: OnCard,
) -> None:
    slots = cuda.shared.array((3, _SLOTS), np.float64)
    steps = _descend(K, diagonal, scale, state, epsilon, tol, limit, slots)[0]
    if cuda.threadIdx.x == 0:
        taken[0] = steps


@_kernel
def follow_chains(
    matrices: OnCard,
    diagonals: OnCard,
    y: OnCard,
    weights: OnCard,
    tests: OnCard,
    plans: OnCard,
    rules: OnCard,
    steps: OnCard,
    states: OnCard,
    places: OnCard,
    records: OnCard,
    limit: int,
) -> None:
    """Each block takes its chain on by at most `limit` iterations, and can be launched again.

    plans: matrix, fold, test rows, the end of its steps, and the iterations allowed for a step.
    rules: the matrix's scale, the spread of y, the looseness and the least tolerance.
    places: status, step, the C that the bounds have, and the tolerance.
    """
    slots = cuda.shared.array((3, _SLOTS), np.float64)
    job, t = cuda.blockIdx.x, cuda.threadIdx.x
    plan, rule, state, place = plans[job], rules[job], states[job], places[job]
    K, diagonal, test = matrices[plan[0]], diagonals[plan[0]], tests[plan[1], : plan[2]]
    while True:
        cuda.syncthreads()
        status, step, old_C, tol = place[0], int(place[1]), place[2], place[3]
        cuda.syncthreads()
        if status != RUNNING or limit <= 0:
            return
        record = records[step]
        allowed = min(limit, plan[4] + 1 - int(record[ITERATIONS]))
        if t == 0:
            begin_step(y, weights[plan[1]], old_C, steps[step, 0], state, record)
        cuda.syncthreads()
        taken, gain, cost = _descend(
            K, diagonal, rule[0], state, steps[step, 1], tol, allowed, slots
        )
        limit -= taken + 1
        if t == 0:
            place[2] = steps[step, 0]
            record[ITERATIONS] += taken
            done = converged(gain, cost, tol)
            if record[ITERATIONS] > plan[4] or (done and not trustworthy(rule[0], state[0], tol)):
                place[0] = NEEDS_CPU
            elif done:
                place[3], over = end_step(
                    y, test, state, gain, cost, tol, rule[1], rule[2], rule[3], record
                )
                if over:
                    place[0], place[1] = (FINISHED if step + 1 == plan[3] else RUNNING), step + 1
