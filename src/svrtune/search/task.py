"""What a search for one target is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from svrtune.arrays import Floats, Ints, Matrix
from svrtune.backends.chain import Backend
from svrtune.cv.plan import SplitPlan
from svrtune.cv.scoring import Source
from svrtune.model import Regressor
from svrtune.records import SearchInfo
from svrtune.resources import Workers


@dataclass(frozen=True)
class Task:
    name: str
    X: Matrix
    y: Floats
    weight: Floats
    source: Source
    plan: SplitPlan


@dataclass(frozen=True)
class HeldOut:
    """Predictions for rows of the user's table, by models that were fitted without them."""

    rows: Ints
    predicted: Floats
    fold: Ints
    widening: float  # by how much new rows' errors are expected to exceed these
    unseen: bool = True  # false if the user's splits train on their own test rows


@dataclass(frozen=True)
class Found:
    regressor: Regressor
    support: Ints
    relevance: Floats
    results: dict[str, Any]
    best_index: int
    info: SearchInfo
    held_out: HeldOut


@dataclass(frozen=True)
class Machine:
    memory: int
    workers: Workers
    backend: Callable[[int], Backend]  # makes one with this much memory
    report: Callable[[int], None]
