"""Turning one solution into the start of the next."""

import math

import numpy as np

from svrtune._utils.arrays import Floats
from svrtune._utils.jit import jit
from svrtune.solver.rules import are_free, is_free


@jit
def rescale(beta: Floats, old_bound: Floats, bound: Floats, ratio: float) -> float:
    """Make β, in place, a start for bounds about `ratio` times the old. Returns its factor.

    Rows at their bound mostly stay there, so β grows with C, unless hardly any are.
    """
    stuck, free, most = 0, 0, math.inf
    for k in range(len(beta)):
        free += is_free(beta[k], old_bound[k])
        stuck += (beta[k] != 0) & (abs(beta[k]) >= old_bound[k])
        if beta[k] != 0 and abs(beta[k]) * most > bound[k]:
            most = bound[k] / abs(beta[k])
    factor = min(ratio if 10 * stuck > free else 1.0, most)
    for k in range(len(beta)):
        beta[k] *= factor
        if abs(beta[k]) > bound[k] * (1 - 1e-14):
            beta[k] = math.copysign(bound[k], beta[k])
    return factor


def rebalance(beta: Floats, bound: Floats, slack: Floats) -> None:
    """Make Σβ exactly zero: by the free rows, or failing them those nearest the tube's edge."""
    sign, excess = -np.sign(beta.sum()), abs(beta.sum())
    room = np.where(beta * sign >= 0, bound - np.abs(beta), np.abs(beta))
    spare = room * are_free(beta, bound)
    if spare.sum() > excess:
        beta += sign * spare * (excess / spare.sum())
        return
    order = np.argsort(np.where(spare > 0, 0, slack))
    beta[order] += sign * np.clip(excess - (np.cumsum(room[order]) - room[order]), 0, room[order])
    np.clip(beta, -bound, bound, out=beta)
