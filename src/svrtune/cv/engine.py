"""Evaluates candidates by cross-validation: the one path behind every search."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from svrtune._utils.arrays import Floats, Ints
from svrtune._utils.resources import Workers
from svrtune.backends.chain import Backend, Chain, Outcome
from svrtune.cv.candidates import Candidate, PreparedData, Trial, best_of, view_of
from svrtune.cv.folds import Fold
from svrtune.cv.rows import UniqueRows
from svrtune.cv.scoring import Score, Scorer
from svrtune.kernels.table import Kernel
from svrtune.model.predictor import Term
from svrtune.solver.solve import default_budget
from svrtune.transforms.steps import FeatureTransform
from svrtune.transforms.target import TargetTransform

# Tolerances, as shares of the held-out error. The tight one keeps losses within 1% of exact.
TIGHT, LOOSE = 0.02, 0.1
_NEAR = 4.0  # from further away, a warm start is no faster than a cold one
_HOPELESS = 2.0  # standard errors behind the leader, after the first folds


@dataclass(frozen=True)
class Effort:
    tol: float
    max_iter: int
    max_support: int | None
    memory: int  # of which a sixteenth keeps solutions as warm starts
    report: Callable[[int], None]  # told how many candidates have just been finished


def _snake(trials: list[Trial]) -> list[Trial]:
    """Rising C, with ε stepping back and forth, so that neighbours follow each other."""
    turn = {C: i % 2 for i, C in enumerate(sorted({t.candidate.C for t in trials}))}
    return sorted(
        trials, key=lambda t: (t.candidate.C, t.candidate.epsilon * (2 * turn[t.candidate.C] - 1))
    )


def _distance(a: Candidate, b: Candidate) -> float:
    """How poor a start the solution of `b` is for `a`."""
    apart = abs(math.log(a.C / b.C)) + 2 * abs(math.log(a.kernel.gamma / b.kernel.gamma))
    apart += abs(a.epsilon - b.epsilon) / (a.epsilon + b.epsilon + 1e-300)
    return apart + 1.5 * (a.view is not b.view or a.kernel.name != b.kernel.name)


class Engine:
    def __init__(
        self,
        unique: UniqueRows,
        folds: list[Fold],
        scorer: Scorer,
        backend: Backend,
        workers: Workers,
        effort: Effort,
    ) -> None:
        self.unique, self.folds, self.scorer = unique, folds, scorer
        self.backend, self.workers, self.effort = backend, workers, effort
        self.slowest = 0.0  # one thread's seconds per fit, in the slowest batch
        self.level = 0  # strategies raise it as they close in
        self._trials: dict[tuple[object, ...], Trial] = {}
        self._starts: list[Trial] = []  # those that still hold their coefficients

    def view(
        self, transform: FeatureTransform, target: TargetTransform, kernel: Kernel
    ) -> PreparedData:
        return view_of(self.unique, self.folds, transform, target, kernel, self.effort.max_support)

    def trials(self, like: Candidate | None = None) -> list[Trial]:
        """Those with a score; if `like` is given, only those on its view and kind of kernel."""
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
        heat = math.ceil(0.4 * len(self.folds))
        if not self.scorer.per_row or sum(len(f.test) for f in self.folds[:heat]) < 40:
            heat = len(self.folds)
        self._advance(trials, heat, looseness)
        early = [self._score(trial, heat) for trial in trials]
        leader = max(early, key=lambda score: score.value)
        hopeful = [
            trial
            for trial, score in zip(trials, early, strict=True)
            if trial.complete
            or not score.value < leader.value - _HOPELESS * score.standard_error(leader)
        ]
        self._advance(hopeful, len(self.folds), looseness)
        pacer = best_of([t for t in hopeful if self._score(t, heat) is leader] or hopeful)
        for trial, score in zip(trials, early, strict=True):
            if not trial.complete:
                behind = score.value / (self._score(pacer, heat).value or -1e-300)
                trial.value = pacer.value * max(behind, 1 + 1e-9)
        return trials

    def predictions(self, trial: Trial, folds: int) -> Floats:
        """Held-out predictions on the first `folds` folds, in the user's units."""
        view = trial.candidate.view
        scaled = np.concatenate([trial.outcomes[k].predicted for k in range(folds)])
        return view.target.restore(scaled + view.offset)

    def _trial(self, candidate: Candidate) -> Trial:
        return self._trials.setdefault(candidate.key, Trial(candidate, self.level))

    def _score(self, trial: Trial, folds: int) -> Score:
        def model(k: int) -> tuple[Term, Ints]:
            outcome = trial.outcomes[k]
            assert outcome.beta is not None
            view, kernel = trial.candidate.view, trial.candidate.kernel
            coef = view.coefficients(kernel, outcome.beta, self.effort.memory)
            regressor, support = view.regressor(kernel, coef, outcome.intercept)
            return regressor, self.unique.first[support]

        if folds not in trial.scores:
            trial.scores[folds] = self.scorer(self.predictions(trial, folds), folds, model)
        return trial.scores[folds]

    def _advance(self, trials: Sequence[Trial], folds: int, looseness: float) -> None:
        groups: dict[tuple[PreparedData, Kernel], list[Trial]] = {}
        for trial in {id(t): t for t in trials}.values():
            if any(trial.looseness.get(k, math.inf) > looseness for k in range(folds)):
                groups.setdefault((trial.candidate.view, trial.candidate.kernel), []).append(trial)
        # Solutions wait in memory until their batch is scored, which limits its size.
        most = max(1, self.effort.memory // 16 // (8 * len(self.unique) * len(self.folds)))
        # The deadline loses the batch in progress, so under one the batches are small.
        size = min(
            most, 256 if self.workers.deadline == math.inf else 1 + 10_000 // len(self.unique)
        )
        batch: list[list[Trial]] = []
        for group in map(_snake, groups.values()):
            for first in range(0, len(group), size):
                path = group[first : first + size]
                if batch and sum(map(len, batch)) + len(path) > size:
                    self._run(batch, folds, looseness, most)
                    batch = []
                batch.append(path)
        if batch:
            self._run(batch, folds, looseness, most)

    def _run(self, paths: list[list[Trial]], folds: int, looseness: float, keep: int) -> None:
        jobs = [job for path in paths for job in self._chains(path, folds, looseness)]
        fresh = sum(not trial.outcomes for path in paths for trial in path)
        started = time.perf_counter()
        results = self.backend.run([chain for chain, _ in jobs], self.workers)
        busy = (time.perf_counter() - started) * min(self.workers.count, len(jobs))
        self.slowest = max(self.slowest, busy / sum(map(len, results)))
        for (chain, trials), outcomes in zip(jobs, results, strict=True):
            for trial, outcome in zip(trials, outcomes, strict=True):
                trial.outcomes[chain.fold], trial.looseness[chain.fold] = outcome, looseness
        finished = [trial for path in paths for trial in path]
        for trial in finished:
            trial.scores.clear()
            score = self._score(trial, len(trial.outcomes))
            if len(trial.outcomes) == len(self.folds):
                trial.complete, trial.value = True, score.value
        self._forget(finished, min(keep, 64))
        self.effort.report(fresh)

    def _chains(
        self, path: list[Trial], folds: int, looseness: float
    ) -> Iterable[tuple[Chain, list[Trial]]]:
        nearest: dict[int, list[Trial]] = {}
        # A candidate that needs this many iterations is not worth waiting for.
        budget = (
            self.effort.max_iter
            if self.effort.max_iter >= 0
            else default_budget(len(self.unique)) // 4
        )
        for k in range(folds):
            trials = [t for t in path if t.looseness.get(k, math.inf) > looseness]
            if not trials:
                continue
            head = trials[0].candidate
            if id(head) not in nearest:
                near = sorted((_distance(head, t.candidate), i) for i, t in enumerate(self._starts))
                nearest[id(head)] = [self._starts[i] for apart, i in near if apart < _NEAR]
            start = next(filter(None, (_start_from(t, k) for t in nearest[id(head)])), None)
            steps = [(self.unique.penalty(t.candidate.C), t.candidate.epsilon) for t in trials]
            start = start and (start[0], self.unique.penalty(start[1]))
            data = head.view.data
            tol = self.effort.tol * data.spread
            yield Chain(data, head.kernel, k, steps, start, looseness, tol, budget), trials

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
    return None if outcome is None or outcome.beta is None else (outcome.beta, trial.candidate.C)
