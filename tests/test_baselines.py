"""The rivals are fair, and the verdict says no more than the rows show."""

import numpy as np
import pandas as pd
import pytest
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import Ridge
from sklearn.metrics import root_mean_squared_error as rmse
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.preprocessing import StandardScaler

from svrtune import SVRCV
from svrtune.fitting import baselines
from svrtune.fitting.history import Series
from svrtune.fitting.verdict import Errors, verdict
from svrtune.report.summary import as_json

PREVIOUS = "the previous row's value"


@pytest.mark.parametrize("columns", [5, 90])
def test_the_ridge_path_is_scikit_learns(columns):
    r = np.random.default_rng(0)
    X, y, weight = r.normal(size=(60, columns)), r.normal(size=40), r.uniform(0.5, 2, 40)
    y -= np.average(y, weights=weight)
    Z = StandardScaler().fit(X[:40], sample_weight=weight).transform(X)
    expected = [
        Ridge(alpha).fit(Z[:40], y, weight).predict(Z[40:]) for alpha in baselines._PENALTIES
    ]
    path = baselines._ridge(X[:40], y, weight, X[40:])
    np.testing.assert_allclose(path[:, : len(expected)].T, expected, atol=1e-6)


@pytest.mark.parametrize("kind", ["descriptors", "date", "noise"])
def test_no_baseline_is_worse_than_the_mean(kind):
    r = np.random.default_rng(0)
    X, y = r.normal(size=(90, 4)), r.normal(size=90)
    if kind == "descriptors":
        X = np.exp(2.5 * (X @ r.normal(size=(4, 150)) / 2 + 0.3 * r.normal(size=(90, 150))))
        y += np.log(X[:, 0])
    if kind == "date":
        X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=90)})
        y += 3 * np.sin(np.arange(90) / 10)
    errors = SVRCV(outer_cv=5).fit(X, y).baselines_
    assert len(errors) >= 3
    assert max(errors.values()) <= errors["the mean"]


def test_spectra_are_set_beside_pls():
    r = np.random.default_rng(0)
    amounts, folds = r.random((60, 5)), KFold(3, shuffle=True, random_state=0)
    X = amounts @ r.random((5, 40)) + 0.02 * r.normal(size=(60, 40))
    y = amounts[:, 0]
    each = [cross_val_predict(PLSRegression(k, scale=False), X, y, cv=folds) for k in range(1, 21)]
    found = SVRCV(spectra=True, outer_cv=folds).fit(X, y).baselines_["PLS"]
    assert found == pytest.approx(min(rmse(y, predicted) for predicted in each))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("column", ["last value", "mean of five", "last value, with momentum"])
def test_a_random_walk_has_no_skill_whatever_it_knows_of_its_past(column, seed):
    steps = np.random.default_rng(seed).normal(size=185)
    y = pd.Series(np.convolve(steps, np.ones(5 if "momentum" in column else 1), "same").cumsum())
    past = y.shift().rolling(5 if "five" in column else 1).mean()
    model = SVRCV(outer_cv=3).fit(past[5:].to_frame("past"), y[5:], time=np.arange(180))
    assert model.verdict_.startswith("No skill")
    assert model.baselines_[PREVIOUS] == pytest.approx(rmse(y[65:], y.shift()[65:]))
    assert "assumes that each target is known" in model.summary()


def test_a_sensor_that_needs_no_earlier_target_has_skill():
    r = np.random.default_rng(0)
    y = r.normal(size=300).cumsum()
    model = SVRCV(outer_cv=3).fit(y[:, None] + 1.5 * r.normal(size=(300, 1)), y, time=range(300))
    assert model.baselines_[PREVIOUS] < model.test_rmse_
    assert "has skill" in model.verdict_


def test_a_test_table_continues_the_series_and_its_season():
    r = np.random.default_rng(0)
    X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=140)})
    y = pd.Series(np.tile(r.normal(0, 3, 7), 20) + np.arange(140) / 5 + r.normal(0, 0.3, 140))
    shuffled = r.permutation(np.arange(110, 140))
    model = SVRCV().fit(X[:110], y[:110], test=(X.loc[shuffled], y[shuffled]))
    for name, lag in ((PREVIOUS, 1), ("last season's value", 7)):
        assert model.baselines_[name] == pytest.approx(rmse(y[110:], y.shift(lag)[110:]))


def test_each_group_has_its_own_previous_row():
    series = Series(np.array([0.0, 0, 1, 1, 2, 2]), np.array([0, 1, 0, 1, 0, 2]))
    earlier = series.earlier(np.array([1.0, 10, 2, 20, 3, 30]), np.ones(6, bool))
    assert list(earlier) == [11, 11, 1, 10, 2, 11]  # the mean, or that of the time before


def test_cycles_are_found_only_where_they_are():
    r, series = np.random.default_rng(0), Series(np.arange(200.0), np.zeros(200, int))
    known, wave = np.ones(200, bool), 3 * np.sin(np.arange(200) * 2 * np.pi / 12)
    for noise in r.normal(size=(20, 200)):
        assert series.cycle(wave + noise + np.arange(200), known) == 12
        assert series.cycle(noise, known) is series.cycle(noise.cumsum(), known) is None


@pytest.mark.parametrize(
    ("rows", "size", "outcome"),
    [(12, 1, "too few rows"), (24, 0.8, "too few rows"), (400, 1, "no skill"), (400, 0.8, "wins")],
)
def test_too_little_evidence_is_not_called_no_skill(rows, size, outcome):
    errors = np.random.default_rng(0).normal(size=(2, rows))
    ours, mean = (
        Errors.of(factor * row / np.sqrt(np.mean(row**2)), np.ones(rows), np.arange(rows))
        for factor, row in zip((size, 1), errors, strict=True)
    )
    found, text = verdict(ours, {"the mean": mean}, ["the mean"], rows)
    assert found == outcome
    assert text.startswith("No skill") == (outcome == "no skill")


def test_a_growing_series_is_not_said_to_have_no_skill():
    r, months = np.random.default_rng(0), np.arange(300)
    X = pd.DataFrame({"date": pd.date_range("1990-01-01", periods=300, freq="MS")})
    y = np.exp(months / 150 + 0.06 * np.cos(months * np.pi / 6) + r.normal(0, 0.015, 300).cumsum())
    facts = as_json(SVRCV(outer_cv=5).fit(X, y).model_)
    assert facts["test_rmse"] < 0.9 * facts["baselines"]["the recent mean"]
    assert facts["outcome"] != "no skill"


@pytest.mark.parametrize("seed", range(3))
def test_each_series_of_a_panel_has_its_own_previous_row(seed):
    walks = np.random.default_rng(seed).normal(size=(61, 4)).cumsum(axis=0) + 10 * np.arange(4)
    X = pd.DataFrame({"last": walks[:-1].ravel(), "shop": list("abcd") * 60})
    model = SVRCV(outer_cv=3).fit(X, walks[1:].ravel(), time=np.arange(240) // 4)
    assert model.baselines_["the previous row's value"] == pytest.approx(1, rel=0.2)
    assert model.verdict_.startswith("No skill")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_time_limit_keeps_ridge_and_owns_up_to_the_trees(data):
    model = SVRCV(outer_cv=3, time_limit=0.01).fit(*data)
    assert list(model.baselines_) == ["the mean", "ridge regression"]
    assert "no time to try boosted trees" in model.verdict_
