"""From a file and the options that name its columns to X, y and weights."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from svrtune._utils.arrays import Floats
from svrtune._utils.errors import InputError, listing
from svrtune.cli.options import Reading, Roles
from svrtune.cli.terminal import note
from svrtune.table import values
from svrtune.table.files.dialects import FIXED
from svrtune.table.files.reading import read_table
from svrtune.table.files.request import ReadOptions
from svrtune.table.schema import LIBSVM_TARGET
from svrtune.table.table import Conventions, Table


def read_options(given: Reading) -> ReadOptions:
    separator, decimal, date_format, gaps = (
        given.separator,
        given.decimal,
        given.date_format,
        given.gaps,
    )
    # pyarrow would take over Ctrl-C while it parses, and can then lose it.
    pa.enable_signal_handlers(False)
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(separator or "", separator)
    if separator not in (None, FIXED) and not re.fullmatch(r"[\t !#-~]", separator or ""):
        raise InputError(
            f"--separator takes one character, or tab, space or fixed; got {separator!r}"
        )
    if decimal not in (None, ".", ","):
        raise InputError(f"--decimal takes . or , and not {decimal!r}")
    if date_format is not None and "%" not in date_format:
        raise InputError(f"--date-format takes a format such as %d.%m.%y; got {date_format!r}")
    words = None if gaps is None else tuple(filter(None, map(str.strip, gaps.split(","))))
    conventions = Conventions(decimal, given.day_first, date_format, words)
    return ReadOptions(given.sheet, given.encoding, separator, given.skip_lines, conventions)


def places(table: Table, text: str | None) -> list[int]:
    """The columns in a comma-separated list, in which a name may have commas of its own."""
    parts, names = [] if text is None else text.split(","), []
    while parts:
        ends = [end for end in range(len(parts), 1, -1) if table.matching(",".join(parts[:end]))]
        end = ends[0] if ends else 1
        names.append(",".join(parts[:end]).strip())
        parts = parts[end:]
    return list(dict.fromkeys(table.find(filter(None, names))))


def run_of_columns(table: Table, text: str) -> list[str]:
    """The names in a list, or all from the first to the last of FIRST:LAST."""
    ends = text.split(":")
    if len(ends) != 2 or "," in text:
        return [table.names[j] for j in places(table, text)]
    first, last = table.find(map(str.strip, ends))
    return table.names[min(first, last) : max(first, last) + 1]


def remark_on(table: Table) -> None:
    for remark in table.account.remarks(table.source) if table.account else ():
        note(remark)


@dataclass(frozen=True)
class Training:
    whole: Table
    X: Table
    y: Table
    weight: Floats | None
    features: list[str] | None
    order: dict[str, Any]  # the `groups` and `time` for `fit`

    def test_table(self, file: Path, options: ReadOptions) -> tuple[Table, Table]:
        table = read_table(file, options.expecting(self.y.names if self.whole.named else ()))
        remark_on(table)
        return table, table.select(table.find(self.y.names))


def read_training(file: Path, roles: Roles, reading: Reading) -> Training:
    if roles.time is not None and roles.no_time:
        raise InputError("--time and --no-time contradict each other")
    target, options = roles.target, read_options(reading)
    expected = [] if target is None else [name.strip() for name in {target, *target.split(",")}]
    table = read_table(file, options.expecting(expected))
    remark_on(table)
    table = table.with_categories(places(table, roles.categorical))
    targets = places(
        table, LIBSVM_TARGET if target is None and table.matrix is not None else target
    )
    if not targets:
        raise InputError(
            f"name the column to predict with --target; {table.source} has "
            f"{listing(table.names, 20)}"
        )
    weights, wanted = places(table, roles.weight), places(table, roles.features)
    gone = {*targets, *weights, *places(table, roles.drop)}
    if clash := [table.names[j] for j in wanted if j in gone]:
        raise InputError(
            f"{listing(clash)} cannot be among --features and also a target, a weight or dropped"
        )
    if len(gone) == len(table.names):
        raise InputError(f"{table.source} has no column left to learn from")
    if len(weights) > 1:
        raise InputError("--weight takes one column")
    X = table.select([j for j in range(len(table.names)) if j not in gone])
    y = table.select(targets)
    if table.named:  # columns that are used are later found by name, so each needs its own
        X.find(X.names if roles.features is None else ())
    given = None
    if weights:
        given = values.numbers(table, weights[0])
        needed = ~np.all([np.isnan(values.numbers(table, j)) for j in targets], axis=0)
        if (bad := needed & ~(given >= 0)).any():
            raise table.error(weights[0], bad, "cannot be a weight, which is a number from 0 up")
        given = np.where(needed, given, 0)
    groups, time = (
        table.select(at) if (at := places(table, text)) else None
        for text in (roles.group, roles.time)
    )
    order = {"groups": groups, "time": False if roles.no_time else time}
    return Training(table, X, y, given, [table.names[j] for j in wanted] or None, order)
