"""A fitted model in words and as plain values."""

import dataclasses
import math
from typing import Any

import numpy as np

from svrtune._utils.errors import listing
from svrtune.kernels.table import sigma_of
from svrtune.model.fitted import Model, TargetModel
from svrtune.model.predictor import Term
from svrtune.model.records import Assessment
from svrtune.table.notes import column_notes, line_count, naming, without

TEST_FIGURES = ("test_rmse", "test_rmse_se", "test_mae", "test_r2", "baselines", "verdict")
_MOST_TARGETS = 4  # that are described in full


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def figure(value: float, digits: int = 3) -> str:
    """A few digits, without an exponent where a reader would not expect one."""
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e12 else f"{value:.{digits}g}"


def test_figures(fitted: TargetModel) -> dict[str, Any]:
    """The error on unseen rows, under the names that users see. Empty if it was not measured."""
    if (test := fitted.assessment) is None:
        return {}
    values = test.rmse, test.rmse_se, test.mae, test.r2, dict(test.baselines), test.verdict
    figures = dict(zip(TEST_FIGURES, values, strict=True)) | {
        "outcome": test.outcome,
        "test_method": test.method,
        "test_rows": test.rows,
        "dominant_rows": list(test.dominant_rows),
        "test_rmse_without_dominant": test.rmse_without_dominant,
        "baselines_assume": list(test.assumptions),
    }
    return figures if test.coverage is None else figures | {"test_coverage": test.coverage}


def _choices(fitted: TargetModel) -> dict[str, str]:
    return {} if fitted.search.choices is None else fitted.search.choices.in_words()


def _of_target(model: Model, fitted: TargetModel, command_line: bool) -> dict[str, Any]:
    spectral = () if model.spectrum is None else _calibration_figures(fitted)
    return {
        "rows": fitted.search.rows,
        "target": fitted.name,
        "target_mean": fitted.data.target_mean,
        "rows_without_target": fitted.data.rows_without_target,
        "rows_set_aside": fitted.data.set_aside,
        "giveaways": fitted.data.giveaways,
        "kernel": _kernel(model, fitted.predictor.main),
        "members": [
            {"kernel": _kernel(model, term), "weight": term.share}
            for term in fitted.predictor.terms
        ],
        "best_params": fitted.params,
        "choices": _choices(fitted),
        "tuning_score": fitted.score,
        "scoring": fitted.search.scoring,
        "candidates": len(fitted.results["params"]),
        "support_vectors": len(fitted.support),
        "converged": fitted.search.converged,
        **dict.fromkeys(TEST_FIGURES),
        **test_figures(fitted),
        **dict(zip(("bias", "sep", "rpd"), spectral, strict=False)),
        "split": fitted.split.describe(command_line),
        "intervals": intervals(fitted),
        "back_tested_coverage": _back_test(fitted, 0.9),
        "warnings": warnings_of(fitted, command_line) + notes_of(model, fitted, command_line),
    }


def as_json(model: Model, command_line: bool = False) -> dict[str, Any]:
    """With several targets, each per-target value is a list, and `rows` is the largest."""
    schema, each = (
        model.schema,
        [_of_target(model, fitted, command_line) for fitted in model.targets],
    )
    facts = (
        each[0]
        if len(each) == 1
        else {key: [one.get(key) for one in each] for keys in each for key in keys}
    )
    return {
        **facts,
        "rows": max(one["rows"] for one in each),
        "features": [schema.names[place] for place in schema.used],
        "left_out": {str(schema.names[place]): why.value for place, why in schema.left_out},
        "lines": schema.lines and dataclasses.asdict(schema.lines),
        "notes": column_notes(schema, [fitted.name for fitted in model.targets], command_line),
    }


def parameters(fitted: TargetModel) -> str:
    params, target = fitted.params, fitted.predictor.main.target
    half = params["epsilon"] * target.spread
    if target.lift is not None:  # the tube is wider where the target is larger
        half = math.sinh(min(half, 50)) * math.exp(target.centre)
    where = f"in {fitted.name}" + ("" if target.lift is None else " at a typical value")
    text = f"C = {params['C']:.3g}, epsilon = {params['epsilon']:.3g} (±{figure(half)} {where})"
    if "gamma" in params:
        text += f", gamma = {params['gamma']:.3g}"
    if fitted.predictor.main.expansion.kernel.is_euclidean:
        text += f" (sigma = {sigma_of(params['gamma']):.3g})"
    return text


def _rows(numbers: list[int]) -> str:
    return f"{'row' if len(numbers) == 1 else 'rows'} {listing(numbers, 10)}"


def warnings_of(fitted: TargetModel, command_line: bool) -> list[str]:
    data, search, found = fitted.data, fitted.search, []
    if data.giveaways:
        one = len(data.giveaways) == 1
        found.append(
            f"{' and '.join(data.giveaways)} {'gives' if one else 'give'} {fitted.name} away. If "
            f"{'it' if one else 'they'} will not be known when you predict, fit again "
            f"{without(data.giveaways).to(command_line)}"
        )
    if data.set_aside:
        found.append(
            f"{count(len(data.set_aside), 'target')} far beyond the others, in "
            f"{_rows(data.set_aside)}, may be mistyped: no column predicts such values. Such rows "
            "are set aside from training, but count in the errors."
        )
    if not search.converged:
        found.append("The solver stopped short of the optimum.")
    if search.forced_landmarks:
        option = "--max-support-vectors" if command_line else "max_support_vectors="
        found.append(
            f"An exact fit on this many rows is slow, so the model rests on "
            f"{count(len(fitted.support), 'landmark row')}. {option} sets their number."
        )
    if search.timed_out:
        found.append("The time limit ended the search early.")
    return found + data.notes


def notes_of(model: Model, fitted: TargetModel, command_line: bool) -> list[str]:
    if not (columns := fitted.data.looks_grouped):
        return []
    options = [naming("groups", "--group", columns)]
    if len(columns) > 1:  # these are measurements, which naming them as groups would leave out
        options.append(
            naming(
                "features", "--features", [str(model.schema.names[j]) for j in model.schema.used]
            )
        )
    advice = (" " if command_line else " and ").join(option.to(command_line) for option in options)
    return [
        "Rows look grouped, and shuffled folds put a group on both sides. If you will predict for "
        f"new groups, the error is too low; fit again with {advice}"
    ]


def _back_test(fitted: TargetModel, coverage: float) -> float | None:
    return fitted.calibration.back_test(coverage, in_order=True) if fitted.split.ordered else None


def _why_infinite(fitted: TargetModel, coverage: float) -> str:
    calibration, needed = fitted.calibration, math.ceil(coverage / (1 - coverage) - 1e-9)
    if len(calibration.scores) < needed:
        return f"there are too few rows: it takes {needed:,} different ones"
    if calibration.independent == 0:
        return "your splits test on their own training rows"
    if calibration.groups is not None and calibration.groups < 2 * needed:
        return (
            f"there are too few groups: {calibration.groups} cannot show how far a new one may "
            f"differ. It takes {needed:,} of equal size"
        )
    return f"too few rows or groups carry most of the weight: it takes {needed:,} of equal weight"


def intervals(fitted: TargetModel, coverage: float = 0.9) -> str:
    name = f"{100 * coverage:g}% intervals"
    if fitted.calibration.reach(coverage) == math.inf:
        return f"{name} are infinite, since {_why_infinite(fitted, coverage)}."
    held = None if fitted.assessment is None or coverage != 0.9 else fitted.assessment.coverage
    seen = "" if held is None else f" They held {held:.0%} of the test table."
    if (covered := _back_test(fitted, coverage)) is None:
        return f"{name} should hold about {100 * coverage:g}% of new rows like these.{seen}"
    past = f"{name} held {covered:.0%} of later rows in a back-test."
    return f"{past} No coverage is promised for the future.{seen}"


def dominance(test: Assessment) -> str:
    """The second figure, where a few rows make most of the error."""
    if test.rmse_without_dominant is None:
        return ""
    where = " of the test table" if test.coverage is not None else ""
    return (
        f"Most of the squared error comes from {_rows(test.dominant_rows)}{where}. Without "
        f"{'it' if len(test.dominant_rows) == 1 else 'them'}, the RMSE is "
        f"{figure(test.rmse_without_dominant)}."
    )


def _calibration_figures(fitted: TargetModel) -> tuple[float, float, float]:
    """Bias, the standard error of prediction, and the target's deviation over that."""
    test, held = fitted.assessment, fitted.calibration
    if test is not None and test.bias is not None and test.r2 < 1:
        rows, bias, square, variance = (
            test.rows,
            test.bias,
            test.rmse**2,
            test.rmse**2 / (1 - test.r2),
        )
    else:
        errors, centre = (
            held.predicted - held.measured,
            np.average(held.measured, weights=held.weight),
        )
        each = errors, errors**2, (held.measured - centre) ** 2
        rows, (bias, square, variance) = len(errors), np.average(each, 1, held.weight).tolist()
    spread = max(square - bias**2, 0)
    return (
        bias,
        math.sqrt(spread * rows / max(rows - 1, 1)),
        math.sqrt(variance / spread) if spread else math.inf,
    )


def calibration_figures(model: Model, fitted: TargetModel) -> str:
    """What a spectroscopist judges a calibration by."""
    if model.spectrum is None:
        return ""
    (bias, sep, rpd), flattered = _calibration_figures(fitted), fitted.assessment is None
    where = ", on the search's own folds" if flattered else ""
    return f"Bias {figure(bias, 2)}, SEP {figure(sep)}, RPD {figure(rpd)}{where}."


def _test_lines(model: Model, fitted: TargetModel, command_line: bool) -> list[tuple[str, str]]:
    test, spectral = fitted.assessment, ("", calibration_figures(model, fitted))
    option = "leave out --no-assess" if command_line else "outer_cv=5 measures it"
    lines = [("Error", f"not measured on unseen rows ({option})"), spectral]
    if test is not None:
        error = f"RMSE {figure(test.rmse)}"
        error += "" if math.isnan(test.rmse_se) else f" ± {figure(test.rmse_se, 2)}"
        error += f", MAE {figure(test.mae)}, R² {test.r2:.3f}"
        rivals = "; ".join(f"{figure(rmse)} for {name}" for name, rmse in test.baselines.items())
        lines = [
            ("Verdict", test.verdict),
            ("Error", f"{error} on unseen rows ({test.method})"),
            ("", dominance(test)),
            spectral,
            ("Baselines", f"RMSE {rivals}"),
            *(("", assumption) for assumption in test.assumptions),
        ]
    lines.append(("Rows split", fitted.split.describe(command_line)))
    tested = test is not None and test.coverage is not None
    if fitted.split.ordered or tested or fitted.calibration.reach(0.9) == math.inf:
        lines.append(("Intervals", intervals(fitted)))
    return [(label, text) for label, text in lines if text]


def tuning_score(fitted: TargetModel) -> str:
    scoring, candidates = fitted.search.scoring, count(len(fitted.results["params"]), "candidate")
    if scoring != "neg_mean_squared_error":
        return f"{scoring} {fitted.score:.4g}, flattered by being the best of {candidates}"
    score = f"RMSE {figure(math.sqrt(abs(fitted.score)))}"
    if (without := fitted.results["selection_score"][fitted.best_index]) != fitted.score:
        score += f" ({figure(math.sqrt(-without))} without the rows set aside)"
    return f"{score}, flattered by being the best of {candidates}"


def _limits(fitted: TargetModel) -> str:
    target = fitted.predictor.main.target
    limits = ["below 0"] if target.floor == 0 else []
    limits += [f"above {figure(target.ceiling)}"] if target.ceiling < math.inf else []
    return f"; no prediction is {' or '.join(limits)}" if limits else ""


def _kind(term: Term) -> str:
    name = term.expansion.kernel.name
    return name if term.target.lift is None else f"{name} on a log scale"


def _kernel(model: Model, term: Term) -> str:
    return "precomputed" if model.schema.of_kernel else term.expansion.kernel.name


def model_lines(model: Model, fitted: TargetModel) -> list[tuple[str, str]]:
    choices, kernel = _choices(fitted), _kernel(model, fitted.predictor.main)
    vectors = count(len(fitted.predictor.main.expansion.coef), "support vector")
    lines = [("Model", f"{kernel} kernel, {vectors}")]
    if len(terms := fitted.predictor.terms) > 1:
        members = "; ".join(f"{term.share:.0%} {_kind(term)}" for term in terms)
        average = (
            f"an average of {len(terms)} SVRs on {count(len(fitted.support), 'row')}: {members}"
        )
        lines = [("Model", average), ("Heaviest", f"{kernel} kernel, {vectors}")]
    if choices:
        columns = "; ".join(words for topic, words in choices.items() if topic != "target")
        target = choices.get("target", "as it is") + _limits(fitted)
        lines += [("Columns", columns), ("Target", target)]
    return [*lines, ("Parameters", parameters(fitted)), ("Tuning score", tuning_score(fitted))]


def headline(model: Model, fitted: TargetModel) -> str:
    aside, skipped = len(fitted.data.set_aside), fitted.data.rows_without_target
    notes = [f"{aside:,} of them set aside"] if aside else []
    notes += [f"{skipped:,} without a target left out"] if skipped else []
    source = "a kernel" if model.schema.of_kernel else count(len(model.schema.used), "column")
    return f"Predicts {fitted.name} from {source}, fitted on {count(fitted.search.rows, 'row')}" + (
        f" ({'; '.join(notes)})" if notes else ""
    )


def _in_short(fitted: TargetModel) -> str:
    if (test := fitted.assessment) is None:
        return f"{fitted.name}: tuning score {tuning_score(fitted)}"
    return f"{fitted.name}: {test.outcome}; RMSE {figure(test.rmse)}, R² {test.r2:.3f}"


def _block(heading: str, lines: list[tuple[str, str]]) -> list[str]:
    return [heading, *(f"  {label and label + ':':14}{text}" for label, text in lines)]


def describe(model: Model, command_line: bool = False) -> str:
    """Warnings, then each target's verdict and error. What targets share is said once."""
    schema, targets = model.schema, model.targets
    warnings = (warning for fitted in targets for warning in warnings_of(fitted, command_line))
    lines = [f"Warning: {warning}" for warning in dict.fromkeys(warnings)]
    each = [
        _test_lines(model, fitted, command_line) + model_lines(model, fitted) for fitted in targets
    ]
    shared = [line for line in each[0] if each[1:] and all(line in other for other in each)]
    shared = [line for line in shared if line[0] != "Verdict"]
    for fitted, own in zip(targets[:_MOST_TARGETS], each, strict=False):
        lines += _block(f"{headline(model, fitted)}.", [line for line in own if line not in shared])
    if rest := targets[_MOST_TARGETS:]:
        lines += ["The other targets:", *(f"  {_in_short(fitted)}" for fitted in rest)]
    lines += _block("For every target:", shared) if shared else []
    if schema.lines is not None and schema.lines.passed_over:
        lines.append(line_count(schema.lines))
    lines += column_notes(schema, [fitted.name for fitted in targets], command_line)
    return "\n".join(lines + notes_of(model, targets[0], command_line))
