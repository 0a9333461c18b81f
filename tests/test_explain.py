"""Importance, held-out predictions, gradients and `best_estimator_`, also after saving."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import RFE
from sklearn.model_selection import KFold, cross_val_predict, cross_val_score
from sklearn.svm import SVR as LibsvmSVR

import svrtune
from svrtune import SVRCV, InputError


def table(rows=200):
    r = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "junk": r.normal(size=rows),
            "shop": r.choice(list("abc"), rows),
            "metres": r.uniform(0, 5000, rows),
            "same": 1.0,
            "price": r.uniform(1, 3, rows),
            "word": r.choice(list("xyz"), rows),
        }
    )
    y = np.sin(X["metres"] / 900) + 0.4 * X["price"] ** 2 + (X["shop"] == "a")
    Y = pd.DataFrame({"y": y, "grown": np.exp(2 * X["price"] + X["metres"] / 3000)})
    X.loc[::19, "junk"] = np.nan
    return X, Y * (1 + 0.02 * r.normal(size=(rows, 2)))


@pytest.fixture(scope="module", params=["quick", "normal", "thorough"])
def fitted(request, tmp_path_factory):
    """With two targets, and loaded from a file."""
    model, path = SVRCV(effort=request.param).fit(*table()), tmp_path_factory.mktemp("m") / "m.svr"
    model.save(path)
    return svrtune.load(path), model


def test_importance_finds_each_targets_own_columns(fitted):
    shares = fitted[0].feature_relevance_
    np.testing.assert_array_equal(shares, fitted[1].feature_relevance_)
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert (shares > 0.01).tolist() == [[0, 1, 1, 0, 1, 0], [0, 0, 1, 0, 1, 0]]


def test_importance_is_each_columns_share_of_a_sum():
    r = np.random.default_rng(1)
    X = r.normal(size=(600, 4)) * [1, 100, 0.01, 1]
    y = X @ [1, 0.02, 300, 0] + 0.5 * r.normal(size=600)
    np.testing.assert_allclose(
        SVRCV().fit(X, y).feature_relevance_, np.array([1, 4, 9, 0]) / 14, atol=0.04
    )


def test_noise_learnt_by_heart_is_not_important():
    X, y = make_friedman1(300, 10, noise=2, random_state=0)
    model = SVRCV(search="grid", C=100, gamma=0.05, epsilon=0.001).fit(X, y)
    assert model.score(X, y) > 0.99
    assert model.feature_relevance_[5:].sum() < 0.05
    assert not SVRCV().fit(X, np.random.default_rng(0).permutation(y)).feature_relevance_.any()


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
def test_drivers_lead_among_many_columns(store):
    r = np.random.default_rng(0)
    X = (r.random((300, 400)) < 0.02) * r.uniform(1, 2, (300, 400))
    X[:, [7, 390]] = r.random((300, 2)) < 0.4
    shares = SVRCV(effort="quick").fit(store(X), X[:, [7, 390]] @ [1, 2.0]).feature_relevance_
    assert np.argsort(-shares)[:2].tolist() == [390, 7]


def test_the_gradient_agrees_with_finite_differences(fitted):
    model, X = fitted[0], table()[0][:25].copy()
    X.loc[12:, ["junk", "metres", "price"]] *= 0.987  # the others lie on the kernel's corners
    found = model.gradient(X[X.columns[::-1]])
    assert found.shape == (25, 2, 6)
    for j, step in ((0, 1e-4), (2, 1e-1), (3, 1), (4, 1e-4)):
        name = X.columns[j]
        up, down = (model.predict(X.assign(**{name: X[name] + s})) for s in (step, -step))
        known = X[name].notna()
        expected, size = (up - down)[known] / (2 * step), np.nanmax(np.abs(found[:, :, j]))
        np.testing.assert_allclose(found[known, :, j], expected, atol=1e-2 * size + 1e-9)
    assert np.isnan(found[:, :, [1, 5]]).all()
    assert np.isnan(found[[0, 19], :, 0]).all()


def test_held_out_predictions_are_in_the_users_order(data):
    X, y = data[0][:150], data[1][:150]
    fixed = {"C": 3.0, "epsilon": 0.1, "gamma": 0.3}
    inner, outer = KFold(3, shuffle=True, random_state=1), KFold(4, shuffle=True, random_state=2)
    for outer_cv, folds in ((None, inner), (outer, outer)):
        model = SVRCV(search="grid", scale=False, cv=inner, outer_cv=outer_cv, **fixed).fit(X, y)
        expected = cross_val_predict(LibsvmSVR(**fixed), X, y, cv=folds)
        np.testing.assert_allclose(model.cv_predictions_, expected, atol=0.02)


def test_rows_that_were_never_tested_have_no_held_out_prediction(data):
    X, y = data[0][:120], data[1][:120].copy()
    y[100] = np.nan
    model = SVRCV(effort="quick", outer_cv=3).fit(X, y, time=np.arange(120))
    untested = np.flatnonzero(np.isnan(model.cv_predictions_))
    assert untested.tolist() == [*range(len(untested) - 1), 100]
    assert np.sqrt(np.nanmean((model.cv_predictions_ - y) ** 2)) == pytest.approx(model.test_rmse_)


def test_held_out_predictions_are_saved(fitted):
    assert fitted[0].cv_predictions_.shape == (200, 2)
    np.testing.assert_array_equal(fitted[0].cv_predictions_, fitted[1].cv_predictions_)


def test_the_command_writes_them_beside_the_rows(cli):
    X, Y = table(60)
    Y.loc[3, "y"] = np.nan
    X.assign(y=Y["y"]).to_csv("t.csv", index=False)
    cli("fit", "t.csv", "-t", "y", "--effort", "quick", "-o", "m.svr", "--held-out", "h.csv")
    written = pd.read_csv("h.csv")
    pd.testing.assert_frame_equal(written.iloc[:, :-1], pd.read_csv("t.csv"))
    np.testing.assert_allclose(written["prediction"], svrtune.load("m.svr").cv_predictions_)
    assert written["prediction"].isna().tolist() == [k == 3 for k in range(60)]


def test_the_best_estimator_predicts_the_same_and_refits_without_a_search(fitted, monkeypatch):
    (X, Y), best = table(), fitted[0].best_estimator_
    expected = fitted[1].predict(X)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(best)).predict(X), expected)
    monkeypatch.setattr("svrtune.search.engine.Engine.__init__", None)
    with pytest.raises(NotFittedError):
        clone(best).predict(X)
    again = clone(best).fit(X, Y).predict(X)
    assert (np.abs(again - expected).max(axis=0) < 0.01 * Y.std()).all()
    assert cross_val_score(best, X, Y, cv=2).min() > 0.95
    assert clone(best).set_params(epsilon=5).fit(X, Y).score(X, Y) < 0.1
    with pytest.raises(InputError, match="metres"):
        clone(best).fit(X.drop(columns="metres"), Y)


@pytest.mark.parametrize("search", ["auto", "nested"])
def test_a_line_has_coefficients_in_the_users_units(search):
    r = np.random.default_rng(0)
    X, slopes = r.normal(size=(150, 5)) * [1, 100, 1, 0.5, 1] + 7, [2, -0.03, 0, 4, 0]
    y = X @ slopes + 500 + 0.01 * r.normal(size=150)
    model = SVRCV(kernel="linear", search=search).fit(X, y)
    np.testing.assert_allclose(model.coef_, slopes, atol=0.01)
    np.testing.assert_allclose(X @ model.coef_ + model.intercept_, model.predict(X))
    Z = pd.DataFrame((X - 7) / X.std(axis=0), columns=list("abcde"))
    for estimator in (clone(model), clone(model).fit(Z, y).best_estimator_):
        kept = RFE(estimator, n_features_to_select=3).fit(Z, y)
        assert kept.get_feature_names_out().tolist() == list("abd")


def test_what_is_missing_says_why(fitted):
    with pytest.raises(AttributeError, match="outer_cv=5"):
        _ = fitted[0].test_rmse_
    with pytest.raises(AttributeError, match="no coef_"):
        _ = fitted[0].coef_
    with pytest.raises(NotFittedError):
        _ = SVRCV().feature_relevance_


@pytest.mark.parametrize("path", sorted((Path(__file__).parent / "models").glob("v1_*.svr")))
def test_old_files_are_explained_too(path):
    model = svrtune.load(path)
    assert set(np.atleast_2d(model.feature_relevance_).sum(axis=1).round(9)) <= {0, 1}
    with pytest.raises(AttributeError, match="fit the model again"):
        _ = model.cv_predictions_


def test_a_notebook_shows_the_verdict_and_the_summary_says_shared_things_once():
    X, Y = table(60)
    model = SVRCV(effort="quick", outer_cv=2).fit(X, Y.rename(columns={"y": "<b>"}))
    shown = model._repr_mimebundle_()
    assert all(verdict in text for verdict in model.verdict_ for text in shown.values())
    assert "Predicts &lt;b&gt;" in model._repr_html_()
    assert model.summary().count("Rows split") == 1


def test_the_levels_of_groups_hide_no_driver():
    r, group = np.random.default_rng(0), np.arange(400) // 40
    X = r.normal(size=(400, 6))
    X[:, 5] = r.normal(size=10)[group]
    y = X[:, :3] @ [3, 2, 1] + 3 * r.normal(size=10)[group] + 0.3 * r.normal(size=400)
    shares = SVRCV(effort="quick", outer_cv=5).fit(X, y, groups=group).feature_relevance_
    np.testing.assert_allclose(
        shares[:5] / shares[:5].sum(), np.array([9, 4, 1, 0, 0]) / 14, atol=0.06
    )


def test_a_spectrum_weighs_as_a_whole_beside_other_columns():
    r = np.random.default_rng(0)
    amounts, other = r.uniform(size=(120, 2)), r.normal(size=120)
    spectra = amounts @ np.exp(-(((np.arange(60) - [[15], [40]]) / 9) ** 2))
    X = np.column_stack([spectra + 0.002 * r.normal(size=spectra.shape), other])
    model = SVRCV(spectra=list(range(60))).fit(X, 10 * amounts[:, 1] + 0.5 * other)
    assert model.feature_relevance_[-1] == pytest.approx(0.25 / (0.25 + 100 / 12), abs=0.02)


def test_a_linear_best_estimator_scales_its_columns_afresh():
    r = np.random.default_rng(0)
    X = r.normal(size=(200, 4))
    X[:, 3] = X[:, 3] > 1
    y, odd = X @ [2, 1, 0, 1] + 0.1 * r.normal(size=200), X * [1e3, 1, 1e-3, 1]
    model = SVRCV(kernel="linear").fit(odd, y)
    for rows in (odd, X):
        found = clone(model.best_estimator_).fit(rows, y).predict(rows)
        np.testing.assert_allclose(found, model.predict(odd), atol=0.005)
