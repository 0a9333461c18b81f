"""The likelihood of one block of rows, and its derivatives.

    y ~ N(mean, variance·(K + diag(ridge)))

The mean is integrated out, as the SVR's intercept is free, and the variance is at its best. The
loss is minus the log likelihood. Its derivative by K is ½(Q - ααᵀ), where Q is the inverse less its
part along a constant, and α = Qy/√variance. Only the upper triangles of matrices are used.
"""

import math
from dataclasses import dataclass

import numpy as np

from svrtune._utils import lapack
from svrtune._utils.arrays import Floats
from svrtune._utils.jit import jit, jit_reduce
from svrtune.kernels.table import DOT, Formula, evaluate, fall_off

_LEAST_VARIANCE = 1e-12
# Among neighbours a target may be constant, which alone would make any kernel look perfect.
_POOLED = 0.3


@dataclass(frozen=True)
class Hyperparameters:
    gamma: float
    ratio: float  # the noise's variance over the signal's
    noise: float  # its deviation, beside the target's


@jit
def add_kernel(
    products: Floats, norms: Floats, formula: Formula, share: float, values: Floats, K: Floats
) -> None:
    """Fill `values` with a share of a kernel, and add them to K.

    `products` becomes their derivative by the distance or, for the linear kernel, by the product.
    """
    for i in range(len(K)):
        slope, value, total = products[i, i:], values[i, i:], K[i, i:]
        for j in range(len(value)):
            value[j] = slope[j]
        evaluate(value, norms[i], norms[i:], *formula)
        fall_off(slope, norms[i], norms[i:], *formula)
        for j in range(len(value)):
            value[j] *= share
            total[j] += value[j]
            slope[j] = share if formula[0] == DOT else -slope[j] * value[j]


@jit_reduce
def _chain(inverse: Floats, u: Floats, alpha: Floats, values: Floats, slopes: Floats) -> float:
    total = 0.0
    for i in range(len(u)):
        row, slope, value, us, alphas = (
            inverse[i, i:],
            slopes[i, i:],
            values[i, i:],
            u[i:],
            alpha[i:],
        )
        slope[0] *= 0.5  # the other cells stand for two
        value[0] *= 0.5
        for j in range(len(row)):
            by_value = row[j] - u[i] * us[j] - alpha[i] * alphas[j]
            slope[j] *= by_value
            total += by_value * value[j]
        for j in range(i):
            slopes[i, j] = 0.0
    return total


class Likelihood:
    """Spoils K. `pooled` is the variance that other blocks had, if the rows are neighbours."""

    def __init__(self, K: Floats, ridge: Floats, y: Floats, pooled: float | None = None) -> None:
        (by_y, u), factor = lapack.cholesky_solve(K, ridge, np.array([y, np.ones(len(y))]))
        total, free = float(u.sum()), max(1, len(y) - 1)
        if not total > 0:
            raise np.linalg.LinAlgError("rounding outweighs the noise")
        self.mean = float(by_y.sum()) / total
        self.coef = by_y - self.mean * u
        self.variance = max(float(self.coef @ y) / free, _LEAST_VARIANCE)
        self.loss = 0.5 * (free * math.log(self.variance) + math.log(total))
        self.loss += float(np.log(factor.diagonal()).sum())
        variance = self.variance + (0 if pooled is None else _POOLED * (pooled - self.variance))
        self._u, self._alpha = u / math.sqrt(total), self.coef / math.sqrt(variance)
        self._inverse = lapack.invert(factor)
        # By the log of the noise's deviation.
        self.by_noise = float(ridge @ (self._inverse.diagonal() - self._u**2 - self._alpha**2))

    def pull_back(self, values: Floats, slopes: Floats) -> float:
        """The loss's derivative by the log of a share that `add_kernel` was given.

        Its `slopes` become those of the loss, and its `values` are spoilt.
        """
        return _chain(self._inverse, self._u, self._alpha, values, slopes)
