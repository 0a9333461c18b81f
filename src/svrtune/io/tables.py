"""Numeric CSV files."""

from pathlib import Path

import numpy as np
import pandas as pd

from svrtune.errors import InputError, listing


def read_cells(path: Path) -> pd.DataFrame:
    try:
        return pd.read_csv(path, dtype=str, keep_default_na=False)
    except ValueError as error:
        raise InputError(f"{path} is not a CSV table: {error}") from error


def numbers(cells: pd.DataFrame, names: list[str], path: Path) -> pd.DataFrame:
    if missing := [name for name in names if name not in cells]:
        raise InputError(f"{path} has no column {listing(missing)}; it has {listing(cells)}")
    values = cells[names].apply(pd.to_numeric, errors="coerce").astype(float)
    for row, column in np.argwhere(~np.isfinite(values.to_numpy()))[:1]:
        cell = cells[names[column]].iloc[row]
        raise InputError(
            f"{path}, column {names[column]!r}, row {row + 2}: {cell!r} is not a number"
        )
    return values


def read_training(path: Path, target: str | None) -> tuple[pd.DataFrame, "pd.Series[float]"]:
    cells = read_cells(path)
    if target is None:
        raise InputError(f"name the column to predict with --target: {listing(cells)}")
    y = numbers(cells, [target], path)[target]
    return numbers(cells, [name for name in cells if name != target], path), y
