"""One kernel of a learnt sum: its parameters, and the chain rule from the distances back to them.

The log of a ramp's rise is a sum of four parameters: one for the whole kernel, one for the user's
column, one for the encoded column and one for the piece. Each has a normal prior, so that a warp
or a scale departs from the plain one only as far as the rows support.
"""

import math
from dataclasses import dataclass

import numpy as np

from svrtune._utils.arrays import Bools, Floats, Ints, totals
from svrtune._utils.jit import jit, jit_reduce
from svrtune.kernels.differences import add_codes, fill_measures
from svrtune.kernels.table import LAPLACIAN, Kernel
from svrtune.learning.basis import Basis
from svrtune.learning.recipes import Recipe, Summand

# The prior's deviations. Mixtures get less room among many columns, where they would fit noise.
_SHARE, _OVERALL, _SOURCE, _COLUMN, _PIECE, _MIXTURE = 1.5, 3.2, 0.6, 0.3, 0.3, 0.3
_FEW_COLUMNS, _FIRST_MIXTURES = 8, 0.6  # mixtures start at random, at this share of the deviation
# Of a scale. A steeper trend would drown the other summands in the solver's float32.
_LARGEST_LOG, _STEEPEST_LOG = 6.0, 1.0
_FIRST_MANHATTAN = math.exp(-0.5)  # the typical distance at the start; a squared one is 1
_CODE_DISTANCE = 2.0  # between two levels, before scaling
_PROBES = 200
GAMMA = 0.5  # of the squared distance, so that a unit of distance is one width


@jit
def _sum_ramps(ramps: Floats, rises: Floats, column: Ints, out: Floats) -> None:
    for p in range(len(ramps)):
        ramp, total, rise = ramps[p], out[column[p]], rises[p]
        for i in range(len(ramp)):
            total[i] += rise * ramp[i]


@jit_reduce
def _by_rise(ramps: Floats, column: Ints, by_cell: Floats, out: Floats) -> None:
    for p in range(len(ramps)):
        ramp, slope, total = ramps[p], by_cell[column[p]], 0.0
        for i in range(len(ramp)):
            total += ramp[i] * slope[i]
        out[p] = total


@jit_reduce
def _by_manhattan_cell(Z: Floats, by_distance: Floats, out: Floats) -> None:
    """Tied cells pull either way. They move together, so that cancels."""
    for i in range(len(by_distance)):
        pulls = by_distance[i, i:]
        for k in range(len(Z)):
            own, others, slopes, total = Z[k, i], Z[k, i:], out[k, i:], 0.0
            for j in range(len(pulls)):
                pull = pulls[j] if own > others[j] else -pulls[j]
                total += pull
                slopes[j] -= pull
            out[k, i] += total


@jit_reduce
def _by_code(codes: Floats, by_distance: Floats, out: Floats) -> None:
    for i in range(len(by_distance)):
        pulls = by_distance[i, i:]
        for k in range(len(codes)):
            own, others, total = codes[k, i], codes[k, i:], 0.0
            for j in range(len(pulls)):
                total += pulls[j] if own != others[j] else 0.0
            out[k] += total


@dataclass(frozen=True)
class Shape:
    """What a summand's parameters come to."""

    rises: Floats
    mixtures: Floats  # a row for each
    apart: Floats  # for each code


class LearntSummand:
    """Blocks of rows are transposed here: each row of a matrix is a column, or a ramp."""

    def __init__(self, summand: Summand, recipe: Recipe, basis: Basis, seen: Bools) -> None:
        """`seen` marks the live columns that it uses."""
        self.kernel = Kernel(summand.kernel, 1.0 if summand.kernel == "laplacian" else GAMMA)
        self.seen, self.log_share = seen, summand.log_share
        self.warps = recipe.warps and not self.kernel.is_linear
        self.ramps = basis.ramps if self.warps else basis.lines
        self.column, self._sources = np.searchsorted(basis.live, self.ramps.column), basis.sources
        self._rises = np.where(seen[self.column], basis.rises if self.warps else 1.0, 0.0)
        self._apart = np.full(len(basis.codes), 0 if self.kernel.is_linear else _CODE_DISTANCE)
        self._power = 1 if self.kernel.is_manhattan else 2  # of a scale, in a distance
        d = len(seen)
        self._mixtures = min(summand.mixtures, d) if d > 1 else 0
        crowding = (_FEW_COLUMNS / max(d, _FEW_COLUMNS)) ** 0.25
        sizes = [
            1,
            1,
            int(basis.sources.max()) + 1,
            len(basis.sources),
            len(self.column),
            d * self._mixtures,
        ]
        free = recipe.freedom * np.array([_SOURCE, _COLUMN, _PIECE, _MIXTURE * crowding])
        self.deviation = np.repeat([_SHARE, _OVERALL, *free], sizes)
        ends = np.cumsum(sizes).tolist()
        self._slices = [slice(end - size, end) for end, size in zip(ends, sizes, strict=True)]
        self.start = np.zeros(ends[-1])
        self.start[self._slices[-1]] = np.random.default_rng(0).normal(
            0, _FIRST_MIXTURES * free[-1], sizes[-1]
        )
        self._log_scale = summand.log_scale + self._typical_log_scale(basis.sample[:_PROBES])

    def _typical_log_scale(self, rows: Floats) -> float:
        plain = Shape(self._rises, np.zeros((0, len(self.seen))), self._apart)
        Z = self.cells(plain, self.ramps(rows))
        steps = np.minimum(np.abs(Z - np.roll(Z, Z.shape[1] // 2, axis=1)), 10)
        typical = float((steps**self._power).sum(axis=0).mean() + self._apart.sum()) or 1.0
        return math.log((_FIRST_MANHATTAN if self._power == 1 else 1) / typical) / self._power

    def shape(self, theta: Floats) -> Shape:
        _, overall, source, column, piece, mixtures = (theta[each] for each in self._slices)
        logs, d = self._log_scale + overall + source[self._sources] + column, len(self.seen)
        largest = _STEEPEST_LOG if self.kernel.is_linear else _LARGEST_LOG
        rises = self._rises * np.exp(np.minimum(logs[self.column] + piece, largest))
        apart = self._apart * np.exp(self._power * np.minimum(logs[d:], _LARGEST_LOG))
        return Shape(rises, mixtures.reshape(self._mixtures, d), apart)

    def cells(self, shape: Shape, ramps: Floats) -> Floats:
        """The warped columns, and then their mixtures."""
        d = len(self.seen)
        Z = np.zeros((d + len(shape.mixtures), ramps.shape[1]))
        _sum_ramps(ramps, shape.rises, self.column, Z)
        if len(shape.mixtures):
            np.dot(shape.mixtures, Z[:d], Z[d:])
        return Z

    def products(self, shape: Shape, Z: Floats, codes: Floats, out: Floats) -> Floats:
        """Fill `out` with what the kernel's formula takes, and return the norms that go with it."""
        if self.kernel.is_manhattan:
            fill_measures(LAPLACIAN, Z, Z, out, True)
        else:
            np.dot(Z.T.copy(), Z, out)  # a general product is faster than a symmetric one here
        norms = out.diagonal().copy()
        if len(codes):
            add_codes(self.kernel.formula[0], codes, codes, shape.apart, out)
        return norms

    def gradient(
        self, shape: Shape, ramps: Floats, Z: Floats, codes: Floats, pulls: Floats
    ) -> Floats:
        """By all parameters but the share. `pulls` is that by each distance, or linear product."""
        d = len(self.seen)
        if self.kernel.is_manhattan:
            _by_manhattan_cell(Z, pulls, by_cell := np.zeros_like(Z))
        else:
            with_ones = np.vstack([Z, np.ones(Z.shape[1])])
            sums = with_ones @ pulls + with_ones @ pulls.T
            by_cell = sums[:-1] if self.kernel.is_linear else 2 * (sums[-1] * Z - sums[:-1])
        by_mixture = by_cell[d:] @ Z[:d].T
        if self._mixtures:
            by_cell = by_cell[:d] + shape.mixtures.T @ by_cell[d:]
        _by_rise(ramps, self.column, by_cell, by_piece := np.empty(len(ramps)))
        by_piece *= shape.rises
        by_column = totals(self.column, by_piece, len(self._sources))
        if len(codes):
            _by_code(codes, pulls, by_column[d:])
            by_column[d:] *= self._power * shape.apart
        by_source = totals(self._sources, by_column)
        return np.concatenate(
            [[0, by_column.sum()], by_source, by_column, by_piece, by_mixture.ravel()]
        )
