"""Whether the reported error and the 90% intervals hold on rows that the fit never had."""

import numpy as np
from common import geomean, parser, rmse, tables

from svrtune import SVRCV


def check(X, y, train, test, groups=None):
    """RMSE, true and reported; coverage after a default fit and an assessed one."""
    extra = {} if groups is None else {"groups": groups[train]}
    plain, assessed = (SVRCV(outer_cv=k).fit(X[train], y[train], **extra) for k in (None, 5))
    bounds = [model.predict_interval(X[test]).T for model in (plain, assessed)]
    covered = [np.mean((lower <= y[test]) & (y[test] <= upper)) for lower, upper in bounds]
    return rmse(y[test], assessed.predict(X[test])), assessed.test_rmse_, *covered


def figures(draws):
    true, reported, plain, assessed = np.transpose(draws)
    return np.linalg.norm(true) / np.linalg.norm(reported), plain.mean(), assessed.mean()


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--draws", type=int, default=10)
    args = arguments.parse_args()
    found, random = tables(args.data, args.tables), np.random.default_rng(0)
    print("| rows | tables | true / reported RMSE | coverage | lowest table | with outer_cv |")
    print("| ---: | ---: | ---: | ---: | --- | ---: |")
    for n in (50, 150, 1000):
        results = {}
        for name, (X, y) in found.items():
            if len(y) >= 1.25 * n:
                orders = [
                    random.permutation(len(y)) for _ in range(args.draws // (1 + n // 1000 * 2))
                ]
                results[name] = figures([check(X, y, o[:n], o[n : n + 2000]) for o in orders])
        ratio, plain, assessed = np.transpose(list(results.values()))
        lowest = f"{list(results)[plain.argmin()]} {plain.min():.1%}"
        print(
            f"| {n} | {len(results)} | {geomean(ratio):.2f} | {plain.mean():.1%} | {lowest} | "
            f"{assessed.mean():.1%} |",
            flush=True,
        )
    if "concrete" in found:
        X, y = found["concrete"]
        mix = np.unique(X[:, :-1], axis=0, return_inverse=True)[1]  # all columns but the age
        unseen = [(random.random(mix.max() + 1) < 0.25)[mix] for _ in range(2 * args.draws)]
        ratio, plain, assessed = figures([check(X, y, ~test, test, mix) for test in unseen])
        print(f"| concrete, unseen mixes | 1 | {ratio:.2f} | {plain:.1%} | | {assessed:.1%} |")


if __name__ == "__main__":
    main()
