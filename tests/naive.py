"""Slow, obvious references that share no code with the package."""

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics.pairwise import pairwise_kernels


def kernel_matrix(name, A, B, gamma=1.0, coef0=0.0, degree=3):
    smoothness = {"exponential": 0.5, "matern32": 1.5, "matern52": 2.5}
    if name in smoothness:
        return Matern(length_scale=(2 * gamma) ** -0.5, nu=smoothness[name])(A, B)
    if "+" in name:
        return np.mean([kernel_matrix(each, A, B, gamma) for each in name.split("+")], axis=0)
    if name == "rbf":
        return np.exp(-gamma * cdist(A, B, "sqeuclidean"))
    if name == "tanimoto":
        return np.array(
            [[a @ b / (a @ a + b @ b - a @ b) if a.any() or b.any() else 1 for b in B] for a in A]
        )
    return pairwise_kernels(A, B, name, filter_params=True, gamma=gamma, coef0=coef0, degree=degree)


def coefficients(model, rows):
    beta = np.zeros(rows)
    beta[model.support_] = model.dual_coef_[0]
    return beta


def violation(beta, error, bound, epsilon):
    """How far the errors y - f(x) are from what the optimality conditions demand."""
    at_bound = np.abs(beta) >= bound
    outward = np.sign(beta) * error - epsilon
    each = np.where(
        beta == 0, np.abs(error) - epsilon, np.where(at_bound, -outward, np.abs(outward))
    )
    return max(each.max(), 0)


def tube_loss(error, epsilon):
    return np.maximum(np.abs(error) - epsilon, 0).sum()


def holdout_r2(model, X, y, truth=None):
    """R² of a fit on the first 200 rows, scored on the rest."""
    return model.fit(X[:200], y[:200]).score(X[200:], (y if truth is None else truth)[200:])
