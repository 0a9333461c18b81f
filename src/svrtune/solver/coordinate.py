"""Dual coordinate descent with momentum, for the linear kernel on sparse rows.

It keeps w = Xᵀβ, so a step costs one row's non-zeros. Single steps cannot keep Σβ = 0, so that
constraint is an augmented Lagrangian whose multiplier is the intercept. Rows that rest at zero or a
bound are left out until the others have converged (Ho and Lin, JMLR 13, 2012).
"""

from collections.abc import Callable

import numpy as np

from svrtune._utils.arrays import Array, Floats, Matrix
from svrtune._utils.jit import jit, jit_reduce, prefetch
from svrtune.solver.newton import prox
from svrtune.solver.rules import are_free, fall, rise

Rows = tuple[Floats, Array, Array]  # values, their columns, and each row's start
ROW_OVERHEAD = 40  # a step's fixed cost, in values
_CACHED = 2**16  # values that the fast caches hold
_SLICE = 3e7  # values visited between returns to Python
_STIFFNESS = 0.02  # of Σβ = 0, beside a row's own
_RECALL = 0.03  # of the first violation: the rows that were left out are then looked at again
_INTERCEPT, _TOTAL, _ACTIVE, _STREAK, _WORST, _GOAL, _EPOCHS = range(7)  # the places in `state`


@jit_reduce
def _dot(X: Rows, i: int, w: Floats) -> float:
    (values, columns, starts), total = X, 0.0
    for k in range(starts[i], starts[i + 1]):
        total += values[k] * w[columns[k]]
    return total


@jit
def _add(X: Rows, i: int, amount: float, w: Floats) -> None:
    values, columns, starts = X
    for k in range(starts[i], starts[i + 1]):
        w[columns[k]] += amount * values[k]


@jit
def _shuffle(order: Array, count: int, seed: int) -> None:
    bits = np.uint64(seed)
    for k in range(count - 1, 0, -1):
        bits = bits * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = ((bits >> np.uint64(32)) * np.uint64(k + 1)) >> np.uint64(32)
        order[k], order[other] = order[other], order[k]


@jit_reduce
def _advance(w: Floats, old: Floats) -> float:
    """By how much ½|w|² has grown."""
    total = 0.0
    for k in range(len(w)):
        total += 0.5 * (w[k] - old[k]) * (w[k] + old[k])
    return total


@jit
def _epochs(
    X: Rows,
    rows: Floats,
    weights: Floats,
    order: Array,
    state: Floats,
    epsilon: float,
    rho: float,
    tol: float,
    most_work: float,
) -> tuple[float, bool]:
    """Returns the work done, and whether no row is more than `tol` from its optimum.

    `rows` holds for each row its residual at the start, norm, bound, β and last epoch's β.
    `weights` holds w, counted from the start, and last epoch's w.
    """
    (values, columns, starts), w, old_w, work = X, weights[0], weights[1], 0.0
    b, total, count = state[_INTERCEPT], state[_TOTAL], int(state[_ACTIVE])
    while work < most_work:
        state[_EPOCHS] += 1
        _shuffle(order, count, int(state[_EPOCHS]))  # a fixed order stalls
        worst, growth, kept, everyone = 0.0, 0.0, 0, count == len(order)
        for k in range(count):
            i = order[k]
            # Rows come in no order that a cache foresees.
            if len(values) > _CACHED and k + 8 < count:
                prefetch(starts, order[k + 8])
                prefetch(rows, order[k + 8] * rows.shape[1])
                for place in range(starts[order[k + 3]], starts[order[k + 3] + 1], np.uint64(8)):
                    prefetch(values, place)
                    prefetch(columns, place)
            y, bend, bound = rows[i, 0], rows[i, 1] + rho, rows[i, 2]
            now, old = rows[i, 3], rows[i, 4]
            error = y - b - rho * total - _dot(X, i, w)
            pull = max(error + rise(now, bound, epsilon), -error - fall(now, bound, epsilon))
            work += starts[i + 1] - starts[i] + ROW_OVERHEAD
            if pull > 0:
                new = rows[i, 3] = prox(now + error / bend, epsilon / bend, bound)
                _add(X, i, new - now, w)
                worst, total, now = max(worst, pull), total + (new - now), new
            growth += epsilon * (abs(now) - abs(old)) - (y - b) * (now - old)
            if pull > -state[_WORST] or now != old:
                order[k], order[kept] = order[kept], i
                kept += 1
        b += rho * total
        state[_WORST], count, work = max(worst, abs(rho * total)), kept, work + len(w) / 4
        if everyone and state[_WORST] <= tol:
            state[_INTERCEPT] = b
            return work, True
        if everyone:
            state[_GOAL] = max(_RECALL * worst, 0.5 * tol)
        # Repeat a share of the last move, but for what would cross zero or a bound.
        state[_STREAK] = state[_STREAK] + 1 if growth + _advance(w, old_w) < 0 else 0
        momentum = min(max(state[_STREAK] - 4, 0) / (state[_STREAK] + 1), 0.98)
        for k in range(len(w)):
            w[k], old_w[k] = w[k] + momentum * (w[k] - old_w[k]), w[k]
        for k in range(count):
            i = order[k]
            bound, now = rows[i, 2], rows[i, 3]
            wanted = now + momentum * (now - rows[i, 4])
            new = min(max(wanted, 0.0 if now >= 0 else -bound), 0.0 if now <= 0 else bound)
            rows[i, 3], rows[i, 4], total = new, now, total + (new - now)
            if new != wanted:
                _add(X, i, new - wanted, w)
        # An intercept that is on the move needs the rows that it will meet.
        if worst <= max(state[_GOAL], abs(rho * total)):
            count = len(order)
    state[_INTERCEPT], state[_TOTAL], state[_ACTIVE] = b, total, count
    return work, False


def descend_linear(
    X: Matrix,
    norms: Floats,
    r: Floats,
    beta: Floats,
    bound: Floats,
    epsilon: float,
    tol: float,
    most_work: float,
    proceed: Callable[[], bool],
) -> tuple[float, bool]:
    """Improve β in place. Returns the intercept, and whether each row is within `tol` of it."""
    order, state = np.flatnonzero(bound).astype(np.uint32), np.zeros(7)
    edges = (r - epsilon * np.sign(beta))[order[:: 1 + len(order) // 200]]
    loose = np.flatnonzero(are_free(beta, bound))[:200]
    edges = np.sort(r[loose] - epsilon * np.sign(beta[loose]) if len(loose) else edges)
    state[[_INTERCEPT, _ACTIVE, _WORST]] = edges[len(edges) // 2], len(order), np.inf
    # The second term matters when C is small, and few rows are free to steer the intercept.
    rho = _STIFFNESS * norms.mean() + (np.abs(r - state[_INTERCEPT]).mean() + tol) / bound.sum()
    rows, weights = np.column_stack([r, norms, bound, beta, beta]), np.zeros((2, X.shape[1]))
    columns, done = X.indices.astype(np.int32, copy=False).view(np.uint32), False
    matrix = X.data, columns, X.indptr.astype(np.uint64)
    while not done and most_work > 0 and proceed():
        work, done = _epochs(
            matrix, rows, weights, order, state, epsilon, rho, tol, min(_SLICE, most_work)
        )
        most_work -= work
    beta[:] = rows[:, 3]
    return float(state[_INTERCEPT]), done
