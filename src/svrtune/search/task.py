"""What a search for one target is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from svrtune._utils.arrays import Floats, Ints, Matrix
from svrtune._utils.resources import Workers
from svrtune.backends.chain import Backend
from svrtune.cv.plan import SplitPlan
from svrtune.cv.scoring import Source
from svrtune.model.predictor import Term
from svrtune.model.records import SearchInfo


@dataclass(frozen=True)
class TargetData:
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
class SearchResult:
    regressor: Term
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
