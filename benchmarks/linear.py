"""The linear kernel beside LinearSVR on centred y."""

import warnings

import numpy as np
import scipy.sparse as sp
from common import best_time, geomean
from sklearn.svm import LinearSVR

from svrtune import SVR

EPSILON = 0.1
CS = (0.01, 0.1, 1.0)


def words(r, rows, columns, per_row=50):
    """Rows of unit length whose columns are as unevenly used as words are."""
    share = 1 / np.arange(10, columns + 10)
    used = r.choice(columns, rows * per_row, p=share / share.sum()).astype(np.int32)
    places = np.arange(rows, dtype=np.int32).repeat(per_row), used
    return sp.csr_array((np.full(len(used), per_row**-0.5), places), (rows, columns))


def scattered(r, rows, columns):
    return sp.random_array((rows, columns), density=20 / columns, rng=r, format="csr")


def dense(r, rows, columns):
    return r.normal(size=(rows, columns))


CASES = [
    (dense, 800, 8),
    (dense, 1000, 2000),
    (dense, 8000, 8),
    (dense, 100_000, 50),
    (scattered, 800, 400),
    (scattered, 100_000, 50_000),
    (words, 800, 5000),
    (words, 10_000, 20_000),
    (words, 100_000, 50_000),
]


def objective(model, X, y, C):
    w = np.ravel(model.coef_.toarray() if sp.issparse(model.coef_) else model.coef_)
    return 0.5 * w @ w + C * np.maximum(np.abs(y - model.predict(X)) - EPSILON, 0).sum()


def main():
    r, speeds = np.random.default_rng(1), []
    warnings.filterwarnings("ignore", "Liblinear failed")
    print(f"| rows | {' | '.join(f'C = {C:g}' for C in CS)} | highest objective |")
    print("| --- |" + " ---: |" * (len(CS) + 1))
    for make, rows, columns in CASES:
        X = make(r, rows, columns)
        y = X @ r.normal(size=columns)
        y = y / y.std() + 0.3 * r.normal(size=rows)
        y -= y.mean()
        SVR(kernel="linear").fit(X[:3000], y[:3000])
        cells, excess = [], []
        for C in CS:
            models = SVR(kernel="linear"), LinearSVR(random_state=0)
            (ours, t), (theirs, their_t) = (
                best_time(model.set_params(C=C, epsilon=EPSILON).fit, X, y, seconds=0.2)
                for model in models
            )
            speeds.append(their_t / t)
            cells.append(f"{t * 1e3:,.1f} ms, {speeds[-1]:.1f}×")
            excess.append(objective(ours, X, y, C) / objective(theirs, X, y, C) - 1)
        label = f"{make.__name__}, {rows:,} × {columns:,}"
        print(f"| {label} | {' | '.join(cells)} | {max(excess):+.0e} |", flush=True)
    print(f"\nmean {geomean(speeds):.1f}×, least {min(speeds):.1f}×")


if __name__ == "__main__":
    main()
