"""From predictions on unseen rows to error figures. No row is ever capped or left out of them."""

import math
from dataclasses import dataclass, field

import numpy as np

from svrtune._utils.arrays import Bools, Floats, Ints
from svrtune.fitting.baselines import MEAN, RECENT, TREES
from svrtune.fitting.history import Series, foresees_changes
from svrtune.fitting.verdict import Errors, verdict
from svrtune.model.records import Assessment, VerdictWord

PREVIOUS, SEASON = "the previous row's value", "last season's value"
_STANDS_OUT = 5.0  # times the RMSE of the rows with smaller errors
_HOLE = 10.0  # times the next largest error
_MOST_DOMINANT = 0.1  # the share of the rows that can still be called few
_SHRINKING = np.linspace(0, 1, 11)


@dataclass(frozen=True)
class Past:
    """For ordered rows: what had been measured before each tested row."""

    series: Series  # of the tested rows; each fold's are apart from the others'
    previous: Floats
    cycle: int | None
    last_season: Floats | None


@dataclass(frozen=True)
class Tested:
    """Rows that the search never saw, with each model's predictions for them."""

    method: str
    rows: Ints
    y: Floats
    weight: Floats
    cluster: Ints  # equal for rows that err together
    predicted: Floats
    paths: dict[str, Floats] = field(default_factory=dict)  # of the baselines
    past: Past | None = None


def dominant(errors: Floats, weight: Floats) -> Ints:
    """The few rows, if there are any, that stand far out and make most of the squared error."""
    order = np.argsort(-np.abs(errors), kind="stable")
    squares = (errors[order] / (np.abs(errors).max() or 1)) ** 2
    # The sum and the mean from each row on, added up from the small end to keep their digits.
    rest = np.cumsum((weight[order] * squares)[::-1])[::-1]
    mean = rest / np.cumsum(weight[order][::-1])[::-1]
    counts = [0]
    for k in range(1, int(_MOST_DOMINANT * len(errors)) + 1):
        if 2 * rest[k] < rest[counts[-1]] and squares[k - 1] > _STANDS_OUT**2 * mean[k]:
            counts.append(k)
    # Errors beyond a hole are of another kind, and the largest ordinary ones are not to join them.
    holes = [k for k in counts[1:] if squares[k - 1] > _HOLE**2 * squares[k]]
    return order[: (holes or counts)[-1]]


def _best_setting(path: Floats, y: Floats, weight: Floats) -> int:
    errors = (path - y[:, None]) / (np.abs(y - path[:, 0])[weight > 0].max() or 1)
    return int(np.argmin(weight @ np.minimum(np.abs(errors), 1e100) ** 2))


def _from_the_past(name: str, values: Floats, tested: Tested, weight: Floats) -> tuple[str, Floats]:
    """An earlier target as a baseline. Where the mean does better, it is mixed with the mean."""
    mean = tested.paths[MEAN]
    if _best_setting(np.column_stack([values, mean]), tested.y, weight) == 0:
        return name, values
    path = mean + (values[:, None] - mean) * _SHRINKING
    return f"{name}, shrunk toward the mean", path[:, _best_setting(path, tested.y, weight)]


def _fair(tested: Tested, named: Ints) -> Bools:
    """All rows but the far ones that every model misses, which would drown their differences."""
    y, weight, fair = tested.y, tested.weight, np.ones(len(tested.y), bool)
    ours, misses = np.abs(y - tested.predicted), np.abs(y - tested.paths[MEAN][:, 0])
    theirs = np.abs(np.hstack([path[named] for path in tested.paths.values()]) - y[named, None])
    fair[named] = (2 * theirs.min(axis=1) < ours[named]) | (2 * ours[named] < misses[named])
    # Unless they make most of the mean's error too, they are the hard cases of a real effect.
    squares = weight * (misses / (misses.max() or 1)) ** 2
    return fair if squares[~fair].sum() > squares[fair].sum() else np.ones(len(y), bool)


def _judged(
    tested: Tested, rivals: dict[str, Floats], guesses: list[str], fair: Bools
) -> tuple[VerdictWord, str]:
    y, weight = tested.y[fair], tested.weight[fair]

    def errors(values: Floats | float) -> Errors:
        return Errors.of(y - values, weight, tested.cluster[fair])

    others = {name: errors(values[fair]) for name, values in rivals.items()}
    if not fair.all() and tested.past is None:
        # The rows that are left out would pull the mean away from these, and the SVR less.
        others[MEAN] = errors(float(np.average(y, weights=weight)))
    ours = errors(tested.predicted[fair])
    outcome, text = verdict(ours, others, guesses, len(y))
    if TREES not in rivals:
        text += f" There was no time to try {TREES}."
    if (left_out := int((~fair).sum())) > 0:
        rows = "1 row" if left_out == 1 else f"{left_out:,} rows"
        best = min(others, key=lambda name: others[name].rmse)
        text += (
            f" This leaves out {rows} that no model predicts. On the rest, the SVR's RMSE is "
            f"{ours.rmse:.3g}, and that of {best} is {others[best].rmse:.3g}."
        )
    return outcome, text


def assess(tested: Tested) -> Assessment:
    y, weight, errors = tested.y, tested.weight, tested.y - tested.predicted
    named, rest = dominant(errors, weight), np.ones(len(y), bool)
    rest[named] = False
    fair = _fair(tested, named)
    rivals = {
        name: path[:, _best_setting(path, y, weight * fair)] for name, path in tested.paths.items()
    }
    guesses, assumptions = [name for name in rivals if name in (MEAN, RECENT)], []
    if (past := tested.past) is not None:
        name, rivals[name] = _from_the_past(PREVIOUS, past.previous, tested, weight * fair)
        assumptions.append(
            "The previous row's value assumes that each target is known before the next row."
        )
        # A model that foresees the changes knows something that earlier targets do not tell.
        if not foresees_changes(past.series, y, tested.predicted, fair):
            guesses.append(name)
        if past.last_season is not None:
            name, rivals[name] = _from_the_past(SEASON, past.last_season, tested, weight * fair)
            assumptions.append(
                f"Last season's value assumes that the target {past.cycle} steps back is known."
            )
    outcome, text = _judged(tested, rivals, guesses, fair)

    def rmse(values: Floats, rows: Bools | slice = slice(None)) -> float:
        return Errors.of(values[rows], weight[rows], tested.cluster[rows]).rmse

    ours = Errors.of(errors, weight, tested.cluster)
    spread = rmse(y - np.average(y, weights=weight))
    return Assessment(
        method=tested.method,
        rows=len(y),
        rmse=ours.rmse,
        rmse_se=ours.rmse * ours.log_error() if len(ours.sums) > 1 else math.nan,
        mae=float(np.average(np.abs(errors), weights=weight)),
        r2=1 - (ours.rmse / spread) ** 2 if np.ptp(y) else math.nan,
        baselines={name: rmse(y - values) for name, values in rivals.items()},
        outcome=outcome,
        verdict=text,
        dominant_rows=list(dict.fromkeys(tested.rows[named].tolist())),
        rmse_without_dominant=rmse(errors, rest) if len(named) else None,
        assumptions=assumptions,
        bias=-float(np.average(errors, weights=weight)),
    )
