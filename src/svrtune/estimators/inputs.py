"""What SVRCV is given, whether arrays, DataFrames or a file's table, as matrices."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from svrtune.arrays import Floats, Matrix, compact, is_sparse
from svrtune.errors import InputError
from svrtune.estimators import checks
from svrtune.table.giveaways import giveaways
from svrtune.table.learn import learn_schema
from svrtune.table.schema import Remarks, Schema, schema_of_matrix
from svrtune.table.table import Conventions, Table, table_of_frame


@dataclass(frozen=True)
class Inputs:
    schema: Schema
    X: Matrix
    Y: Floats  # a column for each target; NaN where a row has none
    names: list[str]
    flat: bool  # whether y had one dimension
    weight: Floats
    table: Table | None

    def weight_for(self, k: int) -> Floats:
        return np.where(np.isnan(self.Y[:, k]), 0, self.weight)

    def giveaways(self, k: int) -> list[str]:
        if not self.schema.named or is_sparse(self.X):
            return []
        places = giveaways(self.X[:, : len(self.schema.numbers)], self.Y[:, k])
        return [str(self.schema.names[self.schema.numbers[j]]) for j in places]


def conventions_of(estimator: Any) -> Conventions:
    decimal, day_first = estimator.decimal, estimator.day_first
    return Conventions(
        None if decimal is None else checks.choice("decimal", decimal, (".", ",")),
        None if day_first is None else checks.flag("day_first", day_first),
    )


def as_table(X: Any, conventions: Conventions, source: str = "X") -> Table | None:
    if isinstance(X, Table):
        return X
    if hasattr(X, "to_frame") and source != "X":
        name = source if X.name in (None, "") else X.name
        X = X.to_frame(name)
    if not hasattr(X, "columns"):
        return None
    if 0 in X.shape:
        raise InputError(f"{source} has no rows or no columns: its shape is {X.shape}")
    return table_of_frame(X, conventions, source)


def targets_of(y: Any, rows: int, estimator: Any) -> tuple[Floats, list[str], bool]:
    table = as_table(y, conventions_of(estimator), "y")
    if table is None:
        values = checks.target(y, rows, estimator, several=True)
        names = ["y"] if values.ndim == 1 else [f"y{k + 1}" for k in range(values.shape[1])]
        return values.reshape(rows, -1), names, values.ndim == 1
    values = np.column_stack([table.numbers(j) for j in range(len(table.names))])
    flat = len(table.names) == 1 if y is table else not hasattr(y, "columns")
    return checks.target(values, rows, estimator, several=True), list(map(str, table.names)), flat


def _chosen(features: Any, table: Table | None, width: int) -> list[int] | None:
    if features is None:
        return None
    wanted = [features] if isinstance(features, str) else list(features)
    if table is not None and wanted:
        return table.find(wanted)
    if not wanted or not all(isinstance(j, int | np.integer) and 0 <= j < width for j in wanted):
        raise InputError(
            f"features must be column names, or positions in an array; got {features!r}"
        )
    return sorted(set(map(int, wanted)))


def prepare(estimator: Any, X: Any, y: Any, sample_weight: Any) -> Inputs:
    table = as_table(X, conventions_of(estimator))
    matrix: Matrix = compact(checks.matrix(X, allow_nan=True)) if table is None else None
    rows, width = matrix.shape if table is None else (len(table), len(table.names))
    Y, names, flat = targets_of(y, rows, estimator)
    weight = checks.weights(sample_weight, rows)
    usable = ~np.isnan(Y) & (weight > 0)[:, None]
    for name, count in zip(names, usable.sum(axis=0), strict=True):
        if count < 2:
            found = "1 sample" if count else "none, as every value is a gap (NaN)"
            raise InputError(f"SVRCV needs at least 2 rows with a value of {name!r}; got {found}")
    used, chosen = np.flatnonzero(usable.any(axis=1)), _chosen(estimator.features, table, width)
    if table is None:
        places = np.arange(width) if chosen is None else np.array(chosen, np.intp)
        matrix = matrix if chosen is None else matrix[:, places]
        known = matrix if len(used) == rows else matrix[used]
        schema = schema_of_matrix(known, [str(j + 1) for j in range(width)], False, places)
        return Inputs(schema, schema.from_matrix(matrix), Y, names, flat, weight, None)
    part = table if len(used) == rows else table.take(used)
    schema = learn_schema(part, chosen, used)
    encoded = compact(schema.encode(part.select(schema.used)))
    if len(used) < rows:  # rows keep their numbers; those without a target hold any row's values
        encoded = encoded[np.minimum(np.searchsorted(used, np.arange(rows)), len(used) - 1)]
    return Inputs(schema, encoded, Y, names, flat, weight, table)


def encode(estimator: Any, schema: Schema, X: Any, remarks: Remarks | None = None) -> Matrix:
    """New rows as a matrix. Columns must be the fit's, in order; unused ones may be absent."""
    if isinstance(X, Table):
        return schema.encode(schema.columns_in(X), remarks)
    labels = checks.column_labels(X)
    if labels is not None and labels != schema.names and schema.named:
        allowed = [name for name in schema.names if name in set(labels)]
        if labels == allowed and {schema.names[j] for j in schema.used} <= set(labels):
            return encode(estimator, schema, as_table(X, conventions_of(estimator)), remarks)
    checks.require_same_columns(estimator, X)
    if labels is None and (
        not schema.only_numbers or (schema.left_out and np.asarray(X).dtype.kind in "OU")
    ):
        import pandas as pd

        X = pd.DataFrame(X)
    table = as_table(X, conventions_of(estimator)) if hasattr(X, "columns") else None
    if table is not None:
        checks.require_width(estimator, len(table.names))
        return schema.encode(table.select(schema.used), remarks)
    X = checks.matrix(X, allow_nan=True)
    checks.require_width(estimator, X.shape[1])
    return schema.from_matrix(
        X if len(schema.numbers) == X.shape[1] else X[:, schema.numbers], remarks
    )
