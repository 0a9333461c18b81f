"""An SVR that finds its own C, ε and kernel width."""

import copy
import math
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_is_fitted

from svrtune.arrays import Floats, Matrix
from svrtune.backends.threads import ThreadBackend
from svrtune.cv.scoring import Source
from svrtune.estimators import checks, inputs, options
from svrtune.estimators.svr import warn_unconverged
from svrtune.io.archive import current_versions, read_model, write_model
from svrtune.model import Model, Tuned
from svrtune.progress import progress
from svrtune.resources import memory_bytes, working
from svrtune.search.tune import Machine, Task, tune
from svrtune.summary import describe
from svrtune.table.schema import Schema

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
    features : use just these columns. By default ids, free text and constants are left out.
    decimal, day_first : settle text such as "1.234" and "01/02/2024", where the table does not.
    cv : a number of shuffled folds, a scikit-learn splitter, or a list of splits.
    scoring : a scikit-learn regression score or a callable. None is the negative mean squared
        error over all out-of-fold predictions.
    tol, max_iter, n_jobs, memory_limit : as in `SVR`.
    random_state : seeds the folds.
    verbose : show progress on standard error.

    Attributes
    ----------
    With several targets, each is a list with an entry per target.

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
        features: Sequence[Any] | None = None,
        decimal: str | None = None,
        day_first: bool | None = None,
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
        self.features = features
        self.decimal = decimal
        self.day_first = day_first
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
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Search, then refit the winner on all rows. Rows of one group stay in one fold."""
        started = time.perf_counter()
        settings, memory = options.settings_of(self), memory_bytes(self.memory_limit)
        given = inputs.prepare(self, X, y, sample_weight)
        rows, schema = len(given.weight), given.schema
        source = Source(lambda rows: _safe_indexing(X, rows), self._encoder(given.schema))
        splits = options.splits_of(self.cv, X, y, groups, rows)
        codes, targets = options.group_codes(groups, rows), []
        with working(self.n_jobs) as workers, progress(self.verbose) as report:
            machine = Machine(memory, workers, ThreadBackend, report)
            for k, name in enumerate(given.names):
                values, weight = given.Y[:, k], given.weight_for(k)
                task = Task(name, given.X, np.nan_to_num(values), weight, source, codes, splits)
                share = (settings.time_limit or math.inf) * (k + 1) / len(given.names)
                tuned = tune(task, settings, machine, started + share)
                facts = {
                    "rows_without_target": int(np.isnan(values).sum()),
                    "target_mean": float(values[weight > 0].mean()),
                    "giveaways": given.giveaways(k),
                }
                targets.append(replace(tuned, facts=tuned.facts | facts))
        for tuned in targets:
            if not tuned.facts["converged"]:
                warn_unconverged(tuned.facts["iterations"])
        saved = {key: _plain(value) for key, value in self.get_params(deep=False).items()}
        with checks.all_or_nothing(self):
            self._adopt(Model(schema, targets, given.flat, saved, current_versions()))
        return self

    def _encoder(self, schema: Schema) -> Callable[[Any], Matrix]:
        """Encodes rows under a schema that this estimator has not adopted yet."""
        stand_in = SVRCV(decimal=self.decimal, day_first=self.day_first)
        checks.remember_columns(stand_in, schema.names if schema.named else None, len(schema.names))
        return lambda X: inputs.encode(stand_in, schema, X)

    def _adopt(self, model: Model) -> None:
        self._model, schema = model, model.schema
        checks.remember_columns(self, schema.names if schema.named else None, len(schema.names))

        def each(value: Callable[[Tuned], Any]) -> Any:
            values = [value(tuned) for tuned in model.targets]
            return values[0] if len(values) == 1 else values

        self.cv_results_ = each(lambda t: copy.deepcopy(t.results))
        self.best_index_, self.best_params_ = each(lambda t: t.best_index), each(lambda t: t.params)
        self.best_score_, self.n_splits_ = each(lambda t: t.score), each(lambda t: t.facts["folds"])
        self.feature_relevance_ = checks.frozen(np.array(each(model.relevance)))
        self.support_ = each(lambda t: checks.frozen(np.sort(t.support)))
        self.n_support_ = checks.frozen(np.array([len(t.support) for t in model.targets]))
        self.n_iter_ = max(1, *(t.facts["iterations"] for t in model.targets))

    @property
    def model_(self) -> Model:
        """The fitted model as plain data: what `save` writes."""
        if not hasattr(self, "_model"):
            check_is_fitted(self)
        return self._model

    def predict(self, X: Any) -> Floats:
        """Predictions in the target's units."""
        model = self.model_
        X = inputs.encode(self, model.schema, X)
        if model.flat:
            return model.targets[0].regressor(X, self.n_jobs)
        return np.column_stack([tuned.regressor(X, self.n_jobs) for tuned in model.targets])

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
