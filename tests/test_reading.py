import csv
import gzip
import io
import json
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import dump_svmlight_file

from svrtune import InputError
from svrtune.table.files import limits
from svrtune.table.files.reading import read_table
from svrtune.table.files.request import ReadOptions
from svrtune.table.table import Conventions
from svrtune.table.values import days, numbers

SIZES = [1234.5, -0.25, 987654.75, 3.0, 18.125, 40.5]
DAYS = pd.to_datetime(
    ["2023-01-05", "2023-02-17", "2023-11-03", "2024-03-09", "2024-06-30", "2024-07-01"]
)


def read(tmp_path, content, name="table.csv", expected=("y",), **options):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path, ReadOptions(expected=expected, **options))


def column(tmp_path, *cells, **conventions):
    text = "x;y\n" + "".join(f"{cell};{k % 2}\n" for k, cell in enumerate(cells))
    return read(tmp_path, text, conventions=Conventions(**conventions))


@given(
    separator=st.sampled_from(",;\t| "),
    marks=st.sampled_from(
        [(".", ""), (",", ""), (".", ","), (",", "."), (",", "\u00a0"), (".", "'")]
    ),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    dates=st.sampled_from(
        ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%Y%m%d"]
    ),
    gap=st.sampled_from(["NA", "n/a", "?", "-", "NULL", "#N/A"]),
    extras=st.sets(
        st.sampled_from(["title", "units", "total", "blank", "margin", "gzip", "quotes"])
    ),
)
def test_however_it_was_saved(tmp_path, separator, marks, encoding, ending, dates, gap, extras):
    def written(value):
        return f"{value:,}".translate({ord("."): marks[0], ord(","): marks[1]})

    towns = ["Zürich", "Besançon", "São Paulo"] * 2
    rows = [
        [t, d.strftime(dates), written(s), written(k + 0.5)]
        for k, (t, d, s) in enumerate(zip(towns, DAYS, SIZES, strict=True))
    ]
    rows[3][2] = gap
    head = [["town", "day", "size", "Y"]] + [["-", "-", "m²", "kg"]] * ("units" in extras)
    rows = head + rows + [["Total", "-", written(sum(SIZES) - 3), "18"]] * ("total" in extras)
    if "margin" in extras and separator != " ":
        rows = [["", *row, ""] for row in rows]
    rows = (
        [["Field survey"], []] * ("title" in extras)
        + rows[:4]
        + [[]] * ("blank" in extras)
        + rows[4:]
    )
    text, quoting = io.StringIO(), csv.QUOTE_ALL if "quotes" in extras else csv.QUOTE_MINIMAL
    csv.writer(text, delimiter=separator, lineterminator=ending, quoting=quoting).writerows(rows)
    content = text.getvalue().encode(encoding)
    table = read(tmp_path, gzip.compress(content) if "gzip" in extras else content)
    assert table.names == ["town", "day", "size", "Y"]
    assert table.column(0).text.to_pylist() == towns
    np.testing.assert_array_equal(days(table, 1), (DAYS - pd.Timestamp(0)).days)
    np.testing.assert_array_equal(numbers(table, 2), np.where(np.arange(6) == 3, np.nan, SIZES))
    np.testing.assert_array_equal(numbers(table, 3), np.arange(6) + 0.5)


@given(st.one_of(st.binary(max_size=60), st.text('ay1.,;"\n\t :-#', max_size=60).map(str.encode)))
def test_any_bytes_give_a_table_or_a_message(tmp_path, content):
    try:
        table = read(tmp_path, content)
    except InputError as error:
        assert "table.csv" in str(error)
    else:
        assert {len(table.column(j).cells) for j in range(len(table.names))} == {len(table)}


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$1,200.50", "($3.00)", "−2"], [1200.5, -3, -2]),
        (["12%", "7,5 %"], [0.12, 0.075]),
        (["12 kg", "7.5 kg"], [12, 7.5]),
        (["1.5", "2,5", "1e3", "３"], [1.5, 2.5, 1000, 3]),
        (["950", "1,234"], [950, 1234]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["Yes", " no", "TRUE"], [1, 0, 1]),
        (["6:30", "12:00:36"], [6.5, 12.01]),
    ],
)
def test_numbers_as_typed(tmp_path, cells, values):
    np.testing.assert_allclose(numbers(column(tmp_path, *cells), 0), values)


def test_ambiguity_is_never_guessed(tmp_path):
    text = "x;y\n27,3;25.461\n28;28.972\n"
    with pytest.raises(InputError, match=r"'y': '25.461' in row 2.*decimal="):
        numbers(read(tmp_path, text), 1)
    for mark, first in ((",", 25461), (".", 25.461)):
        table = read(tmp_path, text, conventions=Conventions(decimal=mark))
        assert (numbers(table, 0)[0], numbers(table, 1)[0]) == (27.3, first)
    with pytest.raises(InputError, match="decimal="):
        numbers(column(tmp_path, "950", "1.234"), 0)
    with pytest.raises(InputError, match="day_first="):
        days(column(tmp_path, "01/02/1970", "03/04/1970"), 0)
    assert days(column(tmp_path, "01/02/1970", day_first=True), 0) == [31]
    assert days(column(tmp_path, "01/02/1970", day_first=False), 0) == [1]


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ('1 2.5\t"a b"\n3   4.5\t"c"\n', ["1", "2", "3"], 2),
        ("900,902,y\n1,2,3\n4,5,6\n", ["900", "902", "y"], 2),
        ("# x,y\n1,2\n3,4\n", ["x", "y"], 2),
        ("sep=;\nx;y\n1;2\n", ["x", "y"], 1),
        ('x y\n"1" 5 6\n"2" 7 8\n', ["Unnamed: 1", "x", "y"], 2),
        ("Run 5, June, 2020\nx,z,y\n1,2,3\n4,5,6\nSource: the lab\n", ["x", "z", "y"], 2),
        ("x,y\n1,2\n3,4\n5,6\n7,8\n16,20\n", ["x", "y"], 4),
        ("g,x,z,y\na,1,2,3\nb,4,5,6\nb,7,8,9\na,,,\n", ["g", "x", "z", "y"], 4),
        ("y\n" + "".join(f"{2**k}\n" for k in range(12)), ["y"], 12),
        ("x,y\n1,2\nx,y\n3,4\n", ["x", "y"], 2),
        ("x,y\n1,2\n2,4\n3,6\n", ["x", "y"], 3),
    ],
)
def test_the_table_is_found(tmp_path, text, names, rows):
    table = read(tmp_path, text)
    assert (table.names, len(table)) == (names, rows)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("x,y\n1,2\n3,4,5\n6,7\n", "row 3 has more"),
        ("x z y\n1 2 3\n4 5\n6 7 8\n", "row 3 has fewer"),
        ("x,y\n", "no rows"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not a table"),
        (gzip.compress(b"x,y\n" + b"1,2\n" * 99)[:-9], "damaged gzip"),
        (b"PK\x03\x04 not really", "workbook"),
        (b"PAR1\x15 not really", "Parquet"),
        ("1 2000000000:1\n", "limit"),
    ],
)
def test_bad_files_name_their_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, content)


def test_a_gzip_bomb_is_refused_before_it_is_unpacked(tmp_path, monkeypatch):
    monkeypatch.setitem(limits.MOST, "bytes", 2**25)
    bomb = gzip.compress(b"1,2\n" * 2**24)
    tracemalloc.start()
    with pytest.raises(InputError, match="limit"):
        read(tmp_path, bomb)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**23


def test_every_format_gives_the_same_model(cli, monkeypatch):
    cli("example", "--rows", 60)
    frame = pd.read_csv("example.csv")
    frame.to_parquet("t.parquet")
    frame.to_csv("bare.dat", sep="\t", header=False, index=False)
    dump_svmlight_file(frame.iloc[:, :4], frame["yield"], "t.svm", zero_based=False)
    with pd.ExcelWriter("t.xlsx") as book:
        pd.DataFrame({"about": ["made up"]}).to_excel(book, sheet_name="Notes")
        frame.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
    monkeypatch.setattr(
        sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("example.csv").read_bytes()))
    )
    results = []
    for file, *target in [
        ("example.csv", "yield"),
        ("t.parquet", "Yield"),
        ("t.xlsx", "yield"),
        ("-", "yield"),
        ("bare.dat", "5"),
        ("t.svm",),
    ]:
        cli("fit", file, *[f"--target={name}" for name in target], "-o", "m.svr")
        sys.stdin.seek(0)
        results.append(pd.read_csv(io.StringIO(cli("predict", "m.svr", file)))["prediction"])
        np.testing.assert_allclose(results[-1], results[0], rtol=1e-9)
    assert "'Notes', 'Data'" in cli("fit", "t.xlsx", "-t", "yield", "--sheet", "Other", fails=True)


def test_predict_uses_the_conventions_of_the_fit(cli):
    dates = pd.date_range("2023-01-01", periods=80, freq="5D")
    rows = [
        f"{day:%d/%m/%Y};{900 + 37 * k % 500},5;{k + 37 * k % 500 / 10:.0f}"
        for k, day in enumerate(dates)
    ]
    Path("t.csv").write_text("\n".join(["day;size;y", *rows]))
    cli("fit", "t.csv", "-t", "y", "-o", "m.svr")
    Path("short.csv").write_text("day;size\n02/11/2023;1.234\n")
    Path("clear.csv").write_text("day,size\n2023-11-02,1234\n")
    short, clear = (
        cli("predict", "m.svr", f).splitlines()[1].split(",") for f in ("short.csv", "clear.csv")
    )
    assert short == ["02/11/2023", "1.234", *clear[2:]]


def test_a_file_in_another_convention_is_not_read_by_the_old_one(cli):
    Path("t.csv").write_text(
        "a,b,y\n" + "".join(f"{k}.5,{900 + 37 * k}.5,{k % 7}\n" for k in range(30))
    )
    Path("new.csv").write_text("a;b\n2,5;1.234\n")
    cli("fit", "t.csv", "-t", "y", "-o", "m.svr", "--no-assess")
    assert "--decimal" in cli("predict", "m.svr", "new.csv", fails=True)


def test_written_cells_are_kept_and_never_become_formulas(cli):
    cli("example", "--rows", 40)
    cli("fit", "example.csv", "-t", "yield", "-o", "m.svr")
    notes = ["=1+1", "@SUM(A1)", "-2+3", "-5", "007", 'a, "b"', "é", "-", "1.50"]
    pd.read_csv("example.csv")[:9].assign(**{"=note": notes}).to_csv("new.csv", index=False)
    for name in ("out.csv", "out.xlsx", "out.parquet"):
        cli("predict", "m.svr", "new.csv", "-o", name)
    written = pd.read_csv("out.csv", dtype=str)
    assert list(written["'=note"]) == ["'" + note for note in notes[:3]] + notes[3:]
    cells = [row[5] for row in openpyxl.load_workbook("out.xlsx").active.iter_rows()]
    assert [cell.value for cell in cells] == ["=note", *notes]
    assert "f" not in {cell.data_type for cell in cells}
    assert list(pd.read_parquet("out.parquet")["=note"]) == notes
    assert "format" in cli("predict", "m.svr", "new.csv", "-o", "out.doc", fails=True)


def test_options_that_name_columns(cli):
    cli("example", "--rows", 60)
    frame = pd.read_csv("example.csv").rename(columns={"ph": "ph, start"})
    frame.assign(id=range(60), w=[0] * 10 + [2] * 50).to_csv("t.csv", index=False)
    facts = json.loads(
        cli(
            "fit",
            "t.csv",
            "-t",
            "yield,stirring",
            "--drop",
            "ph, start,minutes",
            "--weight",
            "w",
            "--json",
            "-o",
            "m.svr",
        )
    )
    assert (facts["rows"], facts["features"], facts["left_out"]) == (
        50,
        ["temperature"],
        {"id": "a row number"},
    )
    assert "upper_yield,prediction_stirring" in cli("predict", "m.svr", "t.csv").splitlines()[
        0
    ].replace('"', "")
    assert "numba" in cli("show", "m.svr")
    facts = json.loads(cli("fit", "t.csv", "-t", "yield", "--features", "id,minutes", "--json"))
    assert facts["features"] == ["minutes", "id"]
