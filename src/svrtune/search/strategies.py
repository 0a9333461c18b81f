"""The named searches. Each proposes candidates to `evaluate` and reads their scores."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from svrtune.cv.candidates import Candidate, Trial, best_of
from svrtune.search.settings import Settings
from svrtune.search.space import Space

# Takes the candidates of one level of the search, and that level's number.
Evaluate = Callable[[Iterable[Candidate], int], list[Trial]]


def product(base: Candidate, values: Mapping[str, Sequence[float]]) -> list[Candidate]:
    combinations = itertools.product(*values.values())
    return [base.moved(**dict(zip(values, point, strict=True))) for point in combinations]


def grid(space: Space, evaluate: Evaluate, settings: Settings) -> None:
    size = settings.grid_size
    evaluate(product(space.start, {k: a.listed or a.grid(size) for k, a in space.axes.items()}), 0)


def nested(space: Space, evaluate: Evaluate, settings: Settings) -> None:
    """Popov and Sautin's search: each grid has a fifth of the last one's step, around its best."""
    size, axes = settings.grid_size, space.axes
    trials = evaluate(product(space.start, {k: axis.grid(size) for k, axis in axes.items()}), 0)
    for level in range(1, settings.levels):
        best = best_of(trials).candidate
        values = {
            k: axis.around(best.params[k], axis.extent / (size - 1) / 5**level, size)
            for k, axis in axes.items()
        }
        trials += evaluate(product(best, values), level)


def heuristic(space: Space, evaluate: Evaluate, settings: Settings) -> None:
    evaluate([space.start], 0)


def sequential(space: Space, evaluate: Evaluate, settings: Settings) -> None:
    """One parameter at a time, on four times `grid_size` points, the others held at their best."""
    best = space.start
    names = [k for k in ("gamma", "C", "epsilon") if k in space.axes and not space.axes[k].fixed]
    trials = [] if names else evaluate([best], 0)
    for level, name in enumerate(names):
        trials += evaluate(
            product(best, {name: space.axes[name].grid(4 * settings.grid_size)}), level
        )
        best = best_of(trials).candidate


def around_heuristic(space: Space, evaluate: Evaluate, settings: Settings) -> None:
    """One grid centred on the rule of thumb, with half the step of the outer nested grid."""
    size, values = settings.grid_size, {}
    for name, axis in space.axes.items():
        step = axis.extent / (size - 1) / 2
        # Only a range that the user gave may push the grid off its centre.
        bounds = axis if axis.listed else replace(axis, low=axis.low / 1e9, high=axis.high * 1e9)
        values[name] = bounds.around(axis.start, step, size)
    evaluate(product(space.start, values), 0)


STRATEGIES = {f.__name__: f for f in (nested, grid, heuristic, sequential, around_heuristic)}
