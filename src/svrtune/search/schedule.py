"""Which stages run, and on how many rows. A large table is searched on ever larger samples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from svrtune.search.interface import Proposal, Search, Stage
from svrtune.search.local_grid import local_grid, polish, sparsest_tube, step_up, wider_tubes
from svrtune.search.settings import Settings
from svrtune.search.stages import AUTO_STAGES, auto_start, named_start
from svrtune.search.strategies import STRATEGIES, heuristic
from svrtune.search.variants import LEAST_ROWS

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


def rounds(settings: Settings, rows: int) -> list[Round]:
    if settings.search != "auto":
        return [Round(rows, [STRATEGIES[settings.search]], named_start, all_folds=True)]
    sizes, sparse = (
        [rows if rows <= _NEARLY * FIRST_ROWS else FIRST_ROWS],
        settings.select == "sparse",
    )
    while (last := sizes[-1]) < rows:
        near_the_end = rows <= _MOST_GROWTH * last or _GROWTH * last > SEARCH_ROWS
        sizes.append(rows if near_the_end else _GROWTH * last)
    stages = [*(AUTO_STAGES if rows >= LEAST_ROWS else ()), local_grid]
    stages += [wider_tubes, polish] if sparse and len(sizes) == 1 else [polish]
    found = [Round(sizes[0], stages, auto_start, all_folds=True)]
    short: list[Stage] = [partial(local_grid, moves=2), polish]
    found += [
        Round(n, short if n <= GRID_ROWS else [step_up]) for n in sizes[1:] if n <= SEARCH_ROWS
    ]
    if sparse and len(found) > 1:  # the rule needs every fold, for its standard error
        found.append(Round(found[-1].rows, [sparsest_tube], all_folds=True))
    return [*found, Round(rows, [_score])] if rows > SEARCH_ROWS else found
