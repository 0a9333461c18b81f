"""A Gaussian process on a few small blocks of rows, to propose scales, a width and a noise level.

It shares the SVR's kernel, and unlike cross-validation its likelihood has a gradient, so hundreds
of scales cost about as much as one. It only proposes: choices rest on the SVR's held-out errors.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from svrtune._utils import lapack
from svrtune._utils.arrays import Floats, Ints, Matrix, dense
from svrtune._utils.jit import jit, jit_reduce
from svrtune.kernels.table import Formula, Kernel, evaluate, squared_distance

_STEP = 1e-5  # relative, for the kernel's slope by finite difference
_NOISE_RANGE = (-13.0, 4.0)  # log of the noise's variance over the signal's
_DISTANCES = (-2.3, 5.0)  # log of the typical distance, in kernel widths
_START = (-1.2, 0.3)  # logs of the noise's deviation over the signal's, and of that distance
_WIDTH_STEPS = 10  # of L-BFGS, which are enough for two parameters
_SCALES = (-8.0, 6.0)  # limits on a column's log scale
_WIDTH_MOVE = 4  # the most that the common log scale may move
_SHARE, _SHARE_UNIT = 0.6, 0.4  # the prior mean and deviation of a column's share of logarithm


@jit
def _kernel(products: Floats, formula: Formula, K: Floats, slope: Floats) -> None:
    """The upper triangles of K, and of its derivative by the log of the squared distance."""
    kind, gamma, coef0, degree = formula
    norms = np.empty(len(K))
    for i in range(len(K)):
        norms[i] = products[i, i]
    for i in range(len(K)):
        dots, row, other = products[i, i:], K[i, i:], slope[i, i:]
        for j in range(len(row)):
            row[j] = other[j] = dots[j]
        evaluate(row, norms[i], norms[i:], kind, gamma, coef0, degree)
        evaluate(other, norms[i], norms[i:], kind, gamma * (1 + _STEP), coef0, degree)
        for j in range(len(row)):
            other[j] = (other[j] - row[j]) * (1 / _STEP)


@jit_reduce
def _pulls(inverse: Floats, alpha: Floats, products: Floats, slope: Floats) -> float:
    """The loss's derivative by log gamma. Leaves that by each squared distance in `slope`."""
    total, norms = 0.0, np.empty(len(alpha))
    for i in range(len(alpha)):
        norms[i] = products[i, i]
    for i in range(len(alpha)):
        row, weights, dots = slope[i, i:], inverse[i, i:], products[i, i:]
        a, b2 = alpha[i:], norms[i:]
        for j in range(len(row)):
            pull = row[j] * (weights[j] - alpha[i] * a[j])
            total += pull
            row[j] = pull / (squared_distance(dots[j], norms[i], b2[j]) + 1e-300)
    return total


@dataclass(frozen=True)
class _Evidence:
    loss: float  # the negative log likelihood
    by_noise: float  # its derivative by the log noise ratio
    by_gamma: float  # by log gamma
    by_distance: Floats  # by each squared distance, above the diagonal
    variance: float  # of the signal


def _evidence(products: Floats, y: Floats, formula: Formula, noise: Floats) -> _Evidence:
    m = len(y)
    K, slope = np.empty((m, m)), np.zeros((m, m))
    _kernel(products, formula, K, slope)
    alpha, factor = lapack.cholesky_solve(K, noise, y)
    variance = max(float(y @ alpha) / m, 1e-12)
    loss = 0.5 * m * math.log(variance) + float(np.log(factor.diagonal()).sum())
    inverse = lapack.invert(factor)
    alpha /= math.sqrt(variance)
    by_noise = 0.5 * float(noise @ (inverse.diagonal() - alpha * alpha))
    return _Evidence(loss, by_noise, _pulls(inverse, alpha, products, slope), slope, variance)


@dataclass(frozen=True)
class Hyperparameters:
    gamma: float
    ratio: float  # the noise's variance over the signal's
    noise: float  # its deviation
    scales: Floats | None = None
    shares: Floats | None = None  # of the way from each column to its logarithm


@dataclass(frozen=True)
class GaussianProcess:
    """y is centred and has no wild values. `check` may raise, to stop the work."""

    y: Floats
    weight: Floats
    blocks: list[Ints]
    kernel: Kernel  # its gamma is not used
    check: Callable[[], None]

    def _minimise(
        self,
        objective: Callable[[Floats], tuple[float, Floats]],
        start: Floats,
        bounds: list[tuple[float, float]],
        steps: int,
    ) -> Floats:
        from scipy.optimize import minimize

        unit = 10 / sum(map(len, self.blocks))  # makes the first step a sensible size

        def scaled(theta: Floats) -> tuple[float, Floats]:
            self.check()
            try:
                loss, gradient = objective(theta)
            except np.linalg.LinAlgError:  # rounding outweighs so little noise: ask for more
                return 1e3, -np.eye(1, len(theta))[0]
            return loss * unit, gradient * unit

        options = {"maxfun": steps, "ftol": 1e-4 if len(start) > 2 else 1e-3, "gtol": 0.02}
        found = minimize(scaled, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        # Rounded, so that the last bits of the input cannot steer the search.
        return np.asarray(found.x).round(4)

    def _each(self, products: list[Floats], gamma: float, log_ratio: float) -> list[_Evidence]:
        kind, _, coef0, degree = self.kernel.formula
        formula, ratio = (kind, gamma, coef0, degree), math.exp(log_ratio)
        return [
            _evidence(P, self.y[rows], formula, ratio / self.weight[rows])
            for P, rows in zip(products, self.blocks, strict=True)
        ]

    def one_width(
        self, Z: Matrix, typical: float, near: Hyperparameters | None = None
    ) -> Hyperparameters:
        """The best gamma and noise for the columns as they are. `typical` is a squared distance."""
        products = [np.ascontiguousarray(dense(Z[rows] @ Z[rows].T)) for rows in self.blocks]
        variances = [1.0]

        def objective(theta: Floats) -> tuple[float, Floats]:
            parts = self._each(products, math.exp(2 * theta[1]) / (2 * typical), 2 * theta[0])
            variances.append(sum(e.variance for e in parts) / len(parts))
            gradient = [sum(e.by_noise for e in parts), sum(e.by_gamma for e in parts)]
            return sum(e.loss for e in parts), 2 * np.array(gradient)

        start = list(_START)
        if near is not None:
            start = [0.5 * math.log(near.ratio), 0.5 * math.log(2 * near.gamma * typical)]
        bounds = [(_NOISE_RANGE[0] / 2, _NOISE_RANGE[1] / 2), _DISTANCES]
        theta = self._minimise(objective, np.array(start), bounds, _WIDTH_STEPS)
        ratio = math.exp(2 * theta[0])
        noise = float(f"{math.sqrt(ratio * variances[-1]):.3g}")
        return Hyperparameters(math.exp(2 * theta[1]) / (2 * typical), ratio, noise)

    def many_widths(
        self, Z: Floats, logs: Floats | None, near: Hyperparameters, steps: int
    ) -> Hyperparameters:
        """A scale for each column of Z and, given `logs`, how far to move it toward those.

        A normal prior on the log scales shrinks them toward equal, most where rows are few.
        """
        d = Z.shape[1]
        bent = np.arange(0) if logs is None else np.flatnonzero((logs != Z).any(axis=0))
        plain = [Z[rows] for rows in self.blocks]
        bends = [
            (Z if logs is None else logs)[rows][:, bent] - Z[rows][:, bent] for rows in self.blocks
        ]

        def objective(theta: Floats) -> tuple[float, Floats]:
            own, shares = theta[2 : 2 + d], theta[2 + d :]
            scales, cells = np.exp(theta[1] + own), [block.copy() for block in plain]
            for S, bend in zip(cells, bends, strict=True):
                S[:, bent] += _SHARE_UNIT * shares * bend
                S *= scales
            parts = self._each([S @ S.T.copy() for S in cells], 0.5, 2 * theta[0])
            by_scale, by_share = np.zeros(d), np.zeros(len(bent))
            for S, bend, e in zip(cells, bends, parts, strict=True):
                W = e.by_distance
                by_cell = 2 * ((W.sum(axis=0) + W.sum(axis=1))[:, None] * S - W @ S - W.T @ S)
                by_scale += np.einsum("ij,ij->j", by_cell, S)
                by_share += np.einsum("ij,ij->j", by_cell[:, bent], bend)
            off = shares - _SHARE / _SHARE_UNIT
            loss = sum(e.loss for e in parts) + 0.5 * float(own @ own + off @ off)
            common = [2 * sum(e.by_noise for e in parts), by_scale.sum()]
            return loss, np.concatenate(
                [common, by_scale + own, by_share * _SHARE_UNIT * scales[bent] + off]
            )

        width = 0.5 * math.log(2 * near.gamma)
        own = np.zeros(d) if near.scales is None else np.log(near.scales)
        shares = np.full(len(bent), _SHARE) if near.shares is None else near.shares[bent]
        start = np.concatenate([[0.5 * math.log(near.ratio), width], own, shares / _SHARE_UNIT])
        bounds = [
            (_NOISE_RANGE[0] / 2, _NOISE_RANGE[1] / 2),
            (width - _WIDTH_MOVE, width + _WIDTH_MOVE),
        ]
        bounds += [_SCALES] * d + [(0.0, 1 / _SHARE_UNIT)] * len(bent)
        theta = self._minimise(objective, start, bounds, steps)
        shares = np.zeros(d)
        shares[bent] = theta[2 + d :] * _SHARE_UNIT
        gamma, ratio = 0.5 * math.exp(2 * theta[1]), math.exp(2 * theta[0])
        return Hyperparameters(gamma, ratio, near.noise, np.exp(theta[2 : 2 + d]), shares)
