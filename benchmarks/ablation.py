"""What each part of "auto" earns: test RMSE without it, over test RMSE with it."""

import contextlib
from dataclasses import replace
from unittest.mock import patch

import numpy as np
from common import all_frames, geomean, parser, rmse, split
from joblib import Parallel, delayed
from standins import rarer_kinds, standins

from svrtune import SVRCV
from svrtune.learning.recipes import FINE, GENERAL, ROUGH, SMOOTH
from svrtune.search import efforts, schedule, stages
from svrtune.transforms import columns


def with_recipe(recipe):
    return patch.dict(efforts.EFFORTS, normal=efforts.Effort(recipe))


def with_summands(*summands):
    return with_recipe(replace(GENERAL, summands=summands))


def without_stage(name):
    return patch.object(
        schedule, "AUTO_STAGES", [each for each in schedule.AUTO_STAGES if each.__name__ != name]
    )


def with_kernels(*names):
    return patch.object(stages, "TRIED_KERNELS", names)


WITHOUT = {
    "nothing": contextlib.nullcontext,
    "a learnt kernel": lambda: with_recipe(None),
    "warps": lambda: with_recipe(replace(GENERAL, warps=False)),
    "the smooth summand": lambda: with_summands(ROUGH, FINE),
    "its mixtures": lambda: with_summands(replace(SMOOTH, mixtures=0), ROUGH, FINE),
    "both rough summands": lambda: with_summands(SMOOTH),
    "the fine one": lambda: with_summands(SMOOTH, ROUGH),
    "a log target": lambda: without_stage("choose_target"),
    "principal components": lambda: patch.object(columns, "decorrelated", lambda *_: None),
    "one shared scale": lambda: patch.object(columns, "could_share_a_scale", lambda *_: False),
    "plain rivals": lambda: without_stage("choose_kernel"),
    "the linear and Tanimoto ones": lambda: with_kernels("matern32", "rbf", "exponential"),
}


def error(label, table, seed):
    X, y, X_test, y_test = split(*table, seed)
    with WITHOUT[label]():
        return rmse(y_test, SVRCV(n_jobs=1).fit(X, y).predict(X_test))


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--seeds", type=int, nargs="*", default=[0])
    args, full = arguments.parse_args(), None
    found = {**all_frames(args.data, args.tables), **standins(), **rarer_kinds()}
    print("| without | mean | where it matters most |\n| --- | ---: | --- |")
    with Parallel(-1) as parallel:
        for label in WITHOUT:
            each = parallel(delayed(error)(label, t, s) for t in found.values() for s in args.seeds)
            errors = np.exp(np.log(each).reshape(len(found), -1).mean(axis=1))
            full = errors if full is None else full
            ratios = errors / full
            worst = f"`{list(found)[ratios.argmax()]}` {ratios.max():.2f}"
            print(f"| {label} | {geomean(ratios.clip(0.5, 2)):.3f} | {worst} |", flush=True)


if __name__ == "__main__":
    main()
