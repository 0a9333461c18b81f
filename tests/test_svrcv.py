import naive
import numpy as np
import pytest
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import r2_score
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    LeaveOneOut,
    ShuffleSplit,
    cross_val_predict,
)

from svrtune import SVRCV
from svrtune.cv.folds import shuffled_splits, units
from svrtune.cv.rows import unique_rows

GRID = {"C": [0.3, 10.0, 300.0], "epsilon": [0.01, 0.2], "gamma": [0.03, 0.5]}


def by_params(results, column="mean_test_score"):
    keys = [tuple(sorted(params.items())) for params in results["params"]]
    return dict(zip(keys, results[column], strict=True))


def median_error(estimator, X, y):
    return -np.mean(np.abs(estimator.predict(X) - y) ** 1.5)


@pytest.mark.parametrize(
    ("scoring", "cv"),
    [
        ("neg_mean_squared_error", KFold(4, shuffle=True, random_state=0)),
        ("neg_mean_absolute_error", ShuffleSplit(3, test_size=0.3, random_state=0)),
        ("r2", KFold(3)),
        (median_error, list(KFold(3).split(np.zeros(300)))),
    ],
)
def test_grid_scores_are_gridsearchcvs(data, scoring, cv):
    X, y = (np.concatenate([a[:250], a[:50]]) for a in data)  # repeats fall on both sides
    ours = SVRCV(search="grid", scale=False, cv=cv, scoring=scoring, **GRID).fit(X, y)
    theirs = GridSearchCV(svm.SVR(), GRID, cv=cv, scoring=scoring).fit(X, y)
    for search in (ours, theirs):  # the promise is about the loss, which for R² is 1 - R²
        search.cv_results_["loss"] = (scoring == "r2") - search.cv_results_["mean_test_score"]
    expected = by_params(theirs.cv_results_, "loss")
    assert by_params(ours.cv_results_, "loss") == pytest.approx(expected, rel=0.01)
    assert ours.best_params_ == theirs.best_params_
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=0.01)


@pytest.mark.parametrize("search", ["auto", "nested", "grid"])
def test_results_are_consistent(data, search):
    model = SVRCV(search=search).fit(*data)
    results = model.cv_results_
    assert len(by_params(results)) == len(results["params"])
    assert model.best_score_ == results["mean_test_score"].max() > -0.1 * data[1].var()
    assert results["params"][model.best_index_] == model.best_params_
    assert results["rank_test_score"][model.best_index_] == 1
    assert results["converged"].all()


def test_fixed_values_stay_and_lists_bound_the_search(data):
    results = SVRCV(C=2.0, gamma=[0.001, 0.01]).fit(*data).cv_results_
    assert set(results["param_C"]) == {2.0}
    assert 0.001 <= results["param_gamma"].min() < results["param_gamma"].max() <= 0.01


def test_the_result_depends_on_neither_threads_nor_row_order(data):
    X, y = data
    one, three = SVRCV(n_jobs=1).fit(X, y), SVRCV(n_jobs=3).fit(X[::-1], y[::-1])
    assert by_params(one.cv_results_) == by_params(three.cv_results_)
    np.testing.assert_array_equal(one.predict(X), three.predict(X))


def test_a_search_without_room_for_the_matrix():
    r = np.random.default_rng(0)
    X = r.normal(size=(900, 2))
    y = np.sin(X[:, 0] * X[:, 1]) + 0.1 * r.normal(size=900)
    small, large = (SVRCV(search="grid", memory_limit=m, **GRID).fit(X, y) for m in ("4MB", "1GB"))
    assert by_params(small.cv_results_) == pytest.approx(by_params(large.cv_results_), rel=0.01)


@pytest.mark.parametrize(
    "change",
    [
        lambda X, y: (X, y * 1e-12, 1e-12, None),
        lambda X, y: (X, y * 1e-3, 1e-3, None),
        lambda X, y: (X, y * 1e12, 1e12, None),
        lambda X, y: (X * [1, 1, 1e4], y, 1, None),
        lambda X, y: (np.column_stack([X, np.full(400, 2020)]), y, 1, None),
        lambda X, y: (X, y, 1, np.full(400, 1 / 400)),
    ],
)
def test_units_change_nothing(data, change):
    X, y, unit, weight = change(*data)
    expected = SVRCV().fit(*data).predict(data[0])
    np.testing.assert_allclose(SVRCV().fit(X, y, weight).predict(X) / unit, expected, atol=2e-3)


def test_a_typing_error_in_a_feature(data):
    data[0][0, 0] = 1e6
    assert naive.holdout_r2(SVRCV(), *data) >= 0.9


def test_many_noisy_columns():
    r = np.random.default_rng(0)
    factors = r.normal(size=(320, 2))
    X = factors @ r.normal(size=(2, 5000)) + r.normal(size=(320, 5000))
    y = np.sin(factors[:, 0]) + 0.5 * factors[:, 1]
    assert SVRCV().fit(X[:120], y[:120]).score(X[120:], y[120:]) >= 0.95


def test_repeated_noise_shows_no_skill():
    r = np.random.default_rng(0)
    X, y = r.normal(size=(60, 3)).repeat(4, axis=0), r.normal(size=60).repeat(4)
    assert SVRCV(scoring="r2").fit(X, y).best_score_ < 0.2
    assert -SVRCV().fit(X, y + 1e-3 * r.normal(size=240)).best_score_ > 0.75 * y.var()


def test_folds_keep_groups_and_repeats_whole(data):
    X, y = (np.concatenate([a, a[:5]]) for a in data)
    groups = np.concatenate([np.arange(400) // 10, np.full(5, 39)])
    sample = unique_rows(X, y, np.ones(405))
    splits = shuffled_splits(sample, units(sample, groups), 5, 0)
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(405))
    for train, test in splits:
        assert not set(groups[train]) & set(groups[test])
        assert not set(y[train]) & set(y[test])


def test_leave_one_out_r2_is_pooled(data):
    X, y = data[0][:40], data[1][:40]
    model = SVRCV(search="grid", scale=False, cv=LeaveOneOut(), scoring="r2", **GRID).fit(X, y)
    held_out = cross_val_predict(svm.SVR(**model.best_params_), X, y, cv=LeaveOneOut())
    assert model.best_score_ == pytest.approx(r2_score(y, held_out), abs=0.005)


def test_nan_never_wins(data):
    def only_sparse(estimator, X, y):
        return np.nan if estimator.n_support_[0] > 250 else estimator.score(X, y)

    model = SVRCV(search="grid", scoring=only_sparse, **GRID).fit(*data)
    assert np.isnan(model.cv_results_["mean_test_score"][0])
    assert model.best_score_ > 0.9


def test_unconverged_candidates_are_marked_and_passed_over(data):
    grid = {"C": [0.001, 1000], "gamma": 0.3, "epsilon": 0.1, "degree": 7, "coef0": 0.9}
    model = SVRCV(search="grid", kernel="poly", max_iter=10_000, **grid).fit(*data)
    assert list(model.cv_results_["converged"]) == [True, False]
    assert model.best_params_["C"] == 0.001
    with pytest.warns(ConvergenceWarning):
        SVRCV(max_iter=3).fit(*data)


@pytest.mark.parametrize("rows", [2, 3, 5, 9])
def test_few_rows_use_fewer_folds(data, rows):
    X, y = data[0][:rows], data[1][:rows]
    model = SVRCV().fit(X, y)
    assert model.n_splits_ == min(rows, 5)
    assert np.isfinite(model.predict(X)).all()


def test_one_row_names_the_least_number(data):
    with pytest.raises(ValueError, match="at least 2 rows"):
        SVRCV().fit(data[0][:1], data[1][:1])


@pytest.mark.parametrize(
    "bad",
    [
        {"search": "random"},
        {"C": -1},
        {"gamma": []},
        {"cv": 1},
        {"scoring": "accuracy"},
        {"memory_limit": "lots"},
        {"n_jobs": 0},
    ],
)
def test_bad_settings_are_named(data, bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        SVRCV(**bad).fit(*data)


@pytest.mark.parametrize("seed", range(3))
def test_whole_weights_give_the_very_model_that_repeats_give(data, seed):
    X, y, weight = data[0][:80], data[1][:80], np.random.default_rng(seed).integers(0, 5, 80)
    repeated = SVRCV().fit(X.repeat(weight, axis=0), y.repeat(weight))
    np.testing.assert_allclose(SVRCV().fit(X, y, weight).predict(X), repeated.predict(X), atol=1e-9)
