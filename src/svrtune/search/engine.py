"""Evaluates candidates by cross-validation: the one path behind every search."""

import math
import time
from collections.abc import Iterable, Sequence

import numpy as np

from svrtune._utils.arrays import Floats, Ints
from svrtune._utils.resources import Resources
from svrtune.backends.chain import DEVIATION_PER_MEAN, WILD_ERROR, Backend, Chain, Outcome
from svrtune.cv.candidates import Candidate, PreparedData
from svrtune.cv.folds import Fold
from svrtune.cv.scoring import Score, Scorer
from svrtune.kernels.table import Kernel
from svrtune.model.predictor import Term
from svrtune.search.settings import Settings
from svrtune.search.trials import Trial, best_of
from svrtune.solver.problem import default_budget

# Tolerances, as shares of the held-out error. The tight one keeps losses within 1% of exact.
TIGHT, LOOSE = 0.02, 0.1
_NEAR = 4.0  # from further away, a warm start is no faster than a cold one
_PER_GAMMA, _OTHER_KERNEL = 2, 1.5  # a new kernel matrix disturbs a solution more than a new C
_HOPELESS = 2.0  # standard errors behind the leader, after the first folds
_FIRST_FOLDS, _LEAST_RACE_ROWS = 0.4, 40  # their share, and the test rows that it takes to judge
_BATCH = 256  # candidates
_TIMED_BATCH_ROWS = 10_000  # a deadline loses the batch in progress, so under one they are small
_WARM_STARTS = 64  # trials that keep their coefficients


def for_solving(resources: Resources) -> Resources:
    return resources.with_memory(resources.memory * 7 // 8)


def _in_path_order(trials: list[Trial]) -> list[Trial]:
    """Rising C, with ε stepping back and forth, so that neighbours follow each other."""
    turn = {C: i % 2 for i, C in enumerate(sorted({t.candidate.C for t in trials}))}
    return sorted(
        trials, key=lambda t: (t.candidate.C, t.candidate.epsilon * (2 * turn[t.candidate.C] - 1))
    )


def _distance(a: Candidate, b: Candidate) -> float:
    """How poor a start the solution of `b` is for `a`, as a distance in log C."""
    apart = abs(math.log(a.C / b.C)) + _PER_GAMMA * abs(math.log(a.kernel.gamma / b.kernel.gamma))
    apart += abs(a.epsilon - b.epsilon) / (a.epsilon + b.epsilon + 1e-300)
    apart += _OTHER_KERNEL * (a.data is not b.data or a.kernel.name != b.kernel.name)
    return round(apart, 6)  # a grid has many ties, which the last bits must not break


class Engine:
    """Of its memory, an eighth keeps solutions, and the back end has the rest."""

    def __init__(
        self,
        folds: list[Fold],
        scorer: Scorer,
        backend: Backend,
        settings: Settings,
        resources: Resources,
    ) -> None:
        self.folds, self.scorer, self.backend = folds, scorer, backend
        self.settings, self.resources, self.rows = settings, resources, len(folds[0].train)
        self.slowest = 0.0  # one thread's seconds per fit, in the slowest batch
        self.level = 0  # stages raise it as they close in
        self._trials: dict[tuple[object, ...], Trial] = {}
        self._starts: list[Trial] = []  # those that still hold their coefficients

    def trials(self, like: Candidate | None = None) -> list[Trial]:
        """Those with a score; if `like` is given, only those on its data and kind of kernel."""
        scored = [(key, trial) for key, trial in self._trials.items() if trial.scores]
        return [trial for key, trial in scored if like is None or key[:2] == like.key[:2]]

    def evaluate(self, candidates: Iterable[Candidate], looseness: float = TIGHT) -> list[Trial]:
        """Score each candidate on all folds. What is already known is not solved again."""
        trials = [self._trial(candidate) for candidate in candidates]
        self._advance(trials, len(self.folds), looseness)
        return trials

    def race(self, candidates: Iterable[Candidate], looseness: float = LOOSE) -> list[Trial]:
        """Like `evaluate`, but give up on those far behind the best after the first folds."""
        trials = [self._trial(candidate) for candidate in candidates]
        first = math.ceil(_FIRST_FOLDS * len(self.folds))
        if (
            not self.scorer.per_row
            or sum(len(f.test) for f in self.folds[:first]) < _LEAST_RACE_ROWS
        ):
            first = len(self.folds)
        self._advance(trials, first, looseness)
        early = [self._score(trial, first) for trial in trials]
        leader = max(early, key=lambda score: score.value)
        out = [s.value < leader.value - _HOPELESS * s.standard_error(leader) for s in early]
        hopeful = [t for t, far in zip(trials, out, strict=True) if t.complete or not far]
        self._advance(hopeful, len(self.folds), looseness)
        reference = best_of([t for t in hopeful if self._score(t, first) is leader] or hopeful)
        for trial, score in zip(trials, early, strict=True):
            if not trial.complete:
                behind = score.value / (self._score(reference, first).value or -1e-300)
                trial.value = reference.value * max(behind, 1 + 1e-9)
        return trials

    def predictions(self, trial: Trial, folds: int) -> Floats:
        """Held-out predictions on the first `folds` folds, in the user's units."""
        data = trial.candidate.data
        scaled = np.concatenate([trial.outcomes[k].predicted for k in range(folds)])
        return data.target.restore(scaled + data.offset)

    def misses(self, trial: Trial) -> Floats:
        """The size of each held-out error, as the solver sees it."""
        y = trial.candidate.data.y
        errors = [y[self.folds[k].test] - o.predicted for k, o in trial.outcomes.items()]
        return np.asarray(np.abs(np.concatenate(errors)))

    def error_size(self, trial: Trial) -> float:
        """Their typical size, unmoved by wild ones."""
        cut = np.minimum(self.misses(trial), WILD_ERROR * trial.candidate.data.spread)
        return DEVIATION_PER_MEAN * float(cut.mean())

    def _trial(self, candidate: Candidate) -> Trial:
        return self._trials.setdefault(candidate.key, Trial(candidate, self.level))

    def _score(self, trial: Trial, folds: int) -> Score:
        def model(k: int) -> tuple[Term, Ints]:
            outcome, data, kernel = trial.outcomes[k], trial.candidate.data, trial.candidate.kernel
            assert outcome.beta is not None
            coef = data.coefficients(kernel, outcome.beta, self.resources.memory)
            return data.term(kernel, coef, outcome.intercept)

        if folds not in trial.scores:
            trial.scores[folds] = self.scorer(self.predictions(trial, folds), folds, model)
        return trial.scores[folds]

    def _advance(self, trials: Sequence[Trial], folds: int, looseness: float) -> None:
        groups: dict[tuple[PreparedData, Kernel], list[Trial]] = {}
        for trial in {id(t): t for t in trials}.values():
            if any(trial.looseness.get(k, math.inf) > looseness for k in range(folds)):
                groups.setdefault((trial.candidate.data, trial.candidate.kernel), []).append(trial)
        # Solutions wait in memory until their batch is scored, which limits its size.
        most = max(1, self.resources.memory // 16 // (8 * self.rows * len(self.folds)))
        timed = self.resources.deadline < math.inf
        size = min(most, 1 + _TIMED_BATCH_ROWS // self.rows if timed else _BATCH)
        batch: list[list[Trial]] = []
        for group in map(_in_path_order, groups.values()):
            for start in range(0, len(group), size):
                path = group[start : start + size]
                if batch and sum(map(len, batch)) + len(path) > size:
                    self._run(batch, folds, looseness, most)
                    batch = []
                batch.append(path)
        if batch:
            self._run(batch, folds, looseness, most)

    def _run(self, paths: list[list[Trial]], folds: int, looseness: float, keep: int) -> None:
        jobs = [job for path in paths for job in self._chains(path, folds, looseness)]
        finished, started = [trial for path in paths for trial in path], time.perf_counter()
        fresh, resources = sum(not trial.outcomes for trial in finished), self.resources
        results = self.backend.run([chain for chain, _, _ in jobs], for_solving(resources))
        busy = (time.perf_counter() - started) * min(resources.threads.count, len(jobs))
        self.slowest = max(self.slowest, busy / sum(map(len, results)))
        for (_, k, trials), outcomes in zip(jobs, results, strict=True):
            for trial, outcome in zip(trials, outcomes, strict=True):
                trial.outcomes[k], trial.looseness[k] = outcome, looseness
        for trial in finished:
            trial.scores.clear()
            score = self._score(trial, len(trial.outcomes))
            if len(trial.outcomes) == len(self.folds):
                trial.complete, trial.value = True, score.value
        self._forget(finished, min(keep, _WARM_STARTS))
        resources.progress(fresh)

    def _chains(
        self, path: list[Trial], folds: int, looseness: float
    ) -> Iterable[tuple[Chain, int, list[Trial]]]:
        """For each fold that has work left: a chain, the fold's number, and the chain's trials."""
        nearest: dict[int, list[Trial]] = {}
        # A candidate that needs a quarter of a final fit's budget is not worth waiting for.
        budget = (
            self.settings.max_iter
            if self.settings.max_iter >= 0
            else default_budget(self.rows) // 4
        )
        for k, fold in enumerate(self.folds[:folds]):
            if not (trials := [t for t in path if t.looseness.get(k, math.inf) > looseness]):
                continue
            head = trials[0].candidate
            if id(head) not in nearest:
                near = sorted((_distance(head, t.candidate), i) for i, t in enumerate(self._starts))
                nearest[id(head)] = [self._starts[i] for apart, i in near if apart < _NEAR]
            start = next(filter(None, (_start_from(t, k) for t in nearest[id(head)])), None)
            candidates, tol = (
                [t.candidate for t in trials],
                self.settings.tol * head.precision * head.data.spread,
            )
            yield Chain(candidates, fold, start, looseness, tol, budget), k, trials

    def _forget(self, finished: list[Trial], keep: int) -> None:
        """Keep the coefficients of the best trials only."""
        held = {id(t): t for t in self._starts + finished}.values()
        self._starts = sorted(held, key=lambda trial: trial.merit, reverse=True)
        for trial in self._starts[keep:]:
            for outcome in trial.outcomes.values():
                outcome.beta = None
            if not trial.complete:
                trial.looseness.clear()
        del self._starts[keep:]


def _start_from(trial: Trial, fold: int) -> tuple[Floats, float] | None:
    outcome: Outcome | None = trial.outcomes.get(fold)
    return (
        None if outcome is None or outcome.beta is None else (outcome.beta, trial.candidate.bound)
    )
