"""What every export holds: the way from a row to its predictions, without the record of the fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from svrtune._utils.errors import InputError
from svrtune.kernels.table import NAMES
from svrtune.model.fitted import Model
from svrtune.model.predictor import Expansion, Predictor, Term
from svrtune.table.schema import Category, Schema
from svrtune.transforms.steps import FeatureTransform
from svrtune.transforms.target import TargetTransform


@dataclass(frozen=True)
class Portable:
    schema: Schema
    predictors: list[Predictor]
    targets: list[str]  # the name of each predictor's
    flat: bool  # whether predictions have one dimension

    def __post_init__(self) -> None:
        for term in self.terms:
            if (kernel := term.expansion.kernel.name) not in NAMES:
                raise InputError(
                    f"a model with a {kernel} kernel cannot be exported, since only your own code "
                    "can work out the kernel's values. Fit it with a named kernel, such as 'rbf'"
                )

    @staticmethod
    def of_model(model: Model) -> Portable:
        predictors, names = [t.predictor for t in model.targets], [t.name for t in model.targets]
        return Portable(model.schema, predictors, names, model.flat)

    @staticmethod
    def of_function(expansion: Expansion, names: list[Any] | None, width: int) -> Portable:
        """An SVR, whose transform has no steps. It has no value for a gap, so NaN stays NaN."""
        places, fill = np.arange(width), np.full(width, np.nan)
        schema = Schema(names or places.tolist(), names is not None, places, fill, places[:0])
        term = Term(FeatureTransform([]), expansion, TargetTransform())
        return Portable(schema, [Predictor([term])], ["y"], flat=True)

    @property
    def terms(self) -> list[Term]:
        return [term for predictor in self.predictors for term in predictor.terms]

    @property
    def inputs(self) -> list[int]:
        """The places of the columns that an export takes."""
        return self.schema.matrix_columns if self.schema.only_numbers else self.schema.used

    @property
    def input_names(self) -> list[str]:
        return [str(self.schema.names[j]) for j in self.inputs]


def known_labels(category: Category) -> dict[str, int]:
    """The spellings that an export looks up, each with its level. "" is the gap."""
    levels = category.levels
    spellings = {"", *category.spellings, *levels, *map(str.lower, levels)}
    return {spelling: category.level(spelling) for spelling in sorted(spellings)}
