"""What a stage of a search sees. A stage takes the leader so far, and returns the new leader."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from svrtune._utils.arrays import Ints
from svrtune.cv.candidates import Candidate, PreparedData
from svrtune.cv.rows import UniqueRows
from svrtune.cv.scoring import PooledError, Score
from svrtune.kernels.table import Kernel
from svrtune.model.records import Choices
from svrtune.search.engine import LOOSE, Engine
from svrtune.search.gaussian_process import Hyperparameters
from svrtune.search.space import Space, space_for
from svrtune.search.target_data import TargetData
from svrtune.search.trials import Trial
from svrtune.transforms.steps import FeatureTransform
from svrtune.transforms.target import TargetTransform


@dataclass(frozen=True)
class Variant:
    """A way to put the problem to the solver, apart from C, ε and gamma."""

    transform: FeatureTransform
    target: TargetTransform
    kernel: str
    choices: Choices | None = None  # what it is, for the summary
    near: Hyperparameters | None = None  # where the Gaussian process starts looking
    optimism: float = 1.0  # errors on rows that its scales never saw, over those on rows they did

    def but(self, transform: FeatureTransform | None = None, **choices: Any) -> "Variant":
        """A copy with this transform, and with these fields of `Choices`."""
        changed = replace(self.choices or Choices(), **choices)
        return replace(self, transform=transform or self.transform, choices=changed)


@dataclass(frozen=True)
class Proposal:
    """A variant with the ranges of its parameters, which start at its best candidate so far."""

    variant: Variant
    space: Space

    def at(self, candidate: Candidate) -> "Proposal":
        return Proposal(self.variant, replace(self.space, start=candidate))


class Search:
    """Cross-validation on one set of rows. Nothing is solved twice, whichever stage asks."""

    def __init__(
        self, data: TargetData, unique: UniqueRows, engine: Engine, max_support: int | None
    ) -> None:
        self._data, self._engine, self._max_support = data, engine, max_support
        self.unique, self.settings, self.resources = unique, engine.settings, engine.resources
        self.evaluate, self.race, self.trials = engine.evaluate, engine.race, engine.trials
        self.error_size, self.scores_rows = engine.error_size, engine.scorer.per_row
        self.tried: list[Proposal] = []  # every variant that has been compared, the plain one first
        self._prepared: dict[tuple[int, TargetTransform, bool], PreparedData] = {}

    def propose(self, variant: Variant) -> Proposal:
        """Prepare the variant's rows, and start its ranges at the rule of thumb."""
        transform, target, s = variant.transform, variant.target, self.settings
        kernel = Kernel(variant.kernel, 1.0, s.coef0, s.degree)
        if (key := (id(transform), target, kernel.ignores_offset)) not in self._prepared:
            self._prepared[key] = PreparedData.of(
                self.unique, transform, target, kernel, self._max_support
            )
        return Proposal(variant, space_for(self._prepared[key], kernel, s.axes))

    def trial(self, proposal: Proposal) -> Trial:
        return self.evaluate([proposal.space.start], LOOSE)[0]

    def errors(self, proposal: Proposal) -> Score:
        """Its squared held-out errors, whatever the user's score is."""
        trial = self.trial(proposal)
        if self.scores_rows:
            return trial.score
        return self._squared.of(self._engine.predictions(trial, len(self._engine.folds)))

    def next_level(self) -> None:
        """Later candidates belong to a finer grid."""
        self._engine.level += 1

    @cached_property
    def _squared(self) -> PooledError:
        return PooledError(self.unique, self._engine.folds)

    @property
    def tested(self) -> Ints:
        """The unique row that each of `errors` belongs to."""
        return np.concatenate([fold.test for fold in self._engine.folds])

    @cached_property
    def shuffled(self) -> tuple[Ints, Ints]:
        """The unique rows in random order, and for each a side, 0 or 1, which groups keep to."""
        random = np.random.default_rng(self.settings.seed)
        order = random.permutation(len(self.unique))
        units = self._data.plan.units(self._data.unique)[self.unique.first]
        labels = np.unique(units, return_inverse=True)[1]
        return order, (random.permutation(labels.max() + 1) % 2)[labels][order]


Stage = Callable[[Proposal, Search], Proposal]
