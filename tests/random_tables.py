"""Random tables with awkward cells, and the check that each survives reading and `predict`."""

import csv
import io
from contextlib import redirect_stderr
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import xlsxwriter
from hypothesis import strategies as st

from svrtune import SVRCV, InputError
from svrtune.cli.predicting import Predictions
from svrtune.table import values
from svrtune.table.files import records, text
from svrtune.table.files.reading import read_table
from svrtune.table.files.request import ReadOptions
from svrtune.table.files.writing import write_table

AWKWARD = [
    '"',
    '""',
    '"Big" Al',
    '5"',
    "Total",
    "NA",
    "None",
    "#1",
    "# of",
    "1.10",
    "12E34",
    "007",
    "a,b",
    "a;b",
]
AWKWARD += [
    "x\n1,2,3",
    "x\r\ny",
    "a\tb",
    " pad ",
    "Zürich",
    "牛奶",
    "Source: me",
    "",
    "y",
    "AA",
    "aa",
    "<0.1",
    "'",
]
LABELS = st.one_of(st.sampled_from(AWKWARD), st.text('ab1 ,;"\n|#.', max_size=6))
MODEL = SVRCV(search="heuristic").fit(pd.DataFrame({"a": range(9), "b": [1.5, 0, 3] * 3}), range(9))


@st.composite
def tables(draw):
    """The names, and rows of text in which "" is a gap."""
    labels, random = (
        draw(st.lists(LABELS, min_size=1, max_size=5)),
        np.random.default_rng(draw(st.integers(0, 2**16))),
    )
    rows, gaps = (
        draw(st.integers(1, 12) | st.integers(13, 400)),
        draw(st.sampled_from([0, 0.05, 0.4])),
    )
    columns = {name: [f"{v:g}" for v in random.normal(0, 9, rows).round(2)] for name in "aby"}
    for name in ("note", "remark")[: draw(st.integers(0, 2))]:
        columns[name] = [labels[k] for k in random.integers(len(labels), size=rows)]
    names = draw(st.permutations(list(columns)))
    cells = np.array([columns[name] for name in names], object).T
    cells[random.random(cells.shape) < gaps] = ""
    return names, cells.tolist()


WRITERS = st.tuples(st.sampled_from(["csv", "quoted", "pandas", "excel"]), st.sampled_from(",;\t|"))
BLOCKS = st.integers(300, 3000)


def write(path, names, rows, writer, separator):
    if writer == "excel":
        with xlsxwriter.Workbook(path, {"strings_to_formulas": False}) as book:
            sheet = book.add_worksheet()
            for k, row in enumerate([names, *rows]):
                typed = [
                    float(c) if k and c and n in "aby" else c
                    for n, c in zip(names, row, strict=True)
                ]
                sheet.write_row(k, 0, typed)
    elif writer == "pandas":
        pd.DataFrame(rows, columns=names).to_csv(path, sep=separator, index=False)
    else:
        with open(path, "w", newline="", encoding="utf-8") as file:
            quoting = csv.QUOTE_ALL if writer == "quoted" else csv.QUOTE_MINIMAL
            csv.writer(file, delimiter=separator, quoting=quoting).writerows([names, *rows])


def check(folder, table, how, block):
    """Returns whether the file was read. If not, it was refused for a cause that it has."""
    (names, rows), path, out = table, Path(folder, "t"), Path(folder, "out.csv")
    write(path, names, rows, *how)
    while how[0] == "excel" and rows and not any(rows[-1]):
        rows = rows[:-1]  # a sheet ends at its last value
    y = np.array([float(row[names.index("y")] or "nan") for row in rows])
    with (
        patch.object(text, "BLOCK", block),
        patch.object(records, "LONGEST_CELL", 300),
        redirect_stderr(io.StringIO()),
    ):
        try:
            write_table(Predictions(MODEL.model_, 0.5, 1, None).added_to(path, ReadOptions()), out)
            read = read_table(path, ReadOptions(expected=["y"])) if np.isfinite(y).any() else None
        except InputError as error:
            assert "opens a quote" in str(error) or not rows, error
            return False
    with open(out, newline="", encoding="utf-8") as file:
        assert [row[: len(names)] for row in csv.reader(file)] == [names, *rows]
    if read is not None:
        found = values.numbers(read, names.index("y"))
        np.testing.assert_array_equal(found[np.isfinite(found)], y[np.isfinite(y)])
        for j, name in enumerate(names):
            if name not in "aby":
                cells = np.array(read.column(j).text.fill_null("").to_pylist(), object)[
                    np.isfinite(found)
                ]
                assert list(cells) == [
                    row[j] for row, known in zip(rows, np.isfinite(y), strict=True) if known
                ]
    return True
