"""One plan governs the folds for tuning, the outer folds and their description."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_friedman1
from sklearn.metrics import root_mean_squared_error as rmse
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneOut,
    PredefinedSplit,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_predict,
)

from svrtune import SVRCV, InputError
from svrtune.report.summary import as_json
from svrtune.search import schedule, tune

SHUFFLED = KFold(3, shuffle=True, random_state=0)


@pytest.fixture
def walk():
    return np.arange(240.0)[:, None], np.random.default_rng(0).normal(size=240).cumsum()


def test_outer_folds_follow_the_users_splitter(walk):
    X, y = walk
    splitter = TimeSeriesSplit(3)
    model = SVRCV(cv=splitter, outer_cv=3).fit(X, y)
    unseen = [SVRCV(cv=splitter).fit(X[a], y[a]).predict(X[b]) for a, b in splitter.split(X)]
    assert model.test_rmse_ == pytest.approx(rmse(y[60:], np.concatenate(unseen)))
    assert model.verdict_.startswith("No skill")
    assert "your own splits, and in row order" in model.summary()


def test_an_ordered_outer_splitter_orders_the_tuning_too(walk):
    X, y = walk
    model = SVRCV(outer_cv=TimeSeriesSplit(3)).fit(X, y)
    assert model.best_score_ == SVRCV().fit(X, y, time=X[:, 0]).best_score_


@pytest.mark.parametrize(
    ("cv", "method", "rows"),
    [
        (LeaveOneOut(), "3 folds", 30),
        (TimeSeriesSplit(9), "3 folds", 27),
        (TimeSeriesSplit(9, max_train_size=4), "3 folds", 9),
        (ShuffleSplit(8, test_size=10, random_state=0), "3 folds", 30),
        (list(KFold(2).split(np.zeros(30))), "2 folds", 30),
        (PredefinedSplit([-1] * 20 + [0] * 10), "one held-out part", 10),
    ],
)
def test_any_splits_give_at_most_the_outer_folds_asked_for(data, cv, method, rows):
    facts = as_json(SVRCV(cv=cv, outer_cv=3).fit(data[0][:30], data[1][:30]).model_)
    assert facts["test_method"].endswith(method)
    assert facts["test_rows"] == rows


@pytest.mark.parametrize(
    ("settings", "given", "cause"),
    [
        ({"outer_cv": SHUFFLED}, {"time": np.arange(240)}, "outer_cv .* contradicts time"),
        ({"cv": SHUFFLED}, {"time": np.arange(240)}, "cv .* contradicts time"),
        ({"cv": TimeSeriesSplit(3)}, {"time": -np.arange(240)}, "contradicts time"),
        ({"cv": TimeSeriesSplit(3), "outer_cv": SHUFFLED}, {}, "outer_cv .* contradicts cv"),
        ({"cv": SHUFFLED}, {"groups": np.arange(240) // 10}, "contradicts groups"),
        ({"outer_cv": SHUFFLED}, {"groups": np.arange(240) // 10}, "contradicts groups"),
        ({"outer_cv": [(np.arange(200), np.arange(190, 240))]}, {}, "its training rows"),
    ],
)
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_contradictions_are_errors(walk, settings, given, cause):
    with pytest.raises(InputError, match=cause):
        SVRCV(**settings).fit(*walk, **given)


def test_splitters_that_agree_with_groups_and_time_are_taken(data):
    X, y, groups = data[0][:90], data[1][:90], np.arange(90) // 3
    model = SVRCV(cv=GroupKFold(3), outer_cv=3).fit(X, y, groups=groups)
    unseen = cross_val_predict(
        SVRCV(cv=GroupKFold(3)), X, y, groups=groups, cv=GroupKFold(3), params={"groups": groups}
    )
    assert model.test_rmse_ == pytest.approx(rmse(y, unseen))
    assert "by time" in SVRCV(outer_cv=TimeSeriesSplit(2)).fit(X, y, time=groups).summary()


def test_a_found_date_gives_way_to_the_users_shuffling(walk):
    X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=240)})
    split = as_json(SVRCV(outer_cv=SHUFFLED).fit(X, walk[1]).model_)["split"]
    assert split == "by your own splits, and at random within those for tuning"


def test_splits_that_test_on_training_rows_give_no_intervals(data):
    model = SVRCV(cv=[(np.arange(400), np.arange(400))], search="heuristic").fit(*data)
    assert np.isinf(model.predict_interval(data[0][:3])).all()
    assert "test on their own training rows" in model.summary()


def test_a_groups_column_is_no_feature_and_a_gap_is_a_group(cli, data):
    batch = pd.Series(np.arange(120) // 10 * 1.0)
    X = pd.DataFrame(data[0][:120], columns=list("abc")).assign(batch=batch.where(batch > 0))
    y = data[1][:120] + batch
    expected = SVRCV().fit(X[list("abc")], y, groups=batch).predict(X[list("abc")])
    for groups in ("batch", X["batch"]):
        model = SVRCV().fit(X, y, groups=groups)
        np.testing.assert_array_equal(model.predict(X), expected)
        assert "batch (a group's label)" in model.summary()
    assert SVRCV(features=list(X)).fit(X, y, groups="batch").feature_relevance_[3] > 0
    X.assign(y=y).to_csv("t.csv", index=False)
    facts = json.loads(cli("fit", "t.csv", "-t", "y", "--group", "batch", "--no-assess", "--json"))
    assert facts["features"] == list("abc")
    assert "contradict" in cli(
        "fit", "t.csv", "-t", "y", "--test", "t.csv", "--no-assess", fails=True
    )


@pytest.mark.parametrize("largest_search", [2000, 1000])
def test_sparse_selection_has_one_rule_at_every_size(monkeypatch, largest_search):
    monkeypatch.setattr(schedule, "FIRST_ROWS", 200)
    monkeypatch.setattr(schedule, "GRID_ROWS", 900)
    monkeypatch.setattr(tune, "TEST_ROWS", 100)
    monkeypatch.setattr(schedule, "SEARCH_ROWS", largest_search)
    monkeypatch.setattr("svrtune.search.landmarks._COUNTS", ())
    X, y = make_friedman1(1600, 5, noise=2, random_state=0)
    best, sparse = (SVRCV(select=select).fit(X, y) for select in ("best", "sparse"))
    assert best.n_splits_ == 1
    assert sparse.n_support_ < 0.6 * best.n_support_
    if largest_search > len(y):
        results = pd.DataFrame(sparse.cv_results_)
        top = results.loc[results["mean_test_score"].idxmax()]
        error = top.filter(like="split").astype(float).sem()
        close = results[results["mean_test_score"] >= top["mean_test_score"] - error]
        assert sparse.best_index_ == close["n_support"].idxmin()


def test_a_fixed_c_is_the_bound_on_a_row_of_average_weight(data):
    X, y, weight = data[0][:80], data[1][:80], np.random.default_rng(0).integers(1, 5, 80)
    fixed = {"search": "grid", "epsilon": 0.1, "gamma": 0.3, "tol": 1e-6}
    repeated = SVRCV(C=2.0, **fixed).fit(X.repeat(weight, axis=0), y.repeat(weight))
    weighted = SVRCV(C=2.0 * weight.mean(), **fixed).fit(X, y, weight)
    np.testing.assert_allclose(weighted.predict(X), repeated.predict(X), atol=1e-5)


@pytest.mark.parametrize("bits", [False, True])
def test_many_replicates_of_a_specimen_stay_together(bits):
    r = np.random.default_rng(0)
    X = 1.0 * (r.random((40, 200)) < 0.2) if bits else r.normal(size=(40, 4))
    y = r.normal(size=40).repeat(15) + 0.1 * r.normal(size=600)
    assert SVRCV(outer_cv=3).fit(X.repeat(15, axis=0), y).test_rmse_ > 0.8 * y.std()


def test_a_test_table_obeys_groups_and_time(data):
    X = pd.DataFrame({"x": data[0][:, 0], "g": np.arange(400) // 10, "t": np.arange(400) + 0.5})
    y, mixed, later = data[1], np.arange(400) % 4 == 0, np.arange(400) >= 300
    for rule in ({"groups": "g"}, {"time": "t"}):
        with pytest.raises(InputError, match="contradicts"):
            SVRCV().fit(X[~mixed], y[~mixed], test=(X[mixed], y[mixed]), **rule)
        assert SVRCV().fit(X[~later], y[~later], test=(X[later], y[later]), **rule).test_rmse_ < 2


def test_one_tested_time_has_no_standard_error(data):
    model = SVRCV(outer_cv=3).fit(*data, time=np.arange(400) // 200)
    assert np.isnan(model.test_rmse_se_)
    assert "count as only 1" in model.verdict_
    assert " ± " not in model.summary()
