"""How the target is scaled for the solver, and how predictions come back from that scale."""

import math
from dataclasses import dataclass, replace

import numpy as np

from svrtune._utils.arrays import Floats
from svrtune._utils.stored import NUMBER, optional, record
from svrtune.transforms.moments import plain_moments

LARGEST_LOG = 700.0  # its exponential is still finite
_TINY = 1e-300  # keeps a logarithm finite


@dataclass(frozen=True)
class TargetTransform:
    """t = (y - centre)/spread, with log(y + lift) in the place of y if there is a `lift`.

    Predictions are held between `floor` and `ceiling`.
    """

    centre: float = 0.0
    spread: float = 1.0
    lift: float | None = None
    floor: float = -math.inf
    ceiling: float = math.inf

    @property
    def is_identity(self) -> bool:
        return (self.centre, self.spread, self.lift) == (0, 1, None)

    def __call__(self, y: Floats) -> Floats:
        if self.lift is not None:
            y = np.log(np.maximum(y + self.lift, _TINY))
        return (y - self.centre) / self.spread

    def inverse(self, t: Floats) -> Floats:
        y = t * self.spread + self.centre
        return y if self.lift is None else np.exp(np.minimum(y, LARGEST_LOG)) - self.lift

    def restore(self, t: Floats) -> Floats:
        """The prediction for the solver's value t."""
        y = self.inverse(t)
        if self.floor > -math.inf:
            np.maximum(y, self.floor, out=y)
        if self.ceiling < math.inf:
            np.minimum(y, self.ceiling, out=y)
        return y

    def slope(self, t: Floats) -> Floats:
        """The derivative of `restore`."""
        y = self.inverse(t)
        free = (self.floor <= y) & (y <= self.ceiling)
        return np.asarray(free * self.spread * (1 if self.lift is None else y + self.lift))

    def moved(self, y: Floats, steps: Floats) -> Floats:
        """The values that lie `steps` from y on the solver's scale."""
        if self.lift is None:
            return y + steps * self.spread
        with np.errstate(over="ignore"):
            growth = np.exp(steps * self.spread)
            return np.asarray((y + self.lift + _TINY) * growth - self.lift)


STORED_TARGET = record(
    TargetTransform,
    centre=NUMBER,
    spread=NUMBER,
    lift=optional(NUMBER),
    floor=NUMBER,
    ceiling=NUMBER,
)


def standardised_target(y: Floats, weight: Floats, lift: float | None = None) -> TargetTransform:
    return TargetTransform(*plain_moments(TargetTransform(lift=lift)(y), weight), lift)


def floored(target: TargetTransform, y: Floats) -> TargetTransform:
    """With a floor of zero, if no target is negative and zero is no further than their range.

    Far above zero there is no floor to meet, and without one the model stays a plain SVR.
    """
    return replace(target, floor=0.0) if 0 <= y.min() <= np.ptp(y) else target
