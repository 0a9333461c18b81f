"""Columns that give the target away: it is a sum of a few of them, or one of them in disguise."""

import numpy as np

from svrtune._utils.arrays import Floats, Matrix, is_sparse

_ROWS, _MOST_TERMS = 1000, 4
_LEAST_LEVELS = 12  # a target with fewer values could follow a column by chance
_ROUNDING = 2e-3  # of the target's deviation, for the few digits that a file has
_STRICT = 0.9  # the share of the target's steps that a monotone column must move in too


def _unit_columns(X: Floats) -> Floats:
    X = X - X.mean(axis=0)
    X = X / np.maximum(np.abs(X).max(axis=0), 1e-300)
    return np.asarray(X / np.maximum(np.linalg.norm(X, axis=0), 1e-300))


def giveaways(X: Matrix, y: Floats) -> list[int]:
    """Places of columns in X; empty if there are none."""
    rows = np.flatnonzero(~np.isnan(y))
    rows = rows[:: max(1, len(rows) // _ROWS)]
    if is_sparse(X) or X.shape[1] == 0 or len(np.unique(y[rows])) < _LEAST_LEVELS:
        return []
    X, y = X[rows], y[rows]
    columns, rest = _unit_columns(X), _unit_columns(y)
    chosen: list[int] = []
    for _ in range(min(_MOST_TERMS, X.shape[1])):
        lengths = np.linalg.norm(columns, axis=0)
        chosen.append(int(np.argmax(np.abs(rest @ columns) / np.maximum(lengths, 1e-7))))
        direction = columns[:, chosen[-1]] / max(lengths[chosen[-1]], 1e-7)
        rest = rest - direction * (direction @ rest)
        columns = columns - np.outer(direction, direction @ columns)
        if np.linalg.norm(rest) < _ROUNDING:
            return sorted(chosen)
    order = np.argsort(y)
    steps = np.diff(X[order], axis=0)[np.diff(y[order]) > 0]
    follows = np.maximum((steps > 0).mean(axis=0), (steps < 0).mean(axis=0)) > _STRICT
    monotone = (steps >= 0).all(axis=0) | (steps <= 0).all(axis=0)
    # With one column, a monotone curve is simply the thing being modelled.
    return list(map(int, np.flatnonzero(follows & monotone)[:1])) if X.shape[1] > 1 else []
