import pickle

import naive
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from svrtune import SVR, SVRCV, InputError, NuSVR
from svrtune.kernels.table import NAMES


@parametrize_with_checks([SVR(), NuSVR(), SVRCV()])
@pytest.mark.filterwarnings("ignore:The tube")
def test_scikit_learn_checks(estimator, check):
    if "sample_weight_equivalence" in str(check):
        estimator.set_params(tol=1e-11)
    check(estimator)


def test_defaults_are_scikit_learns():
    assert svm.SVR().get_params().items() <= SVR().get_params().items()


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"C": 30, "epsilon": 0.0, "gamma": "auto"},
        {"kernel": "linear", "C": 3},
        {"kernel": "poly", "degree": 2, "coef0": 1.0},
        {"kernel": "sigmoid", "gamma": 0.02},
        {"kernel": lambda A, B: (A @ B.T + 1) ** 2},
    ],
)
def test_agrees_with_libsvm(data, params):
    X, y = data[0] + 0.5, data[1]
    ours, theirs = (cls(tol=1e-6, **params).fit(X[:200], y[:200]) for cls in (SVR, svm.SVR))
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=5e-4)
    for name in ("support_", "n_support_", "shape_fit_", "fit_status_", "support_vectors_"):
        np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name))
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-3)
    np.testing.assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=0.03 * ours.C)
    assert hasattr(ours, "coef_") == hasattr(theirs, "coef_")
    if hasattr(ours, "coef_"):
        np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-4)


@pytest.mark.parametrize("name", ["matern32", "matern52", "exponential", "tanimoto"])
def test_added_and_precomputed_kernels_agree_with_libsvm(data, name):
    X, y = np.abs(data[0][:150]), data[1][:100]
    K = naive.kernel_matrix(name, X, X[:100], 0.4)
    expected = svm.SVR(kernel="precomputed", tol=1e-6).fit(K[:100], y).predict(K)
    named = SVR(kernel=name, gamma=0.4, tol=1e-6).fit(X[:100], y)
    np.testing.assert_allclose(named.predict(X), expected, atol=1e-4)
    given = SVR(kernel="precomputed", tol=1e-6).fit(K[:100], y)
    np.testing.assert_allclose(given.predict(K), expected, atol=1e-4)


@pytest.mark.parametrize("unit", [1e-12, 1e-3, 1e12])
def test_units_of_y(data, unit):
    X, y = data
    scaled = SVR(C=unit, epsilon=0.1 * unit).fit(X, y * unit).predict(X) / unit
    np.testing.assert_allclose(scaled, SVR().fit(X, y).predict(X), atol=2e-3)


def test_a_tube_that_holds_every_row_warns(data):
    with pytest.warns(UserWarning, match="holds every row"):
        model = SVR(epsilon=10).fit(*data)
    assert np.ptp(model.predict(data[0])) == 0


def test_an_offset_changes_nothing(data):
    assert naive.holdout_r2(SVR(), data[0] + 1e9, data[1]) == pytest.approx(0.9236, abs=3e-4)


def test_whole_weights_are_repeats(data):
    X, y = data
    weight = np.random.default_rng(1).integers(0, 4, 400)
    weighted = SVR(tol=1e-9).fit(X, y, weight)
    repeated = SVR(tol=1e-9).fit(X.repeat(weight, axis=0), y.repeat(weight))
    np.testing.assert_allclose(weighted.predict(X), repeated.predict(X), atol=1e-7)
    np.testing.assert_array_equal(X[weighted.support_], weighted.support_vectors_)


@pytest.mark.parametrize("rows", [1, 2, 3, 5, 9])
def test_few_rows(data, rows):
    X, y = data[0][:rows], data[1][:rows]
    np.testing.assert_allclose(
        SVR().fit(X, y).predict(X), svm.SVR().fit(X, y).predict(X), atol=5e-3
    )


def test_a_fitted_model_is_immutable(data):
    X, y = data
    mine = X.copy()
    model = SVR().fit(mine, y)
    before = model.predict(X)
    mine[:] = 0
    model.set_params(kernel="linear", gamma=9)
    with pytest.raises(ValueError, match="read-only"):
        model.dual_coef_[:] = 0
    with pytest.raises(ValueError, match="C must"):
        model.set_params(C=-1).fit(X[:, :2], y)
    np.testing.assert_array_equal(model.predict(X), before)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), before)


def test_large_sparse_input_stays_sparse():
    X = sp.random_array((600, 3000), density=0.01, rng=0, format="csr")
    y = X @ np.random.default_rng(0).normal(size=3000)
    ours, theirs = SVR(C=5).fit(X, y), svm.SVR(C=5).fit(X, y)
    assert sp.issparse(ours.support_vectors_)
    np.testing.assert_allclose(ours.predict(X.toarray()), theirs.predict(X), atol=0.01)


@pytest.mark.parametrize("cls", [SVR, SVRCV])
class TestBothEstimators:
    def test_zero_weight_drops_a_row(self, data, cls):
        X, y = data
        weighted, dropped = cls().fit(X, y, np.arange(400) >= 100), cls().fit(X[100:], y[100:])
        np.testing.assert_allclose(weighted.predict(X), dropped.predict(X), atol=1e-9)
        np.testing.assert_array_equal(weighted.support_, dropped.support_ + 100)

    @pytest.mark.parametrize("bad", [-1, np.nan, np.inf, 0])
    def test_bad_weights(self, data, cls, bad):
        weight = np.zeros(400) if bad == 0 else np.where(np.arange(400) == 7, bad, 1)
        with pytest.raises(ValueError, match="sample_weight"):
            cls().fit(*data, sample_weight=weight)

    def test_odd_sparse_forms(self, data, cls):
        X, y = np.where(np.abs(data[0]) > 0.5, data[0], 0), data[1]
        S = sp.csr_matrix(X[:, ::-1])
        S.indices, S.indptr = 2 - S.indices.astype(np.int64), S.indptr.astype(np.int64)
        S.has_sorted_indices = False
        for array in (S.data, S.indices, S.indptr):
            array.flags.writeable = False
        np.testing.assert_allclose(
            cls().fit(S, y).predict(S), cls().fit(X, y).predict(X), atol=1e-9
        )
        assert S.indices.dtype == np.int64
        assert not S.has_sorted_indices

    @pytest.mark.parametrize("names", [list("abc"), [10, 11, 12]])
    def test_other_columns_are_refused(self, data, cls, names):
        frame = pd.DataFrame(data[0], columns=names)
        model = cls().fit(frame, data[1])
        for wrong in [frame[names[:2]], *([frame[names[::-1]]] if cls is SVR else [])]:
            with pytest.raises(ValueError, match="feature names"):
                model.predict(wrong)

    def test_bad_cells_are_located(self, data, cls):
        X, y = data
        with pytest.raises(ValueError, match="masked value at row 5, column 2"):
            cls().fit(np.ma.masked_equal(X, X[5, 2]), y)
        X[7, 1] = np.inf
        with pytest.raises(
            ValueError, match=r"infinity at row 7, column 'b'|'b'.*row 7 is infinity"
        ):
            cls().fit(pd.DataFrame(X, columns=list("abc")), y)
        with pytest.raises(ValueError, match="infinity at row 7, column 1"):
            cls().fit(sp.csr_array(X), y)

    def test_constant_data(self, data, cls):
        X, y = data
        np.testing.assert_allclose(cls().fit(X, np.full(400, 3.3)).predict(X), 3.3)
        flat = cls().fit(np.ones((400, 3)), y).predict(X)
        assert np.ptp(flat) < 1e-9
        assert abs(flat[0] - np.median(y)) < 0.2

    def test_inside_scikit_learn_tools(self, data, cls):
        assert cross_val_score(make_pipeline(StandardScaler(), cls()), *data, cv=3).min() > 0.8
        search = GridSearchCV(cls(), {"C": [0.001, 3.0]}, cv=2).fit(*data)
        assert search.best_params_ == {"C": 3.0}


def test_nan_is_located(data):
    data[0][9, 0] = np.nan
    with pytest.raises(ValueError, match="NaN at row 9, column 0"):
        SVR().fit(*data)


@pytest.mark.parametrize("apart", [1e6, 1e10])
@pytest.mark.parametrize("form", ["narrow", "wide", "sparse"])
def test_clusters_far_apart_keep_their_inner_distances(form, apart):
    r = np.random.default_rng(0)
    X = np.zeros((600, {"narrow": 2, "wide": 70, "sparse": 4000}[form]))
    X[:, :2] = 0.1 * r.normal(size=(600, 2))
    y = np.sin(20 * X[:, 0]) + 0.1 * r.normal(size=600)
    X[::3, 0] += apart
    K = naive.kernel_matrix("rbf", X, X[:400], 50)
    expected = svm.SVR(kernel="precomputed", C=10, tol=1e-6).fit(K[:400], y[:400]).predict(K)
    X = sp.csr_array(X) if form == "sparse" else X
    model = SVR(C=10, gamma=50, tol=1e-6).fit(X[:400], y[:400])
    np.testing.assert_allclose(model.predict(X), expected, atol=1e-3)
    assert model.score(X[400:], y[400:]) > 0.9


@pytest.mark.parametrize("params", [{"gamma": 1}, {"kernel": "linear", "epsilon": 1.1}])
def test_infinite_c_agrees_with_libsvm(data, params):
    X, y = data[0][:80], data[1][:80]
    ours, theirs = (cls(C=np.inf, tol=1e-6, **params).fit(X, y) for cls in (SVR, svm.SVR))
    np.testing.assert_allclose(ours.predict(data[0]), theirs.predict(data[0]), atol=1e-3)
    np.testing.assert_array_equal(ours.support_, theirs.support_)


def test_infinite_c_holds_noisy_rows_in_the_tube(data):
    X, y = data
    model = SVR(
        C=float("inf"),
    ).fit(X, y)
    beta = naive.coefficients(model, 400)
    assert np.abs(beta).max() > 1e7
    assert naive.violation(beta, y - model.predict(X), np.inf, 0.1) < 1e-3


def test_infinite_c_warns_if_no_model_fits_in_the_tube(data):
    with pytest.warns(ConvergenceWarning, match="C=inf needs every row"):
        model = SVR(C=np.inf, kernel="linear").fit(*data)
    assert model.fit_status_ == 1
    soft = SVR(C=1e4, kernel="linear").fit(*data)
    np.testing.assert_allclose(model.predict(data[0]), soft.predict(data[0]), atol=0.01)


def shared_letters(A, B):
    return np.array([[len(set(a) & set(b)) for b in B] for a in A])


def by_name(A, B):
    """It scales by its second argument, as Gower's similarity does."""
    apart = np.subtract.outer(A["size"].to_numpy(), B["size"].to_numpy()) / B["size"].std()
    return np.exp(-(apart**2)) + np.equal.outer(A["colour"].to_numpy(), B["colour"].to_numpy())


def without_gaps(A, B):
    return np.nan_to_num(A) @ np.nan_to_num(B).T


def own_kernels():
    r = np.random.default_rng(0)
    words = ["".join(r.choice(list("abcdefgh"), r.integers(1, 7))) for _ in range(90)]
    frame = pd.DataFrame({"size": r.normal(size=90), "colour": r.choice(["red", "blue"], 90)})
    gaps = np.where(r.random((90, 4)) < 0.1, np.nan, r.normal(size=(90, 4)))
    return {
        "strings": (shared_letters, words),
        "series": (shared_letters, pd.Series(words, index=range(90, 0, -1))),
        "ragged": (shared_letters, [[ord(letter) for letter in word] for word in words]),
        "frame": (by_name, frame),
        "gaps": (without_gaps, gaps),
        "lists": (without_gaps, gaps.tolist()),
        "bits": (lambda A, B: np.bitwise_count(A & B.T), r.integers(256, size=(90, 1))),
        "sparse": (lambda A, B: A @ B.T, sp.csr_array(np.nan_to_num(gaps))),
    }


@pytest.mark.parametrize(("ours", "theirs"), [(SVR, svm.SVR), (NuSVR, svm.NuSVR)])
@pytest.mark.parametrize("kind", own_kernels())
def test_a_kernel_function_gets_rows_of_any_kind(data, kind, ours, theirs):
    kernel, X = own_kernels()[kind]
    y, weight = data[1][:60], np.random.default_rng(0).uniform(0.5, 2, 60)
    ours, theirs = (cls(kernel=kernel, tol=1e-7).fit(X[:60], y, weight) for cls in (ours, theirs))
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-3)
    assert ours.shape_fit_[0] == theirs.shape_fit_[0]


def test_a_kernel_function_in_little_memory_and_on_landmarks(data):
    sizes = []

    def kernel(A, B):
        sizes.append(len(A) * len(B))
        return naive.kernel_matrix("rbf", *(np.array([row["x"] for row in R]) for R in (A, B)), 0.3)

    X, y = np.tile(data[0], (3, 1)), np.tile(data[1], 3)
    rows, weight = [{"x": x} for x in X], np.arange(1200) % 5
    expected = SVR(gamma=0.3).fit(X, y, weight).predict(X)
    model = SVR(kernel=kernel, memory_limit="8MB").fit(rows, y, weight)
    np.testing.assert_allclose(model.predict(rows), expected, atol=0.01)
    assert max(sizes) <= 1200**2 / 5
    model = SVR(kernel=kernel, max_support_vectors=80).fit(rows, y, weight)
    named = SVR(gamma=0.3, max_support_vectors=80).fit(X, y, weight)
    assert model.score(rows, y) > named.score(X, y) - 0.02
    assert sizes[-1] == 1200 * 80


def test_a_kernel_function_keeps_its_own_copy_of_the_rows(data):
    words = own_kernels()["strings"][1]
    model = SVR(kernel=shared_letters).fit(mine := list(words), data[1][:90])
    before, mine[:] = model.predict(words), ["a"] * 90
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(words), before)
    assert not hasattr(model, "n_features_in_")


@pytest.mark.parametrize(
    ("kernel", "X", "message"),
    [
        (lambda A, B: A @ B.T, [[1.0], [np.nan]], "returned NaN"),
        (lambda A, B: np.ones(2), ["a", "b"], r"must return shape \(2, 2\)"),
        (shared_letters, ["a", "b", "c"], "inconsistent numbers"),
        (shared_letters, [], "no rows"),
        (shared_letters, "ab", "must be an array"),
    ],
)
def test_bad_input_to_a_kernel_function(kernel, X, message):
    with pytest.raises(InputError, match=message):
        SVR(kernel=kernel).fit(X, [1.0, 2.0])


@pytest.mark.parametrize("cls", [SVR, NuSVR])
@pytest.mark.parametrize("name", NAMES)
def test_gradient_agrees_with_finite_differences(data, cls, name):
    X, y = data[0] + 0.5, data[1]
    model, new = cls(kernel=name, gamma=0.1, coef0=0.2).fit(X[:100], y[:100]), X[100:130]
    slopes = [(model.predict(new + h) - model.predict(new - h)) / 2e-6 for h in 1e-6 * np.eye(3)]
    np.testing.assert_allclose(model.gradient(new), np.transpose(slopes), atol=1e-5)


def test_gradient_of_many_sparse_rows():
    X = sp.random_array((1500, 2000), density=0.01, rng=0, format="csr")
    model = SVR().fit(X[:600], X[:600].sum(axis=1))
    new, step = X[-5:].toarray(), 1e-7 * np.random.default_rng(0).normal(size=2000)
    expected = (model.predict(new + step) - model.predict(new - step)) / 2
    np.testing.assert_allclose(model.gradient(X)[-5:] @ step, expected, rtol=1e-4)


def test_gradient_refuses_what_it_cannot_know(data):
    X, y = data
    with pytest.raises(NotFittedError):
        SVR().gradient(X)
    with pytest.raises(InputError, match="expecting 3 features"):
        SVR().fit(X, y).gradient(X[:, :2])
    for kernel, rows in [("precomputed", X @ X.T), (without_gaps, X)]:
        with pytest.raises(InputError, match="needs a named kernel"):
            SVR(kernel=kernel).fit(rows, y).gradient(rows)


def test_equal_rows_have_no_variance_whatever_their_weights():
    for weight in np.random.default_rng(0).uniform(0.1, 3, (20, 3)):
        model = SVR(kernel="poly", epsilon=0).fit(np.ones((3, 1)), [1.0, 2.0, 4.0], weight)
        assert model.fit_status_ == 0
