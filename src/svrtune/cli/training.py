"""From a file and the options that name its columns to X, y and weights."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from svrtune.arrays import Floats
from svrtune.cli.terminal import note
from svrtune.errors import InputError, listing
from svrtune.io.formats import LIBSVM_TARGET
from svrtune.io.reading import ReadOptions, read_table
from svrtune.table.table import Conventions, Table


def read_options(
    sheet: str | None,
    encoding: str | None,
    separator: str | None,
    decimal: str | None,
    day_first: bool | None,
) -> ReadOptions:
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(separator or "", separator)
    if separator is not None and (
        len(separator) != 1 or separator in '"\r\n' or not separator.isascii()
    ):
        raise InputError(f"--separator takes one character, or tab or space; got {separator!r}")
    if decimal not in (None, ".", ","):
        raise InputError(f"--decimal takes . or , and not {decimal!r}")
    return ReadOptions(sheet, encoding, separator, Conventions(decimal, day_first))


def places(table: Table, text: str | None) -> list[int]:
    """The columns in a comma-separated list, in which a name may have commas of its own."""
    parts, names = [] if text is None else text.split(","), []
    while parts:
        ends = [end for end in range(len(parts), 1, -1) if table.matching(",".join(parts[:end]))]
        end = ends[0] if ends else 1
        names.append(",".join(parts[:end]).strip())
        parts = parts[end:]
    return list(dict.fromkeys(table.find(filter(None, names))))


def remark_on(table: Table) -> None:
    if table.notes:
        note(f"Passed over in {table.source}: {'; '.join(table.notes)}.")


@dataclass(frozen=True)
class Training:
    whole: Table
    X: Table
    y: Table
    weight: Floats | None
    features: list[str] | None

    def order(self, group: str | None, time: str | None, no_time: bool) -> dict[str, Any]:
        """The `groups` and `time` for `fit`. Their columns may also be features, or dropped."""
        if time is not None and no_time:
            raise InputError("--time and --no-time contradict each other")
        groups, times = (
            self.whole.select(found) if (found := places(self.whole, text)) else None
            for text in (group, time)
        )
        return {"groups": groups, "time": False if no_time else times}

    def test_table(self, file: Path, options: ReadOptions) -> tuple[Table, Table]:
        table = read_table(file, options.expecting(self.y.names if self.whole.named else ()))
        remark_on(table)
        return table, table.select(table.find(self.y.names))


def read_training(
    file: Path,
    options: ReadOptions,
    target: str | None,
    drop: str | None,
    features: str | None,
    categorical: str | None,
    weight: str | None,
) -> Training:
    expected = [] if target is None else [name.strip() for name in {target, *target.split(",")}]
    table = read_table(file, options.expecting(expected))
    remark_on(table)
    table = table.with_categories(places(table, categorical))
    targets = places(
        table, LIBSVM_TARGET if target is None and table.matrix is not None else target
    )
    if not targets:
        raise InputError(
            f"name the column to predict with --target; {table.source} has "
            f"{listing(table.names, 20)}"
        )
    weights, wanted = places(table, weight), places(table, features)
    gone = {*targets, *weights, *places(table, drop)}
    if clash := [table.names[j] for j in wanted if j in gone]:
        raise InputError(
            f"{listing(clash)} cannot be among --features and also a target, a weight or dropped"
        )
    if len(gone) == len(table.names):
        raise InputError(f"{table.source} has no column left to learn from")
    if len(weights) > 1:
        raise InputError("--weight takes one column")
    X, y = (
        table.select([j for j in range(len(table.names)) if j not in gone]),
        table.select(targets),
    )
    if table.named:  # columns that are used are later found by name, so each needs its own
        X.find(X.names if features is None else ())
    values = None
    if weights:
        values = table.numbers(weights[0])
        needed = ~np.all([np.isnan(table.numbers(j)) for j in targets], axis=0)
        if (bad := needed & ~(values >= 0)).any():
            raise table.error(weights[0], bad, "cannot be a weight, which is a number from 0 up")
        values = np.where(needed, values, 0)
    return Training(table, X, y, values, [table.names[j] for j in wanted] or None)
