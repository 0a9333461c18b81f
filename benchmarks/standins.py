"""Generated tables of the awkward kinds: tiny and noisy, one-hot, skewed counts, junk columns."""

import numpy as np
from sklearn.datasets import load_diabetes, make_friedman1


def few_noisy(r):
    X = r.normal(size=(80, 8))
    return X, X[:, 0] + 0.7 * np.tanh(2 * X[:, 1]) + 0.4 * X[:, 2] * X[:, 0] + r.normal(size=80)


def one_hot(r):
    n, blocks, y = 900, [], 0
    for levels in (150, 80, 40, 12, 5):
        share = 1 / np.arange(1, levels + 1)
        codes = r.choice(levels, n, p=share / share.sum())
        blocks.append(np.eye(levels)[codes])
        y = y + r.normal(size=levels)[codes]
    size = r.normal(size=(n, 2))
    return np.hstack([*blocks, size]), y + 1.5 * np.sin(1.5 * size[:, 0]) + r.normal(size=n)


def skewed_counts(r):
    X = np.ceil(r.lognormal(2, 1.2, size=(1000, 6)))
    rate = 0.6 * X[:, 0] ** 0.6 * X[:, 1] ** 0.4 / X[:, 2] ** 0.3
    return X, r.poisson(rate * r.gamma(10, 0.1, 1000)).astype(float)


def junk_columns(r):
    return make_friedman1(700, 25, noise=1.5, random_state=r.integers(2**31))


def fingerprints(r):
    families = r.random((25, 400)) < 0.08
    X = (families[r.integers(25, size=700)] ^ (r.random((700, 400)) < 0.025)).astype(float)
    signal = X @ (r.normal(size=400) * (r.random(400) < 0.3))
    return X, np.tanh((signal - signal.mean()) / signal.std()) + 0.4 * r.normal(size=700)


def diabetes(_):
    """Real data (Efron, Hastie, Johnstone and Tibshirani, 2004), shipped with scikit-learn."""
    return load_diabetes(return_X_y=True, scaled=False)


def noisy_spectra(r):
    """Most channels hold only noise, which standardising would raise to the size of the peaks."""
    amounts = r.random((160, 12))
    peaks = np.exp(-(((np.arange(300) - r.uniform(40, 130, (12, 1))) / 2.5) ** 2))
    return amounts @ peaks + 0.08 * r.normal(size=(160, 300)), amounts @ r.normal(size=12)


def uneven_bits(r):
    """Sets of very different sizes, where what counts is their make-up."""
    X = (r.random((400, 120)) < r.uniform(0.02, 0.5, (400, 1))).astype(float)
    return X, X[:, :60].sum(axis=1) / np.maximum(X.sum(axis=1), 1) + 0.02 * r.normal(size=400)


def long_tails(r):
    """A straight line, which new rows often follow beyond the old ones."""
    X = r.standard_t(1.5, (200, 6))
    return X, X @ r.normal(size=6) + 0.5 * r.normal(size=200)


def rarer_kinds():
    """The kinds of table that a shared scale, the Tanimoto kernel and the linear one are for."""
    return {
        make.__name__: make(np.random.default_rng(7))
        for make in (noisy_spectra, uneven_bits, long_tails)
    }


def standins():
    makers = (few_noisy, diabetes, fingerprints, junk_columns, one_hot, skewed_counts)
    return {make.__name__: make(np.random.default_rng(7)) for make in makers}
