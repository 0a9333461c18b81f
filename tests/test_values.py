"""Cells keep their meaning: gap codes, labels, limits, clocks and dates."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from exported import onnx_session

import svrtune
from svrtune import SVR, SVRCV, InputError
from svrtune.report.summary import as_json
from svrtune.table import values
from svrtune.table.frames import as_table
from svrtune.table.kinds import kind_of
from svrtune.table.notes import column_readings
from svrtune.table.table import Conventions

R = np.random.default_rng(0)
X0, NOISE = R.normal(size=(2, 120))


def quick(**settings):
    return SVRCV(search="heuristic", **settings)


def table(cells, name="x", **conventions):
    return as_table(pd.DataFrame({name: cells}), Conventions(**conventions))


def reading(model, name):
    return dict(column_readings(model.model_.schema))[name]


@pytest.mark.parametrize("code", [-9999, -999, -99.9, -200, 9999, 999.9, 1e20, -3.4e38, -9998])
@pytest.mark.parametrize(
    "form", [np.array, pd.DataFrame, np.float32, lambda X: pd.DataFrame(X).astype(str)]
)
def test_a_code_is_a_gap(data, code, form):
    X, y = (each[:100].astype(np.float32).astype(float) for each in data)
    X[::5, 0], y[1::5], X[2, 1] = np.nan, np.nan, np.nan
    coded, target = form(np.nan_to_num(X, nan=code)), np.nan_to_num(y, nan=code)
    model, gappy = quick().fit(coded, target), quick().fit(X, y)
    np.testing.assert_allclose(model.predict(coded), gappy.predict(X))
    assert model.score(coded, target) == pytest.approx(gappy.score(X, y))
    assert "Taken for gaps: '" in model.summary() and "20 without a target" in model.summary()


@pytest.mark.parametrize(
    "column",
    [
        np.maximum(X0, 0),
        np.minimum(np.exp(7 + 2 * X0), 9999),
        np.minimum(np.round(60 + 30 * X0), 99),
        np.maximum(150 * X0, -200),
        R.choice([-200.0, 0, 200, 400, 600, 800, 1000], 120),
        R.choice([199.0, 249, 299, 349, 399, 999], 120),
        np.where(np.arange(120) < 2, -9, 14 + 5 * X0).round(),
        np.where(np.arange(120) == 3, -9999, X0),
    ],
)
def test_a_real_pile_up_stays(column):
    model = quick().fit(column[:, None], column)
    assert "gaps" not in model.summary() and as_json(model.model_)["rows_without_target"] == 0


def test_a_negative_code_among_large_prices():
    prices = np.where(np.arange(120) % 9 == 0, -999, np.exp(12 + X0))
    assert "Taken for gaps: '-999' in 'y'" in quick().fit(X0[:, None], prices).summary()


def test_gaps_are_named_or_denied(cli):
    frame = pd.DataFrame(
        {"a": X0.round(2), "b": NOISE.round(2), "y": (X0 + NOISE).round(2)}
    ).astype(object)
    frame.loc[:9, "a"], frame.loc[10:12, "b"], frame.loc[13:14, "y"] = -9999, "ERR", -77
    frame.to_csv("t.csv", index=False)
    assert "--gaps" in cli("fit", "t.csv", "-t", "y", fails=True)
    facts = json.loads(
        cli("fit", "t.csv", "-t", "y", "--gaps", "err,-77", "-o", "m.svr", "--json", "--no-assess")
    )
    assert facts["notes"][:2] == [
        "Taken for gaps: 'ERR' in 'b'; '-77' in 'y'.",
        "Gaps filled and marked in: 'b'.",
    ]
    out = pd.read_csv(io.StringIO(cli("predict", "m.svr", "t.csv")))
    model = SVRCV(gaps=["ERR", -77]).fit(frame[["a", "b"]], frame["y"])
    for each in (model, svrtune.load("m.svr")):
        np.testing.assert_allclose(each.predict(frame), out["prediction"])
    assert "'-9999' in 'a'" in quick(gaps="ERR").fit(frame[["a", "b"]], X0).summary()
    assert "gaps" not in quick(gaps=[]).fit(frame[["a"]], X0).summary()
    assert SVR().fit(frame[["a"]].astype(float), X0).support_vectors_.min() == -9999


def test_onnx_knows_the_codes_and_limits(cli):
    X = np.column_stack([np.where(np.arange(120) % 6, X0, -9999), NOISE])
    frame = pd.DataFrame({"a": X[:, 0], "b": np.where(NOISE < -1, "<-1", NOISE.astype(str))})
    (model := quick().fit(frame, X0)).save("m.svr")
    cli("export", "m.svr", "--onnx", "m.onnx")
    exported = onnx_session("m.onnx").run(None, {"X": X})[0]
    np.testing.assert_allclose(
        exported, model.predict(pd.DataFrame(X, columns=["a", "b"])), atol=1e-9
    )


@pytest.mark.parametrize("dtype", [object, "category"])
@pytest.mark.parametrize(
    "labels",
    [
        ["AA", "Aa", "aa"],
        ["AABBCC", "Aabbcc", "aabbcc"],
        ["*", "**", "***"],
        ["-", "+", "++"],
        ["F", "N"],
        ["N", "T", "F"],
        ["None", "Low", None],
        ["NA", "EU", None],
        ["Co", "CO", "Na", None],
        ["<18", "18-65", ">65"],
    ],
)
def test_labels_stay_apart(labels, dtype):
    level = np.arange(120) % len(labels)
    X = pd.DataFrame({"g": pd.Series(np.array(labels, object)[level], dtype=dtype), "x": NOISE})
    y = np.array([0, 9, 4, 14])[level] + 0.1 * X0
    assert quick().fit(X, y).score(X, y) > 0.99


def test_spellings_of_a_word_merge_unless_declared():
    X = pd.DataFrame({"sex": ["Male", "male ", "MALE", "Female"] * 30})
    model = quick().fit(X, X0)
    assert reading(model, "sex") == "category: 'Female', 'male'"
    assert "Merged as one label: 'MALE', 'Male', 'male ' in 'sex'." in model.summary()
    assert reading(quick().fit(X.astype("category"), X0), "sex").count(",") == 3


def test_a_label_is_known_in_another_spelling():
    X = pd.DataFrame({"g": pd.Categorical([1, 2, 10] * 40), "h": ["AA", "Aa"] * 60})
    model, new = (
        quick().fit(X, X0),
        pd.DataFrame({"g": ["1.0", " 2", "10"], "h": ["AA", "Aa", "AA"]}),
    )
    np.testing.assert_allclose(model.predict(new), model.predict(X[:3]))
    assert model.outside(new.assign(h="aa")).all()


def test_a_word_is_no_measurement():
    model = quick().fit(pd.DataFrame({"x": X0 + 5, "on": NOISE > 0}), X0)
    assert len(model.predict([{"x": "5", "on": "N"}])) == 1
    with pytest.raises(InputError, match="'N' in row 0 is not a number"):
        model.predict([{"x": "N", "on": True}])


def test_a_limit_is_its_number_with_a_mark():
    level = np.exp(X0).round(2)
    X = pd.DataFrame({"lead": np.where(level < 0.7, "<0.7", level.astype(str))})
    model = SVRCV().fit(X, np.where(level < 0.7, -5, level))
    assert model.predict([{"lead": "<0.7"}, {"lead": "0.7"}]) == pytest.approx([-5, 0.7], abs=0.2)
    assert "read as their limit in: 'lead'" in model.summary()


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["59:45", "1:01:10"], [3585, 3670]),
        (["21:30.5", "1:01:10"], [1290.5, 3670]),
        (["18.00.00", "09.30.00"], [64800, 34200]),
        (["6:30 PM", "12:15 am"], [66600, 900]),
        (["0 days 01:30:00", "2 days 00:00:01.5"], [5400, 172801.5]),
        (["1 day, 2:00:00", "0:00:30"], [93600, 30]),
    ],
)
def test_clocks_are_hours(cells, seconds):
    assert kind_of(table(cells), 0) == "number"
    np.testing.assert_allclose(values.numbers(table(cells), 0) * 3600, seconds)


def test_a_clock_is_read_as_the_fit_read_it():
    minutes = 50 + np.arange(120) % 20
    X = pd.DataFrame({"t": [f"{m}:00" if m < 60 else f"1:{m - 60:02}:00" for m in minutes]})
    assert SVRCV().fit(X, minutes).predict([{"t": "55:00"}]) == pytest.approx([55], abs=0.2)
    with pytest.raises(InputError, match="three parts"):
        quick().fit(X[minutes < 60], minutes[minutes < 60]).predict(X)


def test_durations_and_dates_have_one_unit():
    spans = pd.Series(pd.to_timedelta(np.round(1e5 + 2e4 * X0), unit="s"))
    hours, X = spans.dt.total_seconds() / 3600, NOISE[:, None]
    for y in (
        spans,
        spans.to_numpy("timedelta64[ns]"),
        spans.to_numpy("timedelta64[s]"),
        spans.astype(str),
    ):
        np.testing.assert_allclose(quick().fit(X, y).predict(X), quick().fit(X, hours).predict(X))
    model = quick().fit(spans.to_frame("t"), X0)
    np.testing.assert_allclose(
        model.predict(spans.astype(str).to_frame("t")), model.predict(spans.to_frame("t"))
    )
    days = (np.datetime64("2020-01-01") + R.permutation(120))[:, None]
    model = quick().fit(days, X0)
    np.testing.assert_allclose(model.predict(days.astype("datetime64[ns]")), model.predict(days))


@pytest.mark.parametrize(
    ("cell", "stamp"),
    [
        ("20141013T000000", "2014-10-13"),
        ("200501010030", "2005-01-01 00:30"),
        (200501010030.0, "2005-01-01 00:30"),
        ("3 Mär 2018", "2018-03-03"),
        ("mardi 1er févr. 2022", "2022-02-01"),
        ("3 de marzo de 2018", "2018-03-03"),
        ("2019年3月4日", "2019-03-04"),
        ("13/03/2004 18.00.00", "2004-03-13 18:00"),
        ("Monday, March 4th, 2019 6:05 PM", "2019-03-04 18:05"),
        ("04JAN2021:10:30:00", "2021-01-04 10:30"),
        ("2020-06-01 12:00 EDT", "2020-06-01 16:00"),
        ("Mar-18", "2018-03-01"),
        ("2020-06-01T12:00:00-03:30", "2020-06-01 15:30"),
    ],
)
def test_dates_as_they_are_written(cell, stamp):
    assert kind_of(table([cell]), 0) == "date"
    assert values.days(table([cell]), 0) == pytest.approx(
        pd.Timestamp(stamp).timestamp() / 86400, abs=1e-9
    )


@pytest.mark.parametrize(
    "cells",
    [
        ["Set-01", "Set-02"],
        ["Marble 2018", "Box 2019"],
        ["1.2.3", "4.15.16"],
        ["1971.5", "1980.2", "x", "y"],
    ],
)
def test_labels_that_are_no_dates(cells):
    assert kind_of(table(cells), 0) == "category"


def days_of(stamps):
    return (stamps - pd.Timestamp(0)) / pd.Timedelta(days=1)


def test_two_digit_years():
    born = pd.Timestamp("1945-01-01") + pd.to_timedelta(R.integers(19_000, size=120), "D")
    np.testing.assert_allclose(values.days(table(born.strftime("%d/%m/%y")), 0), days_of(born))
    model = quick().fit(pd.DataFrame({"born": born.strftime("%d/%m/%y")}), born.year)
    assert model.predict([{"born": "01/02/50"}]) == model.predict([{"born": "1950-02-01"}])
    logged = pd.date_range("2021-04-08", periods=120, freq="3h")
    X = pd.DataFrame({"at": logged.strftime("%y.%m.%d %H:%M:%S")})
    with pytest.raises(InputError, match=r"day first or year first.*date_format="):
        quick().fit(X, X0)
    for form in ("%y.%m.%d %H:%M:%S", "%y.%m.%d"):
        np.testing.assert_allclose(
            values.days(table(X["at"], date_format=form), 0), days_of(logged)
        )


def test_predict_keeps_to_the_dates_of_the_fit(cli):
    stamps = pd.date_range("2021-04-08", periods=120, freq="D")
    for form, options in (
        ("%d/%m/%Y", []),
        ("%Y week %W day %w", ["--date-format", "%Y week %W day %w"]),
    ):
        pd.DataFrame({"at": stamps.strftime(form), "y": np.arange(120)}).to_csv(
            "t.csv", index=False
        )
        cli("fit", "t.csv", "-t", "y", "-o", "m.svr", "--no-assess", *options)
        Path("new.csv").write_text(f"at\n{stamps[55]:{form}}\n")
        assert float(
            cli("predict", "m.svr", "new.csv").splitlines()[1].split(",")[1]
        ) == pytest.approx(55, abs=1)
    assert "--date-format must fit" in cli(
        "fit", "t.csv", "-t", "y", "--date-format", "%Y", "--features", "at", fails=True
    )
    model = quick().fit(pd.DataFrame({"at": stamps.strftime("%d/%m/%Y")}), X0)
    with pytest.raises(
        InputError, match=r"'06/25/2021' in row 1 cannot be read as a date, day first"
    ):
        model.predict(pd.DataFrame({"at": ["06/02/2021", "06/25/2021"]}))


@pytest.mark.parametrize("as_text", [False, True])
def test_a_time_without_a_zone_is_in_the_fitted_one(as_text):
    stamps = pd.Series(pd.date_range("2021-06-01", periods=120, freq="h", tz="America/New_York"))
    X, naive = (
        pd.DataFrame({"at": s.astype(str) if as_text else s})
        for s in (stamps, stamps.dt.tz_localize(None))
    )
    model = quick().fit(X, y := np.sin(stamps.dt.hour / 3.82))
    for other in (naive, pd.DataFrame({"at": stamps.dt.tz_convert("Asia/Tokyo")})):
        np.testing.assert_allclose(model.predict(other), model.predict(X), atol=1e-6)
    with pytest.raises(InputError, match="has a time zone"):
        quick().fit(naive, y).predict(X)


@pytest.mark.parametrize(
    ("step", "cycles"), [("MS", ["yearly"]), ("D", ["weekly"]), ("YS", []), ("31h", ["weekly"])]
)
def test_only_cycles_that_the_spacing_can_show(step, cycles):
    model = quick().fit(
        pd.DataFrame({"at": pd.date_range("1950-01-01", periods=120, freq=step)}), X0
    )
    assert [c for c in ("yearly", "weekly", "daily") if c in reading(model, "at")] == cycles


def test_day_numbers_under_the_name_day():
    stamps = pd.date_range("2023-01-01", periods=120)
    X = pd.DataFrame({"day": (stamps - pd.Timestamp("1899-12-30")).days})
    np.testing.assert_allclose(
        quick().fit(X, X0).predict(X), quick().fit(X.assign(day=stamps), X0).predict(X)
    )


def test_a_swept_setting_is_no_row_number():
    X = pd.DataFrame({"temperature": range(120), "b": NOISE, "no.": range(1, 121)})
    model = SVRCV().fit(X, y := np.sin(np.arange(120) / 20))
    assert model.score(X, y) > 0.99
    assert as_json(model.model_)["left_out"] == {"no.": "a row number"}


def test_columns_go_by_name_in_python(mixed):
    X, y = mixed
    model = quick().fit(X, y)
    rows = [
        dict(reversed(row.items())) if k % 2 else row for k, row in enumerate(X.to_dict("records"))
    ]
    for other in (X.iloc[:, ::-1].assign(more=1), rows, X.to_dict("list"), pa.table(X)):
        np.testing.assert_allclose(model.predict(other), model.predict(X))
    np.testing.assert_allclose(model.predict(rows[1]), model.predict(X[1:2]))
    for other in (rows, pa.table(X), X.to_numpy()[:, :4]):
        np.testing.assert_allclose(
            quick().fit(other, y).predict(other), model.predict(X), atol=1e-6
        )
    with pytest.raises(InputError, match="colour"):
        model.predict(X.drop(columns="colour"))


def test_names_of_several_levels_survive_a_file(data, tmp_path):
    X = pd.DataFrame(data[0], columns=pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)]))
    (model := quick().fit(X, data[1])).save(tmp_path / "m.svr")
    np.testing.assert_array_equal(
        svrtune.load(tmp_path / "m.svr").predict(X.iloc[:, ::-1]), model.predict(X)
    )


def test_a_target_in_another_order_is_warned_of(mixed):
    X, y = mixed
    with pytest.warns(UserWarning, match="y has the index of X in another order"):
        quick().fit(X, y[::-1])


def test_each_interface_is_told_its_own_terms(cli):
    frame = pd.DataFrame(
        {
            "day": pd.date_range("2020-01-01", periods=120),
            "id": range(120),
            "x": X0,
            "copy": NOISE,
            "y": NOISE,
        }
    )
    frame.loc[:5, "x"] = -9999
    frame.to_csv("t.csv", index=False)
    in_python, in_shell = (
        quick().fit(frame.iloc[:, :4], frame["y"]).summary(),
        cli("fit", "t.csv", "-t", "y", "--no-assess"),
    )
    assert "--" not in in_python
    for parameter, option in (
        ("time=False", "--no-time"),
        ("features=", "--features"),
        ("gaps=", "--gaps"),
    ):
        assert parameter in in_python and parameter not in in_shell and option in in_shell
    assert "--outer-cv must" in cli("fit", "t.csv", "-t", "y", "--outer-cv", 1, fails=True)
