"""What all drawings share."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from svrtune._utils.arrays import Array, Floats

BLUE, ORANGE, GREY = "#1f6fb2", "#d9661f", "#8a8f98"
_LONGEST_LABEL = 28


def literal(text: object) -> str:
    """Dollar signs in a user's text would start a formula."""
    return str(text).replace("$", r"\$")


def label(name: object) -> str:
    text = "".join(c if c.isprintable() else " " for c in str(name))
    return literal(text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…")


def dots(ax: Axes, x: Array, y: Floats, colour: str = BLUE, name: str | None = None) -> None:
    alpha = 0.8 if len(x) < 200 else 0.4
    ax.plot(x, y, "o", color=colour, markersize=3.5, markeredgewidth=0, alpha=alpha, label=name)


def as_dates(days: Floats) -> Array:
    return np.round(days * 86_400).astype("datetime64[s]")


def date_ticks(ax: Axes, side: str = "x") -> None:
    """Few and short, so that they do not run into each other."""
    axis, places = getattr(ax, f"{side}axis"), AutoDateLocator(minticks=2, maxticks=6)  # type: ignore[no-untyped-call]
    axis.set_major_locator(places)
    axis.set_major_formatter(ConciseDateFormatter(places))  # type: ignore[no-untyped-call]
