"""The whole procedure for one target: present the data, search, and refit the winner."""

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from svrtune._utils.errors import InputError
from svrtune._utils.resources import OutOfTime, Workers
from svrtune.cv.candidates import Candidate, Trial, best_of, sparsest_of
from svrtune.cv.engine import LOOSE, Effort, Engine
from svrtune.cv.folds import folds_of, places_of
from svrtune.cv.plan import keeps_apart
from svrtune.cv.rows import UniqueRows
from svrtune.cv.scoring import FoldAverage, PooledError, Scorer
from svrtune.kernels.table import Kernel
from svrtune.model.records import SearchInfo
from svrtune.search.auto import leaders, restrained
from svrtune.search.local_grid import nudge, sparsest_tube, walk
from svrtune.search.refit import refit
from svrtune.search.results import results_table
from svrtune.search.settings import Settings
from svrtune.search.space import Space, space_for
from svrtune.search.strategies import STRATEGIES
from svrtune.search.task import HeldOut, Machine, SearchResult, TargetData
from svrtune.search.variants import Contest
from svrtune.solver.solve import Limits
from svrtune.transforms.columns import column_shares, standardised
from svrtune.transforms.steps import FeatureTransform, as_given
from svrtune.transforms.target import TargetTransform, standardised_target

_FIRST_ROWS = 2000
_TEST_ROWS = 3000
_FALLBACK_ROWS = 500
_GRID_ROWS, _NUDGE_ROWS = 12_000, 50_000  # the most rows for whole grids, and for any search
EXACT_ROWS, _FORCED_LANDMARKS = 200_000, 2000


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
    def __init__(
        self,
        data: TargetData,
        unique: UniqueRows,
        settings: Settings,
        machine: Machine,
        deadline: float,
    ) -> None:
        self.data, self.settings, self.machine, self.deadline = data, settings, machine, deadline
        self.unique, self.splits = unique, data.plan.inner(unique)
        self.backend = machine.backend(machine.memory * 7 // 8)
        self.stages: list[_Stage] = []

    def some(self, rows: float) -> UniqueRows:
        """At most `rows` of the distinct rows. A smaller sample lies within a larger one."""
        whole = self.unique
        if rows >= len(whole):
            return whole
        return whole.part(np.random.default_rng(self.settings.seed).permutation(len(whole)) < rows)

    def max_support(self, rows: int, kernel: str) -> int | None:
        if self.settings.max_support_vectors is None and rows > EXACT_ROWS and kernel != "linear":
            return min(_FORCED_LANDMARKS, math.isqrt(self.machine.memory // 300))
        return self.settings.max_support_vectors

    def engine(self, rows: int, workers: Workers, kernel: str, all_folds: bool) -> Engine:
        data, settings, unique = self.data, self.settings, self.some(rows)
        folds = folds_of(unique, self.splits)
        if not all_folds and data.plan.own_inner is None:  # a large fold is test enough on its own
            rows_in_all = _TEST_ROWS * len(self.splits[-1][1]) / len(folds[-1].test)
            folds = folds[-data.plan.enough(self.splits, rows_in_all) :]
        scorer: Scorer = PooledError(unique, folds)
        if settings.scoring is not None:
            scorer = FoldAverage(settings.scoring, unique, folds, data.source)
        effort = Effort(
            settings.tol,
            settings.max_iter,
            self.max_support(len(unique), kernel),
            self.machine.memory,
            self.machine.report,
        )
        return Engine(unique, folds, scorer, self.backend, workers, effort)

    def space(
        self, engine: Engine, transform: FeatureTransform, target: TargetTransform, name: str
    ) -> Space:
        kernel = Kernel(name, 1.0, self.settings.coef0, self.settings.degree)
        view = engine.view(transform, target, kernel)
        return space_for(view, kernel, engine.unique, self.settings.given)

    def named(self, rows: int, strategy: str, workers: Workers) -> None:
        s, unique = self.settings, self.unique
        name = "rbf" if s.kernel == "auto" else s.kernel
        transform, target = as_given(unique.X.shape[1]), TargetTransform()
        if s.scale:
            target = standardised_target(unique.y, unique.weight)
            if name != "tanimoto":  # which is defined on the counts themselves
                transform = standardised(unique.X, unique.weight)
        engine = self.engine(rows, workers, name, all_folds=True)
        self.stages.append(_Stage(engine))

        def evaluate(candidates: Iterable[Candidate], level: int) -> list[Trial]:
            engine.level = level
            return engine.evaluate(candidates)

        STRATEGIES[strategy](self.space(engine, transform, target, name), evaluate, s)

    def auto(self) -> None:
        """Choose on a few thousand rows, then follow the winner through ever more of them."""
        n = len(self.unique)
        sizes = [n if n <= 1.5 * _FIRST_ROWS else _FIRST_ROWS]
        while sizes[-1] < n:
            last = n <= 6 * sizes[-1] or 4 * sizes[-1] > _NUDGE_ROWS
            sizes.append(n if last else 4 * sizes[-1])
        engine = self.engine(sizes[0], self.workers(), "auto", all_folds=True)
        units = self.data.plan.units(self.unique)[engine.unique.first]
        for entry in leaders(Contest(engine, units, self.settings)):
            self.stages.append(
                _Stage(engine, entry.trial.candidate, entry.option.words, entry.option.optimism)
            )
        sparse = self.settings.select == "sparse"
        best = walk(engine, entry.space, sparse and len(sizes) == 1).candidate
        searched = [rows for rows in sizes[1:] if rows <= _NUDGE_ROWS]
        for rows in searched:
            engine, space = self.next_stage(best, rows)
            found = (
                walk(engine, space, False, moves=2) if rows <= _GRID_ROWS else nudge(engine, space)
            )
            best = found.candidate
        if sparse and searched:  # the rule needs every fold, for its standard error
            best = sparsest_tube(*self.next_stage(best, searched[-1], all_folds=True)).candidate
        if n > _NUDGE_ROWS:
            engine, space = self.next_stage(best, n)
            engine.evaluate([space.start], LOOSE)

    def next_stage(
        self, best: Candidate, rows: int, all_folds: bool = False
    ) -> tuple[Engine, Space]:
        """An engine on so many rows, and the ranges there, starting from `best`."""
        workers, view = self.workers(), best.view
        if time.perf_counter() + self.seconds_for(rows) > workers.deadline:
            raise OutOfTime
        engine = self.engine(rows, workers, best.kernel.name, all_folds)
        space = self.space(engine, view.transform, view.target, best.kernel.name)
        space = replace(space, start=replace(best, view=space.start.view))
        self.stages.append(_Stage(engine, space.start, self.stages[-1].words))
        return engine, space

    def finished(self) -> list[_Stage]:
        return [stage for stage in self.stages if any(t.complete for t in stage.trials())]

    def seconds_for(self, rows: int) -> float:
        """A guess at one fit on so many rows, from the slowest so far."""
        if not (done := self.finished()):
            return 0.0
        engine = done[-1].engine
        return 1.6 * engine.slowest * (rows / len(engine.unique)) ** 2

    def workers(self) -> Workers:
        """Workers that stop searching in time for the refit."""
        left = self.deadline - time.perf_counter()
        if left == math.inf:
            return self.machine.workers
        reserve = min(max(self.seconds_for(len(self.unique)), 0.1 * left), 0.7 * left)
        return self.machine.workers.until(self.deadline - reserve)

    def affordable(self, least: int) -> UniqueRows:
        """The rows that there is still time to fit."""
        left, n = max(self.deadline - time.perf_counter(), 0), len(self.unique)
        return self.some(max(least, n * math.sqrt(left / (self.seconds_for(n) or 1e-9))))

    def search(self) -> bool:
        """Returns whether the search ran to its end."""
        if self.deadline < math.inf:  # something to return, however short the time
            self.named(_FALLBACK_ROWS, "heuristic", self.machine.workers)
        try:
            if self.settings.search == "auto":
                self.auto()
            else:
                self.named(len(self.unique), self.settings.search, self.workers())
        except OutOfTime:
            return False
        return True


def _held_out(stage: _Stage, best: Trial, unseen: bool) -> HeldOut:
    engine, folds = stage.engine, stage.engine.folds
    rows = np.concatenate([fold.rows for fold in folds])
    fold = np.repeat(np.arange(len(folds)), [len(fold.rows) for fold in folds])
    predicted = engine.predictions(best, len(folds))
    # The winner was picked for suiting these very rows, which matters most when they are few.
    # The constants were set on the development seeds of benchmarks/honesty.py.
    widening = stage.optimism**0.4 * (1 + 8 / len(predicted))
    predicted = predicted[np.concatenate(places_of(engine.unique, folds))]
    return HeldOut(rows, predicted, fold, widening, unseen)


def tune(
    data: TargetData,
    unique: UniqueRows,
    settings: Settings,
    machine: Machine,
    deadline: float = math.inf,
) -> SearchResult:
    """`unique` holds the task's rows. `deadline` is on the clock of time.perf_counter."""
    tuning = _Tuning(data, unique, settings, machine, deadline)
    complete = tuning.search()
    stage = tuning.finished()[-1]
    engine, trials = stage.engine, stage.trials()
    best = (sparsest_of if settings.select == "sparse" else best_of)(trials)
    if math.isnan(best.value):
        raise InputError(f"scoring={engine.scorer.name!r} is undefined for every candidate")
    tuning.backend.release()
    unique = tuning.affordable(len(engine.unique))
    most = tuning.max_support(len(unique), best.candidate.kernel.name)
    last = deadline + 0.02 * (settings.time_limit or 0)  # a little late beats a fold's model
    limits = Limits(machine.memory * 7 // 8, machine.workers.until(last), settings.max_iter)
    fit = refit(unique, engine, best, most, settings.tol, limits)
    if settings.search == "auto" and settings.scale:
        fit = replace(fit, regressor=restrained(fit.regressor, unique))
    info = SearchInfo(
        rows=fit.rows,
        folds=len(engine.folds),
        scoring=engine.scorer.name,
        choices=stage.words,
        converged=fit.converged,
        iterations=fit.iterations,
        forced_landmarks=most != settings.max_support_vectors,
        timed_out=not complete or fit.rows < int(np.count_nonzero(data.weight)),
        seed=settings.seed,
    )
    results = results_table(engine, trials, best, settings.search == settings.kernel == "auto")
    step = max(1, len(engine.unique) // 2000)
    relevance = column_shares(
        fit.regressor.transform, engine.unique.X[::step], engine.unique.weight[::step]
    )
    held_out = _held_out(
        stage, best, keeps_apart(tuning.splits, np.arange(len(data.y)), data.weight > 0)
    )
    return SearchResult(
        fit.regressor, fit.support, relevance, results, trials.index(best), info, held_out
    )
