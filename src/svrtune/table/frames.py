"""Python's containers of columns as a `Table`."""

import datetime
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from svrtune._utils.errors import InputError
from svrtune.table.column import Column
from svrtune.table.table import Conventions, Table
from svrtune.table.text import cells_of, whole

_TIMES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)


def _storable(series: Any) -> Any:
    """pandas' own column types, in forms that pyarrow takes for what they mean."""
    kind = str(series.dtype)
    if kind.startswith("period"):
        return series.dt.to_timestamp()
    if kind == "category" and series.cat.categories.dtype.kind == "O":
        return series.astype(object).map(str, na_action="ignore").astype("category")
    return series.sparse.to_dense() if kind.startswith("Sparse") else series


def _of_frame(frame: Any, source: str) -> Table:
    """A pandas or Polars DataFrame, or a pyarrow table."""
    if 0 in frame.shape:
        raise InputError(f"{source} has no rows or no columns: its shape is {frame.shape}")
    if hasattr(frame, "to_arrow") or isinstance(frame, pa.Table | pa.RecordBatch):
        frame = frame.to_arrow() if hasattr(frame, "to_arrow") else frame
        names, cells = frame.column_names, map(whole, frame.columns)
    elif all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in frame.dtypes):
        return Table(list(frame.columns), matrix=frame.to_numpy(np.float64), source=source)
    else:
        names, cells = list(frame.columns), (cells_of(_storable(s)) for _, s in frame.items())  # type: ignore[assignment]
    return Table(names, list(map(Column, names, cells, strict=True)), source=source)


def _has_named_rows(values: Any) -> bool:
    if isinstance(values, np.ndarray):
        return values.dtype.names is not None
    return isinstance(values, list | tuple) and len(values) > 0 and isinstance(values[0], Mapping)


def _mixed_array(values: Any) -> Any:
    """The values as an array, if they hold text, dates or durations. Otherwise None."""
    if isinstance(values, list | tuple):
        values = np.array(values, dtype=object)
    if not isinstance(values, np.ndarray) or np.ma.isMaskedArray(values):
        return None
    if values.dtype.kind == "O":
        kinds = set(map(type, values.ravel()))
        return values if any(issubclass(kind, (str, *_TIMES)) for kind in kinds) else None
    return values if values.dtype.kind in "UTMm" else None


def as_frame(values: Any) -> Any:
    """Dictionaries and records as a DataFrame. Anything else stays as it is."""
    if isinstance(values, dict) and not hasattr(values, "toarray"):
        values = values if any(map(np.ndim, values.values())) else [values]
    elif not _has_named_rows(values):
        return values
    import pandas as pd

    return pd.DataFrame(values)


def as_table(values: Any, conventions: Conventions, source: str = "X") -> Table | None:
    """None for plain numbers without names. Only X must have two dimensions."""
    if isinstance(values, Table):
        return values
    if type(values) is np.ndarray and values.dtype.kind in "fiub":
        return None
    values = as_frame(values)
    if hasattr(values, "to_frame") and source != "X":
        values = values.to_frame(name=source if values.name in (None, "") else values.name)
    if hasattr(values, "columns"):
        table = _of_frame(values, source)
    elif (array := _mixed_array(values)) is not None and array.ndim in (
        (2,) if source == "X" else (1, 2)
    ):
        import pandas as pd

        frame = pd.DataFrame(array)
        stem = "" if source == "X" else source
        names = [source] if array.ndim == 1 else [f"{stem}{j + 1}" for j in range(frame.shape[1])]
        table = replace(_of_frame(frame.set_axis(names, axis=1), source), named=False)
    else:
        return None
    return replace(table, conventions=conventions).with_gaps(conventions.gaps)
