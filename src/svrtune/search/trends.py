"""Stages that decide what a model does beyond its rows: a linear trend, and its use of time."""

from dataclasses import replace
from typing import Any

import numpy as np

from svrtune._utils.arrays import Floats, Ints
from svrtune.cv.scoring import Score
from svrtune.kernels import gram
from svrtune.kernels.points import Points
from svrtune.learning.likelihood import Likelihood
from svrtune.learning.recipes import Recipe
from svrtune.search.interface import Lesson, Proposal, Search, Variant
from svrtune.search.lessons import block_of
from svrtune.search.variants import beats, try_out
from svrtune.transforms.steps import FeatureTransform

_EDGE, _LEAST_EDGE = 0.12, 2  # the share and the least number of rows at each end of a trend
_SURE, _GAIN = (
    2.0,
    0.5,
)  # at those ends: a trend's lead in standard errors, and its share of the loss
_LATER = 1.5  # standard errors over stretches of time, by which a side of time must win
_LATEST = 0.15  # the share of the stretches in which it must not have stopped helping
_SLOW = "slow changes"
_TAIL = (
    4.0  # deviations. A column that reaches further will reach further still, and a line with it.
)
_STEEP = 10.0  # the prior variance of a trial trend, over the kernel's: large enough to be free


def _afresh(variant: Variant, recipe: Recipe) -> Variant:
    """With nothing learnt yet. A kernel that has taken up some growth would not give it back."""
    assert variant.lesson is not None
    return replace(variant, lesson=Lesson(recipe, variant.lesson.basis))


def _helps_later(challenger: Score, holder: Score, stretch: Ints | None) -> bool:
    """Clearly over the stretches of time, and still in the last ones."""
    assert stretch is not None
    late = stretch >= (1 - _LATEST) * stretch.max()
    gain = (holder.weights * (challenger.parts - holder.parts))[late].sum()
    return bool(gain > 0) and beats(challenger, holder, _LATER, stretch)


def choose_time(leader: Proposal, search: Search) -> Proposal:
    """Each side of time joins only if it clearly helps on later rows."""
    roles, lesson = search.roles, leader.variant.lesson
    if lesson is None or not roles.clock:
        return leader
    clock = frozenset(roles.clock)
    # For each side: the field of the recipe that it changes, and its columns.
    unused = {"the trend in time": ("trend", clock)} if search.settings.kernel == "auto" else {}
    unused |= {name: ("hidden", frozenset(own)) for name, own in reversed(roles.cycles.items())}
    # One side may show only beside another. Slow changes could stand in for any, so they come late.
    singly = [[name] for name in unused]
    turns, tried = [*singly, *singly, list(unused), [_SLOW], *singly], set[object]()
    unused[_SLOW] = "hidden", clock
    for turn in turns:
        recipe = (leader.variant.lesson or lesson).recipe
        for role, own in (unused[name] for name in turn if name in unused):
            changed: dict[str, Any] = {role: getattr(recipe, role) ^ own}
            recipe = replace(recipe, **changed)
        if recipe not in tried and any(name in unused for name in turn):
            tried.add(recipe)
            (found,) = try_out([_afresh(leader.variant, recipe)], search)
            if _helps_later(search.errors(found), search.errors(leader), search.stretches):
                leader, unused = found, {k: side for k, side in unused.items() if k not in turn}
    return replace(leader, variant=leader.variant.but(unused_dates=tuple(unused)))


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
    if leader.variant.target.lift is not None:  # a line would become an exponential
        return leader
    basis = lesson.basis
    compact = basis.origin[basis.reach < _TAIL]
    columns = np.intersect1d(
        np.setdiff1d(search.roles.measures, search.roles.clock), compact
    ).tolist()
    if not _grows(leader, columns, search):
        return leader
    recipe = replace(lesson.recipe, trend=lesson.recipe.trend | set(columns))
    return replace(leader, variant=_afresh(leader.variant, recipe))
