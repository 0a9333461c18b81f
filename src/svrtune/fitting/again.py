"""A finished model's SVRs, fitted to other rows with all that was learnt held fixed."""

from dataclasses import replace

import numpy as np

from svrtune._utils.arrays import Floats, Matrix
from svrtune._utils.resources import Resources
from svrtune.cv.candidates import Candidate, PreparedData
from svrtune.cv.rows import UniqueRows, unique_rows
from svrtune.cv.screening import screened
from svrtune.model.predictor import Predictor, Term
from svrtune.search.engine import for_solving
from svrtune.solver.problem import Problem, Solution
from svrtune.solver.solve import solve_for_model
from svrtune.transforms.columns import as_given, standardised
from svrtune.transforms.steps import FeatureTransform
from svrtune.transforms.target import standardised_target


def _term(term: Term, unique: UniqueRows, resources: Resources) -> tuple[Term, Solution]:
    kernel, settings = term.expansion.kernel, term.settings
    data = PreparedData.of(unique, term.transform, term.target, kernel, settings.landmarks)
    bound = Candidate(data, kernel, settings.C, settings.epsilon).bound * unique.weight
    problem = Problem(kernel, data.points, data.y, bound, settings.epsilon, settings.max_iter)
    found = solve_for_model(problem, data.landmarks, settings.tol * data.spread, resources)
    expansion = data.term(kernel, found.coef, found.intercept)[0].expansion
    return replace(term, expansion=expansion), found


def _suited(term: Term, unique: UniqueRows, new_columns: bool) -> Term:
    """A limit on the predictions must not cut off the new targets."""
    target, transform = term.target, term.transform
    target = replace(target, floor=target.floor if unique.y.min() >= target.floor else -np.inf)
    target = replace(target, ceiling=target.ceiling if unique.y.max() <= target.ceiling else np.inf)
    if new_columns and not target.is_identity:
        plain = standardised_target(unique.y, unique.weight, target.lift)
        target = replace(target, centre=plain.centre, spread=plain.spread)
    if new_columns:
        scaling = standardised(unique.X, unique.weight)
        transform = FeatureTransform(
            [as_given(unique.X.shape[1]) if target.is_identity else scaling]
        )
    return replace(term, target=target, transform=transform)


def fit_again(
    predictor: Predictor,
    X: Matrix,
    y: Floats,
    weight: Floats,
    new_columns: bool,
    resources: Resources,
) -> tuple[Predictor, list[Solution]]:
    """With `new_columns`, X has others than the predictor's, and they are scaled afresh."""
    unique, resources = screened(unique_rows(X, y, weight)), for_solving(resources)
    found = [_term(_suited(t, unique, new_columns), unique, resources) for t in predictor.terms]
    return Predictor([term for term, _ in found]), [solution for _, solution in found]
