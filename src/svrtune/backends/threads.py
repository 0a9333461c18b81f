"""Chains on this machine's threads, sharing kernel matrices within a memory budget."""

import itertools
from collections.abc import Sequence

from svrtune._utils.resources import Workers
from svrtune.backends.chain import Chain, Data, Outcome, Shared, hardest_first, run_chain
from svrtune.kernels import gram
from svrtune.kernels.gram import Points
from svrtune.kernels.table import Kernel
from svrtune.solver.landmarks import LINEAR, lift
from svrtune.solver.solve import Limits, needs_no_matrix

_KEPT_MATRICES = 6  # a search seldom returns to older ones, and fresh memory is slow to touch
_MATRIX_ROWS = 16_000  # above this, a few warm fits need less than the whole matrix
_LIFTED_ROWS = 4000  # above this, landmark features are better used as they are

Key = tuple[Data, Kernel]


def _wants_matrix(key: Key) -> bool:
    data, kernel = key
    if data.landmarks is None:
        return not needs_no_matrix(kernel, data.points)
    return len(data.y) <= max(_LIFTED_ROWS, 4 * len(data.landmarks))


class ThreadBackend:
    """Half of the memory holds kernel matrices; the solves in progress share the rest."""

    def __init__(self, memory: int) -> None:
        self.memory = memory
        self._shared: dict[Key, Shared] = {}  # least recently used first
        self._dotted: tuple[Data, Points] | None = None

    def run(self, chains: Sequence[Chain], workers: Workers) -> list[list[Outcome]]:
        groups: dict[Key, list[int]] = {}
        for index, chain in enumerate(chains):
            groups.setdefault((chain.data, chain.kernel), []).append(index)
        results: list[list[Outcome]] = [[] for _ in chains]
        for (n, room, whole), alike in itertools.groupby(groups, self._plan):
            keys = list(alike)
            for first in range(0, len(keys), room):
                batch = keys[first : first + room]
                crew = workers.on_cpu() if whole else workers  # chains on a matrix are CPU code
                self._build(batch, room, whole, crew)
                indices = hardest_first(chains, [index for key in batch for index in groups[key]])
                outcomes = self._solve([chains[i] for i in indices], n, crew)
                for index, outcome in zip(indices, outcomes, strict=True):
                    results[index] = outcome
        return results

    def release(self) -> None:
        self._shared, self._dotted = {}, None

    def _plan(self, key: Key) -> tuple[int, int, bool]:
        """The rows, how many kernels to hold at once, and whether as whole matrices."""
        n, lifted = len(key[0].y), key[0].landmarks is not None
        room = min(
            self.memory * 3 // 8 // ((12 if lifted else 4) * n * n),
            _KEPT_MATRICES // (1 + (n > 4000)),
        )
        if room and n <= _MATRIX_ROWS and _wants_matrix(key):
            return n, room, True
        return n, 1 if lifted else _KEPT_MATRICES, False

    def _solve(self, chains: list[Chain], n: int, workers: Workers) -> list[list[Outcome]]:
        # A solve's share must not depend on the number of threads, or its result would.
        share = min(self.memory // 4, max(32 * n * n, 2**20), 2**29)

        def task(chain: Chain) -> list[Outcome]:
            shared = self._shared[chain.data, chain.kernel]
            return run_chain(chain, shared, Limits(share, workers, chain.max_iter))

        return workers.at_most(self.memory // 2 // share).map(task, chains)

    def _build(self, keys: list[Key], room: int, whole: bool, workers: Workers) -> None:
        plan = self._plan(keys[0])
        self._shared = {k: v for k, v in self._shared.items() if self._plan(k) == plan}
        others = [key for key in self._shared if key not in keys]
        evicted = [
            self._shared.pop(key).matrix for key in others[: max(0, len(others) + len(keys) - room)]
        ]
        spaces = [matrix.values.ravel() for matrix in evicted if matrix is not None]
        for key in keys:
            (data, kernel), shared = key, self._shared.pop(key, None)
            if shared is None:
                points, matrix = data.points, None
                if data.landmarks is not None:
                    kernel, points = (
                        LINEAR,
                        lift(kernel, points, data.landmarks, self.memory * 3 // 4, workers).points,
                    )
                else:
                    points = self._points(data, kernel, workers)
                if whole:
                    matrix = gram.block(kernel, points, workers, spaces.pop() if spaces else None)
                shared = Shared(kernel, points, matrix)
            self._shared[key] = shared

    def _points(self, data: Data, kernel: Kernel, workers: Workers) -> Points:
        """The last wide view keeps its dot products."""
        if kernel.is_linear or gram.is_remote(kernel, data.points):
            return data.points
        if self._dotted is not None and self._dotted[0] is data:
            return self._dotted[1]
        points = gram.with_dots(kernel, data.points, self.memory // 8 // _KEPT_MATRICES, workers)
        self._dotted = self._dotted if points.dots is None else (data, points)
        return points
