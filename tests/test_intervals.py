"""Intervals keep their coverage on awkward targets, or are infinite and say why."""

import numpy as np
import pytest

from svrtune import SVRCV
from svrtune.model.intervals import conformal_quantile


def misses(model, X, y):
    """The shares of rows below and above the 90% intervals."""
    lower, upper = model.predict_interval(X).T
    return np.mean(y < lower), np.mean(y > upper)


@pytest.mark.parametrize("rows", [9, 19, 100])
def test_equal_weights_give_the_textbook_rank(rows):
    scores = np.random.default_rng(0).permutation(rows) + 1.0
    assert conformal_quantile(scores, np.ones(rows), rows, 0.9) == np.ceil(0.9 * (rows + 1))
    assert conformal_quantile(scores, np.ones(rows), rows, 0.995) == np.inf


@pytest.mark.parametrize("outer_cv", [None, 3])
@pytest.mark.parametrize("noise", [2, 8])
def test_equal_rows_count_each(outer_cv, noise):
    r = np.random.default_rng(0)
    X = r.integers(3, size=(5500, 2)) * 1.0
    y = (100 + 5 * X.sum(axis=1) + noise * r.normal(size=5500)) * (r.random(5500) > 0.25)
    model = SVRCV(outer_cv=outer_cv).fit(X[:1500], y[:1500])
    assert 0.07 <= sum(misses(model, X[1500:], y[1500:])) <= 0.12


def test_whole_weights_give_the_intervals_of_repeats(data):
    X, y, weight = data[0][:80], data[1][:80], np.random.default_rng(0).integers(1, 5, 80)
    repeated = SVRCV().fit(X.repeat(weight, axis=0), y.repeat(weight))
    np.testing.assert_allclose(
        SVRCV().fit(X, y, weight).predict_interval(X), repeated.predict_interval(X), atol=1e-6
    )


@pytest.mark.parametrize("share", [0.03, 0.15, 0.5])
def test_mostly_zeros(share):
    r = np.random.default_rng(0)
    X = r.normal(size=(3600, 3))
    y = (r.random(3600) < share) * r.gamma(3, np.exp(0.3 * X[:, 0]))
    model = SVRCV().fit(X[:600], y[:600])
    assert sum(misses(model, X[600:], y[600:])) < 0.13
    assert model.predict_interval(X).min() == 0


def test_skewed_noise_leaves_on_both_sides():
    r = np.random.default_rng(0)
    X = r.normal(size=(5000, 2))
    y = 3 * X[:, 0] + r.lognormal(0, 0.8, 5000)
    below, above = misses(SVRCV().fit(X[:1000], y[:1000]), X[1000:], y[1000:])
    assert 0.02 < below < 0.08 > above > 0.02
    assert below + above == pytest.approx(0.1, abs=0.025)


def grouped(seed, count, offset):
    r = np.random.default_rng(seed)
    group = np.concatenate([np.arange(180) % count, count + np.arange(1500) // 3])
    X = r.normal(size=(len(group), 2))
    y = X[:, 0] + offset * r.normal(size=group.max() + 1)[group] + 0.3 * r.normal(size=len(group))
    return SVRCV().fit(X[:180], y[:180], groups=group[:180]), X[180:], y[180:]


def test_fifteen_groups_cover_new_ones():
    assert 0.03 < np.mean([sum(misses(*grouped(seed, 15, 1))) for seed in range(12)]) < 0.13


def test_six_groups_promise_nothing_unless_they_are_alike():
    model, X, _ = grouped(0, 6, 1)
    assert np.isinf(model.predict_interval(X)).all()
    assert "infinite, since there are too few groups: 6" in model.summary()
    assert np.isfinite(model.predict_interval(X, 0.8)).all()
    assert 0.02 < sum(misses(*grouped(0, 6, 0))) < 0.14


def test_the_command_line_says_why_bounds_are_infinite(cli):
    cli("example", "--rows", 40)
    cli("fit", "example.csv", "-t", "yield", "-o", "m.svr", "--no-assess")
    cli("predict", "m.svr", "example.csv", "--coverage", 0.99)
    assert "99% intervals are infinite, since there are too few rows" in cli.err
