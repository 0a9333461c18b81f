"""Nested grids that start at the rule of thumb and move outward while the best is on an edge."""

import math
from dataclasses import replace

import numpy as np

from svrtune.cv.candidates import Candidate, Trial, best_of, sparsest_of
from svrtune.cv.engine import LOOSE, Engine
from svrtune.search.space import Space
from svrtune.search.strategies import product

_STEPS = {"C": 4.0, "gamma": 3.0}  # ratios between neighbours on the outer grid
_REACH = {"C": (30, 300), "gamma": (30, 10), "epsilon": (10, 2)}  # beyond the usual range
_MOST_MOVES = 12
_WORTHWHILE = 0.003  # a share of the score: smaller gains do not pay for another grid


def widened(space: Space) -> Space:
    """The ranges that a walk may reach. The user's own are not widened."""
    axes = {
        name: axis
        if axis.listed
        else replace(axis, low=axis.low / _REACH[name][0], high=axis.high * _REACH[name][1])
        for name, axis in space.axes.items()
    }
    return replace(space, axes=axes)


def held_out_error(engine: Engine, trial: Trial) -> float:
    """The typical size of a held-out residual, as the solver sees it."""
    data = trial.candidate.view.data
    errors = [data.y[data.test[k]] - o.predicted for k, o in trial.outcomes.items()]
    return 1.25 * float(np.minimum(np.abs(np.concatenate(errors)), 2 * data.spread).mean())


class Walk:
    def __init__(self, engine: Engine, space: Space) -> None:
        self.engine = engine
        self.axes = widened(space).axes
        self.best = engine.evaluate([space.start], LOOSE)[0]

    def _grid(self, values: dict[str, list[float]]) -> list[Candidate]:
        clipped = {k: sorted({self.axes[k].clip(v) for v in vs}) for k, vs in values.items()}
        return product(self.best.candidate, clipped)

    def _fluke(self, trial: Trial, old: Trial) -> bool:
        """Whether it is ahead only on a few far rows. Following those leads to a wild model."""
        if not (self.engine.scorer.per_row and trial.complete and trial.value > old.value):
            return False
        return trial.score.tamed(old.score).value < old.score.tamed(old.score).value

    def _try(self, values: dict[str, list[float]]) -> bool:
        """Race a grid against the best so far. Returns whether the gain was worth having."""
        old = self.best
        trials = self.engine.race([old.candidate, *self._grid(values)])
        self.best = best_of([trial for trial in trials if not self._fluke(trial, old)])
        return self.best is not old and not self.best.value - old.value < _WORTHWHILE * abs(
            old.value
        )

    def climb(self, power: float, moves: int) -> None:
        """Grids of three by three over C and gamma, each centred on the last one's best."""
        for _ in range(moves):
            at = self.best.candidate.params
            steps = {k: step**power for k, step in _STEPS.items() if k in at}
            if not self._try({k: [at[k] / s, at[k], at[k] * s] for k, s in steps.items()}):
                return

    def follow(self, name: str, moves: int) -> None:
        """Upward along one axis: more rows can bear a larger C and a narrower kernel."""
        for _ in range(moves if name in self.axes else 0):
            if not self._try({name: [self.best.candidate.params[name] * _STEPS[name]]}):
                return

    def fit_tube(self) -> bool:
        """The best ε follows the noise, which the held-out errors show."""
        error = held_out_error(self.engine, self.best)
        if not math.isfinite(error):
            return False
        return self._try({"epsilon": [share * error for share in (0.25, 0.5, 0.85)]})

    def widen_tube(self, vary_kernel: bool = True) -> None:
        """Offer sparser models: wider tubes, also with the smoother kernels that suit them."""
        at, error = self.best.candidate.params, held_out_error(self.engine, self.best)
        values = {"epsilon": [error * share for share in (0.6, 0.8, 1, 1.2, 1.45, 1.75, 2.1)]}
        if vary_kernel:
            values["C"] = [at["C"], 4 * at["C"]]
        if vary_kernel and "gamma" in at:
            values["gamma"] = [at["gamma"] / 2, at["gamma"]]
        self.engine.evaluate(self._grid(values))

    def polish(self) -> Trial:
        """Solve the leaders tightly, until the best of all is one of them."""
        polished: set[int] = set()
        while id(self.best) not in polished:
            leaders = sorted(
                self.engine.trials(self.best.candidate), key=lambda t: t.merit, reverse=True
            )[:2]
            self.engine.evaluate(t.candidate for t in leaders if t.complete)
            polished.update(map(id, leaders))
            self.best = best_of(self.engine.trials(self.best.candidate))
        return self.best


def walk(engine: Engine, space: Space, sparse: bool, moves: int = _MOST_MOVES) -> Trial:
    search = Walk(engine, space)
    search.climb(1, moves)
    for _ in range(min(moves - 1, 5)):  # a narrower tube lowers the error, which narrows the tube
        if not search.fit_tube():
            break
        search.climb(1, moves - 1)
    engine.level += 1
    search.climb(0.5, min(1, moves - 1))
    if sparse:
        search.widen_tube()
    return search.polish()


def nudge(engine: Engine, space: Space) -> Trial:
    """A few steps from a good start, where each fit is too dear for whole grids."""
    search = Walk(engine, space)
    search.follow("C", 2)
    search.follow("gamma", 2)
    return search.best


def sparsest_tube(engine: Engine, space: Space) -> Trial:
    """The choice of `select="sparse"` among wider tubes around a finished search's best."""
    Walk(engine, space).widen_tube(vary_kernel=False)
    return sparsest_of(engine.trials(space.start))
