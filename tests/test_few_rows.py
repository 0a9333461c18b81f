"""A few rows are read cell by cell, and must come out as they do among many."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

from svrtune import SVRCV
from svrtune._utils.errors import InputError
from svrtune.estimators import inputs


@pytest.fixture(scope="module", params=[None, ["lost", "-1"]])
def fitted(request):
    r, n = np.random.default_rng(0), 120
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(r.integers(0, 30_000, n), "h")
    X = pd.DataFrame(
        {
            "size": r.choice([-1, 1.5, 2.25, 4, 7], n),
            "count": pd.array(r.integers(9, size=n), "Int64"),
            "flag": r.random(n) < 0.5,
            "smoker": r.choice(["yes", "no"], n),
            "colour": r.choice(["red", "Red ", "green", "blue", "lost"], n),
            "grade": pd.Categorical(r.choice([10, 20, 30], n)),
            "mass": [f"{v:.1f} kg" for v in r.uniform(1, 9, n)],
            "lead": [f"{v:.2f}".replace(".", ",") for v in r.uniform(1, 9, n)],
            "stamp": days,
            "iso": days.strftime("%Y-%m-%d %H:%M:%S")[::-1],
            "day": days.strftime("%d/%m/%Y")[r.permutation(n)],
        }
    )
    X = X.mask((r.random(X.shape) < 0.08) & (X.columns != "flag"))
    y = X["size"].fillna(0) + r.normal(size=n)
    model = SVRCV(search="heuristic", gaps=request.param).fit(X[:100], y[:100])
    X.loc[110, "colour"] = "mauve"
    assert len(model.model_.schema.used) == X.shape[1]
    return model, X


def among_many(model, X):
    return model.predict(pd.concat([X] * 3))[: len(X)]


def test_one_row_needs_no_column_reader_and_agrees_with_it(fitted, monkeypatch):
    model, X = fitted
    expected, model = among_many(model, X), pickle.loads(pickle.dumps(model))
    monkeypatch.delattr(inputs, "encode")
    for frame in (X, X[X.columns[::-1]].assign(extra="x"), X.astype(object)):
        each = [model.predict(frame.iloc[[i]])[0] for i in range(len(X))]
        np.testing.assert_allclose(each, expected, atol=1e-9)


def test_short_frames_dicts_and_polars_agree_too(fitted):
    model, X = fitted
    expected, polars = among_many(model, X), pl.from_pandas(X.astype({"grade": "Int64"}))
    for i in range(0, 120, 6):
        np.testing.assert_allclose(model.predict(X[i : i + 6]), expected[i : i + 6], atol=1e-9)
        assert model.predict(polars[i]) == pytest.approx(expected[i])
        assert model.predict(X.iloc[i].to_dict()) == pytest.approx(expected[i])


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("size", np.inf, "is infinity"),
        ("size", "large", "cannot be read as a number"),
        ("mass", "3 lb", "is not a number in kg"),
        ("iso", "2021-02-30", "cannot be read as a date"),
        ("stamp", pd.Timestamp("2021-01-01", tz="Asia/Tokyo"), "has a time zone"),
    ],
)
def test_a_bad_cell_is_named_as_in_a_long_frame(fitted, column, cell, message):
    model, X = fitted
    with pytest.raises(InputError, match=f"column '{column}'.* {message}"):
        model.predict(X[:1].assign(**{column: cell}))


@pytest.mark.parametrize("kind", [bool, int])
@pytest.mark.parametrize("rows", [2, 600])
def test_booleans_find_their_level_whichever_way_it_was_written(kind, rows):
    flag, x = np.arange(600) % 2 == 0, np.random.default_rng(0).normal(size=600)
    X = pd.DataFrame({"flag": flag, "x": x})
    model = SVRCV(kernel="linear").fit(
        X.assign(flag=pd.Categorical(flag.astype(kind))), 10 * flag + x
    )
    np.testing.assert_allclose(model.predict(X[:rows]), (10 * flag + x)[:rows], atol=0.5)
