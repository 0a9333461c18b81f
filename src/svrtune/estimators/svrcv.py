"""An SVR that finds its own C, ε and kernel width."""

import copy
import math
import os
import time
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_is_fitted

from svrtune.arrays import Floats, compact
from svrtune.backends.threads import ThreadBackend
from svrtune.cv.scoring import Source
from svrtune.errors import InputError
from svrtune.estimators import checks, options
from svrtune.estimators.svr import warn_unconverged
from svrtune.io.archive import current_versions, read_model, write_model
from svrtune.model import Model
from svrtune.progress import progress
from svrtune.resources import memory_bytes, working
from svrtune.search.tune import Machine, Task, tune
from svrtune.summary import describe

Values = float | Sequence[float] | None


def _plain(value: Any) -> Any:
    """A parameter as JSON can hold it; objects such as splitters cannot be saved."""
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if isinstance(value, list | tuple) and all(np.isscalar(item) for item in value):
        return [_plain(item) for item in value]
    return value if isinstance(value, str | int | float) else None


class SVRCV(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Support vector regression with C, ε and the kernel width chosen by cross-validation.

    Parameters
    ----------
    search : "auto", "nested", "grid", "heuristic", "sequential" or "around_heuristic".
    select : "best", or "sparse" for the fewest support vectors within one standard error of it.
    C, epsilon, gamma : None searches a range taken from the data. A number is held fixed.
        A list gives the grid's values, or for other searches the range. They refer to the data
        as the solver sees it, after scaling.
    kernel : "auto" or a kernel's name. `degree` and `coef0` belong to "poly" and "sigmoid".
    grid_size, levels : points per axis and depth of nesting, for the named searches.
    scale : whether to scale X and y inside. False uses them as given.
    spectra : the columns are a spectrum, in order; also try row normalisation and derivatives.
    time_limit : seconds, after which the best model so far is returned.
    cv : a number of shuffled folds, a scikit-learn splitter, or a list of splits.
    scoring : a scikit-learn regression score or a callable. None is the negative mean squared
        error over all out-of-fold predictions.
    tol, max_iter, n_jobs, memory_limit : as in `SVR`.
    random_state : seeds the folds.
    verbose : show progress on standard error.

    Attributes
    ----------
    best_params_, best_score_, best_index_, cv_results_ : as in GridSearchCV. The score is a
        tuning score: being the best of many, it flatters the model.
    feature_relevance_ : each column's share of the distance between rows, as the model sees it.
    support_, n_support_ : the rows that the model keeps, and their number.
    """

    def __init__(
        self,
        *,
        search: str = "auto",
        select: str = "best",
        C: Values = None,
        epsilon: Values = None,
        gamma: Values = None,
        kernel: str = "auto",
        degree: int = 3,
        coef0: float = 0.0,
        grid_size: int = 5,
        levels: int = 2,
        scale: bool = True,
        spectra: bool = False,
        cv: Any = 5,
        scoring: str | Callable[..., float] | None = None,
        tol: float = 1e-3,
        max_iter: int = -1,
        time_limit: float | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        memory_limit: float | str | None = None,
        verbose: int = 0,
    ) -> None:
        self.search = search
        self.select = select
        self.C = C
        self.epsilon = epsilon
        self.gamma = gamma
        self.kernel = kernel
        self.degree = degree
        self.coef0 = coef0
        self.grid_size = grid_size
        self.levels = levels
        self.scale = scale
        self.spectra = spectra
        self.cv = cv
        self.scoring = scoring
        self.tol = tol
        self.max_iter = max_iter
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.memory_limit = memory_limit
        self.verbose = verbose

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Search, then refit the winner on all rows. Rows of one group stay in one fold."""
        started = time.perf_counter()
        settings, memory = options.settings_of(self), memory_bytes(self.memory_limit)
        labels, matrix = checks.column_labels(X), compact(checks.matrix(X))
        rows = matrix.shape[0]
        name = str(getattr(y, "name", None) or "y")
        y, weight = checks.target(y, rows, self), checks.weights(sample_weight, rows)
        if np.count_nonzero(weight) < 2:
            raise InputError("SVRCV needs at least 2 rows to cross-validate; got 1 sample")
        source = Source(lambda rows: _safe_indexing(X, rows), checks.matrix)
        splits = options.splits_of(self.cv, X, y, groups, rows)
        task = Task(name, matrix, y, weight, source, options.group_codes(groups, rows), splits)
        with working(self.n_jobs) as workers, progress(self.verbose) as report:
            machine = Machine(memory, workers, ThreadBackend, report)
            tuned = tune(task, settings, machine, started + (settings.time_limit or math.inf))
        if not tuned.facts["converged"]:
            warn_unconverged(tuned.facts["iterations"])
        columns = [_plain(label) for label in labels or range(1, matrix.shape[1] + 1)]
        saved = {key: _plain(value) for key, value in self.get_params(deep=False).items()}
        with checks.all_or_nothing(self):
            self._adopt(Model(columns, labels is not None, [tuned], saved, current_versions()))
        return self

    def _adopt(self, model: Model) -> None:
        self._model, tuned = model, model.targets[0]
        checks.remember_columns(self, model.columns if model.named else None, len(model.columns))
        self.cv_results_, self.best_index_ = copy.deepcopy(tuned.results), tuned.best_index
        self.best_params_ = dict(tuned.results["params"][tuned.best_index])
        self.best_score_ = float(tuned.results["mean_test_score"][tuned.best_index])
        self.feature_relevance_ = checks.frozen(tuned.relevance)
        self.support_ = checks.frozen(np.sort(tuned.support))
        self.n_support_ = checks.frozen(np.array([len(tuned.support)]))
        self.n_splits_, self.n_iter_ = tuned.facts["folds"], max(tuned.facts["iterations"], 1)

    @property
    def model_(self) -> Model:
        """The fitted model as plain data: what `save` writes."""
        if not hasattr(self, "_model"):
            check_is_fitted(self)
        return self._model

    def predict(self, X: Any) -> Floats:
        """Predictions in the target's units."""
        model = self.model_
        checks.require_same_columns(self, X)
        X = checks.matrix(X)
        checks.require_width(self, X.shape[1])
        return model.targets[0].regressor(X, self.n_jobs)

    def summary(self) -> str:
        """What was fitted and chosen, in words."""
        return describe(self.model_)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as one archive without pickle, whole or not at all."""
        write_model(self.model_, path)


def load(path: str | os.PathLike[str]) -> SVRCV:
    """Read a model that `SVRCV.save` or `svrtune fit` wrote. Loading runs no code from the file."""
    model = read_model(path)
    known = SVRCV().get_params()
    estimator = SVRCV(**{key: value for key, value in model.settings.items() if key in known})
    estimator._adopt(model)
    return estimator
