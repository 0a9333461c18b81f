"""Plots of fitted models. Each function draws on `ax`, or on new axes, and returns them.

`target` is the position or the name of the target, for a model with several. Pictures of errors
show the held-out training rows, or the rows X and y if they are given.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from svrtune._utils.arrays import Floats, dense
from svrtune._utils.errors import InputError, listing
from svrtune.estimators import checks, inputs
from svrtune.estimators.base_svr import BaseSVR
from svrtune.estimators.parameters import conventions_of
from svrtune.estimators.svrcv import SVRCV
from svrtune.model.fitted import TargetModel
from svrtune.report import column_charts, error_charts, search_charts
from svrtune.report.error_charts import Tested
from svrtune.report.style import BLUE, GREY, ORANGE, as_dates, date_ticks, literal
from svrtune.transforms.target import TargetTransform

__all__ = [
    "domain",
    "effect",
    "importance",
    "parity",
    "residuals",
    "sparsity",
    "surface",
    "timeline",
    "tube",
]


def _axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(layout="constrained")[1]


def _place(model: SVRCV, target: int | str) -> int:
    if not isinstance(model, SVRCV):
        raise InputError(f"this plot needs a fitted SVRCV; got {type(model).__name__}")
    names = [fitted.name for fitted in model.model_.targets]
    if target not in (*names, *range(-len(names), len(names))):
        raise InputError(f"target must be a position or one of {listing(names)}; got {target!r}")
    return names.index(target) if isinstance(target, str) else target


def _fitted(model: SVRCV, target: int | str) -> TargetModel:
    place = _place(model, target)
    return model.model_.targets[place]


def _encoder(model: SVRCV) -> inputs.Encoder:
    return inputs.Encoder(model.model_.schema, conventions_of(model))


def _tested(model: SVRCV, X: Any, y: Any, target: int | str) -> Tested:
    fitted = _fitted(model, target)
    if (X is None) != (y is None):
        raise InputError("give both X and y, or neither for the held-out training rows")
    if X is None:
        return Tested.held_out(fitted)
    rows = (encode := _encoder(model))(X)
    y = encode.targets(y, rows.shape[0])[:, _place(model, target)]
    if not len(kept := np.flatnonzero(~np.isnan(y))):
        raise InputError(f"y has no value of {fitted.name!r}")
    return Tested(fitted, rows[kept], y[kept], fitted.predictor(rows[kept]))


def parity(
    model: SVRCV, X: Any = None, y: Any = None, ax: Axes | None = None, target: int | str = 0
) -> Axes:
    """Predicted against measured values."""
    return error_charts.parity(_tested(model, X, y, target), _axes(ax))


def residuals(
    model: SVRCV, X: Any = None, y: Any = None, ax: Axes | None = None, target: int | str = 0
) -> Axes:
    """Measured less predicted values, against the prediction."""
    return error_charts.residuals(_tested(model, X, y, target), _axes(ax))


def domain(
    model: SVRCV, X: Any = None, y: Any = None, ax: Axes | None = None, target: int | str = 0
) -> Axes:
    """The size of each error against the row's `unfamiliarity`, with the RMSE along it."""
    rows = _tested(model, X, y, target)
    model.model_.require_features("unfamiliarity")
    return error_charts.domain(rows, _axes(ax))


def timeline(
    model: SVRCV, X: Any = None, y: Any = None, ax: Axes | None = None, target: int | str = 0
) -> Axes:
    """Measured and predicted values along the time, for ordered rows or rows with a date."""
    return error_charts.timeline(_tested(model, X, y, target), model.model_.schema, _axes(ax))


def importance(model: SVRCV, ax: Axes | None = None, target: int | str = 0) -> Axes:
    """`feature_relevance_` as bars, or for a spectrum in bands along its wavelengths."""
    fitted = _fitted(model, target)
    return column_charts.importance(model.model_, fitted, _axes(ax))


def effect(
    model: SVRCV, feature: Any, second: Any = None, ax: Axes | None = None, target: int | str = 0
) -> Axes:
    """The mean prediction as one column varies, or as a map over two.

    Columns go by name or position, and two may also come as a pair. The mean is over some training
    rows, so this describes the model, and not a cause.
    """
    fitted, schema = _fitted(model, target), model.model_.schema
    model.model_.require_features("an effect")
    known = {j: j for j in schema.used} | {schema.names[j]: j for j in schema.used if schema.named}
    pair = isinstance(feature, list) or (isinstance(feature, tuple) and feature not in known)
    wanted = [*(feature if pair else [feature]), *([] if second is None else [second])]
    if not all(each in known for each in wanted) or not 0 < len(wanted) <= 2:
        names = [schema.names[j] for j in schema.used] if schema.named else schema.used
        raise InputError(f"choose one or two of the columns in use: {listing(names)}")
    if len(places := list(dict.fromkeys(known[each] for each in wanted))) == 1:
        return column_charts.effect(model.model_, fitted, places[0], _axes(ax))
    return column_charts.effect_map(model.model_, fitted, places, _axes(ax))


def tube(
    model: BaseSVR | SVRCV,
    X: Any,
    y: Any,
    feature: int | str | None = None,
    ax: Axes | None = None,
    target: int | str = 0,
) -> Axes:
    """The fit with its ε-tube and support vectors. X and y are what the model was fitted on.

    With several features, this is the slice along `feature` (a name or a position) with the others
    at their medians, and each row is drawn at its own distance from the fit. The tube is where
    errors cost nothing. It is not a prediction interval.
    """
    if isinstance(model, SVRCV):
        schema, fitted, encode = model.model_.schema, _fitted(model, target), _encoder(model)
        dates = {calendar.place: calendar for calendar in schema.calendars}
        places, named = [*schema.numbers.tolist(), *dates], schema.named
        rows, names = dense(encode(X)), [schema.names[j] for j in places]
        y = encode.targets(y, len(rows))[:, _place(model, target)]
        scale, epsilon = fitted.predictor.main.target, fitted.params["epsilon"]
        label, support = fitted.name, fitted.support
        predict: Callable[[Floats], Floats] = fitted.predictor
    else:
        dates, labels, rows = {}, checks.column_labels(X), dense(checks.matrix(X))
        places, named = list(range(rows.shape[1])), labels is not None
        names, y = labels or places, checks.target(y, len(rows), "SVR")
        scale, epsilon, label, support = TargetTransform(), model.epsilon_, "y", model.support_

        def predict(values: Floats, /) -> Floats:
            return model.predict(pd.DataFrame(values, columns=labels) if named else values)

    alone = len(schema.used if isinstance(model, SVRCV) else places) == 1
    choices = names if named and feature in names else places
    if (feature is None and len(names) != 1) or (feature is not None and feature not in choices):
        raise InputError(f"choose the feature to draw along: {listing(names if named else places)}")
    if support.max(initial=0) >= len(y):
        raise InputError("X must be the rows that the model was fitted on")
    j = 0 if feature is None else choices.index(feature)
    calendar = dates.get(places[j])
    first = j if calendar is None else schema.trend_column(calendar)

    def along(values: Floats) -> Floats:
        typical = np.tile(np.median(rows, axis=0), (len(values), 1))
        encoded = values[:, None] if calendar is None else calendar.encode(values)
        typical[:, first : first + encoded.shape[1]] = encoded
        return scale(predict(typical))

    x, predicted = rows[:, first], predict(rows)
    # A date's cycles are finer than any even steps along it.
    line = np.linspace(x.min(), x.max(), 400) if calendar is None else np.unique(x)
    middle, points = along(line), scale.inverse(along(x) + scale(y) - scale(predicted))
    marked = np.isin(np.arange(len(y)), support)
    ax = _axes(ax)
    if calendar is not None:
        x, line = as_dates(x), as_dates(line)
        date_ticks(ax)
    low, high = scale.restore(middle - epsilon), scale.restore(middle + epsilon)
    ax.fill_between(line, low, high, color=BLUE, alpha=0.18, linewidth=0, label="ε-tube")
    ax.plot(line, scale.restore(middle), color=BLUE, label="fit", zorder=3)
    ax.scatter(x[~marked], points[~marked], 10, GREY, linewidths=0, label="other rows")
    ax.scatter(x[marked], points[marked], 20, "none", edgecolors=ORANGE, label="support vectors")
    ax.set_xlabel(literal(names[j]) if named else "x" if alone else f"feature {places[j]}")
    ax.set_ylabel(literal(label) + ("" if alone else ", other features at their medians"))
    ax.legend(fontsize="small")
    return ax


def surface(
    model: SVRCV,
    x: str | None = None,
    y: str | None = None,
    ax: Axes | None = None,
    target: int | str = 0,
) -> Axes:
    """The tuning error over two of "C", "epsilon", "gamma" and "sigma", with each level's points.

    By default they are the first two that the search varied. The third is taken at its best.
    """
    return search_charts.surface(_fitted(model, target), x, y, _axes(ax))


def sparsity(model: SVRCV, ax: Axes | None = None, target: int | str = 0) -> Axes:
    """Each candidate's tuning error against its number of support vectors."""
    return search_charts.sparsity(_fitted(model, target), _axes(ax))
