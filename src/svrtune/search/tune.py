"""The whole procedure for one target: present the data, search, and refit the winner."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from svrtune.arrays import Floats, Ints, Matrix
from svrtune.backends.chain import Backend
from svrtune.cv.candidates import Candidate, Trial, best_of, sparsest_of
from svrtune.cv.engine import Effort, Engine
from svrtune.cv.folds import Split, default_splits, folds_of, units
from svrtune.cv.sample import sample_of
from svrtune.cv.scoring import FoldAverage, PooledError, Scorer, Source
from svrtune.errors import InputError
from svrtune.features.presentations import column_shares, standardised
from svrtune.features.scaling import Presentation, TargetScale, as_given, standardised_target
from svrtune.kernels import Kernel
from svrtune.model import Regressor
from svrtune.resources import OutOfTime, Workers
from svrtune.search.auto import leaders
from svrtune.search.contest import Contest
from svrtune.search.refit import refit
from svrtune.search.results import results_table
from svrtune.search.settings import Settings
from svrtune.search.space import Space, space_for
from svrtune.search.strategies import STRATEGIES
from svrtune.search.walk import walk
from svrtune.solver.solve import Limits

_FIRST_ROWS = 2000
_TEST_ROWS = 3000
_FALLBACK_ROWS = 500


@dataclass(frozen=True)
class Task:
    name: str
    X: Matrix
    y: Floats
    weight: Floats
    source: Source
    groups: Ints | None = None
    splits: list[Split] | None = None  # the user's own
    time: Floats | None = None


@dataclass(frozen=True)
class HeldOut:
    """Predictions for rows of the user's table, by models that were fitted without them."""

    rows: Ints
    predicted: Floats
    fold: Ints
    widening: float  # by how much new rows' errors are expected to exceed these


@dataclass(frozen=True)
class Found:
    regressor: Regressor
    support: Ints
    relevance: Floats
    results: dict[str, Any]
    best_index: int
    facts: dict[str, Any]
    held_out: HeldOut


@dataclass(frozen=True)
class Machine:
    memory: int
    workers: Workers
    backend: Callable[[int], Backend]  # makes one with this much memory
    report: Callable[[int], None]


@dataclass
class _Stage:
    """A search on some of the rows, and what it has settled so far."""

    engine: Engine
    like: Candidate | None = None  # its winner has this one's view and kind of kernel
    words: dict[str, str] = field(default_factory=dict)
    optimism: float = 1.0

    def trials(self) -> list[Trial]:
        return self.engine.trials(self.like)


class _Tuning:
    def __init__(self, task: Task, settings: Settings, machine: Machine, deadline: float) -> None:
        self.task, self.settings, self.machine, self.deadline = task, settings, machine, deadline
        self.sample = sample_of(task.X, task.y, task.weight)
        self.units = units(self.sample, task.groups)
        self.splits = task.splits or default_splits(
            self.sample, task.groups, task.time, settings.folds, settings.seed
        )
        self.backend = machine.backend(machine.memory * 7 // 8)
        self.stages: list[_Stage] = []

    def engine(self, rows: int, workers: Workers, first: bool) -> Engine:
        """An engine on `rows` of the distinct rows."""
        task, settings, sample = self.task, self.settings, self.sample
        if rows < len(sample):
            rank = np.random.default_rng(settings.seed).permutation(len(sample))
            sample = sample_of(task.X, task.y, task.weight * (rank[sample.place] < rows))
            # C keeps its meaning only if weights keep their unit.
            sample = replace(
                sample,
                weight=self.sample.weight[self.sample.place[sample.first]],
                row_weight=self.sample.row_weight * (sample.place >= 0),
            )
        folds = folds_of(sample, self.splits)
        if not first and task.splits is None:  # a large fold is test enough on its own
            folds = folds[-math.ceil(_TEST_ROWS / len(folds[-1].test)) :]
        scorer: Scorer = PooledError(sample, folds)
        if settings.scoring is not None:
            scorer = FoldAverage(settings.scoring, sample, folds, task.source)
        effort = Effort(
            settings.tol, settings.max_iter, self.machine.memory // 16, self.machine.report
        )
        return Engine(sample, folds, scorer, self.backend, workers, effort)

    def space(
        self, engine: Engine, presentation: Presentation, target: TargetScale, name: str
    ) -> Space:
        kernel = Kernel(name, 1.0, self.settings.coef0, self.settings.degree)
        view = engine.view(presentation, target, kernel)
        return space_for(view, kernel, engine.sample.weight, self.settings.given)

    def named(self, rows: int, strategy: str, workers: Workers) -> None:
        s, sample = self.settings, self.sample
        name = "rbf" if s.kernel == "auto" else s.kernel
        presentation, target = as_given(sample.X.shape[1]), TargetScale()
        if s.scale:
            target = standardised_target(sample.y, sample.weight)
            if name != "tanimoto":  # which is defined on the counts themselves
                presentation = standardised(sample.X, sample.weight)
        engine = self.engine(rows, workers, first=True)
        self.stages.append(_Stage(engine))

        def evaluate(candidates: Iterable[Candidate], level: int) -> list[Trial]:
            engine.level = level
            return engine.evaluate(candidates)

        STRATEGIES[strategy](self.space(engine, presentation, target, name), evaluate, s)

    def auto(self) -> None:
        """Choose on a few thousand rows, then follow the winner through ever more of them."""
        n, sparse = len(self.sample), self.settings.select == "sparse"
        rows = n if n <= 1.5 * _FIRST_ROWS else _FIRST_ROWS
        engine = self.engine(rows, self.workers(), first=True)
        for entry in leaders(Contest(engine, self.units[engine.sample.first], self.settings)):
            self.stages.append(
                _Stage(engine, entry.trial.candidate, entry.option.words, entry.option.optimism)
            )
        best = walk(engine, entry.space, sparse and rows == n).candidate
        while rows < n:
            rows = n if n <= 6 * rows else 4 * rows
            engine, view = self.engine(rows, self.workers(), first=False), best.view
            space = self.space(engine, view.presentation, view.target, best.kernel.name)
            start = replace(best, view=space.start.view)
            self.stages.append(_Stage(engine, start, entry.option.words))
            moves = 3 if rows <= 6 * _FIRST_ROWS else 1
            best = walk(engine, replace(space, start=start), sparse and rows == n, moves).candidate

    def finished(self) -> list[_Stage]:
        return [stage for stage in self.stages if any(t.complete for t in stage.trials())]

    def refit_seconds(self) -> float:
        """A guess, from the time of the fits so far."""
        if not (done := self.finished()):
            return 0.0
        engine = done[-1].engine
        growth: float = (len(self.sample) / len(engine.sample)) ** 1.8
        return 4 * engine.seconds / engine.fits * growth

    def workers(self) -> Workers:
        """Workers that stop searching in time for the refit, if there can be one."""
        left, needed = self.deadline - time.perf_counter(), self.refit_seconds()
        if left == math.inf:
            return self.machine.workers
        return self.machine.workers.until(
            self.deadline - max(0.1 * left, needed if needed < left else 0)
        )

    def search(self) -> bool:
        """Returns whether the search ran to its end."""
        if self.deadline < math.inf:  # something to return, however short the time
            self.named(_FALLBACK_ROWS, "heuristic", self.machine.workers)
        try:
            if self.settings.search == "auto":
                self.auto()
            else:
                self.named(len(self.sample), self.settings.search, self.workers())
        except OutOfTime:
            return False
        return True


def _held_out(stage: _Stage, best: Trial) -> HeldOut:
    engine = stage.engine
    rows = np.concatenate([engine.sample.first[fold.test] for fold in engine.folds])
    fold = np.repeat(np.arange(len(engine.folds)), [len(fold.test) for fold in engine.folds])
    # The winner was picked for suiting these very rows, which matters most when they are few.
    # The constants were set so that benchmarks/honesty.py covers 90% from 50 rows up.
    widening = stage.optimism**0.4 * (1 + 8 / len(rows))
    return HeldOut(rows, engine.predictions(best, len(engine.folds)), fold, widening)


def tune(task: Task, settings: Settings, machine: Machine, deadline: float = math.inf) -> Found:
    """`deadline` is on the clock of time.perf_counter."""
    tuning = _Tuning(task, settings, machine, deadline)
    complete = tuning.search()
    stage = tuning.finished()[-1]
    engine, trials = stage.engine, stage.trials()
    best = (sparsest_of if settings.select == "sparse" else best_of)(trials)
    if math.isnan(best.value):
        raise InputError(f"scoring={engine.scorer.name!r} is undefined for every candidate")
    tuning.backend.release()
    last = deadline + 0.08 * (settings.time_limit or 0)  # a little late beats a fold's model
    limits = Limits(machine.memory * 7 // 8, machine.workers.until(last), settings.max_iter)
    regressor, support, facts = refit(tuning.sample, engine, best, settings.tol, limits)
    facts |= {
        "folds": len(engine.folds),
        "searched_rows": int(np.count_nonzero(engine.sample.place >= 0)),
        "scoring": engine.scorer.name,
        "capped": engine.scorer.capped,
        "choices": stage.words,
        "seed": settings.seed,
        "timed_out": not complete,
    }
    results = results_table(trials, len(engine.folds), settings.search == settings.kernel == "auto")
    step = max(1, len(engine.sample) // 2000)
    relevance = column_shares(
        regressor.presentation, engine.sample.X[::step], engine.sample.weight[::step]
    )
    return Found(
        regressor, support, relevance, results, trials.index(best), facts, _held_out(stage, best)
    )
