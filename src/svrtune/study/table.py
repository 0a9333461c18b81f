"""The paper's Table I, with the product's rules and with the rules as printed."""

import math
from typing import Any

import numpy as np
import pandas as pd

from svrtune._utils.arrays import Floats
from svrtune.estimators.svrcv import SVRCV
from svrtune.kernels.table import gamma_of
from svrtune.study.compare import METHODS, measure, rmse
from svrtune.study.functions import FUNCTIONS, draw

# Popov and Sautin's (EMSE, MSE) for r1, r2 and r3. Their "MSE" fits the RMSE against the noisy y.
PUBLISHED = {
    "grid 5x5": [(0.01164, 0.09648), (0.01468, 0.08951), (0.01228, 0.09042)],
    "grid 10x10": [(0.01129, 0.09549), (0.01361, 0.09194), (0.01166, 0.08770)],
    "grid 15x15": [(0.01121, 0.09551), (0.01327, 0.09119), (0.01169, 0.08678)],
    "grid 20x20": [(0.01119, 0.09564), (0.01318, 0.09094), (0.01165, 0.08679)],
    "nested": [(0.01141, 0.09559), (0.01311, 0.09082), (0.01193, 0.08577)],
    "heuristic": [(0.02505, 0.09470), (0.06647, 0.49332), (0.01767, 0.10328)],
    "sequential": [(0.01143, 0.09614), (0.01388, 0.09088), (0.01217, 0.08957)],
    "around_heuristic": [(0.01126, 0.09519), (0.06765, 0.21863), (0.01199, 0.08850)],
}
PAPER: dict[str, Any] = {"C": 1.0, "cv": 10, "scale": False}
_LEAST_EPSILON = 0.001  # the paper starts a log scale at zero


def as_printed(method: dict[str, Any], X: Floats, y: Floats) -> dict[str, Any]:
    """A method's parameters under the paper's own ranges and rule of thumb."""
    sigma, epsilon = 0.5 * np.ptp(X), 3 * y.std(ddof=1) * math.sqrt(math.log(len(y)) / len(y))
    if method["search"] == "heuristic":
        return {**method, "gamma": gamma_of(sigma), "epsilon": epsilon}
    if method["search"] == "around_heuristic":  # the paper gives no step; this one doubles
        factors = 2.0 ** np.arange(-2, 3)
        return {
            "search": "grid",
            "gamma": gamma_of(sigma) * factors**2,
            "epsilon": epsilon * factors,
        }
    nearest = np.diff(np.unique(X)).min()
    size = method.get("grid_size", 2)
    return {
        **method,
        "gamma": np.geomspace(gamma_of(1.9 / nearest), gamma_of(0.001 / nearest), size),
        "epsilon": np.geomspace(_LEAST_EPSILON, np.ptp(y), size),
    }


def one_draw(seed: int, printed: bool = True, n_jobs: int | None = None) -> list[dict[str, Any]]:
    rows = []
    for function in FUNCTIONS:
        X, y, truth = draw(function, seed)
        runs = {("svrtune", name): {**PAPER, **method} for name, method in METHODS.items()}
        runs["svrtune", "auto"] = {}
        for name, method in METHODS.items() if printed else ():
            runs["as printed", name] = {**PAPER, **as_printed(method, X, y)}
        for (rules, name), params in runs.items():
            model = SVRCV(random_state=seed, n_jobs=n_jobs, **params)
            figures, predicted = measure(model, X, y), model.predict(X)
            figures["cv_mse"] = figures.pop("cv_rmse") ** 2
            errors = {"rmse_y": rmse(y, predicted), "rmse_true": rmse(truth, predicted)}
            labels = {"draw": seed, "function": function, "rules": rules, "method": name}
            rows.append({**labels, **figures, **errors})
    return rows


def spread_of(draws: pd.DataFrame, keys: list[str], columns: list[str]) -> pd.DataFrame:
    """Each column's median over the draws, with its 5th and 95th percentiles."""
    groups = draws.groupby(keys, sort=False)
    ends = {"": 0.5, "_p5": 0.05, "_p95": 0.95}
    parts = {c + end: groups[c].quantile(q) for c in columns for end, q in ends.items()}
    return pd.DataFrame(parts).reset_index()


def table_one(draws: pd.DataFrame) -> pd.DataFrame:
    keys = ["function", "rules", "method"]
    table = spread_of(draws, keys, ["cv_mse", "rmse_y", "rmse_true", "support_vectors"])
    costs = draws.groupby(keys, sort=False)[["candidates", "seconds"]].median().reset_index()
    published = pd.DataFrame(
        [
            (function, method, *values)
            for method, row in PUBLISHED.items()
            for function, values in zip(FUNCTIONS, row, strict=True)
        ],
        columns=["function", "method", "published_cv_mse", "published_rmse_y"],
    )
    return costs.merge(table).merge(published, how="left")
