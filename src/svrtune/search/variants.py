"""Comparing ways to present a table, each by one cross-validated SVR.

An option enters at the C, ε and width that a small Gaussian process proposes for it, and replaces
a plainer one only if it wins clearly.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from svrtune._utils.arrays import Ints
from svrtune.cv.candidates import Candidate, PreparedData, Trial, best_of
from svrtune.cv.engine import LOOSE, Engine
from svrtune.cv.scoring import PooledError, Score
from svrtune.kernels.table import DISTANCE_KERNELS, Kernel
from svrtune.search.gaussian_process import GaussianProcess, Proposal
from svrtune.search.local_grid import widened
from svrtune.search.settings import Settings
from svrtune.search.space import Space, space_for
from svrtune.transforms.steps import FeatureTransform
from svrtune.transforms.target import TargetTransform

LEAST_ROWS = 20  # with fewer, nothing can win clearly
_BLOCK = 250  # the most rows in one process: two small ones teach as much as a large one, sooner
_HALF = 400  # the most rows that one proposal of scales is learnt from
_CLEARLY = 0.7  # standard errors


@dataclass(frozen=True)
class Option:
    transform: FeatureTransform
    target: TargetTransform
    kernel: str
    words: dict[str, str] = field(default_factory=dict)  # by topic, for the summary
    near: Proposal | None = None  # where to start looking
    optimism: float = 1.0  # errors on rows that its scales never saw, over those on rows they did

    def but(self, topic: str, words: str) -> "Option":
        return replace(self, words={**self.words, topic: words})


@dataclass(frozen=True)
class Entry:
    """An option with its first trial, and that trial's squared errors."""

    option: Option
    space: Space
    trial: Trial
    score: Score


def beats(challenger: Score, holder: Score, margin: float = _CLEARLY) -> bool:
    """On Huber's loss, since squared errors would let one or two rows make every choice."""
    if not challenger.value > 1.1 * holder.value:  # but it may not be far worse on those rows
        return False
    a, b = challenger.tamed(holder), holder.tamed(holder)
    return a.value - b.value > margin * a.standard_error(b)


def winner(entries: Sequence[Entry]) -> Entry:
    """The best of those that clearly beat the first, or else the first."""
    clear = [e for e in entries[1:] if e.trial.converged and beats(e.score, entries[0].score)]
    return functools.reduce(
        lambda a, b: b if beats(b.score, a.score, 0) else a, clear or entries[:1]
    )


class Contest:
    def __init__(self, engine: Engine, units: Ints, settings: Settings) -> None:
        """`units` labels the rows of the sample that must stay together."""
        self.engine, self.settings = engine, settings
        self.unique, self.workers = engine.unique, engine.workers
        self._errors = PooledError(engine.unique, engine.folds)
        self._views: dict[tuple[int, TargetTransform, bool], PreparedData] = {}
        random = np.random.default_rng(settings.seed)
        order = random.permutation(len(self.unique))
        labels = np.unique(units, return_inverse=True)[1]
        side = (random.permutation(labels.max() + 1) % 2)[labels]
        self.halves = [order[side[order] == k][:_HALF] for k in (0, 1)]
        self.rows = order[: 2 * _HALF]

    def _view(self, option: Option) -> PreparedData:
        kernel = Kernel(option.kernel)
        key = id(option.transform), option.target, kernel.ignores_offset
        if key not in self._views:
            self._views[key] = self.engine.view(option.transform, option.target, kernel)
        return self._views[key]

    def process(self, view: PreparedData, kernel: str, rows: Ints) -> GaussianProcess:
        y = view.data.y / view.data.spread
        weight = np.clip(self.unique.weight / self.unique.weight.mean(), 1e-6, 10)
        blocks = np.array_split(rows, math.ceil(len(rows) / _BLOCK))
        return GaussianProcess(y, weight, blocks, kernel, self.workers.check)

    def _propose(self, option: Option) -> tuple[Option, Space, list[Candidate]]:
        s, view = self.settings, self._view(option)
        space = space_for(view, Kernel(option.kernel, 1.0, s.coef0, s.degree), self.unique, s.given)
        axes, start = widened(space).axes, space.start
        if option.kernel not in DISTANCE_KERNELS:
            path = {axes["C"].clip(start.C * factor) for factor in (0.1, 1, 10)}
            if option.near is not None:  # which knows the noise better than the rule of thumb
                start = start.moved(
                    epsilon=axes["epsilon"].clip(0.4 * option.near.noise * view.data.spread)
                )
            return option, space, [start.moved(C=C) for C in sorted(path)]
        if len(self.unique) < LEAST_ROWS:
            return option, space, [start]
        process = self.process(view, option.kernel, self.rows[:_BLOCK])
        found = process.one_width(view.data.points.X, view.shape.typical, option.near)
        noise = found.noise * view.data.spread
        # The process gives a typical row the coefficient noise/ratio; C is the SVR's limit on that.
        C = 0.6 * noise / found.ratio / self.unique.unit
        values = {"C": C, "epsilon": 0.4 * noise, "gamma": found.gamma}
        start = start.moved(**{name: axes[name].clip(value) for name, value in values.items()})
        return replace(option, near=found), space, [start]

    def enter(self, options: Sequence[Option]) -> list[Entry]:
        proposals = self.workers.map(self._propose, options)
        self.engine.evaluate([c for _, _, starts in proposals for c in starts], LOOSE)
        entries = []
        for option, space, starts in proposals:
            trial = best_of(self.engine.evaluate(starts, LOOSE))
            score = self._errors.of(self.engine.predictions(trial, len(self.engine.folds)))
            entries.append(Entry(option, replace(space, start=trial.candidate), trial, score))
        return entries
