"""Learning a variant's kernel, and judging it on rows that it never saw.

Each half of the rows learns a kernel. An SVR is cross-validated with each, and a row's error is
taken from the one that the other half learnt. Only the winner goes on to learn from all rows.
"""

import math
from dataclasses import replace

import numpy as np

from svrtune._utils.arrays import Floats, Ints, snapped
from svrtune.cv.rows import UniqueRows
from svrtune.learning.descent import Block, Learnt, adam
from svrtune.learning.kernel_sum import KernelSum, ratio_of
from svrtune.learning.likelihood import Hyperparameters
from svrtune.search.engine import LOOSE
from svrtune.search.interface import Lesson, Proposal, Search, Variant

_WEIGHTS = 1e-6, 10  # the process divides the noise by a row's weight, so that must be moderate
# Noise that is added for learning, in deviations of the target. Without any, rows that differ only
# in an idle column would reward whichever kernel has the least variance, which is the narrowest.
_JITTER = 2e-3
_LEAST_HALF = 3  # rows
_LEAST_TUBE = 0.15  # of the median held-out error
_MOST_ROWS = 100_000  # learnt from
# A larger table has finer structure to find: steps and blocks grow with powers of its rows.
_STEP_ROWS, _MOST_GROWTH, _STEP_POWER, _BLOCK_POWER = 1000, 50, 0.35, 0.25


def row_weights(unique: UniqueRows) -> Floats:
    return np.asarray(np.clip(unique.weight / unique.weight.mean(), *_WEIGHTS))


def block_of(variant: Variant, unique: UniqueRows, rows: Ints, jitter: float = _JITTER) -> Block:
    """Those of these rows that are not set aside, on the basis of the variant's lesson."""
    assert variant.lesson is not None
    rows = rows[unique.weight[rows] > 0]
    y = snapped(variant.target(unique.y[rows]))
    y += jitter * np.random.default_rng(0).normal(size=len(y))
    return Block(variant.lesson.basis(unique.X[rows]), y, row_weights(unique)[rows])


def taught(variant: Variant, family: KernelSum, learnt: Learnt) -> Variant:
    (transform, kernel), ratio = family.built(learnt.theta), ratio_of(learnt.theta)
    near = Hyperparameters(kernel.gamma, ratio, math.sqrt(ratio * learnt.variance))
    recipe, lesson = family.recipe, Lesson(family.recipe, family.basis, (learnt,))
    variant = replace(variant, kernel=kernel.name, learnt=kernel, near=near, lesson=lesson)
    return variant.but(transform, learnt_scales=True, warps=recipe.warps, trend=bool(recipe.trend))


def _learnt(
    variant: Variant, search: Search, block: Block, start: Floats | None, steps: int, size: int
) -> Proposal:
    assert variant.lesson is not None
    family, seed = KernelSum(variant.lesson.recipe, variant.lesson.basis), search.settings.seed
    start = family.start if start is None else start
    found = adam(family, block, start, steps, size, seed, search.resources.check)
    return search.propose(taught(variant, family, found))


def on_halves(variant: Variant, search: Search) -> Proposal:
    """A lesson that has begun, and now has another target, takes only a few more steps."""
    lesson, effort, (order, side) = variant.lesson, search.settings.effort, search.shuffled
    assert lesson is not None
    halves = [order[(side == k) & (search.unique.weight[order] > 0)] for k in (0, 1)]
    if effort.thrifty or min(map(len, halves)) < _LEAST_HALF:
        halves = [order]

    def learn(k: int) -> Proposal:
        block = block_of(variant, search.unique, halves[k])
        steps = effort.further_steps if lesson.found else effort.half_steps
        start = lesson.found[k].theta if lesson.found else None
        return _learnt(variant, search, block, start, steps, effort.first_block)

    first, *others = search.resources.map(learn, range(len(halves)))
    if not others:
        return first
    search.evaluate([each.space.start for each in (first, *others)], LOOSE)
    seen = np.isin(search.tested, halves[0])
    unseen = np.where(seen, search.predictions(others[0]), search.predictions(first))
    lessons = [each.variant.lesson for each in (first, *others)]
    joined = replace(lesson, found=tuple(each.found[0] for each in lessons if each))
    return Proposal(replace(first.variant, lesson=joined), first.space, unseen)


def on_all_rows(leader: Proposal, search: Search) -> Proposal:
    """From the mean of what the halves found. It learns from the whole table, not only a sample."""
    variant, whole, effort = leader.variant, search.whole, search.settings.effort
    if (lesson := variant.lesson) is None:
        return leader
    if lesson.found and whole is search.unique and effort.thrifty:  # it has seen them all
        return leader
    rows = np.random.default_rng(search.settings.seed).permutation(len(whole))[:_MOST_ROWS]
    growth = min(max(len(whole) / _STEP_ROWS, 1), _MOST_GROWTH)
    steps = round(effort.final_steps * growth**_STEP_POWER)
    size = round(effort.block * min(growth**_BLOCK_POWER, 2))
    steps += 0 if lesson.found else effort.half_steps
    start = np.mean([each.theta for each in lesson.found], axis=0) if lesson.found else None
    final = _learnt(variant, search, block_of(variant, whole, rows), start, steps, size)
    # A rough kernel may take the noise for signal. A tube far inside the errors only costs rows.
    at, misses = final.space.start, search.misses(search.trial(leader))
    tube = _LEAST_TUBE * float(np.median(misses))
    final = final.at(at.moved(epsilon=final.space.widened()["epsilon"].clip(max(at.epsilon, tube))))
    return replace(final, unseen=leader.unseen)
