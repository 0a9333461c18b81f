"""The linear kernel, in time and memory that grow only with the non-zeros of X.

With few columns, Newton's systems are solved in the space of the columns. With many, coordinate
descent works on the rows that matter.
"""

from collections.abc import Callable

import numpy as np

from svrtune._utils.arrays import Floats, is_sparse
from svrtune._utils.resources import Resources
from svrtune.kernels.points import Points
from svrtune.solver.coordinate import descend_sparse
from svrtune.solver.features import FeatureSystem
from svrtune.solver.newton import newton
from svrtune.solver.selection import select, survey
from svrtune.solver.tall import improve_tall, is_tall
from svrtune.solver.warm import rebalance

_NEWTON_COLUMNS = 600  # for sparse rows; dense ones have no cheaper way


def improve_linear(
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
    X = points.X
    if not is_sparse(X) and is_tall(points):
        return improve_tall(points, r, beta, bound, epsilon, 0.9 * tol, resources, proceed)
    if not is_sparse(X) or X.shape[1] <= _NEWTON_COLUMNS:
        return newton(FeatureSystem(points, resources), r, beta, bound, epsilon, 0.5 * tol, proceed)
    gain, cost, free = survey(r, beta, bound, epsilon)
    extra = max(2048, free // 4, len(r) // 16)
    rows = select(r, beta, bound, epsilon, extra, len(r) + 64) if beta.any() else bound.nonzero()[0]
    rows = np.random.default_rng(0).permutation(rows)
    part, target = beta[rows], max(0.25 * tol, 0.004 * (gain - cost))
    loose = (beta != 0) & (np.abs(beta) < bound)
    b = float(np.median((r - epsilon * np.sign(beta))[loose if free else rows]))
    b = descend_sparse(
        X[rows], points.norms[rows], r[rows], part, bound[rows], epsilon, b, target, proceed
    )
    beta[rows] = part
    rebalance(beta, bound, np.abs(np.abs(r - b) - epsilon))
    return True
