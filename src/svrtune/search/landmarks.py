"""A stage for very large tables, whose function is often much simpler than their rows are many."""

from dataclasses import replace

from svrtune.search.interface import Proposal, Search
from svrtune.solver.landmarks import AMPLE_BYTES

_COUNTS = 400, 900
_AS_GOOD, _HOPELESS = 1.006, 1.1  # mean squared errors, over that of the exact fit
_GROWTH_POWER = 0.2  # more rows can tell finer things apart


def choose_landmarks(leader: Proposal, search: Search) -> Proposal:
    """The whole table gets landmarks if, on this sample, they do as well as an exact fit."""
    if search.settings.max_support_vectors or leader.space.start.kernel.is_linear:
        return leader
    exact = search.squared(search.predictions(leader)).value
    for count in _COUNTS:
        final = round(count * (len(search.whole) / len(search.unique)) ** _GROWTH_POWER)
        if AMPLE_BYTES * final**2 > search.resources.memory:
            break
        data = search.propose(replace(leader.variant, landmarks=count)).space.start.data
        proposal = leader.at(replace(leader.space.start, data=data))
        found = search.squared(search.predictions(proposal)).value  # scores are negative
        if found >= _AS_GOOD * exact:
            return replace(proposal, variant=replace(leader.variant, landmarks=final))
        if found < _HOPELESS * exact:
            break
    return leader
