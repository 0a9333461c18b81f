"""Chains on this machine's threads, sharing kernel matrices within a memory budget."""

import itertools
from collections.abc import Sequence

from svrtune._utils.resources import Resources
from svrtune.backends.chain import Chain, Outcome, Shared, hardest_first, run_chain
from svrtune.cv.candidates import Candidate, PreparedData
from svrtune.kernels import gram
from svrtune.kernels.points import Points
from svrtune.kernels.table import Kernel
from svrtune.kernels.tiles import needs_rows
from svrtune.solver.landmarks import LINEAR, lift
from svrtune.solver.problem import is_stiff
from svrtune.solver.storage import needs_no_matrix

_KEPT_MATRICES = 6  # a search seldom returns to older ones, and fresh memory is slow to touch
_LARGE_ROWS = 4000  # above this, half as many are kept, and landmark features are used as they are
_CELL, _LIFTED_CELL = 4, 12  # bytes for a pair of rows: a float32, and with float64 features too
_SOLVE_BYTES = 2**20, 2**29  # the least and the most for one solve

Key = tuple[PreparedData, Kernel, bool]  # and whether its values must be worked out in float64


def _key(candidate: Candidate) -> Key:
    return candidate.data, candidate.kernel, is_stiff(candidate.bound, candidate.data.y)


def _key_of(chain: Chain) -> Key:
    return _key(max(chain.candidates, key=lambda candidate: candidate.bound))


def _plan(key: Key, memory: int) -> tuple[int, int, bool]:
    """The rows, how many kernels to hold at once, and whether as whole matrices."""
    (data, kernel, _), n = key, len(key[0].y)
    if data.landmarks is None:
        cell, wanted = _CELL, not needs_no_matrix(kernel, data.points)
    else:
        cell, wanted = _LIFTED_CELL, n <= max(_LARGE_ROWS, 4 * len(data.landmarks))
    room = min(memory * 3 // 8 // (cell * n * n), _KEPT_MATRICES // (1 + (n > _LARGE_ROWS)))
    if room and wanted and n <= gram.MOST_MATRIX_ROWS:
        return n, room, True
    return n, _KEPT_MATRICES if data.landmarks is None else 1, False


class ThreadBackend:
    """Half of the memory holds kernel matrices; the solves in progress share the rest."""

    def __init__(self) -> None:
        self._shared: dict[Key, Shared] = {}  # least recently used first
        self._dotted: tuple[PreparedData, Points] | None = None

    def run(self, chains: Sequence[Chain], resources: Resources) -> list[list[Outcome]]:
        groups: dict[Key, list[int]] = {}
        for index, chain in enumerate(chains):
            groups.setdefault(_key_of(chain), []).append(index)
        results: list[list[Outcome]] = [[] for _ in chains]
        for (n, room, whole), alike in itertools.groupby(
            groups, lambda key: _plan(key, resources.memory)
        ):
            keys, usable = list(alike), resources.on_cpu() if whole else resources
            for first in range(0, len(keys), room):
                self._build(batch := keys[first : first + room], usable)
                indices = hardest_first(chains, [index for key in batch for index in groups[key]])
                outcomes = self._solve([chains[i] for i in indices], n, usable)
                for index, outcome in zip(indices, outcomes, strict=True):
                    results[index] = outcome
        return results

    def matrix(self, candidate: Candidate) -> gram.Block | None:
        """The whole kernel matrix, if it is still here."""
        shared = self._shared.get(_key(candidate))
        return None if shared is None else shared.matrix

    def release(self) -> None:
        self._shared, self._dotted = {}, None

    def _solve(self, chains: list[Chain], n: int, resources: Resources) -> list[list[Outcome]]:
        # A solve's share must not depend on the number of threads, or its result would.
        share = min(resources.memory // 4, max(32 * n * n, _SOLVE_BYTES[0]), _SOLVE_BYTES[1])
        each = resources.with_memory(share)
        return resources.with_threads(resources.memory // 2 // share).map(
            lambda chain: run_chain(chain, self._shared[_key_of(chain)], each), chains
        )

    def _build(self, keys: list[Key], resources: Resources) -> None:
        """Make what these keys share, in the memory of those that were used longest ago."""
        memory = resources.memory
        _, room, whole = plan = _plan(keys[0], memory)
        self._shared = {k: v for k, v in self._shared.items() if _plan(k, memory) == plan}
        others = [key for key in self._shared if key not in keys]
        evicted = [
            self._shared.pop(key) for key in others[: max(0, len(others) + len(keys) - room)]
        ]
        spaces = [old.matrix.values.ravel() for old in evicted if old.matrix is not None]
        del evicted  # so that their features are freed before new ones are made
        for key in keys:
            (data, kernel, stiff), shared = key, self._shared.pop(key, None)
            if shared is None:
                if data.landmarks is None:
                    points = self._points(data, kernel, resources)
                else:
                    most = resources.with_memory(memory * 3 // 4)
                    kernel, points = LINEAR, lift(kernel, data.points, data.landmarks, most).points
                space = spaces.pop() if spaces else None
                fast = gram.fastest(kernel, points, resources) if whole and not stiff else points
                matrix = gram.block(kernel, fast, resources, space) if whole else None
                shared = Shared(kernel, points, matrix)
            self._shared[key] = shared

    def _points(self, data: PreparedData, kernel: Kernel, resources: Resources) -> Points:
        """The last wide rows keep their dot products."""
        if kernel.is_linear or needs_rows(kernel, data.points):
            return data.points
        if self._dotted is not None and self._dotted[0] is data:
            return self._dotted[1]
        share = resources.with_memory(resources.memory // 8 // _KEPT_MATRICES)
        points = gram.with_dots(kernel, data.points, share)
        self._dotted = self._dotted if points.dots is None else (data, points)
        return points
