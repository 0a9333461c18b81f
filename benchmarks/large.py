"""Large tables: tuning on protein, and the memory of exact and landmark fits."""

import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import peers
from common import generated, parser, rmse, standardise, tables, timed

from svrtune import SVR, SVRCV


def protein(data):
    X, y = tables(data, ["protein"])["protein"]
    order = np.random.default_rng(0).permutation(len(y))
    train, test = order[:40_000], order[40_000:]
    SVRCV().fit(X[:500], y[:500])
    model, ours = timed(SVRCV().fit, X[train], y[train])
    trees = rmse(y[test], peers.fit_boosting(X[train], y[train])(X[test]))
    print(
        f"SVRCV: {ours:.1f} s, RMSE {rmse(y[test], model.predict(X[test])):.3f} (boosting "
        f"{trees:.3f})",
        flush=True,
    )
    plain = timed(peers.sklearn_svr().fit, standardise(X[train]), standardise(y[train]))[1]
    print(
        f"one scikit-learn fit: {plain:.1f} s, so SVRCV takes {ours / plain:.2f} fits", flush=True
    )


def one_fit(rows, landmarks):
    """Runs in a process of its own, whose peak memory is then the fit's and the interpreter's."""
    model = SVR(max_support_vectors=landmarks, memory_limit="3GB")
    seconds = timed(model.fit, *generated(rows))[1]
    X, y = generated(5000, seed=1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    return f"{seconds:.0f} s, peak {peak / 2**30:.2f} GB, RMSE {rmse(y, model.predict(X)):.3f}"


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--only", choices=["protein", "memory"])
    args = arguments.parse_args()
    if args.only != "protein":
        for rows, landmarks in ((200_000, None), (1_000_000, 500)):
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                print(
                    f"{rows:,} rows, landmarks {landmarks}: "
                    f"{pool.submit(one_fit, rows, landmarks).result()}",
                    flush=True,
                )
    if args.only != "memory":
        protein(args.data)


if __name__ == "__main__":
    main()
