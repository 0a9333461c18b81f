"""The code of docs/recipes.md, run on generated data. The group "recipes" has its libraries."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import reference
from sklearn import svm
from sklearn.model_selection import GridSearchCV, KFold

PAGE = (Path(__file__).parents[1] / "docs" / "recipes.md").read_text("utf-8")
RECIPES = {
    part.partition("\n")[0]: re.findall(r"```python\n(.*?)```", part, re.DOTALL)
    for part in PAGE.split("\n## ")[1:]
}


@pytest.fixture
def r(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield np.random.default_rng(0)
    plt.close("all")


def run(title, blocks=slice(None), **names):
    exec("\n".join(RECIPES[title][blocks]), names)
    return names


def table(r):
    X = pd.DataFrame(r.normal(size=(120, 3)), columns=list("abc"))
    return {"X": X, "y": np.sin(X["a"]) + 0.5 * X["b"] + 0.1 * r.normal(size=120)}


def test_every_recipe_is_run():
    source = Path(__file__).read_text("utf-8")
    assert [title for title in RECIPES if f'"{title}"' not in source] == []


def test_from_a_grid_search(r):
    found = run("Coming from GridSearchCV", **(data := table(r)))
    theirs = GridSearchCV(svm.SVR(), found["grid"] | {"gamma": ["scale"]}, cv=KFold(5))
    assert found["search"].best_score_ == pytest.approx(theirs.fit(**data).best_score_, rel=0.01)
    assert found["again"].score(**data) > 0.9


def test_spectra(r):
    at, amounts = np.arange(900, 1500, 10), r.random((30, 2)).repeat(2, axis=0)
    peaks = np.exp(-(((at - [[1050], [1300]]) / 25) ** 2))
    scans = amounts @ peaks + r.normal(size=(60, 1)) + 0.01 * r.normal(size=(60, len(at)))
    spectra, fat = pd.DataFrame(scans, columns=at), 20 * amounts[:, 1]
    found = run("Calibrating spectra", spectra=spectra, fat=fat, sample=np.arange(60) // 2)
    errors, model = found["errors"], found["model"]
    bias, sep, rpd = re.search(r"Bias (\S+), SEP (\S+), RPD (\S+)\.\n", model.summary()).groups()
    assert float(bias) == pytest.approx(errors.mean(), rel=0.05)
    assert float(sep) == pytest.approx(errors.std(ddof=1), rel=0.005)
    assert float(rpd) == pytest.approx(fat.std() / errors.std(), rel=0.005)
    assert model.feature_relevance_[abs(at - 1300) <= 60].sum() > 0.8


def test_molecules(r):
    scaffold = np.arange(150) // 10
    bits = (r.random((15, 200)) < 0.1)[scaffold] | (r.random((150, 200)) < 0.02)
    bits[:, 150:] = True  # the core that all of them share
    bits[:, :4] = r.random((150, 4)) < 0.5
    new = np.vstack([bits[:5], r.random((5, 200)) < 0.5])
    activity = bits[:, :4] @ [2, 1, -1, 1] + 0.1 * r.normal(size=150)
    given = {"bits": 1 * bits, "activity": activity, "scaffold": scaffold, "new_bits": 1 * new}
    found = run("Molecules", slice(1, None), **given)
    assert found["inside"].tolist() == [True] * 5 + [False] * 5
    assert set(found["most_familiar_first"][:5]) == set(range(5))


def test_fingerprints_from_rdkit(r):
    pytest.importorskip("rdkit")
    rings = ["c1ccccc1", "c1ccncc1", "C1CCCCC1", "c1ccsc1", "c1ccoc1", "C1CCNCC1"]
    smiles = [
        end + "C" * k + ring for ring in rings for end in ("O", "N", "Cl") for k in range(1, 4)
    ]
    activity = np.array([each[0] == "O" for each in smiles]) + 0.05 * r.normal(size=len(smiles))
    first = run("Molecules", slice(1), smiles=smiles, activity=activity)
    assert run("Molecules", slice(1, None), **first, new_bits=first["bits"])["model"].test_r2_ > 0.7


def test_a_surrogate(r):
    X = r.uniform(-2, 2, (60, 2))
    y = (X[:, 0] - 0.5) ** 2 + np.cosh(X[:, 1] + 0.7)
    np.testing.assert_allclose(
        run("Optimising a surrogate", X=X, y=y)["best"].x, [0.5, -0.7], atol=0.05
    )


def test_a_forecast(r):
    pytest.importorskip("skforecast")
    week = np.tile([5.0, 3, 2, 2, 4, 9, 8], 32)
    series = pd.Series(week + 0.2 * r.normal(size=224), pd.date_range("2024-01-01", periods=224))
    np.testing.assert_allclose(run("Forecasting", series=series)["forecast"], week[:14], atol=0.5)


def test_shap(r):
    pytest.importorskip("shap")
    found = run("SHAP", **table(r))
    parts = found["explanation"]
    whole = found["model"].predict(found["X"][:10])
    np.testing.assert_allclose(parts.base_values + parts.values.sum(axis=1), whole, atol=1e-6)
    assert np.abs(parts.values).mean(axis=0).argmin() == 2


def test_mlflow(r, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path / 'runs.db'}")
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    pytest.importorskip("mlflow")
    found = run("MLflow", **table(r))
    np.testing.assert_array_equal(*(found[k].predict(found["X"]) for k in ("loaded", "model")))


def test_the_reference_is_current():
    """Only its names are compared, as help texts depend a little on Typer's version."""
    page, expected = reference.PATH.read_text("utf-8"), reference.text()
    names = set(re.findall(r"`(?:--[\w-]+`|[\w.]+\(.*?\)`)", expected))
    assert {name for name in names if name not in page} == set(), "run python tests/reference.py"
    assert "| None |" not in page  # an option without a help text
