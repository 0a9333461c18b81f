"""Test error and time of `SVRCV().fit` at each effort, beside default CatBoost.

CatBoost's errors on the same splits are read from DATA/test_rmse.csv.
"""

import numpy as np
import pandas as pd
import peers
from common import all_frames, geomean, parser, rmse, split, timed
from joblib import Parallel, delayed

from svrtune import SVRCV

EFFORTS = ("quick", "normal", "thorough")
TIMED_ROWS, LARGE_ROWS = 500, 3000


def methods(jobs, *others):
    def ours(effort):
        return lambda X, y: SVRCV(effort=effort, n_jobs=jobs).fit(X, y).predict

    theirs = {"CatBoost": lambda X, y: peers.fit_catboost(X, y, jobs), "grid": peers.fit_reference}
    return {effort: ours(effort) for effort in EFFORTS} | {name: theirs[name] for name in others}


def measure(name, table, seed, most, each, warm_up):
    X, y, X_test, y_test = split(*table, seed, most)
    found = []
    for label, method in each.items():
        if warm_up:
            method(X[:40], y[:40])
        predict, seconds = timed(method, X, y)
        found.append((name, seed, label, rmse(y_test, predict(X_test)), seconds))
    return found


def by_table(runs, values):
    return runs.pivot_table(values, "table", "method", geomean)


def show(title, ratios, worst):
    print(f"\n| {title} | mean | median | worst |\n| --- | ---: | ---: | --- |")
    for label, column in ratios.items():
        mean = geomean(column.clip(0.5, 2) if worst is max else column)
        name = worst(column.index, key=column.get)
        print(f"| {label} | {mean:.3f} | {column.median():.3f} | {column[name]:.2f} `{name}` |")


def main():
    arguments = parser(__doc__)
    arguments.add_argument("job", choices=["errors", "speed", "large"])
    args = arguments.parse_args()
    found = all_frames(args.data, args.tables)
    # The most training rows, the least, the seeds, the methods, and how many tables run at once.
    most, least, seeds, each, together = {
        "errors": (1000, 0, range(3), methods(1), -1),
        "speed": (1000, TIMED_ROWS, [0], methods(-1, "CatBoost", "grid"), 1),
        "large": (8000, LARGE_ROWS, [0], methods(1, "CatBoost"), -1),
    }[args.job]
    results = Parallel(together)(
        delayed(measure)(name, table, seed, most, each, args.job != "errors")
        for name, table in found.items()
        for seed in seeds
        if len(table[1]) * 3 // 4 >= least
    )
    runs = pd.DataFrame(
        [run for some in results for run in some], columns=["table", "seed", "method", "rmse", "s"]
    )
    known = pd.read_csv(args.data / "test_rmse.csv").query("most_rows == @most")
    runs = runs.merge(known, on=["table", "seed"]).eval("ratio = rmse / catboost")
    errors, seconds = by_table(runs, "ratio"), by_table(runs, "s")
    print(errors.join(seconds.add_suffix(" s")).round(2).to_string())
    show(f"RMSE over CatBoost's, {len(errors)} tables", errors, max)
    if "grid" in each:
        show("RMSE over the grid's", errors[list(EFFORTS)].div(errors["grid"], axis=0), max)
    for peer in (name for name in each if name not in EFFORTS):
        show(f"speed over {peer}'s", seconds[list(EFFORTS)].rdiv(seconds[peer], axis=0), min)
    show("speed over normal's", seconds[list(EFFORTS)].rdiv(seconds["normal"], axis=0), min)
    print("\nseconds:", np.exp(np.log(seconds).mean()).round(3).to_dict())


if __name__ == "__main__":
    main()
