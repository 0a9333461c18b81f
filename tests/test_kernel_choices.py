"""Lists of kernels and degrees, gamma's rules, sigma, and precomputed kernels."""

import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.sparse import csr_array
from sklearn import svm
from sklearn.metrics import pairwise
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score

from svrtune import SVRCV, load, plot
from svrtune._utils.errors import InputError
from svrtune.estimators import precomputed
from svrtune.search import schedule

MSE, FOLDS = "neg_mean_squared_error", KFold(4, shuffle=True, random_state=0)
ONE_FIT = {"search": "grid", "scale": False, "C": 3.0, "epsilon": 0.1, "tol": 1e-5}
KERNELS = {"kernel": ["linear", "poly", "rbf"], "degree": [2, 3], "coef0": 1.0}
EACH = [("linear", None), ("poly", 2), ("poly", 3), ("rbf", None)]


@pytest.fixture
def small(data):
    return data[0][:120], data[1][:120]


def scores(search):
    results = search.cv_results_
    keys = (frozenset(params.items()) for params in results["params"])
    return dict(zip(keys, results["mean_test_score"], strict=True))


def kernels_in(model):
    return list(dict.fromkeys((p["kernel"], p.get("degree")) for p in model.cv_results_["params"]))


def test_a_grid_over_kernels_and_degrees_is_gridsearchcvs(small):
    shared, gamma = {"C": [0.3, 10.0], "epsilon": [0.1]}, {"gamma": [0.05, 0.4]}
    grids = [{"kernel": ["linear"]}, {"kernel": ["rbf"], **gamma}]
    grids.append({"kernel": ["poly"], "degree": [2, 3], **gamma})
    theirs = GridSearchCV(svm.SVR(coef0=1), [g | shared for g in grids], cv=FOLDS, scoring=MSE)
    ours = SVRCV(search="grid", scale=False, cv=FOLDS, **KERNELS, **shared, **gamma)
    assert scores(ours.fit(*small)) == pytest.approx(scores(theirs.fit(*small)), rel=0.01)
    assert ours.best_params_ == theirs.best_params_
    results = ours.cv_results_
    assert (np.isnan(results["param_degree"]) == (results["param_kernel"] != "poly")).all()
    assert (np.argsort(results["rank_test_score"]) == np.argsort(-results["mean_test_score"])).all()


@pytest.mark.parametrize(
    "how", [{"search": "heuristic"}, {"search": "nested", "grid_size": 2}, {}, {"effort": "quick"}]
)
def test_a_list_gives_the_model_of_its_best_kernel(small, how):
    model = SVRCV(**KERNELS, **how).fit(*small)
    alone = [SVRCV(kernel=k, degree=d or 3, coef0=1.0, **how).fit(*small) for k, d in EACH]
    best = int(np.argmax([each.best_score_ for each in alone]))
    assert kernels_in(model) == EACH
    assert (model.best_params_["kernel"], model.best_params_.get("degree")) == EACH[best]
    assert model.best_score_ == alone[best].best_score_
    np.testing.assert_array_equal(model.predict(small[0]), alone[best].predict(small[0]))


@pytest.mark.parametrize("how", [{"effort": "thorough"}, {"select": "sparse"}, {"time_limit": 60}])
def test_outer_folds_choose_the_degree_too(small, how):
    X, y = small[0][:60], small[0][:60, 0] * small[0][:60, 1] + 0.05 * small[1][60:]
    model = SVRCV(kernel="poly", degree=[1, 2], coef0=1.0, outer_cv=2, **how).fit(X, y)
    assert model.best_params_["degree"] == 2 and model.test_r2_ > 0.9


def test_every_kernel_is_tried_however_short_the_time(small):
    model = SVRCV(**KERNELS, time_limit=1e-6).fit(*small)
    assert kernels_in(model) == EACH and "time limit" in model.summary()


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
@pytest.mark.parametrize("rule", ["scale", "auto"])
def test_gammas_rules_are_scikit_learns(small, kernel, rule):
    X, y = small[0] * [0.5, 1, 2] + [0, 1, -1], small[1]
    X, y = np.vstack([X, X[:20]]), np.append(y, y[:20])
    ours = SVRCV(kernel=kernel, gamma=rule, **ONE_FIT).fit(X, y)
    theirs = svm.SVR(kernel=kernel, gamma=rule, C=3, tol=1e-6).fit(X, y)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=2e-3)


def test_rules_stand_among_numbers_and_see_the_scaled_rows(small):
    model = SVRCV(search="grid", gamma=["scale", 2.0], C=1, epsilon=0.1)
    model.fit(50 * small[0], small[1])
    assert sorted(model.cv_results_["param_gamma"]) == pytest.approx([1 / 3, 2])


@pytest.mark.parametrize("first_rows", [2000, 60])
def test_auto_holds_gamma_at_the_rule_for_all_rows(small, monkeypatch, first_rows):
    monkeypatch.setattr(schedule, "FIRST_ROWS", first_rows)
    model = SVRCV(gamma="scale").fit(*small)
    seen = model.model_.targets[0].predictor.main.transform(small[0])
    np.testing.assert_allclose(model.cv_results_["param_gamma"], 1 / seen.shape[1] / seen.var())


def test_sigma_is_another_way_to_give_gamma(small):
    by_sigma = SVRCV(sigma=[0.3, 1.1, 5], **ONE_FIT).fit(*small)
    by_gamma = SVRCV(gamma=[1 / 0.18, 1 / 2.42, 1 / 50], **ONE_FIT).fit(*small)
    assert by_sigma.cv_results_["param_sigma"].tolist() == [0.3, 1.1, 5]
    assert by_sigma.best_params_ == pytest.approx(by_gamma.best_params_ | {"sigma": 1.1})
    assert list(scores(by_sigma).values()) == pytest.approx(list(scores(by_gamma).values()))
    sigmas = SVRCV(sigma=[0.5, 2]).fit(*small).cv_results_["param_sigma"]
    assert 0.5 <= sigmas.min() < sigmas.max() <= 2


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"gamma": 1, "sigma": 1}, "give only one"),
        ({"gamma": "wide"}, "'scale' or 'auto'"),
        ({"sigma": "scale"}, "sigma must be a finite number"),
        ({"sigma": 1e-200}, "sigma must be between"),
        ({"kernel": []}, "kernel is an empty list"),
        ({"kernel": ["rbf", "precomputed"]}, "kernel must be one of"),
        ({"degree": [2, 2.5]}, "degree must be a whole number"),
        ({"kernel": "precomputed", "features": [0]}, "the whole matrix"),
    ],
)
def test_bad_settings_are_named(small, params, message):
    with pytest.raises(InputError, match=message):
        SVRCV(**params).fit(*small)


@pytest.mark.parametrize("linear", [False, True])
def test_the_surface_shows_only_the_chosen_kernel(small, linear):
    X, y = small[0], small[0][:, 0] if linear else small[1]
    grid = {"C": [1, 10], "epsilon": 0.01, "sigma": [0.5, 1, 2]}
    model = SVRCV(search="grid", kernel=["rbf", "linear"], **grid).fit(X, y)
    ax = plot.surface(model, ax=Figure().subplots())
    results, best = model.cv_results_, model.best_params_
    own = results["mean_test_score"][results["param_kernel"] == ("linear" if linear else "rbf")]
    marks = [c.get_offsets() for c in ax.collections if c.get_label().startswith("level")]
    assert sum(map(len, marks)) == len(own)
    place = [best["C"], best["epsilon"]] if linear else [best["sigma"], best["C"]]
    assert ax.collections[-1].get_offsets()[0].tolist() == pytest.approx(place)


def test_the_command_line_takes_them_and_the_file_keeps_them(small, cli):
    pd.DataFrame(small[0], columns=list("abc")).assign(y=small[1]).to_csv("t.csv", index=False)
    fit = "fit", "t.csv", "-t", "y", "--no-assess", "--search", "heuristic"
    cli(*fit, "--kernel", "rbf,poly", "--degree", "2,3", "--gamma", "scale", "-o", "m.svr")
    model = load("m.svr")
    assert (model.kernel, model.degree, model.gamma) == (["rbf", "poly"], [2, 3], "scale")
    assert model.cv_results_["param_kernel"].tolist() == ["rbf", "poly", "poly"]
    assert json.loads(cli(*fit, "--sigma", "0.7", "--json"))["best_params"]["sigma"] == 0.7
    assert "--degree takes whole numbers" in cli(*fit, "--degree", "2.5", fails=True)
    assert "--sigma takes the place" in cli(*fit, "--sigma", "1", "--gamma", "1", fails=True)
    assert "only from Python" in cli(*fit, "--kernel", "precomputed", fails=True)


MATRICES = {
    "smooth": lambda A, B: pairwise.rbf_kernel(A, B, 0.02),
    "full rank": pairwise.laplacian_kernel,
    "low rank": lambda A, B: (A + 10) @ (B + 10).T,
    "definite once centred": lambda A, B: -pairwise.euclidean_distances(A, B),
}


@pytest.mark.parametrize("name", MATRICES)
def test_a_precomputed_grid_is_gridsearchcvs(data, name):
    X, y, grid = data[0][:120], data[1][:120], {"C": [0.3, 30.0], "epsilon": [0.05, 0.3]}
    K, new = MATRICES[name](X, X), MATRICES[name](data[0][120:], X)
    ours = SVRCV(kernel="precomputed", search="grid", scale=False, cv=FOLDS, tol=1e-5, **grid)
    theirs = GridSearchCV(svm.SVR(kernel="precomputed", tol=1e-5), grid, cv=FOLDS, scoring=MSE)
    assert scores(ours.fit(K, y)) == pytest.approx(scores(theirs.fit(K, y)), rel=0.01)
    np.testing.assert_allclose(ours.predict(new), theirs.predict(new), atol=0.01)


def test_a_precomputed_kernel_takes_weights_and_is_cross_validated(small):
    K, y, weight = pairwise.rbf_kernel(small[0]), small[1], np.arange(120) % 3
    ours, theirs = SVRCV(kernel="precomputed", **ONE_FIT), svm.SVR(kernel="precomputed", C=3)
    assert cross_val_score(ours, K, y) == pytest.approx(cross_val_score(theirs, K, y), abs=2e-3)
    used = weight > 0
    theirs.fit(K[np.ix_(used, used)], y[used], weight[used] / 1.5)
    for form in (np.asarray, pd.DataFrame, csr_array):
        predicted = ours.fit(form(K), y, weight).predict(form(K))
        np.testing.assert_allclose(predicted, theirs.predict(K[:, used]), atol=0.01)


@pytest.mark.parametrize("effort", ["quick", "normal", "thorough"])
def test_a_precomputed_model_is_a_whole_model(data, tmp_path, effort):
    (X, new), (y, later) = (np.split(values, [100]) for values in data)
    K, new = pairwise.rbf_kernel(X, gamma=0.3), pairwise.rbf_kernel(new, X, 0.3)
    model = SVRCV(kernel="precomputed", effort=effort, outer_cv=3).fit(K, y)
    model.save(tmp_path / "m.svr")
    loaded = load(tmp_path / "m.svr")
    assert loaded.kernel == "precomputed" and loaded.summary() == model.summary()
    np.testing.assert_array_equal(loaded.predict(new), model.predict(new))
    assert min(loaded.score(new, later), loaded.test_r2_) > 0.6
    lower, upper = loaded.predict_interval(new).T
    assert np.mean((lower <= later) & (later <= upper)) > 0.8
    if effort == "quick":
        loaded.report(tmp_path / "m.html")
        assert loaded.verdict_ in (tmp_path / "m.html").read_text("utf-8")


def test_kernel_values_are_never_codes_or_gaps(small):
    side = np.where(small[0][:, 0] > 0, 1.0, -1.0)
    K, y = 9999 * np.outer(side, side), small[1]
    model = SVRCV(kernel="precomputed", **ONE_FIT).fit(pd.DataFrame(K), y)
    expected = svm.SVR(kernel="precomputed", C=3).fit(K, y).predict(K)
    assert not model.model_.schema.codes and len(model.model_.schema.used) == 120
    np.testing.assert_allclose(model.predict(K), expected, atol=0.05)
    with pytest.raises(InputError, match="NaN at row 0"):
        model.predict(K * np.nan)
    with pytest.raises(InputError, match="one for each training row"):
        model.predict(K[:, :50])


def test_matrices_that_are_no_kernels(small, monkeypatch):
    (X, y), model = small, SVRCV(kernel="precomputed")
    K = pairwise.rbf_kernel(X)
    bad = {"square": X, "symmetric": np.triu(K), "distances": pairwise.euclidean_distances(X)}
    for message, matrix in bad.items():
        with pytest.raises(InputError, match=message):
            model.fit(matrix, y)
    assert np.ptp(model.fit(np.ones_like(K), y).predict(K)) == 0
    assert "semidefinite" not in model.fit(K.astype(np.float32), y).summary()
    with pytest.warns(UserWarning, match="not positive semidefinite"):
        model.fit(indefinite := np.tanh(X @ X.T), y)
    assert "semidefinite" in model.summary() and model.score(indefinite, y) > 0.5
    monkeypatch.setattr(precomputed, "MOST_ROWS", 100)
    with pytest.raises(InputError, match="at most 100 rows"):
        model.fit(K, y)


def test_a_precomputed_kernel_says_what_it_cannot_tell(data):
    K, y = data[0][:60] @ data[0][:60].T, data[1][:60]
    model = SVRCV(kernel="precomputed").fit(K, y)
    assert "precomputed kernel" in model.summary()
    assert not hasattr(model, "feature_relevance_")
    for method in (model.outside, model.unfamiliarity):
        with pytest.raises(InputError, match="precomputed"):
            method(K)
    with pytest.raises(InputError, match="each training row"):
        model.best_estimator_.fit(K[:30, :30], y[:30])
