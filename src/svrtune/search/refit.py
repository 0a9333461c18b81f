"""The winner of a search, fitted on all rows."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from svrtune.arrays import Ints
from svrtune.backends.chain import Outcome
from svrtune.cv.candidates import Trial, view_of
from svrtune.cv.engine import Engine
from svrtune.cv.sample import Sample
from svrtune.model import Regressor
from svrtune.resources import OutOfTime
from svrtune.solver.solve import Limits, Problem, Solution, solve_for_model
from svrtune.solver.warm import rescale


def refit(
    sample: Sample, engine: Engine, best: Trial, most: int | None, tol: float, limits: Limits
) -> tuple[Regressor, Ints, dict[str, Any]]:
    """The model, its support rows, and facts. If time runs out, it is the last fold's model."""
    winner, view = best.candidate, best.candidate.view
    outcome, train = best.outcomes[len(engine.folds) - 1], engine.folds[-1].train
    if engine.sample is not sample:
        view = view_of(sample, [], view.presentation, view.target, winner.kernel, most)
    bound, start = winner.C * sample.weight, None
    if outcome.beta is None:  # nothing to fall back on
        limits = replace(limits, workers=limits.workers.until(math.inf))
    else:
        places = sample.place[engine.sample.first]
        beta, old = np.zeros((2, len(sample)))
        beta[places], old[places] = outcome.beta, winner.C * train
        rescale(beta, old, bound, 1.0)
        start = beta
    problem = Problem(winner.kernel, view.data.points, view.data.y, bound, winner.epsilon)
    found: Solution | Outcome
    try:
        found = solve_for_model(problem, view.data.landmarks, tol * view.data.spread, limits, start)
        coef, train = found.coef, sample.weight
    except OutOfTime:
        assert outcome.beta is not None
        found, view, sample = outcome, winner.view, engine.sample
        coef = view.coefficients(winner.kernel, outcome.beta, limits.memory)
    regressor, support = view.regressor(winner.kernel, coef, found.intercept)
    rows = int(np.count_nonzero(train[sample.place[sample.place >= 0]]))
    facts = {"rows": rows, "converged": found.converged, "iterations": found.iterations}
    return regressor, sample.first[support], facts
