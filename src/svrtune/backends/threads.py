"""Chains on this machine's threads, sharing kernel matrices within a memory budget."""

import itertools
from collections.abc import Sequence

from svrtune import gram
from svrtune.arrays import Floats, dense
from svrtune.backends.chain import Chain, Data, Outcome, run_chain
from svrtune.gram import Block
from svrtune.kernels import Kernel
from svrtune.resources import Workers
from svrtune.solver.solve import Limits

_KEPT_MATRICES = 6  # a search seldom returns to older ones, and fresh memory is slow to touch
_WIDE = 64  # columns from which the dot products cost more than the formula

Key = tuple[Data, Kernel]


class ThreadBackend:
    """Half of the memory holds kernel matrices; the solves in progress share the rest."""

    def __init__(self, memory: int) -> None:
        self.memory = memory
        self._matrices: dict[Key, Block] = {}  # least recently used first
        self._products: tuple[Data, Floats] | None = None

    def run(self, chains: Sequence[Chain], workers: Workers) -> list[list[Outcome]]:
        groups: dict[Key, list[int]] = {}
        for index, chain in enumerate(chains):
            groups.setdefault((chain.data, chain.kernel), []).append(index)
        results: list[list[Outcome]] = [[] for _ in chains]
        for n, same_size in itertools.groupby(groups, lambda key: len(key[0].y)):
            keys = list(same_size)
            room = min(self.memory * 3 // 8 // (4 * n * n), _KEPT_MATRICES)
            for first in range(0, len(keys), room or len(keys)):
                batch = keys[first : first + (room or len(keys))]
                if room:
                    self._build(batch, room, workers)
                indices = [index for key in batch for index in groups[key]]
                # Narrow kernels and high C take longest, so they must not start last.
                indices.sort(key=lambda i: -chains[i].kernel.gamma * max(chains[i].steps)[0])
                outcomes = self._solve([chains[i] for i in indices], n, bool(room), workers)
                for index, outcome in zip(indices, outcomes, strict=True):
                    results[index] = outcome
        return results

    def release(self) -> None:
        self._matrices, self._products = {}, None

    def _solve(
        self, chains: list[Chain], n: int, shared: bool, workers: Workers
    ) -> list[list[Outcome]]:
        # A solve's share must not depend on the number of threads, or its result would.
        share = min(self.memory // 4, max(32 * n * n, 2**20), 2**29 if shared else 2**31)
        running = workers.at_most((self.memory // 2 if shared else self.memory) // share)
        inside = workers if len(chains) == 1 else workers.alone()

        def task(chain: Chain) -> list[Outcome]:
            matrix = self._matrices[chain.data, chain.kernel] if shared else None
            return run_chain(chain, matrix, Limits(share, inside, chain.max_iter))

        if not shared:
            self._matrices.clear()
        return running.map(task, chains)

    def _build(self, keys: list[Key], room: int, workers: Workers) -> None:
        n = len(keys[0][0].y)
        others = [k for k in self._matrices if k not in keys]
        for key in [k for k in others if len(k[0].y) != n]:
            others.remove(key)
            del self._matrices[key]
        missing = [key for key in keys if key not in self._matrices]
        excess = max(0, len(self._matrices) + len(missing) - room)
        spaces = [self._matrices.pop(key).values.ravel() for key in others[:excess]]
        for data, kernel in missing:
            space, products = spaces.pop() if spaces else None, self._dot_products(data)
            self._matrices[data, kernel] = gram.block(kernel, data.points, workers, space, products)
        for key in keys:
            self._matrices[key] = self._matrices.pop(key)

    def _dot_products(self, data: Data) -> Floats | None:
        X = data.points.X
        if X.shape[1] < _WIDE or 8 * X.shape[0] ** 2 > self.memory // 24:
            return None
        if self._products is None or self._products[0] is not data:
            self._products = data, dense(X @ X.T)
        return self._products[1]
