"""From SVRCV's parameters to checked settings."""

import numbers
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.metrics import get_scorer_names
from sklearn.utils import check_random_state

from svrtune._utils.arrays import Ints
from svrtune._utils.errors import InputError, listing
from svrtune.estimators import checks
from svrtune.kernels.gamma_rules import RULES
from svrtune.kernels.table import NAMES, gamma_of
from svrtune.search.efforts import EFFORTS
from svrtune.search.settings import Settings
from svrtune.search.space import Axis
from svrtune.search.strategies import STRATEGIES
from svrtune.table.schema import LeftOut, Schema
from svrtune.table.table import Conventions
from svrtune.transforms.columns import LEAST_CHANNELS

if TYPE_CHECKING:
    from svrtune.estimators.svrcv import SVRCV

_MOST_CANDIDATES = 1_000_000
_SIGMAS = 1e-150, 1e150  # beyond these, a float cannot hold gamma


def _is_list(value: Any) -> bool:
    return np.iterable(value) and not isinstance(value, str)


def _listed(name: str, value: Any) -> list[Any]:
    values = list(value) if _is_list(value) else [value]
    if not values:
        raise InputError(f"{name} is an empty list; give one value or several, or leave it out")
    return values


def _value(name: str, value: Any) -> float | str:
    """A number, or the name of a rule. A sigma becomes a gamma."""
    if name == "gamma" and isinstance(value, str):
        if value not in RULES:
            raise InputError(f"gamma must be a number above 0, 'scale' or 'auto'; got {value!r}")
        return value
    number = checks.number(name, value, 0, name != "epsilon")
    if name != "sigma":
        return number
    if not _SIGMAS[0] <= number <= _SIGMAS[1]:
        raise InputError(f"sigma must be between {_SIGMAS[0]:g} and {_SIGMAS[1]:g}; got {value!r}")
    return gamma_of(number)


def _axis(name: str, given: Any) -> Axis:
    if given is None:
        return Axis()
    values = dict.fromkeys(_value(name, value) for value in _listed(name, given))
    rules = tuple(value for value in values if isinstance(value, str))
    return Axis(tuple(value for value in values if isinstance(value, float)), rules=rules)


def _axes(estimator: SVRCV) -> dict[str, Axis]:
    if estimator.gamma is not None and estimator.sigma is not None:
        raise InputError("sigma takes the place of gamma, which is 1/(2·sigma²); give only one")
    names = {
        "C": "C",
        "epsilon": "epsilon",
        "gamma": "gamma" if estimator.sigma is None else "sigma",
    }
    return {axis: _axis(name, getattr(estimator, name)) for axis, name in names.items()}


def is_precomputed(estimator: SVRCV) -> bool:
    return isinstance(estimator.kernel, str) and estimator.kernel == "precomputed"


def _kernels(estimator: SVRCV) -> tuple[tuple[str, int], ...]:
    """Each kernel with a degree. Only "poly" comes once for each degree."""
    known = NAMES if _is_list(estimator.kernel) else ("auto", *NAMES, "precomputed")
    names = [str(checks.choice("kernel", k, known)) for k in _listed("kernel", estimator.kernel)]
    names = ["linear"] if is_precomputed(estimator) else names  # on the matrix's factor
    degrees = [checks.whole("degree", degree, 1) for degree in _listed("degree", estimator.degree)]
    pairs = ((name, d) for name in names for d in (degrees if name == "poly" else degrees[:1]))
    return tuple(dict.fromkeys(pairs))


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


def spectrum_of(estimator: SVRCV, schema: Schema) -> Ints | None:
    """The places of the spectrum's columns, in its order."""
    if _is_list(estimator.spectra):
        labels = list(estimator.spectra)  # type: ignore[arg-type]
        if all(isinstance(label, bool | np.bool_) for label in labels):  # a mask
            labels = [schema.names[j] for j in np.flatnonzero(labels[: len(schema.names)])]
        by_label = {label: j for j, label in enumerate(schema.names) if schema.named}
        by_label = dict(enumerate(range(len(schema.names)))) | by_label
        if unknown := [
            label for label in labels if not np.isscalar(label) or label not in by_label
        ]:
            raise InputError(f"spectra must name columns of X; there is no {listing(unknown)}")
        constant = {place for place, why in schema.left_out if why == LeftOut.CONSTANT}
        places = [
            j for j in dict.fromkeys(by_label[label] for label in labels) if j not in constant
        ]
        if others := [schema.names[j] for j in places if j not in schema.numbers]:
            raise InputError(
                f"spectra must name columns of numbers in use, unlike {listing(others)}"
            )
    elif estimator.spectra:
        places = schema.numbers.tolist()
    else:
        return None
    if len(places) < LEAST_CHANNELS:
        raise InputError(f"spectra needs at least {LEAST_CHANNELS} columns; got {len(places)}")
    return np.array(places, np.intp)


def settings_of(estimator: SVRCV) -> Settings:
    grid_size = checks.whole("grid_size", estimator.grid_size, 2)
    axes, kernels = _axes(estimator), _kernels(estimator)
    (kernel, degree), sizes = kernels[0], [axis.given or grid_size for axis in axes.values()]
    listed = _is_list(estimator.kernel) or (kernel == "poly" and _is_list(estimator.degree))
    if estimator.search != "auto" and np.prod(sizes, dtype=float) > _MOST_CANDIDATES:
        raise InputError(f"grid_size must be lower: the grid has over {_MOST_CANDIDATES:,} points")
    if not (_is_list(estimator.spectra) or isinstance(estimator.spectra, bool | np.bool_)):
        raise InputError(
            f"spectra must be True, False or a list of columns; got {estimator.spectra!r}"
        )
    spectra = _is_list(estimator.spectra) or bool(estimator.spectra)
    effort = checks.choice("effort", estimator.effort, tuple(EFFORTS))
    if effort != "normal" and estimator.search != "auto":
        raise InputError(
            f"effort needs the search 'auto'; {estimator.search!r} has grid_size instead"
        )
    if spectra and (estimator.search != "auto" or not estimator.scale):
        raise InputError("a spectrum needs the search 'auto', with scaling")
    if is_precomputed(estimator) and (spectra or estimator.features is not None):
        raise InputError("kernel='precomputed' takes the whole matrix, with no features or spectra")
    limit = (
        None
        if estimator.time_limit is None
        else checks.number("time_limit", estimator.time_limit, 0, True)
    )
    return Settings(
        search=checks.choice("search", estimator.search, ("auto", *STRATEGIES)),
        select=checks.choice("select", estimator.select, ("best", "sparse")),
        kernel=kernel,
        axes=axes,
        degree=degree,
        coef0=checks.number("coef0", estimator.coef0),
        grid_size=grid_size,
        levels=checks.whole("levels", estimator.levels, 1),
        scale=checks.flag("scale", estimator.scale),
        scoring=_scoring(estimator.scoring),
        tol=checks.number("tol", estimator.tol, 0, True),
        max_iter=checks.whole("max_iter", estimator.max_iter, -1),
        max_support_vectors=checks.optional_whole(
            "max_support_vectors", estimator.max_support_vectors, 1
        ),
        seed=_seed(estimator.random_state),
        spectra=spectra,
        effort=EFFORTS[effort],
        time_limit=limit,
        kernels=kernels if listed else (),
        by_sigma=estimator.sigma is not None,
    )


def _gaps(gaps: Any) -> tuple[str, ...]:
    gaps = list(filter(None, gaps.split(","))) if isinstance(gaps, str) else gaps
    named = list(gaps) if np.iterable(gaps) else [gaps]
    if not all(isinstance(gap, str | numbers.Real) and not isinstance(gap, bool) for gap in named):
        raise InputError(f"gaps must be a list of numbers and words; got {gaps!r}")
    return tuple(
        gap if isinstance(gap, str) else repr(float(gap)).removesuffix(".0") for gap in named
    )


def conventions_of(estimator: SVRCV) -> Conventions:
    decimal, day_first, form = estimator.decimal, estimator.day_first, estimator.date_format
    if form is not None and not (isinstance(form, str) and "%" in form):
        raise InputError(f"date_format must be a format such as '%d.%m.%y'; got {form!r}")
    return Conventions(
        None if decimal is None else checks.choice("decimal", decimal, (".", ",")),
        None if day_first is None else checks.flag("day_first", day_first),
        form,
        None if estimator.gaps is None else _gaps(estimator.gaps),
    )


def _plain(value: Any) -> Any:
    """A parameter as JSON can hold it; objects such as splitters cannot be saved."""
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if isinstance(value, list | tuple | range) and all(np.isscalar(item) for item in value):
        return [_plain(item) for item in value]
    return value if isinstance(value, str | int | float) else None


def as_saved(estimator: SVRCV) -> tuple[dict[str, Any], str]:
    """The parameters for a model file, and the call that repeats the fit."""
    # Where and how loudly it ran is no part of a model.
    params = estimator.get_params(deep=False) | {"client": None, "device": "cpu", "verbose": 0}
    saved, defaults = (
        {key: _plain(value) for key, value in params.items()},
        type(estimator)().get_params(),
    )
    changed = (f"{key}={value!r}" for key, value in saved.items() if value != defaults[key])
    return saved, f"SVRCV({', '.join(changed)}).fit(X, y)"
