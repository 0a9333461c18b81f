"""Where a search starts, and the stages in which "auto" chooses the columns, target and kernel."""

from dataclasses import replace

import numpy as np

from svrtune._utils.arrays import dense, is_sparse
from svrtune.cv.rows import UniqueRows
from svrtune.kernels.table import FAMILIES
from svrtune.learning import basis, recipes
from svrtune.model.predictor import Term
from svrtune.model.records import Choices
from svrtune.search.interface import Lesson, Proposal, Search, Variant
from svrtune.search.roles import Roles
from svrtune.search.variants import beats, try_out, winner
from svrtune.transforms import columns
from svrtune.transforms.steps import FeatureTransform
from svrtune.transforms.target import TargetTransform, floored, standardised_target

# exp turns a mild error into a huge one, so a log target stops at this multiple of the largest.
_HEADROOM = 1.5
# Shares of the mean that are added before a logarithm. The first keeps values near zero from ruling
# the fit, and the second makes a gentler curve.
_LIFTS = 0.05, 0.7
_SPECTRAL = (False, 1), (False, 2), (True, 0), (True, 1), (True, 2)  # normalised; which derivative
# For columns as they are. They are compared with the first, and the others must beat RBF.
TRIED_KERNELS = ("matern32", "rbf", "exponential", "linear", "tanimoto")
_OWN_SHARE = 0.35  # of a learnt kernel's own predictions, beside its halves', when it meets a rival
_FEW_ROWS = 30  # a rival must lead by a standard error, and by two with so few rows
MOST_WARPS, MOST_SCALES = 200, 2000  # columns


def _standardised(search: Search, kernel: str) -> Variant:
    X, y, weight = search.unique.X, search.unique.y, search.unique.weight
    scale, factor = search.settings.scale, search.roles.factor
    as_given = not scale or FAMILIES[kernel].of_counts or factor is not None
    scaling = columns.as_given(X.shape[1]) if as_given else columns.standardised(X, weight)
    target = standardised_target(y, weight) if scale else TargetTransform()
    transform = factor or FeatureTransform([scaling])
    return Variant(transform, target, kernel, Choices("given" if as_given else "own"))


def named_start(search: Search) -> Proposal:
    kernel = "rbf" if search.settings.kernel == "auto" else search.settings.kernel
    return search.propose(replace(_standardised(search, kernel), choices=None))


def _width(search: Search) -> int:
    """The columns that a kernel would be learnt on."""
    return int(search.whole.X.shape[1]) - sum(len(levels) - 1 for levels in search.roles.categories)


def _can_learn(search: Search) -> bool:
    s = search.settings
    storable = bool(search.roles.categories) or not is_sparse(search.whole.X)
    suits = s.scale and (s.kernel == "auto" or FAMILIES[s.kernel].of_distance)
    return storable and suits and _width(search) <= MOST_SCALES


def auto_start(search: Search) -> Proposal:
    s, X = search.settings, search.unique.X
    plain = _standardised(search, TRIED_KERNELS[0] if s.kernel == "auto" else s.kernel)
    if plain.choices == Choices("own"):
        plain = plain.but(FeatureTransform([columns.with_even_bits(plain.transform.scaling, X)]))
    timeless = ~np.isin(np.arange(X.shape[1]), search.roles.of_time)
    # Only the learnt kernel can weigh each side of time.
    if timeless.any() and not timeless.all() and _can_learn(search):
        plain = plain.but(plain.transform.stretched(timeless.astype(float)), unused_dates=("time",))
    return search.propose(replace(plain, target=floored(plain.target, search.unique.y)))


def _other_columns(plain: Variant, search: Search) -> list[Variant]:
    X, weight, spectrum = search.unique.X, search.unique.weight, search.roles.spectrum
    own, some = plain.transform.scaling, X if spectrum is None else dense(X[:, spectrum])
    start = (
        plain
        if spectrum is None
        else plain.but(FeatureTransform([columns.standardised(some, weight)]))
    )
    found, spectral = [], []
    if columns.could_share_a_scale(own, X) or spectrum is not None:
        shared = columns.shared_scale(start.transform.scaling)
        found.append(plain.but(FeatureTransform([shared]), columns="shared"))
    for normalise, order in _SPECTRAL if spectrum is not None else ():
        transform = columns.spectral(some, weight, normalise, order)
        spectral.append(plain.but(transform, normalised=normalise, derivative=order))
    found += spectral
    for base in (start, *spectral):
        if (turned := columns.decorrelated(some, base.transform)) is not None:
            found.append(base.but(turned, components=True))
    if spectrum is None:
        return found
    return [each.but(columns.beside_the_rest(each.transform, spectrum, X, own)) for each in found]


def choose_columns(leader: Proposal, search: Search) -> Proposal:
    """One shared scale, spectral preprocessing or principal components."""
    free = search.settings.scale and leader.space.start.kernel.ignores_offset
    others = _other_columns(leader.variant, search) if free and not search.roles.factor else []
    return winner(try_out([leader.variant, *others], search), search)


def _lessons(leader: Proposal, search: Search) -> list[Variant]:
    """On the encoded columns and on a spectrum's best form or principal components that lead."""
    s, whole, roles = search.settings, search.whole, search.roles
    recipe = s.effort.recipe if s.kernel == "auto" else recipes.single(s.kernel)
    if recipe is None or not _can_learn(search):
        return []
    if search.max_support is not None and s.kernel == "auto":  # a few landmarks cannot be rough
        recipe = recipes.single(recipes.SMOOTH.kernel)
    scales = recipes.scales_only(recipe.name)
    recipe = recipe if _width(search) <= MOST_WARPS else scales
    recipe = replace(recipe, hidden=frozenset(roles.of_time), clock=frozenset(roles.clock))
    own = basis.of_columns(whole.X, whole.weight, roles.sources, roles.categories, roles.clock)
    found = [(replace(leader.variant, choices=Choices()), recipe, own)]
    rivals = search.tried if roles.spectrum is not None else [leader]
    if (mixed := [p for p in rivals if not p.variant.transform.only_scales]) and not roles.clock:
        best = max(mixed, key=lambda each: search.errors(each).value).variant
        found.append((best, scales, basis.of_outputs(best.transform, whole.X)))
    return [replace(v, lesson=Lesson(kind, on)) for v, kind, on in found if on is not None]


def learn_kernel(leader: Proposal, search: Search) -> Proposal:
    found = try_out(_lessons(leader, search), search)
    return max(found, key=lambda each: search.errors(each).value) if found else leader


def log_targets(variant: Variant, unique: UniqueRows) -> list[Variant]:
    y, weight = unique.y, unique.weight
    if not columns.is_skewed(y):
        return []
    small, large = (share * standardised_target(y, weight).centre for share in _LIFTS)
    targets = (
        standardised_target(y, weight, lift) for lift in (large, 0.0 if y.min() > small else small)
    )
    return [replace(variant, target=floored(t, y)).but(log_target=True) for t in targets]


def choose_target(leader: Proposal, search: Search) -> Proposal:
    if not search.settings.scale:
        return leader
    found = [leader]
    for variant in log_targets(leader.variant, search.unique):
        found += try_out([variant], search)
        last, new = map(search.errors, found[-2:])
        if search.settings.effort.thrifty or not beats(new, last, 0):
            break  # a stronger logarithm is unlikely to do better
    return winner(found, search)


def _other_kernels(variant: Variant, search: Search, names: list[str]) -> list[Variant]:
    if search.settings.kernel != "auto":
        return []
    if search.settings.axes["gamma"].given:  # a gamma that the user gave must be used
        names = [name for name in names if FAMILIES[name].has_gamma]
    X = search.unique.X
    found = [replace(variant, kernel=name) for name in names if not FAMILIES[name].of_counts]
    binary, constant = columns.binary_columns(X), columns.constant_columns(X)
    for name in (n for n in names if FAMILIES[n].of_counts and (binary | constant).all()):
        bits = FeatureTransform(
            [columns.as_given(X.shape[1]).stretched((binary & ~constant).astype(float))]
        )
        choices = Choices("given", log_target=variant.target.lift is not None)
        found.append(Variant(bits, variant.target, name, choices))
    return found


def choose_kernel(leader: Proposal, search: Search) -> Proposal:
    """For columns as they are. A learnt kernel yields only to one that is clearly better."""
    if leader.variant.learnt is None:
        found = try_out(_other_kernels(leader.variant, search, list(TRIED_KERNELS[1:])), search)
        return winner(
            sorted([leader, *found], key=lambda each: each.variant.kernel != "rbf"), search
        )
    if leader.unseen is None or not (search.tried and search.settings.effort.rivals):
        return leader
    plain, target = winner(search.tried, search), leader.variant.target
    variant = replace(plain.variant, target=target).but(log_target=target.lift is not None)
    names = [name for name in TRIED_KERNELS if not FAMILIES[name].of_distance]
    best = winner([plain, *try_out(_other_kernels(variant, search, names), search)], search)
    lead, errors = 1 + _FEW_ROWS / len(search.unique), search.errors(best)
    if not (search.trial(best).converged and errors.value > search.errors(leader).value):
        return leader
    # Its own errors flatter a learnt kernel, and those of its halves wrong it.
    fair = leader.unseen + _OWN_SHARE * (search.predictions(leader) - leader.unseen)
    if not beats(errors, search.squared(fair), lead, search.stretches):
        return leader
    return choose_kernel(choose_target(plain, search), search) if best is plain else best


def restrained(term: Term, unique: UniqueRows, roles: Roles) -> Term:
    """The fitted model, kept from running away on a log scale. On its rows it stays the same.

    The limit applies only after the search, so that wild predictions count against a candidate.
    """
    kernel, only_time = term.expansion.kernel, len(set(roles.of_time)) == len(roles.sources)
    follows_growth = any(k.is_linear for _, k in (kernel.as_sum if only_time else kernel.summands))
    if term.target.lift is None or follows_growth:
        return term
    return replace(term, target=replace(term.target, ceiling=_HEADROOM * float(unique.y.max())))
