"""The linear kernel on many more rows than columns, such as landmark features.

With so many rows the loss is nearly smooth. A few Newton steps on

    ½|w|² + Σ boundᵢ·loss(yᵢ - xᵢ·w - b),   with the loss's corners rounded off,

show on which side of the tube's edge almost every row lies. Only the rows near the edge are then
solved exactly. See Portnoy and Koenker, Statistical Science 12, 1997.
"""

from collections.abc import Callable

import numpy as np

from svrtune._utils.arrays import Floats, is_sparse
from svrtune._utils.lapack import cholesky_solve
from svrtune.kernels.points import Points
from svrtune.solver.features import FeatureSystem
from svrtune.solver.newton import line_search, newton, project
from svrtune.solver.rules import are_free, converged
from svrtune.solver.selection import survey
from svrtune.solver.warm import rebalance

_TALL = 40  # rows for each column
_CORNER_ROWS, _EDGE_ROWS = 10, 12  # for each column: in the rounded corners, and solved exactly
_LEAST_ROWS = 200
_MOST_STEPS = 40
_CROWDED = 0.5  # of the rows
_WARM = 0.1  # of the errors: the first width of the corners, when there is a start
_SETTLED = 0.1  # of the corners' width: a step that moves the predictions less ends the rounding


def is_tall(points: Points) -> bool:
    rows, columns = points.X.shape
    return not is_sparse(points.X) and bool(rows >= max(_TALL * columns, 8 * _LEAST_ROWS))


def _rounded_start(
    system: FeatureSystem,
    r: Floats,
    beta: Floats,
    bound: Floats,
    epsilon: float,
    tol: float,
    proceed: Callable[[], bool],
) -> tuple[Floats, Floats, Floats]:
    """A β that is nearly optimal, the errors that go with it, and its residual."""
    used, finest = bound > 0, 0.01 * tol
    wanted = max(_CORNER_ROWS * system.X.shape[1], _LEAST_ROWS)
    first = w = pushed = system.push(beta)
    errors = r - np.median(r[used])
    width = max(float(np.abs(errors[used]).mean()) * (_WARM if beta.any() else 1), finest)
    for _ in range(_MOST_STEPS):
        sigma = float(bound[used].mean()) / width
        z, shrink = sigma * errors, sigma * max(epsilon - width / 2, 0)
        new = project(z, shrink, bound)
        pushed, beta = pushed + system.push(new - beta), new
        corner = np.flatnonzero(are_free(beta, bound))
        if not len(corner) or not proceed():
            break
        # A sample of the corners gives the curvature. Centring it takes care of the intercept.
        sample = corner[:: 1 + len(corner) // (2 * wanted)]
        square, (total,) = system.moments(sample, np.ones((1, len(sample))))
        mean, stiffness = total / len(sample), sigma * len(corner)
        curvature = stiffness * (square / len(sample) - np.outer(mean, mean))
        ridge = 1 + 1e-12 * stiffness * system.size
        step = cholesky_solve(curvature, ridge, pushed - w - beta.sum() * mean)[0]
        move = system.pull(step) + (beta.sum() / stiffness - mean @ step)
        slope, bend = sigma * float(w @ step), sigma * float(step @ step)
        t = line_search(z, sigma * move, slope, bend, shrink, bound)
        w, errors = w + t * step, errors - t * move
        moved = t * float(np.sqrt(np.mean(move[used] ** 2)))
        narrowest = max(width * wanted / len(corner), finest)
        if moved < _SETTLED * width and narrowest > width / 1.5:
            break
        width = min(width, max(narrowest, 2 * moved))
    slack = np.where(used, np.abs(np.abs(errors) - epsilon), np.inf)
    balanced = beta.copy()
    rebalance(balanced, bound, slack)
    return balanced, slack, r - system.pull(pushed + system.push(balanced - beta) - first)


def _solve_edge(
    system: FeatureSystem,
    slack: Floats,
    r: Floats,
    beta: Floats,
    bound: Floats,
    epsilon: float,
    tol: float,
    proceed: Callable[[], bool],
) -> bool:
    """On the rows with the least slack, and then on ever more, until no other row has to move."""
    (n, width), resources = system.X.shape, system.resources
    size, chosen = max(_EDGE_ROWS * width, 2 * _LEAST_ROWS), np.zeros(n, bool)
    while True:
        chosen[np.argpartition(slack, min(size, n - 1))[:size]] = True
        rows = np.flatnonzero((chosen | are_free(beta, bound)) & (bound > 0))
        if 2 * len(rows) > n or 8 * len(rows) * width > resources.memory:
            return False
        edge, part = FeatureSystem(Points.of(system.rows(rows)), resources), beta[rows]
        if not newton(edge, r[rows], part, bound[rows], epsilon, 0.5 * tol, proceed):
            return False
        r -= system.pull(edge.push(part - beta[rows]))
        beta[rows] = part
        if converged(*survey(r, beta, bound, epsilon)[:2], tol):
            return True
        limits = np.array(survey(r[rows], part, bound[rows], epsilon)[:2])
        errors = r - limits[np.isfinite(limits)].mean()  # all these rows may be at one bound
        # How far each row is from having to move; negative if it must.
        slack = np.where(beta == 0, epsilon - np.abs(errors), errors * np.sign(beta) - epsilon)
        slack[bound == 0], size = np.inf, size * 3 // 2


def improve_tall(
    system: FeatureSystem,
    r: Floats,
    beta: Floats,
    bound: Floats,
    epsilon: float,
    tol: float,
    proceed: Callable[[], bool],
) -> bool:
    """Improve β in place until the gap is at most `tol`.

    Returns False, with β as it was, where too many rows lie on the edge, as without noise.
    """
    new, slack, r = _rounded_start(system, r, beta, bound, epsilon, tol, proceed)
    crowded = np.count_nonzero(slack < tol) > _CROWDED * len(r)
    if crowded or not _solve_edge(system, slack, r, new, bound, epsilon, tol, proceed):
        return False
    beta[:] = new
    return True
