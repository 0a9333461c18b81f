"""One ε-SVR with given parameters: a replacement for `sklearn.svm.SVR`."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from svrtune.estimators import checks
from svrtune.estimators.base_svr import BaseSVR


class SVR(BaseSVR):
    """Epsilon-support vector regression, with the parameters of `sklearn.svm.SVR`.

    Parameters
    ----------
    kernel : "rbf", "linear", "poly", "sigmoid", "matern32", "matern52", "exponential",
        "laplacian", "matern32+laplacian", "tanimoto", "precomputed", or a function.
        That gets two sets of rows of any kind, as they were given, and returns their matrix.
    degree, gamma, coef0, C, epsilon : as in scikit-learn. Weights count in gamma="scale".
        C=inf holds every row in the tube, or warns that it cannot.
    tol : the stopping tolerance, as a share of the deviation of y.
    max_iter : the most iterations. -1 is a large but finite budget.
    shrinking, cache_size : accepted, and without effect.
    max_support_vectors : fit the same loss on at most this many landmark rows. None is exact.
    memory_limit : bytes for kernel values, or a text such as "2GB". None takes a share of what
        is available.
    device : "cpu", or "cuda" for an NVIDIA GPU. Without one, predict uses the CPU.
    n_jobs : threads. None means all cores. The result does not depend on it.

    The fitted attributes are scikit-learn's, as read-only copies.
    """

    def __init__(
        self,
        *,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        max_support_vectors: int | None = None,
        memory_limit: float | str | None = None,
        n_jobs: int | None = None,
        device: str = "cpu",
    ) -> None:
        super().__init__(
            kernel, degree, gamma, coef0, tol, C, shrinking, cache_size, verbose, max_iter,
            max_support_vectors, memory_limit, n_jobs, device,
        )  # fmt: skip
        self.epsilon = epsilon

    def _loss(self) -> tuple[float, float, float | None]:
        hard = isinstance(self.C, float | np.floating) and np.isposinf(self.C)
        C = math.inf if hard else checks.number("C", self.C, 0, True)
        return C, checks.number("epsilon", self.epsilon, 0), None
