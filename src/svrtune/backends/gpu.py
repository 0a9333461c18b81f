"""All chains of a batch at once, one thread block each, on matrices that never leave the card."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from svrtune._utils.gpu import THREADS, Gpu
from svrtune._utils.resources import Resources
from svrtune.backends import gpu_chains as program
from svrtune.backends.chain import FIGURES, Chain, Outcome, hardest_first, outcomes_of
from svrtune.backends.threads import ThreadBackend
from svrtune.kernels import gram, on_gpu
from svrtune.kernels.tiles import needs_rows
from svrtune.solver.on_gpu import LAUNCH_STEPS
from svrtune.solver.storage import needs_no_matrix

_FULL_CARD = 512  # blocks; with fewer chains than this, each C starts a chain of its own
_BAND = 512  # rows of a matrix that are turned to float64 at a time
_PATIENCE = 500  # iterations a row, after which a step goes to the CPU and its Newton method


def _by_C(chain: Chain) -> list[Chain]:
    alike = itertools.groupby(chain.candidates, lambda candidate: candidate.C)
    return [replace(chain, candidates=list(candidates)) for _, candidates in alike]


def _suits(chain: Chain) -> bool:
    kernel, points = chain.kernel, chain.data.points
    special = needs_no_matrix(kernel, points) or needs_rows(kernel, points)
    return chain.data.landmarks is None and not special


class GpuBackend:
    """What the GPU cannot hold, or cannot solve in float32, goes to the general solver."""

    def __init__(self, gpu: Gpu) -> None:
        self.gpu, self.general = gpu, ThreadBackend()

    def release(self) -> None:
        self.general.release()

    def run(self, chains: Sequence[Chain], resources: Resources) -> list[list[Outcome]]:
        pieces = [_by_C(chain) if len(chains) < _FULL_CARD else [chain] for chain in chains]
        flat = [piece for some in pieces for piece in some]
        solved: dict[int, list[Outcome]] = {}
        for batch in self._batches(flat):
            order = hardest_first(flat, batch)
            with self.gpu.in_use():
                results = self._solve([flat[i] for i in order], resources)
            solved.update({i: found for i, found in zip(order, results, strict=True) if found})
        rest = [i for i in range(len(flat)) if i not in solved]
        solved.update(zip(rest, self.general.run([flat[i] for i in rest], resources), strict=True))
        numbers = itertools.count()
        return [[outcome for _ in some for outcome in solved[next(numbers)]] for some in pieces]

    def _batches(self, chains: list[Chain]) -> list[list[int]]:
        """Chains on one form of the rows, as many at a time as the memory holds."""
        groups: dict[object, dict[object, list[int]]] = {}
        for i, chain in enumerate(chains):
            if _suits(chain):
                groups.setdefault(chain.data, {}).setdefault(chain.kernel, []).append(i)
        batches: list[list[int]] = []
        for by_kernel in groups.values():
            room = 0
            for indices in by_kernel.values():
                n = len(chains[indices[0]].data.y)
                need = 4 * n * n + sum(8 * n * (4 + 2 * len(chains[i].steps)) for i in indices)
                if room < need <= self.gpu.memory * 3 // 4:
                    batches.append([])
                    room = self.gpu.memory * 3 // 4
                if need <= room:
                    batches[-1] += indices
                    room -= need
        return batches

    def _solve(self, chains: list[Chain], resources: Resources) -> list[list[Outcome]]:
        """No outcomes for a chain that the GPU gave up on. `follow_chains` explains the tables."""
        gpu, data, n = self.gpu, chains[0].data, len(chains[0].data.y)
        kernels = list(dict.fromkeys(chain.kernel for chain in chains))
        folds = list(dict.fromkeys(chain.fold for chain in chains))
        matrices, scales = gpu.xp.empty((len(kernels), n, n), np.float32), []
        for kernel, matrix in zip(kernels, matrices, strict=True):
            shift, scale = gram.shift_and_scale(kernel, data.points)
            on_gpu.block(kernel, data.points, shift, scale, resources, matrix)
            scales.append(scale)
        tests = np.zeros((len(folds), max(len(fold.test) for fold in folds)), np.intp)
        for row, fold in zip(tests, folds, strict=True):
            row[: len(fold.test)] = fold.test
        ends = np.cumsum([len(chain.steps) for chain in chains])
        plans, rules, places, states = [], [], [], []
        for chain, end in zip(chains, ends, strict=True):
            matrix, (state, C, tol) = kernels.index(chain.kernel), chain.first_state()
            patience = min(chain.max_iter, _PATIENCE * n)
            plans.append((matrix, folds.index(chain.fold), len(chain.fold.test), end, patience))
            rules.append((scales[matrix], data.spread, chain.looseness, chain.tol))
            places.append((program.RUNNING, end - len(chain.steps), C, tol))
            states.append(state)
        live, place = gpu.send(states), gpu.send(places)
        records = gpu.xp.zeros((ends[-1], n + tests.shape[1] + FIGURES))
        for k, scale in enumerate(scales):
            mine = gpu.send(np.flatnonzero([plan[0] == k for plan in plans]), np.intp)
            for top in range(0, n, _BAND) if live[mine, 0].any() else ():  # the starts' residuals
                rows = slice(top, top + _BAND)
                live[mine, 1] -= scale * live[mine, 0, rows] @ matrices[k, rows].astype(np.float64)
        diagonals = gpu.xp.ascontiguousarray(matrices.diagonal(axis1=1, axis2=2))
        steps = [step for chain in chains for step in chain.steps]
        arguments = (
            *(matrices, diagonals, gpu.send(data.y), gpu.send([fold.train for fold in folds])),
            *(gpu.send(tests, np.intp), gpu.send(plans, np.intp), gpu.send(rules), gpu.send(steps)),
            *(live, place, records, LAUNCH_STEPS),
        )
        while (status := gpu.fetch(place)[:, 0]).min() == program.RUNNING:
            resources.check()
            program.follow_chains[len(chains), THREADS](*arguments)
        parts = np.split(gpu.fetch(records), ends[:-1])
        return [
            outcomes_of(part, n, len(chain.fold.test)) if ended == program.FINISHED else []
            for chain, ended, part in zip(chains, status, parts, strict=True)
        ]
