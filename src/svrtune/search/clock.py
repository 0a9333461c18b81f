"""Keeping a search and its refit within a deadline."""

import math
import time

from svrtune._utils.resources import Resources
from svrtune._utils.threads import OutOfTime
from svrtune.search.engine import Engine

_CAUTION = 1.6  # a fit's time grows with the square of the rows, times this to be safe
_RESERVE = 0.1, 0.7  # the least and the most of the time left that is kept for the refit


class Clock:
    def __init__(self, resources: Resources, rows: int) -> None:
        self._resources, self._rows = resources, rows
        self.pace: Engine | None = None  # the latest engine, whose timings predict the next fits'

    @property
    def _left(self) -> float:
        return self._resources.deadline - time.perf_counter()

    def _seconds_for(self, rows: int) -> float:
        return _CAUTION * self.pace.slowest * (rows / self.pace.rows) ** 2 if self.pace else 0.0

    def for_searching(self, rows: int = 0) -> Resources:
        """Resources that leave time to refit. Raises `OutOfTime` if one fit on `rows` would not."""
        if (left := self._left) == math.inf:
            return self._resources
        reserve = min(max(self._seconds_for(self._rows), _RESERVE[0] * left), _RESERVE[1] * left)
        if rows and self._seconds_for(rows) > left - reserve:
            raise OutOfTime
        return self._resources.until(self._resources.deadline - reserve)

    def affordable_rows(self) -> float:
        """How many there is still time to fit."""
        return self._rows * math.sqrt(max(self._left, 0) / (self._seconds_for(self._rows) or 1e-9))
