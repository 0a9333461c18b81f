"""What a search for one target is given, and what it gives back."""

from dataclasses import dataclass
from typing import Any

from svrtune._utils.arrays import Floats, Ints, Matrix
from svrtune.cv.plan import SplitPlan
from svrtune.cv.rows import UniqueRows, unique_rows
from svrtune.cv.scoring import Source
from svrtune.cv.screening import screened
from svrtune.model.predictor import Predictor
from svrtune.model.records import SearchInfo
from svrtune.search.roles import Roles


@dataclass(frozen=True)
class TargetData:
    """The user's rows, encoded, for one target."""

    name: str
    X: Matrix
    y: Floats
    unique: UniqueRows
    plan: SplitPlan
    source: Source | None  # a worker has none
    roles: Roles

    @staticmethod
    def of(
        name: str,
        X: Matrix,
        y: Floats,
        weight: Floats,
        plan: SplitPlan,
        source: Source | None,
        roles: Roles,
    ) -> TargetData:
        unique = screened(unique_rows(X, y, weight), plan.time)
        return TargetData(name, X, y, unique, plan, source, roles)

    @property
    def weight(self) -> Floats:
        return self.unique.row_weight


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
    predictor: Predictor
    support: Ints
    results: dict[str, Any]
    best_index: int
    info: SearchInfo
    held_out: HeldOut
    honest: Floats  # for the same rows, by kernels that were not learnt from them either
