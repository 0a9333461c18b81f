"""Whether one model's errors are clearly smaller than another's, and the verdict in words."""

import math
from dataclasses import dataclass

import numpy as np

from svrtune._utils.arrays import Floats, Ints, totals
from svrtune.model.records import VerdictWord

_CONFIDENCE = 0.975  # one-sided; two standard errors when there are many rows
_LEAST_GAIN = 0.01  # of the RMSE: a smaller lead does not matter, however sure it is
_PROMISING_GAIN = 0.05  # a lead of this size that is not sure calls for more rows
_LEAST_ROWS = 20  # with fewer, even a useless model cannot be shown to be so


@dataclass(frozen=True)
class Errors:
    """A model's squared errors by cluster. Rows of a cluster err together, so clusters count."""

    sums: Floats  # as shares of the total weight, in the square of `unit`
    shares: Floats  # of the weight
    unit: float

    @staticmethod
    def of(errors: Floats, weight: Floats, cluster: Ints) -> Errors:
        cluster, share = np.unique(cluster, return_inverse=True)[1], weight / weight.sum()
        unit = float(np.abs(errors).max())  # keeps squares in range
        return Errors(
            totals(cluster, share * (errors / (unit or 1)) ** 2), totals(cluster, share), unit
        )

    @property
    def rmse(self) -> float:
        return self.unit * math.sqrt(self.sums.sum())

    def log_error(self, other: Errors | None = None) -> float:
        """The standard error of the log of the RMSE, or of its ratio to the other's."""
        if len(self.sums) < 2 or not self.unit or (other is not None and not other.unit):
            return 0.0
        base = self.shares if other is None else other.sums / other.sums.sum()
        deviation = np.linalg.norm(self.sums / self.sums.sum() - base)
        return float(deviation / math.sqrt(1 - 1 / len(self.sums)) / 2)

    def lead_over(self, other: Errors) -> float:
        """The share by which this RMSE is lower."""
        return 1 - self.rmse / other.rmse if other.rmse else -float(self.rmse > 0)

    def clearly_beats(self, other: Errors) -> bool:
        from scipy.special import stdtrit

        lead = self.lead_over(other)
        if lead <= _LEAST_GAIN or len(self.sums) < 2:
            return False
        doubt = stdtrit(len(self.sums) - 1, _CONFIDENCE) * self.log_error(other)
        return bool(lead == 1 or -math.log1p(-lead) > doubt)


def verdict(
    ours: Errors, rivals: dict[str, Errors], guesses: list[str], rows: int
) -> tuple[VerdictWord, str]:
    """A word for programs and a sentence for people. Skill is beating all of the `guesses`."""
    guess, best = (min(names, key=lambda name: rivals[name].rmse) for names in (guesses, rivals))
    lead, behind = ours.lead_over(rivals[guess]), rivals[best].lead_over(ours)
    if not ours.clearly_beats(rivals[guess]):
        outcome: VerdictWord = "too few rows"
        if lead > _PROMISING_GAIN:
            text = (
                f"Too few rows to tell: the SVR's error is {lead:.0%} lower than that of guessing "
                f"{guess}, but that could be chance."
            )
        elif rows < _LEAST_ROWS:
            text = f"Too few rows to tell whether the SVR does better than guessing {guess}."
        else:
            outcome = "no skill"
            text = f"No skill: on unseen rows the SVR does not clearly beat guessing {guess}."
        if outcome == "too few rows" and (tests := len(ours.sums)) < min(rows, _LEAST_ROWS):
            text += f" Rows of one group or time err together, so these count as only {tests}."
        if behind > _LEAST_GAIN and rivals[best].clearly_beats(rivals[guess]):
            text += f" The error of {best} is {behind:.0%} lower."
        return outcome, text
    if rivals[best].clearly_beats(ours):
        return (
            "loses",
            f"The SVR has skill, but loses to {best}, whose error is {behind:.0%} lower.",
        )
    if ours.clearly_beats(rivals[best]):
        return "wins", (
            f"The SVR beats every baseline: its error is {ours.lead_over(rivals[best]):.0%} lower "
            f"than that of {best}."
        )
    if max(behind, ours.lead_over(rivals[best])) > 2 * _PROMISING_GAIN:
        return "ties", f"The SVR has skill. These rows cannot tell whether it or {best} is better."
    return "ties", f"The SVR has skill, and is about as good as {best}."
