"""A model's derivatives by the user's own columns."""

import numpy as np

from svrtune._utils.arrays import Bools, Floats, Matrix, dense
from svrtune.model.fitted import TargetModel
from svrtune.model.predictor import Predictor, Term
from svrtune.table.schema import Schema
from svrtune.transforms.steps import (
    FeatureTransform,
    MixColumns,
    OnSome,
    ScaleColumns,
    SlidingFilter,
)

_NUDGE = 1e-6  # of a column's range: beyond the rounding of the support vectors, and little else
_CHUNK_CELLS = 2**22


def _on_both_sides(fitted: TargetModel, X: Matrix, numbers: int) -> Floats:
    """The mean of the slopes just above and below, by each of the first `numbers` columns.

    Rough kernels and warps have corners at the training values, which is where users often ask.
    """
    known, found = fitted.known, np.empty((X.shape[0], numbers))
    nudge = _NUDGE * (dense(known.max(axis=0)).ravel() - dense(known.min(axis=0)).ravel())
    nudge[numbers:], step = 0, 1 + _CHUNK_CELLS // X.shape[1]
    for rows in (slice(first, first + step) for first in range(0, len(found), step)):
        above, below = (fitted.predictor.gradient(dense(X[rows]) + d) for d in (nudge, -nudge))
        found[rows] = (above + below)[:, :numbers] / 2
    return found


def gradient(fitted: TargetModel, schema: Schema, X: Matrix, gaps: Bools | None) -> Floats:
    """A column for each of the user's: 0 for numbers that are left out, and NaN for text and dates.

    It is also NaN in the `gaps`, which has a column for each of the schema's numbers.
    """
    slopes = _on_both_sides(fitted, X, len(schema.numbers))
    found = np.zeros((X.shape[0], len(schema.names)))
    found[:, [*schema.not_numbers, *schema.used]] = np.nan
    found[:, schema.numbers] = slopes if gaps is None else np.where(gaps, np.nan, slopes)
    return found


def _is_affine(transform: FeatureTransform) -> bool:
    return all(
        _is_affine(step.transform)
        if isinstance(step, OnSome)
        else isinstance(step, MixColumns | SlidingFilter)
        or (isinstance(step, ScaleColumns) and step.bend is None)
        for step in transform.steps
    )


def why_no_line(predictor: Predictor, schema: Schema) -> str | None:
    """What keeps the model from being a weighted sum of the user's columns, if anything."""
    for term in predictor.terms:
        if not term.expansion.kernel.is_linear:
            return f"its kernel is {term.expansion.kernel.name!r}, and not 'linear'"
        if term.target.lift is not None or not _is_affine(term.transform):
            return "it is linear only after a transform; fit with search='nested' for a plain line"
    return None if schema.only_numbers else "it has text or date columns"


def _line_of(term: Term, width: int) -> Floats:
    """The slope along each encoded column, and then the value at zero."""
    zero, f = np.zeros((1, width)), term.expansion
    slopes = term.transform.pull_back(zero, term.target.spread * f.slopes[None])
    return np.append(slopes, term.target.inverse(f(dense(term.transform(zero)))))


def line(predictor: Predictor, schema: Schema) -> tuple[Floats, float]:
    """The weight of each of the user's columns and the intercept, for rows without gaps."""
    width, coef = len(schema.sources), np.zeros(len(schema.names))
    found = np.sum([term.share * _line_of(term, width) for term in predictor.terms], axis=0)
    coef[schema.numbers] = found[: len(schema.numbers)]
    return coef, float(found[-1])
