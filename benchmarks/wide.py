"""One SVR.fit and its predict on wide rows, beside scikit-learn-intelex and the bare product."""

import argparse

import numpy as np
import peers
from common import best_time, geomean

from svrtune import SVR

NEW_ROWS = 5000
AGREEMENT = 0.02  # of y's deviation; both solvers stop near 0.001
# The kind of rows, their number, their columns, and C.
CASES = [
    ("embeddings", 3000, 2048, 1),
    ("embeddings", 5000, 384, 10),
    ("embeddings", 10_000, 768, 1),
    ("embeddings", 20_000, 300, 3),
    ("independent", 6000, 1000, 10),
    ("one-hot", 10_000, 600, 1),
]


def embeddings(r, rows, columns):
    """Rows of unit length around a common direction, with a few strong axes and many weak ones."""
    hidden = r.normal(size=(rows, columns))
    X = (hidden / np.arange(1, columns + 1) ** 0.5) @ r.normal(size=(columns, columns))
    X += 2 * r.normal(size=columns)
    return X / np.linalg.norm(X, axis=1, keepdims=True), hidden


def independent(r, rows, columns):
    X = r.normal(size=(rows, columns))
    return X, X @ r.normal(size=(columns, 4)) / columns**0.5


def one_hot(r, rows, columns):
    """Six categories, beside four numbers."""
    levels, numbers = (columns - 4) // 6, r.normal(size=(rows, 4))
    codes = (levels * r.random((6, rows)) ** 2).astype(int)
    effect = sum(r.normal(size=levels)[own] for own in codes) / 3
    return np.hstack([numbers, *np.eye(levels)[codes]]), numbers + effect[:, None]


def table(kind, rows, columns, seed):
    r = np.random.default_rng(seed)
    make = {"embeddings": embeddings, "independent": independent, "one-hot": one_hot}[kind]
    X, h = make(r, rows + NEW_ROWS, columns)
    y = np.sin(h[:, 0]) + h[:, 1] * np.tanh(h[:, 2]) + 0.5 * h[:, 3] + 0.3 * r.normal(size=len(X))
    return X[:rows], y[:rows] / y.std(), X[rows:]


def product_rate(dtype):
    A = np.ones((3000, 768), dtype)
    B, out = A.T.copy(), np.empty((3000, 3000), dtype)
    return 2 * A.size * len(A) / best_time(np.dot, A, B, out)[1] / 1e9


def main():
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--seed", type=int, default=0)
    seed = arguments.parse_args().seed
    rates = {dtype: product_rate(dtype) for dtype in ("float32", "float64")}
    print("NumPy's matrix product, GFLOP/s:", {name: round(rate) for name, rate in rates.items()})
    print("| rows | C | type | fit | speed | GFLOP/s | predict 5,000 | speed | GFLOP/s |")
    print("| --- | ---: | --- |" + " ---: |" * 6)
    speeds = []
    for kind, rows, columns, C in CASES:
        for dtype in rates:
            X, y, new = (part.astype(dtype) for part in table(kind, rows, columns, seed))
            times, predictions = [], []
            for make in (peers.intelex_svr, SVR):
                make(C=C).fit(X, y).predict(new)
                model, fit = best_time(make(C=C).fit, X, y)
                predicted, predict = best_time(model.predict, new)
                times.append((fit, predict))
                predictions.append(predicted)
            np.testing.assert_allclose(*predictions, atol=AGREEMENT)
            speeds.append(np.divide(*times))
            # A fit counts half of the matrix, as the other half is its mirror image.
            work = np.array([rows**2, 2 * NEW_ROWS * len(model.support_)]) * columns / 1e9
            cells = zip(times[1], speeds[-1], work, strict=True)
            figures = " | ".join(f"{t:.2f} s | {speed:.1f}× | {w / t:.0f}" for t, speed, w in cells)
            print(f"| {kind}, {rows:,} × {X.shape[1]:,} | {C} | {dtype} | {figures} |", flush=True)
    for label, summary in (("mean", geomean), ("least", min)):
        fit, predict = map(summary, np.transpose(speeds))
        print(f"| **{label}** | | | | {fit:.1f}× | | | {predict:.1f}× | |")


if __name__ == "__main__":
    main()
