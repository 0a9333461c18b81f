"""Which stages run, and on how many rows. A large table is searched on ever larger samples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from svrtune.search.analytic import choose_analytic
from svrtune.search.interface import Proposal, Search, Stage
from svrtune.search.landmarks import choose_landmarks
from svrtune.search.lessons import on_all_rows
from svrtune.search.local_grid import (
    few_fits,
    local_grid,
    polish,
    sparsest_tube,
    step_up,
    wider_tubes,
)
from svrtune.search.settings import Settings
from svrtune.search.stages import (
    auto_start,
    choose_columns,
    choose_kernel,
    choose_target,
    learn_kernel,
    named_start,
)
from svrtune.search.strategies import STRATEGIES, heuristic
from svrtune.search.trends import choose_time, choose_trend

AUTO_STAGES: list[Stage] = [
    choose_columns,
    learn_kernel,
    choose_time,
    choose_target,
    choose_trend,
    on_all_rows,
    choose_analytic,
    choose_kernel,
]
QUICK_STAGES: list[Stage] = [learn_kernel, choose_time, choose_target, choose_trend, on_all_rows]
FIRST_ROWS = 2000  # on which "auto" makes its choices
_NEARLY = 1.5  # a sample that is nearly all rows would save nothing
_GROWTH, _MOST_GROWTH = 4, 6  # from one sample to the next, and to all rows
GRID_ROWS, SEARCH_ROWS = 12_000, 50_000  # the most for whole grids, and for any search
_FALLBACK_ROWS = 500  # take a moment at most


@dataclass(frozen=True)
class Round:
    """Stages that run on one sample. Without a `start`, they go on from the last round's leader."""

    rows: int
    stages: Sequence[Stage]
    start: Callable[[Search], Proposal] | None = None
    all_folds: bool = False  # otherwise, as many as it takes to test enough rows


FALLBACK = Round(_FALLBACK_ROWS, [heuristic], named_start, all_folds=True)


def _score(leader: Proposal, search: Search) -> Proposal:
    return leader.at(search.trial(leader).candidate)


def _either(learnt: Sequence[Stage], plain: Sequence[Stage]) -> Stage:
    def stage(leader: Proposal, search: Search) -> Proposal:
        for each in plain if leader.variant.learnt is None else learnt:
            leader = each(leader, search)
        return leader

    return stage


def rounds(settings: Settings, rows: int) -> list[Round]:
    if settings.search != "auto":
        return [Round(rows, [STRATEGIES[settings.search]], named_start, all_folds=True)]
    sizes = [rows if rows <= _NEARLY * FIRST_ROWS else FIRST_ROWS]
    while (last := sizes[-1]) < rows:
        near_the_end = rows <= _MOST_GROWTH * last or _GROWTH * last > SEARCH_ROWS
        sizes.append(rows if near_the_end else _GROWTH * last)
    thrifty, sparse = settings.effort.thrifty, settings.select == "sparse"
    choices = QUICK_STAGES if thrifty else AUTO_STAGES
    if len(sizes) == 1:
        grids: list[Stage] = [
            _either([few_fits], [partial(local_grid, moves=2)]) if thrifty else local_grid
        ]
        grids += [wider_tubes, polish] if sparse else [] if thrifty else [polish]
        return [Round(rows, [*choices, *grids], auto_start, all_folds=True)]
    found = [
        Round(sizes[0], [*choices, _either([], [local_grid, polish])], auto_start, all_folds=True)
    ]
    for n in (n for n in sizes[1:] if n <= SEARCH_ROWS):
        plain: list[Stage] = [partial(local_grid, moves=2), polish] if n <= GRID_ROWS else [step_up]
        learnt: Stage = _score if thrifty or n > GRID_ROWS else few_fits
        found.append(Round(n, [_either([learnt], plain)]))
    if rows > SEARCH_ROWS and not sparse:
        found[-1] = replace(found[-1], stages=[*found[-1].stages, choose_landmarks])
    if sparse:  # the rule needs every fold, for its standard error
        found.append(Round(found[-1].rows, [sparsest_tube], all_folds=True))
    return [*found, Round(rows, [_score])] if rows > SEARCH_ROWS else found
