"""What a search found, as an estimator that fits without searching."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from svrtune._utils.arrays import Floats, Matrix, compact
from svrtune._utils.errors import InputError
from svrtune._utils.memory import memory_bytes
from svrtune._utils.resources import working
from svrtune.estimators import checks, inputs
from svrtune.estimators.base_svr import warn_unconverged
from svrtune.estimators.inputs import Encoder
from svrtune.fitting.again import fit_again
from svrtune.model import slopes
from svrtune.model.fitted import Model
from svrtune.model.predictor import Predictor
from svrtune.table.frames import as_frame, as_table
from svrtune.table.schema import Schema
from svrtune.table.table import Conventions


@dataclass(frozen=True, repr=False, eq=False)
class Design:
    """How columns are read and transformed, and each SVR's kernel and parameters."""

    schema: Schema
    conventions: Conventions
    predictors: list[Predictor]  # for each target
    flat: bool

    def __repr__(self) -> str:
        term = self.predictors[0].main
        kernel, settings = term.expansion.kernel.name, term.settings
        return f"<{kernel} kernel, C={settings.C:.3g}, epsilon={settings.epsilon:.3g}>"

    def __deepcopy__(self, memo: object) -> Self:
        return self  # nothing ever changes it, so clones can share it


def line_of(design: Design) -> tuple[Floats, Any]:
    """`coef_` and `intercept_`, shaped as LinearRegression's are."""
    for predictor in design.predictors:
        if why := slopes.why_no_line(predictor, design.schema):
            raise AttributeError(f"This model has no coef_ or intercept_: {why}.")
    coef, intercept = zip(*(slopes.line(p, design.schema) for p in design.predictors), strict=True)
    return (coef[0], intercept[0]) if design.flat else (np.array(coef), np.array(intercept))


def _is_plain_line(predictor: Predictor, schema: Schema) -> bool:
    """Whether it is linear in columns that each have their own scale, and so has learnt none."""
    own = (t.transform.only_scales and np.ptp(t.transform.scaling.factor) for t in predictor.terms)
    return slopes.why_no_line(predictor, schema) is None and all(own)


class TunedSVR(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """`SVRCV.best_estimator_`: the learnt preprocessing, kernel and parameters, without the search.

    Parameters
    ----------
    design : what the search found.
    C, epsilon : None keeps the search's values.
    n_jobs, memory_limit : as in `SVR`.

    `fit` solves for new coefficients and holds all else fixed, so it takes the search's columns.
    A linear model scales its columns afresh, and so takes any numeric ones, as `RFE` gives it.
    """

    def __init__(
        self,
        design: Design,
        *,
        C: float | None = None,
        epsilon: float | None = None,
        n_jobs: int | None = None,
        memory_limit: float | str | None = None,
    ) -> None:
        self.design = design
        self.C = C
        self.epsilon = epsilon
        self.n_jobs = n_jobs
        self.memory_limit = memory_limit

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.target_tags.multi_output = not self.design.flat
        return tags

    def _adopt(self, design: Design) -> Self:
        self._fitted, self._encode = design, Encoder(design.schema, design.conventions, "TunedSVR")
        self._encode.columns.publish(self)
        return self

    def _takes_as_new(self, X: Any) -> bool:
        """Whether X has other columns than the search's, and the model can do without those."""
        schema, table = self.design.schema, as_table(X, self.design.conventions)
        if schema.of_kernel or any(slopes.why_no_line(p, schema) for p in self.design.predictors):
            return False
        if table is None:
            return schema.named or checks.matrix(X, allow_nan=True).shape[1] != len(schema.names)
        return not all(table.matching(schema.names[j]) for j in schema.used)

    def _with_own_parameters(self, predictor: Predictor) -> Predictor:
        own: dict[str, Any] = {
            name: checks.number(name, value, 0, name == "C")
            for name, value in (("C", self.C), ("epsilon", self.epsilon))
            if value is not None
        }
        return Predictor([replace(t, settings=replace(t.settings, **own)) for t in predictor.terms])

    def _rows(
        self, X: Any, y: Any, sample_weight: Any, new: bool
    ) -> tuple[Schema, Matrix, Floats, Floats]:
        conventions = self.design.conventions
        if new:
            given, weight, _ = inputs.prepare(X, y, sample_weight, None, None, conventions)
            return given.schema, given.X, given.Y, weight
        encode = Encoder(self.design.schema, conventions, "TunedSVR")
        count = (rows := compact(encode(X))).shape[0]
        return encode.schema, rows, encode.targets(y, count), checks.weights(sample_weight, count)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve each SVR once, on these rows."""
        design, new = self.design, self._takes_as_new(X := as_frame(X))
        schema, rows, Y, weight = self._rows(X, y, sample_weight, new)
        if Y.shape[1] != len(design.predictors):
            raise InputError(f"y must have {len(design.predictors)} columns; got {Y.shape[1]}")
        predictors = []
        with working(self.n_jobs, memory_bytes(self.memory_limit)) as resources:
            for old, values in zip(design.predictors, Y.T, strict=True):
                if not (used := weight * ~np.isnan(values)).any():
                    raise InputError("y has no value in any row that has a weight")
                own, afresh = self._with_own_parameters(old), new or _is_plain_line(old, schema)
                found, solutions = fit_again(
                    own, rows, np.nan_to_num(values), used, afresh, resources
                )
                predictors.append(found)
                for solution in (each for each in solutions if not each.converged):
                    warn_unconverged(solution.iterations)
        return self._adopt(replace(design, schema=schema, predictors=predictors))

    @property
    def _found(self) -> Design:
        if not hasattr(self, "_fitted"):
            check_is_fitted(self)
        return self._fitted

    def predict(self, X: Any) -> Floats:
        """Predictions in the target's units."""
        design = self._found
        rows = self._encode(X)
        columns = [predictor(rows, self.n_jobs) for predictor in design.predictors]
        return columns[0] if design.flat else np.column_stack(columns)

    @property
    def coef_(self) -> Floats:
        """The weight of each column in the user's units, for a linear model."""
        return line_of(self._found)[0]

    @property
    def intercept_(self) -> Any:
        return line_of(self._found)[1]


def design_of(model: Model, conventions: Conventions) -> Design:
    predictors = [fitted.predictor for fitted in model.targets]
    return Design(model.schema, conventions, predictors, model.flat)


def as_fitted(design: Design, n_jobs: int | None, memory_limit: float | str | None) -> TunedSVR:
    return TunedSVR(design, n_jobs=n_jobs, memory_limit=memory_limit)._adopt(design)
