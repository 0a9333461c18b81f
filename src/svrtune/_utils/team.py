"""Loops that a team of threads can share, so that the CPU and the GPU run one source.

On the CPU the team is one thread, and these compile to nothing. On the GPU it is a thread block
(see `gpu_team`). Every member runs the same scalar code. A loop over `own` rows needs no `wait`
before another such loop. Anything else that one member writes and another reads needs one between.
"""

import numpy as np

from svrtune._utils.jit import jit

own = range  # `own(count)` is this member's share of `range(count)`


@jit
def leads() -> bool:
    """True for one member, which writes what all have worked out."""
    return True


@jit
def wait() -> None:
    """Until every member is here. The functions below wait too."""


@jit
def everyone(condition: bool) -> bool:
    return condition


@jit
def highest(value: np.int32) -> np.int32:
    return value


@jit
def greatest(value: float) -> float:
    return value


@jit
def total(value: float) -> float:
    return value
