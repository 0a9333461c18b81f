"""The reference grid through SVRCV, beside GridSearchCV on scikit-learn's and intelex's SVR."""

import numpy as np
import peers
from common import geomean, parser, split, standardise, tables, timed

from svrtune import SVRCV


def ours(X, y):
    grid = peers.reference_grid(X.shape[1])
    return SVRCV(search="grid", scale=False, cv=peers.FOLDS, scoring=peers.SCORE, **grid).fit(X, y)


def losses(search):
    results = search.cv_results_
    cells = [(p["C"], p["gamma"], p["epsilon"]) for p in results["params"]]
    return np.array(
        [-score for _, score in sorted(zip(cells, results["mean_test_score"], strict=True))]
    )


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--rows", type=int, default=1000, help="most training rows")
    args = arguments.parse_args()
    jobs = [
        ours,
        peers.reference_search,
        lambda X, y: peers.reference_search(X, y, peers.intelex_svr),
    ]
    warm = np.random.default_rng(0).normal(size=(60, 3))
    for job in jobs:
        job(warm[:, :2], warm[:, 2])
    print("| table | rows | svrtune | scikit-learn | intelex | × the faster | worst cell |")
    print("| --- |" + " ---: |" * 6)
    ratios = []
    for name, table in tables(args.data, args.tables).items():
        X, y = map(standardise, split(*table, seed=0, most=args.rows)[:2])
        if len(y) >= 500:
            (mine, t), (theirs, t_sklearn), (_, t_intelex) = (timed(job, X, y) for job in jobs)
            ratios.append(min(t_sklearn, t_intelex) / t)
            worst = np.abs(losses(mine) / losses(theirs) - 1).max()
            print(
                f"| {name} | {len(y)} | {t:.3f} s | {t_sklearn:.1f} s | {t_intelex:.1f} s "
                f"| {ratios[-1]:.0f} | {worst:.2%} |",
                flush=True,
            )
    print(f"\nmean {geomean(ratios):.0f}×, least {min(ratios):.0f}×")


if __name__ == "__main__":
    main()
