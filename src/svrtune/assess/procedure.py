"""One target from start to end: the model, its error on unseen rows, and its intervals.

Anything learnt from y makes the search's own score too good. Only an outer split that repeats the
whole search gives the model's error.
"""

import math
import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svrtune.arrays import Floats, Ints, Matrix, dense
from svrtune.assess.baselines import baselines
from svrtune.assess.errors import assessment
from svrtune.cv.folds import Split, default_splits, units
from svrtune.cv.sample import Sample, sample_of
from svrtune.errors import InputError
from svrtune.features.robust import sane_range
from svrtune.model import Regressor, Tuned
from svrtune.search.settings import Settings
from svrtune.search.task import Found, HeldOut, Machine, Task
from svrtune.search.tune import tune
from svrtune.uncertainty import Uncertainty, calibrate

NESTED_ROWS = 5000  # above this, one held-out part is precise enough
LEAST_ROWS = 8
_KNOWN_ROWS, _KNOWN_CELLS = 2000, 4_000_000

Unseen = tuple[Floats, dict[str, Floats]]  # the SVR's predictions, and each baseline's


@dataclass(frozen=True)
class Test:
    """How to find the error on unseen rows: outer folds, the user's splits, or the user's table."""

    folds: int | None = None
    splits: list[Split] | None = None
    table: tuple[Matrix, Floats] | None = None


def _outer_splits(task: Task, sample: Sample, test: Test, seed: int) -> list[Split]:
    if test.splits is not None:
        return [(a[task.weight[a] > 0], b[task.weight[b] > 0]) for a, b in test.splits]
    if test.folds is None or len(sample) < LEAST_ROWS:
        return []
    splits = default_splits(sample, task.groups, task.time, test.folds, seed + 1)
    if len(sample) > NESTED_ROWS:
        groups = len(sample) if task.groups is None else len(np.unique(task.groups[splits[-1][1]]))
        return splits[-math.ceil(20 / groups) :]
    return splits


def _part(task: Task, train: Ints) -> Task:
    """The task on some of its rows. Splits that cannot be made there give way to plain folds."""
    weight = task.weight * np.bincount(train, minlength=len(task.y))
    if np.count_nonzero(weight) < 2:
        raise InputError("outer_cv gave a split with fewer than 2 training rows")
    inner = [(a, b) for a, b in task.splits or () if weight[a].any() and weight[b].any()]
    groups = task.groups if task.groups is not None and np.ptp(task.groups[train]) else None
    times = task.time if task.time is not None and np.ptp(task.time[train]) else None
    return replace(task, weight=weight, splits=inner or None, groups=groups, time=times)


def _predict_unseen(
    job: tuple[Task, Split], settings: Settings, machine: Machine, deadline: float
) -> Unseen:
    task, (train, test) = job
    rivals = _rivals(task, train, task.X[test], deadline)
    return tune(_part(task, train), settings, machine, deadline).regressor(task.X[test], 1), rivals


def _search_all(
    task: Task, splits: list[Split], settings: Settings, machine: Machine, deadline: float
) -> tuple[Found, list[Unseen]]:
    """The search on all rows, and the predictions of the same search without each test part."""
    if not splits:
        return tune(task, settings, machine, deadline), []
    jobs = [(task, split) for split in splits]
    if deadline < math.inf:

        def until(share: float) -> float:
            return time.perf_counter() + share * (deadline - time.perf_counter())

        found = tune(task, settings, machine, until(0.45))
        return found, [
            _predict_unseen(job, settings, machine, until(1 / (len(jobs) - k + 0.6)))
            for k, job in enumerate(jobs)
        ]
    # A search's share of memory must not depend on how many run at once, or its result would.
    share = min(machine.memory, 80 * len(task.y) ** 2 + 2**26)
    each = replace(machine, memory=share)
    results: list[Any] = machine.workers.at_most(machine.memory // share).map(
        lambda job: (
            _predict_unseen(job, settings, each, deadline) if job else tune(task, settings, machine)
        ),
        [None, *jobs],
    )
    return results[0], results[1:]


def _rivals(task: Task, train: Ints, new: Matrix, deadline: float) -> dict[str, Floats]:
    times = None if task.time is None else task.time[train]
    hurry = time.perf_counter() + 0.3 + 2e-5 * len(train) > deadline
    return baselines(task.X[train], task.y[train], task.weight[train], new, times, hurry)


def _clusters(task: Task, sample: Sample, rows: Ints) -> Ints:
    if task.time is None:
        return units(sample, task.groups)[rows]
    ranks = np.argsort(np.argsort(task.time[rows], kind="stable"))
    return np.asarray(ranks * 15 // len(rows))  # neighbours in time err together


def _uncertainty(
    task: Task, sample: Sample, regressor: Regressor, held: HeldOut, seed: int
) -> Uncertainty:
    # Each distinct row counts once, and a large table is represented by a sample.
    most = max(200, min(_KNOWN_ROWS, _KNOWN_CELLS // task.X.shape[1]))
    rank = np.random.default_rng(seed).permutation(len(sample))
    places, first = np.unique(sample.place[held.rows], return_index=True)
    picked = np.argsort(rank[places])[:most]
    if task.time is not None:
        picked = picked[np.argsort(task.time[held.rows[first[picked]]], kind="stable")]
    untested = np.setdiff1d(np.arange(len(sample)), places)
    known = np.concatenate(
        [places[picked], untested[np.argsort(rank[untested])][: most - len(picked)]]
    )
    X, tested = sample.X[known], first[picked]
    low, high = dense(sample.X.min(axis=0)).ravel(), dense(sample.X.max(axis=0)).ravel()
    base = Uncertainty(
        X,
        task.y[held.rows[tested]],
        held.predicted[tested],
        held.fold[tested],
        low,
        high,
    )
    labels = units(sample, task.groups)[sample.first[known]]
    return calibrate(base, regressor.points(X), labels, regressor.target, held.widening)


def _worst(y: Floats, held: HeldOut) -> list[dict[str, Any]]:
    order = np.argsort(-np.abs(y[held.rows] - held.predicted), kind="stable")[:10]
    return [
        {
            "row": int(held.rows[i]),
            "measured": float(y[held.rows[i]]),
            "predicted": float(held.predicted[i]),
        }
        for i in order
    ]


def fit_target(
    task: Task, test: Test, settings: Settings, machine: Machine, deadline: float
) -> Tuned:
    sample = sample_of(task.X, task.y, task.weight)
    splits = _outer_splits(task, sample, test, settings.seed) if test.table is None else []
    found, unseen = _search_all(task, splits, settings, machine, deadline)
    held, figures, threads = found.held_out, None, machine.workers.count
    if splits:
        rows = np.concatenate([rows for _, rows in splits])
        fold = np.repeat(np.arange(len(splits)), [len(rows) for _, rows in splits])
        predictions, each = zip(*unseen, strict=True)
        held = HeldOut(rows, np.concatenate(predictions), fold, 1.0)
        rivals = {
            name: np.concatenate([one[name] for one in each])
            for name in each[0]
            if all(name in one for one in each)
        }
        y = np.clip(task.y[rows], *sane_range(sample.y))
        figures = assessment(
            y, held.predicted, rivals, task.weight[rows], _clusters(task, sample, rows)
        )
        figures["test_method"] = (
            "one held-out part"
            if len(splits) == 1
            else f"nested cross-validation, {len(splits)} folds"
        )
    uncertainty = _uncertainty(task, sample, found.regressor, held, settings.seed)
    facts = found.facts | {"worst": _worst(task.y, held), "outer_errors": bool(splits)}
    tuned = Tuned(
        task.name,
        found.regressor,
        found.support,
        found.relevance,
        found.results,
        found.best_index,
        uncertainty,
        facts,
    )
    if test.table is not None:
        X, y = test.table
        X, y = X[np.flatnonzero(~np.isnan(y))], y[~np.isnan(y)]
        if len(y) == 0:
            raise InputError(f"the test table has no value of {task.name!r}")
        rivals = _rivals(task, np.flatnonzero(task.weight), X, deadline)
        predicted = found.regressor(X, threads)
        figures = assessment(y, predicted, rivals, np.ones(len(y)), np.arange(len(y)))
        lower, upper = tuned.bounds(X, predicted, 0.9)[0].T
        figures |= {
            "test_method": "your test table",
            "test_coverage": float(np.mean((lower <= y) & (y <= upper))),
        }
    return replace(tuned, facts=facts | {"assessment": figures})
