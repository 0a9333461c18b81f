"""What is asked of a file."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from svrtune.table.table import Conventions


@dataclass(frozen=True)
class ReadOptions:
    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    skip_lines: int = 0
    conventions: Conventions = field(default_factory=Conventions)
    expected: Collection[str] = ()  # names that the header should have
    # Rows to predict are read in parts, and a row that may be data is. `expected` are the inputs.
    predicting: bool = False
    labels: Collection[str] = ()  # that the fit met. A row that begins with one is data.

    def expecting(self, names: Collection[str]) -> ReadOptions:
        return replace(self, expected=names)
