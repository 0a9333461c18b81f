"""The default model on each kind of table that shaped it, beside a peer or a known answer."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor

from svrtune import SVRCV
from svrtune._utils.errors import InputError


def rmse(y, predicted):
    return float(np.sqrt(np.mean((y - predicted) ** 2)))


def choices(model):
    return model.model_.targets[0].search.choices


def steps(r, n):
    X = r.integers(6, size=(n, 6))
    return X, 2.0 * (X[:, 0] > 2) * (X[:, 1] % 2) + (X[:, 2] == 3) - (X[:, 3] > 0) * (X[:, 0] == 1)


def few_among_many(r, n):
    X = r.uniform(-1, 1, (n, 30))
    return X, 2 * np.sin(3 * X[:, 0]) * X[:, 1] + X[:, 2] * X[:, 3]


def ridges(r, n):
    X = r.normal(size=(n, 8))
    return X, np.sin(X.sum(axis=1) / 1.5) + np.cos(X[:, ::2].sum(axis=1) - X[:, 1])


def long_tails(r, n):
    Z = r.normal(size=(n, 4))
    return np.exp(2 * Z), np.sin(1.5 * Z[:, 0]) + 0.5 * Z[:, 1] * Z[:, 2]


def smooth_with_a_jump(r, n):
    X = r.uniform(-2, 2, (n, 5))
    return X, np.sin(X[:, 0] + X[:, 1]) + 1.5 * (X[:, 2] > 0.3)


@pytest.mark.parametrize(
    ("kind", "most"),
    [
        (steps, 0.75),
        (few_among_many, 0.4),
        (ridges, 0.3),
        (long_tails, 0.6),
        (smooth_with_a_jump, 0.9),
    ],
)
def test_boosting_is_beaten(kind, most):
    r = np.random.default_rng(0)
    X, truth = kind(r, 1600)
    y = truth[:600] + 0.1 * r.normal(size=600)
    ours, theirs = (
        m.fit(X[:600], y).predict(X[600:]) for m in (SVRCV(), HistGradientBoostingRegressor())
    )
    assert rmse(truth[600:], ours) < most * rmse(truth[600:], theirs)


def test_a_large_table_shows_structure_that_a_sample_would_not():
    r = np.random.default_rng(0)
    X = r.random((6000, 4))
    truth = X[:, 2] + 0.5 * np.sin(45 * X[:, 0]) * np.sin(45 * X[:, 1])
    model = SVRCV().fit(X[:5000], truth[:5000] + 0.1 * r.normal(size=5000))
    assert rmse(truth[5000:], model.predict(X[5000:])) < 0.09  # 0.25 without the waves


CORNERS = list(itertools.product([-1, 1], repeat=3))
DESIGNS = {
    "central composite": np.vstack([CORNERS, 1.68 * np.eye(3), -1.68 * np.eye(3), np.zeros(3)]),
    "Box-Behnken": [p for p in itertools.product([-1, 0, 1], repeat=3) if p.count(0) in (1, 3)],
    **{f"{n} at random": np.random.default_rng(n).uniform(-1, 1, (n, 3)) for n in (14, 19, 20, 21)},
}


@pytest.mark.parametrize("name", DESIGNS)
def test_a_quadratic_is_recovered_from_a_small_design(name):
    def f(X):
        return X @ [1, -2, 0.5] + X**2 @ [1.5, -1, 0.7] + X[:, 0] * X[:, 1] - X[:, 1] * X[:, 2]

    X, new = np.array(DESIGNS[name], float), np.random.default_rng(0).uniform(-1, 1, (500, 3))
    assert rmse(f(new), SVRCV().fit(X, f(X)).predict(new)) < 0.005 * f(new).std()


@pytest.mark.parametrize(("levels", "factors"), [(5, 3), (4, 4)])
def test_idle_factors_do_not_spoil_a_factorial_design(levels, factors):
    def f(X):
        return np.exp(X[:, 0]) * (2 + X[:, 1])

    X = np.array(list(itertools.product(np.linspace(-1, 1, levels), repeat=factors)))
    new = np.random.default_rng(0).uniform(-1, 1, (500, factors))
    assert rmse(f(new), SVRCV().fit(X, f(X)).predict(new)) < 0.05


def test_a_simulator_is_interpolated():
    X = np.random.default_rng(0).uniform(-1, 1, (560, 3))
    y = np.sin(2 * X[:, 0]) * np.exp(X[:, 1] / 2)
    model = SVRCV().fit(X[:60], y[:60])
    assert rmse(y[:60], model.predict(X[:60])) < 3e-4 and rmse(y[60:], model.predict(X[60:])) < 3e-3


def test_more_rows_without_noise_do_not_make_it_worse():
    X = np.random.default_rng(0).uniform(-2, 2, (2000, 3))
    y = np.sin(1.5 * X[:, 0]) + 0.7 * X[:, 1] + 0.3 * X[:, 1] * X[:, 2]
    model = SVRCV(outer_cv=2).fit(X[:1000], y[:1000])
    assert rmse(y[1000:], model.predict(X[1000:])) < min(9e-4 * y.std(), 1.1 * model.test_rmse_)


def test_an_interpolant_is_not_trusted_between_groups():
    r, who = np.random.default_rng(2), np.arange(300) // 6
    X = np.column_stack([r.normal(size=(50, 3))[who], r.random(300)])
    y = 3 * r.normal(size=50)[who] + X[:, 3]
    assert -SVRCV().fit(X, y, groups=who).best_score_ < 1.3 * y.var()


def test_growth_is_followed_beyond_the_rows():
    r = np.random.default_rng(0)
    X = np.column_stack([np.linspace(0, 14, 420), r.normal(size=420)])
    y = 3 * X[:, 0] + np.sin(2 * X[:, 0]) + np.tanh(X[:, 1]) + 0.2 * r.normal(size=420)
    model = SVRCV().fit(X[:300], y[:300])
    assert rmse(y[300:], model.predict(X[300:])) < 1.5  # holding the last value gives 7
    assert "linear trend" in model.summary()
    assert model.predict([[1e3, 0]]) == model.predict([[1e9, 0]])  # but not after a typing error


def test_a_growing_seasonal_series_is_forecast():
    months = pd.DataFrame({"month": pd.date_range("2000", periods=144, freq="MS")})
    t, r = np.arange(144), np.random.default_rng(0)
    y = 100 * np.exp(t / 80 + 0.2 * np.sin(t * np.pi / 6) + 0.03 * r.normal(size=144))
    model = SVRCV().fit(months[:120], y[:120])
    assert rmse(y[120:], model.predict(months[120:])) < 0.06 * y[120:].mean()


@pytest.mark.parametrize("effort", ["quick", "normal", "thorough"])
def test_a_date_that_does_not_help_does_no_harm(effort):
    r, t = np.random.default_rng(0), np.arange(365)
    heat = 20 + 8 * np.cos(t / 58) + 4 * r.normal(size=365)
    X = pd.DataFrame({"day": pd.date_range("2014", periods=365), "heat": heat})
    y = 200 + 0.4 * (heat - 18) ** 2 + 5 * r.normal(size=365)
    model, later = SVRCV(effort=effort).fit(X[:305], y[:305]), X[305:]
    without = SVRCV(effort=effort).fit(X[:305][["heat"]], y[:305]).predict(later[["heat"]])
    assert rmse(y[305:], model.predict(later)) < 1.25 * rmse(y[305:], without)
    moved = later.assign(day=later["day"] + pd.Timedelta(days=100))
    np.testing.assert_allclose(model.predict(moved), model.predict(later))
    assert "no gain on later rows" in model.summary()


def test_many_levels_are_learnt_as_one_column():
    r = np.random.default_rng(0)
    level, year, (base, growth) = (
        r.integers(150, size=2500),
        r.random(2500),
        r.normal(size=(2, 150)),
    )
    X = pd.DataFrame({"land": [f"L{k}" for k in level], "year": year})
    y = base[level] + (1 + 0.3 * growth[level]) * year + 0.02 * r.normal(size=2500)
    model = SVRCV().fit(X[:2000], y[:2000])
    assert rmse(y[2000:], model.predict(X[2000:])) < 0.04
    assert model.model_.targets[0].predictor.main.expansion.vectors.shape[1] < 8
    assert model.feature_relevance_[0] > 0.3
    assert abs(model.predict(pd.DataFrame({"land": ["new"], "year": [0.5]}))[0] - y.mean()) < 0.3


def test_a_category_alone_gives_its_levels_means():
    r = np.random.default_rng(1)
    level, effect = r.integers(100, size=500), r.normal(size=100)
    X = pd.DataFrame({"tag": [f"L{k}" for k in level]})
    model = SVRCV(outer_cv=3).fit(X, effect[level] + 0.2 * r.normal(size=500))
    assert rmse(effect[level], model.predict(X)) < 0.12 and model.test_r2_ > 0.8


@pytest.mark.parametrize("seed", range(5))
def test_exponential_growth_in_time_has_no_ceiling(seed):
    t = np.arange(120.0)[:, None]
    y = 100 * 1.03 ** t[:, 0] * np.random.default_rng(seed).lognormal(0, 0.02, 120)
    model = SVRCV().fit(t[:90], y[:90], time=t[:90, 0])
    np.testing.assert_allclose(model.predict(t[90:]), y[90:], rtol=0.15)


def test_many_levels_leak_nothing():
    r = np.random.default_rng(0)
    X = pd.DataFrame({"tag": [f"L{k}" for k in r.integers(200, size=600)], "x": r.random(600)})
    model = SVRCV(outer_cv=3).fit(X, y := r.normal(size=600))
    assert min(model.test_rmse_, (-model.best_score_) ** 0.5) > 0.98 * y.std()


def test_a_spectrum_may_stand_beside_other_columns():
    r = np.random.default_rng(0)
    at, fat, heat = np.linspace(0, 1, 40), r.random(300), r.normal(20, 5, 300)
    peaks = np.exp(-(((at - np.array([[0.3], [0.4], [0.7]])) / 0.08) ** 2))
    light = np.column_stack([fat, r.random(300), np.ones(300)]) @ peaks
    light = light * r.lognormal(0, 0.6, (300, 1)) + r.normal(0, 3, (300, 1))
    X, y = pd.DataFrame(light).add_prefix("nm"), fat + 0.03 * heat
    X.insert(0, "heat", heat)
    named, placed = (SVRCV(spectra=s).fit(X[:100], y[:100]) for s in (X.columns[1:], range(1, 41)))
    assert choices(named).normalised and rmse(y[100:], named.predict(X[100:])) < 0.03
    np.testing.assert_array_equal(named.predict(X), placed.predict(X))
    with pytest.raises(InputError, match="there is no 'nm99'"):
        SVRCV(spectra=[*X.columns, "nm99"]).fit(X, y)
