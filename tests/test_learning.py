"""The learner against naive formulas and finite differences."""

from dataclasses import replace

import naive
import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist

from svrtune._utils import lapack
from svrtune.kernels import gram
from svrtune.kernels.points import Points
from svrtune.kernels.table import SUM, Kernel, Part
from svrtune.learning import basis, recipes
from svrtune.learning.descent import Block, neighbourhoods
from svrtune.learning.kernel_sum import KernelSum, ratio_of
from svrtune.learning.one_width import one_width
from svrtune.model.predictor import Expansion

RECIPES = {
    "general": recipes.GENERAL,
    "with time": replace(
        recipes.GENERAL, hidden=frozenset({1}), trend=frozenset({0, 2}), clock=frozenset({2})
    ),
    "analytic": recipes.ANALYTIC,
    **{name: recipes.single(name) for name in ("matern52", "exponential", "laplacian")},
}


def problem(recipe, coded=True, rows=50):
    """Three numbers, a 0/1 column and perhaps a category, with parameters picked at random."""
    r = np.random.default_rng(0)
    X = np.column_stack([r.lognormal(size=rows), r.normal(size=(rows, 2)), r.random(rows) < 0.3])
    X = np.hstack([X, np.eye(9)[r.integers(9, size=rows)]]) if coded else X
    weight, sources = r.uniform(0.5, 2, rows), np.minimum(np.arange(X.shape[1]), 4)
    on = basis.of_columns(X, weight, sources, [np.arange(4, 13)] if coded else [], [])
    family = KernelSum(recipe, on)
    theta = family.start + 0.3 * r.normal(size=len(family.start))
    return X, Block(on(X), np.sin(X[:, 1]) + 0.2 * r.normal(size=rows), weight), family, theta


def restricted_loss(K, y):
    """Minus the log likelihood of y's contrasts at the best variance, less a constant."""
    contrasts = np.linalg.svd(np.ones((1, len(y))))[2][1:]
    C, z = contrasts @ K @ contrasts.T, contrasts @ y
    variance = z @ np.linalg.solve(C, z) / len(z)
    return 0.5 * (len(z) * np.log(variance) + np.linalg.slogdet(C)[1] + np.log(len(y)))


@pytest.mark.parametrize("name", RECIPES)
def test_the_likelihoods_gradient(name):
    _, block, family, theta = problem(RECIPES[name])
    expected = approx_fprime(theta, lambda t: family.step(t, block).loss, 1e-6)
    np.testing.assert_allclose(family.step(theta, block).gradient, expected, atol=1e-4)


@pytest.mark.parametrize("coded", [False, True])
@pytest.mark.parametrize("name", RECIPES)
def test_the_built_kernel_is_the_one_that_was_learnt(name, coded):
    X, block, family, theta = problem(RECIPES[name], coded)
    transform, kernel = family.built(theta)
    points = Points.of(transform(X))
    K = gram.values(kernel, points, points) + np.diag(ratio_of(theta) / block.weight)
    assert family.step(theta, block).loss == pytest.approx(restricted_loss(K, block.y), abs=1e-4)


def test_a_code_stands_for_a_categorys_columns():
    r = np.random.default_rng(0)
    Z, code = r.normal(size=(30, 5)), r.integers(6, size=30)
    bits, points = np.eye(6)[code], Points.of(np.column_stack([Z, code]))
    parts = Part("rbf", 0.7, 1.0, 0, 2, (2.0,)), Part("laplacian", 0.3, 0.5, 2, 5, (4.0,))
    smooth, rough = np.hstack([Z[:, :2], bits]), np.hstack([Z[:, 2:], 2 * bits])
    expected = 0.7 * naive.kernel_matrix("rbf", smooth, smooth, 0.4)
    expected += 0.3 * np.exp(-0.2 * cdist(rough, rough, "cityblock"))
    found = gram.values(Kernel(SUM, 0.4, parts=parts), points, points)
    np.testing.assert_allclose(found, expected, atol=1e-12)


def test_the_derivative_of_a_learnt_model():
    X, block, family, theta = problem(RECIPES["with time"])
    transform, kernel = family.built(theta)
    f, new = Expansion(kernel, transform(X), block.y, 0.0), X + 0.0123 * (np.arange(13) < 4)
    moves = 1e-7 * np.eye(4, 13)
    expected = [(f(transform(new + move)) - f(transform(new - move))) / 2e-7 for move in moves]
    found = transform.pull_back(new, f.gradient(transform(new)))
    np.testing.assert_allclose(found[:, :4].T, expected, atol=1e-5)


def test_a_warp_rises_and_then_holds():
    X, _, family, theta = problem(recipes.single("laplacian"), coded=False)
    line = np.tile(X[0], (300, 1))
    line[:, 0] = np.append(np.linspace(X[:, 0].min(), X[:, 0].max(), 298), [1e3, 1e9])
    rises = np.diff(family.built(theta)[0](line)[:, 0])
    assert (rises[:-1] > 0).all() and rises[-1] == 0


@pytest.mark.parametrize("name", ["rbf", "laplacian", SUM])
def test_one_width_finds_a_processs_own(name):
    r = np.random.default_rng(0)
    X = r.uniform(0, 6, (400, 2))
    y = r.multivariate_normal(
        np.zeros(400), naive.kernel_matrix(name, X, X, 0.8) + 0.09 * np.eye(400)
    )
    found = one_width(Kernel(name), Block(X, y, np.ones(400)), 4.0, None, lambda: None)
    assert 0.4 < found.gamma < 1.6 and found.noise == pytest.approx(0.3, rel=0.3)


def test_neighbourhoods_are_apart_and_tight():
    Z = np.random.default_rng(0).random((4000, 2))
    blocks = neighbourhoods(Z, 20, 7, np.random.default_rng(0))
    assert [len(rows) for rows in blocks] == [200] * 7 and len(set(np.concatenate(blocks))) == 1400
    assert np.mean([Z[rows].var(axis=0).sum() for rows in blocks]) < Z.var(axis=0).sum() / 5


@pytest.mark.parametrize("rows", [1, 64, 65, 301])
def test_the_inverse(rows):
    A = np.random.default_rng(0).normal(size=(rows, rows))
    inverse = lapack.invert(lapack.cholesky_solve(A @ A.T, 1.0, np.ones(rows))[1])
    expected = np.linalg.inv(A @ A.T + np.eye(rows))
    np.testing.assert_allclose(np.triu(inverse), np.triu(expected), atol=1e-10)
