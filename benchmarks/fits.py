"""One SVR.fit and its predict, beside scikit-learn and scikit-learn-intelex."""

import numpy as np
import peers
from common import best_time, geomean, parser, standardise, tables

from svrtune import SVR

CASES = "concrete airfoil abalone kin8nm power_plant california protein"


def main():
    arguments = parser(__doc__)
    arguments.add_argument(
        "--slow-peer-rows", type=int, default=10_000, help="above this, scikit-learn is skipped"
    )
    args = arguments.parse_args()
    makers = [SVR, peers.intelex_svr, peers.sklearn_svr]
    for make in makers:
        make().fit(np.eye(9), np.arange(9.0)).predict(np.eye(9))
    print(
        "| table | rows | C | svrtune | intelex | scikit-learn | fit | predict 10,000 | "
        "predict 1 | largest difference |"
    )
    print("| --- |" + " ---: |" * 9)
    ratios = []
    for name, table in tables(args.data, args.tables or CASES.split()).items():
        X, y = map(standardise, table)
        new = X[np.random.default_rng(0).integers(len(y), size=10_000)]
        for C in (1, 10, 100):
            times, predictions = [], []
            for make in makers[: 2 if len(y) > args.slow_peer_rows else 3]:
                model, fit = best_time(make(C=C).fit, X, y)
                predicted, many = best_time(model.predict, new, seconds=0.2)
                times.append((fit, many, best_time(model.predict, new[:1], seconds=0.02)[1]))
                predictions.append(predicted)
            ratios.append(np.min(times[1:], axis=0) / times[0])
            seconds = [f"{t[0]:.3g} s" for t in times] + [""] * (3 - len(times))
            speeds = [f"{ratio:.1f}×" for ratio in ratios[-1]]
            difference = np.abs(predictions[0] - predictions[-1]).max()
            print(
                f"| {' | '.join([name, str(len(y)), str(C), *seconds, *speeds])} | "
                f"{difference:.3f} |",
                flush=True,
            )
    for label, summary in (("mean", geomean), ("least", min)):
        print(
            f"| **{label}** | | | | | | "
            f"{' | '.join(f'{summary(c):.1f}×' for c in np.transpose(ratios))} | |"
        )


if __name__ == "__main__":
    main()
