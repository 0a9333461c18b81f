"""One target from start to end: the model, its error on unseen rows, and its intervals.

Anything learnt from y makes the search's own score too good. Only an outer split that repeats the
whole search gives the model's error.
"""

import math
import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svrtune._utils.arrays import Bools, Floats, Ints, Matrix
from svrtune._utils.errors import InputError
from svrtune.cv.folds import Split
from svrtune.cv.plan import stretches
from svrtune.cv.rows import UniqueRows, unique_rows
from svrtune.cv.screening import screened
from svrtune.fitting import baselines
from svrtune.fitting.calibration import calibrate, known_rows
from svrtune.fitting.errors import Past, Tested, assess
from svrtune.fitting.history import Series, series_of
from svrtune.model import domain
from svrtune.model.domain import Domain
from svrtune.model.fitted import Familiarity, TargetModel
from svrtune.model.predictor import Term
from svrtune.model.records import TEST_TABLE, Assessment, DataInfo, WorstRow
from svrtune.search.settings import Settings
from svrtune.search.task import HeldOut, Machine, SearchResult, TargetData
from svrtune.search.tune import tune
from svrtune.table.schema import Schema

_WORST_ROWS = 10

Unseen = tuple[Floats, dict[str, Floats]]  # the SVR's predictions, and each baseline's path


@dataclass(frozen=True)
class TestTable:
    """The user's own rows to find the error on, for one target."""

    X: Matrix
    y: Floats  # NaN where a row has none
    time: Floats | None  # if the table has the time column


@dataclass(frozen=True)
class _Job:
    data: TargetData
    unique: UniqueRows
    settings: Settings
    schema: Schema

    @property
    def trusted(self) -> Bools:
        return (self.data.weight > 0) & ~self.unique.set_aside

    def part(self, train: Ints) -> TargetData:
        data, rows = self.data, len(self.data.y)
        weight = data.weight * np.bincount(train, minlength=rows)
        return replace(data, weight=weight, plan=data.plan.within(train, rows))

    def rivals(self, train: Ints, new: Matrix, deadline: float) -> dict[str, Floats]:
        data, trusted = self.data, self.trusted[train]
        train = train[trusted] if trusted.any() else train
        times = None if data.plan.time is None else data.plan.time[train]
        training = baselines.Training(data.X[train], data.y[train], data.weight[train], times)
        hurry = time.perf_counter() + 0.3 + 2e-5 * len(train) > deadline
        return baselines.paths(training, new, baselines.learners(self.settings.spectra, hurry))

    def unseen(self, part: TargetData, split: Split, machine: Machine, deadline: float) -> Unseen:
        new = self.data.X[split[1]]
        rivals = self.rivals(split[0], new, deadline)
        unique = screened(unique_rows(part.X, part.y, part.weight), part.plan.time)
        return tune(part, unique, self.settings, machine, deadline).regressor(new, 1), rivals

    def search_all(
        self, splits: list[Split], machine: Machine, deadline: float
    ) -> tuple[SearchResult, list[Unseen]]:
        """The search on all rows, and the predictions of the same search without each test part."""

        def whole(until: float) -> SearchResult:
            return tune(self.data, self.unique, self.settings, machine, until)

        if not splits:
            return whole(deadline), []
        parts = [(self.part(split[0]), split) for split in splits]
        if deadline < math.inf:

            def until(share: float) -> float:
                return time.perf_counter() + share * (deadline - time.perf_counter())

            return whole(until(0.45)), [
                self.unseen(*part, machine, until(1 / (len(parts) - k + 0.6)))
                for k, part in enumerate(parts)
            ]
        # A search's share of memory must not depend on how many run at once, or its result would.
        share = min(machine.memory, 80 * len(self.data.y) ** 2 + 2**26)
        each = replace(machine, memory=share)
        results: list[Any] = machine.workers.at_most(machine.memory // share).map(
            lambda part: self.unseen(*part, each, deadline) if part else whole(deadline),
            [None, *parts],
        )
        return results[0], results[1:]


def _past(series: Series, y: Floats, known: Bools, rows: Ints, fold: Ints) -> Past:
    cycle = series.cycle(y, known)
    season = None if cycle is None else series.earlier(y, known, cycle)[rows]
    tested = Series(series.time[rows], series.groups[rows] * (fold.max() + 1) + fold)
    return Past(tested, series.earlier(y, known)[rows], cycle, season)


def _on_outer_folds(job: _Job, held: HeldOut, unseen: list[Unseen], clusters: Ints) -> Assessment:
    data, plan, rows, each = job.data, job.data.plan, held.rows, [paths for _, paths in unseen]
    paths = {
        name: np.vstack([one[name] for one in each])
        for name in each[0]
        if all(name in one for one in each)
    }
    past = None
    if plan.time is not None:
        series = series_of(plan.time, plan.groups, [data.X], job.schema.sources, job.trusted)
        past = _past(series, data.y, job.trusted, rows, held.fold)
    method = (
        "one held-out part" if len(each) == 1 else f"nested cross-validation, {len(each)} folds"
    )
    y, weight = data.y[rows], data.weight[rows]
    return assess(Tested(method, rows, y, weight, clusters[rows], held.predicted, paths, past))


def _on_table(
    job: _Job, fitted: TargetModel, test: TestTable, threads: int, deadline: float
) -> Assessment:
    data, rows = job.data, np.flatnonzero(~np.isnan(test.y))
    if len(rows) == 0:
        raise InputError(f"the test table has no value of {data.name!r}")
    X, y, clusters, past = test.X[rows], test.y[rows], np.arange(len(rows)), None
    method = TEST_TABLE
    if (earlier := data.plan.time) is not None:
        # Without times of their own, its rows are taken to follow the training rows.
        later = earlier.max() + 1 + clusters if test.time is None else test.time[rows]
        known = np.concatenate([job.trusted, np.ones(len(y), bool)])
        both = series_of(np.append(earlier, later), None, [data.X, X], job.schema.sources, known)
        if later.min() < earlier[job.trusted].max():
            method += ", whose rows are not all later than the training rows"
        past = _past(both, np.concatenate([data.y, y]), known, len(earlier) + clusters, 0 * rows)
        clusters = stretches(later)
    paths = job.rivals(np.flatnonzero(data.weight), X, deadline)
    predicted = fitted.regressor(X, threads)
    found = assess(Tested(method, rows, y, np.ones(len(y)), clusters, predicted, paths, past))
    lower, upper = fitted.bounds(X, predicted, 0.9).T
    return replace(found, coverage=float(np.mean((lower <= y) & (y <= upper))))


def _domain(
    job: _Job,
    regressor: Term,
    known: Ints,
    support: Ints,
    clusters: Ints,
    share: float,
) -> Domain:
    schema, time, X = job.schema, job.data.plan.time, job.data.X[known]
    clock = domain.clock_columns(schema, X, None if time is None else time[known])
    units = clusters[known]
    found = Domain(
        *domain.column_limits(job.unique.X, X, units, schema.measures, clock),
        far=math.inf,
        # Support vectors add to the known rows only where those are a sample.
        units=units if len(known) >= len(job.unique) else np.append(units, clusters[support]),
        clock=clock,
        as_sets=domain.holds_sets(X, regressor.expansion.kernel.name),
        open_categories=domain.open_categories(schema, job.unique.X, clusters[job.unique.first]),
    )
    return replace(found, far=domain.exceeded_by(Familiarity(found, regressor, X).usual, share))


def _worst(y: Floats, held: HeldOut) -> list[WorstRow]:
    order = np.argsort(-np.abs(y[held.rows] - held.predicted), kind="stable")
    first = np.sort(np.unique(held.rows[order], return_index=True)[1])  # a row may be tested twice
    return [
        WorstRow(int(held.rows[i]), float(y[held.rows[i]]), float(held.predicted[i]), [])
        for i in order[first[:_WORST_ROWS]]
    ]


def fit_target(
    data: TargetData,
    schema: Schema,
    test: TestTable | None,
    settings: Settings,
    machine: Machine,
    deadline: float,
    targets: int,
) -> TargetModel:
    """Rows in the result are numbered from 0. The model has so many `targets` in all."""
    unique, plan = screened(unique_rows(data.X, data.y, data.weight), data.plan.time), data.plan
    job, splits = _Job(data, unique, settings, schema), plan.outer(unique) if test is None else []
    found, unseen = job.search_all(splits, machine, deadline)
    held, assessment, clusters = found.held_out, None, plan.clusters(unique)
    if splits:
        rows = np.concatenate([rows for _, rows in splits])
        fold = np.repeat(np.arange(len(splits)), [len(rows) for _, rows in splits])
        held = HeldOut(rows, np.concatenate([predicted for predicted, _ in unseen]), fold, 1.0)
        assessment = _on_outer_folds(job, held, unseen, clusters)
    known = known_rows(data, unique, held, plan.units(unique))
    info = DataInfo(
        target_mean=float(data.y[data.weight > 0].mean()),
        set_aside=np.flatnonzero(unique.set_aside).tolist(),
        worst=_worst(data.y, held),
        outer_errors=bool(splits),
    )
    # A row is unfamiliar if it is so to any target, so they share the allowance.
    share = domain.FAR_SHARE / math.sqrt(targets)
    fitted = TargetModel(
        name=data.name,
        regressor=found.regressor,
        support=found.support,
        relevance=found.relevance,
        results=found.results,
        best_index=found.best_index,
        known=data.X[known.rows],
        calibration=calibrate(data, unique, found.regressor, held, known, clusters),
        domain=_domain(job, found.regressor, known.rows, found.support, clusters, share),
        split=plan.rule_for(unique),
        search=found.info,
        data=info,
        assessment=assessment,
    )
    if test is None:
        return fitted
    return replace(fitted, assessment=_on_table(job, fitted, test, machine.workers.count, deadline))
