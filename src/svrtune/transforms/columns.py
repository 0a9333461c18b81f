"""The transforms that a table's columns could be given. None of them looks at the target."""

from dataclasses import replace

import numpy as np

from svrtune._utils.arrays import Bools, Floats, Matrix, dense, is_sparse
from svrtune.transforms.moments import column_moments, sane_range
from svrtune.transforms.steps import (
    FeatureTransform,
    MixColumns,
    NormaliseRows,
    ScaleColumns,
    SlidingFilter,
    Step,
)

LEAST_CHANNELS = 8  # columns, for them to be a spectrum
_ALIKE = 1.2, 20  # ratios of deviations: closer is no different, and wider suggests other units
_LEAST_LEVELS, _LEAST_VARIATION, _SKEW = 5, 0.15, 0.5  # with less, a logarithm changes little
_KNEE = 0.15  # of the median, so that all but the smallest values get the logarithm
_JUDGED_ROWS, _COMPONENT_ROWS = 2000, 400
_WILD = 30  # deviations; a typing error must not become a component
_STRONG, _STRONG_SHARE = 8, 0.8  # components pay only if the first few hold most of the variance
_COMPONENTS = 20  # the most that are kept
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
    return replace(plain, factor=np.where(binary_columns(X) & (plain.factor > 0), 2, plain.factor))


def shared_scale(plain: ScaleColumns) -> ScaleColumns:
    live = plain.factor > 0
    typical = np.sqrt(np.mean(plain.factor[live] ** -2.0)) if live.any() else 1.0
    return replace(plain, factor=live / typical)


def could_share_a_scale(plain: ScaleColumns) -> bool:
    """Many columns whose deviations differ, but not as wildly as different units would."""
    live = plain.factor[plain.factor > 0]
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


def _skewed_columns(X: Floats, candidates: Bools) -> list[int]:
    possible = np.flatnonzero((X.min(axis=0) >= 0) & ~binary_columns(X) & candidates)
    return [int(j) for j in possible if is_skewed(X[X[:, j] <= sane_range(X[:, j])[1], j])]


def capped(transform: FeatureTransform, X: Matrix) -> FeatureTransform:
    """With each long-tailed column held to its largest value in X.

    New rows often land far beyond such a column's last few training rows, where a curve that bends
    to meet those would run away. A logarithm's share of the column goes on, as it grows slowly.
    """
    if is_sparse(X) or not transform.only_scales:  # mixed ones must keep their proportions
        return transform
    skewed = _skewed_columns(X[:: 1 + len(X) // _JUDGED_ROWS], transform.scaling.factor != 0)
    if not skewed:
        return transform
    cap = np.full(X.shape[1], np.inf)
    cap[skewed] = X[:, skewed].max(axis=0)
    return transform.with_scaling(replace(transform.scaling, cap=cap))


def logged(X: Matrix, weight: Floats, plain: ScaleColumns) -> ScaleColumns | None:
    """`plain` with its skewed positive columns on a log-like scale, if there are any."""
    if is_sparse(X) or not (skewed := _skewed_columns(X, plain.factor > 0)):
        return None
    knee, bend, factor = np.ones(X.shape[1]), np.zeros(X.shape[1]), plain.factor.copy()
    knee[skewed] = [_KNEE * np.median(X[X[:, j] > 0, j]) for j in skewed]
    bend[skewed] = _inverse(column_moments(np.arcsinh(X[:, skewed] / knee[skewed]), weight)[2])
    factor[skewed] = 0
    return ScaleColumns(plain.centre, factor, bend, knee)


def blended(plain: ScaleColumns, log: ScaleColumns, share: Floats) -> ScaleColumns:
    """Each column `share` of the way from its plain form to its logarithm."""
    assert log.bend is not None
    factor = plain.factor + share * (log.factor - plain.factor)
    return replace(log, factor=factor, bend=share * log.bend)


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


def column_shares(transform: FeatureTransform, X: Matrix, weight: Floats) -> Floats:
    """How far a typical change in each column moves a row, as the solver sees it. Sums to 1."""
    if transform.only_scales:
        reach = column_moments(transform(X), weight)[2]
    else:
        _, mean, deviation = column_moments(X, weight)
        origin, reach = transform(mean[None, :]), np.zeros(len(mean))
        for first in range(0, len(mean), 256):
            steps = np.eye(min(256, len(mean) - first), len(mean), first) * deviation
            reach[first : first + 256] = np.linalg.norm(transform(mean + steps) - origin, axis=1)
    return reach / (reach.sum() or 1)
