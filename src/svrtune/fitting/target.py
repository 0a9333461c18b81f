"""One target from start to end: the model, its error on unseen rows, and its intervals."""

import math
from dataclasses import replace

import numpy as np

from svrtune._utils.arrays import Floats, Ints, totals
from svrtune._utils.resources import Resources
from svrtune.fitting.calibration import calibrate, known_rows
from svrtune.fitting.unseen import TestTable, on_outer_folds, on_table, search_all
from svrtune.model import domain
from svrtune.model.domain import Domain
from svrtune.model.fitted import Familiarity, TargetModel
from svrtune.model.records import DataInfo, WorstRow
from svrtune.search.settings import Settings
from svrtune.search.target_data import HeldOut, SearchResult, TargetData
from svrtune.table.schema import Schema

_WORST_ROWS = 10


def _domain(
    data: TargetData, schema: Schema, found: SearchResult, known: Ints, clusters: Ints, targets: int
) -> Domain:
    unique, time, X, term = data.unique, data.plan.time, data.X[known], found.predictor.main
    clock, units = (
        domain.clock_columns(schema, X, None if time is None else time[known]),
        clusters[known],
    )
    # Support vectors add to the known rows where those are a sample, unless time is mixed in.
    vectors = found.support[: 0 if len(known) >= len(unique) or clock else len(term.expansion.coef)]
    limits = Domain(
        *domain.column_limits(unique.X, X, units, schema.measures, clock),
        far=math.inf,
        units=np.append(units, clusters[vectors]),
        clock=clock,
        as_sets=domain.holds_sets(X, term.expansion.kernel),
        open_categories=domain.open_categories(schema, unique.X, clusters[unique.first]),
    )
    # A row is unfamiliar if it is so to any target, so they share the allowance.
    share = domain.FAR_SHARE / math.sqrt(targets)
    return replace(limits, far=domain.exceeded_by(Familiarity(limits, term, X).usual, share))


def _worst(y: Floats, held: HeldOut) -> list[WorstRow]:
    order = np.argsort(-np.abs(y[held.rows] - held.predicted), kind="stable")
    first = np.sort(np.unique(held.rows[order], return_index=True)[1])  # a row may be tested twice
    return [
        WorstRow(int(held.rows[i]), float(y[held.rows[i]]), float(held.predicted[i]), [])
        for i in order[first[:_WORST_ROWS]]
    ]


def _by_row(held: HeldOut, rows: int) -> Floats:
    """The mean where a row was tested more than once, and NaN where it never was."""
    sums, counts = totals(held.rows, held.predicted, rows), np.bincount(held.rows, minlength=rows)
    return np.where(counts > 0, sums / np.maximum(counts, 1), np.nan)


def fit_target(
    data: TargetData,
    schema: Schema,
    test: TestTable | None,
    settings: Settings,
    resources: Resources,
) -> TargetModel:
    """Rows in the result are numbered from 0."""
    unique, plan = data.unique, data.plan
    splits = plan.outer(unique) if test is None else []
    found, unseen = search_all(data, splits, settings, resources)
    held, assessment, clusters = found.held_out, None, plan.clusters(unique)
    if splits:
        rows = np.concatenate([rows for _, rows in splits])
        fold = np.repeat(np.arange(len(splits)), [len(rows) for _, rows in splits])
        held = HeldOut(rows, np.concatenate([predicted for predicted, _ in unseen]), fold, 1.0)
        assessment = on_outer_folds(data, schema, held, [paths for _, paths in unseen], clusters)
    known, mean = known_rows(data, held), float(data.y[data.weight > 0].mean())
    fitted = TargetModel(
        name=data.name,
        predictor=found.predictor,
        support=found.support,
        held_out=_by_row(held, len(data.y)),
        results=found.results,
        best_index=found.best_index,
        known=data.X[known.rows],
        calibration=calibrate(data, found.predictor, held, known, clusters),
        domain=_domain(data, schema, found, known.rows, clusters, len(schema.target_formats)),
        split=plan.rule_for(unique),
        search=found.info,
        data=DataInfo(
            mean, np.flatnonzero(unique.set_aside).tolist(), _worst(data.y, held), bool(splits)
        ),
        assessment=assessment,
    )
    if test is None:
        return fitted
    return replace(
        fitted, assessment=on_table(data, schema, fitted, test, settings.spectra, resources)
    )
