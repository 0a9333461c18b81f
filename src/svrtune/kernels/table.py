"""The table of kernels, with their values and derivatives as functions of a·b, |a|² and |b|².

The distance kernels share one width: with σ = 1/√(2·gamma) and r = |a - b|/σ,

    rbf  exp(-r²/2)       matern52  (1 + √5r + 5r²/3)·exp(-√5r)
    exponential  exp(-r)  matern32  (1 + √3r)·exp(-√3r)

The laplacian kernel is exp(-gamma·Σ|aⱼ - bⱼ|), and takes that sum in the place of a·b.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svrtune._utils.arrays import Array, Floats, Matrix, Real
from svrtune._utils.jit import jit
from svrtune._utils.stored import NUMBER, TEXT, WHOLE, optional, record, tuple_of

Formula = tuple[int, float, float, int]  # a branch of `evaluate`, gamma, coef0 and a degree
# The branches of `evaluate`.
GAUSSIAN, MATERN, DOT, POLYNOMIAL, SIGMOID, TANIMOTO, LAPLACIAN = range(7)
# (a, b, c) in (1 + b·s + c·s²)·exp(-s), where s² = a·gamma·d², by the degree of that polynomial.
MATERN_TERMS = ((2.0, 0.0, 0.0), (6.0, 1.0, 0.0), (10.0, 1.0, 1 / 3))

_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
# (exp(t) - 1)/t on |t| ≤ ln(2)/2, interpolated at Chebyshev points; lowest power first.
SERIES = (
    0.9999999999999994,
    0.49999999999797834,
    0.1666666666666345,
    0.04166666689104534,
    0.008333333346829659,
    0.0013888821659094825,
    0.00019841218614771562,
    2.487617458085197e-05,
    2.7620744701922868e-06,
)
# The same for float32, with (exp(t) - 1 - t)/t².
_SINGLE_ROUNDER = np.float32(1.5 * 2.0**23)
_SINGLE_SERIES = tuple(
    np.array([0.5, 0.16666577, 0.0416665544, 0.00836317307, 0.00139261943], np.float32)
)
# Squared distances this small beside the norms are rounding error: the rows are equal.
SAME_POINT = 4e-15


@dataclass(frozen=True)
class Part:
    """One kernel of a sum, on a run of the columns.

    The last columns of a row may be codes, each of which stands for a category's 0/1 columns.
    """

    name: str
    share: float  # in the sum
    gamma: float = 1.0  # times the sum's
    start: int = 0
    stop: int | None = None
    apart: tuple[float, ...] = ()  # what each code adds to a distance, where two rows differ in it


@dataclass(frozen=True)
class Family:
    """One row of the table of kernels."""

    formula: int
    of_distance: bool = False  # whether it depends on a - b alone
    of_counts: bool = False  # whether it compares counts or bits, which must not be scaled
    has_gamma: bool = True
    degree: int | None = None  # if the formula takes one that is not the user's
    parts: tuple[Part, ...] = ()  # of a sum, until others are learnt


SUM = "matern32+laplacian"
FAMILIES = {
    "rbf": Family(GAUSSIAN, of_distance=True),
    "matern52": Family(MATERN, of_distance=True, degree=2),
    "matern32": Family(MATERN, of_distance=True, degree=1),
    "exponential": Family(MATERN, of_distance=True, degree=0),
    "laplacian": Family(LAPLACIAN, of_distance=True),
    SUM: Family(DOT, of_distance=True, parts=(Part("matern32", 0.5), Part("laplacian", 0.5))),
    "linear": Family(DOT, has_gamma=False),
    "poly": Family(POLYNOMIAL),
    "sigmoid": Family(SIGMOID),
    "tanimoto": Family(TANIMOTO, of_counts=True, has_gamma=False),
}
NAMES = tuple(FAMILIES)


@dataclass(frozen=True)
class Kernel:
    """A named formula, a sum of `parts`, or a `function` from two matrices to their values."""

    name: str = "rbf"
    gamma: float = 1.0
    coef0: float = 0.0
    degree: int = 3
    function: Callable[[Matrix, Matrix], Matrix] | None = None
    parts: tuple[Part, ...] = ()

    @property
    def family(self) -> Family:
        """A function's values pass through unchanged, as dot products do."""
        return FAMILIES.get(self.name) or FAMILIES["linear"]

    @property
    def is_linear(self) -> bool:
        return self.name == "linear"

    @property
    def ignores_offset(self) -> bool:
        """Whether an SVR's predictions stay the same when all rows move by the same amount."""
        return self.family.of_distance or self.is_linear

    @property
    def is_euclidean(self) -> bool:
        return self.formula[0] in (GAUSSIAN, MATERN)

    @property
    def has_corner(self) -> bool:
        """Whether it falls with the root of a squared distance, even where that is near zero."""
        return self.formula[0] == MATERN and self.formula[3] == 0

    @property
    def is_manhattan(self) -> bool:
        """Whether its distance is Σ|aⱼ - bⱼ|. For other kernels, a distance is the squared one."""
        return self.formula[0] == LAPLACIAN

    @cached_property
    def summands(self) -> list[tuple[Part, Kernel]]:
        parts = self.parts or self.family.parts
        return [(part, Kernel(part.name, self.gamma * part.gamma)) for part in parts]

    @property
    def as_sum(self) -> list[tuple[Part, Kernel]]:
        return self.summands or [(Part(self.name, 1.0), self)]

    @cached_property
    def packed(self) -> Floats:
        """For compiled code, a row for each part: kind, gamma, degree, share, columns and codes."""
        table = np.zeros((len(self.as_sum), 6 + max(len(part.apart) for part, _ in self.as_sum)))
        for row, (part, each) in zip(table, self.as_sum, strict=True):
            kind, gamma, _, degree = each.formula
            stop = 2**31 if part.stop is None else part.stop
            row[:6] = kind, gamma, degree, part.share, part.start, stop
            row[len(row) - len(part.apart) :] = part.apart
        return table

    @cached_property
    def formula(self) -> Formula:
        """The arguments that compiled code takes. A sum's values pass through unchanged."""
        kind = DOT if self.summands else self.family.formula
        degree = self.degree if self.family.degree is None else self.family.degree
        return kind, float(self.gamma), float(self.coef0), int(degree)


_STORED_PART = record(
    Part,
    name=TEXT,
    share=NUMBER,
    gamma=NUMBER,
    start=WHOLE,
    stop=optional(WHOLE),
    apart=tuple_of(NUMBER),
)
STORED_KERNEL = record(
    Kernel, name=TEXT, gamma=NUMBER, coef0=NUMBER, degree=WHOLE, parts=tuple_of(_STORED_PART)
)


def sigma_of(gamma: float) -> float:
    return 1 / math.sqrt(2 * gamma)


def gamma_of(sigma: float) -> float:
    return 1 / (2 * sigma**2)


@jit
def _single_decay(x: np.float32) -> np.float32:
    t = -x if x < np.float32(40) else np.float32(-40)
    rounded = t * np.float32(1.442695) + _SINGLE_ROUNDER
    t -= (rounded - _SINGLE_ROUNDER) * np.float32(0.6931472)
    c = _SINGLE_SERIES
    rest = (((c[4] * t + c[3]) * t + c[2]) * t + c[1]) * t + c[0]
    power = np.int32((np.float32(rounded).view(np.int32) + 127) << 23).view(np.float32)
    return np.float32(((rest * t + np.float32(1)) * t + np.float32(1)) * power)


@jit
def decay(x: Real) -> Real:
    """exp(-x) for x ≥ 0, to 1e-13 in float64. Unlike the C library's, it compiles to vectors."""
    if isinstance(x, np.float32):
        return _single_decay(np.float32(x))
    t = -x if x < 80.0 else -80.0  # smaller values would be slow denormals in float32
    rounded = t * 1.4426950408889634 + _ROUNDER
    t -= (rounded - _ROUNDER) * 0.6931471805599453
    c = SERIES
    u = t * t  # two short chains of products keep more of the processor busy than one long one
    even = (((c[7] * u + c[5]) * u + c[3]) * u + c[1]) * u + 1.0
    odd = (((c[8] * u + c[6]) * u + c[4]) * u + c[2]) * u + c[0]
    power = np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)
    return (even + t * odd) * power


@jit
def squared_distance(dot: Real, a2: Real, b2: Real) -> Real:
    # A float32 constant takes on the precision of whatever it meets.
    d2 = a2 + b2 - np.float32(2) * dot
    return d2 if d2 > np.float32(SAME_POINT) * (a2 + b2) else np.float32(0)


@jit
def evaluate(
    row: Array, a2: Real, b2: Array, kind: int, gamma: float, coef0: float, degree: int
) -> None:
    """Turn a row of dot products a·bⱼ into kernel values, in place and in the row's precision."""
    n, real = len(row), row.dtype.type
    if kind == GAUSSIAN:
        for j in range(n):
            row[j] = decay(real(gamma) * squared_distance(row[j], a2, b2[j]))
    elif kind == MATERN:
        stretch, first, second = MATERN_TERMS[degree]
        for j in range(n):
            d2 = squared_distance(row[j], a2, b2[j])
            s = min(math.sqrt(real(stretch * gamma) * d2), real(80))
            row[j] = (real(1) + s * (real(first) + s * real(second))) * real(decay(s))
    elif kind == LAPLACIAN:
        for j in range(n):
            row[j] = decay(real(gamma) * row[j])
    elif kind == POLYNOMIAL:
        for j in range(n):
            row[j] = (gamma * row[j] + coef0) ** degree
    elif kind == SIGMOID:
        for j in range(n):
            s = gamma * row[j] + coef0
            e = decay(2.0 * abs(s))
            row[j] = math.copysign((1.0 - e) / (1.0 + e), s)
    elif kind == TANIMOTO:
        for j in range(n):
            union = a2 + b2[j] - row[j]
            row[j] = row[j] / union if union > 0.0 else 1.0


@jit
def fall_off(
    row: Floats, a2: float, b2: Floats, kind: int, gamma: float, coef0: float, degree: int
) -> None:
    """Like `evaluate`, but to the rate at which a distance kernel's log falls with the distance.

    It is 0 where the exponential kernel has its corner.
    """
    if kind == MATERN:
        stretch, first, second = MATERN_TERMS[degree]
        for j in range(len(row)):
            s = math.sqrt(stretch * gamma * squared_distance(row[j], a2, b2[j]))
            rate = first - 2 * second + second * s
            if degree == 0 and s > 0:
                rate = 1 / s
            row[j] = 0.5 * stretch * gamma * rate / (1.0 + s * (first + s * second))
    else:
        for j in range(len(row)):
            row[j] = gamma


def slopes(kernel: Kernel, dots: Floats, a2: Floats, b2: Floats) -> tuple[Floats, Floats]:
    """(p, q) such that the gradient of k(a, b) by a is p·b + q·a.

    For the laplacian kernel, it is p·sign(b - a).
    """
    kind, gamma, coef0, degree = kernel.formula
    none = np.zeros_like(dots)
    if kernel.family.of_distance:
        values, rates = dots.copy(), dots.copy()
        for i, norm in enumerate(a2):
            evaluate(values[i], norm, b2, *kernel.formula)
            fall_off(rates[i], norm, b2, *kernel.formula)
        p = values * rates
        return (p, none) if kind == LAPLACIAN else (2 * p, -2 * p)
    if kind == POLYNOMIAL:
        return degree * gamma * (gamma * dots + coef0) ** max(degree - 1, 0), none
    if kind == SIGMOID:
        return gamma * (1 - np.tanh(gamma * dots + coef0) ** 2), none
    if kind == TANIMOTO:
        d2 = np.maximum(a2[:, None] + b2 - 2 * dots, 0)
        squared_union = np.maximum(d2 + dots, 1e-150) ** 2
        return (d2 + 2 * dots) / squared_union, -2 * dots / squared_union
    return none + 1, none
