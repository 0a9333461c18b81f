"""Comparing variants, each by one cross-validated SVR.

A variant is tried at the C, ε and width that a small Gaussian process proposes for it, and replaces
a plainer one only if it wins clearly.
"""

from collections.abc import Sequence
from dataclasses import replace

from svrtune._utils.arrays import Ints
from svrtune.cv.candidates import Candidate
from svrtune.cv.scoring import Score
from svrtune.learning.descent import Block
from svrtune.learning.one_width import one_width
from svrtune.search.engine import LOOSE
from svrtune.search.interface import Proposal, Search, Variant
from svrtune.search.lessons import on_halves, row_weights
from svrtune.search.space import likeliest
from svrtune.search.trials import best_of

_CLEARLY = 0.7  # standard errors
_MOST_WORSE = 1.1  # times the holder's mean squared error, which Huber's loss could hide
_AROUND_C = 0.1, 1, 10  # times the rule of thumb, for kernels that the process does not serve


def beats(
    challenger: Score, holder: Score, margin: float = _CLEARLY, clusters: Ints | None = None
) -> bool:
    """On Huber's loss, since squared errors would let one or two rows make every choice."""
    if not challenger.value > _MOST_WORSE * holder.value:
        return False
    a, b = challenger.huber(holder), holder.huber(holder)
    if clusters is not None:
        a, b = a.by_cluster(clusters), b.by_cluster(clusters)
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


def _starts(variant: Variant, search: Search) -> tuple[Proposal, list[Candidate]]:
    """The candidates at which to try a variant."""
    proposal = search.propose(variant)
    axes, start, data = proposal.space.widened(), proposal.space.start, proposal.space.start.data
    if not start.kernel.family.of_distance:
        path = {axes["C"].clip(start.C * factor) for factor in _AROUND_C}
        if variant.near is not None:  # which knows the noise better than the rule of thumb
            start = start.moved(
                epsilon=axes["epsilon"].clip(likeliest(data, variant.near)["epsilon"])
            )
        return proposal, [start.moved(C=C) for C in sorted(path)]
    rows = search.shuffled[0][: search.settings.effort.first_block]
    block = Block(data.points.X, data.y / data.spread, row_weights(search.unique))[rows]
    typical = data.geometry(start.kernel).typical
    found = one_width(start.kernel, block, typical, variant.near, search.resources.check)
    start = start.moved(**{k: axes[k].clip(value) for k, value in likeliest(data, found).items()})
    return Proposal(replace(variant, near=found), proposal.space), [start]


def try_out(variants: Sequence[Variant], search: Search) -> list[Proposal]:
    """Each variant at its best start, cross-validated. Those with a lesson come last."""
    plain = [variant for variant in variants if variant.lesson is None]
    found = search.resources.map(lambda variant: _starts(variant, search), plain)
    search.evaluate([start for _, starts in found for start in starts], LOOSE)
    proposals = [p.at(best_of(search.evaluate(starts, LOOSE)).candidate) for p, starts in found]
    search.tried += proposals
    return proposals + [on_halves(variant, search) for variant in variants if variant.lesson]
