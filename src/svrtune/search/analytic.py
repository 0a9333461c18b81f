"""A stage for smooth functions with little or no noise: simulators and designed experiments.

A nearly flat RBF kernel follows those closely, once its scales have converged, and a quadratic is
what most designs are made for. They are chosen by likelihood, since a design has no row to spare
and folds say little about it.
"""

import contextlib
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from svrtune._utils.arrays import Ints
from svrtune.kernels import gram
from svrtune.kernels.points import Points
from svrtune.kernels.table import Kernel
from svrtune.learning.descent import converge, with_prior
from svrtune.learning.kernel_sum import KernelSum
from svrtune.learning.likelihood import Hyperparameters, Likelihood
from svrtune.learning.recipes import ANALYTIC
from svrtune.model.records import Choices
from svrtune.search.interface import Proposal, Search, Variant
from svrtune.search.lessons import block_of, taught
from svrtune.search.variants import beats
from svrtune.transforms.target import floored, standardised_target

_STEPS = 60
_JITTER = 1e-4  # less than for other kernels, as these can follow a function more closely
_STARTS = (-3.0, -0.5), (-7.0, -2.0)  # logs of the noise, and of the overall scale
_EXACT = 3  # times that, below which the noise that is found is only the jitter
_RATIOS = np.geomspace(1e-9, 1, 10)  # of the noise's variance to a quadratic's
_FEW_ROWS = 100  # with more, it is tried only where the noise is low
_LOW_NOISE = (
    10.0  # over the rows: the more there are, the closer any kernel gets to such a function
)
# The lead in log likelihood that it needs, and more for each scale that was free to fit noise.
_DECISIVE, _A_SCALE = 3.0, 1.5
_MOST_COLUMNS = 50

Tried = tuple[float, Variant]  # with its loss


def _flat_rbf(variant: Variant, start: tuple[float, float], rows: Ints, search: Search) -> Tried:
    assert variant.lesson is not None
    family, block = (
        KernelSum(replace(ANALYTIC, trend=variant.lesson.recipe.trend), variant.lesson.basis),
        block_of(variant, search.unique, rows, _JITTER),
    )
    loss, learnt = converge(
        family, block, family.starting_at(*start), _STEPS, search.resources.check
    )
    return loss, taught(variant, family, learnt)


def _quadratic(variant: Variant, rows: Ints, search: Search) -> Tried:
    assert variant.lesson is not None
    basis, block = variant.lesson.basis, block_of(variant, search.unique, rows, _JITTER)
    kernel, points = Kernel("poly", 1 / len(basis.live), 1.0, 2), Points.of(block.X)
    K, found = gram.values(kernel, points, points), [(math.inf, 1.0, 1.0)]
    for ratio in _RATIOS.tolist():
        with contextlib.suppress(np.linalg.LinAlgError):
            each = Likelihood(K.copy(), ratio / block.weight, block.y)
            found.append((each.loss, ratio, each.variance))
    loss, ratio, variance = min(found)
    near = Hyperparameters(kernel.gamma, ratio, math.sqrt(ratio * variance))
    if near.noise < _EXACT * _JITTER and np.linalg.matrix_rank(K) < len(K) - 1:
        loss = -math.inf  # it meets more rows than it has terms, so nothing can do better
    choices = Choices(log_target=variant.target.lift is not None)
    return loss, Variant(basis.transform, variant.target, kernel.name, choices, near, learnt=kernel)


def choose_analytic(leader: Proposal, search: Search) -> Proposal:
    variant, unique, s = leader.variant, search.unique, search.settings
    lesson, near, few = variant.lesson, variant.near, len(unique) <= _FEW_ROWS
    if lesson is None or near is None or s.kernel not in ("auto", "rbf") or search.roles.clock:
        return leader
    plain = 0 < len(lesson.basis.live) <= _MOST_COLUMNS and not len(lesson.basis.codes)
    if search.whole is not unique:  # on a large table its fits would take minutes
        return leader
    if not (plain and s.effort.rivals and (few or near.noise < _LOW_NOISE / len(unique))):
        return leader
    rows = search.shuffled[0][: s.effort.block]
    rows = rows[unique.weight[rows] > 0]

    def in_own_units(tried: Tried) -> float:
        """So that targets on different scales can be compared."""
        loss, target = tried[0], replace(tried[1].target, floor=-math.inf)
        slopes = target.slope(target(unique.y[rows])) / (np.ptp(unique.y) or 1)
        return round(loss + (len(rows) - 1) * float(np.log(slopes).mean()), 4)

    variants = [variant]
    if variant.target.lift is not None:  # a logarithm may suit the sum, and yet spoil a polynomial
        target = floored(standardised_target(unique.y, unique.weight), unique.y)
        variants.append(replace(variant, target=target).but(log_target=False))
    jobs: list[Callable[[Ints, Search], Tried]] = []
    for own in variants:
        jobs += [partial(_flat_rbf, own, start) for start in _STARTS]
        jobs += (
            [partial(_quadratic, own)] if s.kernel == "auto" and not s.axes["gamma"].given else []
        )
    best = min(search.resources.map(lambda job: job(rows, search), jobs), key=in_own_units)
    family, block = KernelSum(lesson.recipe, lesson.basis), block_of(variant, unique, rows, _JITTER)
    held = math.inf
    with contextlib.suppress(np.linalg.LinAlgError):
        held = with_prior(family, lesson.found[0].theta, block, len(rows) / len(search.whole)).loss
    margin = _DECISIVE + _A_SCALE * len(lesson.basis.live) * (best[1].lesson is not None)
    if in_own_units(best) >= in_own_units((held, variant)) - margin:
        return leader
    proposal = search.propose(best[1])
    if few and not search.has_groups:
        return proposal
    # The likelihood knows nothing of groups, between which such a kernel may swing wildly.
    sound = search.trial(proposal).converged
    return (
        proposal if sound and beats(search.errors(proposal), search.errors(leader), 0) else leader
    )
