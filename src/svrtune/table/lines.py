"""The account of a file's lines. Each is the header, data, or passed over for a reason."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from svrtune._utils.arrays import Ints
from svrtune._utils.errors import listing

EMPTY = "empty"


@dataclass(frozen=True)
class LineCount:
    """Lines of text, or rows of a sheet. A row with a line break in a cell is several lines."""

    total: int
    header: int
    data: int
    passed_over: dict[str, int]  # by reason


@dataclass
class Account:
    """Filled in as a file is read. `total` is counted before any line is judged."""

    total: int = 0
    header: int = 0
    data: int = 0
    passed_over: Counter[str] = field(default_factory=Counter)
    rows: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))  # the first few
    assumptions: list[str] = field(default_factory=list)  # sentences for the user

    def pass_over(self, reason: str, rows: Ints, lines: int) -> None:
        if lines:
            self.passed_over[reason] += lines
            self.rows[reason] += rows[:1000].tolist()

    def closed(self) -> LineCount:
        if self.header + self.data + self.passed_over.total() != self.total:
            raise RuntimeError(f"svrtune lost count of a file's lines, which is its fault: {self}")
        return LineCount(self.total, self.header, self.data, dict(self.passed_over))

    def remarks(self, source: str) -> list[str]:
        """What the user should hear of at once. Empty lines are only counted."""
        parts = [f"{rows_named(rows)}, {why}" for why, rows in self.rows.items() if why != EMPTY]
        passed = [f"Passed over in {source}: {'; '.join(parts)}."] if parts else []
        return passed + self.assumptions


def rows_named(numbers: list[int]) -> str:
    if len(numbers) > 2 and numbers[-1] - numbers[0] == len(numbers) - 1:
        return f"rows {numbers[0]} to {numbers[-1]}"
    return f"{'row' if len(numbers) == 1 else 'rows'} {listing(numbers, 5)}"
