"""Whether the reported error, the verdict, the 90% intervals and `outside` hold on new rows.

Without a data folder it draws generated tables. The product's constants were set on seeds below
1000, so the default seeds are a test.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from common import frames, geomean, rmse
from joblib import Parallel, delayed
from kinds import KINDS

from svrtune import SVRCV
from svrtune.report.summary import as_json

HEADER = "true / reported RMSE | coverage | with outer_cv | infinite | skill claimed | outside |"


def check(X, y, X_new, y_new, extra, folds):
    """One draw. Infinite bounds are counted apart, and add nothing to the coverage."""
    plain, assessed = (SVRCV(outer_cv=k, n_jobs=1).fit(X, y, **extra) for k in (None, folds))
    covered = []
    for model in (plain, assessed):
        lower, upper = model.predict_interval(X_new).T
        inside = np.mean((lower <= y_new) & (y_new <= upper))
        covered.append(inside if np.isfinite(upper).all() else np.nan)
    return {
        "ratio": rmse(y_new, assessed.predict(X_new)) / assessed.test_rmse_,
        "plain": covered[0],
        "assessed": covered[1],
        "infinite": np.isnan(covered).mean(),
        "skill": as_json(assessed.model_)["outcome"] in ("wins", "ties", "loses"),
        "outside": plain.outside(X_new).mean(),
    }


def of_kind(kind, n, seed, folds):
    X, y, extra = kind(np.random.default_rng([seed, n]), n)
    return check(X[:n], y[:n], X[n:], y[n:], extra, folds)


def of_table(X, y, n, seed, folds):
    order = np.random.default_rng(seed).permutation(len(y))
    train, new = order[:n], order[n : n + 2000]
    return check(X.iloc[train], y[train], X.iloc[new], y[new], {}, folds)


def summed_up(draws):
    draws = pd.DataFrame(draws).astype(float)
    return {**draws.mean(), "ratio": draws["ratio"].median()}


def show(name, n, found):
    shares = [found[key] for key in ("plain", "assessed", "infinite", "skill", "outside")]
    cells = " | ".join("" if np.isnan(share) else f"{share:.1%}" for share in shares)
    print(f"| {name} | {n} | {found['ratio']:.2f} | {cells} |", flush=True)


def main():
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("data", type=Path, nargs="?", help="folder that holds more/*.csv")
    arguments.add_argument("--only", nargs="*", help="only these kinds or tables")
    arguments.add_argument("--rows", type=int, nargs="*", default=[50, 200, 1000])
    arguments.add_argument("--draws", type=int, default=100, help="at 50 rows; fewer at more")
    arguments.add_argument("--first-seed", type=int, default=1000)
    arguments.add_argument("--outer-cv", type=int, default=5)
    args = arguments.parse_args()
    cases = frames(args.data, "more") if args.data else {kind.__name__: kind for kind in KINDS}
    print(f"| table | rows | {HEADER}\n| --- |" + " ---: |" * 7)
    with Parallel(-1) as parallel:
        for n in args.rows:
            draws, results = max(2, round(args.draws * (50 / n) ** 0.5)), []
            seeds = range(args.first_seed, args.first_seed + draws)
            for name, case in cases.items():
                if (args.only and name not in args.only) or (args.data and len(case[1]) < 1.25 * n):
                    continue
                job, given = (of_table, case) if args.data else (of_kind, [case])
                found = parallel(delayed(job)(*given, n, seed, args.outer_cv) for seed in seeds)
                results.append(summed_up(found))
                show(name, n, results[-1])
            table = pd.DataFrame(results)
            show(f"**mean of {len(table)}**", n, {**table.mean(), "ratio": geomean(table["ratio"])})


if __name__ == "__main__":
    main()
