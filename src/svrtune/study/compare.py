"""The paper's Table I, for any table."""

import math
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

from svrtune._utils.errors import InputError
from svrtune.cv.rows import unique_rows
from svrtune.estimators import checks, inputs
from svrtune.estimators.splitting import split_plan
from svrtune.estimators.svrcv import SVRCV
from svrtune.table.table import Conventions

METHODS: dict[str, dict[str, Any]] = {
    **{f"grid {n}x{n}": {"search": "grid", "grid_size": n} for n in (5, 10, 15, 20)},
    **{
        name: {"search": name} for name in ("nested", "heuristic", "sequential", "around_heuristic")
    },
}
_LEAST_ROWS = 8


def rmse(truth: Any, predicted: Any, weight: Any = None) -> float:
    return math.sqrt(np.average((np.asarray(truth) - predicted) ** 2, weights=weight))


def measure(model: SVRCV, X: Any, y: Any, **fit_params: Any) -> dict[str, Any]:
    """Fit, and return what the table says of every method."""
    start = perf_counter()
    model.fit(X, y, **fit_params)
    return {
        "candidates": len(model.cv_results_["params"]),
        "seconds": perf_counter() - start,
        "cv_rmse": math.sqrt(-model.best_score_),
        "support_vectors": len(model.support_),
        **model.best_params_,
    }


def compare(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    *,
    features: Any = None,
    C: float | None = None,
    cv: int = 5,
    max_rows: int = 2000,
    random_state: int = 0,
    n_jobs: int | None = None,
    memory_limit: float | str | None = None,
) -> pd.DataFrame:
    """Run each of the paper's searches and "auto" on the same rows, one result a row.

    A quarter of the rows is held out for `test_rmse`; at most `max_rows` of the others are
    searched. As in the paper, its methods hold C fixed: at `C`, or else at the rule of thumb.
    "auto" is `SVRCV` with no settings.
    """
    given, weight, labels = inputs.prepare(X, y, sample_weight, groups, features, Conventions())
    if len(given.names) > 1:
        raise InputError("compare takes one target at a time")
    X, y, weight = given.X, np.nan_to_num(given.Y[:, 0]), weight * given.used
    unique, seed = unique_rows(X, y, weight), checks.whole("random_state", random_state, 0)
    plan = split_plan(given, X, y, labels, time, None, None, seed)
    if len(unique) < _LEAST_ROWS:
        raise InputError(f"compare needs at least {_LEAST_ROWS} different rows; got {len(unique)}")
    train, test = replace(plan, folds=4 if plan.time is None else 3).inner(unique)[-1]
    train = np.random.default_rng(seed).permutation(train)[: checks.whole("max_rows", max_rows, 2)]
    X_train, X_test = X[train], X[test]
    by_row = {"sample_weight": weight, "groups": plan.groups, "time": plan.time}
    extra: dict[str, Any] = {
        name: values[train] for name, values in by_row.items() if values is not None
    }
    shared: dict[str, Any] = {
        "cv": cv,
        "random_state": seed,
        "n_jobs": n_jobs,
        "memory_limit": memory_limit,
    }
    # Also a warm-up, so that no method's time includes loading the compiled code.
    thumb = SVRCV(search="heuristic", C=C, **shared).fit(X_train, y[train], **extra)
    models = {name: SVRCV(C=thumb.best_params_["C"], **m, **shared) for name, m in METHODS.items()}
    rows = []
    for name, model in {**models, "auto": SVRCV(**shared)}.items():
        figures = measure(model, X_train, y[train], **extra)
        error = rmse(y[test], model.predict(X_test), weight[test])
        rows.append({"method": name, **figures, "test_rmse": error})
    first = ["method", "candidates", "seconds", "cv_rmse", "test_rmse", "support_vectors"]
    table = pd.DataFrame(rows).reindex(columns=[*first, "C", "epsilon", "gamma"])
    table.attrs.update(train_rows=len(train), test_rows=len(test))
    return table
