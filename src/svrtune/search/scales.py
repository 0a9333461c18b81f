"""A scale for each column: learnt by a Gaussian process, and judged on rows that it never saw."""

import math
from dataclasses import replace

import numpy as np

from svrtune._utils.arrays import Ints, is_sparse, snapped
from svrtune.cv.scoring import Score
from svrtune.model.records import Choices
from svrtune.search.gaussian_process import Hyperparameters
from svrtune.search.interface import Proposal, Search, Variant
from svrtune.search.variants import beats, process_for, try_out
from svrtune.transforms.columns import blended
from svrtune.transforms.moments import column_moments
from svrtune.transforms.steps import ScaleColumns

MOST_SCALES = 2000
_HALF_ROWS = 5, 400  # the least and the most that one half's scales are learnt from
_HALF_STEPS, _FINAL_STEPS = 15, 8  # of L-BFGS; the last run starts from the halves' mean
_WILD = 1e3  # deviations; a typing error must not overflow the process
_MOST_OPTIMISM = 3.0


class _Scales:
    """Each half of the rows proposes scales, and `errors` judges them on the other rows.

    With `log`, each skewed column is also moved some of the way toward its logarithm.
    """

    def __init__(
        self, search: Search, base: Proposal, halves: list[Ints], log: ScaleColumns | None
    ) -> None:
        self.search, self.log = search, log
        self.variant, self.start = base.variant, base.space.start
        self.rows, Z = search.shuffled[0][: 2 * _HALF_ROWS[1]], self.start.data.points.X
        self.live = np.flatnonzero(Z.any(axis=0))
        self.Z, self.logs = np.clip(Z[:, self.live], -_WILD, _WILD), None
        if log is not None and log.bend is not None:
            L = snapped(log(search.unique.X))
            self.logs = np.where(
                log.bend[self.live] > 0, (L - np.median(L, axis=0))[:, self.live], self.Z
            )
        near = base.variant.near
        assert near is not None
        self.found = search.resources.map(lambda rows: self._learn(rows, near, _HALF_STEPS), halves)
        first, second = map(search.errors, try_out(list(map(self._variant, self.found)), search))
        seen_by = [np.isin(search.tested, half) for half in halves]
        parts = np.select(
            seen_by[::-1], [first.parts, second.parts], (first.parts + second.parts) / 2
        )
        self.errors = Score.pooled(parts, first.weights)

    def _learn(self, rows: Ints, near: Hyperparameters, steps: int) -> Hyperparameters:
        return process_for(self.start, rows, self.search).many_widths(
            self.Z, self.logs, near, steps
        )

    def _variant(self, found: Hyperparameters) -> Variant:
        scales, shares = np.zeros((2, self.start.data.points.X.shape[1]))
        scales[self.live], shares[self.live] = found.scales, found.shares
        transform, variant, unique = self.variant.transform, self.variant, self.search.unique
        if self.log is not None:
            transform = transform.with_scaling(blended(transform.scaling, self.log, shares))
            variant = variant.but(columns="log") if shares.any() else variant
        # The total variance is kept, so that a gamma that the user gave keeps its meaning.
        variance = column_moments(transform(unique.X[self.rows]), unique.weight[self.rows])[2] ** 2
        size = float(np.float32(math.sqrt(variance @ scales**2 / (variance.sum() or 1)) or 1.0))
        near = Hyperparameters(found.gamma * size**2, found.ratio, found.noise)
        variant = replace(variant, transform=transform.stretched(scales / size), near=near)
        return variant.but(learnt_scales=True)

    def from_all_rows(self) -> Proposal:
        a, b = self.found
        assert a.scales is not None and a.shares is not None
        assert b.scales is not None and b.shares is not None
        gamma, ratio = math.sqrt(a.gamma * b.gamma), math.sqrt(a.ratio * b.ratio)
        mean = Hyperparameters(
            gamma, ratio, a.noise, np.sqrt(a.scales * b.scales), (a.shares + b.shares) / 2
        )
        (final,) = try_out([self._variant(self._learn(self.rows, mean, _FINAL_STEPS))], self.search)
        unseen, seen = (np.sqrt(-s.parts).mean() for s in (self.errors, self.search.errors(final)))
        optimism = min(max(1.0, unseen / (seen or 1)), _MOST_OPTIMISM)
        return Proposal(replace(final.variant, optimism=optimism), final.space)


def learn_scales(leader: Proposal, search: Search) -> Proposal:
    """For the plain columns, and for principal components if those did better."""
    plain, (order, side) = search.tried[0], search.shuffled
    halves = [order[side == k][: _HALF_ROWS[1]] for k in (0, 1)]
    columns = np.count_nonzero(plain.variant.transform.scaling.factor)
    possible = search.settings.scale and plain.variant.near and not is_sparse(search.unique.X)
    if not possible or not 1 < columns <= MOST_SCALES or min(map(len, halves)) < _HALF_ROWS[0]:
        return leader
    logs = [
        p.variant.transform.scaling for p in search.tried if p.variant.choices == Choices("log")
    ]
    turned = [p for p in search.tried if p.variant.choices and p.variant.choices.components]
    best = max([plain, *turned], key=lambda proposal: search.errors(proposal).value)
    learnt = [_Scales(search, plain, halves, next(iter(logs), None))]
    learnt += [] if best is plain else [_Scales(search, best, halves, None)]
    scales = max(learnt, key=lambda each: each.errors.value)
    clear = beats(scales.errors, search.errors(plain)) and beats(
        scales.errors, search.errors(leader), 0
    )
    return scales.from_all_rows() if clear else leader
