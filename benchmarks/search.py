"""Test error and time of `SVRCV().fit`, as ratios to the reference search, beside other peers."""

import json
from pathlib import Path

import numpy as np
import peers
from common import geomean, parser, rmse, split, tables, timed
from standins import standins

from svrtune import SVRCV

METHODS = {
    "reference": peers.fit_reference,
    "svrtune": lambda X, y: SVRCV().fit(X, y).predict,
    "optuna": peers.fit_optuna,
    "boosting": peers.fit_boosting,
    "extra_trees": peers.fit_extra_trees,
}


def measure(method, table, seed):
    X, y, X_test, y_test = split(*table, seed)
    predict, seconds = timed(method, X, y)
    return rmse(y_test, predict(X_test)), seconds


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--seeds", type=int, nargs="*", default=[0, 1, 2])
    arguments.add_argument("--skip", nargs="*", default=[], choices=list(METHODS)[2:])
    arguments.add_argument("--keep", type=Path, help="reuse the peers' figures from this file")
    arguments.add_argument("--standins", action="store_true", help="generated tables instead")
    args = arguments.parse_args()
    methods = {name: method for name, method in METHODS.items() if name not in args.skip}
    found = standins() if args.standins else tables(args.data, args.tables)
    kept = json.loads(args.keep.read_text()) if args.keep and args.keep.exists() else {}
    warm = np.random.default_rng(0).normal(size=(60, 3))
    for method in methods.values():
        method(warm[:, :2], warm[:, 2])
    others = list(methods)[1:]
    print(f"| table | rows | seconds | speed | {' | '.join(others)} |")
    print("| --- |" + " ---: |" * (3 + len(others)))
    errors, speeds = [], {False: [], True: []}
    for name, table in found.items():
        figures = []
        for label, method in methods.items():
            keys = [f"{label} {name} {seed}" for seed in args.seeds]
            for key, seed in zip(keys, args.seeds, strict=True):
                if label == "svrtune" or key not in kept:
                    kept[key] = measure(method, table, seed)
            figures.append([geomean(column) for column in np.transpose([kept[k] for k in keys])])
        if args.keep:
            args.keep.write_text(json.dumps(kept))
        error, seconds = np.transpose(figures)
        rows = len(split(*table, 0)[1])
        errors.append(error[1:] / error[0])
        speeds[rows >= 500].append(seconds[0] / seconds[1:])
        ratios = " | ".join(f"{ratio:.3f}" for ratio in errors[-1])
        speed = seconds[0] / seconds[1]
        print(f"| {name} | {rows} | {seconds[1]:.2f} | {speed:.0f}× | {ratios} |", flush=True)
    for label, values in [
        ("mean RMSE", errors),
        ("speed, 500 rows up", speeds[True]),
        ("speed, below", speeds[False]),
    ]:
        if values:
            means = " | ".join(f"{geomean(column):.3g}" for column in np.transpose(values))
            print(f"| **{label}** | | | | {means} |")


if __name__ == "__main__":
    main()
