"""Drawings of a search's record."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import BoundaryNorm
from matplotlib.ticker import LogLocator, NullFormatter, NullLocator

from svrtune._utils.arrays import Floats
from svrtune._utils.errors import InputError, listing
from svrtune.kernels.table import sigma_of
from svrtune.model.fitted import TargetModel
from svrtune.report.style import BLUE, GREY, ORANGE, literal

_MAPPED_PLACES = 25  # fewer do not make a surface
_TICKED_VALUES = 6
_MARKERS = [("o", "white"), ("s", "#ffd166"), ("^", "#9be7a0"), ("D", "#f7a8c4")]
_SYMBOLS = {"epsilon": "ε", "sigma": "σ"}


def _errors(fitted: TargetModel) -> tuple[Floats, str]:
    """Each candidate's score as something to minimise, and its name."""
    scores, name = fitted.results["selection_score"], fitted.search.scoring
    if name == "neg_mean_squared_error":
        without = ", without the rows set aside" if fitted.data.set_aside else ""
        return np.sqrt(-scores), f"tuning RMSE{without}"
    return -scores, f"tuning {name[4:]}" if name.startswith("neg_") else f"−{literal(name)}"


def _of_chosen_kernel(fitted: TargetModel) -> TargetModel:
    """Without other kernels and degrees, whose parameters mean other things."""
    chosen, every = fitted.params, fitted.results["params"]
    own = [all(each.get(k) == chosen.get(k) for k in ("kernel", "degree")) for each in every]
    results = {
        key: np.asarray(column)[own]
        for key, column in fitted.results.items()
        if not key.startswith("param_") or key[6:] in chosen
    }
    return replace(fitted, results=results, best_index=sum(own[: fitted.best_index]))


def _parameter(fitted: TargetModel, name: str) -> Floats:
    key = "param_gamma" if name == "sigma" else f"param_{name}"
    if key not in fitted.results or name == "kernel":
        known = [k[6:] for k in fitted.results if k.startswith("param_") and k != "param_kernel"]
        raise InputError(f"this search has no parameter {name!r}; it has {listing(known)}")
    values = np.asarray(fitted.results[key], float)
    if name == "sigma":
        return np.array([sigma_of(gamma) for gamma in values])
    # ε = 0 is drawn a decade below the other values, since the axes are logarithmic.
    return np.where(values > 0, values, values[values > 0].min(initial=1) / 10)


def _bands(z: Floats) -> Floats:
    """Of equal count, since errors crowd near their minimum."""
    z = z[np.isfinite(z)]
    return np.unique(np.quantile(z, np.linspace(0, 1, min(10, len(z) + 1)))) if len(z) else z


def contours(ax: Axes, x: Floats, y: Floats, z: Floats, label: str) -> None:
    """Fill log axes with z."""
    from matplotlib.tri import Triangulation

    ax.set(xscale="log", yscale="log")
    good = np.isfinite(z)
    x, y, z = x[good], y[good], z[good]
    levels = _bands(z)
    logs = np.log([x, y])
    if len(levels) < 2 or np.linalg.matrix_rank(logs - logs[:, :1], 1e-9) < 2:
        return
    logs /= np.ptp(logs, axis=1, keepdims=True)
    mesh = Triangulation(x, y, Triangulation(logs[0], logs[1]).triangles)
    filled = ax.tricontourf(mesh, z, levels=levels, cmap="Blues_r", norm=BoundaryNorm(levels, 256))
    ax.figure.colorbar(filled, ax=ax, label=label, format="%.3g")


def _log_ticks(axis: Axis, values: Floats) -> None:
    """At the values that were tried, if they are few and well apart."""
    places = np.unique(np.log(values).round(6))
    axis.set_major_formatter(lambda value, _: f"{float(f'{value:.3g}'):g}")
    axis.set_minor_formatter(NullFormatter())
    if len(places) <= _TICKED_VALUES and (np.diff(places) > np.ptp(places) / 8).all():
        axis.set_ticks(np.exp(places))
        axis.set_minor_locator(NullLocator())
    elif values.max() < 100 * values.min():
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))


def _levels(ax: Axes, xs: Floats, ys: Floats, levels: Floats) -> None:
    for level in np.unique(levels):
        (marker, colour), here = _MARKERS[level % len(_MARKERS)], levels == level
        size, name = 26 / (1 + 0.5 * level), f"level {level + 1}"
        points = ax.scatter(xs[here], ys[here], size, colour, marker=marker, label=name, zorder=3)
        points.set(edgecolor="0.15", linewidth=0.6, clip_on=False)


def _edges(places: Floats) -> Floats:
    """Of cells around these logarithms."""
    steps = np.diff(places) if len(places) > 1 else np.ones(1)
    inner = (places[1:] + places[:-1]) / 2
    return np.exp([places[0] - steps[0] / 2, *inner, places[-1] + steps[-1] / 2])


def _cells(ax: Axes, x: Floats, y: Floats, z: Floats, label: str) -> None:
    """Like `contours`, with a cell for each place and nothing made up between them."""
    ax.set(xscale="log", yscale="log")
    (xs, i), (ys, j) = (np.unique(np.log(v).round(6), return_inverse=True) for v in (x, y))
    table, levels = np.full((len(ys), len(xs)), np.nan), _bands(z)
    table[j, i] = z
    if len(levels) > 1:
        style = {"cmap": "Blues_r", "norm": BoundaryNorm(levels, 220, clip=True)}
        filled = ax.pcolormesh(_edges(xs), _edges(ys), table, **style)  # type: ignore[arg-type]
        ax.figure.colorbar(filled, ax=ax, label=label, format="%.4g")


def surface(fitted: TargetModel, x: str | None, y: str | None, ax: Axes) -> Axes:
    fitted = _of_chosen_kernel(fitted)
    names = [k for k in ("gamma", "C", "epsilon") if f"param_{k}" in fitted.results]
    fixed = [name for name in names if np.ptp(fitted.results[f"param_{name}"]) == 0]
    names.sort(key=lambda name: (name in fixed, name in fixed and name == "gamma"))
    names = [k for k in names if k not in [("gamma" if v == "sigma" else v) for v in (x, y)]]
    names = ["sigma" if k == "gamma" and "sigma" in fitted.params else k for k in names]
    x, y = x or names.pop(0), y or names.pop(0)
    xs, ys, (errors, label) = _parameter(fitted, x), _parameter(fitted, y), _errors(fitted)
    order = np.argsort(errors)
    _, first = np.unique(np.log([xs, ys]).T[order].round(8), axis=0, return_index=True)
    best = order[first]  # at each place, the best over the third parameter
    fill = _cells if len(best) < _MAPPED_PLACES else contours
    fill(ax, xs[best], ys[best], errors[best], label)
    _levels(ax, xs, ys, fitted.results["level"])
    if len(best) == 1:
        ax.set_title(
            f"the only values tried on these rows: {label} {errors.min():.3g}", size="small"
        )
    _mark_choice(ax, xs[fitted.best_index], ys[fitted.best_index])
    ax.set(xlabel=_SYMBOLS.get(x, x), ylabel=_SYMBOLS.get(y, y))
    _log_ticks(ax.xaxis, xs)
    _log_ticks(ax.yaxis, ys)
    below = 0.5, -0.16
    ax.legend(fontsize="small", loc="upper center", bbox_to_anchor=below, ncols=4, frameon=False)
    return ax


def _mark_choice(ax: Axes, x: float, y: float) -> None:
    ax.scatter(
        [x],
        [y],
        170,
        ORANGE,
        marker="*",
        edgecolors="k",
        linewidths=0.6,
        zorder=4,
        label="chosen",
        clip_on=False,
    )


def sparsity(fitted: TargetModel, ax: Axes) -> Axes:
    (errors, label), sizes = _errors(fitted), fitted.results["n_support"]
    ax.scatter(sizes, errors, 12, GREY, alpha=0.6, linewidths=0, label="candidates")
    order = np.lexsort((errors, sizes))
    ax.step(
        sizes[order],
        np.fmin.accumulate(errors[order]),
        where="post",
        color=BLUE,
        label="best at this size",
    )
    _mark_choice(ax, sizes[fitted.best_index], errors[fitted.best_index])
    least, most = np.nanmin(errors), np.nanmax(errors)
    if 0 < 3 * least < most:  # hopeless candidates would squash the ones that matter
        ax.set_ylim(0.9 * least, 3 * least)
    ax.set(xlabel="support vectors (mean over folds)", ylabel=label)
    ax.legend(fontsize="small")
    return ax
