"""Finding the most probable parameters. The first is always the log of the noise."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from svrtune._utils.arrays import Floats, Ints, Matrix

_RATE, _MOMENTUM, _MEMORY = 0.15, 0.7, 0.95  # Adam's
_NOISE_RATE = 2.0  # the noise may have much further to go than any scale
_SMOOTHING = 0.6  # of the running mean of the blocks' variances
# Random blocks show the broad shape, and neighbourhoods the fine one. These are the share of the
# first steps that have no metric to go by, and that of the later passes which are neighbourhoods.
_WARM_UP, _NEAR = 0.15, 0.7
_PASS = 8  # the most blocks that are drawn at once
_SPLIT_ROWS = 2000  # that choose a split's direction
_NOISE_RANGE = -7.0, 4.0  # rounding outweighs less noise in a kernel that is still moving
_EXACT_NOISE = -12.0
_REACH = 12.0  # the farthest that L-BFGS may take any other parameter


@dataclass(frozen=True)
class Block:
    X: Matrix
    y: Floats
    weight: Floats  # divides a row's noise

    def __getitem__(self, rows: Ints) -> Block:
        return Block(self.X[rows], self.y[rows], self.weight[rows])


@dataclass(frozen=True)
class Step:
    loss: float
    gradient: Floats
    variance: float  # of the signal


@dataclass(frozen=True)
class Learnt:
    theta: Floats
    variance: float


class Model(Protocol):
    deviation: Floats  # of the prior, whose mean is 0

    def step(self, theta: Floats, block: Block, pooled: float | None = None) -> Step: ...

    def places(self, theta: Floats, X: Floats) -> Floats: ...


def neighbourhoods(Z: Floats, count: int, wanted: int, random: np.random.Generator) -> list[Ints]:
    """Some of the `count` equal parts that cuts across random, wide directions make of Z's rows."""

    def split(some: Ints, count: int, picks: Ints) -> list[Ints]:
        if count == 1 or len(picks) == 0:
            return [some] * len(picks)
        own = Z[some]
        probe = own[:: 1 + len(some) // _SPLIT_ROWS]
        probe = probe - probe.mean(axis=0)
        along = own @ (random.normal(size=len(probe)) @ probe)
        order, half = some[np.argsort(along, kind="stable")], count // 2
        cut = len(some) * half // count
        return split(order[:cut], half, picks[picks < half]) + split(
            order[cut:], count - half, picks[picks >= half] - half
        )

    found = split(np.arange(len(Z)), count, random.permutation(count)[:wanted])
    return [found[k] for k in random.permutation(len(found))]


def adam(
    model: Model,
    data: Block,
    start: Floats,
    steps: int,
    size: int,
    seed: int,
    check: Callable[[], None],
) -> Learnt:
    """Each step sees one block of at most `size` rows, so its cost does not grow with the table."""
    random, theta, n = np.random.default_rng(seed), start.copy(), len(data.y)
    count, precision = math.ceil(n / size), model.deviation**-2.0
    mean, square, variance, blocks = np.zeros(len(theta)), np.zeros(len(theta)), None, list[Ints]()
    wanted = max(_PASS, min(count // 4, steps // 6))
    for k in range(1, steps + 1):
        check()
        if not blocks:
            if count > 1 and k > _WARM_UP * steps and random.random() < _NEAR:
                blocks = neighbourhoods(model.places(theta, data.X), count, wanted, random)
            else:
                blocks = np.array_split(random.permutation(n), count)[:wanted]
        block = data[blocks.pop()]
        try:
            found = model.step(theta, block, variance if count > 1 else None)
        except np.linalg.LinAlgError:
            theta[0] += 0.5
            continue
        variance = found.variance + (
            0 if variance is None else _SMOOTHING * (variance - found.variance)
        )
        gradient = found.gradient * (n / len(block.y)) + precision * theta
        mean += (1 - _MOMENTUM) * (gradient - mean)
        square += (1 - _MEMORY) * (gradient**2 - square)
        rate = _RATE * min(1, 2 * (1 - (k - 1) / steps)) / (1 - _MOMENTUM**k)
        move = rate * mean / (np.sqrt(square / (1 - _MEMORY**k)) + 1e-6)
        move[0] *= _NOISE_RATE
        theta -= move
        theta[0] = min(max(theta[0], _NOISE_RANGE[0]), _NOISE_RANGE[1])
    return Learnt(theta, variance or 1.0)


def minimise(
    objective: Callable[[Floats], tuple[float, Floats]],
    start: Floats,
    bounds: list[tuple[float, float]],
    rows: int,
    steps: int,
    tolerance: float,
    check: Callable[[], None],
) -> Floats:
    """L-BFGS, for the loss of so many rows."""
    from scipy import optimize

    unit = 10 / rows  # makes the first step a sensible size

    def scaled(theta: Floats) -> tuple[float, Floats]:
        check()
        try:
            loss, gradient = objective(theta)
        except np.linalg.LinAlgError:  # rounding outweighs so little noise: ask for more
            return 1e3, -np.eye(1, len(theta))[0]
        return loss * unit, gradient * unit

    options = {"maxfun": steps, "ftol": tolerance, "gtol": 0.02}
    found = optimize.minimize(
        scaled, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    # Rounded, so that the last bits of the input cannot steer the search.
    return np.asarray(found.x).round(4)


def with_prior(model: Model, theta: Floats, block: Block, share: float = 1.0) -> Step:
    """The block's loss with this share of the prior's."""
    found, pull = model.step(theta, block), share * theta / model.deviation**2
    return Step(found.loss + 0.5 * float(theta @ pull), found.gradient + pull, found.variance)


def converge(
    model: Model, block: Block, start: Floats, steps: int, check: Callable[[], None]
) -> tuple[float, Learnt]:
    """The least loss on one block, and where it is. A function without noise needs the optimum."""
    bounds = [(_EXACT_NOISE, _NOISE_RANGE[1])] + [(-_REACH, _REACH)] * (len(start) - 1)
    best = [(math.inf, Learnt(start, 1.0))]  # L-BFGS may end where rounding has taken over

    def objective(theta: Floats) -> tuple[float, Floats]:
        found = with_prior(model, theta, block)
        if found.loss < best[0][0]:
            best[0] = found.loss, Learnt(theta.copy(), found.variance)
        return found.loss, found.gradient

    minimise(objective, start, bounds, len(block.y), steps, 1e-5, check)
    return best[0]
