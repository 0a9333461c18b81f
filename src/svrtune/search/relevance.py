"""A scale per column, from the likelihood of a Gaussian process on a few hundred rows.

The process shares the SVR's kernel, and unlike cross-validation its likelihood has a gradient, so
hundreds of scales cost about as much as one. It only proposes: choices rest on held-out errors.

The parameters are θ = (log noise ratio, log common scale, each column's log scale beside it).
"""

import math
from dataclasses import dataclass

import numpy as np

from svrtune import lapack
from svrtune.arrays import Floats
from svrtune.gram import Points
from svrtune.jit import jit, jit_reduce
from svrtune.kernels import EXPONENTIAL, evaluate


@jit
def _matern(products: Floats, norms: Floats, K: Floats) -> None:
    """The upper triangles of Matérn 3/2 into K, and of its slope exp(-s) over `products`."""
    for i in range(len(K)):
        row, slope = K[i, i:], products[i, i:]
        for j in range(len(row)):
            row[j] = slope[j]
        evaluate(row, norms[i], norms[i:], 2, 0.5, 0.0, 0)
        evaluate(slope, norms[i], norms[i:], EXPONENTIAL, 1.5, 0.0, 0)


@jit_reduce
def _pulls(inverse: Floats, alpha: Floats, slope: Floats, sums: Floats) -> None:
    """Overwrite `slope` with (K⁻¹ - ααᵀ)·slope above the diagonal; sum its rows and columns."""
    for i in range(len(alpha)):
        slope[i, : i + 1] = 0
        row, other, a, s = slope[i, i + 1 :], inverse[i, i + 1 :], alpha[i + 1 :], sums[i + 1 :]
        total = 0.0
        for j in range(len(row)):
            row[j] *= other[j] - alpha[i] * a[j]
            total += row[j]
            s[j] += row[j]
        sums[i] += total


@dataclass(frozen=True)
class Evidence:
    loss: float  # negative log likelihood
    by_noise: float  # its derivative by the log noise ratio
    by_cell: Floats  # and by each cell of S
    errors: Floats  # leave-one-out
    variance: float  # of the process


def evidence(S: Floats, y: Floats, log_noise: float) -> Evidence:
    m, noise = len(y), math.exp(log_noise)
    slope, K = S @ S.T.copy(), np.empty((m, m))
    _matern(slope, Points.of(S).norms, K)
    alpha, factor = lapack.cholesky_solve(K, noise, y)
    variance = max(float(y @ alpha) / m, 1e-12)
    loss = 0.5 * m * math.log(variance) + float(np.log(factor.diagonal()).sum())
    inverse = lapack.invert(factor)
    diagonal, sums = inverse.diagonal(), np.zeros(m)
    _pulls(inverse, alpha / math.sqrt(variance), slope, sums)
    by_cell = -3 * (sums[:, None] * S - slope @ S - slope.T @ S)
    by_noise = 0.5 * noise * (diagonal.sum() - alpha @ alpha / variance)
    return Evidence(loss, by_noise, by_cell, alpha / diagonal, variance)
