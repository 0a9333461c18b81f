"""A chain: one kernel and one fold, solved for one candidate after another, each from the last."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from svrtune._utils.arrays import Floats, Ints, Singles
from svrtune._utils.jit import jit
from svrtune._utils.resources import Resources
from svrtune._utils.team import leads, own, total
from svrtune.cv.candidates import Candidate, PreparedData
from svrtune.cv.folds import Fold
from svrtune.kernels.gram import Block
from svrtune.kernels.points import Points
from svrtune.kernels.table import Kernel
from svrtune.solver.problem import Problem, residual
from svrtune.solver.rules import converged
from svrtune.solver.selection import survey
from svrtune.solver.smo import descend, trustworthy, work_slice
from svrtune.solver.solve import solve
from svrtune.solver.storage import working_space
from svrtune.solver.warm import rescale

_ROWS_BETWEEN_CHECKS = 20_000  # solved between looks at Ctrl-C, summed over steps
WILD_ERROR = 2  # deviations of y, at which an error is cut so that it cannot loosen a tolerance
DEVIATION_PER_MEAN = 1.25  # of normal errors, over their mean size
_SLACK = 1.3  # a tolerance this much too loose is not worth another solve
FIGURES = 4
_INTERCEPT, _SUPPORT, ITERATIONS, _CONVERGED = range(-FIGURES, 0)


@dataclass(frozen=True)
class Chain:
    candidates: list[Candidate]  # which differ only in C and ε
    fold: Fold
    start: tuple[Floats, float] | None  # an earlier β on this fold, and the bound that it had
    looseness: float  # the tolerance, as a share of the held-out error
    tol: float  # the least tolerance, in the units of y
    max_iter: int

    @property
    def data(self) -> PreparedData:
        return self.candidates[0].data

    @property
    def kernel(self) -> Kernel:
        return self.candidates[0].kernel

    @property
    def steps(self) -> list[tuple[float, float]]:
        return [(candidate.bound, candidate.epsilon) for candidate in self.candidates]

    @property
    def first_tol(self) -> float:
        return max(self.tol, 0.5 * self.looseness * self.data.spread)

    def first_state(self) -> tuple[Floats, float]:
        """The starting state (β, y as the residual, the bounds), and its C."""
        data, (start, C) = self.data, self.start or (None, self.candidates[0].bound)
        beta = np.zeros(len(data.y)) if start is None else start
        return np.array([beta, data.y, C * self.fold.train]), C


@dataclass(frozen=True)
class Shared:
    """What the chains with one kernel solve on: the rows or their landmark features."""

    kernel: Kernel
    points: Points
    matrix: Block | None


@dataclass(slots=True)
class Outcome:
    predicted: Floats  # on the fold's test rows
    beta: Floats | None  # dropped when memory is short
    intercept: float
    n_support: int
    iterations: int
    converged: bool


class Backend(Protocol):
    def run(self, chains: Sequence[Chain], resources: Resources) -> list[list[Outcome]]: ...

    def release(self) -> None:
        """Give back the memory that was kept between batches."""


def hardest_first(chains: Sequence[Chain], indices: Iterable[int]) -> list[int]:
    """Narrow kernels and high C take longest, so they must not start last."""
    return sorted(indices, key=lambda i: -chains[i].kernel.gamma * chains[i].candidates[-1].bound)


@jit
def _begin_step(
    y: Floats, weight: Floats, old_C: float, C: float, state: Floats, scratch: Floats
) -> None:
    """Move `state`, which holds β, the residual and the bounds, to a new C."""
    n, r, bound = len(y), state[1], state[2]
    if old_C != C:
        for k in range(n):
            scratch[k], bound[k] = bound[k], C * weight[k]
        factor = rescale(state[0], scratch[:n], bound, C / old_C)
        for k in range(n):
            r[k] = y[k] - factor * (y[k] - r[k])


@jit
def end_step(
    y: Floats,
    test: Ints,
    state: Floats,
    gain: float,
    cost: float,
    tol: float,
    spread: float,
    looseness: float,
    least: float,
    record: Floats,
) -> tuple[float, bool]:
    """Record a solution, unless its held-out error shows that `tol` was too loose for it.

    Returns the tolerance that this error calls for, and whether the step is over.
    """
    n, beta, r = len(y), state[0], state[1]
    intercept, done, error = 0.5 * (gain + cost), converged(gain, cost, tol), 0.0
    for k in own(len(test)):
        record[n + k] = y[test[k]] - r[test[k]] + intercept
        error += min(abs(r[test[k]] - intercept), WILD_ERROR * spread)
    wanted = looseness * DEVIATION_PER_MEAN * total(error) / len(test)
    over = tol <= max(least, _SLACK * wanted) or not done
    if over:
        support = 0.0
        for k in own(n):
            record[k] = beta[k]
            support += beta[k] != 0
        support = total(support)
        if leads():
            record[_INTERCEPT], record[_SUPPORT], record[_CONVERGED] = intercept, support, done
    return max(least, wanted), over


@jit
def _follow(
    K: Singles,
    scale: float,
    space: Singles,
    y: Floats,
    weight: Floats,
    test: Ints,
    steps: Floats,
    rule: tuple[float, float, float, int],
    state: Floats,
    records: Floats,
    first: int,
    old_C: float,
    tol: float,
    solved: bool,
) -> tuple[int, float]:
    """Take steps while plain SMO finishes them at once; a warm fit is too short for Python.

    `state` holds β, the residual and the bounds. Returns the step that needs `solve`, and its
    tolerance; call again with `solved` once that is done.
    """
    spread, looseness, least, max_iter = rule
    n, (beta, r, bound) = len(y), (state[0], state[1], state[2])
    for step in range(first, len(steps)):
        C, epsilon, record = steps[step, 0], steps[step, 1], records[step]
        _begin_step(y, weight, old_C, C, state, record)
        old_C, over = C, False
        while not over:
            if not solved and len(K):
                left = max_iter - int(record[ITERATIONS])
                record[ITERATIONS] += descend(
                    K, scale, r, beta, bound, epsilon, tol, space, left, work_slice(n)
                )
            gain, cost, _ = survey(r, beta, bound, epsilon)
            if not (solved or (converged(gain, cost, tol) and trustworthy(scale, beta, tol))):
                return step, tol
            solved = False
            tol, over = end_step(y, test, state, gain, cost, tol, spread, looseness, least, record)
    return len(steps), tol


def outcome_of(record: Floats, n: int, tests: int) -> Outcome:
    """A record is β, the held-out predictions, and then the `FIGURES`."""
    b, support, steps, done = record[-FIGURES:].tolist()
    held, beta = record[n : n + tests].copy(), record[:n].copy()
    return Outcome(held, beta, b, int(support), int(steps), bool(done))


def run_chain(chain: Chain, shared: Shared, resources: Resources) -> list[Outcome]:
    data, n = chain.data, len(chain.data.y)
    weight, test = chain.fold.train, chain.fold.test
    (state, C), tol, step, solved = chain.first_state(), chain.first_tol, 0, False
    beta, r, bound = state
    if chain.start is not None:
        r[:] = residual(shared.kernel, shared.points, data.y, beta, shared.matrix, resources)
    K = shared.matrix or Block(np.empty((0, 0), np.float32), 0.0)
    space = working_space(len(K.values), resources.memory)
    steps, records = (
        np.array(chain.steps),
        np.zeros((len(chain.candidates), n + len(test) + FIGURES)),
    )
    rule = data.spread, chain.looseness, chain.tol, chain.max_iter
    fixed = K.values, K.scale, space, data.y, weight, test
    stride = max(1, _ROWS_BETWEEN_CHECKS // n)
    while step < len(steps):
        resources.check()
        end = min(step + stride, len(steps))
        step, tol = _follow(*fixed, steps[:end], rule, state, records, step, C, tol, solved)
        solved = step < end
        C, epsilon = steps[step if solved else step - 1].tolist()
        if solved:
            left = chain.max_iter - int(records[step, ITERATIONS])
            problem = Problem(shared.kernel, shared.points, data.y, bound, epsilon, left)
            solution = solve(problem, tol, resources, (beta, r), shared.matrix, verify=False)
            r[:] = solution.residual
            records[step, ITERATIONS] += solution.iterations
    return [outcome_of(record, n, len(test)) for record in records]
