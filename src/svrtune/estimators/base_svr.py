"""One fit with given parameters, as `SVR` and `NuSVR` both make it."""

import math
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from svrtune._utils.arrays import Floats, Ints, Matrix, compact, dense, is_sparse, totals
from svrtune._utils.errors import InputError
from svrtune._utils.memory import memory_bytes
from svrtune._utils.output import PathLike
from svrtune._utils.resources import gpu_if_present, open_gpu, working
from svrtune.estimators import checks
from svrtune.estimators.own_kernel import Against, as_rows, known_kernel, numbered, shape_of
from svrtune.kernels.gamma_rules import RULES, gamma_by
from svrtune.kernels.gram import centre_for
from svrtune.kernels.points import Points
from svrtune.kernels.table import NAMES, Kernel
from svrtune.model.predictor import Expansion, Predictor, Term, expansion_of
from svrtune.solver.hard_tube import solve_hard_tube
from svrtune.solver.landmarks import choose_landmarks
from svrtune.solver.problem import Problem, Solution
from svrtune.solver.solve import solve_for_model
from svrtune.transforms.moments import moments
from svrtune.transforms.steps import FeatureTransform
from svrtune.transforms.target import TargetTransform


@dataclass(frozen=True)
class _Training:
    """The rows of a fit, as the solver sees them."""

    kernel: Kernel
    points: Points
    centre: Floats | None
    landmarks: Ints | None
    memory: int  # that is left for the solver


def warn_unconverged(iterations: int) -> None:
    warnings.warn(
        f"The solver stopped short of the optimum after {iterations} iterations. "
        "Scale X, lower C, or raise tol or max_iter.",
        ConvergenceWarning,
        stacklevel=3,
    )


class BaseSVR(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """All that `SVR` and `NuSVR` share. They differ only in how the tube's width is set."""

    def __init__(
        self,
        kernel: str | Callable[[Any, Any], Any],
        degree: int,
        gamma: str | float,
        coef0: float,
        tol: float,
        C: float,
        shrinking: bool,
        cache_size: float,
        verbose: bool | int,
        max_iter: int,
        max_support_vectors: int | None,
        memory_limit: float | str | None,
        n_jobs: int | None,
        device: str,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.C = C
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.max_support_vectors = max_support_vectors
        self.memory_limit = memory_limit
        self.n_jobs = n_jobs
        self.device = device

    def _loss(self) -> tuple[float, float, float | None]:
        """C, ε and ν, checked. If there is a ν, ε is to be found."""
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = True
        return tags

    def _kernel(self, X: Matrix, weight: Floats) -> tuple[Kernel, Points, Floats | None]:
        """Also the points that it takes, and the centre that was subtracted from them."""
        name = checks.choice("kernel", self.kernel, (*NAMES, "precomputed"))
        points = Points.of(X, centre := centre_for(Kernel(name), X))
        if not isinstance(self.gamma, str):
            gamma = checks.number("gamma", self.gamma, 0)
        else:
            rule = checks.choice("gamma", self.gamma, RULES)
            gamma = gamma_by(rule, points, centre, weight) if Kernel(name).family.has_gamma else 1.0
        coef0, degree = checks.number("coef0", self.coef0), checks.whole("degree", self.degree, 0)
        return Kernel(name, gamma, coef0, degree), points, centre

    def _solve(self, training: _Training, y: Floats, weight: Floats) -> tuple[Solution, float]:
        (C, epsilon, nu), kernel, memory = self._loss(), training.kernel, training.memory
        tol = checks.number("tol", self.tol, 0, True)
        max_iter = checks.whole("max_iter", self.max_iter, -1)
        checks.number("cache_size", self.cache_size, 0, True)
        checks.flag("shrinking", self.shrinking)
        offset, spread = moments(y, weight)
        problem = Problem(kernel, training.points, y - offset, C * weight, epsilon, max_iter, nu)
        if (gpu := open_gpu(self.device, memory)) is not None and kernel.function is not None:
            raise InputError(
                "device='cuda' needs a named kernel, not a precomputed or callable one"
            )
        solve = solve_hard_tube if math.isinf(C) else solve_for_model
        with working(self.n_jobs, memory, gpu) as resources:
            solution = solve(problem, training.landmarks, tol * spread, resources)
        return solution, solution.intercept + offset

    def _prepare(self, given: Any, weight: Floats, used: Ints, memory: int) -> _Training:
        most = checks.optional_whole("max_support_vectors", self.max_support_vectors, 1)
        if callable(self.kernel):
            against = Against(self.kernel, given)
            kernel, memory = against.kernel(memory)
            landmarks = choose_landmarks(against.profiles()[used], most) if most else None
            return _Training(kernel, numbered(used), None, landmarks, memory)
        rows = given if len(used) == len(weight) else given[used]
        rows = rows if self.kernel == "linear" else compact(rows)
        kernel, points, centre = self._kernel(rows, weight[used])
        landmarks = choose_landmarks(points, most)
        if kernel.name == "precomputed":
            if given.shape[0] != given.shape[1]:
                raise InputError(f"Precomputed matrix must be a square matrix; got {given.shape}")
            kernel, points = known_kernel(dense(given)), numbered(used)
        return _Training(kernel, points, centre, landmarks, memory)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X (dense, sparse or a DataFrame) and y. Rows of weight zero are left out.

        For a callable kernel, X is any array, frame or list that the function takes.
        """
        labels, owner = checks.column_labels(X), type(self).__name__
        given = as_rows(X) if callable(self.kernel) else checks.matrix(X, keep_single=True)
        shape = shape_of(given)
        y = checks.target(y, shape[0], owner)
        weight = checks.weights(sample_weight, len(y))
        used = np.flatnonzero(weight)
        training = self._prepare(given, weight, used, memory_bytes(self.memory_limit))
        solution, intercept = self._solve(training, y[used], weight[used])
        kernel, points = training.kernel, training.points
        if kernel.function is not None:  # the model must not hold on to the solver's matrix
            function = self.kernel if callable(self.kernel) else None
            kernel = Kernel("precomputed" if function is None else "callable", function=function)
            points = Points.of(np.empty((len(used), 0)))
        expansion, support = expansion_of(kernel, points, training.centre, solution.coef, intercept)
        if not solution.converged and math.isinf(self.C):
            warnings.warn(
                f"C=inf needs every row within epsilon={solution.epsilon:g} of the model, and no "
                f"such model was found in {solution.iterations} iterations. Use a finite C, or "
                "raise epsilon.",
                ConvergenceWarning,
                stacklevel=2,
            )
        elif not solution.converged:
            warn_unconverged(solution.iterations)
        elif not solution.beta.any() and solution.epsilon > 0 and np.ptp(y[used]) > 0:
            warnings.warn(
                f"The tube of epsilon={solution.epsilon:g} holds every row, so the model is flat: "
                f"y spans only {np.ptp(y[used]):.3g}. Lower epsilon, scale y, or use SVRCV.",
                stacklevel=2,
            )
        if self.verbose:
            print(
                f"svrtune: {solution.iterations} iterations, gap {solution.gap:.3g}",
                file=sys.stderr,
            )
        with checks.all_or_nothing(self):
            self._columns = checks.Columns(owner, labels, shape[1] if len(shape) == 2 else 0)
            self._columns.publish(self)
            self._keep(expansion, used[support], given, solution, X)
            self._keep_rows(given, training.landmarks is not None)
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
        self.shape_fit_, self.epsilon_ = shape_of(rows), float(solution.epsilon)

    def _keep_rows(self, rows: Any, only_support: bool) -> None:
        """A kernel function may scale by its second argument, so that stays what it was in `fit`.

        Landmarks are the exception, since their purpose is a small model.
        """
        f, count = self._expansion, self.shape_fit_[0]
        self._against: tuple[Against, Floats] | None = None
        if f.kernel.function is not None:
            kept = self._support if only_support and len(f.coef) else np.arange(count)
            coef = totals(self._support, f.coef, count)
            self._against = Against(f.kernel.function, rows)[kept], coef[kept]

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

    def _checked(self, X: Any, single: bool = False) -> Any:
        """New rows, if they have the columns of the training rows."""
        if not hasattr(self, "_expansion"):
            check_is_fitted(self)
        self._columns.check_names(checks.column_labels(X))
        if self._expansion.kernel.function is None:
            X = checks.matrix(X, keep_single=single and self._suits_single)
            self._columns.check_width(X.shape[1])
        elif len(shape := shape_of(X := as_rows(X))) == len(self.shape_fit_) == 2:
            self._columns.check_width(shape[1])
        return X

    def predict(self, X: Any) -> Floats:
        """For kernel="precomputed", X holds the kernel values against the training rows."""
        X, f = self._checked(X, single=True), self._expansion
        if self._against is not None:
            against, coef = self._against
            return against.weighted_sum(X, coef, memory_bytes(self.memory_limit)) + f.intercept
        if f.kernel.name == "precomputed":
            return np.asarray(X[:, self._support] @ f.coef + f.intercept)
        return f(X, self.n_jobs, gpu_if_present(self.device, self.memory_limit))

    def gradient(self, X: Any) -> Floats:
        """The prediction's exact derivative by each column, with the shape of X.

        At a corner of the kernel, it lies between the slopes on the two sides.
        """
        check_is_fitted(self)
        if (name := self._expansion.kernel.name) not in NAMES:
            raise InputError(f"gradient needs a named kernel; a {name} one has no known derivative")
        term = Term(FeatureTransform(()), self._expansion, TargetTransform())
        return Predictor([term]).gradient(self._checked(X))

    def export(self, path: PathLike) -> None:
        """Write the model for another program, in the format that the file's ending names."""
        check_is_fitted(self)
        from svrtune.export.by_ending import export_function

        export_function(self._expansion, self._columns.labels, self._columns.count, path)
