"""What the encoded columns stand for, as far as a search treats them differently."""

from dataclasses import dataclass, field

import numpy as np

from svrtune._utils.arrays import Floats, Ints, Matrix
from svrtune.model.domain import time_columns
from svrtune.table.schema import Schema
from svrtune.transforms.steps import FeatureTransform

_MANY_LEVELS = 8  # from which a category is learnt as one column
_CYCLES = {1.0: "daily", 7.0: "weekly", 365.25: "yearly"}


@dataclass(frozen=True)
class Roles:
    sources: Ints  # for each encoded column, the user's column that it came from
    measures: Ints  # those that have a range to leave
    categories: list[Ints] = field(default_factory=list)  # the columns of each with many levels
    spectrum: Ints | None = None
    # Where rows are split by time: the columns that say how late a row is, and each named cycle's.
    clock: list[int] = field(default_factory=list)
    cycles: dict[str, list[int]] = field(default_factory=dict)
    # If they are a kernel's values: what makes rows of them whose dot products are those values.
    factor: FeatureTransform | None = None

    @property
    def of_time(self) -> list[int]:
        return [*self.clock, *(column for own in self.cycles.values() for column in own)]


def roles_of(schema: Schema, X: Matrix, time: Floats | None, spectrum: Ints | None) -> Roles:
    """`spectrum` holds places among the user's columns."""
    sources, clock, cycles = schema.sources, [], dict[str, list[int]]()
    many = [c.place for c in schema.categories if len(c.levels) >= _MANY_LEVELS]
    if time is not None:
        clock = time_columns(schema, X, time)
        for calendar in schema.calendars:
            clock.append(first := schema.trend_column(calendar))
            for k, period in enumerate(calendar.periods):
                name = f"the {_CYCLES[period]} cycle"
                cycles.setdefault(name, []).extend([first + 1 + 2 * k, first + 2 + 2 * k])
    return Roles(
        sources,
        np.flatnonzero(schema.measures),
        [np.flatnonzero(sources == place) for place in many],
        None if spectrum is None else np.searchsorted(schema.numbers, spectrum),
        clock,
        cycles,
    )
