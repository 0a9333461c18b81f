"""A search's trials as the table that GridSearchCV calls `cv_results_`."""

from typing import Any

import numpy as np

from svrtune.cv.candidates import Candidate
from svrtune.cv.rows import UniqueRows
from svrtune.cv.scoring import PooledError, Score
from svrtune.kernels.table import sigma_of
from svrtune.search.engine import Engine
from svrtune.search.settings import Settings
from svrtune.search.trials import Trial, best_of


def _reported(
    engine: Engine, unique: UniqueRows, trials: list[Trial], best: Trial
) -> tuple[list[Score], list[float]]:
    """Each trial's score and value with every held-out row in it, also those set aside."""
    if unique.weight.all() or not engine.scorer.per_row:
        return [trial.score for trial in trials], [trial.value for trial in trials]
    errors = PooledError(unique, engine.folds, every_row=True)
    scores = [errors.of(engine.predictions(t, max(t.scores)), max(t.scores)) for t in trials]
    # A trial that was dropped early is estimated by how far it is behind the best.
    offset = scores[trials.index(best)].value - best.value
    pairs = zip(trials, scores, strict=True)
    return scores, [score.value if t.complete else t.value + offset for t, score in pairs]


def _params(candidate: Candidate, settings: Settings) -> dict[str, Any]:
    """The kernel is named if the search chose it."""
    kernel, params = candidate.kernel, dict[str, Any](candidate.params)
    if settings.by_sigma and "gamma" in params:
        params["sigma"] = float(f"{sigma_of(kernel.gamma):.12g}")  # the user's own digits
    if settings.kernels or settings.search == settings.kernel == "auto":
        params["kernel"] = kernel.name
        if kernel.name == "poly":
            params["degree"] = kernel.degree
            params |= {} if settings.kernels else {"coef0": kernel.coef0}
    return params


def results_table(
    searches: list[tuple[Engine, UniqueRows, list[Trial]]], best: Trial
) -> dict[str, Any]:
    """`searches` has one for each kernel. Their trials follow each other."""
    trials, scores, values, params = list[Trial](), list[Score](), list[float](), []
    for engine, unique, own in searches:
        own_scores, own_values = _reported(
            engine, unique, own, best if best in own else best_of(own)
        )
        trials, scores, values = trials + own, scores + own_scores, values + own_values
        params += [_params(trial.candidate, engine.settings) for trial in own]
    folds = max(len(engine.folds) for engine, _, _ in searches)
    table: dict[str, Any] = {"params": params}
    for name in dict.fromkeys(name for entry in params for name in entry):
        table[f"param_{name}"] = np.array([entry.get(name, np.nan) for entry in params])
    per_fold = np.full((len(trials), folds), np.nan)
    for row, score in zip(per_fold, scores, strict=True):
        row[: len(score.per_fold)] = score.per_fold
    table.update({f"split{k}_test_score": per_fold[:, k].copy() for k in range(folds)})
    table["mean_test_score"] = np.array(values)
    table["selection_score"] = np.array([trial.value for trial in trials])
    table["std_test_score"] = np.ma.masked_invalid(per_fold).std(axis=1).filled(np.nan)
    merits = sorted((trial.merit for trial in trials), reverse=True)
    rank = {merit: place for place, merit in reversed(list(enumerate(merits, 1)))}
    table["rank_test_score"] = np.array([rank[trial.merit] for trial in trials], np.int32)
    table["n_support"] = np.array([trial.n_support for trial in trials])
    table["converged"] = np.array([trial.converged for trial in trials])
    table["n_folds"] = np.array([len(trial.outcomes) for trial in trials])
    table["level"] = np.array([trial.level for trial in trials])
    return table
