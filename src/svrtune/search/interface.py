"""What a stage of a search sees. A stage takes the leader so far, and returns the new leader."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from svrtune._utils.arrays import Floats, Ints
from svrtune.cv.candidates import Candidate, PreparedData
from svrtune.cv.plan import stretches
from svrtune.cv.rows import UniqueRows
from svrtune.cv.scoring import PooledError, Score
from svrtune.kernels.table import Kernel
from svrtune.learning.basis import Basis
from svrtune.learning.descent import Learnt
from svrtune.learning.likelihood import Hyperparameters
from svrtune.learning.recipes import Recipe
from svrtune.model.records import Choices
from svrtune.search.engine import LOOSE, Engine
from svrtune.search.space import Space, space_for, space_near
from svrtune.search.target_data import TargetData
from svrtune.search.trials import Trial
from svrtune.transforms.steps import FeatureTransform
from svrtune.transforms.target import TargetTransform


@dataclass(frozen=True)
class Lesson:
    """A kernel that is being learnt."""

    recipe: Recipe
    basis: Basis
    found: tuple[Learnt, ...] = ()  # on each half of the rows, or on all; at first, nothing


@dataclass(frozen=True)
class Variant:
    """A way to put the problem to the solver, apart from C, ε and gamma."""

    transform: FeatureTransform
    target: TargetTransform
    kernel: str
    choices: Choices | None = None  # what it is, for the summary
    near: Hyperparameters | None = None  # where the Gaussian process starts looking
    lesson: Lesson | None = None  # from which the transform, `near` and `learnt` come
    learnt: Kernel | None = None  # the whole kernel, if a likelihood chose it
    landmarks: int | None = None  # how many, if they were seen to do as well as all rows

    def but(self, transform: FeatureTransform | None = None, **choices: Any) -> Variant:
        """A copy with this transform, and with these fields of `Choices`."""
        changed = replace(self.choices or Choices(), **choices)
        return replace(self, transform=transform or self.transform, choices=changed)


@dataclass(frozen=True)
class Proposal:
    """A variant with the ranges of its parameters, which start at its best candidate so far."""

    variant: Variant
    space: Space
    unseen: Floats | None = None  # held-out predictions by kernels that were learnt without the row

    def at(self, candidate: Candidate) -> Proposal:
        return replace(self, space=replace(self.space, start=candidate))


class Search:
    """Cross-validation on one set of rows. Nothing is solved twice, whichever stage asks."""

    def __init__(
        self, data: TargetData, unique: UniqueRows, engine: Engine, max_support: int | None
    ) -> None:
        self._data, self._engine, self.max_support = data, engine, max_support
        self.roles, self.whole = data.roles, data.unique  # of which `unique` may be a sample
        self.unique, self.settings, self.resources = unique, engine.settings, engine.resources
        self.evaluate, self.race, self.trials = engine.evaluate, engine.race, engine.trials
        self.error_size, self.scores_rows = engine.error_size, engine.scorer.per_row
        self.misses = engine.misses
        self.has_groups = data.plan.groups is not None or data.plan.own_inner is not None
        # The variants without a lesson that were compared, with the plain one first.
        self.tried: list[Proposal] = []
        self._prepared: dict[tuple[int, TargetTransform, bool, int | None], PreparedData] = {}

    def propose(self, variant: Variant) -> Proposal:
        """Prepare the variant's rows, and start its ranges at its likeliest values."""
        transform, target, s = variant.transform, variant.target, self.settings
        kernel = variant.learnt or Kernel(variant.kernel, 1.0, s.coef0, s.degree)
        most = variant.landmarks or self.max_support
        if (key := (id(transform), target, kernel.ignores_offset, most)) not in self._prepared:
            self._prepared[key] = PreparedData.of(self.unique, transform, target, kernel, most)
        data = self._prepared[key]
        axes = {name: axis.on(data, self.unique.weight) for name, axis in s.axes.items()}
        if variant.learnt is not None and variant.near is not None:
            rows = s.growth * len(self.unique)
            return Proposal(variant, space_near(data, kernel, axes, variant.near, rows))
        return Proposal(variant, space_for(data, kernel, axes))

    def trial(self, proposal: Proposal) -> Trial:
        return self.evaluate([proposal.space.start], LOOSE)[0]

    def errors(self, proposal: Proposal) -> Score:
        """Its honest squared errors, whatever the user's score is."""
        return self.squared(
            self.predictions(proposal) if proposal.unseen is None else proposal.unseen
        )

    def predictions(self, proposal: Proposal) -> Floats:
        return self._engine.predictions(self.trial(proposal), len(self._engine.folds))

    def squared(self, predictions: Floats) -> Score:
        return self._squared.of(predictions)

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
    def stretches(self) -> Ints | None:
        """If rows are split by time, the stretch of it that each of `errors` belongs to."""
        time = self._data.plan.time
        return None if time is None else stretches(time[self.unique.first[self.tested]])

    @cached_property
    def shuffled(self) -> tuple[Ints, Ints]:
        """The unique rows in random order, and for each a side, 0 or 1, which groups keep to."""
        random = np.random.default_rng(self.settings.seed)
        order = random.permutation(len(self.unique))
        units = self._data.plan.units(self._data.unique)[self.unique.first]
        labels = np.unique(units, return_inverse=True)[1]
        return order, (random.permutation(labels.max() + 1) % 2)[labels][order]


Stage = Callable[[Proposal, Search], Proposal]
