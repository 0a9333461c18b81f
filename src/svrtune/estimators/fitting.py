"""From what `SVRCV.fit` is given to a finished model."""

import contextlib
import functools
import math
import time as clock
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, cast

import numpy as np
from sklearn.utils import _safe_indexing

from svrtune.arrays import Matrix, dense
from svrtune.assess.grouping import looks_grouped
from svrtune.assess.procedure import Test, fit_target
from svrtune.backends.chain import Backend
from svrtune.backends.cuda import open_device
from svrtune.backends.threads import ThreadBackend
from svrtune.cv.scoring import Source
from svrtune.errors import InputError
from svrtune.estimators import inputs, options
from svrtune.estimators.inputs import Encoder, Inputs
from svrtune.estimators.splitting import order_of
from svrtune.io.archive import current_versions
from svrtune.model import Model, Tuned
from svrtune.progress import progress
from svrtune.resources import memory_bytes, thread_count, working
from svrtune.search.task import Machine, Task

_SHOWN_COLUMNS = 6
_CLUSTER_THREADS = 12  # they mostly wait, each keeping one outer fold or target going


def _plain(value: Any) -> Any:
    """A parameter as JSON can hold it; objects such as splitters cannot be saved."""
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if isinstance(value, list | tuple) and all(np.isscalar(item) for item in value):
        return [_plain(item) for item in value]
    return value if isinstance(value, str | int | float) else None


def _worst_rows(tuned: Tuned, given: Inputs) -> list[dict[str, Any]]:
    """The rows as the user knows them: by their number in the file, with their first cells."""
    worst, table, schema = tuned.facts["worst"], given.table, given.schema
    rows, places = np.array([entry["row"] for entry in worst]), schema.used[:_SHOWN_COLUMNS]
    if table is None or table.columns is None:
        columns = [
            [f"{v:.6g}" for v in column] for column in dense(given.X[rows][:, : len(places)]).T
        ]
    else:
        part = table.select(places).take(rows)
        columns = [
            [(text or "")[:40] for text in part.column(j).text.to_pylist()]
            for j in range(len(places))
        ]
    names = [str(schema.names[place]) for place in places]
    return [
        entry
        | {
            "row": table.row_number(entry["row"]) if table else entry["row"],
            "cells": [list(pair) for pair in zip(names, cells, strict=False)],
        }
        for entry, *cells in zip(worst, *columns, strict=True)
    ]


@contextlib.contextmanager
def _machine(p: Any, X: Matrix, memory: int) -> Iterator[Machine]:
    with contextlib.ExitStack() as stack:
        backend: Callable[[int], Backend] = ThreadBackend
        threads, device = thread_count(p.n_jobs), open_device(p.device, memory)
        if device is not None:
            from svrtune.backends.cuda.batch import CudaBackend

            if p.client is not None:
                raise InputError(
                    "choose either a GPU or a cluster: device='cuda' runs on this machine"
                )
            backend = functools.partial(CudaBackend, cast(Any, device))
        if p.client is not None:
            from svrtune.backends.cluster import cluster

            backend = stack.enter_context(cluster(p.client, X))
            threads = max(threads, _CLUSTER_THREADS)
        report = stack.enter_context(progress(p.verbose))
        yield Machine(memory, stack.enter_context(working(threads, device)), backend, report)


def fit_model(
    p: Any, X: Any, y: Any, sample_weight: Any, groups: Any, time: Any, test: Any
) -> Model:
    """`p` is an SVRCV."""
    started, settings, memory = (
        clock.perf_counter(),
        options.settings_of(p),
        memory_bytes(p.memory_limit),
    )
    given, conventions = inputs.prepare(p, X, y, sample_weight), inputs.conventions_of(p)
    rows, encode = len(given.weight), Encoder(given.schema, conventions)
    own_splits = options.has_own_splits(p.cv)
    order = order_of(given, groups, time, conventions, find_time=not own_splits)
    if own_splits and order.time is not None:
        raise InputError("give either time or a splitter as cv, since each decides the folds")
    splits = options.splits_of(p.cv, X, y, order.groups, rows)
    tests = [options.outer_test(p.outer_cv, X, y, order.groups, rows)] * len(given.names)
    if test is not None:
        X_test = encode(test[0])
        Y_test = inputs.targets_of(test[1], X_test.shape[0], p, given.marks)[0]
        if Y_test.shape[1] != len(given.names):
            raise InputError(f"the test table must have {len(given.names)} targets, as y has")
        tests = [Test(table=(X_test, values)) for values in Y_test.T]
    ungoverned = order.groups is None and order.time is None and not own_splits
    shared = {
        "groups": order.group_names,
        "time": order.time_name,
        "automatic_time": order.automatic,
        "own_splits": own_splits,
        "looks_grouped": looks_grouped(given.X, given.schema, given.table) if ungoverned else [],
    }
    source = Source(lambda rows: _safe_indexing(X, rows), encode)

    def fit_one(k: int) -> Tuned:
        name, values, weight = given.names[k], given.Y[:, k], given.weight_for(k)
        task = Task(
            name, given.X, np.nan_to_num(values), weight, source, order.groups, splits, order.time
        )
        deadline = started + (settings.time_limit or math.inf) * (k + 1) / len(given.names)
        tuned = fit_target(task, tests[k], settings, machine, deadline)
        facts = {
            "rows_without_target": int(np.isnan(values).sum()),
            "target_mean": float(values[weight > 0].mean()),
            "giveaways": given.giveaways(k),
            "worst": _worst_rows(tuned, given),
        }
        return replace(tuned, facts=tuned.facts | shared | facts)

    with _machine(p, given.X, memory) as machine:
        together = len(given.names) if p.client is not None and settings.time_limit is None else 1
        targets = machine.workers.at_most(together).map(fit_one, range(len(given.names)))
    # Where and how loudly it ran is no part of a model.
    params = p.get_params(deep=False) | {"client": None, "device": "cpu", "verbose": 0}
    saved = {key: _plain(value) for key, value in params.items()}
    defaults = type(p)().get_params()
    changed = (f"{key}={value!r}" for key, value in saved.items() if value != defaults[key])
    command = f"SVRCV({', '.join(changed)}).fit(X, y)"
    return Model(given.schema, targets, given.flat, saved, command, current_versions())
