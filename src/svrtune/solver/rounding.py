"""The final check of a solution whose residuals came from float32 kernel values.

A sample of rows shows how large the rounding is. Every row that so much rounding could tip over the
stopping rule is then worked out again in float64. With large coefficients, that is every row.
"""

from collections.abc import Callable

import numpy as np

from svrtune._utils.arrays import Bools, Floats, Ints
from svrtune._utils.jit import jit
from svrtune.solver.rules import converged, fall, rise
from svrtune.solver.selection import survey

_SPREAD_ROWS, _LONG_ROWS = 56, 8  # of the sample; long rows lose most in a dot product
_MARGIN = 3.0  # times the sample's largest error, which is some 7 deviations


@jit
def _mark(
    r: Floats, beta: Floats, bound: Floats, epsilon: float, low: float, high: float, out: Bools
) -> None:
    """The rows whose gain is above `high`, or whose cost is below `low`."""
    for k in range(len(r)):
        gain = r[k] + rise(beta[k], bound[k], epsilon)
        cost = r[k] + fall(beta[k], bound[k], epsilon)
        out[k] = (gain > high) | (cost < low)


def rounding_of(r: Floats, norms: Floats, exact: Callable[[Ints], Floats]) -> float:
    """A bound on the error in r. `exact` gives some rows' residuals in float64."""
    spread = np.linspace(0, len(r) - 1, _SPREAD_ROWS).astype(np.intp)
    rows = np.append(spread, np.argpartition(-norms, min(_LONG_ROWS, len(r) - 1))[:_LONG_ROWS])
    return _MARGIN * float(np.abs(exact(rows) - r[rows]).max())


def settle(
    r: Floats,
    beta: Floats,
    bound: Floats,
    epsilon: float,
    tol: float,
    rounding: float,
    exact: Callable[[Ints], Floats],
) -> bool:
    """Correct r in the rows that are in doubt. Returns whether the gap is at most `tol`."""
    known, doubted = np.zeros((2, len(r)), bool)
    while True:
        gain, cost, _ = survey(r, beta, bound, epsilon)
        middle, safe = 0.5 * (gain + cost), 0.5 * tol - rounding
        _mark(r, beta, bound, epsilon, middle - safe, middle + safe, doubted)
        rows = np.flatnonzero(doubted & ~known)
        if not len(rows):
            return converged(gain, cost, tol)
        r[rows], known[rows] = exact(rows), True
