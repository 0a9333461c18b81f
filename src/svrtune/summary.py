"""A fitted model in words and as plain values."""

import math
import shlex
from typing import Any

from svrtune.errors import listing
from svrtune.kernels import DISTANCE_KERNELS, sigma_of
from svrtune.model import Model, Tuned
from svrtune.table.schema import Schema

_TEST_KEYS = ("test_rmse", "test_rmse_se", "test_mae", "test_r2", "baselines", "verdict")
_CYCLES = {365.25: "yearly", 7.0: "weekly", 1.0: "daily"}


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def figure(value: float, digits: int = 3) -> str:
    """A few digits, without an exponent where a reader would not expect one."""
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e12 else f"{value:.{digits}g}"


def column_readings(schema: Schema) -> list[tuple[str, str]]:
    """How each column was read."""
    how = {int(place): "number" for place in schema.numbers}
    for place, (mark, unit) in zip(schema.numbers, schema.writing, strict=False):
        how[place] += f" in {unit}" * bool(unit) + ", with a decimal comma" * (mark == ",")
    for k in schema.marked:
        how[schema.numbers[k]] += f"; gaps are marked and filled with {schema.fill[k]:.4g}"
    for category in schema.categories:
        how[category.place] = (
            f"category: {listing((level or '(gap)' for level in category.levels), 5)}"
        )
    for calendar in schema.calendars:
        order = {None: "", True: ", day first", False: ", month first"}[calendar.day_first]
        parts = ["a trend", *(f"a {_CYCLES[period]} cycle" for period in calendar.periods)]
        how[calendar.place] = f"date{order}: {', '.join(parts)}"
    how.update({place: f"left out: {reason}" for place, reason in schema.left_out})
    return [(str(schema.names[place]), how[place]) for place in sorted(how)]


def _facts(tuned: Tuned) -> dict[str, Any]:
    return {
        "rows": tuned.facts["rows"],
        "target": tuned.name,
        "target_mean": tuned.facts["target_mean"],
        "rows_without_target": tuned.facts["rows_without_target"],
        "giveaways": tuned.facts["giveaways"],
        "kernel": tuned.regressor.expansion.kernel.name,
        "best_params": tuned.params,
        "choices": tuned.facts["choices"],
        "tuning_score": tuned.score,
        "scoring": tuned.facts["scoring"],
        "candidates": len(tuned.results["params"]),
        "support_vectors": len(tuned.support),
        "capped_targets": tuned.facts["capped"],
        "converged": tuned.facts["converged"],
        **dict.fromkeys(_TEST_KEYS),
        **(tuned.facts["assessment"] or {}),
        "split": split(tuned),
        "back_tested_coverage": _back_test(tuned),
        "warnings": warnings_of(tuned) + notes_of(tuned),
    }


def as_json(model: Model) -> dict[str, Any]:
    """With several targets, each per-target value is a list, and `rows` is the largest."""
    schema, each = model.schema, [_facts(tuned) for tuned in model.targets]
    facts = each[0] if len(each) == 1 else {key: [one.get(key) for one in each] for key in each[0]}
    return {
        **facts,
        "rows": max(one["rows"] for one in each),
        "features": [schema.names[place] for place in schema.used],
        "left_out": {str(schema.names[place]): reason for place, reason in schema.left_out},
    }


def parameters(tuned: Tuned) -> str:
    params, target = tuned.params, tuned.regressor.target
    half = params["epsilon"] * target.spread
    if target.lift is not None:  # the tube is wider where the target is larger
        half = math.sinh(min(half, 50)) * math.exp(target.centre)
    where = f"in {tuned.name}" + ("" if target.lift is None else " at a typical value")
    text = f"C = {params['C']:.3g}, epsilon = {params['epsilon']:.3g} (±{figure(half)} {where})"
    if "gamma" in params:
        text += f", gamma = {params['gamma']:.3g}"
    if tuned.regressor.expansion.kernel.name in DISTANCE_KERNELS:
        text += f" (sigma = {sigma_of(params['gamma']):.3g})"
    return text


def warnings_of(tuned: Tuned) -> list[str]:
    facts, found = tuned.facts, []
    if facts["giveaways"]:
        one = len(facts["giveaways"]) == 1
        found.append(
            f"{' and '.join(facts['giveaways'])} {'gives' if one else 'give'} {tuned.name} "
            f"away. If "
            f"{'it' if one else 'they'} will not be known when you predict, fit again with "
            f"{_option('--drop', facts['giveaways'])}"
        )
    if facts["capped"]:
        found.append(
            f"{count(facts['capped'], 'target')} absurdly far out, perhaps mistyped: capped in "
            f"the scores."
        )
    if not facts["converged"]:
        found.append("The solver stopped short of the optimum.")
    if facts["forced_landmarks"]:
        found.append(
            f"An exact fit on this many rows is out of reach, so the model rests on "
            f"{count(len(tuned.support), 'landmark row')}. --max-support-vectors sets their number."
        )
    if facts["timed_out"]:
        found.append("The time limit ended the search early.")
    return found


def _option(flag: str, names: list[str]) -> str:
    """An option to paste into a shell, whatever the names hold."""
    return f"{flag} {shlex.quote(','.join(names))}"


def notes_of(tuned: Tuned) -> list[str]:
    if not (columns := tuned.facts["looks_grouped"]):
        return []
    return [
        "Rows look grouped, and shuffled folds put a group on both sides. If you will predict for "
        f"new groups, the error is too low; fit again with {_option('--group', columns)}"
    ]


def split(tuned: Tuned) -> str:
    facts, rules = tuned.facts, []
    if facts["own_splits"]:
        return "by your own splits"
    if facts["time"] is not None:
        found = " (a date column in row order; --no-time turns this off)" * facts["automatic_time"]
        rules.append(
            f"by time in {facts['time']}, training on earlier rows and testing on later{found}"
        )
    if facts["groups"]:
        rules.append(f"by whole groups of {listing(facts['groups'])}")
    return ", and ".join(rules) or "at random, keeping repeated rows together"


def _back_test(tuned: Tuned) -> float | None:
    return None if tuned.facts["time"] is None else tuned.uncertainty.back_test(0.9, in_order=True)


def intervals(tuned: Tuned) -> str:
    test, covered = tuned.facts["assessment"] or {}, _back_test(tuned)
    if len(tuned.uncertainty.scores) < 9:
        return "There are too few rows for 90% intervals, so they are infinite."
    seen = (
        f" They held {test['test_coverage']:.0%} of the test table."
        if "test_coverage" in test
        else ""
    )
    if covered is None:
        return f"90% intervals should hold about 90% of new rows like these.{seen}"
    past = f"90% intervals held {covered:.0%} of later rows in a back-test."
    return f"{past} No coverage is promised for the future.{seen}"


def _test_lines(tuned: Tuned) -> list[tuple[str, str]]:
    test, lines = tuned.facts["assessment"], []
    if test is not None:
        error = f"RMSE {figure(test['test_rmse'])} ± {figure(test['test_rmse_se'], 2)}"
        error += f", MAE {figure(test['test_mae'])}, R² {test['test_r2']:.3f}"
        lines = [
            ("Verdict", test["verdict"]),
            ("Error", f"{error} on unseen rows ({test['test_method']})"),
            (
                "Baselines",
                "RMSE " + ", ".join(f"{figure(v)} for {k}" for k, v in test["baselines"].items()),
            ),
        ]
    lines = [*(lines or [("Error", "not measured on unseen rows")]), ("Rows split", split(tuned))]
    worth_saying = tuned.facts["time"] is not None or "test_coverage" in (test or {})
    return lines + [("Intervals", intervals(tuned))] * worth_saying


def tuning_score(tuned: Tuned) -> str:
    scoring, candidates = tuned.facts["scoring"], count(len(tuned.results["params"]), "candidate")
    squared = scoring == "neg_mean_squared_error"
    score = f"RMSE {figure(math.sqrt(-tuned.score))}" if squared else f"{scoring} {tuned.score:.4g}"
    return f"{score}, flattered by being the best of {candidates}"


def model_lines(tuned: Tuned) -> list[tuple[str, str]]:
    choices, kernel = tuned.facts["choices"], tuned.regressor.expansion.kernel.name
    lines = [("Model", f"{kernel} kernel, {count(len(tuned.support), 'support vector')}")]
    if choices:
        columns = "; ".join(choices[topic] for topic in ("columns", "scales") if topic in choices)
        lines += [("Columns", columns), ("Target", choices.get("target", "as it is"))]
    return [*lines, ("Parameters", parameters(tuned)), ("Tuning score", tuning_score(tuned))]


def headline(model: Model, tuned: Tuned) -> str:
    skipped = tuned.facts["rows_without_target"]
    return (
        f"Predicts {tuned.name} from {count(len(model.schema.used), 'column')}, fitted on "
        f"{count(tuned.facts['rows'], 'row')}"
        + f" ({skipped:,} without a target left out)"
        * bool(skipped)
    )


def describe(model: Model) -> str:
    schema = model.schema
    lines = [f"Warning: {warning}" for tuned in model.targets for warning in warnings_of(tuned)]
    for tuned in model.targets:
        lines.append(f"{headline(model, tuned)}.")
        lines += [
            f"  {label + ':':14}{text}" for label, text in _test_lines(tuned) + model_lines(tuned)
        ]
    if len(schema.marked):
        lines.append(
            f"Gaps filled and marked in: "
            f"{listing(schema.names[j] for j in schema.numbers[schema.marked])}."
        )
    if reasons := [
        f"{schema.names[j]} ({why})"
        for j, why in schema.left_out
        if why != "not among the features"
    ]:
        more = f", and {len(reasons) - 30} more" * (len(reasons) > 30)
        lines.append(f"Left out: {', '.join(reasons[:30])}{more}. --features overrides this.")
    return "\n".join(lines + notes_of(model.targets[0]))
