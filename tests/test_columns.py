import numpy as np
import pandas as pd
import polars as pl
import pytest

from svrtune import SVRCV, InputError, plot
from svrtune.report.summary import as_json


def test_mixed_columns_are_learnt_from(mixed):
    X, y = mixed
    model = SVRCV().fit(X[:200], y[:200])
    assert model.score(X[200:], y[200:]) > 0.9
    facts = as_json(model.model_)
    assert facts["features"] == ["size", "colour", "flag", "day"]
    assert facts["left_out"] == {
        "row": "a row number",
        "code": "an id or a name",
        "plant": "constant",
        "remark": "free text",
    }
    assert model.feature_relevance_.shape == (8,)
    assert not model.feature_relevance_[4:].any()
    np.testing.assert_array_equal(model.predict(X[facts["features"]]), model.predict(X))
    assert plot.tube(model, X[:200], y[:200], "size").get_xlabel() == "size"


def test_pandas_polars_and_text_give_one_model(mixed):
    X, y = mixed
    expected = SVRCV().fit(X, y).predict(X)
    text = X.astype(object).where(X.notna(), "n/a").astype(str)
    text["colour"] = [f" {c.upper()}" if k % 2 else c for k, c in enumerate(text["colour"])]
    typed = X.astype({"size": "Float64", "colour": "category", "flag": "boolean"})
    for frame, target in [(pl.from_pandas(X), pl.Series(y)), (text, y.astype(str)), (typed, y)]:
        np.testing.assert_allclose(SVRCV().fit(frame, target).predict(frame), expected)


def test_rows_without_a_target_are_left_out_and_counted(mixed):
    X, y = mixed
    known = np.arange(len(y)) % 7 > 0
    gappy, dropped = (
        SVRCV().fit(X, y.where(known)),
        SVRCV(features=list(X)[:4]).fit(X[known], y[known]),
    )
    np.testing.assert_allclose(gappy.predict(X), dropped.predict(X))
    assert f"{(~known).sum()} without a target" in gappy.summary()


def test_a_gap_can_carry_meaning(data):
    X, y = data
    X[::4, 2], y[::4] = np.nan, y[::4] + 5
    assert SVRCV().fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.97


def test_unreadable_cells_are_named(mixed):
    X, y = mixed
    X["size"] = X["size"].astype(object)
    X.loc[[4, 9], "size"] = ["1.2.3", "lost"]
    with pytest.raises(InputError, match=r"'size': '1.2.3' in row 4, 'lost' in row 9"):
        SVRCV().fit(X, y)


def test_a_new_category_is_predicted_and_counted(cli, mixed):
    X, y = mixed
    X.assign(y=y).to_csv("t.csv", index=False)
    X[:3].assign(colour=["mauve", "RED", "teal"]).to_csv("new.csv", index=False)
    cli("fit", "t.csv", "-t", "y", "-o", "m.svr")
    cli("predict", "m.svr", "new.csv", "-o", "out.csv")
    assert "new category: 2 in colour" in cli.err
    assert pd.read_csv("out.csv")["prediction"].between(y.min(), y.max()).all()


def test_measurements_are_not_taken_for_ids():
    r = np.random.default_rng(0)
    X = pd.DataFrame(
        {"day": range(50), "refractive_index": r.random(50), "room number": r.integers(1, 9, 50)}
    )
    assert as_json(SVRCV().fit(X, r.random(50)).model_)["left_out"] == {}
    alone = SVRCV().fit(pd.DataFrame({"id": range(50)}), np.arange(50.0) ** 2)
    assert alone.predict(pd.DataFrame({"id": [10.5, 30.5]})) == pytest.approx(
        [110.25, 930.25], rel=0.02
    )


def test_giveaways_open_the_summary(mixed):
    X, y = mixed
    assert "away" not in SVRCV().fit(X, y).summary()
    part = (y * np.random.default_rng(0).random(len(y))).round(3)
    assert (
        SVRCV().fit(X.assign(a=part, b=y - part), y).summary().startswith("Warning: a and b give")
    )
    assert "log gives" in SVRCV().fit(X.assign(log=np.log(y - y.min() + 1)), y).summary()


def test_each_target_is_tuned_on_its_own_scale(data):
    X, y = data
    model = SVRCV().fit(X[:200], np.column_stack([y, 1000 * y])[:200])
    small, large = model.predict(X[200:]).T
    assert 1 - np.mean((small - y[200:]) ** 2) / y[200:].var() >= 0.9
    np.testing.assert_allclose(large, 1000 * small, rtol=1e-6)
    assert len(model.best_params_) == 2
