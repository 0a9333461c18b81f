"""From held-out errors to the calibration of intervals. `intervals.py` explains the method."""

import math
from dataclasses import dataclass, replace

import numpy as np

from svrtune._utils.arrays import Bools, Floats, Ints, Matrix, is_sparse, totals
from svrtune.model.intervals import Calibration, PileUp, Profile, weighted_quantile
from svrtune.model.predictor import Predictor
from svrtune.search.target_data import HeldOut, TargetData
from svrtune.transforms.moments import sane_distance

_KNOWN_ROWS, _KNOWN_CELLS = 2000, 4_000_000  # the most that a model keeps of its training rows
_PRIOR_ROWS = 25  # the expected size stays near its mean until the rows outweigh this many
_PRIORS = np.array([1e-9, 0.04, 0.1, 0.3, 0.2, 0.1, 0.1])  # stiffer for clues that vary more
_TAIL = 0.05  # on each side of the usual 90% interval
_LEAN_ROWS, _MOST_LEAN = 150, 4.0  # tails are known only from many rows
_RECURRENCES = 5  # units with the same X, from which one row barely moves the fit there
_LEAST_KNOWN = 200  # rows, however wide they are
_BIN_ROWS, _MOST_BINS, _PROFILED_COLUMNS = 30, 10, 200  # for the size of errors along a column
_BEYOND_CHANCE = 5  # deviations, since many columns are tried
_CUT = 3  # times the 95th centile, at which an error's size is cut for learning what to expect
_FARTHEST = 3.6  # times the 99th centile of distances, beyond which errors are taken not to grow
_DOUBT = 0.05  # the chance that groups differ more than they are taken to


@dataclass(frozen=True)
class Known:
    """The training rows that a model keeps. The tested ones come first."""

    rows: Ints  # of the user's table
    tested: Ints  # for each tested one, its place among the held-out rows
    weight: Floats  # of the rows that each tested one stands for


def known_rows(data: TargetData, held: HeldOut) -> Known:
    """Copies of a row become its weight, and a large table is represented by a sample."""
    most = max(_LEAST_KNOWN, min(_KNOWN_ROWS, _KNOWN_CELLS // data.X.shape[1]))
    unique, units = data.unique, data.plan.units(data.unique)
    places, random = unique.place[held.rows], np.random.default_rng(data.plan.seed)
    _, first, copy_of = np.unique(
        places * (units.max() + 1) + units[held.rows], return_index=True, return_inverse=True
    )
    weight = totals(copy_of, unique.row_weight[held.rows])
    # Priority sampling keeps every heavy row, and lets each light one stand for those left out.
    priority = weight / (1 - random.random(len(weight)))
    order = np.argsort(-priority, kind="stable")
    picked, least = order[:most], priority[order[most:]].max(initial=0)
    if data.plan.time is not None:
        picked = picked[np.argsort(data.plan.time[held.rows[first[picked]]], kind="stable")]
    untested = random.permutation(np.setdiff1d(np.arange(len(unique)), places))
    rows = np.concatenate([held.rows[first[picked]], unique.first[untested[: most - len(picked)]]])
    weight = np.maximum(weight[picked], least)
    return Known(rows, first[picked], weight / weight.mean())


def _intraclass_correlation(values: Floats, weight: Floats, cluster: Ints) -> float:
    """A high estimate of the share of the variance that lies between clusters."""
    from scipy.special import chdtri

    sizes = totals(cluster, weight)
    count, means = len(sizes), totals(cluster, weight * values) / sizes
    if count in (1, len(values)):
        return float(count == 1)
    within = weight @ (values - means[cluster]) ** 2 / (len(values) - count)
    between = (
        sizes @ (means - np.average(means, weights=sizes)) ** 2 / chdtri(count - 1, 1 - _DOUBT)
    )
    rows = len(values) / count
    return float(max(between - within, 0) / (between + (rows - 1) * within + 1e-300))


def _independent(errors: Floats, weight: Floats, cluster: Ints) -> float:
    """How many independent rows these are worth, when rows of a cluster err alike."""
    cluster, share = np.unique(cluster, return_inverse=True)[1], weight / weight.sum()
    errors = errors / (np.abs(errors).max() or 1)
    alike = max(
        _intraclass_correlation(values, weight, cluster) for values in (errors, np.abs(errors))
    )
    by_cluster = totals(cluster, share)
    return float(1 / (alike * by_cluster @ by_cluster + (1 - alike) * share @ share))


def _profiles(X: Matrix, sizes: Floats, design_effect: float) -> list[Profile]:
    """For the two columns, if any, along which errors differ far more than chance would have it.

    Noise may depend on a column that the prediction ignores, which nearness then cannot show.
    """
    bins = min(len(sizes) // _BIN_ROWS, _MOST_BINS)
    if is_sparse(X) or bins < 2 or X.shape[1] > _PROFILED_COLUMNS or not np.ptp(sizes):
        return []
    found, relative = [], sizes / sizes.mean()
    for column, values in enumerate(X.T):
        ordered = np.sort(values)
        edges = np.unique(ordered[np.arange(1, bins) * len(sizes) // bins])
        labels = np.searchsorted(
            np.minimum(edges, ordered[ordered < ordered[-1]].max(initial=-np.inf)), values
        )
        labels = np.unique(labels, return_inverse=True)[1]
        counts = np.bincount(labels)
        means, at = totals(labels, relative) / counts, totals(labels, values) / counts
        excess = (
            counts @ (means - 1) ** 2 / (relative.var() * design_effect) - len(counts)
        ) / math.sqrt(2 * len(counts))
        if excess > _BEYOND_CHANCE:
            found.append((excess, Profile(column, at, np.log(means + 0.05))))
    return [profile for _, profile in sorted(found, key=lambda pair: -pair[0])[:2]]


def _slopes(clues: Floats, sizes: Floats, weight: Floats, design_effect: float) -> Floats:
    """Fisher scoring of a gamma regression with a log link."""
    relative, slopes = sizes / (np.average(sizes, weights=weight) or 1), np.zeros(clues.shape[1])
    penalty = np.diag(_PRIOR_ROWS * design_effect * _PRIORS[: len(slopes)])
    weighted = clues.T * weight
    for _ in range(8 if sizes.any() else 0):
        pull = weighted @ (relative * np.exp(-clues @ slopes) - 1) - penalty @ slopes
        slopes += np.clip(np.linalg.solve(weighted @ clues + penalty, pull), -0.5, 0.5)
    return slopes


def _piles(y: Floats, predicted: Floats, weight: Floats) -> list[PileUp]:
    """The values that many targets share: the least, the greatest, or one that most have."""
    order, piles = np.argsort(predicted), []
    # The final model's predictions differ a little from those of the folds.
    margin = 0.25 * float(
        np.average(np.minimum(np.abs(y - predicted), np.ptp(predicted)), weights=weight)
    )
    least = {weighted_quantile(y, weight, 0.5): 0.5, float(y.min()): _TAIL, float(y.max()): _TAIL}
    for value, share in least.items():
        there = y[order] == value
        if there.sum() < 3 or weight[order] @ there < share * weight.sum():
            continue
        # The run of predictions in which the value is clearly too common to leave in a tail.
        gains = np.concatenate([[0], np.cumsum(weight[order] * (there - _TAIL))])
        last = int(np.argmax(gains - np.minimum.accumulate(gains)))
        first = int(np.argmin(gains[: last + 1]))
        if last > first:
            low, high = predicted[order[[first, last - 1]]]
            piles.append(PileUp(value, float(low) - margin, float(high) + margin))
    return piles


def _reached(y: Floats, predicted: Floats, piles: list[PileUp]) -> Bools:
    """The rows that an interval covers on its way to a pile-up."""
    reached = np.zeros(len(y), bool)
    for pile in piles:
        reached |= pile.applies(predicted) & (np.sign(y - pile.value) * np.sign(y - predicted) <= 0)
    return reached


def _lean(ratios: Floats, weight: Floats, independent: float) -> float:
    """The lower tail's length over the upper's, so that skewed noise leaves both equally often."""
    below, above = (weighted_quantile(side * ratios, weight, 1 - _TAIL) for side in (-1, 1))
    if min(below, above) <= 0:
        return 1.0
    lean = min(max(below / above, 1 / _MOST_LEAN), _MOST_LEAN)
    return float(lean ** (independent / (independent + _LEAN_ROWS)))


def _centres(
    data: TargetData, predictor: Predictor, held: HeldOut, known: Known, units: Ints
) -> tuple[Floats, Floats]:
    """The prediction that each tested row's error is taken from, and a factor for that error.

    It is the held-out one, except where a row's X recurs in many other units. One row barely moves
    the fit there, so the final model's own error is known, and a fold's model may be far from it.
    """
    unique, plan, centre = data.unique, data.plan, held.predicted[known.tested]
    widening = np.full(len(centre), held.widening)
    if plan.groups is None and plan.time is None:
        used, size = np.flatnonzero(unique.place >= 0), len(unique.place)
        pairs = np.unique(unique.inputs[unique.place[used]] * size + units[used])
        places = unique.place[known.rows[: len(centre)]]
        count = np.bincount(pairs // size)[unique.inputs[places]]
        if (often := count >= _RECURRENCES).any():
            centre[often] = predictor(unique.X[places[often]], 1)
            widening[often] = count[often] / (count[often] - 1)  # as if left out of a mean
    return centre, widening


def calibrate(
    data: TargetData, predictor: Predictor, held: HeldOut, known: Known, clusters: Ints
) -> Calibration:
    """`clusters` labels the rows of the user's table that err together."""
    plan, target, weight, m = data.plan, predictor.main.target, known.weight, len(known.tested)
    X, cluster, tested = data.X[known.rows], clusters[known.rows], known.rows[:m]
    y, predicted, lowest = data.y[tested], held.predicted[known.tested], float(data.unique.y.min())
    centre, widening = _centres(data, predictor, held, known, clusters)
    # Another fold's model may predict below what this one's logarithm can take.
    errors = target(y) - target(centre if target.lift is None else np.maximum(centre, lowest))
    sizes = np.minimum(np.abs(errors), _CUT * weighted_quantile(np.abs(errors), weight, 0.95))
    independent = _independent(np.copysign(sizes, errors), weight, cluster[:m])
    groups = None if plan.groups is None else len(np.unique(plan.groups[tested]))
    floor = 0.0 if lowest >= 0 else -math.inf
    base = Calibration(
        y, predicted, weight, held.fold[known.tested], sizes, independent, groups, floor
    )

    points, design_effect = predictor.main.points(X), max(1.0, m / independent)
    distance, local = base.surroundings(points[:m], points, cluster)
    apart = distance[np.isfinite(distance)]
    apart = apart[apart <= sane_distance(apart)] if len(apart) else np.ones(1)
    base = replace(
        base,
        typical=float(np.median(apart)) or float(apart.max()) or 1.0,
        # A precomputed kernel makes new rows look nearer than they are.
        farthest=0.0 if data.roles.factor else _FARTHEST * float(np.quantile(apart, 0.99)),
        profiles=_profiles(X[:m], sizes, design_effect),
        piles=_piles(y, centre, weight),
    )
    clues = base.clues(X[:m], centre, distance, local)
    slopes = _slopes(clues, sizes, weight, design_effect)
    ratios = errors * np.exp(-clues @ slopes) * ~_reached(y, centre, base.piles)
    lean = _lean(ratios, weight, independent)
    scores = widening * np.maximum(ratios, -ratios / lean)
    if plan.time is not None:
        # Nothing can be promised about the future, so few stretches only widen the bounds.
        scores, independent = scores * (1 + 2 / independent), m
    if not held.unseen:
        independent = 0
    return replace(base, slopes=slopes, lean=lean, scores=scores, independent=independent)
