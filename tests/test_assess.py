import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error
from sklearn.model_selection import KFold, cross_val_predict

import svrtune
from svrtune import SVRCV
from svrtune.cv import plan
from svrtune.cv.folds import default_splits
from svrtune.cv.rows import unique_rows
from svrtune.report.summary import as_json


def covered(model, X, y, coverage=0.9):
    lower, upper = model.predict_interval(X, coverage).T
    return (lower <= y) & (y <= upper)


def test_the_outer_error_is_that_of_refitting_from_scratch(data):
    X, y = data[0][:150], data[1][:150]
    folds = KFold(4, shuffle=True, random_state=0)
    model, unseen = SVRCV(outer_cv=folds).fit(X, y), cross_val_predict(SVRCV(), X, y, cv=folds)
    assert model.test_rmse_ == pytest.approx(root_mean_squared_error(y, unseen))
    assert model.test_mae_ == pytest.approx(mean_absolute_error(y, unseen))
    assert model.test_r2_ == pytest.approx(r2_score(y, unseen))
    squared = pd.Series((y - unseen) ** 2)
    assert model.test_rmse_se_ == pytest.approx(squared.sem() / (2 * model.test_rmse_))
    assert model.baselines_["the mean"] > model.baselines_["ridge regression"] > model.test_rmse_
    before = model.predict(X)
    np.testing.assert_array_equal(model.set_params(outer_cv=None).fit(X, y).predict(X), before)
    assert not hasattr(model, "test_rmse_")


def test_a_large_table_holds_out_one_part(data, monkeypatch):
    monkeypatch.setattr(plan, "NESTED_ROWS", 300)
    figures = as_json(SVRCV(outer_cv=5).fit(*data).model_)
    assert (figures["test_method"], figures["test_rows"]) == ("one held-out part", 80)
    assert figures["outcome"] == "wins"


@pytest.mark.parametrize("repeats", [1, 4])
@pytest.mark.parametrize("seed", range(3))
def test_noise_has_no_skill(seed, repeats):
    table = np.random.default_rng(seed).normal(size=(60, 6)).repeat(repeats, axis=0)
    assert SVRCV(outer_cv=5).fit(table[:, 1:], table[:, 0]).verdict_.startswith("No skill")


def test_a_loss_is_admitted():
    r = np.random.default_rng(0)
    X = r.random((400, 2))
    y = 10.0 * (X[:, 0] > 0.5) + 0.1 * r.normal(size=400)
    assert "loses to boosted trees" in SVRCV(kernel="linear", outer_cv=3).fit(X, y).verdict_


@pytest.fixture
def subjects():
    """Each subject has its own level, which its features reveal but do not explain."""
    r = np.random.default_rng(0)
    who = np.arange(300) // 6
    X = pd.DataFrame(r.normal(size=(50, 3))[who], columns=list("abc")).assign(dose=r.random(300))
    return X, 3 * r.normal(size=50)[who] + X["dose"], who


def test_groups_govern_the_error(subjects):
    X, y, who = subjects
    shuffled = SVRCV(outer_cv=3).fit(X, y)
    assert "groups=['a', 'b', 'c'] and features=['a', 'b', 'c', 'dose']" in shuffled.summary()
    by_label, by_name = (
        SVRCV(outer_cv=3, features=list(X)).fit(X, y, groups=g) for g in (who, list("abc"))
    )
    assert by_label.test_rmse_ == by_name.test_rmse_ > 5 * shuffled.test_rmse_
    assert "look grouped" not in by_label.summary()
    assert np.ptp(by_label.predict_interval(X[:1] + 0.3)) > 6


@pytest.mark.parametrize("groups", [None, np.arange(200) % 10, np.arange(200) // 7])
def test_training_rows_precede_test_rows(groups):
    r = np.random.default_rng(0)
    time = np.arange(200) // 3 * 1.0
    splits = default_splits(
        unique_rows(r.random((200, 1)), r.random(200), np.ones(200)), groups, time, 5, 0
    )
    assert len(splits) == 5
    for train, test in splits:
        assert time[train].max() < time[test].min()
        assert groups is None or not set(groups[train]) & set(groups[test])


def test_a_random_walk_is_split_by_time(cli):
    y = np.random.default_rng(0).normal(size=400).cumsum()
    pd.DataFrame({"when": pd.date_range("2020-01-01", periods=400), "y": y}).to_csv(
        "t.csv", index=False
    )
    default, named, shuffled = (
        json.loads(cli("fit", "t.csv", "-t", "y", "--json", *option))
        for option in ([], ["--time", "when"], ["--no-time"])
    )
    assert "--no-time" in default["split"]
    assert default["test_rmse"] == named["test_rmse"] > 4 * shuffled["test_rmse"]
    assert default["outcome"] == "no skill"
    assert "No coverage is promised" in cli("fit", "t.csv", "-t", "y")
    steps = np.arange(400.0)
    assert SVRCV().fit(steps[:, None], y, time=steps).best_score_ < -10 * shuffled["test_rmse"] ** 2


@pytest.mark.parametrize("outer_cv", [None, 5])
def test_intervals_cover_and_follow_the_noise(outer_cv, tmp_path):
    r = np.random.default_rng(0)
    X = r.uniform(-2, 2, (5000, 2))
    noisy = X[:, 1] > 0
    y = np.sin(2 * X[:, 0]) + np.where(noisy, 0.5, 0.1) * r.normal(size=5000)
    SVRCV(outer_cv=outer_cv).fit(X[:800], y[:800]).save(tmp_path / "m.svr")
    model, X, y, noisy = svrtune.load(tmp_path / "m.svr"), X[800:], y[800:], noisy[800:]
    assert model.predict_interval(X).shape == (4200, 2)
    for coverage in (0.5, 0.9):
        assert covered(model, X, y, coverage).mean() == pytest.approx(coverage, abs=0.04)
    assert covered(model, X, y)[noisy].mean() > 0.84
    width = np.ptp(model.predict_interval(X), axis=1)
    assert width[noisy].mean() > 2.5 * width[~noisy].mean()


def test_intervals_promise_nothing_that_few_rows_cannot(data):
    model = SVRCV().fit(data[0][:6], data[1][:6])
    assert np.isinf(model.predict_interval(data[0][:2])).all()
    with pytest.raises(ValueError, match="coverage"):
        model.predict_interval(data[0], 90)


def test_both_tests_for_unfamiliar_rows(cli):
    r = np.random.default_rng(0)
    a = r.random(300)
    table = pd.DataFrame({"a": a, "b": a + 0.02 * r.normal(size=300), "y": np.sin(5 * a)})
    table["y"] += 3 * table["b"]
    table.to_csv("t.csv", index=False)
    new = pd.DataFrame({"a": [0.5, a.max() + 0.001, 0.1], "b": [0.5, 1.0, 0.9]})
    new.to_csv("new.csv", index=False)
    cli("fit", "t.csv", "-t", "y", "-o", "m.svr", "--no-assess")
    cli("predict", "m.svr", "new.csv", "-o", "out.csv")
    out, model = pd.read_csv("out.csv").fillna(""), svrtune.load("m.svr")
    assert list(out["outside"]) == [
        "",
        "column a is beyond its training range",
        "far from every training row",
    ]
    assert "2 rows" in cli.err
    assert list(model.outside(new)) == [False, True, True]
    assert not model.outside(table[["a", "b"]]).any()
    np.testing.assert_allclose(out[["lower", "upper"]], model.predict_interval(new))


def test_the_users_own_test_table(cli):
    cli("example", "--rows", 100)
    cli("example", "--rows", 50, "--seed", 1, "-o", "new.csv")
    facts = json.loads(
        cli("fit", "example.csv", "-t", "yield", "--test", "new.csv", "--json", "-o", "m.svr")
    )
    cli("predict", "m.svr", "new.csv", "-o", "out.csv")
    out = pd.read_csv("out.csv")
    assert facts["test_rmse"] == pytest.approx(
        root_mean_squared_error(out["yield"], out["prediction"])
    )
    assert facts["test_coverage"] == out["yield"].between(out["lower"], out["upper"]).mean()
    assert (
        json.loads(cli("fit", "example.csv", "-t", "yield", "--no-assess", "--json"))["test_rmse"]
        is None
    )
    assert "overwrite" in cli(
        "fit", "example.csv", "-t", "yield", "--test", "new.csv", "--report", "new.csv", fails=True
    )
    assert Path("new.csv").read_text().startswith("temperature")


@pytest.mark.parametrize(("growth", "low", "high"), [(0, 0.85, 0.95), (5, 0.3, 0.8)])
def test_a_back_test_shows_whether_earlier_errors_hold_for_later_ones(growth, low, high):
    r = np.random.default_rng(0)
    X = r.normal(size=(900, 2))
    y = X[:, 0] + 0.01 * np.exp(np.linspace(0, growth, 900)) * r.normal(size=900)
    model = SVRCV().fit(X, y, time=np.arange(900))
    assert low < as_json(model.model_)["back_tested_coverage"] < high
