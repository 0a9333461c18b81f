"""The named searches. Each proposes candidates to `evaluate` and reads their scores."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence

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


STRATEGIES = {"nested": nested, "grid": grid}
