import math
import tracemalloc

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning

from svrtune import SVR
from svrtune._utils.resources import Resources
from svrtune.kernels import gram
from svrtune.kernels.points import Points
from svrtune.kernels.table import NAMES, Kernel, decay
from svrtune.solver.newton import DenseSystem, newton


@given(st.floats(0, 79))
def test_decay_is_the_exponential(x):
    assert decay(x) == pytest.approx(math.exp(-x), rel=1e-13, abs=0)


@pytest.mark.parametrize("name", NAMES)
def test_kernels_match_their_formulas(name):
    r = np.random.default_rng(1)
    A, B = r.random((140, 4)), r.random((800, 4))
    A[0] = B[0] = 0
    kernel, coef = Kernel(name, 0.7, 0.3, 2), r.normal(size=800)
    expected = naive.kernel_matrix(name, A, B, 0.7, 0.3, 2)
    A, B = Points.of(A), Points.of(B)
    np.testing.assert_allclose(gram.values(kernel, A, B), expected, atol=1e-11)
    np.testing.assert_allclose(
        gram.weighted_sum(kernel, A, B, coef, Resources()), expected @ coef, atol=1e-9
    )


@given(
    seed=st.integers(0, 10**6),
    rows=st.integers(2, 150),
    name=st.sampled_from(["rbf", "matern32", "exponential", "linear", "poly"]),
    log_C=st.floats(-2, 5),
    log_gamma=st.floats(-4, 0.5),
    epsilon=st.sampled_from([0, 0.01, 0.2]),
    coarse=st.booleans(),
)
@pytest.mark.filterwarnings("ignore:The tube")
def test_fits_meet_the_optimality_conditions(seed, rows, name, log_C, log_gamma, epsilon, coarse):
    r = np.random.default_rng(seed)
    X = r.normal(size=(rows, 3)).round(0 if coarse else 9)
    y, weight = np.sin(X.sum(axis=1)) + 0.2 * r.normal(size=rows), r.uniform(0.2, 2, rows)
    C, gamma = 10**log_C, 10**log_gamma
    model = SVR(kernel=name, C=C, gamma=gamma, epsilon=epsilon).fit(X, y, weight)
    beta = naive.coefficients(model, rows)
    error = y - naive.kernel_matrix(name, X, X, gamma) @ beta - model.intercept_
    assert abs(beta.sum()) < 1e-9 * C
    assert (np.abs(beta) <= C * weight).all()
    assert naive.violation(beta, error, C * weight, epsilon) <= 1e-3 * y.std()


def test_newton_alone_reaches_the_optimum(data):
    X, y = data
    K, bound = naive.kernel_matrix("rbf", X, X, 0.2), np.full(400, 300.0)
    beta, r = np.zeros(400), y.copy()
    assert newton(DenseSystem(K), r, beta, bound, 0.1, 1e-8, lambda: True)
    error = y - K @ beta
    free = (beta != 0) & (np.abs(beta) < bound)
    intercept = np.mean((error - 0.1 * np.sign(beta))[free])
    assert naive.violation(beta, error - intercept, bound, 0.1) < 1e-7
    assert abs(beta.sum()) < 1e-8


@pytest.mark.parametrize(
    ("C", "gamma", "objective", "r2"), [(1e8, 1e-7, 41.756, 0.399), (1e6, 1e-4, 38.824, 0.4945)]
)
def test_huge_C_with_tiny_gamma(data, C, gamma, objective, r2):
    X, y = data[0][:100], data[1][:100]
    model = SVR(C=C, gamma=gamma).fit(X, y)
    beta = naive.coefficients(model, 100)
    norm = beta @ (naive.kernel_matrix("rbf", X, X, gamma) - 1) @ beta
    loss = naive.tube_loss(y - model.predict(X), 0.1)
    assert loss + norm / (2 * C) == pytest.approx(objective, abs=3e-3)
    assert model.score(X, y) == pytest.approx(r2, abs=2e-3)


def test_linear_kernel_on_huge_values(data):
    X, y = data[0][:100] * 1e4, data[1][:100]
    model = SVR(kernel="linear").fit(X, y)
    assert naive.tube_loss(y - model.predict(X), 0.1) == pytest.approx(41.747, abs=2e-3)
    assert model.score(X, y) == pytest.approx(0.399, abs=2e-3)


def test_high_degree_polynomial_is_solved(data):
    X, y = data
    model = SVR(kernel="poly", degree=7, coef0=0.9, C=1000).fit(X, y)
    assert naive.violation(naive.coefficients(model, 400), y - model.predict(X), 1000, 0.1) < 1e-3


def test_a_spent_budget_warns(data):
    with pytest.warns(ConvergenceWarning):
        model = SVR(C=100, max_iter=20).fit(*data)
    assert (model.fit_status_, model.n_iter_) == (1, 20)


def test_an_unreachable_tolerance_ends(data):
    with pytest.warns(ConvergenceWarning):
        SVR(C=100, tol=1e-30).fit(data[0][:50], data[1][:50])


def test_rows_on_demand_stay_within_the_memory_limit():
    r = np.random.default_rng(2)
    X = r.normal(size=(3000, 4))
    y = np.sin(X[:, 0] * X[:, 1]) + 0.1 * r.normal(size=3000)
    whole, small = SVR(C=10).fit(X, y), SVR(C=10, memory_limit="8MB")
    small.fit(X, y)  # so that loading its compiled code is not counted
    tracemalloc.start()
    small.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 2**20  # the whole matrix takes 36 MB
    np.testing.assert_allclose(small.predict(X), whole.predict(X), atol=5e-3)
