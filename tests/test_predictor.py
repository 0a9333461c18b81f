"""Derivatives against finite differences, and a predictor of several terms."""

from dataclasses import replace

import numpy as np
import pytest
from exported import onnx_session

import svrtune
from svrtune import SVRCV
from svrtune.export.model_file.archive import write_model
from svrtune.kernels.table import NAMES, Kernel
from svrtune.model.predictor import Expansion, Predictor, Term
from svrtune.transforms import steps
from svrtune.transforms.target import TargetTransform

R = np.random.default_rng(0)


def differences(function, X):
    moves = 1e-6 * np.eye(X.shape[1])
    return np.column_stack([(function(X + move) - function(X - move)) / 2e-6 for move in moves])


@pytest.mark.parametrize("name", NAMES)
def test_a_kernels_derivative(name):
    f = Expansion(
        Kernel(name, 0.4, 0.3, 3), R.random((9, 4)), R.normal(size=9), 1.0, R.random(4) / 9
    )
    X = R.random((20, 4))
    np.testing.assert_allclose(f.gradient(X), differences(f, X), atol=1e-6)


@pytest.mark.parametrize("lift", [None, 0.5])
def test_the_derivative_through_every_step_and_limit(lift):
    scaling = steps.ScaleColumns(*R.uniform(0.5, 1, (4, 6)))
    ramps = steps.Ramps(np.array([0, 0, 2]), *R.uniform(0.2, 1, (2, 3)), np.zeros(3), np.ones(3))
    every = [
        steps.NormaliseRows(),
        steps.SlidingFilter(R.normal(size=3)),
        scaling,
        steps.MixColumns(R.normal(size=(6, 4))),
        steps.OnSome(np.array([3, 0, 1]), steps.FeatureTransform([steps.NormaliseRows()])),
        steps.WarpColumns(ramps, R.normal(size=(3, 2))),
    ]
    assert {type(step) for step in every} == set(steps.Step.__args__)
    f, X = (
        Expansion(Kernel("rbf", 0.1), R.normal(size=(9, 2)), R.normal(size=9), 0.0),
        R.normal(size=(40, 8)),
    )
    term = Term(steps.FeatureTransform(every), f, TargetTransform(0.2, 0.7, lift), 0.25)
    held = replace(term, target=replace(term.target, ceiling=term(X).mean()), share=0.75)
    predictor = Predictor([term, held])
    np.testing.assert_allclose(predictor.gradient(X), differences(predictor, X), atol=1e-6)


def test_several_terms_are_saved_and_exported(cli, data):
    X, y = data
    first, second = (SVRCV(kernel=name).fit(X, y) for name in ("rbf", "exponential"))
    terms = [
        replace(m.model_.targets[0].predictor.main, share=s)
        for m, s in ((first, 0.3), (second, 0.7))
    ]
    both = replace(first.model_.targets[0], predictor=Predictor(terms))
    write_model(replace(first.model_, targets=[both]), "m.svr")
    expected = 0.3 * first.predict(X) + 0.7 * second.predict(X)
    np.testing.assert_allclose(svrtune.load("m.svr").predict(X), expected)
    cli("export", "m.svr", "--onnx", "m.onnx")
    np.testing.assert_allclose(onnx_session("m.onnx").run(None, {"X": X})[0], expected, atol=1e-6)
    assert "an average" in cli("export", "m.svr", "--libsvm", "m.txt", fails=True)


def test_a_transform_that_ends_in_any_step_can_be_stretched():
    transform = steps.FeatureTransform(
        [steps.ScaleColumns(np.ones(3), np.arange(1.0, 4)), steps.NormaliseRows()]
    )
    X, scales = R.normal(size=(5, 3)), np.array([2.0, 0, 1])
    np.testing.assert_allclose(transform.stretched(scales)(X), transform(X) * scales)
