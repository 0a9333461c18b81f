"""The GPU program that takes each chain through its steps, by the CPU's own rules."""

import numpy as np
from numba import cuda

from svrtune._utils.gpu import OnGpu, from_cpu, gpu_program
from svrtune.backends import chain
from svrtune.backends.chain import ITERATIONS
from svrtune.solver import rules as solver_rules
from svrtune.solver import smo
from svrtune.solver.on_gpu import SLOTS, descend_in_block

RUNNING, FINISHED, NEEDS_CPU = 0.0, 1.0, 2.0
_converged, _trustworthy = from_cpu(solver_rules.converged), from_cpu(smo.trustworthy)
_begin_step, _end_step = from_cpu(chain.begin_step), from_cpu(chain.end_step)


@gpu_program
def follow_chains(
    matrices: OnGpu,
    diagonals: OnGpu,
    y: OnGpu,
    weights: OnGpu,
    tests: OnGpu,
    plans: OnGpu,
    rules: OnGpu,
    steps: OnGpu,
    states: OnGpu,
    places: OnGpu,
    records: OnGpu,
    limit: int,
) -> None:
    """Each block takes its chain on by at most `limit` iterations, and can be launched again.

    plans: matrix, fold, test rows, the end of its steps, and the iterations allowed for a step.
    rules: the matrix's scale, the spread of y, the looseness and the least tolerance.
    places: status, step, the C that the bounds have, and the tolerance.
    """
    slots = cuda.shared.array((3, SLOTS), np.float64)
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
            _begin_step(y, weights[plan[1]], old_C, steps[step, 0], state, record)
        cuda.syncthreads()
        taken, gain, cost = descend_in_block(
            K, diagonal, rule[0], state, steps[step, 1], tol, allowed, slots
        )
        limit -= taken + 1
        if t == 0:
            place[2] = steps[step, 0]
            record[ITERATIONS] += taken
            done = _converged(gain, cost, tol)
            if record[ITERATIONS] > plan[4] or (done and not _trustworthy(rule[0], state[0], tol)):
                place[0] = NEEDS_CPU
            elif done:
                place[3], over = _end_step(
                    y, test, state, gain, cost, tol, rule[1], rule[2], rule[3], record
                )
                if over:
                    place[0], place[1] = (FINISHED if step + 1 == plan[3] else RUNNING), step + 1
