"""From what `SVRCV.fit` is given to a finished model."""

import contextlib
import functools
import math
import time as clock
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, cast

import numpy as np

from svrtune._utils.arrays import Ints, Matrix, dense
from svrtune._utils.errors import InputError
from svrtune._utils.progress import progress
from svrtune._utils.resources import memory_bytes, thread_count, working
from svrtune.backends.chain import Backend
from svrtune.backends.cuda import open_device
from svrtune.backends.threads import ThreadBackend
from svrtune.cv.plan import SplitPlan
from svrtune.cv.scoring import Source
from svrtune.estimators import checks, inputs, parameters
from svrtune.estimators.inputs import Encoder, Inputs, take_rows
from svrtune.estimators.splitting import check_test_table, filled_times, split_plan
from svrtune.export.model_file.archive import current_versions
from svrtune.fitting.grouping import looks_grouped
from svrtune.fitting.target import TestTable, fit_target
from svrtune.model.fitted import Model, TargetModel
from svrtune.model.records import SplitRule
from svrtune.search.task import Machine, TargetData
from svrtune.table.frames import as_frame, as_table
from svrtune.table.learn import IDENTIFYING
from svrtune.table.table import Table

_SHOWN_IDS, _SHOWN_COLUMNS = 2, 6
_CLUSTER_THREADS = 12  # they mostly wait, each keeping one outer fold or target going


def _plain(value: Any) -> Any:
    """A parameter as JSON can hold it; objects such as splitters cannot be saved."""
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if isinstance(value, list | tuple) and all(np.isscalar(item) for item in value):
        return [_plain(item) for item in value]
    return value if isinstance(value, str | int | float) else None


def _cells(given: Inputs, X: Any, rows: Ints) -> list[list[tuple[str, str]]]:
    """The first cells of these rows, as the user gave them, starting with those that name a row."""
    schema = given.schema
    ids = [place for place, reason in schema.left_out if reason in IDENTIFYING]
    places = [*ids[:_SHOWN_IDS], *schema.used[:_SHOWN_COLUMNS]]
    if given.table is None:
        values = dense(checks.matrix(take_rows(X, rows), allow_nan=True)[:, places])
        columns = [["" if math.isnan(v) else f"{v:.10g}" for v in column] for column in values.T]
    else:
        part = given.table.take(rows)
        columns = [[(text or "")[:40] for text in part.column(j).text.to_pylist()] for j in places]
    names = [str(schema.names[place]) for place in places]
    return [list(zip(names, cells, strict=True)) for cells in zip(*columns, strict=True)]


def _numbered(rows: list[int], table: Table | None) -> list[int]:
    return sorted(rows if table is None else map(table.row_number, rows))


def _as_the_user_knows_it(
    fitted: TargetModel, given: Inputs, X: Any, tested: Table | None
) -> TargetModel:
    """With rows numbered as in the file. `tested` is the table that the error was found on."""
    data, assessment = fitted.data, fitted.assessment
    cells = _cells(given, X, np.array([worst.row for worst in data.worst]))
    worst = [
        replace(row, row=_numbered([row.row], given.table)[0], cells=some)
        for row, some in zip(data.worst, cells, strict=True)
    ]
    data = replace(data, worst=worst, set_aside=_numbered(data.set_aside, given.table))
    if assessment is not None:
        assessment = replace(assessment, dominant_rows=_numbered(assessment.dominant_rows, tested))
    return replace(fitted, data=data, assessment=assessment)


def _test_tables(
    p: Any, test: Any, given: Inputs, encode: Encoder, plan: SplitPlan
) -> tuple[list[TestTable | None], Table | None]:
    """For each target, and the table that their rows came from."""
    if test is None:
        return [None] * len(given.names), given.table
    X, table = encode(test[0]), as_table(test[0], encode.conventions)
    Y = encode.targets(test[1], X.shape[0], p)
    times, time = None, plan.rule.time
    if table is not None and time is not None and table.matching(time):
        formats = {str(given.schema.names[c.place]): c.format for c in given.schema.calendars}
        times = filled_times(table.select(table.matching(time)[:1]), formats.get(time))
    check_test_table(plan, given, table, times)
    return [TestTable(X, values, times) for values in Y.T], table


@contextlib.contextmanager
def _machine(p: Any, X: Matrix, memory: int) -> Iterator[Machine]:
    with contextlib.ExitStack() as stack:
        backend: Callable[[int], Backend] = ThreadBackend
        threads, device = thread_count(p.n_jobs), open_device(p.device, memory)
        if device is not None:
            from svrtune.backends.cuda.batch import CudaBackend

            if p.client is not None:
                raise InputError("choose either a GPU, which is on this machine, or a cluster")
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
        parameters.settings_of(p),
        memory_bytes(p.memory_limit),
    )
    X = as_frame(X)
    inputs.warn_of_other_order(X, y=y, sample_weight=sample_weight, groups=groups, time=time)
    given = inputs.prepare(p, X, y, sample_weight, groups)
    plan = split_plan(given, X, y, time, p.cv, p.outer_cv, settings.seed)
    form, dated = given.conventions.date_format, given.schema.calendars or plan.rule.time
    if form is not None and not dated:
        raise InputError(f"date_format must fit the cells of some column in use; {form!r} does not")
    encode, count = Encoder(given.schema, given.conventions), len(given.names)
    tests, tested = _test_tables(p, test, given, encode, plan)
    grouped = looks_grouped(given.X, given.schema, given.table) if plan.rule == SplitRule() else []
    source = Source(functools.partial(take_rows, X), encode)

    def fit_one(k: int) -> TargetModel:
        values = given.Y[:, k]
        target = TargetData(
            given.names[k], given.X, np.nan_to_num(values), given.weight_for(k), source, plan
        )
        deadline = started + (settings.time_limit or math.inf) * (k + 1) / count
        fitted = fit_target(target, given.schema, tests[k], settings, machine, deadline, count)
        data = replace(
            fitted.data,
            rows_without_target=int(np.isnan(values).sum()),
            giveaways=given.giveaways(k),
            looks_grouped=grouped,
        )
        return _as_the_user_knows_it(replace(fitted, data=data), given, X, tested)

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
