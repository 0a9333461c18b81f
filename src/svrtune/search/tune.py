"""The search for one target: run its schedule for each kernel, then refit the winner."""

import contextlib
import math
import time
from dataclasses import replace

import numpy as np

from svrtune._utils.arrays import Floats
from svrtune._utils.errors import InputError
from svrtune._utils.resources import Resources
from svrtune._utils.threads import OutOfTime
from svrtune.backends import backend_for
from svrtune.backends.chain import Backend
from svrtune.backends.threads import ThreadBackend
from svrtune.cv.folds import folds_of, places_of
from svrtune.cv.plan import keeps_apart
from svrtune.cv.rows import UniqueRows
from svrtune.cv.scoring import FoldAverage, PooledError, Scorer
from svrtune.model.predictor import Predictor
from svrtune.model.records import SearchInfo
from svrtune.search.clock import Clock
from svrtune.search.engine import Engine, for_solving
from svrtune.search.interface import Proposal, Search
from svrtune.search.refit import refit
from svrtune.search.results import results_table
from svrtune.search.schedule import FALLBACK, Round, rounds
from svrtune.search.settings import Settings
from svrtune.search.stages import restrained
from svrtune.search.target_data import HeldOut, SearchResult, TargetData
from svrtune.search.trials import Trial, best_of, sparsest_of
from svrtune.solver.landmarks import AMPLE_BYTES

TEST_ROWS = 3000  # enough to compare candidates by
EXACT_ROWS, FORCED_LANDMARKS = 200_000, 2000  # a larger table is fitted on landmarks
_GRACE = 0.02  # of the time limit: a refit that is a little late beats a fold's model
# The winner was picked for suiting the very rows that tested it, so new rows err more: by a power
# of its kernel's optimism, and most when rows are few. Set on the seeds under 1000 of honesty.py.
_OPTIMISM_POWER, _FEW_ROWS = 0.4, 8
_MOST_OPTIMISM = 3.0
_UNTESTED = 3.0  # over the root of the rows: the optimism that is assumed where none was measured


class _Tuning:
    def __init__(self, data: TargetData, settings: Settings, resources: Resources) -> None:
        self.data, self.settings, self.memory = data, settings, resources.memory
        self.splits, self.backend = data.plan.inner(data.unique), backend_for(resources)
        self.clock = Clock(resources, len(data.unique))
        self.leaders: list[tuple[Proposal, UniqueRows, Engine]] = []  # after each stage
        self.complete = False

    def some(self, rows: float) -> UniqueRows:
        """At most `rows` of the unique rows. A smaller sample lies within a larger one."""
        whole = self.data.unique
        if rows >= len(whole):
            return whole
        return whole.part(np.random.default_rng(self.settings.seed).permutation(len(whole)) < rows)

    def max_support(self, rows: int, kernel: str) -> int | None:
        if self.settings.max_support_vectors is None and rows > EXACT_ROWS and kernel != "linear":
            return min(FORCED_LANDMARKS, math.isqrt(self.memory // AMPLE_BYTES))
        return self.settings.max_support_vectors

    def run(self, round: Round, resources: Resources, backend: Backend) -> None:
        plan, settings, unique = self.data.plan, self.settings, self.some(round.rows)
        folds = folds_of(unique, self.splits)
        if not round.all_folds and plan.own_inner is None:
            rows_in_all = TEST_ROWS * len(self.splits[-1][1]) / len(folds[-1].test)
            folds = folds[-plan.enough(self.splits, rows_in_all) :]
        scorer: Scorer = PooledError(unique, folds)
        if settings.scoring is not None:
            scorer = FoldAverage(settings.scoring, unique, folds, self.data.source)
        engine = Engine(folds, scorer, backend, settings, resources)
        kernel = settings.kernel if round.start else self.leaders[-1][0].variant.kernel
        search = Search(self.data, unique, engine, self.max_support(len(unique), kernel))
        leader = round.start(search) if round.start else _carried(self.leaders[-1][0], search)
        self.leaders.append((leader, unique, engine))
        for stage in round.stages:
            self.leaders.append((leader := stage(leader, search), unique, engine))
        self.clock.pace = engine

    def search(self, resources: Resources) -> None:
        if resources.deadline < math.inf:  # something to return, however short the time
            # Here, since a cluster may have no workers.
            self.run(FALLBACK, resources.until(math.inf).on_cpu(), ThreadBackend())
        with contextlib.suppress(OutOfTime):
            for round in rounds(self.settings, len(self.data.unique)):
                given = self.clock.for_searching(0 if round.start else round.rows)
                self.run(round, given, self.backend)
            self.complete = True
        self.leaders = [self.latest()]  # frees the earlier samples

    def latest(self) -> tuple[Proposal, UniqueRows, Engine]:
        """The last leader with a complete trial. A deadline may have cut later ones short."""
        return next(
            (leader, unique, engine)
            for leader, unique, engine in reversed(self.leaders)
            if any(trial.complete for trial in engine.trials(leader.space.start))
        )


def _carried(leader: Proposal, search: Search) -> Proposal:
    """Move the leader to a larger sample."""
    proposal = search.propose(leader.variant)
    old, new = leader.space.start, proposal.space.start
    if leader.variant.learnt is not None:  # more rows may call for a wider tube
        old = replace(old, epsilon=max(old.epsilon, new.epsilon), precision=new.precision)
    if search.settings.axes["gamma"].rules and "gamma" in old.params:  # these follow the rows
        old = old.moved(gamma=proposal.space.axes["gamma"].clip(old.kernel.gamma))
    return proposal.at(replace(old, data=new.data))


def _optimism(leader: Proposal, best: Trial, unique: UniqueRows, engine: Engine) -> float:
    """Errors on rows that a learnt kernel never saw, over those on rows that it did."""
    if leader.unseen is None:
        return 1 + (_UNTESTED / math.sqrt(len(unique)) if leader.variant.lesson else 0)
    errors, seen = PooledError(unique, engine.folds), engine.predictions(best, len(engine.folds))
    sizes = [float(np.sqrt(-errors.of(each).parts).mean()) for each in (leader.unseen, seen)]
    return min(max(1.0, sizes[0] / (sizes[1] or 1)), _MOST_OPTIMISM)


def _held_out(
    leader: Proposal, best: Trial, unique: UniqueRows, engine: Engine
) -> tuple[HeldOut, Floats]:
    """Also the same rows' predictions by kernels that never saw them."""
    folds, predicted = engine.folds, engine.predictions(best, len(engine.folds))
    rows, places = (
        np.concatenate([fold.rows for fold in folds]),
        np.concatenate(places_of(unique, folds)),
    )
    fold = np.repeat(np.arange(len(folds)), [len(fold.rows) for fold in folds])
    widening = _optimism(leader, best, unique, engine) ** _OPTIMISM_POWER * (
        1 + _FEW_ROWS / len(predicted)
    )
    honest = predicted if leader.unseen is None else leader.unseen
    return HeldOut(rows, predicted[places], fold, widening), honest[places]


def _each_kernel(data: TargetData, settings: Settings, resources: Resources) -> list[_Tuning]:
    """Each is searched as if it were the only one, in an equal share of the time that is left."""
    each, found = settings.for_each_kernel(), list[_Tuning]()
    for own in each:
        if found:
            found[-1].backend.release()
        now = time.perf_counter()
        share = resources.until(now + (resources.deadline - now) / (len(each) - len(found)))
        found.append(_Tuning(data, own, share))
        found[-1].search(share)
    return found


def tune(data: TargetData, settings: Settings, resources: Resources) -> SearchResult:
    tunings = _each_kernel(data, settings, resources)
    searches = [
        (engine, rows, engine.trials(leader.space.start))
        for leader, rows, engine in (each.latest() for each in tunings)
    ]
    owners = {trial: t for t, (_, _, own) in zip(tunings, searches, strict=True) for trial in own}
    trials = list(owners)
    best = (sparsest_of if settings.select == "sparse" else best_of)(trials)
    tuning, clock = owners[best], Clock(resources, len(data.unique))
    leader, searched, engine = tuning.latest()
    clock.pace, complete = engine, all(each.complete for each in tunings)
    if math.isnan(best.value):
        raise InputError(
            f"scoring gave no number for any candidate: {engine.scorer.name} is undefined"
        )
    # The matrix of a sum is dear, so the refit takes it over.
    backend, winner, known = tuning.backend, best.candidate, None
    if isinstance(backend, ThreadBackend) and winner.kernel.summands:
        known = backend.matrix(winner)
    tunings[-1].backend.release()
    unique = tuning.some(max(len(searched), clock.affordable_rows()))
    most = leader.variant.landmarks or tuning.max_support(len(unique), best.candidate.kernel.name)
    deadline = resources.deadline + _GRACE * (settings.time_limit or 0)
    given, known = for_solving(resources).until(deadline), known if unique is searched else None
    fit = refit(best, searched, engine, unique, most, given, known)
    term = (
        restrained(fit.term, unique, data.roles)
        if settings.search == "auto" and settings.scale
        else fit.term
    )
    info = SearchInfo(
        rows=fit.rows,
        folds=len(engine.folds),
        scoring=engine.scorer.name,
        choices=leader.variant.choices,
        converged=fit.converged,
        iterations=fit.iterations,
        forced_landmarks=most != settings.max_support_vectors,
        timed_out=not complete or fit.rows < int(np.count_nonzero(data.weight)),
        seed=settings.seed,
    )
    results = results_table(searches, best)
    unseen = keeps_apart(tuning.splits, np.arange(len(data.y)), data.weight > 0)
    held, honest = _held_out(leader, best, searched, engine)
    held = replace(held, unseen=unseen)
    return SearchResult(
        Predictor([term]), fit.support, results, trials.index(best), info, held, honest
    )
