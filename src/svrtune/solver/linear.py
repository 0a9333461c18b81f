"""The linear kernel, in time and memory that grow only with the non-zeros of X.

Coordinate descent finishes easy sparse problems in a few passes, and is the only way for wide ones.
Otherwise Newton's systems are solved in the space of the columns.
"""

from collections.abc import Callable

import numpy as np

from svrtune._utils.arrays import Floats, is_sparse
from svrtune._utils.resources import Resources
from svrtune.kernels.points import Points
from svrtune.solver.coordinate import ROW_OVERHEAD, descend_linear
from svrtune.solver.features import FeatureSystem
from svrtune.solver.newton import newton
from svrtune.solver.tall import improve_tall, is_tall
from svrtune.solver.warm import rebalance

_NEWTON_COLUMNS = 600  # for sparse rows; dense ones have no cheaper way
# Descent may use about the time of the other way: so many passes.
_TRIAL_PASSES = 500
_MOST_PASSES, _MOST_WORK = 3000, 1e9  # where there is no other way


def only_descends(points: Points) -> bool:
    return is_sparse(points.X) and points.X.shape[1] > _NEWTON_COLUMNS


def descend(
    points: Points,
    r: Floats,
    beta: Floats,
    bound: Floats,
    epsilon: float,
    tol: float,
    to_the_end: bool,
    proceed: Callable[[], bool],
) -> bool:
    """Improve β in place, which leaves r out of date. Returns False if it ran out of passes."""
    X = points.X
    one_pass = X.nnz + ROW_OVERHEAD * len(r)
    most = _TRIAL_PASSES * one_pass
    most = _MOST_PASSES * one_pass + _MOST_WORK if to_the_end else most
    b, done = descend_linear(X, points.norms, r, beta, bound, epsilon, 0.4 * tol, most, proceed)
    rebalance(beta, bound, np.abs(np.abs(r - b) - epsilon))
    return done


def excess_objective(r: Floats, beta: Floats, bound: Floats, y: Floats, epsilon: float) -> float:
    """The duality gap, as a share of the primal objective. Here r is less the intercept."""
    loss = bound @ np.maximum(np.abs(r) - epsilon, 0)
    primal = 0.5 * beta @ (y - r) + loss
    return float((loss - beta @ r + epsilon * np.abs(beta).sum()) / primal) if primal > 0 else 0.0


def newton_on_columns(
    points: Points,
    r: Floats,
    beta: Floats,
    bound: Floats,
    epsilon: float,
    tol: float,
    resources: Resources,
    proceed: Callable[[], bool],
) -> bool:
    """Improve β in place, and spoil r. Returns False if this method cannot get further."""
    system = FeatureSystem(points, resources)
    if is_tall(points) and improve_tall(system, r, beta, bound, epsilon, 0.9 * tol, proceed):
        return True
    return newton(system, r, beta, bound, epsilon, 0.5 * tol, proceed)
