import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import svrtune
from svrtune import SVRCV, InputError
from svrtune.io.files import whole_file


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    X = np.random.default_rng(0).normal(size=(40, 2))
    model, path = SVRCV(C=[1, 10]).fit(X, X[:, 0] ** 2), tmp_path_factory.mktemp("m") / "m.svr"
    model.save(path)
    return model, path, X


def rewritten(path, to, change):
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(to, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return to


def test_a_loaded_model_is_the_saved_one(saved):
    model, path, X = saved
    loaded = svrtune.load(path)
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    np.testing.assert_equal(loaded.cv_results_, model.cv_results_)
    assert loaded.get_params() == model.get_params()
    assert loaded.summary() == model.summary()


@pytest.mark.parametrize("kind", ["sparse", "constant y", "equal rows", "wide tube"])
def test_unusual_models_survive(data, tmp_path, kind):
    X, y = data
    if kind == "sparse":
        X = sp.random_array((400, 4000), density=0.01, rng=0, format="csr")
    X, y = X * 0 if kind == "equal rows" else X, y * 0 if kind == "constant y" else y
    model = SVRCV(epsilon=10 if kind == "wide tube" else None).fit(X, y)
    model.save(tmp_path / "m.svr")
    np.testing.assert_array_equal(svrtune.load(tmp_path / "m.svr").predict(X), model.predict(X))


@given(where=st.floats(0, 1, exclude_max=True), flip=st.integers(1, 255), cut=st.booleans())
def test_damage_is_reported_or_harmless(saved, tmp_path, where, flip, cut):
    model, path, X = saved
    content = bytearray(path.read_bytes())
    at = int(where * len(content))
    content[at] ^= flip
    (tmp_path / "bad.svr").write_bytes(content[:at] if cut else content)
    try:
        loaded = svrtune.load(tmp_path / "bad.svr")
    except InputError as error:
        assert "bad.svr" in str(error)
    else:  # the byte was a date or padding in the zip headers
        assert not cut
        np.testing.assert_array_equal(loaded.predict(X), model.predict(X))


def test_edited_and_newer_files_are_refused(saved, tmp_path):
    def newer(name, content):
        return (
            json.dumps({**json.loads(content), "version": 99})
            if name == "manifest.json"
            else content
        )

    with pytest.raises(InputError, match="upgrade"):
        svrtune.load(rewritten(saved[1], tmp_path / "a", newer))
    edited = rewritten(
        saved[1], tmp_path / "b", lambda _, text: text.replace(b'"degree": 3', b'"degree": 4')
    )
    with pytest.raises(InputError, match="altered"):
        svrtune.load(edited)


def test_a_failed_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "kept"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), whole_file(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("kept", "old")]


@pytest.mark.parametrize(
    "path", sorted((Path(__file__).parent / "models").glob("*.svr")), ids=lambda path: path.stem
)
def test_files_of_every_format_version_open_whole(path, tmp_path):
    model, table = svrtune.load(path), pd.read_csv(path.with_suffix(".csv"))
    X = table.iloc[:, :-4]
    X = X if hasattr(model, "feature_names_in_") else X.to_numpy()
    np.testing.assert_allclose(model.predict(X), table["prediction"], rtol=1e-7)
    np.testing.assert_allclose(model.predict_interval(X), table[["lower", "upper"]], rtol=1e-6)
    assert list(model.outside(X)) == list(table["outside"].notna())
    assert f"{len(model.support_)} support vectors" in model.summary()
    model.report(tmp_path / "r.html")
