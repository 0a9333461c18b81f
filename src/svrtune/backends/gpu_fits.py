"""Many fits at once on the GPU, one thread block each, by the CPU's own rules."""

from collections.abc import Iterator, Sequence

import numpy as np

from svrtune._utils.gpu import Gpu, OnGpu, cuda
from svrtune._utils.gpu_team import assemble, from_cpu, gpu_program, launch, leads, wait
from svrtune._utils.resources import Resources
from svrtune._utils.team import own
from svrtune.backends.chain import FIGURES, ITERATIONS, Chain, Outcome, end_step, outcome_of
from svrtune.cv.candidates import Candidate
from svrtune.kernels import gram, on_gpu
from svrtune.solver import rules, smo
from svrtune.solver.on_gpu import descend_in_block, launch_steps, scratch
from svrtune.solver.storage import NEWTON_ROWS, NEWTON_SHARE

Fit = tuple[Chain, Candidate]
ROW_BYTES = 100  # that a fit takes on the card, for each row
_DEARER = 4  # the time of an iteration here, in those of a CPU
_NEW, _RUNNING, _FINISHED, _NEEDS_CPU = 0.0, 1.0, 2.0, 3.0
_converged, _trustworthy = from_cpu(rules.converged), from_cpu(smo.trustworthy)
_crawls, _is_rough, _end_step = from_cpu(smo.crawls), from_cpu(smo.is_rough), from_cpu(end_step)


@gpu_program
def advance(
    matrices: OnGpu,
    y: OnGpu,
    weights: OnGpu,
    tests: OnGpu,
    plans: OnGpu,
    settings: OnGpu,
    places: OnGpu,
    states: OnGpu,
    records: OnGpu,
    limit: int,
    room: OnGpu,
) -> None:
    """Each block takes its fit on by at most `limit` iterations, and can be launched again.

    plans: the matrix, the fold, its test rows, and the most iterations.
    settings: the matrix's scale, C, ε, the spread of y, the looseness and the least tolerance.
    places: the status and the tolerance.
    """
    fit = cuda.blockIdx.x
    plan, setting, state, record = plans[fit], settings[fit], states[fit], records[fit]
    K, test, scale = matrices[plan[0]], tests[plan[1], : plan[2]], setting[0]
    status, tol, steps = places[fit, 0], places[fit, 1], int(record[ITERATIONS])
    assemble()
    if status == _NEW:
        status = _RUNNING
        for k in own(len(y)):
            state[0, k], state[1, k], state[2, k] = 0.0, y[k], setting[1] * weights[plan[1], k]
    last = min(steps + limit, plan[3])
    while status == _RUNNING:
        taken, gain, cost, free = descend_in_block(
            K, scale, state, setting[2], tol, last - steps, room
        )
        steps += taken
        if not _converged(gain, cost, tol):
            few = free <= NEWTON_SHARE * NEWTON_ROWS
            slow = few and _crawls(_DEARER * steps, len(y), free, False)
            slow |= _is_rough(scale, state[0], tol)
            status = _NEEDS_CPU if slow or steps >= plan[3] else _RUNNING
            break
        if not _trustworthy(scale, state[0], tol):
            status = _NEEDS_CPU
            break
        tol, over = _end_step(
            y, test, state, gain, cost, tol, setting[3], setting[4], setting[5], record
        )
        status = _FINISHED if over else _RUNNING
    wait()
    if leads():
        places[fit, 0], places[fit, 1], record[ITERATIONS] = status, tol, steps


def _matrix(candidate: Candidate, gpu: Gpu, resources: Resources) -> tuple[OnGpu, float]:
    kernel, points = candidate.kernel, candidate.data.points
    shift, scale = gram.shift_and_scale(kernel, points)
    size = 4 * len(points) ** 2
    return gpu.kept(
        points, kernel, size, lambda: on_gpu.block(kernel, points, shift, scale, resources)
    ), scale


def solve_fits(fits: Sequence[Fit], gpu: Gpu, resources: Resources) -> Iterator[dict[int, Outcome]]:
    """After each launch, the fits that the card has given up; at the end, those that it solved.

    All are on one form of the rows, and start from zero. An outcome that has not converged holds
    only the coefficients reached and the iterations.
    """
    y, xp = fits[0][0].data.y, gpu.xp
    n, kernels = len(y), {candidate.kernel: candidate for _, candidate in fits}
    blocks, scales = zip(*(_matrix(c, gpu, resources) for c in kernels.values()), strict=True)
    matrix_of = {kernel: number for number, kernel in enumerate(kernels)}
    folds = {fold: k for k, fold in enumerate(dict.fromkeys(chain.fold for chain, _ in fits))}
    tests = np.zeros((len(folds), max(len(fold.test) for fold in folds)), np.intp)
    for row, fold in zip(tests, folds, strict=True):
        row[: len(fold.test)] = fold.test
    plans, settings = [], []
    for chain, candidate in fits:
        matrix = matrix_of[candidate.kernel]
        plans.append((matrix, folds[chain.fold], len(chain.fold.test), chain.max_iter))
        rule = chain.data.spread, chain.looseness, chain.tol
        settings.append((scales[matrix], candidate.bound, candidate.epsilon, *rule))
    places = gpu.send([(_NEW, chain.first_tol) for chain, _ in fits])
    states = xp.empty((len(fits), 3, n))
    records = xp.zeros((len(fits), n + tests.shape[1] + FIGURES))
    arguments = (
        *(xp.stack(blocks), gpu.send(y), gpu.send([fold.train for fold in folds])),
        *(gpu.send(tests, np.intp), gpu.send(plans, np.intp), gpu.send(settings)),
        *(places, states, records, launch_steps(n), scratch(gpu, len(fits), n)),
    )
    status = np.full(len(fits), _RUNNING)
    while (running := status == _RUNNING).any():
        resources.check()
        launch(advance, len(fits), *arguments)
        status = gpu.fetch(places)[:, 0].copy()
        given_up = np.flatnonzero(running & (status == _NEEDS_CPU)).tolist()
        for k in given_up:
            records[k, :n] = states[k, 0]
        yield {k: outcome_of(gpu.fetch(records[k]), n, 0) for k in given_up}
    found = gpu.fetch(records)
    solved = np.flatnonzero(status == _FINISHED).tolist()
    yield {k: outcome_of(found[k], n, len(fits[k][0].fold.test)) for k in solved}
