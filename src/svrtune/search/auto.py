"""What "auto" chooses before its nested grids: the columns' form, the target's, and the kernel."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from svrtune._utils.arrays import is_sparse
from svrtune._utils.errors import InputError
from svrtune.cv.rows import UniqueRows
from svrtune.kernels.table import DISTANCE_KERNELS, Kernel
from svrtune.model.predictor import Term
from svrtune.search.scales import Scales
from svrtune.search.variants import LEAST_ROWS, Contest, Entry, Option, beats, winner
from svrtune.transforms import columns as forms
from svrtune.transforms.steps import FeatureTransform, as_given
from svrtune.transforms.target import TargetTransform, floored, standardised_target

MOST_SCALES = 2000
# exp turns a mild error into a huge one, so a log target stops at this multiple of the largest.
_HEADROOM = 1.5
# The first judges the other choices, being seldom far off. RBF is the plain choice among them.
KERNELS = ("matern32", "rbf", "exponential", "linear", "tanimoto")


def _presentations(contest: Contest, plain: Option, log: FeatureTransform | None) -> list[Option]:
    X, weight, own = contest.unique.X, contest.unique.weight, plain.transform
    found = [] if log is None else [("skewed ones on a log-like scale", log)]
    if forms.could_share_a_scale(own) or contest.settings.spectra:
        found.append(("on one shared scale", forms.shared_scale(own)))
    if contest.settings.spectra:
        found += forms.spectral_forms(X, weight)
    bases = [("", own), *((f"{words}, ", p) for words, p in found if p.spectral is not None)]
    for words, base in bases:
        if (turned := forms.decorrelated(X, base)) is not None:
            found.append((f"{words}as principal components", turned))
    return [replace(plain, transform=p).but("columns", words) for words, p in found]


def _with_scales(
    contest: Contest, entries: list[Entry], log: FeatureTransform | None
) -> Entry | None:
    plain, columns = entries[0], np.count_nonzero(entries[0].option.transform.factor)
    possible = plain.option.near is not None and not is_sparse(contest.unique.X)
    if not possible or not 1 < columns <= MOST_SCALES or min(map(len, contest.halves)) < 5:
        return None
    learnt = [Scales(contest, plain, log)]
    turned = [e for e in entries if e.option.transform.rotation is not None]
    if (
        turned
        and (best := max(turned, key=lambda e: e.score.value)).score.value > plain.score.value
    ):
        learnt.append(Scales(contest, best, None))
    scales = max(learnt, key=lambda each: each.score.value)
    clear = beats(scales.score, plain.score) and beats(scales.score, winner(entries).score, 0)
    return scales.from_all_rows() if clear else None


def log_targets(contest: Contest, option: Option) -> list[Option]:
    y, weight = contest.unique.y, contest.unique.weight
    if not forms.is_skewed(y):
        return []
    mean = standardised_target(y, weight).centre
    # A lift keeps values near zero from ruling the fit, and a large one makes a gentler curve.
    lifts = (0.0 if y.min() > 0.05 * mean else 0.05 * mean, 0.7 * mean)
    option = option.but("target", "on a log scale")
    targets = [floored(standardised_target(y, weight, lift), y) for lift in lifts]
    return [replace(option, target=target) for target in targets]


def _kernels(contest: Contest, option: Option) -> Iterator[Option]:
    X = contest.unique.X
    for name in KERNELS[1:]:
        if not Kernel(name).has_width and contest.settings.given["gamma"] is not None:
            continue  # a gamma that the user gave must be used
        if name != "tanimoto":
            yield replace(option, kernel=name)
            continue
        binary, constant = forms.binary_columns(X), forms.constant_columns(X)
        if (binary | constant).all():
            words = {k: v for k, v in option.words.items() if k == "target"}
            bits = as_given(X.shape[1]).stretched((binary & ~constant).astype(float))
            yield Option(bits, option.target, name, {**words, "columns": "as given"})


def leaders(contest: Contest) -> Iterator[Entry]:
    """The best entry after each choice. Any of them is a usable model, and the last is the best."""
    s, X, y, weight = contest.settings, contest.unique.X, contest.unique.y, contest.unique.weight
    if s.spectra and X.shape[1] < forms.LEAST_CHANNELS:
        raise InputError(f"spectra needs at least {forms.LEAST_CHANNELS} columns; got {X.shape[1]}")
    kernel = KERNELS[0] if s.kernel == "auto" else s.kernel
    own, words = as_given(X.shape[1]), "as given"
    if s.scale and kernel != "tanimoto":
        own, words = forms.own_scales(X, weight), "each on its own scale"
    target = floored(standardised_target(y, weight) if s.scale else TargetTransform(), y)
    (leader,) = contest.enter([Option(own, target, kernel, {"columns": words})])
    yield leader
    if len(y) < LEAST_ROWS:
        return
    power_law: list[Option] = []
    if s.scale and Kernel(kernel).ignores_offset:
        log = forms.logged(X, weight, own)
        entries = [leader, *contest.enter(_presentations(contest, leader.option, log))]
        yield (leader := winner(entries))
        yield (leader := _with_scales(contest, entries, log) or leader)
        if (
            log is not None and leader is not entries[1]
        ):  # logarithms on both sides may win together
            power_law = log_targets(contest, entries[1].option)[:1]
    if s.scale:
        yield (
            leader := winner(
                [leader, *contest.enter(log_targets(contest, leader.option) + power_law)]
            )
        )
    if s.kernel == "auto":
        entries = [leader, *contest.enter(list(_kernels(contest, leader.option)))]
        yield winner(sorted(entries, key=lambda entry: entry.option.kernel != "rbf"))


def restrained(regressor: Term, unique: UniqueRows) -> Term:
    """The fitted model, kept from running away beyond its rows. On those it stays the same.

    The search is not spared a candidate's wild predictions, since they are the sign of a poor one.
    """
    target, transform = regressor.target, regressor.transform
    if target.lift is not None:
        target = replace(target, ceiling=_HEADROOM * float(unique.y.max()))
    # A straight line, or the polynomial that the user asked for, is meant to go on.
    if target.lift is not None or regressor.expansion.kernel.name in DISTANCE_KERNELS:
        transform = forms.capped(transform, unique.X)
    return Term(transform, regressor.expansion, target)
