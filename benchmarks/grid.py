"""The reference grid through SVRCV, beside GridSearchCV on scikit-learn's and intelex's SVR."""

import numpy as np
import peers
from common import best_time, geomean, parser, split, standardise, tables, timed
from sklearn.model_selection import GridSearchCV, ParameterGrid

from svrtune import SVRCV


def ours(X, y):
    grid = peers.reference_grid(X.shape[1])
    return SVRCV(search="grid", scale=False, cv=peers.FOLDS, scoring=peers.SCORE, **grid).fit(X, y)


def theirs(X, y, svr, every):
    """Their losses. A sample of the cells takes each parameter's values equally often."""
    grid = peers.reference_grid(X.shape[1])
    cells = [
        {name: [value] for name, value in cell.items()}
        for cell in ParameterGrid(grid)
        if sum(grid[name].index(value) for name, value in cell.items()) % every == 0
    ]
    search = GridSearchCV(svr(), cells, cv=peers.FOLDS, scoring=peers.SCORE, n_jobs=-1, refit=False)
    return losses(search.fit(X, y))


def losses(search):
    results = search.cv_results_
    cells = [(p["C"], p["gamma"], p["epsilon"]) for p in results["params"]]
    return dict(zip(cells, -results["mean_test_score"], strict=True))


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--rows", type=int, default=1000, help="training rows")
    arguments.add_argument("--sample", action="store_true", help="time a fifth of the peers' fits")
    args = arguments.parse_args()
    every, rivals = 5 if args.sample else 1, (peers.sklearn_svr, peers.intelex_svr)
    warm = np.random.default_rng(0).normal(size=(500, 3))
    ours(warm[:, :2], warm[:, 2])
    for svr in rivals:
        theirs(warm[:60, :2], warm[:60, 2], svr, 5)
    print("| table | rows | svrtune | scikit-learn | intelex | × the faster | worst cell |")
    print("| --- |" + " ---: |" * 6)
    ratios = []
    for name, table in tables(args.data, args.tables).items():
        X, y = map(standardise, split(*table, seed=0, most=args.rows)[:2])
        if len(y) == args.rows:
            mine, t = best_time(ours, X, y)
            (exact, a), (_, b) = (timed(theirs, X, y, svr, every) for svr in rivals)
            ratios.append(every * min(a, b) / t)
            worst = max(abs(losses(mine)[cell] / loss - 1) for cell, loss in exact.items())
            print(
                f"| {name} | {len(y):,} | {t:.2f} s | {every * a:.0f} s | {every * b:.0f} s "
                f"| {ratios[-1]:.0f} | {worst:.2%} |",
                flush=True,
            )
    print(f"\nmean {geomean(ratios):.0f}×, least {min(ratios):.0f}×")


if __name__ == "__main__":
    main()
