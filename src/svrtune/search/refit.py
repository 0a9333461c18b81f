"""The winner of a search, fitted on all rows."""

import contextlib
import math
from dataclasses import dataclass, replace

import numpy as np

from svrtune._utils.arrays import Ints
from svrtune._utils.resources import Resources
from svrtune._utils.threads import OutOfTime
from svrtune.backends.chain import Outcome
from svrtune.cv.candidates import PreparedData
from svrtune.cv.rows import UniqueRows
from svrtune.kernels.gram import Block
from svrtune.model.predictor import SolverSettings, Term
from svrtune.search.engine import LOOSE, Engine
from svrtune.search.trials import Trial
from svrtune.solver.problem import Problem, Solution
from svrtune.solver.solve import solve_for_model
from svrtune.solver.warm import rescale


@dataclass(frozen=True)
class Refit:
    term: Term
    support: Ints  # rows of the user's table
    rows: int  # how many of those it was given
    converged: bool
    iterations: int


def refit(
    best: Trial,
    searched: UniqueRows,
    engine: Engine,
    unique: UniqueRows,
    max_support: int | None,
    resources: Resources,
    known: Block | None,
) -> Refit:
    """Fit the best candidate on `unique`. If time runs out, keep a rough fit or a fold's."""
    winner, data, settings = best.candidate, best.candidate.data, engine.settings
    outcome, train = best.outcomes[len(engine.folds) - 1], engine.folds[-1].train
    if unique is not searched:
        data = PreparedData.of(unique, data.transform, data.target, winner.kernel, max_support)
    bound, start = winner.bound * unique.weight, None
    if outcome.beta is None:  # nothing to fall back on
        resources = resources.until(math.inf)
    else:
        places, (start, old) = unique.place[searched.first], np.zeros((2, len(unique)))
        start[places], old[places] = outcome.beta, winner.bound * train
        rescale(start, old, bound, 1.0)
    problem = Problem(winner.kernel, data.points, data.y, bound, winner.epsilon, settings.max_iter)
    tols = [settings.tol * winner.precision * data.spread]
    if resources.deadline < math.inf:  # a rough fit first, in case the exact one runs late
        tols.insert(0, max(tols[0], LOOSE * engine.error_size(best)))
    found: Solution | Outcome = outcome
    with contextlib.suppress(OutOfTime):
        for each in tols:
            found = solve_for_model(problem, data.landmarks, each, resources, start, known)
            found, start = replace(found, converged=found.gap <= tols[-1]), found.beta.copy()
    if isinstance(found, Solution):
        coef, train = found.coef, unique.weight
    else:
        assert outcome.beta is not None
        data, unique = winner.data, searched
        coef = data.coefficients(winner.kernel, outcome.beta, resources.memory)
    given = (train > 0) | (unique.weight == 0)
    rows = int(np.count_nonzero(given[unique.place[unique.place >= 0]]))
    term, support = data.term(winner.kernel, coef, found.intercept)
    tol = settings.tol * winner.precision
    own = SolverSettings(winner.C, winner.epsilon, tol, settings.max_iter, max_support)
    return Refit(replace(term, settings=own), support, rows, found.converged, found.iterations)
