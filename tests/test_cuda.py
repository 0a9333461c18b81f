"""The real kernels against the CPU solver: tiny under the simulator, at full size on a card."""

import os
import pickle
import subprocess
import sys

import naive
import numpy as np
import pytest
from sklearn.datasets import make_friedman1

from svrtune import SVR, SVRCV, InputError
from svrtune._utils.gpu import SIMULATED, Gpu
from svrtune._utils.resources import Resources
from svrtune.backends import gpu as batch
from svrtune.backends import gpu_chains
from svrtune.backends.threads import ThreadBackend
from svrtune.kernels import gram
from svrtune.kernels.points import Points
from svrtune.kernels.table import NAMES, Kernel
from svrtune.model import predictor
from svrtune.solver import on_gpu

ROWS = int(os.environ.get("SVRTUNE_TEST_ROWS", 10 if SIMULATED else 3000))
GRID = {"search": "grid", "C": [0.3, 3.0], "epsilon": [0.05, 0.3], "gamma": [0.1, 0.4], "cv": 2}


@pytest.fixture
def table():
    return make_friedman1(ROWS, 5, noise=0.5, random_state=0)


@pytest.fixture
def on_cpu(monkeypatch):
    """The chains that reach the CPU's back end."""
    chains, run = [], ThreadBackend.run
    monkeypatch.setattr(
        ThreadBackend,
        "run",
        lambda self, some, resources: chains.extend(some) or run(self, some, resources),
    )
    return chains


def without_simulator(code, **env):
    env = {**os.environ, "NUMBA_ENABLE_CUDASIM": "0", **env}
    return subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)


@pytest.mark.parametrize("name", NAMES)
def test_kernel_values_in_tiles(table, name):
    X, y = table
    points = Points.of(X)
    resources = Resources(gpu=Gpu(16 * 8 * ROWS * 5))
    sums = gram.weighted_sum(Kernel(name, 0.7, 0.3, 2), points, points, y, resources)
    np.testing.assert_allclose(sums, naive.kernel_matrix(name, X, X, 0.7, 0.3, 2) @ y, rtol=1e-10)


@pytest.mark.parametrize("full_card", [1, 512])
def test_a_grid_scores_as_on_the_cpu(table, on_cpu, monkeypatch, full_card):
    monkeypatch.setattr(batch, "_FULL_CARD", full_card)
    monkeypatch.setattr(batch, "LAUNCH_STEPS", ROWS // 3)  # so that chains stop and go on
    ours = SVRCV(device="cuda", **GRID).fit(*table)
    assert not on_cpu
    theirs = SVRCV(**GRID).fit(*table)
    np.testing.assert_allclose(
        *(m.cv_results_["mean_test_score"] for m in (ours, theirs)), rtol=0.01
    )
    np.testing.assert_allclose(ours.predict(table[0]), theirs.predict(table[0]), atol=0.02)


def test_auto_makes_its_choices_on_it():
    r = np.random.default_rng(0)
    x = r.uniform(0, 4, (max(ROWS, 20), 1))  # the fewest rows on which anything is chosen
    y = np.exp(1.5 * x[:, 0] + 0.1 * r.normal(size=len(x)))
    small = {"epsilon": 0.1, "C": 2.0, "gamma": 0.1, "cv": 2} if SIMULATED else {}
    ours, theirs = (SVRCV(device=device, **small).fit(x, y) for device in ("cuda", "cpu"))
    assert ours.model_.targets[0].search.choices.log_target
    assert ours.best_params_["kernel"] == theirs.best_params_["kernel"]
    assert ours.best_score_ == pytest.approx(theirs.best_score_, rel=0.05)


@pytest.mark.parametrize("search", ["nested", "sequential", "around_heuristic", "heuristic"])
def test_every_search_runs_on_it(table, search):
    small = (
        {"epsilon": 0.3, "C": 2.0, "gamma": [0.1, 0.5], "grid_size": 2, "cv": 2}
        if SIMULATED
        else {}
    )
    ours, theirs = (SVRCV(search=search, device=d, **small).fit(*table) for d in ("cuda", "cpu"))
    assert ours.best_score_ == pytest.approx(theirs.best_score_, rel=0.02)


def test_what_float32_cannot_hold_goes_to_the_cpu(table, on_cpu, monkeypatch):
    monkeypatch.setattr(batch, "_PATIENCE", 2)
    monkeypatch.setattr(on_gpu, "LAUNCH_STEPS", 5)
    monkeypatch.setattr("svrtune.solver.run.Run.crawls", lambda *_: True)  # in the refit too
    hard = {**GRID, "C": [1e8], "gamma": [1e-7], "epsilon": [0.1]}
    ours = SVRCV(device="cuda", **hard).fit(*table)
    assert on_cpu
    assert ours.best_score_ == pytest.approx(SVRCV(**hard).fit(*table).best_score_, rel=0.01)


@pytest.mark.parametrize("in_blocks", [False, True])
def test_one_fit_is_optimal_and_predicts_anywhere(table, monkeypatch, in_blocks):
    X, y = table
    monkeypatch.setattr(predictor, "_PARALLEL_VALUES", 0)
    monkeypatch.setattr(gram, "_each_tile", None)  # no kernel matrix may come from the CPU
    if in_blocks:
        monkeypatch.setattr("svrtune.solver.storage._WHOLE_MATRIX_ROWS", 0)
        monkeypatch.setattr("svrtune.solver.run._SWEEP_ROWS", ROWS // 2)
    fitted = SVR(C=5, gamma=1.0, device="cuda").fit(X, y)
    beta = naive.coefficients(fitted, ROWS)
    expected = naive.kernel_matrix("rbf", X, X) @ beta + fitted.intercept_
    assert naive.violation(beta, y - expected, 5, 0.1) <= 1e-3 * y.std()
    np.testing.assert_allclose(fitted.predict(X), expected, atol=1e-9)


def test_without_a_gpu_fit_says_so_and_predict_works(table, tmp_path):
    fitted = SVR(device="cuda").fit(*table)
    (tmp_path / "m").write_bytes(pickle.dumps((fitted, table, fitted.predict(table[0]))))
    code = f"""import pickle, numpy
model, (X, y), expected = pickle.load(open({str(tmp_path / "m")!r}, "rb"))
print(numpy.allclose(model.predict(X), expected))
model.fit(X, y)"""
    done = without_simulator(code, CUDA_VISIBLE_DEVICES="")
    assert done.stdout.strip() == "True"
    assert "no usable GPU was found" in done.stderr.splitlines()[-1]


def test_running_out_of_memory_is_explained(table, monkeypatch):
    def full(*_):
        raise MemoryError("allocating 8 bytes")

    monkeypatch.setattr(Gpu, "send", full)
    with pytest.raises(InputError, match="GPU ran out of memory"):
        SVRCV(device="cuda", **GRID).fit(*table)


def test_a_batch_can_be_stopped_between_launches(table, monkeypatch):
    launches, kernel = [], gpu_chains.follow_chains

    class Counted:
        def __getitem__(self, shape):
            launches.append(shape)
            return kernel[shape]

    def check(_):
        if launches:
            raise KeyboardInterrupt

    monkeypatch.setattr(batch, "LAUNCH_STEPS", 1)
    monkeypatch.setattr(gpu_chains, "follow_chains", Counted())
    monkeypatch.setattr(Resources, "check", check)
    with pytest.raises(KeyboardInterrupt):
        SVRCV(device="cuda", **GRID).fit(*table)
    assert len(launches) == 1


def test_the_kernels_compile_for_hopper():
    """The simulator checks no types. NVIDIA's compiler does, and needs no card."""
    code = """import sys
from numba import cuda, float32 as s, float64 as d, int64 as i
from numba.cuda.cudadrv import nvrtc, nvvm
try:
    nvvm.NVVM(), nvrtc.get_supported_ccs()
except Exception:
    sys.exit(77)
from types import SimpleNamespace
from numba.cuda import dispatcher
dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=(9, 0))
from svrtune.backends.gpu_chains import follow_chains
from svrtune.kernels.on_gpu import finish_tile
from svrtune.solver.on_gpu import descend_one
for kernel, types in [
    (finish_tile, (d[:, ::1], d[::1], d[::1], i, d, d, i)),
    (descend_one, (s[:, ::1], s[::1], d, d[:, ::1], d, d, i, d[::1])),
    (follow_chains, (s[:, :, ::1], s[:, ::1], d[::1], d[:, ::1], i[:, ::1], i[:, ::1],
                       d[:, ::1], d[:, ::1], d[:, :, ::1], d[:, ::1], d[:, ::1], i)),
]:
    print(".entry" in cuda.compile_ptx(kernel.py_func, types, cc=(9, 0))[0])"""
    done = without_simulator(code)
    if done.returncode == 77:
        pytest.skip("needs the CUDA toolkit")
    assert done.stdout.split() == ["True"] * 3, done.stderr
