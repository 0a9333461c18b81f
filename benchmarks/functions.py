"""Noise-free functions on Latin hypercubes, beside scikit-learn's Gaussian process.

The process has an RBF scale for each column. Errors under 0.001 of y's deviation count as 0.001.
"""

import argparse
import warnings

import numpy as np
from common import geomean, rmse, timed
from scipy.stats import qmc
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

from svrtune import SVRCV


def branin(a, b):
    bowl = (b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6) ** 2
    return bowl + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


def borehole(rw, r, Tu, Hu, Tl, Hl, L, Kw):
    log = np.log(r / rw)
    return 2 * np.pi * Tu * (Hu - Hl) / (log * (1 + 2 * L * Tu / (log * rw**2 * Kw) + Tu / Tl))


def ishigami(a, b, c):
    return np.sin(a) * (1 + 0.1 * c**4) + 7 * np.sin(b) ** 2


def otl_circuit(Rb1, Rb2, Rf, Rc1, Rc2, beta):
    base, gain = 12 * Rb2 / (Rb1 + Rb2), beta * (Rc2 + 9)
    return ((base + 0.74) * gain + 11.35 * Rf + 0.74 * Rf * gain / Rc1) / (gain + Rf)


def quadratic(a, b, c):
    return a - 2 * b + 0.5 * c + 1.5 * a**2 - b**2 + 0.7 * c**2 + a * b - 0.6 * b * c


RANGES = {
    branin: ([-5, 0], [10, 15]),
    borehole: (
        [0.05, 100, 63070, 990, 63.1, 700, 1120, 9855],
        [0.15, 50000, 115600, 1110, 116, 820, 1680, 12045],
    ),
    ishigami: ([-np.pi] * 3, [np.pi] * 3),
    otl_circuit: ([50, 25, 0.5, 1.2, 0.25, 50], [150, 70, 3, 2.5, 1.2, 300]),
    quadratic: ([-1] * 3, [1] * 3),
}


def fit_process(U, y):
    scales = RBF(np.ones(U.shape[1]), (1e-2, 1e3))
    kernel = ConstantKernel(1, (1e-3, 1e6)) * scales + WhiteKernel(1e-4, (1e-10, 1))
    process = GaussianProcessRegressor(
        kernel, normalize_y=True, n_restarts_optimizer=2, random_state=0
    )
    with warnings.catch_warnings(action="ignore"):
        return process.fit(U, y)


def draw(function, rows, seed):
    """Points of the unit cube, to train and to test on, each with the function's values."""
    low, high = RANGES[function]
    train = qmc.LatinHypercube(len(low), seed=seed).random(rows)
    test = np.random.default_rng(seed).random((2000, len(low)))
    return [(U, function(*qmc.scale(U, low, high).T)) for U in (train, test)]


def error(model, U, y):
    return max(rmse(y, model.predict(U)) / y.std(), 1e-3)


def main():
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--rows", type=int, nargs="*", default=[15, 30, 60, 120, 300])
    arguments.add_argument("--seeds", type=int, nargs="*", default=[100, 101, 102])
    args, ratios, seconds = arguments.parse_args(), [], []
    print(f"| rows | {' | '.join(map(str, args.rows))} |\n| --- |" + " ---: |" * len(args.rows))
    for function in RANGES:
        for rows in args.rows:
            each = []
            for train, test in (draw(function, rows, seed) for seed in args.seeds):
                model, took = timed(SVRCV().fit, *train)
                each.append(error(model, *test) / error(fit_process(*train), *test))
                seconds.append(took)
            ratios.append(geomean(each))
        cells = " | ".join(f"{ratio:.2f}" for ratio in ratios[-len(args.rows) :])
        print(f"| {function.__name__} | {cells} |", flush=True)
    print(f"\nmean {geomean(ratios):.2f}, worst {max(ratios):.2f}; {geomean(seconds):.2f} s a fit")


if __name__ == "__main__":
    main()
