"""Dual coordinate descent with momentum, for the linear kernel on wide sparse rows.

It keeps w = Xᵀβ, so a step costs one row's non-zeros. Single steps cannot keep Σβ = 0, so that
constraint is an augmented Lagrangian whose multiplier is the intercept.
"""

from collections.abc import Callable

import numpy as np

from svrtune._utils.arrays import Array, Floats, Matrix
from svrtune._utils.jit import jit, jit_reduce
from svrtune.solver.newton import prox


@jit_reduce
def _epoch(
    data: Floats,
    columns: Array,
    starts: Array,
    order: Array,
    norms: Floats,
    y: Floats,
    beta: Floats,
    bound: Floats,
    epsilon: float,
    w: Floats,
    b: float,
    rho: float,
    total: float,
) -> tuple[float, float]:
    """One step on each row. Returns Σβ and the largest violation that it met."""
    worst = 0.0
    for first in order:
        for i in range(first, min(first + 32, len(y))):
            values, places = data[starts[i] : starts[i + 1]], columns[starts[i] : starts[i + 1]]
            error = y[i] - b - rho * total
            for k in range(len(values)):
                error -= values[k] * w[places[k]]
            bend = norms[i] + rho
            new = prox(beta[i] + error / bend, epsilon / bend, bound[i])
            change, beta[i] = new - beta[i], new
            if change != 0:
                worst, total = max(worst, abs(change) * bend), total + change
                for k in range(len(values)):
                    w[places[k]] += change * values[k]
    return total, worst


@jit
def _coast(
    data: Floats,
    columns: Array,
    starts: Array,
    beta: Floats,
    old: Floats,
    bound: Floats,
    w: Floats,
    momentum: float,
) -> float:
    """Repeat a share of β's last move; `w` has already. Take back what crosses zero or a bound."""
    total = 0.0
    for i in range(len(beta)):
        now = beta[i]
        wanted = now + momentum * (now - old[i])
        low, high = (0.0 if now >= 0 else -bound[i]), (0.0 if now <= 0 else bound[i])
        beta[i], old[i] = min(max(wanted, low), high), now
        total += beta[i]
        if beta[i] != wanted:
            for k in range(starts[i], starts[i + 1]):
                w[columns[k]] += (beta[i] - wanted) * data[k]
    return total


def descend_sparse(
    X: Matrix,
    norms: Floats,
    r: Floats,
    beta: Floats,
    bound: Floats,
    epsilon: float,
    b: float,
    tol: float,
    proceed: Callable[[], bool],
) -> float:
    """Improve β in place, for rows in random order with residual r. Returns the intercept."""
    matrix = (
        X.data,
        X.indices.astype(np.int32, copy=False).view(np.uint32),
        X.indptr.astype(np.int64),
    )
    # The second term matters when C is small, and few rows are free to steer the intercept.
    start, rho = (
        beta.copy(),
        0.02 * float(norms.mean()) + float(np.median(np.abs(r - b)) + tol) / bound.sum(),
    )
    w, old_w, old = (
        np.zeros(X.shape[1]),
        np.zeros(X.shape[1]),
        beta.copy(),
    )  # w counts from the start
    random, blocks = np.random.default_rng(0), np.arange(0, len(r), 32)
    total, streak, last = 0.0, 0, np.inf
    while proceed():
        random.shuffle(blocks)  # a fixed order stalls, and whole blocks keep reads sequential
        total, worst = _epoch(*matrix, blocks, norms, r, beta, bound, epsilon, w, b, rho, total)
        b += rho * total
        if worst <= tol:
            break
        objective = 0.5 * (w @ w) - (r - b) @ (beta - start) + epsilon * np.abs(beta).sum()
        streak, last = streak + 1 if objective < last else 0, objective
        momentum = min(streak / (streak + 4), 0.98)
        w, old_w = w + momentum * (w - old_w), w
        total = _coast(*matrix, beta, old, bound, w, momentum) - start.sum()
    return b
