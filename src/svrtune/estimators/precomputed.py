"""A precomputed kernel as a transform of its matrix, followed by the linear kernel.

Let K, with its row and column means taken out, be U·L·Uᵀ. A row k of kernel values becomes
(k - mean)·U·L^(-1/2). The dot products of such rows are the kernel's values, apart from the means,
which an SVR's intercept absorbs. No target is used, so one factor serves every fold.
"""

from typing import Any

import numpy as np

from svrtune._utils.arrays import Floats, Matrix, dense
from svrtune._utils.errors import InputError
from svrtune.estimators import checks
from svrtune.transforms.steps import FeatureTransform, MixColumns, ScaleColumns

MOST_ROWS = 5000  # a fit then takes most of a minute, with 2 GB of memory
_ASYMMETRY = 1e-4  # of the largest value: more than rounding to float32 or to a few digits leaves
_NEGATIVE = 1e-3  # the share of the eigenvalues' sizes that such rounding may turn negative


def kernel_matrix(X: Any) -> Floats:
    """X as a square, symmetric matrix of finite numbers."""
    K = checks.matrix(X)
    if K.shape[0] != K.shape[1]:
        raise InputError(
            "kernel='precomputed' needs a square matrix of the kernel's values between the "
            f"training rows; got shape {K.shape}"
        )
    if K.shape[0] > MOST_ROWS:
        raise InputError(
            f"kernel='precomputed' takes at most {MOST_ROWS:,} rows in SVRCV; got {K.shape[0]:,}. "
            "svrtune.SVR has no such limit, and works in GridSearchCV"
        )
    K = dense(K)
    i, j = np.unravel_index(np.abs(K - K.T).argmax(), K.shape)
    if abs(K[i, j] - K[j, i]) > _ASYMMETRY * np.abs(K).max():
        raise InputError(
            f"kernel='precomputed' needs a symmetric matrix, but X[{i}, {j}] is {K[i, j]:.6g} "
            f"and X[{j}, {i}] is {K[j, i]:.6g}"
        )
    return K


def against_training_rows(X: Any, rows: int) -> Matrix:
    """The kernel's values for new rows. Columns go by position."""
    K = checks.matrix(X)
    if K.shape[1] != rows:
        raise InputError(
            f"X has {K.shape[1]} features, but SVRCV is expecting {rows} features as input: with "
            "kernel='precomputed', one for each training row"
        )
    return K


def factored(K: Floats) -> tuple[FeatureTransform, list[str]]:
    """The transform, and a warning if negative eigenvalues had to be left out."""
    n, means = len(K), K.mean(axis=0)
    centred = K - means
    centred -= centred.mean(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh((centred + centred.T) / 2)
    values[np.abs(values) <= n * np.finfo(float).eps * np.abs(K).max()] = 0
    negative = -values[values < 0].sum() / (np.abs(values).sum() or 1)
    if negative > 0.5:
        raise InputError(
            "kernel='precomputed' needs similarities, but the eigenvalues of X are mostly "
            "negative, as those of distances are. Turn a distance D into a kernel, such as exp(-D)"
        )
    kept = values > 0
    # A kernel that tells no rows apart still needs a column.
    mix = vectors[:, kept] / np.sqrt(values[kept]) if kept.any() else np.zeros((n, 1))
    mix -= mix.mean(axis=0)  # takes out each row's own mean
    warning = (
        f"The kernel matrix is not positive semidefinite. Its negative eigenvalues, {negative:.1%} "
        "of all by size, are left out, so the model differs from LIBSVM's."
    )
    transform = FeatureTransform([ScaleColumns(means, np.ones(n)), MixColumns(mix)])
    return transform, [warning] if negative > _NEGATIVE else []
