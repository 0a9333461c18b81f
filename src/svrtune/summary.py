"""A fitted model in words and as plain values."""

import math
from typing import Any

from svrtune.kernels import DISTANCE_KERNELS, sigma_of
from svrtune.model import Model, Tuned


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _facts(tuned: Tuned) -> dict[str, Any]:
    params = tuned.results["params"][tuned.best_index]
    return {
        "rows": tuned.facts["rows"],
        "target": tuned.name,
        "kernel": tuned.regressor.expansion.kernel.name,
        "best_params": params,
        "choices": tuned.facts["choices"],
        "tuning_score": float(tuned.results["mean_test_score"][tuned.best_index]),
        "scoring": tuned.facts["scoring"],
        "candidates": len(tuned.results["params"]),
        "support_vectors": len(tuned.support),
        "capped_targets": tuned.facts["capped"],
        "converged": tuned.facts["converged"],
    }


def as_json(model: Model) -> dict[str, Any]:
    return {**_facts(model.targets[0]), "features": model.columns}


def _parameters(tuned: Tuned) -> str:
    params, target = tuned.results["params"][tuned.best_index], tuned.regressor.target
    half = params["epsilon"] * target.spread
    if target.lift is not None:  # the tube is wider where the target is larger
        half = math.sinh(min(half, 50)) * math.exp(target.centre)
    where = f"in {tuned.name}" + ("" if target.lift is None else " at a typical value")
    text = f"C = {params['C']:.3g}, epsilon = {params['epsilon']:.3g} (±{half:.3g} {where})"
    if "gamma" in params:
        text += f", gamma = {params['gamma']:.3g}"
    if tuned.regressor.expansion.kernel.name in DISTANCE_KERNELS:
        text += f" (sigma = {sigma_of(params['gamma']):.3g})"
    return text


def describe(model: Model) -> str:
    tuned = model.targets[0]
    facts, choices = _facts(tuned), tuned.facts["choices"]
    score = f"{facts['scoring']} {facts['tuning_score']:.4g}"
    if facts["scoring"] == "neg_mean_squared_error":
        score = f"RMSE {math.sqrt(-facts['tuning_score']):.4g}"
    lines = [
        f"Predicts {tuned.name} from {count(len(model.columns), 'column')}, "
        f"fitted on {count(facts['rows'], 'row')}.",
        f"Model: {facts['kernel']} kernel, {count(facts['support_vectors'], 'support vector')}.",
    ]
    if choices:
        columns = "; ".join(choices[topic] for topic in ("columns", "scales") if topic in choices)
        lines.append(f"Columns: {columns}. Target: {choices.get('target', 'as it is')}.")
    lines += [
        f"Parameters: {_parameters(tuned)}.",
        f"Tuning score: {score}, the best of {count(facts['candidates'], 'candidate')} on "
        f"{count(tuned.facts['folds'], 'fold')}. It flatters the model.",
    ]
    if facts["capped_targets"]:
        lines.append(
            f"Capped in that score: {count(facts['capped_targets'], 'target')} absurdly far out."
        )
    if tuned.facts["timed_out"]:
        lines.append("The time limit ended the search early.")
    return "\n".join(lines)
