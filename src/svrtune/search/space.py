"""Ranges and a starting point for C, ε and gamma, taken from the data in any units."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from svrtune._utils.arrays import Floats
from svrtune.cv.candidates import Candidate, PreparedData
from svrtune.kernels.gamma_rules import gamma_by
from svrtune.kernels.table import Kernel
from svrtune.learning.likelihood import Hyperparameters

# The least, the greatest and the first value to try, in units that `space_for` takes from the data.
_C, _GAMMA_OF_PRODUCTS = (0.1, 1000, 3), (0.01, 3, 0.5)
_LEAST_EPSILON = 0.003  # of the target's deviation
_WIDEST, _NARROWEST = 0.01, (8, 1e5)  # gamma, times the typical distance
_REACH = {"C": (30, 300), "gamma": (30, 10), "epsilon": (10, 2)}  # below and above those ranges
_TUBE, _BOUND = 0.6, 0.8  # of a process's noise, and of the coefficient of its typical row
_AROUND = 10  # times the likeliest value, either way
# Without noise, few rows must be met almost exactly. Many pin the function down even in a wider
# tube, which is far cheaper. Below `_LEAST_EPSILON`, the tolerance shrinks with the tube.
_TUBE_A_ROW, _EXACT_ENOUGH = 1e-6, 0.008


@dataclass(frozen=True)
class Axis:
    """One parameter's range, on a log scale, with the rule of thumb's value inside it."""

    listed: tuple[float, ...] | None = None  # the user's own: a fixed value, a grid or a range
    low: float = math.nan
    high: float = math.nan
    start: float = math.nan
    rules: tuple[str, ...] = ()  # further values of gamma, which depend on the prepared rows

    def on(self, data: PreparedData, weight: Floats) -> Axis:
        """With the values of its rules among the listed ones."""
        found = tuple(gamma_by(rule, data.points, data.centre, weight) for rule in self.rules)
        return Axis(tuple(dict.fromkeys((self.listed or ()) + found))) if found else self

    @property
    def given(self) -> int:
        """How many values the user gave."""
        return len(self.listed or ()) + len(self.rules)

    def over(self, low: float, high: float, start: float) -> Axis:
        """With this range, unless the user's values give one."""
        if self.listed is not None:
            high = max(self.listed)
            # A log scale cannot reach ε = 0.
            low = high if self.fixed else min(self.listed) or min(low, high / 100)
        return Axis(self.listed, low, high, min(max(start, low), high))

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

    def widened(self) -> dict[str, Axis]:
        """The ranges that a local search may reach. The user's own are not widened."""
        free = [(name, a, *_REACH[name]) for name, a in self.axes.items() if not a.listed]
        return self.axes | {k: replace(a, low=a.low / x, high=a.high * y) for k, a, x, y in free}


def space_for(data: PreparedData, kernel: Kernel, given: dict[str, Axis]) -> Space:
    """The rule of thumb is Cherkassky and Ma's (2004), with the width from the median distance."""
    shape, n = data.geometry(kernel), len(data.y)
    C = data.spread / data.unit / (shape.norm if kernel.is_linear else 1)
    epsilon = 3 * shape.noise * math.sqrt(math.log(max(n, 2)) / n)
    axes = {
        "C": given["C"].over(*(factor * C for factor in _C)),
        "epsilon": given["epsilon"].over(_LEAST_EPSILON * data.spread, data.spread, epsilon),
    }
    if kernel.family.of_distance:  # narrow enough, within limits, to tell neighbours apart
        least, most = (limit / shape.typical for limit in _NARROWEST)
        narrowest = min(max(0.5 / shape.nearest, least), most)
        axes["gamma"] = given["gamma"].over(_WIDEST / shape.typical, narrowest, 1 / shape.typical)
    elif kernel.family.has_gamma:
        axes["gamma"] = given["gamma"].over(*(each / shape.norm for each in _GAMMA_OF_PRODUCTS))
    start = Candidate(data, kernel, 1.0, 0.0).moved(**{k: axis.start for k, axis in axes.items()})
    return Space(start, axes)


def likeliest(data: PreparedData, near: Hyperparameters) -> dict[str, float]:
    """The SVR that is most like a Gaussian process."""
    noise = near.noise * data.spread
    return {
        "C": _BOUND * noise / near.ratio / data.unit,
        "epsilon": _TUBE * noise,
        "gamma": near.gamma,
    }


def space_near(
    data: PreparedData, kernel: Kernel, given: dict[str, Axis], near: Hyperparameters, rows: float
) -> Space:
    """For a learnt kernel, whose own likelihood knows better than any rule of thumb."""
    values = likeliest(data, near)
    finest = min(_TUBE_A_ROW * rows, _EXACT_ENOUGH) * data.spread
    values["epsilon"] = max(values["epsilon"], finest)
    axes = {k: given[k].over(v / _AROUND, v * _AROUND, v) for k, v in values.items()}
    precision = min(values["epsilon"] / (_LEAST_EPSILON * data.spread), 1.0)
    start = Candidate(data, kernel, 1.0, 0.0, precision)
    return Space(start.moved(**{k: axis.start for k, axis in axes.items()}), axes)


def product(base: Candidate, values: Mapping[str, Sequence[float]]) -> list[Candidate]:
    combinations = itertools.product(*values.values())
    return [base.moved(**dict(zip(values, point, strict=True))) for point in combinations]
