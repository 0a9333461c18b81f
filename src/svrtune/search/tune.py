"""The whole procedure for one target: present the data, search, and refit the winner."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from svrtune.arrays import Floats, Ints, Matrix
from svrtune.backends.chain import Backend
from svrtune.cv.candidates import Candidate, Trial, best_of, sparsest_of
from svrtune.cv.engine import Effort, Engine
from svrtune.cv.folds import Split, folds_of, shuffled_splits, units
from svrtune.cv.sample import sample_of
from svrtune.cv.scoring import FoldAverage, PooledError, Scorer, Source
from svrtune.errors import InputError
from svrtune.features.scaling import TargetScale, as_given, standardised, standardised_target
from svrtune.kernels import Kernel
from svrtune.model import Tuned
from svrtune.resources import Workers
from svrtune.search.results import results_table
from svrtune.search.settings import Settings
from svrtune.search.space import Space, space_for
from svrtune.search.strategies import STRATEGIES
from svrtune.search.walk import walk
from svrtune.solver.solve import Limits, Problem, Solution, solve
from svrtune.solver.warm import rescale


@dataclass(frozen=True)
class Task:
    name: str
    X: Matrix
    y: Floats
    weight: Floats
    source: Source
    groups: Ints | None = None
    splits: list[Split] | None = None  # the user's own


@dataclass(frozen=True)
class Machine:
    memory: int
    workers: Workers
    backend: Callable[[int], Backend]  # makes one with this much memory
    report: Callable[[int], None]


def _engine(task: Task, settings: Settings, machine: Machine) -> Engine:
    sample = sample_of(task.X, task.y, task.weight)
    splits = task.splits or shuffled_splits(
        sample, units(sample, task.groups), settings.folds, settings.seed
    )
    folds = folds_of(sample, splits)
    scorer: Scorer = (
        PooledError(sample, folds)
        if settings.scoring is None
        else FoldAverage(settings.scoring, sample, folds, task.source)
    )
    effort = Effort(settings.tol, settings.max_iter, machine.memory // 16, machine.report)
    return Engine(sample, folds, scorer, machine.backend(machine.memory * 7 // 8), effort)


def _plain_space(engine: Engine, settings: Settings) -> Space:
    sample = engine.sample
    name = "rbf" if settings.kernel == "auto" else settings.kernel
    kernel = Kernel(name, 1.0, settings.coef0, settings.degree)
    presentation, target = as_given(sample.X.shape[1]), TargetScale()
    if settings.scale:
        target = standardised_target(sample.y, sample.weight)
        if name != "tanimoto":  # which is defined on the counts themselves
            presentation = standardised(sample.X, sample.weight)
    view = engine.view(presentation, target, kernel)
    return space_for(view, kernel, sample.weight, settings.given)


def _search(engine: Engine, settings: Settings) -> Trial:
    space = _plain_space(engine, settings)
    sparse = settings.select == "sparse"

    def evaluate(candidates: Iterable[Candidate], level: int) -> list[Trial]:
        engine.level = level
        return engine.evaluate(candidates)

    if settings.search == "auto":
        walk(engine, space, sparse)
    else:
        STRATEGIES[settings.search](space, evaluate, settings)
    return (sparsest_of if sparse else best_of)(engine.trials())


def _refit(engine: Engine, best: Trial, settings: Settings, machine: Machine) -> Solution:
    winner, data = best.candidate, best.candidate.view.data
    bound = winner.C * engine.sample.weight
    problem = Problem(winner.kernel, data.points, data.y, bound, winner.epsilon)
    last = len(engine.folds) - 1
    start, beta = None, best.outcomes[last].beta
    if beta is not None:
        start = beta.copy(), None
        rescale(start[0], winner.C * data.train[last], bound, 1.0)
    limits = Limits(machine.memory * 7 // 8, machine.workers, settings.max_iter)
    return solve(problem, settings.tol * data.spread, limits, start)


def tune(task: Task, settings: Settings, machine: Machine) -> Tuned:
    engine = _engine(task, settings, machine)
    best = _search(engine, settings)
    if math.isnan(best.value):
        raise InputError(f"scoring={engine.scorer.name!r} is undefined for every candidate")
    engine.backend = machine.backend(0)  # its kernel matrices make room for the refit's
    solution = _refit(engine, best, settings, machine)
    regressor, support = engine.regressor(best.candidate, solution.beta, solution.intercept)
    trials = engine.trials(best.candidate.view)
    facts = {
        "rows": int(np.count_nonzero(task.weight)),
        "folds": len(engine.folds),
        "scoring": engine.scorer.name,
        "capped": engine.scorer.capped,
        "converged": solution.converged,
        "iterations": solution.iterations,
        "spread": standardised_target(engine.sample.y, engine.sample.weight).spread,
    }
    results = results_table(trials, len(engine.folds), with_kernel=False)
    return Tuned(task.name, regressor, support, results, trials.index(best), facts)
