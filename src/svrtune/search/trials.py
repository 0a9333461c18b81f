"""What a search has learnt about each candidate, and which is the best."""

import math
from dataclasses import dataclass, field

import numpy as np

from svrtune.backends.chain import Outcome
from svrtune.cv.candidates import Candidate
from svrtune.cv.scoring import Score


@dataclass(eq=False)
class Trial:
    candidate: Candidate
    level: int  # of the search, when it was first proposed
    outcomes: dict[int, Outcome] = field(default_factory=dict)
    looseness: dict[int, float] = field(default_factory=dict)
    scores: dict[int, Score] = field(default_factory=dict)  # by the number of leading folds
    value: float = math.nan  # the score on all folds; an estimate if it was dropped early
    complete: bool = False

    @property
    def score(self) -> Score:
        return self.scores[max(self.scores)]

    @property
    def converged(self) -> bool:
        return all(outcome.converged for outcome in self.outcomes.values())

    @property
    def n_support(self) -> float:
        if (landmarks := self.candidate.data.landmarks) is not None:
            return len(landmarks)
        return sum(outcome.n_support for outcome in self.outcomes.values()) / len(self.outcomes)

    @property
    def merit(self) -> tuple[bool, bool, bool, float]:
        """Sorts trials from worst to best: NaN and unconverged ones win only among their kind."""
        valid = not math.isnan(self.value)
        return self.complete, valid, self.converged, self.value if valid else -math.inf


def best_of(trials: list[Trial]) -> Trial:
    return max(trials, key=lambda trial: trial.merit)


def sparsest_of(trials: list[Trial]) -> Trial:
    """The fewest support vectors within one standard error, across folds, of the best score."""
    best = best_of(trials)
    folds = best.score.per_fold
    usable = len(folds) > 1 and np.isfinite(folds).all()
    error = folds.std(ddof=1) / math.sqrt(len(folds)) if usable else 0.0
    close = [t for t in trials if t.merit[:3] == best.merit[:3] and t.value >= best.value - error]
    return min(close or [best], key=lambda trial: (trial.n_support, -trial.value))
