"""One NuSVR.fit, beside scikit-learn and scikit-learn-intelex."""

import itertools

import numpy as np
import peers
from common import best_time, generated, geomean, parser, standardise, tables

from svrtune import NuSVR

CASES = "concrete airfoil abalone kin8nm power_plant california"
SETTINGS = [
    {"nu": 0.5, "C": 1},
    {"nu": 0.2, "C": 10},
    {"nu": 0.8, "C": 10},
    {"nu": 0.5, "C": 1, "kernel": "linear"},
]
MOST_DIFFERENCE = 0.03  # in deviations of y; all three stop at a gap of 0.001


def main():
    arguments = parser(__doc__)
    arguments.add_argument(
        "--slow-peer-rows", type=int, default=5_000, help="above this, scikit-learn is skipped"
    )
    args = arguments.parse_args()
    makers = [NuSVR, peers.intelex_nusvr, peers.sklearn_nusvr]
    for make, params in itertools.product(makers, SETTINGS):
        make(**params).fit(*generated(2000))
    print(
        "| table | rows | kernel | nu | C | svrtune | intelex | scikit-learn | fit | "
        "largest difference |"
    )
    print("| --- | ---: | --- |" + " ---: |" * 7)
    ratios, differences = [], []
    for name, table in tables(args.data, args.tables or CASES.split()).items():
        X, y = map(standardise, table)
        for params in SETTINGS:
            used = makers[: 2 if len(y) > args.slow_peer_rows else 3]
            fits = [best_time(make(**params).fit, X, y, seconds=0.3) for make in used]
            (ours, *_, theirs), times = zip(*fits, strict=True)
            ratios.append(min(times[1:]) / times[0])
            differences.append(np.abs(ours.predict(X[:2000]) - theirs.predict(X[:2000])).max())
            case = [name, len(y), ours.kernel, ours.nu, ours.C]
            seconds = [f"{t:.3g} s" for t in times] + [""] * (3 - len(times))
            cells = [*case, *seconds, f"{ratios[-1]:.1f}×", f"{differences[-1]:.3f}"]
            print(f"| {' | '.join(map(str, cells))} |", flush=True)
    for label, summary in (("mean", geomean), ("least", min)):
        print(f"| **{label}** | | | | | | | | {summary(ratios):.1f}× | |")
    if max(differences) > MOST_DIFFERENCE:
        raise SystemExit(f"predictions differ from a peer's by {max(differences):.3f}")


if __name__ == "__main__":
    main()
