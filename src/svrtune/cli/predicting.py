"""The columns that `predict` adds to each part of a table, and its count of what it met."""

import math
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from svrtune.cli.training import remark_on
from svrtune.io.writing import Part
from svrtune.model import Model
from svrtune.resources import Device
from svrtune.summary import count, intervals
from svrtune.table.schema import Remarks
from svrtune.table.table import Table
from svrtune.table.text import Cells, fold

_WIDEST_SPARSE = 1000


def _own_columns(table: Table, width: int) -> Part:
    """A LIBSVM file gets the model's `width` of columns; a very wide one, just its labels."""
    if table.matrix is None:
        return [str(name) for name in table.names], [
            table.column(j).cells for j in range(len(table.names))
        ]
    names = [table.names[0], *([] if width > _WIDEST_SPARSE else map(str, range(1, width + 1)))]
    return names, [pa.array(column) for column in table.padded(names).toarray().T]


class Predictions:
    def __init__(
        self, model: Model, coverage: float, n_jobs: int | None, device: Device | None
    ) -> None:
        self.model, self.coverage, self.n_jobs, self.device = model, coverage, n_jobs, device
        self.rows, self.outside, self.remarks = 0, 0, Remarks()

    def added_to(self, table: Table) -> Part:
        remark_on(table)
        schema = self.model.schema
        X = schema.encode(schema.columns_in(table), self.remarks)
        added: dict[str, Cells] = {}
        for tuned in self.model.targets:
            suffix = f"_{tuned.name}" if len(self.model.targets) > 1 else ""
            predicted = tuned.regressor(X, self.n_jobs, self.device)
            bounds = tuned.bounds(X, predicted, self.coverage)
            for name, values in zip(
                ("prediction", "lower", "upper"), (predicted, *bounds.T), strict=True
            ):
                added[name + suffix] = pa.array(values)
        reasons = self.model.reasons(X, self.remarks)
        added["outside"] = pa.array([reason or None for reason in reasons], pa.string())
        self.outside += len(table) - added["outside"].null_count
        names, columns = _own_columns(table, len(schema.names))
        for name, cells in added.items():
            taken, unused, number = set(map(fold, names)), name, 1
            while fold(unused) in taken:
                number += 1
                unused = f"{name}_{number}"
            names.append(unused)
            columns.append(cells)
        self.rows += len(table)
        return names, columns

    def summary(self, output: Path | None) -> Iterator[str]:
        yield f"Predicted {count(self.rows, 'row')}" + (f" into {output}." if output else ".")
        yield f"Outside what the model was fitted on: {count(self.outside, 'row')}."
        for tuned in self.model.targets:
            if tuned.split.ordered or tuned.calibration.reach(self.coverage) == math.inf:
                yield intervals(tuned, self.coverage)
        for what, counts in (
            ("Gaps filled", self.remarks.gaps),
            ("Rows with a new category", self.remarks.new_labels),
        ):
            if +counts:
                places = (f"{n:,} in {name}" for name, n in (+counts).most_common(10))
                yield f"{what}: {', '.join(places)}."
