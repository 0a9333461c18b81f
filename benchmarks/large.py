"""The default search on very large tables, beside default CatBoost."""

import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pandas as pd
import peers
from common import mixed, parser, rmse, split, tables, timed
from sklearn.datasets import make_friedman1

from svrtune import SVRCV

TEST_ROWS = 50_000
CASES = [("friedman", 100_000), ("friedman", 1_000_000), ("text and gaps", 100_000), ("protein", 0)]


def table(name, rows, data):
    if name == "protein":
        X, y = tables(data, [name])[name]
        return split(pd.DataFrame(X), y, seed=0, most=len(y))
    if name == "friedman":
        X, y = make_friedman1(rows + TEST_ROWS, noise=1, random_state=2)
    else:
        X, y = mixed(rows + TEST_ROWS, seed=2)
    X = pd.DataFrame(X)
    return X[:rows], y[:rows], X[rows:], y[rows:]


def measure(name, rows, data):
    """Runs in a process of its own, whose peak memory is then the fit's and the interpreter's."""
    X, y, X_test, y_test = table(name, rows, data)
    SVRCV().fit(X[:4000], y[:4000])
    model, ours = timed(SVRCV().fit, X, y)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
    trees, theirs = timed(peers.fit_catboost, X, y, -1)
    return (
        f"| {name} | {len(y):,} | {ours:.1f} s | {theirs:.1f} s | {peak / 2**30:.1f} GB "
        f"| {model.n_support_[0]:,} | {rmse(y_test, model.predict(X_test)):.4f} "
        f"| {rmse(y_test, trees(X_test)):.4f} |"
    )


def main():
    args = parser(__doc__).parse_args()
    print(
        "| table | rows | time | CatBoost's | peak memory | support vectors | RMSE | CatBoost's |"
    )
    print("| --- |" + " ---: |" * 7)
    for name, rows in CASES:
        if not args.tables or name in args.tables:
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                print(pool.submit(measure, name, rows, args.data).result(), flush=True)


if __name__ == "__main__":
    main()
