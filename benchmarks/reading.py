"""A million rows from a file to typed columns, beside pandas.read_csv."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import timed

from svrtune.table import values
from svrtune.table.files.reading import read_table
from svrtune.table.files.request import ReadOptions
from svrtune.table.kinds import kind_of


def typed(path):
    table = read_table(path, ReadOptions(expected=["y"]))
    table.parse()
    read = {
        "number": lambda j: values.numbers(table, j),
        "date": lambda j: values.days(table, j),
        "category": lambda j: table.column(j).spellings(),
    }
    return [read[kind_of(table, j)](j) for j in range(len(table.names))]


def main():
    r, n = np.random.default_rng(0), 10**6
    numbers = pd.DataFrame(r.normal(size=(n, 10)), columns=list("abcdefghiy"))
    mixed = numbers.round(4).assign(
        a=r.choice(["red", "green", "grün"], n),
        b=pd.Timestamp("2020-01-01") + pd.to_timedelta(r.integers(0, 2000, n), "D"),
        c=numbers["c"].round(2).where(r.random(n) > 0.02),
        d=r.integers(0, 999, n),
    )
    cases = {
        "numbers, 17 digits": (numbers, {}, {}),
        "numbers, 4 decimals": (numbers.round(4), {}, {}),
        "decimal commas": (numbers.round(4), {"sep": ";", "decimal": ","}, {}),
        "text, dates and gaps": (mixed, {}, {"parse_dates": ["b"]}),
    }
    print("| 1,000,000 × 10 | svrtune | pandas | time over pandas' |\n| --- | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for name, (frame, form, extra) in cases.items():
            frame.to_csv(path, index=False, **form)
            np.testing.assert_array_equal(typed(path)[-1], frame["y"])
            ours = min(timed(typed, path)[1] for _ in range(3))
            theirs = min(timed(pd.read_csv, path, **form, **extra)[1] for _ in range(3))
            print(f"| {name} | {ours:.2f} s | {theirs:.2f} s | {ours / theirs:.1f} |", flush=True)


if __name__ == "__main__":
    main()
