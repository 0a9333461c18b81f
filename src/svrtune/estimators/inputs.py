"""What SVRCV is given, whether arrays, DataFrames or a file's table, as matrices."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svrtune._utils.arrays import Bools, Floats, Ints, Matrix, compact, is_sparse
from svrtune._utils.errors import InputError
from svrtune.estimators import checks
from svrtune.estimators.labels import places_in, table_of_labels
from svrtune.estimators.precomputed import against_training_rows
from svrtune.table import values
from svrtune.table.encode import columns_in, encode
from svrtune.table.few_rows import FewRows
from svrtune.table.frames import as_frame, as_table
from svrtune.table.giveaways import giveaways
from svrtune.table.learn import codes_in_use, learn_schema, schema_of_matrix, with_codes
from svrtune.table.schema import NumberFormat, Remarks, Schema
from svrtune.table.table import Conventions, Table


@dataclass(frozen=True)
class Inputs:
    schema: Schema
    X: Matrix
    Y: Floats  # a column for each target; NaN where a row has none
    names: list[str]
    flat: bool  # whether y had one dimension
    used: Bools  # the rows with a weight and some target
    table: Table | None
    conventions: Conventions

    def giveaways(self, k: int) -> list[str]:
        if not self.schema.named or is_sparse(self.X):
            return []
        places = giveaways(self.X[:, : len(self.schema.numbers)], self.Y[:, k])
        return [str(self.schema.names[self.schema.numbers[j]]) for j in places]


def take_rows(given: Any, rows: Ints) -> Any:
    """Some rows of X or y, in the form that the user gave."""
    if isinstance(given, Table) or hasattr(given, "iloc") or hasattr(given, "column_names"):
        return given.take(rows)
    if is_sparse(given):
        return given.tocsr()[rows]
    return given[rows] if hasattr(given, "to_arrow") else np.asarray(given)[rows]


@dataclass(frozen=True)
class Targets:
    values: Floats  # a column for each; NaN is a gap
    names: list[str]
    flat: bool  # whether y had one dimension
    formats: list[NumberFormat]

    def without_codes(self, in_use: set[float], named: Sequence[float] | None) -> Targets:
        """With gaps for the codes that its formats have, and for those of these that it holds."""
        formats = [
            with_codes(format, column, in_use, named)
            for format, column in zip(self.formats, self.values.T, strict=True)
        ]
        columns = [f.without_codes(c) for f, c in zip(formats, self.values.T, strict=True)]
        return replace(self, values=np.column_stack(columns), formats=formats)


def targets_of(
    y: Any, rows: int, conventions: Conventions, learnt: Sequence[NumberFormat] = ()
) -> Targets:
    """Gap codes are still among the values."""
    table, formats = as_table(y, conventions, "y"), list(learnt)
    if table is None:
        found = checks.target(y, rows, "SVRCV", several=True)
        flat, found = found.ndim == 1, found.reshape(rows, -1)
        names = ["y"] if flat else [f"y{k + 1}" for k in range(found.shape[1])]
    else:
        every, names = range(len(table.names)), list(map(str, table.names))
        flat = len(names) == 1 if y is table else np.ndim(y) == 1
        known = dict(enumerate(learnt))
        found = np.column_stack([values.numbers(table, j, known.get(j)) for j in every])
        found = checks.target(found, rows, "SVRCV", several=True)
        formats = formats or [values.number_format(table, j) for j in every]
    if formats and len(formats) != len(names):
        raise InputError(f"the model has {len(formats)} targets, but y has {len(names)}")
    return Targets(found, names, flat, formats or [NumberFormat()] * len(names))


def _chosen(features: Any, table: Table | None, width: int) -> list[int] | None:
    if features is None:
        return None
    wanted = [features] if isinstance(features, str) else list(features)
    positions = all(isinstance(j, int | np.integer) and 0 <= j < width for j in wanted)
    if table is not None and wanted and (table.named or not positions):
        return table.find(wanted)
    if not wanted or not positions:
        raise InputError(
            f"features must be column names, or positions in an array; got {features!r}"
        )
    return sorted(set(map(int, wanted)))


def warn_of_other_order(X: Any, **others: Any) -> None:
    """pandas would pair rows by their index. Here, as in scikit-learn, they pair by position."""
    for name, other in others.items():
        indexed = hasattr(X, "iloc") and hasattr(other, "iloc") and len(X) == len(other)
        if indexed and not X.index.equals(other.index) and X.index.isin(other.index).all():
            warnings.warn(
                f"{name} has the index of X in another order, but rows are paired by position. "
                f"To pair them by index, pass {name}.loc[X.index]",
                stacklevel=4,
            )


def prepare(
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any,
    features: Any,
    conventions: Conventions,
    of_kernel: bool = False,
) -> tuple[Inputs, Floats, Table | None]:
    """Also each row's weight, and the labels of its groups.

    With `of_kernel`, X is an array of a kernel's values, of which none is a code or a gap.
    """
    conventions = X.conventions if isinstance(X, Table) else conventions
    table, named = as_table(X, conventions), conventions.gap_codes
    matrix: Matrix = compact(checks.matrix(X, allow_nan=True)) if table is None else None
    rows, width = matrix.shape if table is None else (len(table), len(table.names))
    targets = targets_of(y, rows, conventions)
    in_use: set[float] = set()
    if named is None:
        in_use = set() if of_kernel else codes_in_use(matrix if table is None else table)
        in_use |= codes_in_use(targets.values)
    targets, weight = targets.without_codes(in_use, named), checks.weights(sample_weight, rows)
    usable = ~np.isnan(targets.values) & (weight > 0)[:, None]
    for name, count in zip(targets.names, usable.sum(axis=0), strict=True):
        if count < 2:
            found = "1 sample" if count else "none, as every value is a gap (NaN)"
            raise InputError(f"SVRCV needs at least 2 rows with a value of {name!r}; got {found}")
    some_target = np.asarray(usable.any(axis=1))
    used, chosen = np.flatnonzero(some_target), _chosen(features, table, width)
    labels = None if groups is None else table_of_labels(groups, "groups", table, rows, conventions)
    names = list(map(str, range(1, width + 1)))
    if of_kernel:  # no value can fill a gap
        schema = Schema(names, False, np.arange(width), np.full(width, np.nan), np.arange(0))
        encoded = matrix
    elif table is None:
        places = np.arange(width) if chosen is None else np.array(chosen, np.intp)
        matrix = matrix if chosen is None else matrix[:, places]
        known = matrix if len(used) == rows else matrix[used]
        schema = schema_of_matrix(known, names, places, in_use, named)
        encoded = schema.from_matrix(matrix)
    else:
        part = table if len(used) == rows else table.take(used)
        schema = learn_schema(
            part, chosen, used, in_use, [] if labels is None else places_in(table, labels)
        )
        encoded = compact(encode(part.select(schema.used), schema))
        if (
            len(used) < rows
        ):  # rows keep their numbers; those without a target hold any row's values
            encoded = encoded[np.minimum(np.searchsorted(used, np.arange(rows)), len(used) - 1)]
        if table.account is not None:
            schema = replace(
                schema, lines=table.account.closed(), assumptions=table.account.assumptions
            )
    gaps = None if conventions.gaps is None else list(conventions.gaps)
    schema = replace(schema, target_formats=targets.formats, gaps=gaps)
    Y, flat = targets.values, targets.flat
    return (
        Inputs(schema, encoded, Y, targets.names, flat, some_target, table, conventions),
        weight,
        labels,
    )


class Encoder:
    """New rows as a matrix. Columns go by name where both they and the fit's have names."""

    def __init__(self, schema: Schema, conventions: Conventions, owner: str = "SVRCV") -> None:
        self.schema, self.conventions = schema, conventions
        self._few_rows = FewRows(schema, conventions)
        self.columns = checks.Columns(
            owner, schema.names if schema.named else None, len(schema.names)
        )

    def __call__(self, X: Any, remarks: Remarks | None = None) -> Matrix:
        schema, X = self.schema, as_frame(X)
        if schema.of_kernel:
            return against_training_rows(X, len(schema.names))
        if remarks is None and (few := self._few_rows(X)) is not None:
            return few
        if isinstance(X, Table):
            return encode(columns_in(X, schema), schema, remarks)
        table = as_table(X, self.conventions)
        if table is not None and table.named and schema.named and table.names != schema.names:
            if not all(table.matching(schema.names[j]) for j in schema.used):
                self.columns.check_names(table.names)
            return encode(columns_in(table, schema), schema, remarks)
        self.columns.check_names(table.names if table is not None and table.named else None)
        if table is None and schema.not_numbers and not is_sparse(X):
            import pandas as pd

            table = as_table(pd.DataFrame(X), self.conventions)
        if table is not None:
            self.columns.check_width(len(table.names))
            return encode(table.select(schema.used), schema, remarks)
        X = checks.matrix(X, allow_nan=True)
        self.columns.check_width(X.shape[1])
        if not schema.only_numbers:
            raise InputError("this model has text or date columns, so X cannot be a sparse matrix")
        return schema.from_matrix(
            X if len(schema.numbers) == X.shape[1] else X[:, schema.numbers], remarks
        )

    def targets(self, y: Any, rows: int) -> Floats:
        """Of new rows, read as the fit's were. Codes that these rows repeat are gaps as well."""
        gaps, formats = self.schema.gaps, self.schema.target_formats
        conventions = replace(self.conventions, gaps=None if gaps is None else tuple(gaps))
        found = targets_of(y, rows, conventions, formats)
        in_use = codes_in_use(found.values) if conventions.gap_codes is None else set()
        return found.without_codes(in_use, conventions.gap_codes).values
