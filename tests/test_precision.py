"""Float32 kernel values are used for speed. What comes out must still hold in float64."""

import math

import naive
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning

from svrtune import SVR, SVRCV
from svrtune._utils.resources import Resources
from svrtune.kernels import gram, tiles
from svrtune.kernels.points import Points
from svrtune.kernels.table import NAMES, Kernel, decay
from svrtune.solver.rounding import settle


def table(kind, n):
    r = np.random.default_rng(0)
    if kind == "one-hot":
        X = np.hstack([r.normal(size=(n, 2)), *np.eye(60)[r.integers(60, size=(3, n))]])
    else:
        X = r.normal(size=(n, {"narrow": 5, "middling": 30, "wide": 130}[kind]))
    return X, np.sin(X[:, 0]) + X[:, 1] * X[:, -1] + 0.2 * r.normal(size=n)


def violation(model, X, y, gamma):
    beta, X = naive.coefficients(model, len(y)), X.astype(float)
    error = y - naive.kernel_matrix(model.kernel, X, X, gamma) @ beta - model.intercept_
    return naive.violation(beta, error, np.full(len(y), model.C), model.epsilon)


@given(st.floats(0, 20, width=32))
def test_decay_in_float32_is_right_to_its_rounding(x):
    assert abs(decay(np.float32(x)) - math.exp(-x)) < 1e-7


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("kind", ["narrow", "middling", "wide", "one-hot"])
def test_a_whole_matrix_matches_its_formula(name, kind):
    X = np.abs(table(kind, 450)[0])
    kernel = Kernel(name, 1 / X.var(axis=0).sum(), 0.3, 2)
    points = gram.fastest(kernel, Points.of(X), Resources())
    K = gram.block(kernel, points, Resources())
    expected = naive.kernel_matrix(name, X, X, kernel.gamma, 0.3, 2)
    assert np.ptp(K.values - expected / K.scale) < 2e-5  # a block leaves out a constant


def test_float32_is_used_only_where_it_keeps_the_digits():
    X = table("wide", 500)[0]
    chosen = [
        gram.fastest(kernel, Points.of(rows), Resources()).is_single
        for kernel, rows in [
            (Kernel("rbf", 0.005), X),
            (Kernel("rbf", 1e-7), X),  # its values differ in the fifth digit
            (Kernel("rbf", 0.005), X + 300),
            (Kernel("rbf", 5e-63), X * 1e30),
        ]
    ]
    assert chosen == [True, False, False, False]


@pytest.mark.parametrize(("C", "tol"), [(1, 1e-3), (300, 1e-3), (10, 1e-6)])
@pytest.mark.parametrize("kind", ["narrow", "wide", "one-hot"])
@pytest.mark.parametrize("memory", [None, "4MB"])
def test_fits_meet_the_optimality_conditions_in_float64(kind, C, tol, memory):
    X, y = table(kind, 900)
    X, gamma = X.astype(np.float32), 1 / X.var(axis=0).sum()
    model = SVR(C=C, gamma=gamma, tol=tol, memory_limit=memory).fit(X, y)
    assert violation(model, X, y, gamma) <= 0.5 * tol * y.std() * (1 + 1e-3)


@pytest.mark.parametrize("search", [False, True])
def test_a_huge_c_gets_its_kernel_values_in_float64(search, monkeypatch):
    (X, y), seen, block = table("narrow", 500), {}, gram.block

    def watched(kernel, points, *rest):
        seen.setdefault(C, set()).add(points.is_single)
        return block(kernel, points, *rest)

    monkeypatch.setattr(gram, "block", watched)
    for C in (1.0, 1e5):
        fixed = {"C": C, "gamma": 0.5, "epsilon": 0.1}
        (SVRCV(search="grid", **fixed) if search else SVR(**fixed)).fit(X, y)
    assert seen == {1.0: {True}, 1e5: {False}}


def test_the_final_check_finds_a_row_that_rounding_hid():
    beta, bound, asked = np.zeros(4), np.ones(4), []
    truth = np.array([0.1008, -0.1008, 0.05, 0.0])

    def exact(rows):
        asked.extend(rows)
        return truth[rows]

    assert not settle(np.array([0.1, -0.1, 0.05, 0]), beta, bound, 0.1, 1e-3, 1e-3, exact)
    assert asked == [0, 1]


def test_wide_rows_have_each_pair_worked_out_once(monkeypatch):
    X, y = table("wide", 6500)
    counts, products = [], tiles.dot_products

    def counted(a, b, out):
        counts.append(out.size)
        return products(a, b, out)

    monkeypatch.setattr(tiles, "dot_products", counted)
    SVR().fit(X, y)
    assert 0.5 < sum(counts) / len(y) ** 2 < 0.7


def test_float32_rows_are_predicted_well_within_the_tolerance():
    X, y = table("wide", 900)
    X = X.astype(np.float32)
    model, new = SVR(C=10).fit(X[:700], y[:700]), X[700:]
    exact = model.predict(new.astype(float))
    assert 0 < np.abs(model.predict(new) - exact).max() < 1e-4 * y.std()
    assert model.support_vectors_.dtype == np.float64
    far = np.full((1, X.shape[1]), 1e25, np.float32)
    assert model.predict(far) == pytest.approx(model.intercept_)


def test_a_line_through_most_rows_reaches_its_least_objective():
    r = np.random.default_rng(0)
    X, y = r.normal(size=(300, 900)), r.normal(size=300)

    def objective(model):
        w = sp.csr_array(model.coef_).toarray()[0]
        return 0.5 * w @ w + np.maximum(np.abs(y - model.predict(X)) - 0.1, 0).sum()

    least = objective(SVR(kernel="linear", tol=1e-9).fit(X, y))
    assert objective(SVR(kernel="linear").fit(X, y)) < least * 1.002


@pytest.mark.parametrize("C", [1e4, 1e6])
def test_large_coefficients_keep_predictions_in_float64(C):
    r = np.random.default_rng(0)
    X = r.normal(size=(250, 300)).astype(np.float32)[r.integers(0, 250, 700)]
    y = X[:, 0] + 0.3 * r.normal(size=700)
    model = SVR(C=C).fit(X, y)
    np.testing.assert_allclose(model.predict(X), model.predict(X.astype(float)), atol=1e-3)


def mixed_units():
    r = np.random.default_rng(0)
    X = r.normal(size=(4000, 30))
    y = X @ r.normal(size=30)
    y = y / y.std() + 0.3 * r.normal(size=4000)
    return X * 10 ** r.uniform(-3, 3, 30), y


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
def test_a_line_on_columns_in_mixed_units_is_optimal(store):
    X, y = mixed_units()
    model = SVR(kernel="linear", max_iter=1000).fit(store(X), y)
    beta = np.zeros(len(y))
    beta[model.support_] = sp.csr_array(model.dual_coef_).toarray()[0]
    errors = y - X @ (beta @ X) - model.intercept_
    assert naive.violation(beta, errors, 1.0, 0.1) <= 1e-3 * y.std()


@pytest.mark.parametrize("kernel, steps", [("linear", 100_000), ("poly", 300)])
def test_a_fit_that_stops_short_is_no_worse_than_a_constant(kernel, steps):
    X, y = mixed_units()
    with pytest.warns(ConvergenceWarning):
        model = SVR(kernel=kernel, C=1e7, max_iter=steps).fit(X, y)
    ours, flat = (np.maximum(abs(y - f) - 0.1, 0).sum() for f in (model.predict(X), np.median(y)))
    assert ours <= flat
