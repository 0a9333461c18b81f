"""The report's pictures, each as an image to embed. An image cannot run a user's text."""

import base64
import io
import threading
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from svrtune._utils.arrays import Floats, dense
from svrtune.model.fitted import Model, TargetModel
from svrtune.report import charts
from svrtune.report.charts import BLUE, GREY, ORANGE, literal
from svrtune.transforms.moments import sane_distance

_STYLE = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 10,
    "svg.hashsalt": "svrtune",
}
_DRAWING = threading.Lock()  # matplotlib's style is global
_EFFECTS, _EFFECT_ROWS = 6, 40  # columns that get a curve, and rows that it is the mean over


@dataclass(frozen=True)
class Picture:
    title: str
    source: str


def picture(title: str, draw: Callable[[Axes], object], height: float = 3.4) -> Picture:
    # The browser draws the text, with its own fonts. The filter is for this module alone.
    warnings.filterwarnings("ignore", "Glyph", module=__name__)
    with _DRAWING, rc_context(_STYLE):  # type: ignore[arg-type]
        figure, buffer = Figure(figsize=(4.6, height)), io.BytesIO()
        draw(figure.subplots())
        with rc_context({"svg.fonttype": "none"}):
            figure.savefig(
                buffer, format="svg", bbox_inches="tight", metadata={"Date": None, "Creator": None}
            )
    return Picture(
        title, "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
    )


def _label(name: object) -> str:
    text = "".join(c if c.isprintable() else " " for c in str(name))
    return literal(text if len(text) <= 28 else text[:27] + "…")


def _tested(fitted: TargetModel) -> tuple[Floats, Floats]:
    """Measured and predicted values, without the absurd misses that would squash the rest."""
    measured, predicted = fitted.calibration.measured, fitted.calibration.predicted
    misses = np.abs(measured - predicted)
    shown = misses <= (
        sane_distance(misses) if fitted.data.set_aside or fitted.data.notes else np.inf
    )
    return measured[shown], predicted[shown]


def _dots(ax: Axes, x: Floats, y: Floats) -> None:
    ax.plot(
        x, y, "o", color=BLUE, markersize=3.5, markeredgewidth=0, alpha=0.8 if len(x) < 200 else 0.4
    )


def agreement(fitted: TargetModel, ax: Axes) -> None:
    measured, predicted = _tested(fitted)
    _dots(ax, measured, predicted)
    ax.axline((measured.mean(),) * 2, slope=1, color=GREY, linewidth=1)
    ax.set(xlabel=f"measured {_label(fitted.name)}", ylabel="predicted")


def residuals(fitted: TargetModel, ax: Axes) -> None:
    measured, predicted = _tested(fitted)
    _dots(ax, predicted, measured - predicted)
    ax.axhline(0, color=GREY, linewidth=1)
    ax.set(xlabel=f"predicted {_label(fitted.name)}", ylabel="measured − predicted")


def coverage(fitted: TargetModel, ax: Axes) -> None:
    asked, in_order = [0.5, 0.6, 0.7, 0.8, 0.9, 0.95], fitted.split.ordered
    ax.axline((0.5, 0.5), slope=1, color=GREY, linewidth=1)
    ax.plot(asked, [fitted.calibration.back_test(c, in_order) for c in asked], "o-", color=BLUE)
    ax.set(xlabel="coverage asked for", ylabel="rows covered")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1, 0))


def relevance(model: Model, fitted: TargetModel, ax: Axes) -> None:
    shares = model.relevance(fitted)
    top = sorted(model.schema.used, key=lambda j: -shares[j])[:15][::-1]
    ax.barh(
        range(len(top)),
        shares[top],
        0.7,
        color=BLUE,
        tick_label=[_label(model.schema.names[j]) for j in top],
    )
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set_xlabel("share of the distance between rows")


def _effect(model: Model, fitted: TargetModel, place: int, ax: Axes) -> None:
    """The mean prediction over some training rows, with one column set to each of its values."""
    schema, X = model.schema, fitted.known
    columns = np.flatnonzero(schema.sources == place)
    rows, seen = dense(X[:: max(1, X.shape[0] // _EFFECT_ROWS)]), dense(X[:, columns])

    def means(settings: Floats) -> Floats:
        varied = np.tile(rows, (len(settings), 1))
        varied[:, columns[: settings.shape[1]]] = settings.repeat(len(rows), axis=0)
        return np.asarray(fitted.predictor(varied).reshape(len(settings), -1).mean(axis=1))

    category = next((c for c in schema.categories if c.place == place), None)
    calendar = next((c for c in schema.calendars if c.place == place), None)
    if category is not None:
        common = np.argsort(-seen.sum(axis=0), kind="stable")[:8]
        ax.plot(
            means(1.0 * (common[:, None] == np.arange(len(columns)))),
            range(len(common)),
            "o",
            color=BLUE,
        )
        ax.set_yticks(range(len(common)), [_label(category.levels[k] or "(gap)") for k in common])
        ax.margins(0.15)
        ax.set_xlabel(_label(fitted.name))
        return
    values = np.unique(seen[:, 0])
    low, high = np.quantile(seen[:, 0], [0.01, 0.99])
    line = values if len(values) <= 12 else np.linspace(low, high, 40)
    if calendar is None:
        ax.plot(line, means(line[:, None]), "o-" if len(values) <= 12 else "-", color=BLUE)
        marks = np.quantile(seen[:, 0], np.linspace(0.1, 0.9, 9))
        ax.plot(
            marks, np.zeros(9), "|", color=ORANGE, markersize=12, transform=ax.get_xaxis_transform()
        )
    else:
        if np.ptp(line) > 100:  # whole weeks apart, so that the weekly cycle does not alias
            line = np.unique(line[0] + (line - line[0]) // 7 * 7)
        ax.plot((line * 86_400).astype("datetime64[s]"), means(calendar.encode(line)), color=BLUE)
        ax.xaxis.set_major_locator(MaxNLocator(3))
    ax.set(xlabel=_label(schema.names[place]), ylabel=_label(fitted.name))


def effects(model: Model, fitted: TargetModel) -> Iterator[Picture]:
    if len(model.schema.sources) > 20_000:  # too wide to make even a few rows dense
        return
    shares = model.relevance(fitted)
    for place in sorted(model.schema.used, key=lambda j: -shares[j])[:_EFFECTS]:
        yield picture(str(model.schema.names[place]), partial(_effect, model, fitted, place), 2.2)


def of_target(model: Model, fitted: TargetModel) -> dict[str, Picture]:
    bars = 0.8 + 0.24 * min(15, len(model.schema.used))
    return {
        "agreement": picture("Predicted against measured", partial(agreement, fitted)),
        "residuals": picture("Residuals", partial(residuals, fitted)),
        "coverage": picture("Interval coverage", partial(coverage, fitted), 2.8),
        "relevance": picture("Feature relevance", partial(relevance, model, fitted), bars),
        "surface": picture("The search surface", partial(charts.surface, fitted, None, None)),
        "sparsity": picture("Error against support vectors", partial(charts.sparsity, fitted)),
    }
