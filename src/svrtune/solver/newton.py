"""Proximal-point steps solved by semismooth Newton, for problems on which SMO crawls.

Each step adds ‖β - centre‖²/(2σ) to the objective. With intercept b, its solution satisfies

    β = P(centre + σ·(r(β) - b)),   P(z) = z shrunk by σε toward zero, then cut at the bound.

Newton's method on that equation solves with K_FF + I/σ, where F are the rows on a sloped part
of P, and searches along a convex piecewise quadratic. σ grows while the steps come easily.
See Yan and Li, arXiv 1910.01312. All of it runs in float64.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from svrtune._utils.arrays import Floats, Ints, rows_combined
from svrtune._utils.jit import jit, jit_reduce
from svrtune._utils.lapack import cholesky_solve
from svrtune.solver.rules import are_free
from svrtune.solver.selection import survey

_INNER_STEPS, _SOLVES = 40, 4
_DEFECT = 0.01  # of the tolerance, that a solve may leave
_STEP_TOL = 0.05  # of the gap
_DRIFT = 1e-9  # of ‖β‖₁, by which a step may change Σβ


class System(Protocol):
    """A kernel matrix, as Newton's method needs it."""

    size: float  # of its largest entry

    def push(self, v: Floats) -> Floats:
        """The first half of the product Kv, which is linear in v."""

    def pull(self, pushed: Floats, rows: Ints | None = None) -> Floats:
        """The second half, for some rows or all."""

    def solve(self, free: Ints, ridge: float, right: Floats) -> Floats:
        """(K[free, free] + ridge·I)⁻¹ times each row of `right`, or a LinAlgError."""


class DenseSystem:
    def __init__(self, K: Floats) -> None:
        self.K, self.size = K, float(np.abs(K.diagonal()).max()) or 1.0

    def push(self, v: Floats) -> Floats:
        return rows_combined(self.K, v)

    def pull(self, pushed: Floats, rows: Ints | None = None) -> Floats:
        return pushed if rows is None else pushed[rows]

    def solve(self, free: Ints, ridge: float, right: Floats) -> Floats:
        return cholesky_solve(self.K[np.ix_(free, free)], ridge, right)[0]


@jit
def prox(z: float, shrink: float, bound: float) -> float:
    size = abs(z) - shrink
    size = 0.0 if size < 0.0 else (bound if size > bound else size)
    return size if z > 0 else -size


@jit
def _project(z: Floats, shrink: float, bound: Floats, out: Floats) -> None:
    for k in range(len(z)):
        out[k] = prox(z[k], shrink, bound[k])


def project(z: Floats, shrink: float, bound: Floats) -> Floats:
    _project(z, shrink, bound, out := np.empty(len(z)))
    return out


@jit_reduce
def _pull(z: Floats, t: float, move: Floats, shrink: float, bound: Floats) -> float:
    """move · P(z - t·move), which falls as t grows."""
    total = 0.0
    for k in range(len(z)):
        total += move[k] * prox(z[k] - t * move[k], shrink, bound[k])
    return total


def root(rising: Callable[[float], float], low: float, high: float, tol: float) -> float:
    from scipy.optimize import brentq

    if rising(low) >= 0:
        return low
    return high if rising(high) <= 0 else float(brentq(rising, low, high, xtol=tol, disp=False))


def _balance(z: Floats, total: float, shrink: float, bound: Floats) -> float:
    """The t at which P(z - t) sums to `total`."""
    reach, ones = float(np.abs(z).max() + bound.max() + shrink), np.ones(len(z))
    return root(lambda t: total - _pull(z, t, ones, shrink, bound), -reach, reach, 1e-15 * reach)


def line_search(
    z: Floats, move: Floats, slope: float, bend: float, shrink: float, bound: Floats
) -> float:
    return root(lambda t: slope + t * bend - _pull(z, t, move, shrink, bound), 0.0, 1.0, 1e-9)


def _newton_point(
    system: System, w: Floats, p: Floats, free: Ints, total: float, sigma: float, tol: float
) -> tuple[Floats, Floats, float]:
    """Where Newton's step from w leads, K times that step, and the intercept's change.

    With a large σ, or columns in mixed units, one solve keeps few digits. It is then refined.
    """
    target = p.copy()
    target[free] = w[free]
    pushed, db = system.push(target - w), 0.0
    if not len(free):
        return target, system.pull(pushed), db
    defect = (p - target)[free] / sigma - system.pull(pushed, free)
    for _ in range(_SOLVES):
        base, per_intercept = system.solve(free, 1 / sigma, np.array([defect, np.ones(len(free))]))
        more, change = (base.sum() + target.sum() - total) / per_intercept.sum(), np.zeros(len(w))
        change[free] = base - more * per_intercept
        target, pushed, db = target + change, pushed + system.push(change), db + float(more)
        Kd = system.pull(pushed)
        defect = (p - target)[free] / sigma - Kd[free] - db
        if np.abs(defect).max() <= _DEFECT * tol:
            break
    return target, Kd, db


def _proximal_step(
    system: System,
    centre: Floats,
    r: Floats,
    bound: Floats,
    epsilon: float,
    sigma: float,
    b: float,
    tol: float,
    proceed: Callable[[], bool],
) -> tuple[tuple[Floats, Floats, float] | None, int]:
    """The step's (β, r, b), or None if it was not found; and the Newton steps taken."""
    w, total, shrink = centre, float(centre.sum()), sigma * epsilon
    for step in range(1, _INNER_STEPS + 1):
        if not proceed():
            break
        z = centre + sigma * (r - b)
        p = project(z, shrink, bound)
        if not are_free(p, bound).any():
            # No free row ties the intercept down, so move it until the sum is right.
            t = _balance(z, total, shrink, bound)
            b, z, p = b + t / sigma, z - t, project(z - t, shrink, bound)
        free = np.flatnonzero(are_free(p, bound))
        target, Kd, db = _newton_point(system, w, p, free, total, sigma, tol)
        move = sigma * (Kd + db)
        feasible = (target[free] * p[free] >= 0).all() and (np.abs(target) <= bound).all()
        # With a huge σ, z keeps too few digits for `_balance` to make the sum right.
        feasible &= bool(len(free)) or abs(target.sum() - total) <= _DRIFT * np.abs(target).sum()
        if feasible and np.abs(project(z - move, shrink, bound) - target).max() <= sigma * tol:
            return (target, r - Kd, b + db), step
        d = target - w
        slope, bend = sigma * float(Kd @ w + db * total), sigma * float(Kd @ d)
        t = line_search(z, move, slope, bend, shrink, bound)
        if t == 0:
            break
        w, r, b = w + t * d, r - t * Kd, b + t * db
    return None, step


def newton(
    system: System,
    r: Floats,
    beta: Floats,
    bound: Floats,
    epsilon: float,
    tol: float,
    proceed: Callable[[], bool],
    doubt: float = 0.0,
) -> bool:
    """Improve β and r in place until the gap is at most `tol`. Returns whether it got there.

    `proceed` is called before each Newton step, and ends the work by returning False. The first
    step is sized for a gap of at least `doubt`.
    """
    gain, cost, _ = survey(r, beta, bound, epsilon)
    if gain - cost <= tol:
        return True
    b = 0.5 * (gain + cost)
    ceiling = 1e14 / system.size  # beyond it, the ridge 1/σ is lost in rounding
    sigma = min(float(np.abs(beta).max() or bound.max()) / max(gain - cost, doubt), ceiling)
    failures = 0
    while gain - cost > tol and failures < 6:
        try:
            found, steps = _proximal_step(
                system, beta, r, bound, epsilon, sigma, b, _STEP_TOL * (gain - cost), proceed
            )
        except np.linalg.LinAlgError:
            found, ceiling = None, sigma / 10
        if found is None:
            failures += 1
            sigma /= 10
            continue
        (beta[:], r[:], b), before = found, gain - cost
        gain, cost, _ = survey(r, beta, bound, epsilon)
        sigma = min(sigma * (10 if steps <= 4 else 4 if steps <= 10 else 1.5), ceiling)
        if gain - cost >= before and sigma * _STEP_TOL * (gain - cost) > bound.max():
            # With such a σ, a step may be off by a whole bound and still pass as found.
            sigma, failures = float(bound.max()) / (gain - cost), failures + 1
    return gain - cost <= tol
