"""Stages that tune C, ε and gamma on small grids, each centred on the best candidate so far."""

import math

from svrtune.cv.candidates import Candidate
from svrtune.search.interface import Proposal, Search
from svrtune.search.space import Axis, product
from svrtune.search.trials import Trial, best_of, sparsest_of

_STEPS = {"C": 4.0, "gamma": 3.0}  # ratios between neighbours on the outer grid
_LEARNT_STEPS = {"C": 3.0, "epsilon": 2.0}
_STIFF, _CHEAP_ROWS = 1e5, 500  # C over ε; and rows, below which even such fits are quick
_MOST_MOVES, _MOST_TUBES = 12, 5
_WORTHWHILE = 0.003  # a share of the score: smaller gains do not pay for another grid
# Values of ε as shares of the held-out error: those that may be best, and those for sparser models.
_TUBES, _WIDE_TUBES = (0.25, 0.5, 0.85), (0.6, 0.8, 1, 1.2, 1.45, 1.75, 2.1)


def _around(
    centre: Candidate, values: dict[str, list[float]], axes: dict[str, Axis]
) -> list[Candidate]:
    return product(centre, {k: sorted(set(map(axes[k].clip, some))) for k, some in values.items()})


def _is_dear(proposal: Proposal) -> bool:
    """Whether a target has so little noise that fits are slow, and C and ε hardly matter."""
    at = proposal.space.start
    stiff = at.bound > _STIFF * at.epsilon > 0
    if proposal.variant.learnt is None:  # nothing but the grid finds its width
        return stiff and len(at.data.y) >= _CHEAP_ROWS
    return stiff or at.precision < 1


class _Climb:
    def __init__(self, leader: Proposal, search: Search) -> None:
        self.search, self.axes, self.best = search, leader.space.widened(), search.trial(leader)
        self.leader = leader

    def _is_fluke(self, trial: Trial, old: Trial) -> bool:
        """Whether it is ahead only on a few far rows. Following those leads to a wild model."""
        if not (self.search.scores_rows and trial.complete and trial.value > old.value):
            return False
        return trial.score.huber(old.score).value < old.score.huber(old.score).value

    def improves(self, values: dict[str, list[float]]) -> bool:
        """Race a grid against the best so far. Returns whether the gain was worth having."""
        old = self.best
        if _is_dear(self.leader.at(old.candidate)):
            return False
        trials = self.search.race([old.candidate, *_around(old.candidate, values, self.axes)])
        self.best = best_of([trial for trial in trials if not self._is_fluke(trial, old)])
        slight = self.best.value - old.value < _WORTHWHILE * abs(old.value)
        return self.best is not old and not slight

    def grids(self, power: float, moves: int, usual: dict[str, float] = _STEPS) -> None:
        """Three by three, with the usual steps raised to this power."""
        for _ in range(moves):
            at = self.best.candidate.params
            steps = {k: step**power for k, step in usual.items() if k in at}
            if not self.improves({k: [at[k] / s, at[k], at[k] * s] for k, s in steps.items()}):
                return

    def tube(self) -> bool:
        """The best ε follows the noise, which the held-out errors show."""
        error = self.search.error_size(self.best)
        return math.isfinite(error) and self.improves({"epsilon": [s * error for s in _TUBES]})


def _knows_width(leader: Proposal, search: Search) -> bool:
    """Whether gamma is the learnt one. That says nothing about the best width for landmarks."""
    free = not search.settings.axes["gamma"].given and search.max_support is None
    return free and leader.variant.learnt is not None


def local_grid(leader: Proposal, search: Search, moves: int = _MOST_MOVES) -> Proposal:
    climb = _Climb(leader, search)
    if _knows_width(leader, search):
        for power in (1, 0.5)[:moves]:
            climb.grids(power, 1, _LEARNT_STEPS)
            search.next_level()
        return leader.at(climb.best.candidate)
    climb.grids(1, moves)
    for _ in range(min(moves - 1, _MOST_TUBES)):  # a narrower tube lowers the error, and so on
        if not climb.tube():
            break
        climb.grids(1, moves - 1)
    search.next_level()
    climb.grids(0.5, min(1, moves - 1))
    return leader.at(climb.best.candidate)


def few_fits(leader: Proposal, search: Search) -> Proposal:
    """For a learnt kernel on many rows, where grids cost much and buy little."""
    climb = _Climb(leader, search)
    climb.improves({"C": [climb.best.candidate.C * _LEARNT_STEPS["C"] ** k for k in (-1, 1)]})
    return leader.at(climb.best.candidate)


def step_up(leader: Proposal, search: Search) -> Proposal:
    """Where fits are too dear for grids. More rows can bear a larger C and a narrower kernel."""
    climb = _Climb(leader, search)
    for name in (name for name in _STEPS if name in climb.axes):
        for _ in range(2):
            if not climb.improves({name: [climb.best.candidate.params[name] * _STEPS[name]]}):
                break
    return leader.at(climb.best.candidate)


def wider_tubes(leader: Proposal, search: Search, smoother: bool = True) -> Proposal:
    """Add sparser models to choose from: wider tubes, and the `smoother` kernels for them."""
    at, error = leader.space.start.params, search.error_size(search.trial(leader))
    values = {"epsilon": [error * share for share in _WIDE_TUBES]}
    if smoother:
        values["C"] = [at["C"], _STEPS["C"] * at["C"]]
    if smoother and "gamma" in at:
        values["gamma"] = [at["gamma"] / 2, at["gamma"]]
    search.evaluate(_around(leader.space.start, values, leader.space.widened()))
    return leader


def sparsest_tube(leader: Proposal, search: Search) -> Proposal:
    wider_tubes(leader, search, smoother=False)
    return leader.at(sparsest_of(search.trials(leader.space.start)).candidate)


def polish(leader: Proposal, search: Search) -> Proposal:
    """Solve the two best tightly, until the best of all is one that has been."""
    best, polished = search.trial(leader), set[Trial]()
    while best not in polished and not _is_dear(leader):
        top = sorted(search.trials(best.candidate), key=lambda t: t.merit, reverse=True)[:2]
        search.evaluate(trial.candidate for trial in top if trial.complete)
        polished.update(top)
        best = best_of(search.trials(best.candidate))
    return leader.at(best.candidate)
