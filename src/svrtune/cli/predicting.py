"""The columns of predictions that are added to a table, and the count of what they met."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from svrtune._utils.errors import InputError
from svrtune.cli.terminal import note
from svrtune.model.fitted import Model, TargetModel
from svrtune.report.summary import count, intervals
from svrtune.table.encode import columns_in, encode
from svrtune.table.files.reading import read_parts, source_of
from svrtune.table.files.request import ReadOptions
from svrtune.table.files.writing import Output, Part, distinct_names
from svrtune.table.lines import Account, rows_named
from svrtune.table.schema import Remarks
from svrtune.table.table import Table
from svrtune.table.text import Cells

if TYPE_CHECKING:
    from svrtune._utils.gpu import Gpu

_WIDEST_SPARSE = 1000


def _own_columns(table: Table, model: Model) -> Part:
    """A LIBSVM file gets the model's columns; a very wide one, just its labels."""
    schema = model.schema
    if table.columns is None:
        own = schema.origin[:1] == table.names[:1]
        indices = schema.origin[1:] if own else list(map(str, range(1, len(schema.names) + 1)))
        names = [table.names[0], *(indices if len(indices) <= _WIDEST_SPARSE else ())]
        return list(map(Output, names, map(pa.array, table.padded(names).toarray().T), strict=True))
    known = [*(schema.names[j] for j in schema.numbers), *(fitted.name for fitted in model.targets)]
    numeric = {j for name in known for j in table.matching(name)}
    return [
        Output(name, c.cells if c.as_given is None else c.as_given, c.typed, j in numeric)
        for j, (name, c) in enumerate(
            zip(table.headings or table.names, table.columns, strict=True)
        )
    ]


def _beside(table: Table, model: Model, added: dict[str, Cells]) -> Part:
    own = _own_columns(table, model)
    names = distinct_names([*(each.name for each in own), *added], len(own))
    return [*own, *map(Output, names[len(own) :], added.values(), strict=True)]


def _suffix(model: Model, fitted: TargetModel) -> str:
    return f"_{fitted.name}" if len(model.targets) > 1 else ""


def with_held_out(table: Table, model: Model) -> Part:
    """The training table with `cv_predictions_`. A row that was never tested gets a gap."""
    added = {
        f"prediction{_suffix(model, t)}": pa.array(t.held_out, mask=np.isnan(t.held_out))
        for t in model.targets
        if t.held_out is not None
    }
    return _beside(table, model, added)


class Predictions:
    def __init__(self, model: Model, coverage: float, n_jobs: int | None, gpu: Gpu | None) -> None:
        self.model, self.coverage, self.n_jobs, self.gpu = model, coverage, n_jobs, gpu
        self.rows, self.outside, self.remarks = 0, 0, Remarks()
        self.empty_rows: list[int] = []

    def added_to(self, file: Path, options: ReadOptions) -> Iterator[Part]:
        schema, told, account = self.model.schema, options.conventions, Account()
        if schema.gaps:
            told = replace(told, gaps=(*schema.gaps, *(told.gaps or ())))
        names = [str(schema.names[j]) for j in schema.used] if schema.named else []
        labels = {
            text.strip()
            for category in schema.categories
            for text in category.levels + category.spellings
        }
        options = replace(options, conventions=told, expected=names, predicting=True, labels=labels)
        try:
            yield from map(self._added_to, read_parts(file, options, account))
        finally:
            for remark in account.remarks(source_of(file)):
                note(remark)
        if not self.rows:
            raise InputError(f"{source_of(file)} has no rows")

    def _added_to(self, table: Table) -> Part:
        schema, added = self.model.schema, dict[str, Cells]()
        X = encode(columns_in(table, schema), schema, self.remarks)
        predictions = self.model.predict(X, self.n_jobs, self.gpu)
        bounds = self.model.bounds(X, predictions, self.coverage)
        for fitted, middle, ends in zip(self.model.targets, predictions, bounds, strict=True):
            suffix = _suffix(self.model, fitted)
            for name, values in zip(
                ("prediction", "lower", "upper"), (middle, *ends.T), strict=True
            ):
                added[name + suffix] = pa.array(values)
        reasons = self.model.reasons(X, self.remarks)
        added["outside"] = pa.array([reason or None for reason in reasons], pa.string())
        self.outside += len(table) - added["outside"].null_count
        self.rows += len(table)
        if table.lines is not None:
            self.empty_rows += table.lines[self.remarks.empty_rows].tolist()
        return _beside(table, self.model, added)

    def summary(self, output: Path | None) -> Iterator[str]:
        yield f"Predicted {count(self.rows, 'row')}" + (f" into {output}." if output else ".")
        yield f"Outside what the model was fitted on: {count(self.outside, 'row')}."
        if self.empty_rows:
            yield f"Every input is a gap in {rows_named(self.empty_rows)}: no real prediction."
        for fitted in self.model.targets:
            if fitted.split.ordered or fitted.calibration.reach(self.coverage) == math.inf:
                yield intervals(fitted, self.coverage)
        for what, counts in (
            ("Gaps filled", self.remarks.gaps),
            ("Limits such as <0.3, read as the limit", self.remarks.limits),
            ("Rows with a new category", self.remarks.new_labels),
        ):
            if +counts:
                places = (f"{n:,} in {name}" for name, n in (+counts).most_common(10))
                yield f"{what}: {', '.join(places)}."
