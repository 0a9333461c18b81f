"""What is known about a fit besides its function, as the summary and the report need it."""

from dataclasses import dataclass, field
from typing import Literal

from svrtune._utils.errors import listing

VerdictWord = Literal["wins", "ties", "loses", "too few rows", "no skill"]
_SCALES = {
    "given": "as given",
    "own": "each on its own scale",
    "log": "skewed ones on a log-like scale",
    "shared": "on one shared scale",
}


@dataclass(frozen=True)
class SplitRule:
    """How the rows were split for tuning, for the error and for the intervals."""

    groups: list[str] = field(default_factory=list)  # the names of the columns
    time: str | None = None  # the name of the column
    found_time: bool = False  # whether that column was found, and not named by the user
    ordered: bool = False  # whether every split trains on earlier rows and tests on later
    own_inner: bool = False  # whether the user gave the splits for tuning
    own_outer: bool = False  # whether the user gave those for the error
    repeats_together: bool = True

    def describe(self, command_line: bool = False) -> str:
        """The end of a sentence that begins "Rows were split"."""
        rules = ["by your own splits"] if self.own_inner or self.own_outer else []
        if self.ordered:
            rule = {None: "in row order", "time": "by time"}.get(
                self.time, f"by time in {self.time}"
            )
            rule += ", training on earlier rows and testing on later"
            if self.found_time:
                option = "--no-time" if command_line else "time=False"
                rule += f" (a date column in row order; {option} turns this off)"
            rules.append(rule)
        if self.groups:
            rules.append(f"by whole groups of {listing(self.groups)}")
        if self.own_outer and not self.own_inner and len(rules) == 1:
            rules.append("at random within those for tuning")
        if rules:
            return ", and ".join(rules)
        return "at random, keeping repeated rows together" if self.repeats_together else "at random"


@dataclass(frozen=True)
class Choices:
    """What "auto" chose, besides the kernel and its parameters."""

    columns: Literal["given", "own", "log", "shared"] = "own"  # the scale that they are on
    normalised: bool = False  # whether each row is, as a spectrum
    derivative: int = 0  # along the row
    components: bool = False
    learnt_scales: bool = False
    warps: bool = False
    trend: bool = False  # whether a straight line lies under the kernel
    unused_dates: tuple[str, ...] = ()  # the sides of time that did not help on later rows
    log_target: bool = False

    def in_words(self) -> dict[str, str]:
        """By topic. A topic on which the plain choice stands is absent, except for the columns."""
        parts = ["normalised rows"] if self.normalised else []
        parts += (
            [f"{('first', 'second')[self.derivative - 1]} derivative"] if self.derivative else []
        )
        parts += ["as principal components"] if self.components else []
        words = {"columns": ", ".join(parts) or _SCALES[self.columns]}
        if self.learnt_scales:
            words["scales"] = f"a learnt scale {'and warp ' if self.warps else ''}for each"
        if self.trend:
            words["trend"] = "a linear trend under the kernel, which only time follows without end"
        if self.unused_dates:
            words["time"] = f"without {listing(self.unused_dates)}, for no gain on later rows"
        return words | {"target": "on a log scale"} if self.log_target else words


@dataclass(frozen=True)
class SearchInfo:
    """How the search and the refit went."""

    rows: int  # that the final fit was given
    folds: int
    scoring: str
    choices: Choices | None  # None for a named search
    converged: bool
    iterations: int
    forced_landmarks: bool
    timed_out: bool
    seed: int


@dataclass(frozen=True)
class WorstRow:
    row: int
    measured: float
    predicted: float
    cells: list[tuple[str, str]]  # a column's name and the cell's text


@dataclass(frozen=True)
class DataInfo:
    """What the table showed. Rows are numbered as in the user's file, or from 0 in Python."""

    target_mean: float
    set_aside: list[int]  # rows that were not trained on, as their targets look mistyped
    worst: list[WorstRow]
    outer_errors: bool  # whether the held-out errors come from outer folds, or from the search's
    rows_without_target: int = 0
    giveaways: list[str] = field(default_factory=list)  # columns that give the target away
    looks_grouped: list[str] = field(default_factory=list)  # columns that seem to name a group
    notes: list[str] = field(default_factory=list)  # further warnings


@dataclass(frozen=True)
class Assessment:
    """The error on rows that the search never saw."""

    method: str
    rows: int
    rmse: float
    rmse_se: float
    mae: float
    r2: float
    baselines: dict[str, float]  # the RMSE of each
    outcome: VerdictWord  # a word for programs
    verdict: str  # and a sentence for people
    dominant_rows: list[int] = field(default_factory=list)  # the few that make most of the error
    rmse_without_dominant: float | None = None
    assumptions: list[str] = field(default_factory=list)  # that some baselines rest on
    coverage: float | None = None  # of the 90% intervals, only on the user's test table
    bias: float | None = None  # the mean of predicted less measured; format 1 has none

    @property
    def is_good(self) -> bool:
        return self.outcome in ("wins", "ties")
