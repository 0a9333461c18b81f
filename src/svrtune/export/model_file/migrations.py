"""From each released format to the next. A migration sees only plain values, never a record."""

import math
import unicodedata
from collections.abc import Callable
from typing import Any

import numpy as np

Document = dict[str, Any]


def _untagged(value: Any) -> Any:
    """Format 1 tagged each object with a class's name, and wrapped each dictionary."""
    if isinstance(value, list):
        return [_untagged(item) for item in value]
    if not isinstance(value, dict):
        return value
    items = value["items"] if value["type"] == "map" else value
    return {key: _untagged(item) for key, item in items.items() if key != "type"}


def _some(source: Document, *keys: str) -> Document:
    return {key: source[key] for key in keys}


def _assessment_from_1(old: Document) -> Document:
    names = ("method", "rows", "rmse", "rmse_se", "mae", "r2")
    return {
        **{name: old[f"test_{name}"] for name in names},
        **_some(old, "baselines", "outcome", "verdict"),
        "coverage": old.get("test_coverage"),
        "dominant_rows": [],
        "rmse_without_dominant": None,
        "assumptions": [],
        "bias": None,
    }


def _term_from_1(old: Document) -> Document:
    form, steps = old["presentation"], list[Document]()
    if spectral := form["spectral"]:
        steps += [{"step": "normalise"}] if spectral["normalise"] else []
        steps.append({"step": "filter", "taps": spectral["taps"]})
    steps.append({"step": "scale", **_some(form, "centre", "factor", "bend", "knee")})
    steps += [] if form["rotation"] is None else [{"step": "mix", "matrix": form["rotation"]}]
    target = old["target"] | {"floor": -math.inf, "ceiling": math.inf}
    return {
        "share": 1.0,
        "transform": {"steps": steps},
        "expansion": old["expansion"] | {"kernel": old["expansion"]["kernel"] | {"parts": []}},
        "target": target,
    }


def _choices_from_1(words: dict[str, str]) -> Document:
    """Format 1 held the summary's words."""
    text = words["columns"]
    return {
        "columns": next((word for word in ("given", "log", "shared") if word in text), "own"),
        "normalised": "normalised" in text,
        "derivative": ("first" in text) + 2 * ("second" in text),
        "components": "components" in text,
        "learnt_scales": "scales" in words,
        "warps": False,
        "trend": False,
        "unused_dates": [],
        "log_target": "target" in words,
    }


def _target_from_1(old: Document, settings: Document) -> Document:
    """Whatever format 2 adds gets the value at which it has no effect."""
    errors, facts = old["uncertainty"], old["facts"]
    tested, references = len(errors["scores"]), errors["X"].shape[0] + len(old["support"])
    params = old["results"]["params"][old["best_index"]]
    landmarks = (
        len(old["support"]) if facts["forced_landmarks"] else settings["max_support_vectors"]
    )
    solver = _some(params, "C", "epsilon") | _some(settings, "tol", "max_iter")
    solver, notes = solver | {"landmarks": landmarks}, []
    if facts["capped"]:
        notes.append(
            f"This model's errors are too low: svrtune 0.1.0 capped {facts['capped']:,} of its "
            "targets as absurdly far out. Fit it again for the full error."
        )
    return {
        **_some(old, "name", "support", "best_index"),
        "cv_predictions": None,
        "predictor": {"terms": [_term_from_1(old["regressor"]) | {"settings": solver}]},
        "cv_results": old["results"] | {"selection_score": old["results"]["mean_test_score"]},
        "known_rows": errors["X"],
        "intervals": {
            **_some(errors, "measured", "predicted", "fold", "sizes", "scores"),
            **_some(errors, "typical", "profiles", "slopes"),
            "weight": np.ones(tested),
            "independent": tested,
            "groups": None,
            "farthest": 3 * errors["far"],
            "lean": 1.0,
            "piles": [],
            "floor": -math.inf,
        },
        "domain": {
            **_some(errors, "low", "high", "far"),
            "units": np.arange(references),
            "clock": [],
            "as_sets": False,
            "open_categories": [],
        },
        "split": {
            **_some(facts, "groups", "time"),
            "found_time": facts["automatic_time"],
            "ordered": facts["time"] is not None,
            "own_inner": facts["own_splits"],
            "own_outer": False,
            "repeats_together": True,
        },
        "search": _some(facts, "rows", "folds", "scoring", "converged", "iterations")
        | _some(facts, "forced_landmarks", "timed_out", "seed")
        | {"choices": _choices_from_1(facts["choices"]) if facts["choices"] else None},
        "data": {
            **_some(facts, "target_mean", "rows_without_target", "giveaways", "looks_grouped"),
            **_some(facts, "worst", "outer_errors"),
            "set_aside": [],
            "notes": notes,
        },
        "assessment": facts["assessment"] and _assessment_from_1(facts["assessment"]),
    }


def _category_from_1(old: Document) -> Document:
    """Format 1 held each level in a folded form. A spelling that is none of them was a gap."""
    level = {label: k for k, label in enumerate(old["levels"])}
    folded = (unicodedata.normalize("NFKC", text).casefold() for text in old["spellings"])
    labels = (" ".join(text.replace("\0", "").split()) for text in folded)
    return old | {"level_of": [level.get(label, level.get("")) for label in labels]}


def _dates_from_1(old: Document) -> Document:
    """Format 1 took every time as UTC, two-digit years from 1977, and Jan-15 as of the year 1."""
    order = {True: "day first", False: "month first", None: None}[old["day_first"]]
    order, century = ("no year", 1) if old["fill"] < -700_000 else (order, 1977)
    return old | {"format": {"form": None, "order": order, "century": century, "zone": "UTC"}}


def _columns_from_1(old: Document) -> Document:
    plain: Document = {"codes": [], "limits": [], "taken_for_gaps": []}
    return {
        **_some(
            old, "names", "named", "numbers", "fill", "marked", "left_out", "not_numbers", "origin"
        ),
        "formats": [
            [k, plain | {"mark": mark, "unit": unit}]
            for k, (mark, unit) in enumerate(old["writing"])
        ],
        "categories": list(map(_category_from_1, old["categories"])),
        "dates": list(map(_dates_from_1, old["calendars"])),
        **{key: [] for key in ("target_formats", "taken_for_gaps", "counters", "assumptions")},
        "gaps": None,
        "lines": None,
    }


def _from_1(tagged: Document) -> Document:
    old = _untagged(tagged)
    channels = len(old["schema"]["numbers"])
    return {
        **_some(old, "flat", "settings", "command", "versions"),
        "from_command_line": old["command"].startswith("svrtune "),
        "spectrum": np.arange(channels) if old["settings"]["spectra"] else None,
        "columns": _columns_from_1(old["schema"]),
        "targets": [_target_from_1(target, old["settings"]) for target in old["targets"]],
    }


# By the version that each one reads.
MIGRATIONS: dict[int, Callable[[Document], Document]] = {1: _from_1}
