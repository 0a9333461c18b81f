"""Where a search starts, and the stages in which "auto" chooses the columns, target and kernel."""

from dataclasses import replace

from svrtune._utils.errors import InputError
from svrtune.cv.rows import UniqueRows
from svrtune.kernels.table import FAMILIES
from svrtune.model.predictor import Term
from svrtune.model.records import Choices
from svrtune.search.interface import Proposal, Search, Stage, Variant
from svrtune.search.scales import learn_scales
from svrtune.search.variants import try_out, winner
from svrtune.transforms import columns
from svrtune.transforms.steps import FeatureTransform
from svrtune.transforms.target import TargetTransform, floored, standardised_target

# exp turns a mild error into a huge one, so a log target stops at this multiple of the largest.
_HEADROOM = 1.5
# Shares of the mean that are added before a logarithm. The first keeps values near zero from ruling
# the fit, and the second makes a gentler curve.
_LIFTS = 0.05, 0.7
_SPECTRAL = (False, 1), (False, 2), (True, 0), (True, 1), (True, 2)  # normalised; which derivative
# Columns and target are chosen with the first, which is seldom far off. Others must beat RBF.
TRIED_KERNELS = ("matern32", "rbf", "exponential", "linear", "tanimoto")


def _standardised(search: Search, kernel: str) -> Variant:
    X, y, weight = search.unique.X, search.unique.y, search.unique.weight
    scale = search.settings.scale
    as_given = not scale or FAMILIES[kernel].of_counts
    scaling = columns.as_given(X.shape[1]) if as_given else columns.standardised(X, weight)
    target = standardised_target(y, weight) if scale else TargetTransform()
    return Variant(
        FeatureTransform([scaling]), target, kernel, Choices("given" if as_given else "own")
    )


def named_start(search: Search) -> Proposal:
    kernel = "rbf" if search.settings.kernel == "auto" else search.settings.kernel
    return search.propose(replace(_standardised(search, kernel), choices=None))


def auto_start(search: Search) -> Proposal:
    s, X = search.settings, search.unique.X
    if s.spectra and X.shape[1] < columns.LEAST_CHANNELS:
        raise InputError(
            f"spectra needs at least {columns.LEAST_CHANNELS} columns; got {X.shape[1]}"
        )
    plain = _standardised(search, TRIED_KERNELS[0] if s.kernel == "auto" else s.kernel)
    if plain.choices == Choices("own"):
        plain = plain.but(FeatureTransform([columns.with_even_bits(plain.transform.scaling, X)]))
    return try_out([replace(plain, target=floored(plain.target, search.unique.y))], search)[0]


def choose_columns(leader: Proposal, search: Search) -> Proposal:
    """Logarithms, one shared scale, spectral preprocessing or principal components."""
    s, X, weight, plain = search.settings, search.unique.X, search.unique.weight, leader.variant
    if not (s.scale and leader.space.start.kernel.ignores_offset):
        return leader
    own, found, spectral = plain.transform.scaling, [], []
    if (log := columns.logged(X, weight, own)) is not None:
        found.append(plain.but(FeatureTransform([log]), columns="log"))
    if columns.could_share_a_scale(own) or s.spectra:
        found.append(plain.but(FeatureTransform([columns.shared_scale(own)]), columns="shared"))
    for normalise, order in _SPECTRAL if s.spectra else ():
        transform = columns.spectral(X, weight, normalise, order)
        spectral.append(plain.but(transform, normalised=normalise, derivative=order))
    found += spectral
    for base in (plain, *spectral):
        if (turned := columns.decorrelated(X, base.transform)) is not None:
            found.append(base.but(turned, components=True))
    return winner([leader, *try_out(found, search)], search)


def log_targets(variant: Variant, unique: UniqueRows) -> list[Variant]:
    y, weight = unique.y, unique.weight
    if not columns.is_skewed(y):
        return []
    small, large = (share * standardised_target(y, weight).centre for share in _LIFTS)
    targets = (
        standardised_target(y, weight, lift) for lift in (0.0 if y.min() > small else small, large)
    )
    return [replace(variant, target=floored(t, y)).but(log_target=True) for t in targets]


def choose_target(leader: Proposal, search: Search) -> Proposal:
    """A logarithm of the target. With logarithms of the columns, it may win where neither does."""
    if not search.settings.scale:
        return leader
    found = log_targets(leader.variant, search.unique)
    for other in search.tried:
        if other.variant.choices == Choices("log") and other is not leader:
            found += log_targets(other.variant, search.unique)[:1]
    return winner([leader, *try_out(found, search)], search)


def choose_kernel(leader: Proposal, search: Search) -> Proposal:
    if search.settings.kernel != "auto":
        return leader
    X, variant = search.unique.X, leader.variant
    # A gamma that the user gave must be used.
    names = [
        n
        for n in TRIED_KERNELS[1:]
        if FAMILIES[n].has_gamma or not search.settings.axes["gamma"].listed
    ]
    found = [replace(variant, kernel=name) for name in names if not FAMILIES[name].of_counts]
    binary, constant = columns.binary_columns(X), columns.constant_columns(X)
    for name in (n for n in names if FAMILIES[n].of_counts and (binary | constant).all()):
        bits = FeatureTransform(
            [columns.as_given(X.shape[1]).stretched((binary & ~constant).astype(float))]
        )
        choices = Choices("given", log_target=variant.target.lift is not None)
        found.append(Variant(bits, variant.target, name, choices))
    proposals = [leader, *try_out(found, search)]
    return winner(sorted(proposals, key=lambda each: each.variant.kernel != "rbf"), search)


AUTO_STAGES: list[Stage] = [choose_columns, learn_scales, choose_target, choose_kernel]


def restrained(term: Term, unique: UniqueRows) -> Term:
    """The fitted model, kept from running away beyond its rows. On those it stays the same.

    Limits apply only after the search, so that wild predictions count against a candidate.
    """
    target, transform = term.target, term.transform
    if target.lift is not None:
        target = replace(target, ceiling=_HEADROOM * float(unique.y.max()))
    # A straight line, or the polynomial that the user asked for, is meant to go on.
    if target.lift is not None or term.expansion.kernel.family.of_distance:
        transform = columns.capped(transform, unique.X)
    return Term(transform, term.expansion, target)
