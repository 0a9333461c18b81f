"""The winner of a search, fitted on all rows."""

import contextlib
import math
from dataclasses import dataclass, replace

import numpy as np

from svrtune._utils.arrays import Ints
from svrtune._utils.resources import OutOfTime
from svrtune.backends.chain import Outcome
from svrtune.cv.candidates import Trial, view_of
from svrtune.cv.engine import LOOSE, Engine
from svrtune.cv.rows import UniqueRows
from svrtune.model.predictor import Term
from svrtune.search.local_grid import held_out_error
from svrtune.solver.solve import Limits, Problem, Solution, solve_for_model
from svrtune.solver.warm import rescale


@dataclass(frozen=True)
class Refit:
    regressor: Term
    support: Ints  # rows of the user's table
    rows: int  # how many of those it was given
    converged: bool
    iterations: int


def refit(
    unique: UniqueRows, engine: Engine, best: Trial, most: int | None, tol: float, limits: Limits
) -> Refit:
    """If time runs out, the model is a rough fit, or that of a fold."""
    winner, view = best.candidate, best.candidate.view
    outcome, train = best.outcomes[len(engine.folds) - 1], engine.folds[-1].train
    if engine.unique is not unique:
        view = view_of(unique, [], view.transform, view.target, winner.kernel, most)
    C = unique.penalty(winner.C)
    bound, start = C * unique.weight, None
    if outcome.beta is None:  # nothing to fall back on
        limits = replace(limits, workers=limits.workers.until(math.inf))
    else:
        places = unique.place[engine.unique.first]
        beta, old = np.zeros((2, len(unique)))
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
        coef, train = found.coef, unique.weight
    else:
        assert outcome.beta is not None
        view, unique = winner.view, engine.unique
        coef = view.coefficients(winner.kernel, outcome.beta, limits.memory)
    regressor, support = view.regressor(winner.kernel, coef, found.intercept)
    given = (train > 0) | (unique.weight == 0)
    rows = int(np.count_nonzero(given[unique.place[unique.place >= 0]]))
    return Refit(regressor, unique.first[support], rows, found.converged, found.iterations)
