"""The way from a row to the solver's space, as C functions that each give one column of a stage.

A stage asks the one before it for the columns that it needs. So no stage has to be held, and the
stack stays small however wide the rows are. Those that are dear to work out are kept if they fit.
"""

import math
import re
from dataclasses import dataclass

import numpy as np

from svrtune._utils.arrays import Floats, Ints
from svrtune.export.c.constants import Tables, block, number
from svrtune.export.portable import Portable
from svrtune.table.schema import Calendar, Category
from svrtune.transforms import steps

MOST_KEPT = 4096  # doubles on the stack


@dataclass(frozen=True)
class Stage:
    """The C function `double name(const svrtune_row *r, long i)`, whose value is column i."""

    name: str
    width: int
    body: str
    dear: bool = False

    def at(self, column: str = "i") -> str:
        return f"{self.name}(r, {column})"


def _numbers(model: Portable, tables: Tables, which: Ints, marks: bool) -> tuple[int, str]:
    """Some of the schema's numbers with their gaps filled, or the marks of those gaps."""
    schema, tests = model.schema, ["isnan(v)"]
    if len(which) == 0:
        return 0, ""
    for code, places in schema.codes.items():
        if (has_code := np.isin(which, places)).any():
            where = "" if has_code.all() else f" && {tables.at(has_code)}"
            tests.append(f"(v == (double){number(code)}{where})")
    gap, value = ("1.0", "0.0") if marks else (tables.at(schema.fill[which]), "v")
    place = tables.at(np.searchsorted(model.inputs, schema.numbers[which]))
    body = f"const double v = r->x[{place}];\nreturn {' || '.join(tests)} ? {gap} : {value};"
    return len(which), body


def _one_hot(x: str, category: Category) -> tuple[int, str]:
    return len(category.levels), f"return isnan({x}) ? i == {category.level('')} : {x} == i;"


def _calendar(x: str, calendar: Calendar) -> tuple[int, str]:
    shifts = "", f" + {number(math.pi / 2)}"
    waves = [f"sin(days * {number(2 * math.pi / p)}{s})" for p in calendar.periods for s in shifts]
    *firsts, last = ["days", *waves, f"isnan({x}) != 0"][: calendar.width]
    lines = [f"const double days = isnan({x}) ? {number(calendar.fill)} : {x};"]
    lines += [f"if (i == {k}) return {column};" for k, column in enumerate(firsts)]
    return calendar.width, "\n".join([*lines, f"return {last};"])


def encoded(model: Portable, tables: Tables) -> Stage:
    """The schema's matrix. Its last columns mark limits, and a number is never a limit."""
    schema, x = model.schema, {place: f"r->x[{k}]" for k, place in enumerate(model.inputs)}
    spans = [
        _numbers(model, tables, np.arange(len(schema.numbers)), marks=False),
        _numbers(model, tables, schema.marked, marks=True),
        *(_one_hot(x[c.place], c) for c in schema.categories),
        *(_calendar(x[c.place], c) for c in schema.calendars),
    ]
    first, lines = 0, []
    for width, body in spans:
        if width:
            offset = f"i -= {first};\n" if first else ""
            lines.append(block(f"if (i < {first + width})", offset + body))
        first += width
    return Stage("encoded", len(schema.sources), "\n".join([*lines, "return 0.0;"]))


class Stages:
    """Those of one term, in the order in which they are worked out."""

    def __init__(self, term: str, tables: Tables) -> None:
        self._term, self._tables = term, tables
        self.found: list[Stage] = []

    def _add(self, name: str, width: int, body: str, dear: bool = False) -> Stage:
        if not re.search(r"\bi\b", body):  # all its columns are alike, and a compiler would warn
            body = f"(void)i;\n{body}"
        self.found.append(Stage(f"{self._term}_{name}{len(self.found)}", width, body, dear))
        return self.found[-1]

    def _sum(self, name: str, width: int, loop: str, result: str = "sum") -> Stage:
        return self._add(name, width, f"double sum = 0.0;\n{loop}\nreturn {result};", dear=True)

    def _chosen(self, x: Stage, columns: Ints) -> Stage:
        return self._add("chosen", len(columns), f"return {x.at(self._tables.at(columns))};")

    def _mixed(self, x: Stage, matrix: Floats) -> Stage:
        loop = self._tables.rows(matrix.T).loop(x.name, "sum += v * z;")
        return self._sum("mixed", matrix.shape[1], loop)

    def _normalised(self, x: Stage) -> Stage:
        each, share = f"for (i = 0; i < {x.width}; i++)", f"sum / {x.width}"
        mean = self._sum("mean", 1, f"{each} sum += {x.at()};", share)
        centred = f"({x.at()} - {mean.at('0')})"
        root = f"sqrt({share}) + {number(steps.LEAST_DEVIATION)}"
        deviation = self._sum("deviation", 1, f"{each} sum += {centred} * {centred};", root)
        return self._add("normalised", x.width, f"return {centred} / {deviation.at('0')};")

    def _stepped(self, x: Stage, step: steps.Step) -> Stage:
        at = self._tables.at
        match step:
            case steps.NormaliseRows():
                return self._normalised(x)
            case steps.SlidingFilter(taps):
                each = f"for (long k = 0; k < {len(taps)}; k++)"
                loop = f"{each} sum += {at(taps, 'k')} * {x.at('i + k')};"
                return self._sum("filtered", x.width - len(taps) + 1, loop)
            case steps.ScaleColumns(centre, factor, bend, knee):
                z = f"({x.at()} - {at(centre)}) * {at(factor)}"
                if bend is not None and knee is not None:
                    z += f" + {at(bend)} * asinh({x.at()} / {at(np.where(bend, knee, 1))})"
                return self._add("scaled", x.width, f"return {z};")
            case steps.MixColumns(matrix):
                return self._mixed(x, matrix)
            case steps.WarpColumns(ramps, rises):
                low, high, column = at(ramps.low), at(ramps.high), x.at(at(ramps.column))
                body = (
                    f"const double z = ({column} - {at(ramps.start)}) * {at(1 / ramps.width)};\n"
                    f"return z < {low} ? {low} : z > {high} ? {high} : z;"
                )
                return self._mixed(self._add("ramps", len(rises), body), rises)
            case steps.OnSome(columns, transform):
                own = self._transformed(self._chosen(x, columns), transform)
                rest = self._chosen(x, np.delete(np.arange(x.width), columns))
                body = f"return i < {own.width} ? {own.at()} : {rest.at(f'i - {own.width}')};"
                return self._add("joined", own.width + rest.width, body)

    def _transformed(self, x: Stage, transform: steps.FeatureTransform) -> Stage:
        for step in transform.steps:
            x = self._stepped(x, step)
        return x

    def point(
        self, x: Stage, transform: steps.FeatureTransform, centre: Floats | None, dear: bool
    ) -> Stage:
        """The row as the kernel takes it."""
        z = self._transformed(x, transform)
        shift = "" if centre is None else f" - {self._tables.at(centre)}"
        return self._add("point", z.width, f"return {z.at()}{shift};", dear)

    def kept(self) -> dict[str, range]:
        """Where stages lie on the stack. The narrowest come first, and so a mean is always kept."""
        places, used = {}, 0
        for stage in sorted(self.found, key=lambda stage: stage.width):
            if stage.dear and used + stage.width <= MOST_KEPT:
                places[stage.name] = range(used, used := used + stage.width)
        return places
