"""What each of auto's choices earns: test RMSE without it, over test RMSE with it."""

from unittest.mock import patch

import numpy as np
from common import geomean, parser, rmse, split, tables
from standins import rarer_kinds, standins

from svrtune import SVRCV
from svrtune.search import scales, stages
from svrtune.transforms import columns as forms


def without_kernel(name):
    return patch.object(
        stages, "TRIED_KERNELS", tuple(k for k in stages.TRIED_KERNELS if k != name)
    )


WITHOUT = {
    "a scale per column": patch.object(scales, "MOST_SCALES", 0),
    "log-like columns": patch.object(forms, "logged", lambda *_: None),
    "principal components": patch.object(forms, "decorrelated", lambda *_: None),
    "one shared scale": patch.object(forms, "could_share_a_scale", lambda _: False),
    "0/1 columns as even splits": patch.object(forms, "with_even_bits", lambda plain, _: plain),
    "log target": patch.object(stages, "log_targets", lambda *_: []),
    "all kernels but RBF": patch.object(stages, "TRIED_KERNELS", ("rbf",)),
    **{f"kernel {name}": without_kernel(name) for name in stages.TRIED_KERNELS},
}


def errors(found):
    def one(X, y, X_test, y_test):
        return rmse(y_test, SVRCV().fit(X, y).predict(X_test))

    return np.array([geomean([one(*split(*t, seed)) for seed in range(3)]) for t in found.values()])


def main():
    args = parser(__doc__).parse_args()
    found = {**tables(args.data, args.tables), **standins(), **rarer_kinds()}
    full = errors(found)
    print("| without | mean | where it matters most |\n| --- | ---: | --- |")
    for label, removal in WITHOUT.items():
        with removal:
            ratios = errors(found) / full
        worst = f"{list(found)[ratios.argmax()]} {ratios.max():.2f}"
        print(f"| {label} | {geomean(ratios):.3f} | {worst} |", flush=True)


if __name__ == "__main__":
    main()
