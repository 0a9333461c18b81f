"""Targets far from the others, and predictions that must not run away."""

import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from exported import onnx_session
from sklearn.metrics import root_mean_squared_error as rmse
from sklearn.model_selection import KFold, cross_val_predict

from svrtune import SVRCV
from svrtune.cv.rows import unique_rows
from svrtune.cv.screening import screened
from svrtune.fitting.errors import dominant
from svrtune.report.summary import as_json


def set_aside(X, y):
    return list(np.flatnonzero(screened(unique_rows(X, y, np.ones(len(y)))).set_aside))


@pytest.fixture
def subgroup():
    r = np.random.default_rng(0)
    X, marked = r.normal(size=(2600, 3)), r.random(2600) < 0.06
    y = np.where(marked, 200, 10) + np.sin(X[:, 0]) + 0.4 * r.normal(size=2600)
    return np.column_stack([X, marked]), y


def test_a_rare_subgroup_is_signal(subgroup):
    X, y = subgroup
    model = SVRCV(outer_cv=3).fit(X[:600], y[:600])
    true = rmse(y[600:], model.predict(X[600:]))
    assert true < 1
    assert model.test_rmse_ == pytest.approx(true, rel=0.25)
    assert "mistyped" not in model.summary()


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_typing_errors_are_told_from_a_subgroup_beside_them(subgroup, form):
    X, y = (values[:600] for values in subgroup)
    X = np.column_stack([X, np.random.default_rng(1).random((600, 3000)) < 0.002])
    y[[3, 70]], y[200] = 1e6, -5e4
    assert set_aside(form(X), y) == [3, 70, 200]


def test_a_far_target_on_the_trend_is_kept(data):
    X, _ = data
    X[7, 1] = 400
    y = 3 * X[:, 1] + 0.1 * X[:, 0]
    assert set_aside(X, y) == []
    assert set_aside(np.roll(X, 1, axis=0), y) == [7]


def test_typing_errors_are_named_and_counted(cli, data):
    X, y = data
    table = pd.DataFrame(X[:200], columns=list("abc")).assign(y=y[:200])
    table.loc[[5, 105], "y"] = 1e6
    table.to_csv("t.csv", index=False)
    facts = json.loads(cli("fit", "t.csv", "-t", "y", "-o", "m.svr", "--json"))
    assert facts["test_rmse"] == pytest.approx(1e5, rel=1e-4)
    assert facts["tuning_score"] == pytest.approx(-1e10, rel=1e-4)
    assert facts["dominant_rows"] == facts["rows_set_aside"] == [7, 107]  # lines of the file
    assert 0.1 < facts["test_rmse_without_dominant"] < 0.3  # the noise is 0.1
    assert facts["outcome"] in ("wins", "ties")
    assert "rows 7, 107. Without them, the RMSE is 0." in cli("show", "m.svr")


@pytest.mark.parametrize(
    "settings", [{}, {"search": "nested"}, {"scoring": "neg_mean_absolute_error"}]
)
def test_typing_errors_leave_a_good_model_and_a_true_score(data, settings):
    X, y = data
    typed = y[:200].copy()
    typed[[0, 100]] = 1e6, -1e6
    model = SVRCV(**settings).fit(X[:200], typed)
    assert model.score(X[200:], y[200:]) > 0.9
    assert -model.best_score_ == pytest.approx(1e4 if "scoring" in settings else 1e10, rel=0.01)
    assert model.best_index_ == model.cv_results_["selection_score"].argmax()


def test_a_heavy_tail_is_never_capped_in_the_error():
    X, folds = (
        np.random.default_rng(0).normal(size=(120, 2)),
        KFold(3, shuffle=True, random_state=0),
    )
    draws = (1 + np.random.default_rng(seed).pareto(1, 120) for seed in range(200))
    y = next(y for y in draws if set_aside(X, y))
    model = SVRCV(outer_cv=folds).fit(X, y)
    assert model.test_rmse_ == pytest.approx(rmse(y, cross_val_predict(SVRCV(), X, y, cv=folds)))
    assert as_json(model.model_)["outcome"] == "no skill"


def test_only_rows_that_stand_out_dominate():
    errors = np.random.default_rng(0).normal(size=(50, 100))
    assert not any(len(dominant(row, np.ones(100))) for row in errors)
    errors[0, [4, 9, 20]] = 1e9, -300, 290
    assert list(dominant(errors[0], np.ones(100))) == [4, 9, 20]


@pytest.mark.parametrize("seed", range(14))
def test_a_log_target_does_not_blow_up(seed):
    r = np.random.default_rng(seed)
    X = np.column_stack([r.lognormal(0, 1.2, 1600), r.normal(size=(1600, 2))])
    y = np.exp(0.4 * np.minimum(X[:, 0], 8) + 0.5 * X[:, 1] + 0.3 * r.normal(size=1600))
    model = SVRCV().fit(X[:100], y[:100])
    assert model.score(X[100:], y[100:]) > 0
    assert model.predict(X * [50, 1, 1]).max() < 3 * y[:100].max()


def test_a_long_tailed_count_errs_about_as_its_tuning_score_says():
    ratios = []
    for seed in range(6):
        r = np.random.default_rng(seed)
        X = np.column_stack([r.lognormal(0, 1, 2000), r.normal(size=(2000, 3))])
        y = r.poisson(np.exp(0.4 * np.minimum(X[:, 0], 6) + X[:, 1] - 2) * r.gamma(1, 1, 2000))
        model = SVRCV().fit(X[:500], y[:500])
        ratios.append(rmse(y[500:], model.predict(X[500:])) / (-model.best_score_) ** 0.5)
    assert np.median(ratios) < 1.5
    assert max(ratios) < 2.5  # a few large counts decide either figure


def test_a_straight_line_still_goes_on():
    X = np.random.default_rng(0).lognormal(size=(100, 1))
    model = SVRCV(kernel="linear").fit(X, 5 - 2 * X[:, 0])
    assert model.predict([[100.0]]) == pytest.approx(-195, rel=0.02)


def test_a_target_that_is_never_negative_stays_so_also_in_exports(cli):
    r = np.random.default_rng(0)
    X = r.normal(size=(5000, 2))
    y = np.maximum(0, 500 * X[:, 0] + 60 * r.normal(size=5000))
    # Coverage varies by 0.01 between draws of 1,000 rows, a fifth of the margin below.
    model = SVRCV(kernel="rbf").fit(X[:1000], y[:1000])
    predicted, (lower, upper) = model.predict(X), model.predict_interval(X).T
    assert predicted.min() == lower.min() == 0
    assert ((lower <= y) & (y <= upper))[1000:].mean() == pytest.approx(0.9, abs=0.05)
    model.save("m.svr")
    cli("export", "m.svr", "--onnx", "m.onnx")
    exported = onnx_session("m.onnx").run(None, {"X": X})[0]
    np.testing.assert_allclose(exported, predicted, atol=1e-7 * y.std())
    assert "floor of zero" in cli("export", "m.svr", "--libsvm", "m.txt", fails=True)


def test_onnx_holds_the_limits(cli):
    r = np.random.default_rng(2)
    X = np.column_stack([r.lognormal(size=200), r.normal(size=200)])
    y = np.exp(0.4 * np.minimum(X[:, 0], 8) + X[:, 1] + 0.1 * r.normal(size=200))
    model = SVRCV().fit(X, y)
    regressor, new = model.model_.targets[0].predictor.main, X * [10, 2]
    assert model.predict(new).max() == regressor.target.ceiling
    assert model.predict([[1e3, 0]]) == model.predict([[1e9, 0]])
    model.save("m.svr")
    cli("export", "m.svr", "--onnx", "m.onnx")
    exported = onnx_session("m.onnx").run(None, {"X": new})[0]
    np.testing.assert_allclose(exported, model.predict(new), atol=1e-6)


@pytest.mark.parametrize("starts", [[100], [60, 150, 300]])
@pytest.mark.parametrize("in_time", [False, True])
def test_an_outage_is_not_predicted_by_the_clock(starts, in_time):
    r = np.random.default_rng(0)
    X = np.column_stack([np.arange(400.0), r.normal(size=400)])
    y, rows = X[:, 1] + 0.2 * r.normal(size=400), np.add.outer(starts, range(8)).ravel()
    y[rows] = 5555 + in_time * r.normal(size=len(rows))
    model = SVRCV().fit(X, y, time=X[:, 0] if in_time else None)
    assert as_json(model.model_)["rows_set_aside"] == list(rows)
    assert set_aside(np.column_stack([X, y > 100]), y) == []


def test_a_subgroup_that_is_only_likely_to_be_far_is_signal():
    r = np.random.default_rng(0)
    X = np.column_stack([r.normal(size=(1000, 4)), r.random(1000) < 0.2])
    y = 1000 * X[:, 4] * (r.random(1000) < 0.3) + X[:, 1]
    assert set_aside(X, y) == []
    assert len(set_aside(r.permutation(X), y)) == (y > 100).sum()


@pytest.mark.parametrize("seed", range(3))
def test_the_hard_cases_of_a_real_effect_count_in_the_verdict(seed):
    r = np.random.default_rng(seed)
    X = r.uniform(size=(600, 10))
    y = X[:, 2] + 0.1 * r.normal(size=600) + 500 * ((X[:, 0] > 0.8) & (X[:, 1] > 0.8))
    assert "leaves out" not in SVRCV(outer_cv=5).fit(X, y).verdict_
