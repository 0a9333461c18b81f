"""What every effort promises, and the average that a thorough one gives."""

import json
import time

import numpy as np
import pandas as pd
import pytest
from exported import onnx_session
from scipy.optimize import minimize

import svrtune
from svrtune import SVRCV
from svrtune._utils.errors import InputError
from svrtune.search.average import shares_of

EFFORTS = ["quick", "normal", "thorough"]


@pytest.fixture(scope="module")
def table():
    r = np.random.default_rng(0)
    X = pd.DataFrame(
        {"a": r.uniform(0, 4, 900), "b": r.lognormal(size=900), "c": r.normal(size=900)}
    )
    level = r.integers(12, size=900)
    y = (
        3 * X.a
        + np.sin(2 * X.c)
        + np.log(X.b) * (X.c > 0)
        + np.cos(level)
        + 0.3 * r.normal(size=900)
    )
    return X.assign(site=[f"s{k}" for k in level]), y.to_numpy()


@pytest.mark.parametrize("effort", EFFORTS)
def test_errors_intervals_files_and_exports(cli, table, effort):
    X, y = table
    model = SVRCV(effort=effort, outer_cv=3).fit(X[:240], y[:240])
    predicted, (lower, upper) = model.predict(X), model.predict_interval(X).T
    assert 0.7 < np.std((predicted - y)[240:]) / model.test_rmse_ < 1.15
    assert 0.84 < ((lower <= y) & (y <= upper))[240:].mean() < 0.97
    model.save("m.svr")
    model.report("m.html")
    np.testing.assert_array_equal(svrtune.load("m.svr").predict(X), predicted)
    cli("export", "m.svr", "--onnx", "m.onnx")
    feed = {name: X[name].to_numpy(object if name == "site" else float) for name in X}
    exported = onnx_session("m.onnx").run(None, feed)[0]
    np.testing.assert_allclose(exported, predicted, atol=1e-6)


@pytest.mark.parametrize("effort", EFFORTS)
def test_threads_row_order_and_units_change_nothing(table, effort):
    X, y = table[0][:300], table[1][:300]
    other, order = X.assign(a=1e3 * X.a + 7, b=X.b / 30), np.random.default_rng(0).permutation(300)
    plain = SVRCV(effort=effort, n_jobs=1).fit(X, y).predict(X)
    moved = SVRCV(effort=effort, n_jobs=3).fit(other.iloc[order], 50 * y[order]).predict(other)
    np.testing.assert_allclose(moved / 50, plain, atol=1e-5)


def test_an_average_is_described_by_its_heaviest_member(cli, table):
    X, y = table[0][:200], table[1][:200]
    X.assign(y=y).to_csv("t.csv", index=False)
    facts = json.loads(
        cli(
            "fit",
            "t.csv",
            "-t",
            "y",
            "--effort",
            "thorough",
            "--no-assess",
            "--json",
            "-o",
            "m.svr",
        )
    )
    weights, model = [member["weight"] for member in facts["members"]], svrtune.load("m.svr")
    assert (
        len(weights) > 1 and weights == sorted(weights)[::-1] and sum(weights) == pytest.approx(1)
    )
    heaviest = model.model_.targets[0].predictor.main.expansion.kernel
    assert (heaviest.name, heaviest.gamma) == tuple(
        map(model.best_params_.get, ("kernel", "gamma"))
    )
    assert len(set(model.support_)) == model.n_support_[0] and "an average of" in model.summary()


def test_weights_are_those_of_least_squares():
    errors = np.random.default_rng(0).normal(size=(20_000, 4)) * [1, 1.2, 2, 1]
    errors[:, 3] += 2 * errors[:, 0]  # which a negative weight could use
    best = minimize(
        lambda w: np.mean((errors @ w) ** 2),
        np.full(4, 0.25),
        bounds=[(0, 1)] * 4,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
    )
    np.testing.assert_allclose(shares_of(errors, np.ones(20_000)), best.x, atol=0.005)


@pytest.mark.filterwarnings("ignore:The solver stopped short")
@pytest.mark.parametrize("limit", [0.1, 0.6, 1.5])
def test_a_thorough_search_keeps_a_time_limit(monkeypatch, table, limit):
    ticks = iter(range(10**9))
    monkeypatch.setattr(time, "perf_counter", lambda: next(ticks) / 1000)  # a tick for each look
    model = SVRCV(effort="thorough", time_limit=limit, n_jobs=1).fit(*table)
    assert time.perf_counter() < 1.2 * limit
    assert "time limit" in model.summary() and model.score(*table) > 0.8


def test_an_effort_must_be_known_and_needs_auto(data):
    with pytest.raises(InputError, match="effort must be"):
        SVRCV(effort="high").fit(*data)
    with pytest.raises(InputError, match="effort needs"):
        SVRCV(effort="quick", search="nested").fit(*data)
