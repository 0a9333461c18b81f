import os

# Before Numba is imported. tests/on_gpu.sh sets it to 0, to run the same tests on a card.
os.environ.setdefault("NUMBA_ENABLE_CUDASIM", "1")
# Two processes run the tests, and BLAS threads that wait for a busy core spin for seconds.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

from svrtune.cli.main import run

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")
matplotlib.use("agg")


@pytest.fixture
def data():
    r = np.random.default_rng(0)
    X = r.normal(size=(400, 3))
    return X, np.sin(2 * X[:, 0]) + 0.5 * X[:, 1] + 0.1 * r.normal(size=400)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command in a scratch folder. Returns its output, or its error if it should fail."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments, fails=False):
        with pytest.raises(SystemExit) as ended:
            run([str(argument) for argument in arguments])
        out, call.err = capsys.readouterr()
        assert bool(ended.value.code) == fails, call.err
        return call.err if fails else out

    return call


@pytest.fixture
def mixed():
    r, n = np.random.default_rng(0), 300
    X = pd.DataFrame(
        {
            "size": r.lognormal(0, 0.8, n).round(2),
            "colour": r.choice(["red", "green", "blue"], n),
            "flag": r.random(n) < 0.5,
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(r.integers(0, 1000, n), "D"),
            "row": np.arange(n),
            "code": [f"K{k * 7919 % 1000}" for k in range(n)],
            "plant": "north",
            "remark": np.where(r.random(n) < 0.1, "the pump was changed that day", None),
        }
    )
    y = (
        np.log(X["size"])
        + 2 * (X["colour"] == "red")
        + X["flag"]
        + 2 * np.sin(X["day"].dt.day_of_year / 58.1)
    )
    X.loc[::25, "size"] = np.nan
    return X, (y + 0.1 * r.normal(size=n)).rename("y")
