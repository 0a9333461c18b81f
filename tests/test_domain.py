"""`outside` and `unfamiliarity`."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import svrtune
from svrtune import SVRCV
from svrtune.fitting import calibration


@pytest.mark.parametrize(("rows", "columns"), [(45, 400), (45, 2), (300, 1), (300, 100)])
def test_few_ordinary_rows_are_outside_whatever_the_width(rows, columns):
    shares = []
    for seed in range(6):
        r = np.random.default_rng(seed)
        X = r.normal(size=(rows + 500, 3)) @ r.normal(size=(3, columns))
        X += 0.3 * r.normal(size=X.shape)
        model = SVRCV(search="heuristic").fit(X[:rows], np.tanh(X[:rows, 0]))
        shares.append(model.outside(X[rows:]).mean())
        assert model.outside(X[rows:] + 12 * X.std(axis=0)).all()
        assert not model.outside(X[:rows]).any()
    assert 0.01 <= np.mean(shares) <= 0.05


def test_a_table_larger_than_the_sample_that_a_model_keeps(monkeypatch):
    monkeypatch.setattr(calibration, "_KNOWN_ROWS", 400)
    r = np.random.default_rng(0)
    X = r.normal(size=(4000, 4))
    model = SVRCV().fit(X[:2000], X[:2000].sum(axis=1) + r.normal(size=2000))
    assert 0.01 <= model.outside(X[2000:]).mean() <= 0.05
    assert not model.outside(X[model.support_]).any()


def test_unfamiliarity_is_the_share_of_less_isolated_training_rows(data, tmp_path):
    X, y = data
    SVRCV(search="heuristic").fit(X[:200], y[:200]).save(tmp_path / "m.svr")
    model, Z = svrtune.load(tmp_path / "m.svr"), X / X[:200].std(axis=0)
    usual = np.sort(cdist(Z[:200], Z[:200]), axis=1)[:, 1]
    expected = (usual < cdist(Z[200:], Z[:200]).min(axis=1)[:, None]).mean(axis=1)
    np.testing.assert_allclose(model.unfamiliarity(X[200:]), expected)
    assert not model.unfamiliarity(X[:200]).any()
    assert (model.unfamiliarity(X + 20) == 1).all()


@pytest.mark.parametrize("days", [120, 330, 800])
def test_a_later_date_alone_is_familiar(days):
    r = np.random.default_rng(0)
    X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=days + 100)})
    X["heat"] = r.normal(size=len(X))
    y = np.sin(np.arange(len(X)) * 2 * np.pi / 7) + 0.5 * X["heat"]
    model, later = SVRCV(search="heuristic").fit(X[:days], y[:days]), X[days:]
    assert model.outside(later).mean() < 0.08
    assert model.outside(later.assign(heat=9.0)).all()
    assert model.outside(later.assign(day=pd.Timestamp("1920-01-01"))).all()


@pytest.mark.parametrize("kernel", ["tanimoto", "matern32"])
def test_unlike_fingerprints_are_outside(kernel):
    r = np.random.default_rng(0)
    families = r.random((20, 512)) < r.uniform(0.02, 0.2, (20, 1))
    X = families[r.integers(20, size=700)]
    X = 1.0 * (X & (r.random(X.shape) < 0.8) | (r.random(X.shape) < 0.01))
    model = SVRCV(kernel=kernel).fit(X[:300], X[:300, :200].sum(axis=1))
    strangers = 1.0 * (r.random((100, 512)) < 0.03)
    assert cdist(strangers, X[:300], "jaccard").min() > 0.8
    assert model.outside(strangers).mean() > 0.9
    assert model.outside(X[300:]).mean() < 0.06


def test_a_new_label_is_unfamiliar_only_where_new_labels_are_rare():
    r = np.random.default_rng(0)
    X = pd.DataFrame({"x": r.normal(size=900), "colour": r.choice(["red", "blue"], 900)})
    X["maker"] = [f"m{k}" for k in r.zipf(1.6, 900)]
    model, new = SVRCV().fit(X[:400], X["x"][:400] + 0.2 * r.normal(size=400)), X[400:]
    assert (~new["maker"].isin(X["maker"][:400])).mean() > 0.05 > model.outside(new).mean()
    assert model.outside(new.assign(colour="mauve")).all()


def test_a_time_given_by_its_values_is_a_clock_too(data):
    X, y = np.column_stack([data[0], np.arange(400.0)]), data[1]
    model = SVRCV(search="heuristic").fit(X[:300], y[:300], time=X[:300, 3])
    assert model.outside(X[300:]).mean() < 0.08
    assert model.outside(X[300:] * [1, 1, 1, 100]).all()
