import numpy as np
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
