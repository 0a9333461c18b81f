"""Drawings of a model's errors on rows that it did not see."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from svrtune._utils.arrays import Floats, Ints, Matrix, dense
from svrtune._utils.errors import InputError
from svrtune.model.fitted import TargetModel
from svrtune.report.style import BLUE, GREY, ORANGE, as_dates, date_ticks, dots, label
from svrtune.table.schema import Schema
from svrtune.transforms.moments import sane_distance

_BIN_ROWS, _MOST_BINS = 15, 8  # for the RMSE along the unfamiliarity


@dataclass(frozen=True)
class Tested:
    """Encoded rows with their measured and predicted targets."""

    fitted: TargetModel
    X: Matrix
    measured: Floats
    predicted: Floats
    known: Ints | None = None  # their places among the model's known rows, unless they are new

    @staticmethod
    def held_out(fitted: TargetModel) -> Tested:
        """Without the absurd misses that would squash the rest."""
        measured, predicted = fitted.calibration.measured, fitted.calibration.predicted
        misses = np.abs(measured - predicted)
        most = sane_distance(misses) if fitted.data.set_aside or fitted.data.notes else np.inf
        rows = np.flatnonzero(misses <= most)
        return Tested(fitted, fitted.known[rows], measured[rows], predicted[rows], rows)

    def own_up(self, ax: Axes) -> Axes:
        if self.known is not None and (
            left := len(self.fitted.calibration.measured) - len(self.known)
        ):
            ax.set_title(f"without the {left:,} farthest of the rows", fontsize="small", loc="left")
        return ax

    @property
    def unfamiliarity(self) -> Floats:
        familiarity = self.fitted.familiarity
        if self.known is None:
            return familiarity.unfamiliarity(self.X)
        return familiarity.rank(familiarity.of_known[self.known])


def parity(rows: Tested, ax: Axes) -> Axes:
    dots(ax, rows.measured, rows.predicted)
    ax.axline((rows.measured.mean(),) * 2, slope=1, color=GREY, linewidth=1)
    ax.set(xlabel=f"measured {label(rows.fitted.name)}", ylabel="predicted")
    return rows.own_up(ax)


def residuals(rows: Tested, ax: Axes) -> Axes:
    dots(ax, rows.predicted, rows.measured - rows.predicted)
    ax.axhline(0, color=GREY, linewidth=1)
    ax.set(xlabel=f"predicted {label(rows.fitted.name)}", ylabel="measured − predicted")
    return rows.own_up(ax)


def domain(rows: Tested, ax: Axes) -> Axes:
    far, sizes = rows.unfamiliarity, np.abs(rows.measured - rows.predicted)
    dots(ax, far, sizes)
    bins = np.array_split(np.argsort(far), np.clip(len(far) // _BIN_ROWS, 1, _MOST_BINS))
    curve = [(far[some].mean(), np.sqrt(np.mean(sizes[some] ** 2))) for some in bins]
    ax.plot(*zip(*curve, strict=True), "o-", color=ORANGE, label="RMSE")
    ax.set(xlabel="unfamiliarity", ylabel=f"error in {label(rows.fitted.name)}", xlim=(-0.03, 1.03))
    ax.legend(fontsize="small")
    return rows.own_up(ax)


def timeline(rows: Tested, schema: Schema, ax: Axes) -> Axes:
    """Along the time column or the first date. Failing those, ordered rows are just counted."""
    split, dates = rows.fitted.split, {c.place: c for c in schema.calendars}
    named = [j for j in (*dates, *schema.numbers) if str(schema.names[j]) == split.time]
    if places := named or ([] if split.ordered else list(dates)):
        column = int(np.argmax(schema.sources == places[0]))
        x, name = dense(rows.X[:, [column]])[:, 0], label(schema.names[places[0]])
    elif split.ordered:
        x, name = np.arange(1, len(rows.measured) + 1, dtype=np.float64), "rows, in order of time"
        name = "rows, as they were given" if rows.known is None else name
    else:
        raise InputError("a timeline needs rows in order: fit with a date column, or with time=")
    order, is_date = np.argsort(x, kind="stable"), bool(places) and places[0] in dates
    along = as_dates(x[order]) if is_date else x[order]
    dots(ax, along, rows.measured[order], GREY, "measured")
    if len(np.unique(x)) == len(x):
        ax.plot(along, rows.predicted[order], color=BLUE, linewidth=1, label="predicted")
    else:  # several series share their times
        dots(ax, along, rows.predicted[order], BLUE, "predicted")
    if is_date:
        date_ticks(ax)
    ax.set(xlabel=name, ylabel=label(rows.fitted.name))
    ax.legend(fontsize="small", ncols=2, loc="lower right", bbox_to_anchor=(1, 1), frameon=False)
    return ax


def coverage(fitted: TargetModel, ax: Axes) -> Axes:
    asked, in_order = [0.5, 0.6, 0.7, 0.8, 0.9, 0.95], fitted.split.ordered
    ax.axline((0.5, 0.5), slope=1, color=GREY, linewidth=1)
    ax.plot(asked, [fitted.calibration.back_test(c, in_order) for c in asked], "o-", color=BLUE)
    ax.set(xlabel="coverage asked for", ylabel="rows covered")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1, 0))
    return ax
