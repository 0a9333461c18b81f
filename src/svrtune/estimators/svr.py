"""One ε-SVR with given parameters: a replacement for `sklearn.svm.SVR`."""

import functools
import sys
import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from svrtune._utils.arrays import Floats, Ints, Matrix, compact, dense, is_sparse
from svrtune._utils.errors import InputError
from svrtune._utils.memory import memory_bytes
from svrtune._utils.resources import gpu_if_present, open_gpu, working
from svrtune.estimators import checks
from svrtune.kernels import gram
from svrtune.kernels.gram import centre_for
from svrtune.kernels.points import Points
from svrtune.kernels.table import NAMES, Kernel
from svrtune.model.predictor import Expansion, expansion_of
from svrtune.solver.landmarks import choose_landmarks
from svrtune.solver.problem import Problem, Solution
from svrtune.solver.solve import solve_for_model
from svrtune.transforms.moments import moments


def _lookup(K: Floats, A: Floats, B: Floats) -> Floats:
    """A known matrix as a kernel function, whose inputs are row numbers."""
    return K[np.ix_(A[:, 0].astype(np.intp), B[:, 0].astype(np.intp))]


def _variance(points: Points, centre: Floats | None, weight: Floats) -> float:
    """Of all cells together, with each row counted by its weight."""
    share, origin = weight / weight.sum(), 0 if centre is None else centre
    offsets = share @ points.X
    within = share @ points.norms - offsets @ offsets
    return float(within / len(offsets) + np.var(offsets + origin))


def warn_unconverged(iterations: int) -> None:
    warnings.warn(
        f"The solver stopped short of the optimum after {iterations} iterations. "
        "Scale X, lower C, or raise tol or max_iter.",
        ConvergenceWarning,
        stacklevel=3,
    )


class SVR(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Epsilon-support vector regression, with the parameters of `sklearn.svm.SVR`.

    Parameters
    ----------
    kernel : "rbf", "linear", "poly", "sigmoid", "matern32", "matern52", "exponential",
        "laplacian", "matern32+laplacian", "tanimoto", "precomputed", or a function of two matrices.
    degree, gamma, coef0, C, epsilon : as in scikit-learn. Weights count in gamma="scale".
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
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.C = C
        self.epsilon = epsilon
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.max_support_vectors = max_support_vectors
        self.memory_limit = memory_limit
        self.n_jobs = n_jobs
        self.device = device

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = True
        return tags

    def _kernel(self, X: Matrix, weight: Floats) -> tuple[Kernel, Points, Floats | None]:
        """Also the points that it takes, and the centre that was subtracted from them."""
        if callable(self.kernel):
            return Kernel("callable", function=self.kernel), Points.of(X), None
        name = checks.choice("kernel", self.kernel, (*NAMES, "precomputed"))
        points = Points.of(X, centre := centre_for(Kernel(name), X))
        if not isinstance(self.gamma, str):
            gamma = checks.number("gamma", self.gamma, 0)
        elif checks.choice("gamma", self.gamma, ("scale", "auto")) == "auto":
            gamma = 1 / X.shape[1]
        else:
            variance = _variance(points, centre, weight) if Kernel(name).family.has_gamma else 0
            gamma = 1 / (X.shape[1] * variance) if variance > 0 else 1.0
        coef0, degree = checks.number("coef0", self.coef0), checks.whole("degree", self.degree, 0)
        return Kernel(name, gamma, coef0, degree), points, centre

    def _solve(
        self,
        kernel: Kernel,
        points: Points,
        y: Floats,
        weight: Floats,
        landmarks: Ints | None,
        memory: int,
    ) -> tuple[Solution, float]:
        C, epsilon = checks.number("C", self.C, 0, True), checks.number("epsilon", self.epsilon, 0)
        tol = checks.number("tol", self.tol, 0, True)
        max_iter = checks.whole("max_iter", self.max_iter, -1)
        checks.number("cache_size", self.cache_size, 0, True)
        checks.flag("shrinking", self.shrinking)
        offset, spread = moments(y, weight)
        problem = Problem(kernel, points, y - offset, C * weight, epsilon, max_iter)
        if (gpu := open_gpu(self.device, memory)) is not None and kernel.function is not None:
            raise InputError(
                "device='cuda' needs a named kernel, not a precomputed or callable one"
            )
        with working(self.n_jobs, memory, gpu) as resources:
            solution = solve_for_model(problem, landmarks, tol * spread, resources)
        return solution, solution.intercept + offset

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X (dense, sparse or a DataFrame) and y. Rows of weight zero are left out."""
        labels = checks.column_labels(X)
        given = checks.matrix(X, keep_single=not callable(self.kernel))
        y = checks.target(y, given.shape[0], "SVR")
        weight = checks.weights(sample_weight, len(y))
        used, memory = np.flatnonzero(weight), memory_bytes(self.memory_limit)
        rows = given if len(used) == len(y) else given[used]
        rows = rows if callable(self.kernel) or self.kernel == "linear" else compact(rows)
        kernel, points, centre = self._kernel(rows, weight[used])
        most = checks.optional_whole("max_support_vectors", self.max_support_vectors, 1)
        landmarks, inner, inner_points = choose_landmarks(points, most), kernel, points
        if kernel.name == "precomputed":
            if given.shape[0] != given.shape[1]:
                raise InputError(f"Precomputed matrix must be a square matrix; got {given.shape}")
            inner = Kernel("precomputed", function=functools.partial(_lookup, dense(given)))
            inner_points = Points.of(used[:, None].astype(float))
        elif kernel.function is not None and 32 * len(used) ** 2 <= memory:
            # One call on all rows, as scikit-learn makes it.
            whole = gram.values(kernel, points, points)
            inner = Kernel("precomputed", function=functools.partial(_lookup, whole))
            inner_points, memory = Points.of(np.arange(len(used))[:, None] + 0.0), memory // 2
        solution, intercept = self._solve(
            inner, inner_points, y[used], weight[used], landmarks, memory
        )
        if kernel.name == "precomputed":
            points = Points.of(np.empty((len(used), 0)))
        expansion, support = expansion_of(kernel, points, centre, solution.coef, intercept)
        if not solution.converged:
            warn_unconverged(solution.iterations)
        elif not solution.beta.any() and np.ptp(y[used]) > 0:
            warnings.warn(
                f"The tube of epsilon={self.epsilon:g} holds every row, so the model is flat: y "
                f"spans only {np.ptp(y[used]):.3g}. Lower epsilon, scale y, or use SVRCV.",
                stacklevel=2,
            )
        if self.verbose:
            print(
                f"svrtune: {solution.iterations} iterations, gap {solution.gap:.3g}",
                file=sys.stderr,
            )
        with checks.all_or_nothing(self):
            self._columns = checks.Columns("SVR", labels, given.shape[1])
            self._columns.publish(self)
            self._keep(expansion, used[support], given, solution, X)
        return self

    def _keep(
        self, expansion: Expansion, support: Ints, rows: Matrix, solution: Solution, X: Any
    ) -> None:
        self._expansion, self._support = expansion, support
        self._suits_single = solution.suits_single
        named = expansion.kernel.name in NAMES
        vectors, coef = rows[support] if named else np.empty((0, 0)), expansion.coef[None, :]
        if is_sparse(X) and named:
            store = type(X.tocsr())
            places = np.arange(coef.size), [0, coef.size]
            vectors, coef = store(vectors), store((expansion.coef, *places), coef.shape)
        self.support_ = checks.frozen(support.astype(np.int32))
        self.support_vectors_ = checks.frozen(vectors.astype(float, copy=False), copy=False)
        self.dual_coef_ = checks.frozen(coef)
        intercept = expansion.intercept
        if expansion.kernel.is_linear and expansion.centre is not None:
            intercept -= float(expansion.slopes @ expansion.centre)
        self.intercept_ = checks.frozen(np.array([intercept]))
        self.n_support_ = checks.frozen(np.array([len(support)], np.int32))
        self.fit_status_, self.n_iter_ = int(not solution.converged), solution.iterations
        self.shape_fit_ = rows.shape

    @property
    def coef_(self) -> Matrix:
        """The weight of each feature, for the linear kernel."""
        check_is_fitted(self)
        if not self._expansion.kernel.is_linear:
            raise AttributeError("coef_ is only available when using a linear kernel")
        slopes = self._expansion.slopes[None, :]
        return checks.frozen(
            type(self.dual_coef_)(slopes) if is_sparse(self.dual_coef_) else slopes
        )

    def predict(self, X: Any) -> Floats:
        """For kernel="precomputed", X holds the kernel values against the training rows."""
        if not hasattr(self, "_expansion"):
            check_is_fitted(self)
        self._columns.check_names(checks.column_labels(X))
        X = checks.matrix(X, keep_single=self._suits_single)
        self._columns.check_width(X.shape[1])
        f = self._expansion
        if f.kernel.name == "precomputed":
            return np.asarray(X[:, self._support] @ f.coef + f.intercept)
        gpu = None if f.kernel.function else gpu_if_present(self.device, self.memory_limit)
        return f(X, self.n_jobs, gpu)
