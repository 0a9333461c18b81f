import time

import numpy as np
import pytest
from scipy.signal import savgol_filter
from sklearn.datasets import make_friedman1

from svrtune import SVRCV
from svrtune.model.records import Choices
from svrtune.transforms import columns as forms


def error_ratio(X, y, model, rows):
    """The model's test RMSE over that of the plain nested search."""
    ours, plain = (
        np.std(y[rows:] - m.fit(X[:rows], y[:rows]).predict(X[rows:]))
        for m in (model, SVRCV(search="nested"))
    )
    return ours / plain


def choices(model):
    return model.model_.targets[0].search.choices


def test_junk_columns_cost_almost_nothing():
    X, y = make_friedman1(1400, 25, noise=1, random_state=0)
    clean, junk = SVRCV().fit(X[:400, :5], y[:400]), SVRCV().fit(X[:400], y[:400])
    assert junk.score(X[400:], y[400:]) > clean.score(X[400:, :5], y[400:]) - 0.015
    assert set(np.argsort(junk.feature_relevance_)[-5:]) == set(range(5))
    assert junk.feature_relevance_.sum() == pytest.approx(1)
    assert "learnt scale" in junk.summary()


def test_little_is_made_of_noise():
    noise = np.random.default_rng(0).normal(size=(10, 280, 21))
    predicted = [SVRCV().fit(t[:80, 1:], t[:80, 0]).predict(t[80:, 1:]) for t in noise]
    assert np.sqrt(np.mean((predicted - noise[:, 80:, 0]) ** 2)) < 1.07


def test_a_power_law_is_taken_in_logarithms():
    r = np.random.default_rng(0)
    X = r.lognormal(0, 1, size=(900, 2))
    y = X[:, 0] ** 0.7 / X[:, 1] ** 0.5 * r.lognormal(0, 0.05, 900)
    model = SVRCV()
    assert error_ratio(X, y, model, 200) < 0.6
    assert choices(model).log_target
    assert np.isfinite(model.predict([[-5.0, 0.0]])).all()
    assert 0.03 < (-model.best_score_) ** 0.5 / y[:200].mean() < 0.4  # in the user's units


def test_a_rough_function_gets_a_rough_kernel():
    x, y = np.linspace(0, 1, 1000), np.random.default_rng(0).normal(size=1000).cumsum()
    train, best = (x[::2, None], y[::2]), np.interp(x[1::2], x[::2], y[::2])  # for a random walk
    auto, smooth = SVRCV().fit(*train), SVRCV(kernel="rbf").fit(*train)
    assert np.std(auto.predict(x[1::2, None]) - y[1::2]) < 1.1 * np.std(best - y[1::2])
    kernel = smooth.model_.targets[0].predictor.main.expansion.kernel
    assert (kernel.name, kernel.parts) == ("rbf", ())


def test_tanimoto_is_offered_for_bits():
    r = np.random.default_rng(0)
    X = 1.0 * (r.random((300, 60)) < r.uniform(0.03, 0.6, (300, 1)))
    y = X[:, :30].sum(axis=1) / np.maximum(X.sum(axis=1), 1) + (X.sum(axis=1) == 0)
    assert SVRCV(scale=False).fit(X, y).best_params_["kernel"] == "tanimoto"


def test_rare_ones_are_not_blown_up():
    X = np.column_stack([np.arange(500) < 2, np.arange(500) < 250, np.arange(500)]) * 1.0
    scaling = forms.with_even_bits(forms.standardised(X, np.ones(500)), X)
    assert list(np.ptp(scaling(X), axis=0)[:2]) == [2, 2]


@pytest.fixture
def spectra():
    r = np.random.default_rng(0)
    at, y = np.linspace(0, 1, 80), r.random(400)
    peaks = np.exp(-(((at - np.array([[0.3], [0.4], [0.7]])) / 0.08) ** 2))
    X = np.column_stack([y, r.random(400), np.ones(400)]) @ peaks
    return X * r.lognormal(0, 0.6, (400, 1)) + r.normal(0, 3, (400, 1)) + r.normal(
        0, 1e-3, X.shape
    ), y


def test_spectra_remove_gain_and_baseline(spectra):
    model = SVRCV(spectra=True)
    assert error_ratio(*spectra, model, 80) < 0.3
    assert "normalised rows" in model.summary()


def test_a_spectrum_may_be_listed_in_another_order_than_the_tables(spectra):
    X, order = spectra[0], np.random.default_rng(0).permutation(80)
    own, mixed = forms.spectral(X, np.ones(400), True, 1), X[:, order]
    found = forms.beside_the_rest(own, np.argsort(order), mixed, forms.as_given(80))
    np.testing.assert_allclose(found(mixed), own(X), atol=1e-9)


def test_derivatives_are_savitzky_golay(spectra):
    X = spectra[0]
    step = forms.spectral(X, np.ones(400), False, 2).steps[0]
    np.testing.assert_allclose(step(X), savgol_filter(X, 5, 2, deriv=2)[:, 2:-2], atol=1e-12)


def test_what_the_user_fixes_stays_fixed(data):
    fixed = {"C": 7.0, "epsilon": 0.05, "gamma": 0.3}
    assert SVRCV(**fixed).fit(*data).best_params_.items() >= fixed.items()
    assert choices(SVRCV(scale=False).fit(*data)) == Choices("given")
    assert choices(SVRCV(search="nested").fit(*data)) is None


def test_a_large_table_is_searched_in_stages():
    X, y = make_friedman1(5000, 6, noise=1, random_state=0)
    model = SVRCV().fit(X[:4000], y[:4000])
    assert model.model_.targets[0].search.rows == 4000
    assert np.std(y[4000:] - model.predict(X[4000:])) < 1.07


@pytest.mark.parametrize("search", ["auto", "nested"])
@pytest.mark.filterwarnings("ignore:The solver stopped short")
def test_a_time_limit_returns_the_best_so_far(monkeypatch, search):
    ticks = iter(range(10**9))
    monkeypatch.setattr(time, "perf_counter", lambda: next(ticks) / 1000)  # a tick for each look
    X, y = make_friedman1(3500, 6, noise=1, random_state=0)
    model = SVRCV(search=search, time_limit=0.3, n_jobs=1).fit(X, y)
    assert time.perf_counter() < 0.36
    assert "time limit" in model.summary()
    assert model.score(X, y) > 0.7


def test_a_nearly_exact_line_is_found_by_the_linear_kernel():
    r = np.random.default_rng(0)
    X = r.normal(size=(200, 6))
    y = X @ r.normal(size=6) + 0.01 * r.normal(size=200)
    assert np.std(y[100:] - SVRCV(kernel="linear").fit(X[:100], y[:100]).predict(X[100:])) < 0.013
