"""From predictions on unseen rows to error figures and a verdict."""

import math
from typing import Any

import numpy as np

from svrtune.arrays import Floats, Ints, totals
from svrtune.assess.baselines import TRIVIAL
from svrtune.cv.scoring import Score

_CLEARLY = 2.0  # standard errors


def _clustered(errors: Floats, weight: Floats, cluster: Ints) -> Score:
    """Rows of one cluster err together, so it is clusters that count in a standard error."""
    sizes = totals(cluster, weight)
    return Score.pooled(-totals(cluster, weight * errors**2) / sizes, sizes)


def _ahead(a: Score, b: Score) -> bool:
    return a.value - b.value > max(_CLEARLY * a.standard_error(b), 0.02 * -b.value)


def _verdict(ours: Score, rivals: dict[str, Score]) -> tuple[str, str]:
    """A word for programs and a sentence for people."""

    def strongest(names: Any) -> str:
        return str(max(names, key=lambda name: rivals[name].value))

    def percent(a: Score, b: Score) -> str:
        return f"{abs(1 - math.sqrt(a.value / b.value)):.0%}" if b.value else "far"

    trivial, best = strongest(name for name in rivals if name in TRIVIAL), strongest(rivals)
    if not _ahead(ours, rivals[trivial]):
        text = f"No skill: on unseen rows the SVR does not clearly beat always guessing {trivial}"
        if _ahead(rivals[best], rivals[trivial]):
            return (
                "no skill",
                f"{text}. The error of {best} is {percent(rivals[best], ours)} lower.",
            )
        return "no skill", f"{text}{', and nor does any baseline' * (len(rivals) > 2)}."
    if _ahead(rivals[best], ours):
        return (
            "loses",
            f"The SVR has skill, but loses to {best}, whose error is "
            f"{percent(rivals[best], ours)} lower.",
        )
    if _ahead(ours, rivals[best]):
        return (
            "wins",
            f"The SVR beats every baseline: its error is {percent(ours, rivals[best])} lower "
            f"than that of {best}.",
        )
    return "ties", f"The SVR has skill, and is about as good as {best}."


def assessment(
    y: Floats, predicted: Floats, rivals: dict[str, Floats], weight: Floats, cluster: Ints
) -> dict[str, Any]:
    cluster = np.unique(cluster, return_inverse=True)[1]
    ours = _clustered(y - predicted, weight, cluster)
    others = {name: _clustered(y - values, weight, cluster) for name, values in rivals.items()}
    rmse, variance = (
        math.sqrt(-ours.value),
        np.average((y - np.average(y, weights=weight)) ** 2, weights=weight),
    )
    outcome, verdict = _verdict(ours, others)
    return {
        "test_rmse": rmse,
        "test_rmse_se": ours.standard_error() / (2 * rmse) if rmse else 0.0,
        "test_mae": float(np.average(np.abs(y - predicted), weights=weight)),
        "test_r2": float(1 + ours.value / variance) if np.ptp(y) else math.nan,
        "test_rows": len(y),
        "baselines": {name: math.sqrt(-score.value) for name, score in others.items()},
        "outcome": outcome,
        "verdict": verdict,
    }
