"""The paper's three test functions, and its way of sampling them."""

from collections.abc import Callable

import numpy as np

from svrtune._utils.arrays import Floats

FUNCTIONS: dict[str, Callable[[Floats], Floats]] = {
    "r1": lambda x: np.sinc(x / np.pi),
    "r2": lambda x: np.sin(0.25 * x**2),
    "r3": lambda x: np.exp(-(x**2)),
}
FORMULAS = {"r1": "sin|x| / |x|", "r2": "sin(x²/4)", "r3": "exp(−x²)"}
NOISE = 0.1  # the deviation that the paper's numbers fit, though its text says otherwise


def draw(name: str, seed: int) -> tuple[Floats, Floats, Floats]:
    """100 noisy points on [-10, 10]: X, y, and the true function at X."""
    random = np.random.default_rng([seed, list(FUNCTIONS).index(name)])
    x = random.uniform(-10, 10, 100)
    truth = FUNCTIONS[name](x)
    return x[:, None], truth + NOISE * random.normal(size=100), truth
