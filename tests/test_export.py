import io
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
import scipy.sparse as sp
from exported import onnx_session
from sklearn.datasets import dump_svmlight_file

from svrtune import SVR, SVRCV, InputError
from svrtune.export.by_ending import export_function
from svrtune.kernels.table import NAMES, SUM, Kernel, Part
from svrtune.model.predictor import Expansion

HARD = {
    "plain": (0, 0, {}),
    "offset X": (1.7e9, 0, {}),
    "offset y": (0, 1e9, {}),
    "unscaled": (1.7e9, 1e9, {"scale": False}),
    "large C": (0, 0, {"C": 1e5, "gamma": 1e-3}),
    "wide tube": (0, 0, {"epsilon": 10}),
}


def through_onnx(cli, model, feed):
    model.save("m.svr")
    cli("export", "m.svr", "--onnx", "m.onnx")
    return onnx_session("m.onnx").run(None, feed)[0]


@pytest.mark.parametrize("case", [*HARD, *NAMES, "constant y", "equal rows"])
def test_onnx_agrees(cli, data, case):
    dx, dy, params = HARD.get(case, (0, 0, {"kernel": case} if case in NAMES else {}))
    X, y = data[0] * (case != "equal rows") + dx, data[1] * (case != "constant y") + dy
    model = SVRCV(**params).fit(X[:200], y[:200])
    np.testing.assert_allclose(
        through_onnx(cli, model, {"X": X}), model.predict(X), rtol=0, atol=1e-6 * data[1].std()
    )


def test_onnx_holds_logarithms_spectra_and_several_targets(cli):
    r = np.random.default_rng(0)
    X = r.lognormal(size=(150, 2))
    Y = np.column_stack([X[:, 0] ** 0.7 / X[:, 1] ** 0.5 * r.lognormal(0, 0.05, 150), X[:, 0]])
    model = SVRCV().fit(X, Y)
    assert model.model_.targets[0].predictor.main.target.lift is not None
    np.testing.assert_allclose(
        through_onnx(cli, model, {"X": X - 0.5}), model.predict(X - 0.5), atol=1e-7
    )
    parts = r.random((80, 3))
    S = parts @ r.random((3, 30)) * r.lognormal(size=(80, 1)) + r.normal(size=(80, 1))
    model = SVRCV(spectra=True).fit(S, parts[:, 0] / parts.sum(axis=1))
    assert (
        model.model_.targets[0].search.choices.derivative
        or model.model_.targets[0].search.choices.normalised
    )
    np.testing.assert_allclose(through_onnx(cli, model, {"X": S}), model.predict(S), atol=1e-7)


def test_onnx_takes_mixed_columns(cli, mixed):
    X, y = mixed
    model = SVRCV().fit(X, y)
    X.loc[0, "colour"], X.loc[1, "day"] = "mauve", pd.NaT
    feed = {name: X[name].to_numpy(float) for name in ("size", "flag")}
    feed.update(
        colour=X["colour"].to_numpy(object),
        day=(X["day"] - pd.Timestamp(0)).dt.days.to_numpy(float),
    )
    np.testing.assert_allclose(through_onnx(cli, model, feed), model.predict(X), atol=1e-7)
    session = onnx_session("m.onnx")
    for count in (0, 1, 5003):  # the last is several blocks, which cannot be of one size
        rows = np.arange(count) * 7 % len(X)
        (found,) = session.run(None, {name: values[rows] for name, values in feed.items()})
        np.testing.assert_allclose(found, model.predict(X)[rows], atol=1e-7)
    with pytest.raises(Exception, match="out of data bounds"):
        session.run(None, {**feed, "size": feed["size"][:-1]})


@pytest.mark.parametrize(("kernel", "rows", "vectors"), [("rbf", 6007, 2000), (SUM, 61, 150_000)])
def test_onnx_memory_is_bounded(tmp_path, kernel, rows, vectors):
    r = np.random.default_rng(0)
    f = Expansion(Kernel(kernel), r.normal(size=(vectors, 2)), r.normal(size=vectors), 0.0)
    export_function(f, None, 2, tmp_path / "m.onnx")
    session, X = onnx_session(tmp_path / "m.onnx"), r.normal(size=(rows, 2))
    before = psutil.Process().memory_info().rss
    (found,) = session.run(None, {"X": X})
    # The session's arena still holds the most that it took. One whole matrix is over 70 MB.
    assert psutil.Process().memory_info().rss - before < 60e6
    np.testing.assert_allclose(found, f(X), atol=1e-8)


def only_codes():
    """A kernel that sees nothing but a category, and a row with each code."""
    parts = tuple(Part(name, 0.5, stop=0, apart=(0.7,)) for name in ("matern32", "laplacian"))
    X = np.arange(4.0)[:, None]
    return Expansion(Kernel(SUM, parts=parts), X[1:], np.array([1.0, 2, -3]), 0.0), X


def test_onnx_takes_a_kernel_of_codes_alone(tmp_path):
    f, X = only_codes()
    export_function(f, None, 1, tmp_path / "m.onnx")
    (found,) = onnx_session(tmp_path / "m.onnx").run(None, {"X": X})
    np.testing.assert_allclose(found, f(X), atol=1e-12)


@pytest.mark.parametrize("kernel", NAMES)
def test_an_svr_goes_to_onnx(tmp_path, data, kernel):
    X = pd.DataFrame(data[0] + 1, columns=["a", "b", "c"])
    model = SVR(kernel=kernel).fit(X[:80], data[1][:80])
    model.export(tmp_path / "m.ONNX")
    session = onnx_session(tmp_path / "m.ONNX")
    assert session.get_modelmeta().custom_metadata_map["columns"] == '["a", "b", "c"]'
    (found,) = session.run(None, {"X": np.vstack([X, [1, np.nan, 1]])})
    np.testing.assert_allclose(found, [*model.predict(X), np.nan], atol=1e-9)


@pytest.mark.skipif(not shutil.which("svm-predict"), reason="needs LIBSVM's programs")
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("empty_columns", [0, 20_000])
def test_an_svr_goes_to_libsvm_for_raw_rows(cli, data, kernel, empty_columns):
    X, y = sp.hstack([sp.csr_matrix(data[0] + 2), sp.csr_matrix((400, empty_columns))]), data[1]
    model = SVR(kernel=kernel, gamma=0.1).fit(X.tocsr()[:80], y[:80])
    model.export("m.libsvm")
    dump_svmlight_file(X, y, "raw", zero_based=False)
    subprocess.run(["svm-predict", "-q", "raw", "m.libsvm", "out"], check=True)
    np.testing.assert_allclose(np.loadtxt("out"), model.predict(X), atol=1e-9)


def test_the_ending_picks_the_format(cli, data):
    model = SVRCV(search="heuristic").fit(*data)
    model.save("m.svr")
    for ending in ("c", "onnx", "libsvm"):
        model.export(f"python.{ending}")
        cli("export", "m.svr", f"--{ending}", "command")
        assert Path(f"python.{ending}").read_bytes() == Path("command").read_bytes()
    assert "overwrite" in cli("export", "m.svr", "--c", "same", "--onnx", "same", fails=True)
    assert "overwrite" in cli("export", "m.svr", "--c", "m.svr", fails=True)


def test_what_cannot_be_exported_is_refused(tmp_path, data):
    X, y = data[0][:40], data[1][:40]
    for model, name, message in (
        (SVR().fit(X, y), "m.pkl", r"end it in \.c, \.onnx or \.libsvm"),
        (SVR(kernel="matern32").fit(X, y), "m.libsvm", r"matern32 kernel\. Export to \.c"),
        (SVR(kernel="precomputed").fit(X @ X.T, y), "m.c", "a precomputed kernel cannot"),
        (SVR(kernel=lambda A, B: A @ B.T).fit(X, y), "m.onnx", "a callable kernel cannot"),
    ):
        with pytest.raises(InputError, match=message):
            model.export(tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(not shutil.which("svm-predict"), reason="needs LIBSVM's programs")
@pytest.mark.parametrize("case", [*HARD, "linear", "poly", "sigmoid"])
def test_the_real_libsvm_agrees(cli, data, case):
    dx, dy, params = HARD.get(case, (0, 0, {"kernel": case}))
    X, y = data[0] + dx, data[1] + dy
    model = SVRCV(search="around_heuristic", grid_size=2, **params).fit(X[:200], y[:200])
    model.save("m.svr")
    cli("export", "m.svr", "--libsvm", "m.txt")
    lower, upper = map(float, Path("m.txt.range").read_text().splitlines()[1].split())
    _, low, high = np.loadtxt("m.txt.range", skiprows=2).T
    dump_svmlight_file(
        lower + (upper - lower) * (X - low) / (high - low), y, "exact", zero_based=False
    )
    Path("raw").write_text("".join(f"0 1:{a!r} 2:{b!r} 3:{c!r}\n" for a, b, c in X.tolist()))
    Path("rounded").write_bytes(subprocess.check_output(["svm-scale", "-r", "m.txt.range", "raw"]))
    for rows, share in (("exact", 1e-6), ("rounded", 1e-4)):  # svm-scale prints six digits
        subprocess.run(["svm-predict", "-q", rows, "m.txt", "out"], check=True)
        np.testing.assert_allclose(
            np.loadtxt("out"), model.predict(X), rtol=0, atol=share * y.std()
        )


def test_libsvm_refuses_what_it_cannot_hold(cli, data):
    SVRCV(kernel="matern32").fit(*data).save("m.svr")
    assert "--search nested" in cli(
        "export", "m.svr", "--libsvm", "m.txt", "--onnx", "m.onnx", fails=True
    )
    assert [path.name for path in Path().iterdir()] == ["m.svr"]


def test_onnx_keeps_distances_within_clusters_far_apart(cli, data):
    X, y = data[0] + 1e9 * (np.arange(400)[:, None] % 2), data[1]
    model = SVRCV(search="grid", scale=False, C=10, epsilon=0.1, gamma=[0.2, 0.5]).fit(X, y)
    assert -model.best_score_ < 0.2 * y.var()
    np.testing.assert_allclose(through_onnx(cli, model, {"X": X}), model.predict(X), atol=1e-7)


@pytest.mark.skipif(not shutil.which("svm-predict"), reason="needs LIBSVM's programs")
@pytest.mark.parametrize(
    ("zero_based", "options"),
    [(True, []), (True, ["--kernel", "linear"]), (False, ["--drop", "1"])],
)
def test_libsvm_keeps_the_indices_of_its_own_files(cli, data, zero_based, options):
    X = np.where(data[0] < -1, 0, data[0] + 2)
    dump_svmlight_file(X, data[1], "t.svm", zero_based=zero_based)
    cli("fit", "t.svm", "--search", "heuristic", "-o", "m.svr", "--no-assess", *options)
    cli("export", "m.svr", "--libsvm", "m.txt")
    with open("scaled", "w") as scaled:
        subprocess.run(["svm-scale", "-r", "m.txt.range", "t.svm"], stdout=scaled, check=True)
    subprocess.run(["svm-predict", "scaled", "m.txt", "theirs"], check=True)
    ours = pd.read_csv(io.StringIO(cli("predict", "m.svr", "t.svm")))["prediction"]
    np.testing.assert_allclose(np.loadtxt("theirs"), ours, atol=1e-3)
