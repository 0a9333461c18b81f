"""The paper's figures, and the pictures that explain the ε-tube."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from svrtune import plot
from svrtune.estimators.svr import SVR
from svrtune.estimators.svrcv import SVRCV
from svrtune.kernels.table import gamma_of
from svrtune.report import search_charts
from svrtune.study.compare import rmse
from svrtune.study.functions import FORMULAS, FUNCTIONS, draw
from svrtune.study.table import PAPER, spread_of

# Figure number: σ, ε, and the published RMSE and support vectors.
FITS = {
    1: (0.5, 0.1, 0.059, 45),
    2: (2, 0.1, 0.040, 40),
    3: (2, 0.05, 0.037, 61),
    4: (2, 0.2, 0.064, 9),
}
_X = np.linspace(-10, 10, 600)


def _fit(sigma: float, epsilon: float, seed: int, C: float = 1.0) -> tuple[SVR, Any, Any, float]:
    X, y, truth = draw("r1", seed)
    model = SVR(C=C, gamma=gamma_of(sigma), epsilon=epsilon).fit(X, y)
    return model, X, y, rmse(truth, model.predict(X))


def figure_table(draws: int) -> pd.DataFrame:
    """Figures 1 to 4 over many draws, beside the published values."""
    keys = ["figure", "sigma", "epsilon", "published_rmse_true", "published_support_vectors"]
    rows = []
    for number, settings in FITS.items():
        for seed in range(draws):
            model, _, _, error = _fit(settings[0], settings[1], seed)
            rows.append((number, *settings, error, len(model.support_)))
    measured = ["rmse_true", "support_vectors"]
    return spread_of(pd.DataFrame(rows, columns=keys + measured), keys, measured)


def _panels(rows: int, columns: int, **shared: Any) -> tuple[Figure, list[Any]]:
    size = (7, 4.2) if rows * columns == 1 else (4.2 * columns, 3.1 * rows)
    figure = Figure(figsize=size, layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False, **shared).ravel())


def _tube(ax: Any, sigma: float, epsilon: float, C: float = 1.0, legend: bool = True) -> None:
    model, X, y, error = _fit(sigma, epsilon, 0, C)
    ax.plot(_X, FUNCTIONS["r1"](_X), "k--", linewidth=1, label="true function")
    plot.tube(model, X, y, ax=ax)
    ax.set_title(
        f"C = {C:g}, ε = {epsilon:g}, σ = {sigma:g}\n"
        f"RMSE {error:.3f}, {len(model.support_)} support vectors",
        fontsize="medium",
    )
    if not legend:
        ax.get_legend().remove()


def _functions() -> Figure:
    figure, axes = _panels(1, 3)
    for ax, (name, function) in zip(axes, FUNCTIONS.items(), strict=True):
        ax.plot(*draw(name, 0)[:2], ".", color="0.55")
        ax.plot(_X, function(_X))
        ax.set(title=f"{name}(x) = {FORMULAS[name]}", xlabel="x")
    return figure


def _surfaces() -> Figure:
    X, y, _ = draw("r1", 0)
    figure, (left, right) = _panels(1, 2)
    figure.set_size_inches(11, 4.4)
    sigmas, epsilons = np.geomspace(0.1, 20, 25), np.geomspace(0.001, 0.5, 25)
    errors = [[_fit(sigma, epsilon, 0)[3] for sigma in sigmas] for epsilon in epsilons]
    search_charts.contours(
        left, *np.meshgrid(sigmas, epsilons), np.array(errors), "RMSE against the true function"
    )
    left.set(xlabel="σ", ylabel="ε", title="What a search hopes to find")
    ranges: dict[str, Any] = {"gamma": [gamma_of(20), gamma_of(0.1)], "epsilon": [0.001, 0.5]}
    plot.surface(SVRCV(search="nested", **PAPER, **ranges).fit(X, y), "sigma", "epsilon", ax=right)
    right.set_title("What nested grids see")
    return figure


def _thick_line() -> Figure:
    random = np.random.default_rng(3)
    x = np.sort(random.uniform(0, 10, 50))
    clean = 1 + 0.5 * x + 0.4 * random.normal(size=50)
    spoilt = clean - 6 * np.isin(np.arange(50), [41, 44, 46, 49])
    figure, axes = _panels(2, 2, sharex=True, sharey=True)
    for (left, right), y, case in [(axes[:2], clean, ""), (axes[2:], spoilt, ", four outliers")]:
        slope, intercept = np.polyfit(x, y, 1)
        model = SVR(kernel="linear", C=10, epsilon=0.6).fit(x[:, None], y)
        left.plot(x, y, ".", color="0.45")
        left.plot(x, intercept + slope * x)
        left.set(title=f"Least squares{case}: slope {slope:.2f}", xlabel="x", ylabel="y")
        plot.tube(model, x[:, None], y, ax=right)
        right.set_title(f"Linear SVR{case}: slope {model.coef_[0, 0]:.2f}")
    axes[3].get_legend().remove()
    return figure


def _parameters() -> Figure:
    figure, axes = _panels(3, 3, sharex=True, sharey=True)
    settings = [(1.5, 0.1, C) for C in (0.03, 1, 10_000)]
    settings += [(1.5, epsilon, 1) for epsilon in (0.01, 0.15, 0.35)]
    settings += [(sigma, 0.1, 1) for sigma in (0.2, 2, 10)]
    for ax, (sigma, epsilon, C) in zip(axes, settings, strict=True):
        _tube(ax, sigma, epsilon, C, legend=ax is axes[0])
        ax.label_outer()
    return figure


def pictures() -> Iterator[tuple[str, Figure]]:
    yield "functions", _functions()
    for number, (sigma, epsilon, _, _) in FITS.items():
        figure, (ax,) = _panels(1, 1)
        _tube(ax, sigma, epsilon)
        yield f"figure{number}", figure
    yield "figure5", _surfaces()
    yield "thick_line", _thick_line()
    yield "parameters", _parameters()
    figure, (ax,) = _panels(1, 1)
    model = SVRCV(search="grid", grid_size=20, select="sparse", **PAPER).fit(*draw("r1", 0)[:2])
    plot.sparsity(model, ax=ax)
    yield "sparsity", figure
