"""The report's pictures, each as an image to embed. An image cannot run a user's text."""

import base64
import io
import threading
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from svrtune.model.fitted import Model, TargetModel
from svrtune.report import column_charts, error_charts
from svrtune.report.error_charts import Tested
from svrtune.report.search_charts import sparsity, surface

_STYLE = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 10,
    "svg.hashsalt": "svrtune",
}
_DRAWING = threading.Lock()  # matplotlib's style is global
_EFFECTS, _LEAST_SHARE = 6, 0.005  # columns that get a curve, and their importance beside the first
_WIDEST = 20_000  # columns, of which a few rows can still be made dense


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


def effects(model: Model, fitted: TargetModel) -> Iterator[Picture]:
    if len(model.schema.sources) > _WIDEST:
        return
    shares = model.relevance(fitted)
    for place in column_charts.ranked(model, fitted)[:_EFFECTS]:
        if shares[place] >= _LEAST_SHARE * shares.max() > 0:
            draw = partial(column_charts.effect, model, fitted, place)
            yield picture(column_charts.name_of(model, place), draw, 2.2)


def of_target(model: Model, fitted: TargetModel) -> dict[str, Picture]:
    rows, bars = Tested.held_out(fitted), min(column_charts.MOST_BARS, len(model.schema.used))
    found = {
        "parity": picture("Predicted against measured", partial(error_charts.parity, rows)),
        "residuals": picture("Residuals", partial(error_charts.residuals, rows)),
        "coverage": picture("Interval coverage", partial(error_charts.coverage, fitted), 2.8),
        "surface": picture("The search surface", partial(surface, fitted, None, None)),
        "sparsity": picture("Error against support vectors", partial(sparsity, fitted)),
    }
    if fitted.split.ordered:
        found["timeline"] = picture("Timeline", partial(error_charts.timeline, rows, model.schema))
    if not model.schema.of_kernel:
        draw = partial(column_charts.importance, model, fitted)
        height = 0.8 + 0.24 * bars if model.spectrum is None else 3.0
        found["importance"] = picture("Importance", draw, height)
        found["domain"] = picture("Error against unfamiliarity", partial(error_charts.domain, rows))
    return found
