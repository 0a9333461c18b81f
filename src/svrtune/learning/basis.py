"""The columns that a kernel is learnt on, each cut into pieces. The target plays no part."""

from dataclasses import dataclass, replace

import numpy as np

from svrtune._utils.arrays import Floats, Ints, Matrix, dense, snapped
from svrtune.transforms.columns import standardised, with_even_bits
from svrtune.transforms.steps import FeatureTransform, MixColumns, Ramps, ScaleColumns

_PIECES, _PIECE_ROWS = (8, 16), 1000  # above so many rows, pieces grow with their cube root
_BEYOND = 0.3  # the share of an end piece by which a warp goes on past the training rows
_SPANS = 2.0  # of the training range, by which a straight line does: a typing error goes further
_WIDEST = 30  # deviations that a piece counts for at most, so that a typing error is only far
_RANK_SPAN = 12**0.5  # ranks over this span have deviation 1
_SAMPLE_ROWS = 4000
# Codes are compared only for equality. So small, they leave other distances between rows alone.
_CODE_UNIT = 2.0**-30


@dataclass(frozen=True, eq=False)
class Basis:
    transform: FeatureTransform  # to columns with deviation 1, of which the last may be codes
    live: Ints  # its columns that vary, without the codes
    codes: Ints
    origin: Ints  # for each live column, the encoded one, or -1 if it mixes several
    sources: Ints  # for each of `live` and `codes`, a number that it shares with its siblings
    ramps: Ramps  # of the live columns, in order
    rises: Floats  # of each ramp, before anything is learnt
    lines: Ramps  # each live column as it is, up to a limit
    reach: Floats  # the furthest that each lies from 0
    sample: Floats  # some transformed rows

    def __call__(self, X: Matrix) -> Floats:
        return np.asarray(snapped(dense(self.transform(X))))


def straight(columns: Ints) -> Ramps:
    """Each of these columns as it is."""
    ones = np.ones(len(columns))
    return Ramps(columns, 0 * ones, ones, -np.inf * ones, np.inf * ones)


def _pieces(values: Floats, ends: Floats, pieces: int) -> tuple[Floats, Floats]:
    """A column's knots, and the rises between them, halfway from its values' to its ranks'."""
    x = np.sort(np.append(values, ends[(ends < values.min()) | (ends > values.max())]))
    knots = levels = np.unique(x)
    if len(levels) == 2:  # as if an even split, however rare one side is
        return knots, np.array([2.0])
    if len(levels) > pieces + 1:
        # These crowd toward the ends, where a column's values are least like its ranks.
        cuts = 0.5 - 0.5 * np.cos(np.linspace(0, np.pi, pieces + 1))
        knots = np.unique(x[((len(x) - 1) * cuts).round().astype(int)])
        if len(knots) <= pieces // 2 + 1:  # most rows share a value, so the rest get more cuts
            more = np.linspace(0, len(levels) - 1, pieces + 2 - len(knots))
            knots = np.union1d(knots, levels[more.round().astype(int)])
    ranks = (np.searchsorted(x, knots) + np.searchsorted(x, knots, "right")) / (2 * len(x))
    rises = np.sqrt(np.minimum(np.diff(knots), _WIDEST) * np.diff(ranks) * _RANK_SPAN)
    return knots, rises / np.interp(x, knots, np.append(0, rises.cumsum())).std()


def _basis(
    transform: FeatureTransform,
    X: Matrix,
    origin: Ints,
    sources: Ints,
    codes: int,
    endless: list[int],
) -> Basis | None:
    Z = snapped(dense(transform(X)))
    sample = Z[np.random.default_rng(0).permutation(len(Z))[:_SAMPLE_ROWS]]
    ends = np.array([Z.min(axis=0), Z.max(axis=0)])
    coded = np.arange(Z.shape[1] - codes, Z.shape[1])
    live = np.setdiff1d(np.flatnonzero(ends[1] > ends[0]), coded)
    if len(live) + codes == 0:
        return None
    ramps, rises = [np.zeros((5, 0))], [np.zeros(0)]
    pieces = round(np.clip(_PIECES[0] * np.cbrt(len(Z) / _PIECE_ROWS), *_PIECES))
    for j in live:
        knots, rise = _pieces(sample[:, j], ends[:, j], pieces)
        low, high = np.zeros(len(rise)), np.ones(len(rise))
        beyond = np.inf if origin[j] in endless else _BEYOND
        low[0], high[-1] = -beyond, 1 + beyond
        ramps.append(np.array([np.full(len(rise), j), knots[:-1], np.diff(knots), low, high]))
        rises.append(rise)
    column, *fields = np.hstack(ramps)
    siblings = np.unique(sources[np.append(live, coded)], return_inverse=True)[1]
    cut = Ramps(column.astype(np.intp), *fields)
    least, most = ends[:, live]
    margin = np.where(np.isin(origin[live], endless), np.inf, _SPANS * (most - least))
    lines = replace(straight(live), low=least - margin, high=most + margin)
    rest = cut, np.concatenate(rises), lines, np.maximum(-least, most), sample
    return Basis(transform, live, coded, origin[live], siblings, *rest)


def of_outputs(transform: FeatureTransform, X: Matrix) -> Basis | None:
    """On a transform's own columns, such as principal components. None if none varies."""
    width = transform(X[:1]).shape[1]
    return _basis(transform, X, np.full(width, -1), np.arange(width), 0, [])


def of_columns(
    X: Matrix, weight: Floats, sources: Ints, coded: list[Ints], endless: list[int]
) -> Basis | None:
    """On the encoded columns. Each run in `coded` becomes one, and `endless` ones are not held."""
    kept = np.setdiff1d(np.arange(X.shape[1]), np.concatenate([np.zeros(0, np.intp), *coded]))
    mix = np.zeros((X.shape[1] if coded else 0, len(kept) + len(coded)))
    if coded:
        mix[kept, np.arange(len(kept))] = 1
    for k, levels in enumerate(coded):
        mix[levels, len(kept) + k] = np.arange(1, len(levels) + 1)  # a new label is 0
    first = [MixColumns(mix)] if coded else []
    some = dense(X[:, kept])
    own = with_even_bits(standardised(some, weight), some)
    scaling = ScaleColumns(
        np.append(own.centre, np.zeros(len(coded))),
        np.append(own.factor, np.full(len(coded), _CODE_UNIT)),
    )
    origin = np.array([*kept, *(levels[0] for levels in coded)], np.intp)
    transform = FeatureTransform([*first, scaling])
    return _basis(transform, X, origin, sources[origin], len(coded), endless)
