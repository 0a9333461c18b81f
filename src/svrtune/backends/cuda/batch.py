"""All chains of a batch at once, one thread block each, on matrices that never leave the card."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from svrtune._utils.resources import Workers
from svrtune.backends.chain import FIGURES, Chain, Outcome, hardest_first, outcomes_of
from svrtune.backends.cuda import programs
from svrtune.backends.cuda.card import LAUNCH_STEPS, Card
from svrtune.backends.threads import ThreadBackend
from svrtune.kernels import gram
from svrtune.solver.solve import needs_no_matrix

_FULL_CARD = 512  # blocks; with fewer chains than this, each C starts a chain of its own
_PATIENCE = 500  # iterations a row, after which a step goes to the CPU and its Newton method


def _by_C(chain: Chain) -> list[Chain]:
    return [
        replace(chain, steps=list(steps))
        for _, steps in itertools.groupby(chain.steps, lambda step: step[0])
    ]


class CudaBackend:
    """What the card cannot hold, or cannot solve in float32, goes to the general solver."""

    def __init__(self, card: Card, memory: int) -> None:
        self.card, self.general = card, ThreadBackend(memory)

    def release(self) -> None:
        self.general.release()

    def run(self, chains: Sequence[Chain], workers: Workers) -> list[list[Outcome]]:
        pieces = [_by_C(chain) if len(chains) < _FULL_CARD else [chain] for chain in chains]
        flat = [piece for some in pieces for piece in some]
        solved: dict[int, list[Outcome]] = {}
        for batch in self._batches(flat):
            order = hardest_first(flat, batch)
            with self.card.in_use():
                results = self._solve([flat[i] for i in order], workers)
            solved.update({i: found for i, found in zip(order, results, strict=True) if found})
        rest = [i for i in range(len(flat)) if i not in solved]
        solved.update(zip(rest, self.general.run([flat[i] for i in rest], workers), strict=True))
        numbers = itertools.count()
        return [[outcome for _ in some for outcome in solved[next(numbers)]] for some in pieces]

    def _batches(self, chains: list[Chain]) -> list[list[int]]:
        """Chains on one view, as many at a time as the memory holds."""
        groups: dict[object, dict[object, list[int]]] = {}
        for i, chain in enumerate(chains):
            if chain.data.landmarks is None and not needs_no_matrix(
                chain.kernel, chain.data.points
            ):
                groups.setdefault(chain.data, {}).setdefault(chain.kernel, []).append(i)
        batches: list[list[int]] = []
        for by_kernel in groups.values():
            room = 0
            for indices in by_kernel.values():
                n = len(chains[indices[0]].data.y)
                need = 4 * n * n + sum(8 * n * (4 + 2 * len(chains[i].steps)) for i in indices)
                if room < need <= self.card.memory * 3 // 4:
                    batches.append([])
                    room = self.card.memory * 3 // 4
                if need <= room:
                    batches[-1] += indices
                    room -= need
        return batches

    def _solve(self, chains: list[Chain], workers: Workers) -> list[list[Outcome]]:
        """No outcomes for a chain that the card gave up on."""
        card, data, n = self.card, chains[0].data, len(chains[0].data.y)
        kernels = list(dict.fromkeys(chain.kernel for chain in chains))
        matrices, scales = card.xp.empty((len(kernels), n, n), np.float32), []
        for kernel, matrix in zip(kernels, matrices, strict=True):
            shift, scale = gram.shift_and_scale(kernel, data.points)
            card.block(kernel, data.points, shift, scale, workers, matrix)
            scales.append(scale)
        tests = np.zeros((len(data.test), max(map(len, data.test))), np.intp)
        for row, test in zip(tests, data.test, strict=True):
            row[: len(test)] = test
        ends = np.cumsum([len(chain.steps) for chain in chains])
        plans, rules, places, states = [], [], [], []
        for chain, end in zip(chains, ends, strict=True):
            matrix, (state, C, tol) = kernels.index(chain.kernel), chain.first_state()
            plans.append(
                (
                    matrix,
                    chain.fold,
                    len(data.test[chain.fold]),
                    end,
                    min(chain.max_iter, _PATIENCE * n),
                )
            )
            rules.append((scales[matrix], data.spread, chain.looseness, chain.tol))
            places.append((programs.RUNNING, end - len(chain.steps), C, tol))
            states.append(state)
        on_card, place = card.send(np.array(states)), card.send(np.array(places))
        plan, records = (
            card.send(np.array(plans), np.intp),
            card.xp.zeros((ends[-1], n + tests.shape[1] + FIGURES)),
        )
        for k, scale in enumerate(scales):
            mine = card.send(np.flatnonzero([p[0] == k for p in plans]), np.intp)
            for top in range(0, n, 512) if on_card[mine, 0].any() else ():  # the starts' residuals
                rows = slice(top, top + 512)
                on_card[mine, 1] -= (
                    scale * on_card[mine, 0, rows] @ matrices[k, rows].astype(np.float64)
                )
        steps = np.array([step for chain in chains for step in chain.steps])
        diagonals = card.xp.ascontiguousarray(matrices.diagonal(axis1=1, axis2=2))
        fixed = card.send(data.y), card.send(np.array(data.train)), card.send(tests, np.intp), plan
        arguments = (
            matrices,
            diagonals,
            *fixed,
            card.send(np.array(rules)),
            card.send(steps),
            on_card,
            place,
            records,
        )
        while (status := card.fetch(place)[:, 0]).min() == programs.RUNNING:
            workers.check()
            programs.follow_chains[len(chains), programs.THREADS](*arguments, LAUNCH_STEPS)
        return [
            outcomes_of(part, n, len(data.test[chain.fold])) if ended == programs.FINISHED else []
            for chain, ended, part in zip(
                chains, status, np.split(card.fetch(records), ends[:-1]), strict=True
            )
        ]
