"""The named searches. Each is one stage."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from svrtune.search.interface import Proposal, Search, Stage
from svrtune.search.space import product
from svrtune.search.trials import best_of

_REFINEMENT = 5  # a nested grid's step, over the next one's


def _best(leader: Proposal, search: Search, values: Mapping[str, Sequence[float]]) -> Proposal:
    """Score a grid around the leader. The best of all candidates so far leads."""
    search.evaluate(product(leader.space.start, values))
    return leader.at(best_of(search.trials()).candidate)


def grid(leader: Proposal, search: Search) -> Proposal:
    size, axes = search.settings.grid_size, leader.space.axes
    return _best(leader, search, {k: axis.listed or axis.grid(size) for k, axis in axes.items()})


def nested(leader: Proposal, search: Search) -> Proposal:
    """Popov and Sautin's search: each grid has a fifth of the last one's step, around its best."""
    size, axes = search.settings.grid_size, leader.space.axes
    leader = _best(leader, search, {k: axis.grid(size) for k, axis in axes.items()})
    for level in range(1, search.settings.levels):
        search.next_level()
        steps = {k: axis.extent / (size - 1) / _REFINEMENT**level for k, axis in axes.items()}
        at = leader.space.start.params
        leader = _best(leader, search, {k: axes[k].around(at[k], steps[k], size) for k in axes})
    return leader


def heuristic(leader: Proposal, search: Search) -> Proposal:
    return _best(leader, search, {})


def sequential(leader: Proposal, search: Search) -> Proposal:
    """One parameter at a time, on four times `grid_size` points, the others held at their best."""
    axes, size = leader.space.axes, 4 * search.settings.grid_size
    names = [k for k in ("gamma", "C", "epsilon") if k in axes and not axes[k].fixed]
    for name in names or ["C"]:
        leader = _best(leader, search, {name: axes[name].grid(size)})
        search.next_level()
    return leader


def around_heuristic(leader: Proposal, search: Search) -> Proposal:
    """One grid centred on the rule of thumb, with half the step of the outer nested grid."""
    size, values = search.settings.grid_size, {}
    for name, axis in leader.space.axes.items():
        step = axis.extent / (size - 1) / 2
        # Only a range that the user gave may push the grid off its centre.
        bounds = axis if axis.listed else replace(axis, low=axis.low / 1e9, high=axis.high * 1e9)
        values[name] = bounds.around(axis.start, step, size)
    return _best(leader, search, values)


STRATEGIES: dict[str, Stage] = {
    f.__name__: f for f in (nested, grid, heuristic, sequential, around_heuristic)
}
