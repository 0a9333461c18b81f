"""Plots of fitted models. Each function draws on `ax`, or on new axes, and returns them."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from svrtune import charts
from svrtune.arrays import dense
from svrtune.charts import BLUE, GREY, ORANGE, literal
from svrtune.errors import InputError, listing
from svrtune.estimators import checks
from svrtune.estimators.svr import SVR
from svrtune.estimators.svrcv import SVRCV
from svrtune.features.scaling import TargetScale

__all__ = ["sparsity", "surface", "tube"]


def _axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(layout="constrained")[1]


def tube(
    model: SVR | SVRCV, X: Any, y: Any, feature: int | str | None = None, ax: Axes | None = None
) -> Axes:
    """The fit with its ε-tube and support vectors. X and y are what the model was fitted on.

    With several features, this is the slice along `feature` (a name or a position) with the others
    at their medians, and each row is drawn at its own distance from the fit. The tube is where
    errors cost nothing. It is not a prediction interval.
    """
    import pandas as pd

    fitted, labels = model.predict(X), checks.column_labels(X)
    y = checks.target(y, len(fitted), model)
    table = pd.DataFrame(dense(checks.matrix(X)), columns=labels)
    names = list(table.columns)
    if feature is None and len(names) > 1:
        raise InputError(f"choose the feature to draw along: {listing(names)}")
    if feature not in names and (feature or 0) not in range(len(names)):
        raise InputError(f"there is no feature {feature!r}; choose from {listing(names)}")
    if model.support_.max(initial=0) >= len(y):
        raise InputError("X must be the rows that the model was fitted on")
    name = feature if feature in names else names[int(feature or 0)]
    if isinstance(model, SVRCV):
        scale, epsilon = model.model_.targets[0].regressor.target, model.best_params_["epsilon"]
    else:
        scale, epsilon = TargetScale(), model.epsilon

    def along(values: Any) -> Any:
        rows = pd.DataFrame([table.median()] * len(values))
        rows[name] = values
        return scale(model.predict(rows if labels else rows.to_numpy()))

    x = table[name].to_numpy()
    line = np.linspace(x.min(), x.max(), 400)
    middle, points = along(line), scale.restore(along(x) + scale(y) - scale(fitted))
    support = np.isin(np.arange(len(y)), model.support_)
    ax = _axes(ax)
    low, high = scale.restore(middle - epsilon), scale.restore(middle + epsilon)
    ax.fill_between(line, low, high, color=BLUE, alpha=0.18, linewidth=0, label="ε-tube")
    ax.plot(line, scale.restore(middle), color=BLUE, label="fit", zorder=3)
    ax.scatter(x[~support], points[~support], 10, GREY, linewidths=0, label="other rows")
    ax.scatter(x[support], points[support], 20, "none", edgecolors=ORANGE, label="support vectors")
    alone = len(names) == 1
    ax.set_xlabel(literal(name) if labels else "x" if alone else f"feature {name}")
    target = model.model_.targets[0].name if isinstance(model, SVRCV) else "y"
    ax.set_ylabel(literal(target) + ("" if alone else ", other features at their medians"))
    ax.legend(fontsize="small")
    return ax


def surface(
    model: SVRCV, x: str | None = None, y: str | None = None, ax: Axes | None = None
) -> Axes:
    """The tuning error over two of "C", "epsilon", "gamma" and "sigma", with each level's points.

    By default they are the first two that the search varied. The third is taken at its best.
    """
    return charts.surface(model.model_.targets[0], x, y, _axes(ax))


def sparsity(model: SVRCV, ax: Axes | None = None) -> Axes:
    """Each candidate's tuning error against its number of support vectors."""
    return charts.sparsity(model.model_.targets[0], _axes(ax))
