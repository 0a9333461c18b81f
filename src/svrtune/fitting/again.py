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
from svrtune.transforms.columns import BIT_FACTOR, as_given, standardised, with_even_bits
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


def _scaled_afresh(term: Term, unique: UniqueRows) -> Term:
    X, target, old = unique.X, term.target, term.transform.scaling.factor
    if target.is_identity:
        return replace(term, transform=FeatureTransform([as_given(X.shape[1])]))
    scaling, plain = standardised(X, unique.weight), standardised_target(unique.y, unique.weight)
    scaling = with_even_bits(scaling, X) if (old == BIT_FACTOR).any() else scaling
    target = replace(target, centre=plain.centre, spread=plain.spread)
    return replace(term, transform=FeatureTransform([scaling]), target=target)


def _suited(term: Term, unique: UniqueRows, afresh: bool) -> Term:
    """A limit on the predictions must not cut off the new targets."""
    target = term.target
    target = replace(target, floor=target.floor if unique.y.min() >= target.floor else -np.inf)
    target = replace(target, ceiling=target.ceiling if unique.y.max() <= target.ceiling else np.inf)
    term = replace(term, target=target)
    return _scaled_afresh(term, unique) if afresh else term


def fit_again(
    predictor: Predictor,
    X: Matrix,
    y: Floats,
    weight: Floats,
    afresh: bool,
    resources: Resources,
) -> tuple[Predictor, list[Solution]]:
    """With `afresh`, which is for a line, X may have any columns and they are scaled anew."""
    unique, resources = screened(unique_rows(X, y, weight)), for_solving(resources)
    found = [_term(_suited(t, unique, afresh), unique, resources) for t in predictor.terms]
    return Predictor([term for term, _ in found]), [solution for _, solution in found]
