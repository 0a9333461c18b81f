"""What a search for one target is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from svrtune.arrays import Floats, Ints, Matrix
from svrtune.backends.chain import Backend
from svrtune.cv.folds import Split
from svrtune.cv.scoring import Source
from svrtune.model import Regressor
from svrtune.resources import Workers


@dataclass(frozen=True)
class Task:
    name: str
    X: Matrix
    y: Floats
    weight: Floats
    source: Source
    groups: Ints | None = None
    splits: list[Split] | None = None  # the user's own
    time: Floats | None = None


@dataclass(frozen=True)
class HeldOut:
    """Predictions for rows of the user's table, by models that were fitted without them."""

    rows: Ints
    predicted: Floats
    fold: Ints
    widening: float  # by how much new rows' errors are expected to exceed these


@dataclass(frozen=True)
class Found:
    regressor: Regressor
    support: Ints
    relevance: Floats
    results: dict[str, Any]
    best_index: int
    facts: dict[str, Any]
    held_out: HeldOut


@dataclass(frozen=True)
class Machine:
    memory: int
    workers: Workers
    backend: Callable[[int], Backend]  # makes one with this much memory
    report: Callable[[int], None]
