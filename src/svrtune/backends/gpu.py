"""Chains on the GPU, with the CPU's threads taking what it cannot hold or solves slowly.

A card has room for hundreds of fits at once, and the longest one sets the time. So each candidate
of a chain is solved on its own: that takes more iterations in all, and far fewer in a row.
"""

import queue
from collections.abc import Iterator, Sequence
from dataclasses import replace

from svrtune._utils.gpu import Gpu
from svrtune._utils.resources import Resources
from svrtune.backends.chain import Chain, Outcome
from svrtune.backends.gpu_fits import ROW_BYTES, solve_fits
from svrtune.backends.threads import ThreadBackend
from svrtune.solver.smo import MOST_ROWS
from svrtune.solver.storage import needs_no_matrix

_MOST_FITS = 2048  # in one launch, which Ctrl-C must wait for

Place = tuple[int, int]  # of a fit: its chain, and its step in that
Handed = dict[Place, Outcome]  # how far the card got with fits that it gave up


class GpuBackend:
    def __init__(self, gpu: Gpu) -> None:
        self.gpu, self.general = gpu, ThreadBackend()

    def release(self) -> None:
        self.general.release()

    def run(self, chains: Sequence[Chain], resources: Resources) -> list[list[Outcome]]:
        solved: dict[Place, Outcome] = {}
        handed = queue.SimpleQueue[Handed | None]()

        def on_card() -> None:
            try:
                for places in self._batches(chains):
                    fits = [(chains[i], chains[i].candidates[step]) for i, step in places]
                    with self.gpu.in_use():
                        for found in solve_fits(fits, self.gpu, resources):
                            solved.update({places[k]: o for k, o in found.items() if o.converged})
                            handed.put({places[k]: o for k, o in found.items() if not o.converged})
            finally:
                handed.put(None)

        def on_threads() -> None:
            rest = [i for i, chain in enumerate(chains) if not self._suits(chain)]
            found = self.general.run([chains[i] for i in rest], resources)
            for i, outcomes in zip(rest, found, strict=True):
                solved.update({(i, step): outcome for step, outcome in enumerate(outcomes)})
            for some in iter(handed.get, None):
                solved.update(self._finish(chains, some, resources.on_cpu()))

        resources.map(lambda task: task(), [on_card, on_threads])
        return [[solved[i, k] for k in range(len(c.candidates))] for i, c in enumerate(chains)]

    def _finish(self, chains: Sequence[Chain], some: Handed, resources: Resources) -> Handed:
        rest = []
        for (i, step), reached in some.items():
            chain, candidate = chains[i], chains[i].candidates[step]
            assert reached.beta is not None
            start, left = (reached.beta, candidate.bound), chain.max_iter - reached.iterations
            rest.append(replace(chain, candidates=[candidate], start=start, max_iter=max(left, 0)))
        return {
            place: replace(outcome, iterations=outcome.iterations + some[place].iterations)
            for place, (outcome,) in zip(some, self.general.run(rest, resources), strict=True)
        }

    def _suits(self, chain: Chain) -> bool:
        data, n = chain.data, len(chain.data.y)
        fits = n <= MOST_ROWS and 4 * n * n <= self.gpu.keeps
        return fits and data.landmarks is None and not needs_no_matrix(chain.kernel, data.points)

    def _batches(self, chains: Sequence[Chain]) -> Iterator[list[Place]]:
        """Fits on one form of the rows, as many at a time as the memory holds, hardest first."""
        groups: dict[object, dict[object, list[Place]]] = {}
        for i, chain in enumerate(chains):
            if self._suits(chain):
                places = groups.setdefault(chain.data, {}).setdefault(chain.kernel, [])
                places += [(i, step) for step in range(len(chain.candidates))]
        for by_kernel in groups.values():
            lists = list(by_kernel.values())
            n = len(chains[lists[0][0][0]].data.y)
            matrices = self.gpu.keeps // (4 * n * n)
            most = max(1, min(_MOST_FITS, self.gpu.keeps // (ROW_BYTES * n)))
            for first in range(0, len(lists), matrices):
                places = [place for some in lists[first : first + matrices] for place in some]
                places.sort(key=lambda place: -chains[place[0]].candidates[place[1]].bound)
                yield from (places[k : k + most] for k in range(0, len(places), most))
