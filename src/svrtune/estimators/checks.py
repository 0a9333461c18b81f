"""Checks of parameters and arrays, at the edge. Errors name the argument, value and place."""

import contextlib
import math
import numbers
import warnings
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.validation import check_array, column_or_1d

from svrtune._utils.arrays import Array, Floats, Matrix, is_sparse
from svrtune._utils.errors import InputError, listing


def number(name: str, value: Any, low: float = -math.inf, strict: bool = False) -> float:
    real = isinstance(value, numbers.Real) and math.isfinite(value)
    if not real or value < low or (strict and value == low):
        limit = "" if low == -math.inf else f" {'above' if strict else 'of at least'} {low:g}"
        raise InputError(f"{name} must be a finite number{limit}; got {value!r}")
    return float(value)


def whole(name: str, value: Any, low: int) -> int:
    if not isinstance(value, numbers.Integral) or int(value) < low:
        raise InputError(f"{name} must be a whole number of at least {low}; got {value!r}")
    return int(value)


def optional_whole(name: str, value: Any, low: int) -> int | None:
    return None if value is None else whole(name, value, low)


def choice(name: str, value: Any, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise InputError(f"{name} must be one of {listing(options, 20)}; got {value!r}")
    return value


def flag(name: str, value: Any) -> bool:
    if value not in (True, False):
        raise InputError(f"{name} must be True or False; got {value!r}")
    return bool(value)


@contextlib.contextmanager
def all_or_nothing(estimator: object) -> Iterator[None]:
    """If a fit fails or is interrupted, the estimator is left as it was."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        vars(estimator).clear()
        vars(estimator).update(before)
        raise


def frozen(values: Any, copy: bool = True) -> Any:
    """A copy for a public attribute, read-only since writing to it would change nothing."""
    values = values.copy() if copy else values
    (values.data if is_sparse(values) else values).flags.writeable = False
    return values


def column_labels(X: Any) -> list[Any] | None:
    return (
        list(X.schema.names if hasattr(X, "to_pydict") else X.columns)
        if hasattr(X, "columns")
        else None
    )


def _place(row: int, column: int | None, labels: Sequence[Any] | None) -> str:
    label = column if labels is None or column is None else labels[column]
    return f"row {row}" + ("" if column is None else f", column {label!r}")


def _first(mask: Array) -> tuple[int, int | None]:
    where = np.argwhere(mask)[0]
    return int(where[0]), int(where[1]) if len(where) > 1 else None


def refuse_masked(name: str, values: Any) -> None:
    if np.ma.is_masked(values):
        place = _place(*_first(np.ma.getmaskarray(values)), None)
        raise InputError(f"{name} has a masked value at {place}; fill it or leave the row out")


def require_finite(
    name: str, values: Matrix, labels: Sequence[Any] | None = None, allow_nan: bool = False
) -> None:
    cells = values.data if is_sparse(values) else values
    if np.isfinite(cells).all():
        return
    bad = np.isinf(cells) if allow_nan else ~np.isfinite(cells)
    if bad.any():
        row, column = _first(bad)
        if is_sparse(values):
            row, column = int(values.tocoo().row[row]), int(values.indices[row])
        what = "NaN" if np.isnan(cells[bad][0]) else "infinity"
        raise InputError(f"{name} contains {what} at {_place(row, column, labels)}")


def _is_plain(values: Any, dimensions: int, types: Sequence[type]) -> bool:
    """Whether scikit-learn's check, which takes as long as a small fit, would change nothing."""
    known = type(values) is np.ndarray or is_sparse(values)
    return bool(known and values.dtype in types and values.ndim == dimensions and values.size)


def matrix(X: Any, allow_nan: bool = False, keep_single: bool = False) -> Matrix:
    """X as a float64 array or a canonical CSR array. The caller's arrays are never written to.

    With `keep_single`, dense float32 stays so.
    """
    labels, dense_single = None, keep_single and not is_sparse(X)
    types = [np.float64, np.float32] if dense_single else [np.float64]
    if is_sparse(X):
        from scipy.sparse import csr_array

        if not (X := csr_array(X)).has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
    if not _is_plain(X, 2, types):
        refuse_masked("X", X)
        labels = column_labels(X)
        X = check_array(X, accept_sparse="csr", dtype=types, ensure_all_finite=False)
    require_finite("X", X, labels, allow_nan and not is_sparse(X))
    return X


def target(y: Any, rows: int, owner: str, several: bool = False) -> Floats:
    """y as a float64 vector, or with `several` also a matrix, in which NaN is allowed."""
    if y is None:
        raise InputError(f"{owner} requires y to be passed, but the target y is None")
    values = y
    if not _is_plain(y, 1, [np.float64]):
        refuse_masked("y", y)
        values = check_array(
            y, ensure_2d=False, dtype=np.float64, ensure_all_finite=False, input_name="y"
        )
        values = values if several else column_or_1d(values, warn=True)
    if len(values) != rows:
        raise InputError(f"X and y have inconsistent numbers of samples: {rows} and {len(values)}")
    require_finite("y", values, column_labels(y), allow_nan=several)
    return np.asarray(values)


def weights(sample_weight: Any, rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(rows)
    refuse_masked("sample_weight", sample_weight)
    try:
        weight = np.array(np.asarray(sample_weight), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"sample_weight must be numbers: {error}") from error
    weight = np.full(rows, weight) if weight.ndim == 0 else weight
    if weight.shape != (rows,):
        raise InputError(f"sample_weight must have shape ({rows},); got {weight.shape}")
    require_finite("sample_weight", weight)
    if (weight < 0).any():
        raise InputError(f"sample_weight is negative at row {int(np.argmax(weight < 0))}")
    if not weight.any():
        raise InputError("sample_weight is zero for every row; at least one must be above zero")
    return weight


@dataclass(frozen=True)
class Columns:
    """The columns that an estimator was fitted on. Its messages begin as scikit-learn's do.

    `validate_data` needs the training X, which a loaded model lacks, ignores names that are not
    text, and takes longer than a single row's prediction.
    """

    owner: str
    labels: list[Any] | None
    count: int  # 0 for rows that are no table, such as a list of strings

    @property
    def _textual(self) -> bool:
        return self.labels is not None and all(isinstance(label, str) for label in self.labels)

    def publish(self, estimator: object) -> None:
        for name in ("n_features_in_", "feature_names_in_"):
            vars(estimator).pop(name, None)
        if self.count:
            vars(estimator)["n_features_in_"] = self.count
        if self._textual:
            vars(estimator)["feature_names_in_"] = np.array(self.labels, dtype=object)

    def check_names(self, labels: list[Any] | None) -> None:
        """Refuse other or reordered columns, whatever the type of their names."""
        if labels is None and self._textual:
            warnings.warn(
                f"X does not have valid feature names, but {self.owner} was fitted with feature "
                f"names",
                stacklevel=4,
            )
        if labels is None or self.labels is None or labels == self.labels:
            return
        message = "The feature names should match those that were passed during fit.\n"
        for heading, names in (
            ("unseen at fit time", set(labels) - set(self.labels)),
            ("seen at fit time, yet now missing", set(self.labels) - set(labels)),
        ):
            if names:
                message += f"Feature names {heading}:\n" + "".join(
                    f"- {name}\n" for name in sorted(map(str, names))[:5]
                )
        if set(labels) == set(self.labels):
            message += "Feature names must be in the same order as they were in fit.\n"
        raise InputError(message)

    def check_width(self, width: int) -> None:
        if width != self.count:
            raise InputError(
                f"X has {width} features, but {self.owner} is expecting {self.count} features "
                f"as input."
            )
