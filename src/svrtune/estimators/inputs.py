"""What SVRCV is given, whether arrays, DataFrames or a file's table, as matrices."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from svrtune.arrays import Bools, Floats, Ints, Matrix, compact, is_sparse
from svrtune.errors import InputError
from svrtune.estimators import checks
from svrtune.estimators.labels import as_table, group_codes, places_in, table_of_labels
from svrtune.table.giveaways import giveaways
from svrtune.table.learn import learn_schema
from svrtune.table.schema import Remarks, Schema, schema_of_matrix
from svrtune.table.table import Conventions, Table


@dataclass(frozen=True)
class Inputs:
    schema: Schema
    X: Matrix
    Y: Floats  # a column for each target; NaN where a row has none
    names: list[str]
    flat: bool  # whether y had one dimension
    marks: list[str | None]  # the decimal mark of each target that came as text
    weight: Floats
    table: Table | None
    groups: Ints | None
    group_names: list[str]

    @cached_property
    def used(self) -> Bools:
        """The rows with a weight and some target."""
        return np.asarray((self.weight > 0) & ~np.isnan(self.Y).all(axis=1))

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


def take_rows(values: Any, rows: Ints) -> Any:
    """Some rows of X or y, in the form that the user gave."""
    if isinstance(values, Table) or hasattr(values, "iloc"):
        return values.take(rows)
    if is_sparse(values):
        return values.tocsr()[rows]
    return values[rows] if hasattr(values, "to_arrow") else np.asarray(values)[rows]


def targets_of(
    y: Any, rows: int, estimator: Any, learnt: Sequence[str | None] = ()
) -> tuple[Floats, list[str], bool, list[str | None]]:
    """Values, names, whether y has one dimension, and the decimal mark of each target in text."""
    table = as_table(y, conventions_of(estimator), "y")
    if table is None:
        values = checks.target(y, rows, estimator, several=True)
        names = ["y"] if values.ndim == 1 else [f"y{k + 1}" for k in range(values.shape[1])]
        return values.reshape(rows, -1), names, values.ndim == 1, []
    known = dict(enumerate(learnt))
    marks = [table.decimal_mark(j, known.get(j)) for j in range(len(table.names))]
    values = np.column_stack([table.numbers(j, mark) for j, mark in enumerate(marks)])
    flat = len(table.names) == 1 if y is table else not hasattr(y, "columns")
    values = checks.target(values, rows, estimator, several=True)
    return values, list(map(str, table.names)), flat, marks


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


def prepare(estimator: Any, X: Any, y: Any, sample_weight: Any, groups: Any) -> Inputs:
    table = as_table(X, conventions_of(estimator))
    matrix: Matrix = compact(checks.matrix(X, allow_nan=True)) if table is None else None
    rows, width = matrix.shape if table is None else (len(table), len(table.names))
    Y, names, flat, marks = targets_of(y, rows, estimator)
    weight = checks.weights(sample_weight, rows)
    usable = ~np.isnan(Y) & (weight > 0)[:, None]
    for name, count in zip(names, usable.sum(axis=0), strict=True):
        if count < 2:
            found = "1 sample" if count else "none, as every value is a gap (NaN)"
            raise InputError(f"SVRCV needs at least 2 rows with a value of {name!r}; got {found}")
    used, chosen = np.flatnonzero(usable.any(axis=1)), _chosen(estimator.features, table, width)
    codes, group_names, group_places = None, [], []
    if groups is not None:
        labels = table_of_labels(groups, "groups", table, rows, conventions_of(estimator))
        codes, group_names = group_codes(labels), list(dict.fromkeys(map(str, labels.names)))
        group_places = [] if table is None else places_in(table, labels)
    if table is None:
        places = np.arange(width) if chosen is None else np.array(chosen, np.intp)
        matrix = matrix if chosen is None else matrix[:, places]
        known = matrix if len(used) == rows else matrix[used]
        schema = schema_of_matrix(known, [str(j + 1) for j in range(width)], False, places)
        encoded = schema.from_matrix(matrix)
        return Inputs(schema, encoded, Y, names, flat, marks, weight, None, codes, group_names)
    part = table if len(used) == rows else table.take(used)
    schema = learn_schema(part, chosen, used, group_places)
    encoded = compact(schema.encode(part.select(schema.used)))
    if len(used) < rows:  # rows keep their numbers; those without a target hold any row's values
        encoded = encoded[np.minimum(np.searchsorted(used, np.arange(rows)), len(used) - 1)]
    return Inputs(schema, encoded, Y, names, flat, marks, weight, table, codes, group_names)


class Encoder:
    """New rows as a matrix. Columns must be the fit's, in order; unused ones may be absent."""

    def __init__(self, schema: Schema, conventions: Conventions) -> None:
        self.schema, self.conventions = schema, conventions
        self.columns = checks.Columns(
            "SVRCV", schema.names if schema.named else None, len(schema.names)
        )

    def __call__(self, X: Any, remarks: Remarks | None = None) -> Matrix:
        schema, labels = self.schema, checks.column_labels(X)
        if isinstance(X, Table):
            return schema.encode(schema.columns_in(X), remarks)
        if labels is not None and labels != schema.names and schema.named:
            present = set(labels)
            in_order = labels == [name for name in schema.names if name in present]
            if in_order and all(schema.names[j] in present for j in schema.used):
                return self(as_table(X, self.conventions), remarks)
        self.columns.check_names(labels)
        if labels is None and schema.not_numbers and not is_sparse(X):
            import pandas as pd

            X = pd.DataFrame(X)
        if (table := as_table(X, self.conventions)) is not None:
            self.columns.check_width(len(table.names))
            return schema.encode(table.select(schema.used), remarks)
        X = checks.matrix(X, allow_nan=True)
        self.columns.check_width(X.shape[1])
        if not schema.only_numbers:
            raise InputError("this model has text or date columns, so X cannot be a sparse matrix")
        return schema.from_matrix(
            X if len(schema.numbers) == X.shape[1] else X[:, schema.numbers], remarks
        )
