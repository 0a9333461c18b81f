"""A chain: one kernel and one fold, solved for a sequence of (C, ε), each starting the next."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from svrtune.arrays import Floats, Ints
from svrtune.gram import Block, Points
from svrtune.jit import jit
from svrtune.kernels import Kernel
from svrtune.solver.solve import Limits, Problem, solve
from svrtune.solver.warm import rescale


@dataclass(frozen=True, eq=False)
class Data:
    """What the chains on one presentation of a table share."""

    points: Points
    y: Floats
    spread: float
    train: list[Floats]  # per fold, each row's weight; zero where it is held out
    test: list[Ints]


@dataclass(frozen=True)
class Chain:
    data: Data
    kernel: Kernel
    fold: int
    steps: list[tuple[float, float]]  # (C, ε)
    start: tuple[Floats, float] | None  # an earlier β on this fold, and its C
    looseness: float  # the tolerance, as a share of the held-out error
    tol: float  # the least tolerance, in the units of y
    max_iter: int


@dataclass
class Outcome:
    predicted: Floats  # on the fold's test rows
    beta: Floats | None  # dropped when memory is short
    intercept: float
    n_support: int
    iterations: int
    converged: bool


class Backend(Protocol):
    def run(self, chains: Sequence[Chain]) -> list[list[Outcome]]: ...


@jit
def typical_error(residual: Floats, intercept: float, test: Ints, spread: float) -> float:
    """The held-out error, as a deviation that a few wild rows cannot raise."""
    total = 0.0
    for k in test:
        total += min(abs(residual[k] - intercept), 2 * spread)
    return 1.25 * total / len(test)


def run_chain(chain: Chain, shared: Block | None, limits: Limits) -> list[Outcome]:
    data, outcomes = chain.data, []
    weight, test = data.train[chain.fold], data.test[chain.fold]
    beta, old_C = chain.start or (None, 0.0)
    residual: Floats | None = None
    error = 0.5 * data.spread
    for C, epsilon in chain.steps:
        problem = Problem(chain.kernel, data.points, data.y, C * weight, epsilon)
        if beta is not None:
            beta = beta.copy()
            factor = rescale(beta, old_C * weight, problem.bound, C / old_C)
            if residual is not None and factor != 1:
                residual = data.y - factor * (data.y - residual)
        iterations = 0
        while True:
            # The error that the tolerance is tied to is known only afterwards.
            tol = max(chain.tol, chain.looseness * error)
            start = None if beta is None else (beta, residual)
            solution = solve(problem, tol, limits, start, shared, verify=False)
            beta, residual = solution.beta, solution.residual
            iterations += solution.iterations
            error = typical_error(residual, solution.intercept, test, data.spread)
            if tol <= max(chain.tol, 1.3 * chain.looseness * error) or not solution.converged:
                break
        predicted = data.y[test] - residual[test] + solution.intercept
        support = int(np.count_nonzero(beta))
        outcomes.append(
            Outcome(predicted, beta, solution.intercept, support, iterations, solution.converged)
        )
        old_C = C
    return outcomes
