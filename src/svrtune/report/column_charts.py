"""Drawings of what each column does for a model."""

import itertools
import re
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator, PercentFormatter

from svrtune._utils.arrays import Array, Bools, Floats, Ints, dense
from svrtune.model.fitted import Model, TargetModel
from svrtune.model.importance import bands_of
from svrtune.report.style import BLUE, GREY, ORANGE, as_dates, date_ticks, label

MOST_BARS = 15
_MEAN_OVER = 40  # rows, for an effect
_CURVE_STEPS, _MAP_STEPS, _FEW_VALUES, _MOST_LEVELS = 40, 24, 12, 8
_FEW_TICKS = 3
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_SHARE = "share of the error added by shuffling"


def name_of(model: Model, place: int) -> str:
    """An array's columns go by the position that picks them."""
    by_position = not (model.schema.named or model.from_command_line)
    return f"feature {place}" if by_position else str(model.schema.names[place])


def ranked(model: Model, fitted: TargetModel) -> list[int]:
    """The columns in use that are not part of a spectrum, the most important first."""
    shares, channels = model.relevance(fitted), _channels(model)
    return sorted(set(model.schema.used) - set(channels), key=lambda j: (-shares[j], j))


def _channels(model: Model) -> Ints:
    return np.zeros(0, np.intp) if model.spectrum is None else model.schema.numbers[model.spectrum]


def _wavelengths(model: Model) -> tuple[Floats, str]:
    """The numbers in the channels' names if they run one way, and otherwise their places."""
    found = [_NUMBER.findall(str(model.schema.names[j])) for j in _channels(model)]
    if model.schema.named and all(found):
        values = np.array([float(numbers[-1]) for numbers in found])
        if (np.diff(values) > 0).all() or (np.diff(values) < 0).all():
            return values, "wavelength or channel"
    return np.arange(1, len(found) + 1, dtype=np.float64), "channel"


def _in_percent(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(PercentFormatter(1))


def _along_the_spectrum(model: Model, fitted: TargetModel, ax: Axes) -> None:
    assert model.spectrum is not None
    (at, name), shares = _wavelengths(model), model.relevance(fitted)
    bands, own = bands_of(model.spectrum), shares[_channels(model)]
    edges = [at[0], *((at[band[0] - 1] + at[band[0]]) / 2 for band in bands[1:]), at[-1]]
    heights = [own[band].sum() for band in bands]
    ax.stairs(heights, edges, fill=True, color=BLUE, label="each band")
    mean = dense(fitted.known[:, model.spectrum]).mean(axis=0)
    shape = (mean - mean.min()) / (np.ptp(mean) or 1) * (max(heights) or 1)
    ax.plot(at, shape, color=GREY, linewidth=1, label="the mean spectrum's shape")
    _in_percent(ax.yaxis)
    others = [f"{label(name_of(model, j))} {shares[j]:.0%}" for j in ranked(model, fitted)[:3]]
    ax.set(xlabel=name + (f"\nbeside it: {', '.join(others)}" if others else ""), ylabel=_SHARE)
    ax.legend(fontsize="small", ncols=2, loc="lower right", bbox_to_anchor=(1, 1), frameon=False)


def importance(model: Model, fitted: TargetModel, ax: Axes) -> Axes:
    shares = model.relevance(fitted)
    if model.spectrum is not None:
        _along_the_spectrum(model, fitted, ax)
    else:
        top = ranked(model, fitted)[:MOST_BARS][::-1]
        names = [label(name_of(model, j)) for j in top]
        ax.barh(range(len(top)), shares[top], 0.7, color=BLUE, tick_label=names)
        _in_percent(ax.xaxis)
        ax.set(xlabel=_SHARE, xlim=(0, 1.05 * shares.max() or 1))
    if not shares.any():
        ax.text(0.5, 0.5, "no column helps on held-out rows", ha="center", transform=ax.transAxes)
    return ax


@dataclass(frozen=True)
class _Sweep:
    """The values that one of the user's columns is set to."""

    name: str
    columns: Ints  # encoded
    settings: Floats  # a row for each value
    at: Array  # where each is drawn
    levels: list[str] | None = None  # for a category
    deciles: Array | None = None  # for a number or a date
    shown: Bools | bool = True

    def mark(self, ax: Axes, side: str) -> None:
        ax.set(**{f"{side}label": self.name})
        if self.levels is not None:
            getattr(ax, f"set_{side}ticks")(self.at, self.levels)
        elif self.at.dtype.kind == "M":
            date_ticks(ax, side)
        elif len(self.at) <= _FEW_TICKS:
            getattr(ax, f"set_{side}ticks")(self.at)


def _sweep(model: Model, fitted: TargetModel, place: int, steps: int) -> _Sweep:
    schema, columns = model.schema, np.flatnonzero(model.schema.sources == place)
    name, seen = label(name_of(model, place)), dense(fitted.known[:, columns])
    for category in (c for c in schema.categories if c.place == place):
        common = np.argsort(-seen.sum(axis=0), kind="stable")[:_MOST_LEVELS]
        levels = [label(category.levels[k] or "(gap)") for k in common]
        settings = 1.0 * (common[:, None] == np.arange(len(columns)))
        return _Sweep(name, columns, settings, np.arange(len(common)), levels)
    line, deciles = np.unique(seen[:, 0]), np.quantile(seen[:, 0], np.arange(1, 10) / 10)
    if len(line) > _FEW_VALUES:
        low, high = np.quantile(seen[:, 0], [0.01, 0.99])
        line = np.linspace(low, high, steps)
    for calendar in (c for c in schema.calendars if c.place == place):
        if np.ptp(line) > 100:  # whole weeks apart, so that the weekly cycle does not alias
            line = np.unique(line[0] + (line - line[0]) // 7 * 7)
        # Between seasons of measurements, a date's cycles are only a guess.
        near = np.abs(line[:, None] - seen[:, 0]).min(axis=1) <= max(np.ptp(line) / steps, 7)
        settings, at = calendar.encode(line), as_dates(line)
        return _Sweep(name, columns, settings, at, None, as_dates(deciles), near)
    settings = np.zeros((len(line), len(columns)))  # with no mark of a gap or a limit
    settings[:, 0] = line
    return _Sweep(name, columns, settings, line, None, deciles)


def _means(fitted: TargetModel, sweeps: list[_Sweep]) -> Floats:
    """The mean prediction over some training rows, for every combination of the sweeps' values."""
    X, (*others, last), found = fitted.known, sweeps, []
    rows = dense(X[:: max(1, X.shape[0] // _MEAN_OVER)])
    varied = np.tile(rows, (len(last.settings), 1))
    varied[:, last.columns] = last.settings.repeat(len(rows), axis=0)
    for settings in itertools.product(*(sweep.settings for sweep in others)):
        for sweep, setting in zip(others, settings, strict=True):
            varied[:, sweep.columns] = setting
        found.append(fitted.predictor(varied).reshape(len(last.settings), -1).mean(axis=1))
    return np.array(found)


def effect(model: Model, fitted: TargetModel, place: int, ax: Axes) -> Axes:
    sweep = _sweep(model, fitted, place, _CURVE_STEPS)
    (means,) = _means(fitted, [sweep])
    if sweep.levels is not None:
        ax.plot(means, sweep.at, "o", color=BLUE)
        ax.margins(0.15)
        sweep.mark(ax, "y")
        ax.set_xlabel(label(fitted.name))
        return ax
    style = "o-" if len(means) <= _FEW_VALUES else "-" if np.all(sweep.shown) else ".-"
    ax.plot(sweep.at, np.where(sweep.shown, means, np.nan), style, color=BLUE)
    if sweep.deciles is not None:
        floor = ax.get_xaxis_transform()
        ax.plot(sweep.deciles, np.zeros(9), "|", color=ORANGE, markersize=12, transform=floor)
    sweep.mark(ax, "x")
    ax.set_ylabel(label(fitted.name))
    return ax


def effect_map(model: Model, fitted: TargetModel, places: list[int], ax: Axes) -> Axes:
    x, y = (_sweep(model, fitted, place, _MAP_STEPS) for place in places)
    means = _means(fitted, [y, x])
    if x.levels or y.levels or min(means.shape) <= _FEW_VALUES or not np.ptp(means):
        filled = ax.pcolormesh(x.at, y.at, means, shading="nearest")
    else:
        filled = ax.contourf(x.at, y.at, means, 12)  # type: ignore[assignment]
    ax.figure.colorbar(filled, ax=ax, label=label(fitted.name))
    x.mark(ax, "x")
    y.mark(ax, "y")
    return ax
