"""A recipe on a basis: a family of kernels, with one vector of parameters.

The vector holds the log of the noise's deviation over the signal's, and then each summand's
parameters. It has the same layout whichever columns are hidden or in the trend.
"""

import math
from dataclasses import astuple, dataclass, replace
from functools import cached_property

import numpy as np

from svrtune._utils.arrays import Floats
from svrtune.kernels.table import Kernel, Part
from svrtune.learning.basis import Basis, straight
from svrtune.learning.descent import Block, Step
from svrtune.learning.likelihood import Likelihood, add_kernel
from svrtune.learning.recipes import Recipe, Summand
from svrtune.learning.summand import LearntSummand, Shape
from svrtune.transforms.steps import FeatureTransform, Ramps, WarpColumns

_FIRST_NOISE, _NOISE_DEVIATION = -0.8, 10.0
_TREND = Summand("linear", log_scale=0.7)
_LEVEL_WAVES = np.array([[1e10], [1.7e10], [2.9e10]])  # scatter the codes, for neighbourhoods


@dataclass(frozen=True)
class _Applied:
    """A summand at some parameters, on some rows."""

    summand: LearntSummand
    span: slice  # of its parameters in the vector
    shape: Shape
    share: float
    ramps: Floats
    cells: Floats

    @cached_property
    def size(self) -> float:
        """Over this, its columns have its share of the variance that standardised ones would."""
        ordered, cut = np.sort(self.cells, axis=1), self.cells.shape[1] // 50
        deviations = (ordered[:, -1 - cut] - ordered[:, cut]) / 4  # unmoved by a typing error
        wanted = self.share * max(1, int(self.summand.seen.sum()))
        return math.sqrt(float(deviations @ deviations) / wanted) or 1.0


class KernelSum:
    def __init__(self, recipe: Recipe, basis: Basis) -> None:
        self.recipe, self.basis = recipe, basis
        seen = {each: ~np.isin(basis.origin, recipe.hidden_from(each)) for each in recipe.summands}
        seen[_TREND] = np.isin(basis.origin, [*recipe.trend])
        summands = [LearntSummand(each, recipe, basis, own) for each, own in seen.items()]
        self.start = np.concatenate([[_FIRST_NOISE], *(each.start for each in summands)])
        self.deviation = np.concatenate(
            [[_NOISE_DEVIATION], *(each.deviation for each in summands)]
        )
        ends = 1 + np.cumsum([len(each.start) for each in summands])
        self._active = [
            (each, slice(end - len(each.start), end))
            for each, end in zip(summands, ends, strict=True)
            if each.seen.any() or not each.kernel.is_linear
        ]
        self._space = np.empty((0, 0))

    def starting_at(self, log_noise: float, log_scale: float) -> Floats:
        """With another noise, and another overall scale for the first summand."""
        theta = self.start.copy()
        theta[0], theta[2] = log_noise, log_scale
        return theta

    def _applied(self, theta: Floats, X: Floats) -> list[_Applied]:
        shares = np.exp([theta[span.start] + each.log_share for each, span in self._active])
        kinds = {each.warps: each.ramps for each, _ in self._active}
        ramps, found = {warps: of(X) for warps, of in kinds.items()}, []
        for (each, span), share in zip(self._active, (shares / shares.sum()).tolist(), strict=True):
            shape, own = each.shape(theta[span]), ramps[each.warps]
            found.append(_Applied(each, span, shape, share, own, each.cells(shape, own)))
        return found

    def step(self, theta: Floats, block: Block, pooled: float | None = None) -> Step:
        """The likelihood of a block of the basis's rows. One thread at a time may call this."""
        n, applied = len(block.y), self._applied(theta, block.X)
        if self._space.shape[1] < n * n:  # fresh pages would cost as much as the work
            self._space = np.zeros((2 * len(applied) + 1, n * n))
        K, *matrices = (row[: n * n].reshape(n, n) for row in self._space)
        K.fill(0)
        codes = np.ascontiguousarray(block.X[:, self.basis.codes].T)
        each = list(zip(applied, matrices[::2], matrices[1::2], strict=True))
        for a, slopes, values in each:
            norms = a.summand.products(a.shape, a.cells, codes, slopes)
            add_kernel(slopes, norms, a.summand.kernel.formula, a.share, values, K)
        found = Likelihood(K, ratio_of(theta) / block.weight, block.y, pooled)
        by_share = [found.pull_back(values, slopes) for _, slopes, values in each]
        gradient = np.zeros(len(theta))
        gradient[0] = found.by_noise
        for (a, slopes, _), own in zip(each, by_share, strict=True):
            gradient[a.span] = a.summand.gradient(a.shape, a.ramps, a.cells, codes, slopes)
            gradient[a.span.start] = own - a.share * sum(by_share)
        return Step(found.loss, gradient, found.variance)

    def places(self, theta: Floats, X: Floats) -> Floats:
        """Rows that are near each other here are so to the kernel."""
        found = []
        for a in self._applied(theta, X):
            found.append(a.cells * math.sqrt(a.share))
            for code, apart in zip(X[:, self.basis.codes].T, a.shape.apart, strict=True):
                found.append(np.cos(code * _LEVEL_WAVES) * math.sqrt(a.share * apart))
        return np.vstack(found).T

    def built(self, theta: Floats) -> tuple[FeatureTransform, Kernel]:
        """The transform of the encoded columns, and the kernel on its output.

        Each summand's columns are brought to their `size`. Distances between whole rows then mean
        something, and so does a gamma that the user gives.
        """
        basis, applied = self.basis, self._applied(theta, self.basis.sample)
        parts, start = [], 0
        for a in applied:
            kernel = a.summand.kernel
            stop = start + len(a.cells)
            factor = a.size if kernel.is_manhattan else a.size**2
            if kernel.is_linear:
                parts.append(Part(kernel.name, a.share * factor, 1.0, start, stop))
            else:
                apart = tuple((a.shape.apart / factor).tolist())
                parts.append(Part(kernel.name, a.share, kernel.gamma * factor, start, stop, apart))
            start = stop
        gamma, plain = parts[0].gamma, len(parts) == 1 and not len(basis.codes)
        relative = tuple(replace(part, gamma=part.gamma / gamma) for part in parts)
        kernel = Kernel(self.recipe.name, gamma, parts=() if plain else relative)
        if plain and not (self.recipe.warps or len(applied[0].shape.mixtures)):
            scales = np.zeros(basis.sample.shape[1])
            scales[basis.live] = applied[0].shape.rises / applied[0].size
            return basis.transform.stretched(scales), kernel
        return FeatureTransform([*basis.transform.steps, _warp(basis, applied)]), kernel


def ratio_of(theta: Floats) -> float:
    """The noise's variance over the signal's."""
    return math.exp(2 * theta[0])


def _warp(basis: Basis, applied: list[_Applied]) -> WarpColumns:
    """Every summand's columns side by side, and then the codes, as sums of one set of ramps."""
    kinds = [basis.ramps, basis.lines, straight(basis.codes)]
    ends = np.cumsum([0, *(len(ramps.column) for ramps in kinds)])
    columns = []
    for a in applied:
        summand, shape = a.summand, a.shape
        own = np.eye(len(summand.seen))[summand.column] * shape.rises[:, None] / a.size
        own = np.hstack([own, own @ shape.mixtures.T])
        first = ends[0 if summand.warps else 1]
        columns.append(np.pad(own, [(first, ends[-1] - first - len(own)), (0, 0)]))
    rises = np.hstack([*columns, np.eye(ends[-1], len(basis.codes), -ends[2])])
    used = rises.any(axis=1) if rises.any() else slice(1)  # a constant model still needs a shape
    fields = (np.concatenate(each)[used] for each in zip(*map(astuple, kinds), strict=True))
    return WarpColumns(Ramps(*fields), rises[used])
