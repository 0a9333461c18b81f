"""Stages that decide what a model does beyond its rows: a linear trend, and its use of time."""

from dataclasses import replace
from typing import Any

import numpy as np

from svrtune._utils.arrays import Floats
from svrtune.cv.scoring import Score
from svrtune.kernels import gram
from svrtune.kernels.points import Points
from svrtune.learning.likelihood import Likelihood
from svrtune.search.interface import Lesson, Proposal, Search, Variant
from svrtune.search.lessons import block_of
from svrtune.search.variants import beats, try_out
from svrtune.transforms.steps import FeatureTransform

_EDGE, _LEAST_EDGE = 0.12, 2  # the share and the least number of rows at each end of a trend
_SURE, _GAIN = (
    2.0,
    0.5,
)  # at those ends: a trend's lead in standard errors, and its share of the loss
_TAIL = (
    4.0  # deviations. A column that reaches further will reach further still, and a line with it.
)
_STEEP = 10.0  # the prior variance of a trial trend, over the kernel's: large enough to be free


def _with(variant: Variant, **changes: Any) -> Variant:
    """With these fields of its recipe."""
    lesson = variant.lesson
    assert lesson is not None
    return replace(variant, lesson=replace(lesson, recipe=replace(lesson.recipe, **changes)))


def choose_time(leader: Proposal, search: Search) -> Proposal:
    """Start with every side of time, and drop each that does not clearly help on later rows."""
    roles, lesson = search.roles, leader.variant.lesson
    if lesson is None or not np.isin(roles.clock, lesson.basis.origin).any():
        return leader
    clock = frozenset(roles.clock)
    sides = [("slow changes", "hidden", clock)]
    sides += [(name, "hidden", frozenset(own)) for name, own in reversed(roles.cycles.items())]
    if search.settings.kernel == "auto":
        sides.append(("the trend in time", "trend", clock))
        # Afresh, as the kernel has already taken up the growth.
        start = Lesson(replace(lesson.recipe, trend=clock), lesson.basis)
        (leader,) = try_out([replace(leader.variant, lesson=start)], search)
    for name, role, own in sides:
        variant = leader.variant
        assert variant.lesson is not None and variant.choices is not None
        columns = getattr(variant.lesson.recipe, role) ^ own
        variant = _with(variant, **{role: columns}).but(
            unused_dates=(*variant.choices.unused_dates, name)
        )
        (without,) = try_out([variant], search)
        if not beats(search.errors(leader), search.errors(without)):
            leader = without
    return leader


def _predicted(K: Floats, ridge: Floats, y: Floats) -> Floats:
    """The process's predictions for the rows of K after those of y."""
    found = Likelihood(K[: len(y), : len(y)].copy(), ridge, y)
    return np.asarray(K[len(y) :, : len(y)] @ found.coef + found.mean)


def _grows(leader: Proposal, columns: list[int], search: Search) -> bool:
    """Whether a trend helps the middle rows to predict those at both ends of a straight fit."""
    variant, start = leader.variant, leader.space.start
    assert variant.lesson is not None and variant.near is not None
    basis = variant.lesson.basis
    block = block_of(variant, search.unique, search.shuffled[0][: search.settings.effort.block])
    lines, n = block.X[:, basis.live[np.isin(basis.origin, columns)]], len(block.y)
    if 4 * (edge := max(_LEAST_EDGE, round(_EDGE * n))) > n or lines.size == 0:
        return False
    lines = lines - lines.mean(axis=0)
    slopes = np.linalg.solve(lines.T @ lines + np.eye(lines.shape[1]), lines.T @ block.y)
    order, m = np.roll(np.argsort(lines @ slopes, kind="stable"), -edge), n - 2 * edge
    block, lines = block[order], lines[order]
    # A warp stops where its rows end, so here it stops where the middle rows do.
    held = block.X.copy()
    held[:, basis.live] = np.clip(held, held[:m].min(axis=0), held[:m].max(axis=0))[:, basis.live]
    points = Points.of(FeatureTransform(variant.transform.steps[-1:])(held))
    K, ridge = gram.values(start.kernel, points, points), variant.near.ratio / block.weight[:m]
    try:
        without, trend = (
            Score.pooled(
                -((_predicted(each, ridge, block.y[:m]) - block.y[m:]) ** 2), block.weight[m:]
            )
            for each in (K, K + _STEEP * lines @ lines.T / lines.shape[1])
        )
    except np.linalg.LinAlgError:  # a far value has swamped the rest
        return False
    return trend.value > _GAIN * without.value and beats(trend, without, _SURE)


def choose_trend(leader: Proposal, search: Search) -> Proposal:
    """Add a trend to what is still to be learnt. Folds test among the rows, so cannot judge it."""
    lesson = leader.variant.lesson
    if lesson is None or not lesson.recipe.warps or search.settings.kernel != "auto":
        return leader
    basis = lesson.basis
    compact = basis.origin[np.abs(basis.sample[:, basis.live]).max(axis=0) < _TAIL]
    columns = np.intersect1d(
        np.setdiff1d(search.roles.measures, search.roles.clock), compact
    ).tolist()
    if not _grows(leader, columns, search):
        return leader
    return replace(leader, variant=_with(leader.variant, trend=lesson.recipe.trend | set(columns)))
