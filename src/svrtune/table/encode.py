"""A table as a matrix, read as its schema says. Nothing is guessed again."""

from dataclasses import replace

import numpy as np

from svrtune._utils.arrays import Bools, Floats, Matrix, compact, is_sparse
from svrtune._utils.errors import InputError, listing
from svrtune.table import values
from svrtune.table.labels import is_plain_gap
from svrtune.table.schema import (
    YES_NO,
    Calendar,
    Category,
    NumberFormat,
    Remarks,
    Schema,
    side_by_side,
)
from svrtune.table.table import Conventions, Table

_DENSE_CELLS, _DENSE_LEVELS = 2**23, 100  # above both, a category's columns are sparse


def _without_margins(table: Table) -> Table:
    filled = [j for j in range(len(table.names)) if not table.column(j).numbers.gaps.all()]
    return table.select(range(filled[0], filled[-1] + 1)) if filled else table


def columns_in(table: Table, schema: Schema) -> Table:
    """The schema's used columns of a file's table: by name or, failing a header, by position."""
    wanted = [str(schema.names[j]) for j in schema.used]
    if is_sparse(table.matrix):  # a LIBSVM file, whose columns are numbered
        same_kind = schema.origin[:1] == table.names[:1]
        indices = wanted if same_kind else [str(j + 1) for j in schema.used]
        return replace(table, names=wanted, matrix=compact(table.padded(indices)))
    if schema.named and not table.named:
        raise InputError(
            f"{table.source} has no header; the model needs the columns {listing(wanted)}"
        )
    if schema.named:
        return table.select(table.find(wanted))
    for trim in (False, True):
        part = _without_margins(table) if trim else table
        for layout in (schema.origin, schema.names):
            if len(layout) == len(part.names):
                place = {name: j for j, name in enumerate(layout)}
                return part.select([place[name] for name in wanted])
    whole = f", or all {len(schema.origin)} of the training file" if schema.origin else ""
    raise InputError(
        f"{table.source} has {len(table.names)} columns, but the model's have no names, so it "
        f"needs its {len(schema.names)} input columns in order{whole}"
    )


def number_column(table: Table, j: int, schema: Schema, k: int) -> Floats:
    """Column j, read as the schema's number k."""
    format, found = schema.formats.get(k) or NumberFormat(), table.column(j).numbers
    if found.doubtful is not None and "," in table.proven_marks[0]:
        # What a file without decimal commas taught says nothing about a file with them.
        taught = any(each.mark == "," for each in schema.formats.values())
        format = format if taught else replace(format, mark=None)
    numbers = values.numbers(table, j, format)
    if found.unit == YES_NO and schema.fill[k] not in (0, 0.5, 1):  # a 0/1 column's median
        raise table.error(j, ~found.gaps, "is not a number", values.NAME_THE_GAPS)
    return numbers


def without_named_codes(X: Matrix, conventions: Conventions) -> Matrix:
    named = conventions.gap_codes
    return np.where(np.isin(X, named), np.nan, X) if named and not is_sparse(X) else X


def _numbers(table: Table, schema: Schema, places: list[int], remarks: Remarks) -> Matrix:
    if table.matrix is not None:
        X = table.matrix if len(places) == len(table.names) else table.matrix[:, places]
        if not is_sparse(X) and np.isinf(X).any():
            values.numbers(table, places[int(np.isinf(X).any(axis=0).argmax())])  # names the cell
        return X
    table.parse()
    X = np.empty((len(places), len(table)))
    for k, j in enumerate(places):
        X[k] = number_column(table, j, schema, k)
        if (limits := table.column(j).numbers.limits) is not None:
            remarks.limits[str(table.names[j])] += int(np.count_nonzero(limits))
    return X.T


def _one_hot(
    table: Table, j: int, category: Category, name: str, remarks: Remarks
) -> tuple[Matrix, Bools]:
    """Also which rows have a gap."""
    cells, index = table.column(j).spellings()
    spellings = cells.to_pylist()
    levels = [category.level(spelling) for spelling in spellings]
    codes = np.array(levels, np.intp)[index]
    gaps = np.array(
        [
            is_plain_gap(s) if k < 0 else not category.levels[k]
            for s, k in zip(spellings, levels, strict=True)
        ]
    )[index]
    remarks.unfamiliar[category.place] = np.flatnonzero((codes < 0) & ~gaps)
    remarks.new_labels[name] += len(remarks.unfamiliar[category.place])
    rows, shape = np.flatnonzero(codes >= 0), (len(codes), len(category.levels))
    if shape[0] * shape[1] > _DENSE_CELLS and shape[1] > _DENSE_LEVELS:
        from scipy.sparse import csr_array

        return csr_array((np.ones(len(rows)), (rows, codes[rows])), shape), gaps
    return (codes[:, None] == np.arange(shape[1])).astype(float), gaps


def _limit_mark(table: Table, j: int, side: int) -> Floats:
    limits = None if table.columns is None else table.column(j).numbers.limits
    return np.zeros((len(table), 1)) if limits is None else 1.0 * (limits == side)[:, None]


def encode(table: Table, schema: Schema, remarks: Remarks | None = None) -> Matrix:
    """`table` has the schema's used columns, in order."""
    table, remarks = table.with_gaps(schema.gaps), remarks or Remarks()
    at = {place: j for j, place in enumerate(schema.used)}
    X = _numbers(table, schema, [at[place] for place in schema.numbers], remarks)
    X = without_named_codes(X, table.conventions)
    remarks.empty_rows = np.full(len(table), not len(schema.numbers))
    parts = [schema.filled(X, remarks)]
    others: list[Category | Calendar] = [*schema.categories, *schema.calendars]
    for other in others:
        j, name = at[other.place], str(schema.names[other.place])
        if isinstance(other, Category):
            part, gaps = _one_hot(table, j, other, name, remarks)
        else:
            days = values.days(table, j, other.format)
            part, gaps = other.encode(days), np.isnan(days)
        parts.append(part)
        remarks.gaps[name] += int(gaps.sum())
        remarks.empty_rows &= gaps
    parts += [_limit_mark(table, at[schema.numbers[k]], side) for k, side in schema.limits]
    return side_by_side(parts)
