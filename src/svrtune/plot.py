"""Plots of fitted models. Each function draws on `ax`, or on new axes, and returns them.

`target` is the position of the target, for a model with several.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from svrtune._utils.arrays import Floats, dense
from svrtune._utils.errors import InputError, listing
from svrtune.estimators import checks, inputs
from svrtune.estimators.parameters import conventions_of
from svrtune.estimators.svr import SVR
from svrtune.estimators.svrcv import SVRCV
from svrtune.report import charts
from svrtune.report.charts import BLUE, GREY, ORANGE, literal
from svrtune.transforms.target import TargetTransform

__all__ = ["sparsity", "surface", "tube"]


def _axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(layout="constrained")[1]


def tube(
    model: SVR | SVRCV,
    X: Any,
    y: Any,
    feature: int | str | None = None,
    ax: Axes | None = None,
    target: int = 0,
) -> Axes:
    """The fit with its ε-tube and support vectors. X and y are what the model was fitted on.

    With several features, this is the slice along `feature` (a name or a position) with the others
    at their medians, and each row is drawn at its own distance from the fit. The tube is where
    errors cost nothing. It is not a prediction interval.
    """
    if isinstance(model, SVRCV):
        schema, fitted = model.model_.schema, model.model_.targets[target]
        encode = inputs.Encoder(schema, conventions_of(model))
        rows, names = dense(encode(X)), [schema.names[j] for j in schema.numbers]
        places, named = list(schema.numbers), schema.named
        y = encode.targets(y, len(rows))[:, target]
        scale, epsilon = fitted.predictor.main.target, fitted.params["epsilon"]
        label, support = fitted.name, fitted.support
        predict: Callable[[Floats], Floats] = fitted.predictor
    else:
        labels, rows = checks.column_labels(X), dense(checks.matrix(X))
        places, named = list(range(rows.shape[1])), labels is not None
        names, y = labels or places, checks.target(y, len(rows), "SVR")
        scale, epsilon, label, support = TargetTransform(), model.epsilon, "y", model.support_

        def predict(values: Floats, /) -> Floats:
            return model.predict(pd.DataFrame(values, columns=labels) if named else values)

    alone = rows.shape[1] == 1
    choices = names if named and feature in names else places
    if (feature is None and len(names) != 1) or (feature is not None and feature not in choices):
        raise InputError(f"choose the feature to draw along: {listing(names if named else places)}")
    if support.max(initial=0) >= len(y):
        raise InputError("X must be the rows that the model was fitted on")
    j = 0 if feature is None else choices.index(feature)

    def along(values: Floats) -> Floats:
        typical = np.tile(np.median(rows, axis=0), (len(values), 1))
        typical[:, j] = values
        return scale(predict(typical))

    x, predicted = rows[:, j], predict(rows)
    line = np.linspace(x.min(), x.max(), 400)
    middle, points = along(line), scale.inverse(along(x) + scale(y) - scale(predicted))
    marked = np.isin(np.arange(len(y)), support)
    ax = _axes(ax)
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
    target: int = 0,
) -> Axes:
    """The tuning error over two of "C", "epsilon", "gamma" and "sigma", with each level's points.

    By default they are the first two that the search varied. The third is taken at its best.
    """
    return charts.surface(model.model_.targets[target], x, y, _axes(ax))


def sparsity(model: SVRCV, ax: Axes | None = None, target: int = 0) -> Axes:
    """Each candidate's tuning error against its number of support vectors."""
    return charts.sparsity(model.model_.targets[target], _axes(ax))
