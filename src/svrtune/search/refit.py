"""The winner of a search, fitted on all rows."""

import contextlib
import math
from dataclasses import dataclass, replace

import numpy as np

from svrtune.arrays import Ints
from svrtune.backends.chain import Outcome
from svrtune.cv.candidates import Trial, view_of
from svrtune.cv.engine import LOOSE, Engine
from svrtune.cv.sample import Sample
from svrtune.model import Regressor
from svrtune.resources import OutOfTime
from svrtune.search.walk import held_out_error
from svrtune.solver.solve import Limits, Problem, Solution, solve_for_model
from svrtune.solver.warm import rescale


@dataclass(frozen=True)
class Refit:
    regressor: Regressor
    support: Ints  # rows of the user's table
    rows: int  # how many of those it was given
    converged: bool
    iterations: int


def refit(
    sample: Sample, engine: Engine, best: Trial, most: int | None, tol: float, limits: Limits
) -> Refit:
    """If time runs out, the model is a rough fit, or that of a fold."""
    winner, view = best.candidate, best.candidate.view
    outcome, train = best.outcomes[len(engine.folds) - 1], engine.folds[-1].train
    if engine.sample is not sample:
        view = view_of(sample, [], view.presentation, view.target, winner.kernel, most)
    C = sample.penalty(winner.C)
    bound, start = C * sample.weight, None
    if outcome.beta is None:  # nothing to fall back on
        limits = replace(limits, workers=limits.workers.until(math.inf))
    else:
        places = sample.place[engine.sample.first]
        beta, old = np.zeros((2, len(sample)))
        beta[places], old[places] = outcome.beta, C * train
        rescale(beta, old, bound, 1.0)
        start = beta
    problem = Problem(winner.kernel, view.data.points, view.data.y, bound, winner.epsilon)
    tols = [tol * view.data.spread]
    if limits.workers.deadline < math.inf:  # a rough fit first, in case the exact one runs late
        tols.insert(0, max(tols[0], LOOSE * held_out_error(engine, best)))
    found: Solution | Outcome = outcome
    with contextlib.suppress(OutOfTime):
        for each in tols:
            found = solve_for_model(problem, view.data.landmarks, each, limits, start)
            found, start = replace(found, converged=found.gap <= tols[-1]), found.beta.copy()
    if isinstance(found, Solution):
        coef, train = found.coef, sample.weight
    else:
        assert outcome.beta is not None
        view, sample = winner.view, engine.sample
        coef = view.coefficients(winner.kernel, outcome.beta, limits.memory)
    regressor, support = view.regressor(winner.kernel, coef, found.intercept)
    given = (train > 0) | (sample.weight == 0)
    rows = int(np.count_nonzero(given[sample.place[sample.place >= 0]]))
    return Refit(regressor, sample.first[support], rows, found.converged, found.iterations)
