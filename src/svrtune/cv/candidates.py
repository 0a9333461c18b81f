"""What a search proposes: rows prepared in some way, a kernel, C and ε."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

from svrtune._utils.arrays import Floats, Ints, Matrix, snapped
from svrtune._utils.resources import Resources
from svrtune.cv.rows import UniqueRows
from svrtune.kernels.geometry import Geometry, geometry
from svrtune.kernels.gram import centre_for
from svrtune.kernels.points import Points
from svrtune.kernels.table import Kernel
from svrtune.model.predictor import Term, expansion_of
from svrtune.solver.landmarks import choose_landmarks, lift
from svrtune.transforms.moments import plain_moments
from svrtune.transforms.steps import FeatureTransform
from svrtune.transforms.target import TargetTransform


def _scaled(transform: FeatureTransform, target: TargetTransform, X: Matrix) -> Matrix:
    return transform(X) if target.is_identity else snapped(transform(X))  # unscaled stays exact


@dataclass(frozen=True, eq=False)
class PreparedData:
    """The unique rows after a transform of their columns and of their target."""

    transform: FeatureTransform
    target: TargetTransform
    points: Points
    centre: Floats | None  # subtracted from the transformed rows, to keep distances exact
    y: Floats
    offset: float  # subtracted from the transformed target
    spread: float  # the deviation of y
    landmarks: Ints | None
    first: Ints  # the user's row that stands for each row here
    unit: float  # the user's rows per unique row
    _geometries: dict[bool, Geometry] = field(default_factory=dict)

    @staticmethod
    def of(
        unique: UniqueRows,
        transform: FeatureTransform,
        target: TargetTransform,
        kernel: Kernel,
        max_support: int | None,
    ) -> PreparedData:
        Z = _scaled(transform, target, unique.X)
        points = Points.of(Z, centre := centre_for(kernel, Z))
        t = target(unique.y) if target.is_identity else snapped(target(unique.y))
        offset, spread = plain_moments(t, unique.weight)
        rest = spread, choose_landmarks(points, max_support), unique.first, unique.unit
        return PreparedData(transform, target, points, centre, t - offset, offset, *rest)

    def rebuilt(self, X: Matrix) -> PreparedData:
        """With its points made again from the whole table, as a cluster's worker does."""
        Z = _scaled(self.transform, self.target, X[self.first])
        return replace(self, points=Points.of(Z, self.centre))

    def geometry(self, kernel: Kernel) -> Geometry:
        if (key := kernel.is_manhattan) not in self._geometries:
            self._geometries[key] = geometry(kernel, self.points, self.y, self.spread)
        return self._geometries[key]

    def coefficients(self, kernel: Kernel, beta: Floats, memory: int) -> Floats:
        """Each row's coefficient in the function that a chain's solution describes."""
        if self.landmarks is None:
            return beta
        return lift(kernel, self.points, self.landmarks, Resources(memory)).coefficients(beta)

    def term(self, kernel: Kernel, coef: Floats, intercept: float) -> tuple[Term, Ints]:
        """The function that a solution describes, and its support rows in the user's table."""
        expansion, kept = expansion_of(
            kernel, self.points, self.centre, coef, intercept + self.offset
        )
        return Term(self.transform, expansion, self.target), self.first[kept]


@dataclass(frozen=True)
class Candidate:
    data: PreparedData
    kernel: Kernel
    C: float  # the bound on the coefficient of one of the user's rows, of average weight
    epsilon: float
    precision: float = 1.0  # multiplies the tolerance, for a target with almost no noise

    def moved(self, **values: float) -> Candidate:
        """This candidate with other values of C, epsilon or gamma."""
        kernel = replace(self.kernel, gamma=values["gamma"]) if "gamma" in values else self.kernel
        C, epsilon = values.get("C", self.C), values.get("epsilon", self.epsilon)
        return Candidate(self.data, kernel, C, epsilon, self.precision)

    @cached_property
    def bound(self) -> float:
        """C for a unique row of weight 1. It is rounded, for the reason that `snapped` gives."""
        mantissa, exponent = math.frexp(self.C * self.data.unit)
        return math.ldexp(round(mantissa * 2**30), exponent - 30)

    @property
    def params(self) -> dict[str, float]:
        width = {"gamma": self.kernel.gamma} if self.kernel.family.has_gamma else {}
        return {"C": self.C, "epsilon": self.epsilon, **width}

    @cached_property
    def key(self) -> tuple[object, ...]:
        """Equal for candidates that differ only by rounding."""
        return self.data, self.kernel.name, *(f"{value:.10g}" for value in self.params.values())
