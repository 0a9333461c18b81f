import tracemalloc

import naive
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn import svm
from sklearn.datasets import make_friedman1

import svrtune
from svrtune import SVR, SVRCV
from svrtune.search import schedule, tune


def peak_of(job):
    tracemalloc.start()
    result, peak = job(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return result, peak


@pytest.mark.parametrize("C", [1e-4, 1, 30])
@pytest.mark.parametrize("form", ["dense", "narrow sparse", "wide sparse"])
def test_the_linear_solver_meets_the_optimality_conditions(form, C):
    r, n = np.random.default_rng(0), 12_000
    if form == "dense":
        X = r.normal(5, [1, 10, 0.1, 1], (n, 4))
    else:
        X = sp.random_array(
            (n, 300 if "narrow" in form else 6000), density=0.004, rng=r, format="csr"
        )
    y, weight = X @ r.normal(size=X.shape[1]) + 7 + 0.3 * r.standard_t(4, n), r.uniform(0.5, 2, n)
    model, peak = peak_of(lambda: SVR(kernel="linear", C=C).fit(X, y, weight))
    beta = np.zeros(n)
    beta[model.support_] = sp.csr_array(model.dual_coef_).toarray()[0]
    error = y - X @ (beta @ X) - model.intercept_
    assert abs(beta.sum()) < 1e-8 * C
    assert naive.violation(beta, error, C * weight, 0.1) <= 1e-3 * y.std()
    assert peak < 2**26  # the kernel matrix would take 576 MB


def test_a_linear_search_on_many_rows_scores_as_small_blocks_do(monkeypatch):
    X, y = make_friedman1(2500, 6, noise=1, random_state=0)
    search = SVRCV(search="grid", kernel="linear", C=[0.001, 0.01, 1], epsilon=[0.1, 0.5])
    ours = search.fit(X, y).cv_results_["mean_test_score"]
    monkeypatch.setattr("svrtune.solver.storage._LINEAR_ROWS", 10**9)
    np.testing.assert_allclose(ours, search.fit(X, y).cv_results_["mean_test_score"], rtol=0.005)


def test_landmarks_solve_the_same_loss_as_libsvm_on_their_span(data):
    X, y = data
    model = SVR(C=10, gamma=0.4, max_support_vectors=40, tol=1e-6).fit(X, y)
    assert len(model.support_) == 40
    across = naive.kernel_matrix("rbf", X, model.support_vectors_, 0.4)
    K = across @ np.linalg.solve(across[model.support_], across.T)
    expected = svm.SVR(kernel="precomputed", C=10, tol=1e-6).fit(K, y).predict(K)
    np.testing.assert_allclose(model.predict(X), expected, atol=1e-3)
    np.testing.assert_allclose(across @ model.dual_coef_[0] + model.intercept_, expected, atol=1e-3)


def test_landmark_features_on_demand_stay_within_the_limit():
    X, y = make_friedman1(30_000, 5, noise=1, random_state=0)
    stored = SVR(C=10, max_support_vectors=200).fit(X, y)
    small, peak = peak_of(lambda: SVR(C=10, max_support_vectors=200, memory_limit="32MB").fit(X, y))
    assert peak < 32 * 2**20  # the features alone take 48 MB
    np.testing.assert_allclose(small.predict(X[:500]), stored.predict(X[:500]), atol=0.02)


def test_a_small_tuned_model_saves_like_any_other(data, tmp_path):
    model = SVRCV(max_support_vectors=25)
    assert naive.holdout_r2(model, *data) > 0.9
    assert model.n_support_ == 25
    model.save(tmp_path / "m.svr")
    np.testing.assert_array_equal(
        svrtune.load(tmp_path / "m.svr").predict(data[0]), model.predict(data[0])
    )


def test_landmarks_are_forced_only_past_the_exact_limit(monkeypatch):
    X, y = make_friedman1(4200, 5, noise=1, random_state=0)
    monkeypatch.setattr(tune, "FORCED_LANDMARKS", 150)
    monkeypatch.setattr(tune, "EXACT_ROWS", 4000)
    monkeypatch.setattr(schedule, "GRID_ROWS", 3000)
    model = SVRCV().fit(X, y)
    assert "150 landmark rows" in model.summary()
    assert model.score(X, y) > 0.95
    assert "landmark" not in SVRCV().fit(X[:500], y[:500]).summary()


@pytest.mark.parametrize("rough", [False, True])
def test_a_very_large_table_takes_landmarks_only_if_they_lose_nothing(rough, monkeypatch):
    monkeypatch.setattr(schedule, "SEARCH_ROWS", 9000)
    r = np.random.default_rng(0)
    X = r.uniform(-1, 1, (15_000, 2))
    truth = np.sign(np.sin(9 * X)).sum(axis=1) if rough else np.sin(2 * X).sum(axis=1)
    y = truth + 0.2 * r.normal(size=len(X))
    model = SVRCV(effort="quick").fit(X[:13_000], y[:13_000])
    assert ("landmark" in model.summary()) != rough
    assert np.std(model.predict(X[13_000:]) - truth[13_000:]) < (0.3 if rough else 0.03)


@pytest.mark.parametrize("target", ["noisy", "exact", "sorted counts", "mostly zero"])
@pytest.mark.parametrize("C", [1e-3, 100])
def test_tall_problems_meet_the_optimality_conditions(target, C):
    r, n = np.random.default_rng(0), 6000
    X = r.lognormal(size=(n, 12))
    X[:, 1], X[:, 2], X[:3, 3], X[3:, 3] = X[:, 0], 7, 1, 0
    line = X @ r.normal(size=12)
    y = {
        "noisy": line + r.standard_t(2, n),
        "exact": line,
        "sorted counts": np.sort(r.poisson(2, n)).astype(float),
        "mostly zero": np.maximum(line - np.quantile(line, 0.9), 0),
    }[target]
    model = SVR(kernel="linear", C=C).fit(X, y)
    beta = naive.coefficients(model, n)
    error = y - X @ model.coef_[0] - model.intercept_
    np.testing.assert_allclose(beta @ (X - X.mean(axis=0)), model.coef_[0], atol=1e-6 * C)
    assert naive.violation(beta, error, np.full(n, C), 0.1) <= 1e-3 * y.std()


@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize("C", [0.01, 1, 1e4])
def test_tall_problems_with_few_distinct_rows_agree_with_their_medians(noise, C):
    r = np.random.default_rng(0)
    X = r.integers(0, 2, (5000, 1)) * 1.0
    model = SVR(kernel="linear", C=C, epsilon=0).fit(
        X, np.round(X[:, 0] + r.normal(0, noise, 5000))
    )
    np.testing.assert_allclose(model.predict([[0], [1]]), [0, 1], atol=0.002)


@pytest.mark.parametrize("C", [1e-6, 1e-4, 1e-2])
@pytest.mark.parametrize("zeros", [0, 0.8])
def test_the_intercept_is_found_on_sparse_rows_when_few_are_free(C, zeros):
    r, n = np.random.default_rng(0), 2500
    X, y = (
        sp.random_array((n, 1500), density=0.004, rng=r),
        r.normal(size=n) * (r.random(n) > zeros),
    )
    model, beta = SVR(kernel="linear", C=C).fit(X, y), np.zeros(n)
    beta[model.support_] = model.dual_coef_.toarray()[0]
    assert naive.violation(beta, y - model.predict(X), np.full(n, C), 0.1) <= 1e-3 * y.std()


@pytest.mark.parametrize("n_jobs", [1, 8])
def test_a_search_stays_within_the_memory_limit(n_jobs):
    X, y = make_friedman1(3000, 5, noise=1, random_state=0)
    model = SVRCV(
        search="grid", C=[1, 10], gamma=[0.05, 0.2], epsilon=0.1, memory_limit="24MB", n_jobs=n_jobs
    )
    assert peak_of(lambda: model.fit(X, y))[1] < 24 * 2**20


def test_more_free_rows_than_a_block_holds():
    X, y = make_friedman1(3000, 5, noise=1, random_state=0)
    model = SVR(kernel="exponential", C=1000, gamma=0.01, memory_limit="8MB").fit(X, y)
    assert naive.violation(naive.coefficients(model, 3000), y - model.predict(X), 1000, 0.1) < 5e-3
    assert len(model.support_) > 2500
    assert model.n_iter_ < 500_000
