"""How much a model's held-out error grows when a column is shuffled among the rows.

The model was fitted on the rows that it knows, and has partly learnt their noise by heart.
Shuffling any column would undo that, and make it look important. So the training rows' *pull*,
which is the fit less the held-out prediction, is taken out. Kernel ridge regression carries it to
the shuffled rows: a row's own noise fades there, and the level of a group or a period stays.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from svrtune._utils.arrays import Floats, Ints, Matrix, dense, is_sparse, totals
from svrtune._utils.resources import Resources
from svrtune.kernels import gram
from svrtune.kernels.points import Points
from svrtune.model.intervals import Calibration
from svrtune.model.predictor import Predictor
from svrtune.table.schema import Schema
from svrtune.transforms.moments import sane_distance

_ROWS, _SHUFFLED_ROWS = 600, 1200  # that are tested, and in all their shuffles of one column
_SHUFFLED_COLUMNS = 64  # the others of a wider table are estimated from the model's slopes
_SLOPE_ROWS = 64
_CHANCE_ROWS = 4  # over the rows: the share of the variance that tuning seems to explain in noise
_BANDS, _LEAST_BAND = 20, 3  # of a spectrum, and the channels in each
_RIDGES = np.geomspace(1e-6, 10, 15)  # over the kernel's mean eigenvalue


@dataclass(frozen=True)
class _Group:
    """Encoded columns that are shuffled together."""

    columns: Ints
    beside: Ints | None = None  # for a band of a spectrum, two channels beside it
    along: Floats | None = None  # and where its own lie, from 0 at the first to 1 at the second

    def shuffled(self, X: Matrix, donors: Ints) -> Matrix:
        change = dense(X[:, self.columns])
        if self.along is not None:
            # A band keeps its level and slope, without which the row would be no spectrum at all.
            change = change - dense(X[:, self.beside]) @ np.array([1 - self.along, self.along])
        change = change[donors] - change
        if is_sparse(X):
            from scipy.sparse import csr_array, eye_array

            return X + csr_array(change) @ eye_array(X.shape[1], format="csr")[self.columns]
        X = X.copy()
        X[:, self.columns] += change
        return X


def bands_of(spectrum: Ints) -> list[Ints]:
    """Runs of places along it."""
    return np.array_split(np.arange(len(spectrum)), min(_BANDS, len(spectrum) // _LEAST_BAND))


def _groups(schema: Schema, spectrum: Ints | None) -> list[_Group]:
    found, rest = [], np.arange(len(schema.sources))
    if spectrum is not None:
        last, rest = len(spectrum) - 1, np.delete(rest, spectrum)
        for band in bands_of(spectrum):
            a, b = band[0] - 1, band[-1] + 1
            if a < 0:  # at an end, both lie on one side
                a = min(b + len(band), last)
            elif b > last:
                b = max(a - len(band), 0)
            found.append(_Group(spectrum[band], spectrum[[a, b]], (band - a) / (b - a)))
    rest = rest[np.argsort(schema.sources[rest], kind="stable")]
    runs = np.split(rest, np.flatnonzero(np.diff(schema.sources[rest])) + 1)
    return found + [_Group(columns) for columns in runs if len(columns)]


class _HeldOut:
    """Known rows with held-out predictions, which can be moved as if the model never saw them."""

    def __init__(self, predictor: Predictor, known: Matrix, tested: Calibration) -> None:
        rows = np.random.default_rng(0).permutation(len(tested.measured))[:_ROWS]
        self.predictor, self.X, self.weight = predictor, known[rows], tested.weight[rows]
        self.rows = len(tested.measured)
        held, errors = tested.predicted[rows], tested.measured[rows] - tested.predicted[rows]
        most = sane_distance(np.abs(errors))  # a mistyped target must not decide the ranking
        self.errors = np.clip(errors, -most, most)
        self.y, pull = held + self.errors, predictor(self.X) - held
        self._own = self._points(self.X)
        inverse, ridge, self._constant = self._ridge_regression()
        self._coef = inverse @ pull
        self._unexplained = ridge * self._coef
        self._bumps = inverse / (1 - ridge * inverse.diagonal())[:, None]  # each 1 at its own row

    @property
    def has_skill(self) -> bool:
        """Whether it beats the mean by more than a search finds in noise."""
        deviations = self.y - np.average(self.y, weights=self.weight)
        chance = min(_CHANCE_ROWS / self.rows, 0.3)
        return bool(self.weight @ self.errors**2 < (1 - chance) * self.weight @ deviations**2)

    def _points(self, X: Matrix) -> Points:
        term = self.predictor.main
        return Points.of(term.transform(X), term.expansion.centre)

    def _ridge_regression(self) -> tuple[Floats, float, float]:
        """(K + constant + ridge·I)⁻¹, the ridge that suits the target, and the constant."""
        term = self.predictor.main
        K = gram.values(term.expansion.kernel, self._own, self._own)
        size = float(np.abs(K.diagonal()).mean()) or 1.0
        values, vectors = np.linalg.eigh(K + size)  # the constant stands for the intercept
        values, t = np.maximum(values, 0), vectors.T @ term.target(self.y)

        def left_out(ridge: float) -> float:
            inverse = 1 / (values + ridge)
            return float(np.mean((vectors @ (t * inverse) / (vectors**2 @ inverse)) ** 2))

        ridge = min(size * _RIDGES, key=left_out)
        return vectors / (values + ridge) @ vectors.T, ridge, size

    def growth(self, group: _Group) -> float:
        """Of the mean squared error. Each shift of the rows is one shuffle."""
        m, found = len(self.y), []
        for shift in range(1, min(m, _SHUFFLED_ROWS // m + 1)):
            X = group.shuffled(self.X, np.roll(np.arange(m), shift))
            K = gram.values(self.predictor.main.expansion.kernel, self._points(X), self._own)
            K += self._constant
            left = np.clip((K * self._bumps).sum(axis=1), 0, 1)
            errors = self.y - (self.predictor(X, 1) - K @ self._coef - left * self._unexplained)
            found.append(np.average(errors**2 - self.errors**2, weights=self.weight))
        growth = float(np.mean(found))
        return growth if growth > 1e-12 * self.y.var() else 0.0

    def guesses(self, groups: Sequence[_Group]) -> Floats:
        """What the growth would be if the model were as steep everywhere as at these rows."""
        X = self.X if is_sparse(self.X) else self.X - self.X[0]  # keeps a variance's digits
        means, squares = (np.asarray(each.mean(axis=0)).ravel() for each in (X, X * X))
        steepness = np.mean(self.predictor.gradient(dense(self.X[:_SLOPE_ROWS])) ** 2, axis=0)
        each = 2 * steepness * np.maximum(squares - means**2, 0)
        return np.array([each[group.columns].sum() for group in groups])


def _growths(rows: _HeldOut, groups: list[_Group], resources: Resources) -> Floats:
    if len(groups) <= _SHUFFLED_COLUMNS:
        return np.array(resources.map(rows.growth, groups))
    guesses = rows.guesses(groups)
    # Slopes say nothing about a category, so whatever has several columns is always shuffled.
    several = np.array([len(group.columns) > 1 for group in groups])
    order = np.flatnonzero(~several)[np.argsort(-guesses[~several], kind="stable")]
    top, found = order[:_SHUFFLED_COLUMNS], np.zeros(len(groups))
    shuffled = [*np.flatnonzero(several), *top]
    found[shuffled] = resources.map(rows.growth, [groups[k] for k in shuffled])
    weakest, rest = top[len(top) // 2 :], order[len(top) :]
    if guesses[weakest].any():
        found[rest] = guesses[rest] * found[weakest].sum() / guesses[weakest].sum()
    return found


def importance(
    predictor: Predictor,
    known: Matrix,
    tested: Calibration,
    schema: Schema,
    spectrum: Ints | None,
    resources: Resources,
) -> Floats:
    """Each of the user's columns' share. All are 0 if the model does no better than the mean."""
    rows, each = _HeldOut(predictor, known, tested), np.zeros(len(schema.sources))
    if rows.has_skill:
        groups = _groups(schema, spectrum)
        for group, growth in zip(groups, _growths(rows, groups, resources), strict=True):
            each[group.columns] = growth / len(group.columns)
        if spectrum is not None:
            # Bands keep much of what they say, so they only share out the whole spectrum's growth.
            parts = each[spectrum] if each[spectrum].any() else np.ones(len(spectrum))
            each[spectrum] = parts / parts.sum() * rows.growth(_Group(spectrum))
    return totals(schema.sources, each, len(schema.names)) / (each.sum() or 1)
