"""Ranges and a starting point for C, ε and gamma, taken from the data in any units."""

import math
from dataclasses import dataclass

import numpy as np

from svrtune.cv.candidates import Candidate, PreparedData
from svrtune.cv.rows import UniqueRows
from svrtune.kernels.table import DISTANCE_KERNELS, Kernel
from svrtune.search.settings import Given


@dataclass(frozen=True)
class Axis:
    """One parameter's range, on a log scale, with the rule of thumb's value inside it."""

    low: float
    high: float
    start: float
    listed: tuple[float, ...] | None = None  # the user's own values

    @property
    def fixed(self) -> bool:
        return self.listed is not None and len(self.listed) == 1

    @property
    def extent(self) -> float:
        return math.log(self.high / self.low) if self.high > self.low else 0.0

    def clip(self, value: float) -> float:
        return min(max(value, self.low), self.high)

    def grid(self, size: int) -> list[float]:
        if self.extent == 0 or size == 1:
            return [self.start]
        return [float(value) for value in np.geomspace(self.low, self.high, size)]

    def around(self, centre: float, step: float, size: int) -> list[float]:
        """`size` points `step` apart in the logarithm, slid if need be to stay in the range."""
        if self.extent == 0:
            return [self.start]
        half = min(step * (size - 1) / 2, self.extent / 2)
        middle = min(max(math.log(centre), math.log(self.low) + half), math.log(self.high) - half)
        return [self.clip(math.exp(middle + t)) for t in np.linspace(-half, half, size)]


@dataclass(frozen=True)
class Space:
    start: Candidate
    axes: dict[str, Axis]


def _axis(low: float, high: float, start: float, given: Given) -> Axis:
    if given is None:
        return Axis(low, high, min(max(start, low), high))
    if len(given) == 1:
        return Axis(given[0], given[0], given[0], given)
    high = max(given)
    low = min(given) or min(low, high / 100)  # a log scale cannot reach ε = 0
    return Axis(low, high, min(max(start, low), high), given)


def space_for(
    view: PreparedData, kernel: Kernel, unique: UniqueRows, given: dict[str, Given]
) -> Space:
    """The rule of thumb is Cherkassky and Ma's (2004), with the width from the median distance."""
    data, n = view.data, len(unique)
    shape = view.shape
    C = data.spread / unique.unit / (shape.norm if kernel.is_linear else 1)
    epsilon = 3 * shape.noise * math.sqrt(math.log(max(n, 2)) / n)
    axes = {
        "C": _axis(0.1 * C, 1000 * C, 3 * C, given["C"]),
        "epsilon": _axis(0.003 * data.spread, data.spread, epsilon, given["epsilon"]),
    }
    if kernel.name in DISTANCE_KERNELS:
        narrowest = min(max(0.5 / shape.nearest, 8 / shape.typical), 1e5 / shape.typical)
        axes["gamma"] = _axis(0.01 / shape.typical, narrowest, 1 / shape.typical, given["gamma"])
    elif kernel.has_width:
        axes["gamma"] = _axis(0.01 / shape.norm, 3 / shape.norm, 0.5 / shape.norm, given["gamma"])
    start = Candidate(view, kernel, 1.0, 0.0).moved(**{k: axis.start for k, axis in axes.items()})
    return Space(start, axes)
