"""Kinds of generated table on which a reported error or an interval could mislead.

Each function gives X, y and what `fit` is told about the rows. The first n rows are for training,
and the rest are what the future would bring.
"""

import numpy as np

NEW_ROWS = 2000


def _smooth(r, rows, columns=4):
    X = r.normal(size=(rows, columns))
    return X, np.sin(1.5 * X[:, 0]) + 0.7 * X[:, 1] + 0.3 * X[:, 1] * X[:, 2]


def plain(r, n):
    X, f = _smooth(r, n + NEW_ROWS)
    return X, f + 0.5 * r.normal(size=len(f)), {}


def heavy_tails(r, n):
    X, f = _smooth(r, n + NEW_ROWS)
    return X, f + 0.4 * r.standard_t(3, len(f)), {}


def skewed_noise(r, n):
    X, f = _smooth(r, n + NEW_ROWS)
    return X, f + 0.5 * r.lognormal(0, 0.8, len(f)), {}


def rare_subgroup(r, n):
    X, f = _smooth(r, n + NEW_ROWS)
    marked = r.random(len(f)) < 0.06
    y = (10 + f + 0.5 * r.normal(size=len(f))) * np.where(marked, 20, 1)
    return np.column_stack([X, marked]), y, {}


def counts(r, n):
    X, f = _smooth(r, n + NEW_ROWS)
    return X, r.poisson(np.exp(0.5 + 0.6 * f)).astype(float), {}


def mostly_zeros(r, n):
    X, f = _smooth(r, n + NEW_ROWS)
    happens = r.random(len(f)) < 1 / (1 + np.exp(1.6 - 1.2 * f))
    return X, happens * r.gamma(3, 10, len(f)), {}


def copied_rows(r, n):
    X, y, _ = plain(r, n)
    order = np.concatenate([r.integers(n // 2, size=n), np.arange(n, len(y))])
    return X[order], y[order], {}


def repeats(r, n):
    """Columns with few values, so that rows are equal by chance."""
    X = r.integers(3, size=(n + NEW_ROWS, 2)).astype(float)
    y = np.round(100 + 6 * X[:, 0] + 4 * X[:, 1] + 5 * r.normal(size=len(X)))
    return X, y * (r.random(len(X)) > 0.25), {}


def _grouped(r, n, count):
    X, f = _smooth(r, n + NEW_ROWS)
    group = np.concatenate([np.arange(n) % count, count + np.arange(NEW_ROWS) // 5])
    y = f + 0.6 * r.normal(size=group.max() + 1)[group] + 0.3 * r.normal(size=len(f))
    return X, y, {"groups": group[:n]}


def six_groups(r, n):
    return _grouped(r, n, 6)


def few_groups(r, n):
    return _grouped(r, n, 15)


def many_groups(r, n):
    return _grouped(r, n, n // 3)


def drift(r, n):
    """The level wanders. New rows reach as far ahead as an outer fold does."""
    X, f = _smooth(r, n + max(n * 2 // 15, 6))
    level = r.normal(size=len(f)).cumsum() / np.sqrt(n)
    return X, f + level + 0.4 * r.normal(size=len(f)), {"time": np.arange(n)}


def growing_noise(r, n):
    X, f = _smooth(r, n + NEW_ROWS)
    return X, f + 0.3 * np.exp(0.6 * X[:, 3]) * r.normal(size=len(f)), {}


def pure_noise(r, n):
    X, f = _smooth(r, n + NEW_ROWS)
    return X, r.normal(size=len(f)), {}


def no_noise(r, n):
    X = r.uniform(-2, 2, (n + NEW_ROWS, 3))
    return X, np.sin(1.5 * X[:, 0]) + 0.7 * X[:, 1] + 0.3 * X[:, 1] * X[:, 2], {}


def wide(r, n):
    factors, f = _smooth(r, n + NEW_ROWS)
    X = factors @ r.normal(size=(4, 300)) + r.normal(size=(len(f), 300))
    return X, f + 0.5 * r.normal(size=len(f)), {}


KINDS = [
    plain, heavy_tails, skewed_noise, rare_subgroup, counts, mostly_zeros, copied_rows, repeats,
    six_groups, few_groups, many_groups, drift, growing_noise, pure_noise, no_noise, wide,
]  # fmt: skip
