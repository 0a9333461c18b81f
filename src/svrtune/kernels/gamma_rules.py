"""scikit-learn's two rules for gamma."""

import numpy as np

from svrtune._utils.arrays import Floats
from svrtune.kernels.points import Points
from svrtune.kernels.table import SAME_POINT

RULES = ("scale", "auto")


def gamma_by(rule: str, points: Points, centre: Floats | None, weight: Floats) -> float:
    """1/columns for "auto". For "scale", that over the variance of all cells together.

    `centre` was subtracted from the points. Each row counts by its weight.
    """
    columns = int(points.X.shape[1])
    if rule == "auto":
        return 1 / columns
    share = weight / weight.sum()
    means = share @ points.X
    between = np.var(means if centre is None else means + centre)
    squares = share @ points.norms
    within = squares - means @ means
    total = float((within if within > SAME_POINT * squares else 0) + columns * between)
    return 1 / total if total > 0 else 1.0
