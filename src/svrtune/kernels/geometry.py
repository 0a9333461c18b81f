"""How far apart rows are, and how noisy the target is between neighbours."""

import math
from dataclasses import dataclass

import numpy as np

from svrtune._utils.arrays import Floats
from svrtune.kernels.points import Points, distances
from svrtune.kernels.table import Kernel

_PROBES, _NEIGHBOURS = 100, 1000  # rows from which distances are estimated
_K = 3  # neighbours whose mean shows the noise
# Norms and errors are clipped at these multiples, so that one mistyped value cannot dominate.
_WILD_NORM, _WILD_ERROR = 100, 3


@dataclass(frozen=True)
class Geometry:
    typical: float  # median distance between different rows, as the kernel measures it
    nearest: float  # median distance to the nearest different row
    noise: float  # deviation of y about the mean of its neighbours
    norm: float  # mean squared length of a row


def geometry(kernel: Kernel, points: Points, y: Floats, spread: float) -> Geometry:
    n = len(points)
    probes, others = (
        np.unique(np.linspace(0, n - 1, size).astype(np.intp)) for size in (_PROBES, _NEIGHBOURS)
    )
    A, B = points[probes], points[others]
    d2 = distances(kernel, A, B)
    coarse = d2[:, :: max(1, len(others) // 100)]
    apart = coarse[coarse > 0] if coarse.any() else d2[d2 > 0]
    norm = float(np.mean(np.minimum(A.norms, _WILD_NORM * np.median(A.norms) or np.inf))) or 1.0
    if len(apart) == 0:
        return Geometry(1.0, 1.0, spread, norm)
    nearest = float(np.median(np.where(d2 > 0, d2, np.inf).min(axis=1)))
    k = min(_K, len(others) - 1)
    d2[probes[:, None] == others] = np.inf
    neighbours = others[np.argpartition(d2, k - 1, axis=1)[:, :k]]
    errors = np.minimum(np.abs(y[probes] - y[neighbours].mean(axis=1)), _WILD_ERROR * spread)
    noise = math.sqrt(np.mean(errors**2) * k / (k + 1))
    return Geometry(float(np.median(apart)), nearest, min(noise, spread), norm)
