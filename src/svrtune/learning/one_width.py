"""The most likely width and noise for columns as they are, however many or sparse."""

import math
from collections.abc import Callable

import numpy as np

from svrtune._utils.arrays import Floats
from svrtune.kernels.points import Points, distances
from svrtune.kernels.table import Kernel
from svrtune.learning.descent import Block, minimise
from svrtune.learning.likelihood import Hyperparameters, Likelihood, add_kernel

# Logs of the noise's deviation over the signal's, and of the typical distance in kernel widths.
_START, _BOUNDS = (-1.2, 0.3), [(-6.5, 2.0), (-2.3, 5.0)]
_STEPS = 10  # enough for two parameters


def one_width(
    kernel: Kernel,
    block: Block,
    typical: float,
    near: Hyperparameters | None,
    check: Callable[[], None],
) -> Hyperparameters:
    """`typical` is a distance between rows, and `near` is where to start."""
    points, n = Points.of(block.X), len(block.y)
    parts = [each for _, each in kernel.summands] or [kernel]
    apart = [distances(each, points, points) for each in parts]
    variances, zeros = [1.0], np.zeros(n)

    def objective(theta: Floats) -> tuple[float, Floats]:
        gamma, K, kept = math.exp(2 * theta[1]) / (2 * typical), np.zeros((n, n)), []
        for each, D in zip(parts, apart, strict=True):
            kind, _, coef0, degree = each.formula
            slopes, values = D * (1 if each.is_manhattan else -0.5), np.empty((n, n))
            add_kernel(slopes, zeros, (kind, gamma, coef0, degree), 1 / len(parts), values, K)
            kept.append((values, slopes, D))
        found, by_gamma = Likelihood(K, math.exp(2 * theta[0]) / block.weight, block.y), 0.0
        for values, slopes, D in kept:
            found.pull_back(values, slopes)
            by_gamma += float(np.vdot(slopes, D))
        variances.append(found.variance)
        return found.loss, np.array([found.by_noise, 2 * by_gamma])

    start = list(_START)
    if near is not None:
        start = [0.5 * math.log(near.ratio), 0.5 * math.log(2 * near.gamma * typical)]
    theta = minimise(objective, np.array(start), _BOUNDS, n, _STEPS, 1e-3, check)
    ratio = math.exp(2 * theta[0])
    noise = float(f"{math.sqrt(ratio * variances[-1]):.3g}")
    return Hyperparameters(math.exp(2 * theta[1]) / (2 * typical), ratio, noise)
