"""The transforms that a table's columns could be given. None of them looks at the target."""

from dataclasses import replace

import numpy as np

from svrtune._utils.arrays import Bools, Floats, Ints, Matrix, dense, is_sparse
from svrtune.transforms.moments import column_moments
from svrtune.transforms.steps import (
    FeatureTransform,
    MixColumns,
    NormaliseRows,
    OnSome,
    ScaleColumns,
    SlidingFilter,
    Step,
)

LEAST_CHANNELS = 8  # columns, for them to be a spectrum
BIT_FACTOR = 2  # gives an even split of 0 and 1 a deviation of 1
_ALIKE = 1.2, 20  # ratios of deviations: closer is no different, and wider suggests other units
_LEAST_LEVELS, _LEAST_VARIATION, _SKEW = 5, 0.15, 0.5  # with less, a logarithm changes little
_COMPONENT_ROWS = 400
_WILD = 30  # deviations; a typing error must not become a component
_STRONG, _STRONG_SHARE = 8, 0.8  # components pay only if the first few hold most of the variance
_COMPONENTS = 20  # the most that are kept
_BESIDE = 0.02  # the variance of a column beside a spectrum, over the whole spectrum's
_WINDOWS = 5, 21  # the least and the most channels that a derivative is smoothed over


def _inverse(deviation: Floats) -> Floats:
    return np.divide(1, deviation, out=np.zeros_like(deviation), where=deviation > 0)


def binary_columns(X: Matrix) -> Bools:
    return np.asarray((X != 0).sum(axis=0) == (X == 1).sum(axis=0))


def constant_columns(X: Matrix) -> Bools:
    return np.asarray(dense(X.max(axis=0)).ravel() == dense(X.min(axis=0)).ravel())


def as_given(columns: int) -> ScaleColumns:
    return ScaleColumns(np.zeros(columns), np.ones(columns))


def standardised(X: Matrix, weight: Floats) -> ScaleColumns:
    """Every column to deviation 1. Constant columns are ignored from then on."""
    median, mean, deviation = column_moments(X, weight)
    # Mostly empty columns are not centred, so that sparse input stays sparse.
    return ScaleColumns(np.where(median == 0, 0, mean), _inverse(deviation))


def with_even_bits(plain: ScaleColumns, X: Matrix) -> ScaleColumns:
    """A 0/1 column scaled as if it were an even split, however rare its ones are."""
    return replace(
        plain, factor=np.where(binary_columns(X) & (plain.factor > 0), BIT_FACTOR, plain.factor)
    )


def shared_scale(plain: ScaleColumns) -> ScaleColumns:
    live = plain.factor > 0
    typical = np.sqrt(np.mean(plain.factor[live] ** -2.0)) if live.any() else 1.0
    return replace(plain, factor=live / typical)


def could_share_a_scale(plain: ScaleColumns, X: Matrix) -> bool:
    """Many columns whose deviations differ, but not as wildly as different units would."""
    live = plain.factor[(plain.factor > 0) & ~binary_columns(X)]
    if len(live) < LEAST_CHANNELS:
        return False
    low, high = np.quantile(live, [0.1, 0.9])
    return bool(_ALIKE[0] * low < high < _ALIKE[1] * low)


def is_skewed(values: Floats) -> bool:
    """Not negative, with a long right tail that a logarithm would change."""
    if values.min() < 0 or len(np.unique(values)) < _LEAST_LEVELS:
        return False
    values = values / (values.max() or 1)
    deviation, centred = values.std(), values - values.mean()
    varied = deviation > _LEAST_VARIATION * values.mean()
    return bool(varied and np.mean(centred**2 * centred) > _SKEW * deviation**3)


def decorrelated(X: Matrix, base: FeatureTransform) -> FeatureTransform | None:
    """`base` turned to its principal components, the weak ones raised halfway to the strong.

    Only for columns that nearly repeat each other: what tells rows apart is then easily lost
    beside the one thing that all the columns measure.
    """
    if is_sparse(X):
        return None
    Z = dense(base(X[:: max(1, len(X) // _COMPONENT_ROWS)]))
    Z = np.clip(Z - np.median(Z, axis=0), -_WILD, _WILD)
    Z -= Z.mean(axis=0)
    live, wide = int(Z.any(axis=0).sum()), Z.shape[1] > len(Z)
    if live < 4:
        return None
    variances, vectors = np.linalg.eigh(Z @ Z.T if wide else Z.T @ Z)
    variances, vectors = variances[::-1], vectors[:, ::-1]
    if variances[: min(live // 3, len(Z) // 8, _STRONG)].sum() < _STRONG_SHARE * variances.sum():
        return None
    kept = min(_COMPONENTS, int((variances > 1e-10 * variances[0]).sum()))
    variances, vectors = variances[:kept], vectors[:, :kept]
    axes = Z.T @ vectors / np.sqrt(variances) if wide else vectors
    sizes = np.sqrt(variances / variances[0])
    gains = np.sqrt(len(Z) * kept / (variances[0] * sizes.sum()) / sizes)
    return FeatureTransform([*base.steps, MixColumns(axes * gains)])


def spectral(X: Matrix, weight: Floats, normalise: bool, derivative: int) -> FeatureTransform:
    """Normalised rows, a Savitzky-Golay derivative or both, on one shared scale."""
    from scipy.signal import savgol_coeffs

    steps: list[Step] = [NormaliseRows()] if normalise else []
    if derivative:
        window = min(max(_WINDOWS[0], X.shape[1] // 25 | 1), _WINDOWS[1])
        steps.append(SlidingFilter(savgol_coeffs(window, 2, deriv=derivative, use="dot")))
    return FeatureTransform(
        [*steps, shared_scale(standardised(FeatureTransform(steps)(X), weight))]
    )


def beside_the_rest(
    transform: FeatureTransform, spectrum: Ints, X: Matrix, plain: ScaleColumns
) -> FeatureTransform:
    """`transform` on the spectrum's columns, and `plain` on any others."""
    if np.array_equal(spectrum, np.arange(X.shape[1])):
        return transform
    Z, others = transform(dense(X[:, spectrum])), np.delete(np.arange(X.shape[1]), spectrum)
    size = np.sqrt(_BESIDE * (column_moments(Z, np.ones(len(Z)))[2] ** 2).sum())
    kept = as_given(Z.shape[1])
    centre, factor = (
        np.append(kept.centre, plain.centre[others]),
        np.append(kept.factor, size * plain.factor[others]),
    )
    return FeatureTransform([OnSome(spectrum, transform), ScaleColumns(centre, factor)])
