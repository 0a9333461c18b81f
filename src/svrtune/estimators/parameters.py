"""From SVRCV's parameters to checked settings."""

import numbers
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer_names
from sklearn.utils import check_random_state

from svrtune._utils.errors import InputError
from svrtune.estimators import checks
from svrtune.kernels.table import NAMES
from svrtune.search.settings import Given, Settings
from svrtune.search.strategies import STRATEGIES

_MOST_CANDIDATES = 1_000_000


def _given(name: str, value: Any) -> Given:
    if value is None:
        return None
    values = [value] if isinstance(value, str) or not np.iterable(value) else list(value)
    if not values:
        raise InputError(f"{name} is an empty list; give a number, several, or None to search")
    return tuple(dict.fromkeys(checks.number(name, v, 0, name != "epsilon") for v in values))


def _scoring(scoring: Any) -> Any:
    if scoring is None or callable(scoring):
        return scoring
    marks = ("error", "deviance", "r2", "variance")
    names = [name for name in get_scorer_names() if any(mark in name for mark in marks)]
    return checks.choice("scoring", scoring, names)


def _seed(random_state: Any) -> int:
    if isinstance(random_state, numbers.Integral):
        return checks.whole("random_state", random_state, 0)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    return int(check_random_state(random_state).randint(2**31))


def settings_of(p: Any) -> Settings:
    """`p` is an SVRCV."""
    grid_size = checks.whole("grid_size", p.grid_size, 2)
    given = {name: _given(name, getattr(p, name)) for name in ("C", "epsilon", "gamma")}
    sizes = [grid_size if values is None else len(values) for values in given.values()]
    if p.search != "auto" and np.prod(sizes, dtype=float) > _MOST_CANDIDATES:
        raise InputError(f"grid_size must be lower: the grid has over {_MOST_CANDIDATES:,} points")
    if p.spectra and (p.search != "auto" or not p.scale):
        raise InputError("spectra needs the search 'auto', with scaling")
    return Settings(
        search=checks.choice("search", p.search, ("auto", *STRATEGIES)),
        select=checks.choice("select", p.select, ("best", "sparse")),
        kernel=checks.choice("kernel", p.kernel, ("auto", *NAMES)),
        given=given,
        degree=checks.whole("degree", p.degree, 1),
        coef0=checks.number("coef0", p.coef0),
        grid_size=grid_size,
        levels=checks.whole("levels", p.levels, 1),
        scale=checks.flag("scale", p.scale),
        scoring=_scoring(p.scoring),
        tol=checks.number("tol", p.tol, 0, True),
        max_iter=checks.whole("max_iter", p.max_iter, -1),
        max_support_vectors=checks.optional_whole("max_support_vectors", p.max_support_vectors, 1),
        seed=_seed(p.random_state),
        spectra=checks.flag("spectra", p.spectra),
        time_limit=None
        if p.time_limit is None
        else checks.number("time_limit", p.time_limit, 0, True),
    )
