"""A scale for each column: learnt by the process, and judged on rows it was not learnt from."""

import math
from dataclasses import replace

import numpy as np

from svrtune._utils.arrays import Ints, snapped
from svrtune.cv.scoring import Score
from svrtune.search.gaussian_process import Proposal
from svrtune.search.variants import Contest, Entry, Option
from svrtune.transforms.columns import blended
from svrtune.transforms.moments import column_moments
from svrtune.transforms.steps import FeatureTransform


class Scales:
    """Each half of the rows proposes scales, and `score` judges them on the other rows.

    With `log`, each skewed column is also moved some of the way toward its logarithm.
    """

    def __init__(self, contest: Contest, base: Entry, log: FeatureTransform | None) -> None:
        self.contest, self.option, self.log = contest, base.option, log
        self.view = base.trial.candidate.view
        Z = self.view.data.points.X
        self.live = np.flatnonzero(Z.any(axis=0))
        self.Z, self.logs = np.clip(Z[:, self.live], -1e3, 1e3), None
        if log is not None and log.bend is not None:
            L = snapped(log(contest.unique.X))
            self.logs = np.where(
                log.bend[self.live] > 0, (L - np.median(L, axis=0))[:, self.live], self.Z
            )
        near = base.option.near
        assert near is not None
        self.found = contest.workers.map(lambda rows: self._learn(rows, near, 15), contest.halves)
        first, second = (e.score for e in contest.enter([self._option(f) for f in self.found]))
        tested = np.concatenate([fold.test for fold in contest.engine.folds])
        parts = np.select(
            [np.isin(tested, contest.halves[1]), np.isin(tested, contest.halves[0])],
            [first.parts, second.parts],
            (first.parts + second.parts) / 2,
        )
        self.score = Score.pooled(parts, first.weights)

    def _learn(self, rows: Ints, near: Proposal, steps: int) -> Proposal:
        process = self.contest.process(self.view, self.option.kernel, rows)
        return process.many_widths(self.Z, self.logs, near, steps)

    def _option(self, found: Proposal) -> Option:
        scales, shares = np.zeros((2, self.view.data.points.X.shape[1]))
        scales[self.live], shares[self.live] = found.scales, found.shares
        shape, option = self.option.transform, self.option
        if self.log is not None:
            shape = blended(shape, self.log, shares)
            option = (
                option.but("columns", "skewed ones on a log-like scale") if shares.any() else option
            )
        # The total variance is kept, so that a gamma that the user gave keeps its meaning.
        unique, rows = self.contest.unique, self.contest.rows
        variance = column_moments(shape(unique.X[rows]), unique.weight[rows])[2] ** 2
        size = math.sqrt(variance @ scales**2 / (variance.sum() or 1)) or 1.0
        size = float(np.float32(size))
        near = Proposal(found.gamma * size**2, found.ratio, found.noise)
        option = replace(option, transform=shape.stretched(scales / size), near=near)
        return option.but("scales", "a learnt scale for each")

    def from_all_rows(self) -> Entry:
        a, b = self.found
        assert a.scales is not None and a.shares is not None
        assert b.scales is not None and b.shares is not None
        gamma, ratio = math.sqrt(a.gamma * b.gamma), math.sqrt(a.ratio * b.ratio)
        mean = Proposal(
            gamma, ratio, a.noise, np.sqrt(a.scales * b.scales), (a.shares + b.shares) / 2
        )
        (entry,) = self.contest.enter([self._option(self._learn(self.contest.rows, mean, 8))])
        unseen, seen = (np.sqrt(-score.parts).mean() for score in (self.score, entry.score))
        optimism = min(max(1.0, unseen / (seen or 1)), 3.0)
        return replace(entry, option=replace(entry.option, optimism=optimism))
