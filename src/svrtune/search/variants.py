"""Comparing variants, each by one cross-validated SVR.

A variant is tried at the C, ε and width that a small Gaussian process proposes for it, and replaces
a plainer one only if it wins clearly.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from svrtune._utils.arrays import Ints
from svrtune.cv.candidates import Candidate
from svrtune.cv.scoring import Score
from svrtune.search.engine import LOOSE
from svrtune.search.gaussian_process import GaussianProcess
from svrtune.search.interface import Proposal, Search, Variant
from svrtune.search.trials import best_of

LEAST_ROWS = 20  # with fewer, nothing can win clearly
_BLOCK = 250  # the most rows in one process: two small ones teach as much as a large one, sooner
_CLEARLY = 0.7  # standard errors
_MOST_WORSE = 1.1  # times the holder's mean squared error, which Huber's loss could hide
_EPSILON, _BOUND = 0.4, 0.6  # of the process's noise, and of the coefficient of its typical row
_AROUND_C = 0.1, 1, 10  # times the rule of thumb, for kernels that the process does not serve
_WEIGHTS = 1e-6, 10  # the process divides the noise by a row's weight, so that must be moderate


def beats(challenger: Score, holder: Score, margin: float = _CLEARLY) -> bool:
    """On Huber's loss, since squared errors would let one or two rows make every choice."""
    if not challenger.value > _MOST_WORSE * holder.value:
        return False
    a, b = challenger.huber(holder), holder.huber(holder)
    return a.value - b.value > margin * a.standard_error(b)


def winner(proposals: Sequence[Proposal], search: Search) -> Proposal:
    """The best of those that clearly beat the first, or else the first."""
    best, holder = None, search.errors(proposals[0])
    for proposal in proposals[1:]:
        errors = search.errors(proposal)
        clear = search.trial(proposal).converged and beats(errors, holder)
        if clear and (best is None or beats(errors, search.errors(best), 0)):
            best = proposal
    return best or proposals[0]


def process_for(start: Candidate, rows: Ints, search: Search) -> GaussianProcess:
    weight = np.clip(search.unique.weight / search.unique.weight.mean(), *_WEIGHTS)
    y, blocks = (
        start.data.y / start.data.spread,
        np.array_split(rows, math.ceil(len(rows) / _BLOCK)),
    )
    return GaussianProcess(y, weight, blocks, start.kernel, search.resources.check)


def _starts(variant: Variant, search: Search) -> tuple[Proposal, list[Candidate]]:
    """The candidates at which to try a variant."""
    proposal = search.propose(variant)
    axes, start, data = proposal.space.widened(), proposal.space.start, proposal.space.start.data
    if not start.kernel.family.of_distance:
        path = {axes["C"].clip(start.C * factor) for factor in _AROUND_C}
        if variant.near is not None:  # which knows the noise better than the rule of thumb
            start = start.moved(
                epsilon=axes["epsilon"].clip(_EPSILON * variant.near.noise * data.spread)
            )
        return proposal, [start.moved(C=C) for C in sorted(path)]
    if len(search.unique) < LEAST_ROWS:
        return proposal, [start]
    process = process_for(start, search.shuffled[0][:_BLOCK], search)
    found = process.one_width(data.points.X, data.geometry.typical, variant.near)
    noise = found.noise * data.spread
    values = {
        "C": _BOUND * noise / found.ratio / data.unit,
        "epsilon": _EPSILON * noise,
        "gamma": found.gamma,
    }
    start = start.moved(**{name: axes[name].clip(value) for name, value in values.items()})
    return Proposal(replace(variant, near=found), proposal.space), [start]


def try_out(variants: Sequence[Variant], search: Search) -> list[Proposal]:
    """Each variant at its best start, cross-validated."""
    found = search.resources.map(lambda variant: _starts(variant, search), variants)
    search.evaluate([start for _, starts in found for start in starts], LOOSE)
    proposals = [p.at(best_of(search.evaluate(starts, LOOSE)).candidate) for p, starts in found]
    search.tried += proposals
    return proposals
