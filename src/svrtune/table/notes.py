"""How a table was read, in words: all that was merged, dropped or taken for a gap."""

import shlex
from collections import defaultdict

from svrtune._utils.errors import Advice, listing
from svrtune.table.lines import LineCount
from svrtune.table.schema import (
    HOURS,
    HOURS_MINUTES,
    MINUTES_SECONDS,
    LeftOut,
    NumberFormat,
    Schema,
)

_CYCLES = {365.25: "yearly", 7.0: "weekly", 1.0: "daily"}
_MOST = 10  # of the things that one sentence lists


def naming(parameter: str, option: str, names: list[str]) -> Advice:
    """A setting to paste into a program or a shell, whatever the names hold."""
    return Advice(f"{parameter}={names!r}", f"{option} {shlex.quote(','.join(names))}")


def without(names: list[str]) -> Advice:
    return Advice(f"without {listing(names)}", f"with {naming('', '--drop', names).command_line}")


def _joined(items: list[str], between: str = "; ") -> str:
    more = [f"and {len(items) - _MOST:,} more"] if len(items) > _MOST else []
    return between.join(items[:_MOST] + more)


def line_count(lines: LineCount) -> str:
    passed = "; ".join(f"{count:,} {reason}" for reason, count in lines.passed_over.items())
    return (
        f"Of {lines.total:,} lines, {lines.data:,} were data, {lines.header:,} the header, and "
        f"{sum(lines.passed_over.values()):,} passed over{passed and f' ({passed})'}."
    )


def column_readings(schema: Schema) -> list[tuple[str, str]]:
    """How each column was read."""
    how = {int(place): "number" for place in schema.numbers}
    for k, format in schema.formats.items():
        how[schema.numbers[k]] += f" ({format.unit})" if format.unit else ""
        how[schema.numbers[k]] += ", with a decimal comma" if format.mark == "," else ""
    for k in schema.marked:
        how[schema.numbers[k]] += f"; gaps are marked and filled with {schema.fill[k]:.4g}"
    for category in schema.categories:
        levels = (level or "(gap)" for level in category.levels)
        how[category.place] = f"category: {listing(levels, 5)}"
    for calendar in schema.calendars:
        written = calendar.format
        facts = ["date", written.form, written.order]
        if written.century and written.order:
            facts.append(f"two-digit years from {written.century}")
        if written.zone not in (None, "UTC"):
            facts.append(f"zone {written.zone}")
        parts = ["a trend", *(f"a {_CYCLES[period]} cycle" for period in calendar.periods)]
        how[calendar.place] = f"{', '.join(filter(None, facts))}: {', '.join(parts)}"
    how.update({place: f"left out: {reason}" for place, reason in schema.left_out})
    return [(str(schema.names[place]), how[place]) for place in sorted(how)]


def _gaps(schema: Schema, formats: list[tuple[str, NumberFormat]], command_line: bool) -> list[str]:
    found, columns = [], defaultdict(list)
    for name, words in (
        *((name, format.taken_for_gaps) for name, format in formats),
        *((str(schema.names[j]), words) for j, words in schema.taken_for_gaps.items()),
    ):
        for word in words:
            columns[word].append(name)
    if places := [f"{word!r} in {listing(names)}" for word, names in columns.items()]:
        found.append(f"Taken for gaps: {_joined(places)}.")
        if not schema.gaps and any(format.codes for _, format in formats):
            advice = Advice(
                "gaps= names other codes, or none with []",
                "--gaps names other codes, or none with ''",
            )
            found[-1] += f" {advice.to(command_line)}."
    if len(schema.marked):
        marked = (schema.names[j] for j in schema.numbers[schema.marked])
        found.append(f"Gaps filled and marked in: {listing(marked)}.")
    return found


def column_notes(schema: Schema, targets: list[str], command_line: bool) -> list[str]:
    formats = [(str(schema.names[schema.numbers[k]]), f) for k, f in schema.formats.items()]
    formats += zip(targets, schema.target_formats, strict=False)
    found = [*schema.assumptions, *_gaps(schema, formats, command_line)]
    if limited := [name for name, format in formats if format.limits]:
        found.append(f"Cells such as <0.3 were read as their limit in: {listing(limited)}.")
    if clocks := [
        f"{name!r} ({f.unit})"
        for name, f in formats
        if f.unit in (HOURS, HOURS_MINUTES, MINUTES_SECONDS)
    ]:
        found.append(f"Read as a number of hours: {_joined(clocks)}.")
    if coded := [
        schema.names[category.place]
        for category in schema.categories
        if "".join(category.levels).isdecimal()
    ]:
        found.append(f"Numbers taken as labels, as their type says: {listing(coded)}.")
    if merged := [
        f"{listing(spellings)} in {schema.names[category.place]!r}"
        for category in schema.categories
        for spellings in category.merged
    ]:
        found.append(f"Merged as one label: {_joined(merged)}.")
    if counters := [str(schema.names[j]) for j in schema.counters]:
        found.append(
            f"Kept, though it counts up with the rows: {listing(counters)}. If it is only a row "
            f"number, fit again {without(counters).to(command_line)}"
        )
    if reasons := [
        f"{schema.names[j]} ({why})" for j, why in schema.left_out if why is not LeftOut.NOT_CHOSEN
    ]:
        option = "--features" if command_line else "features="
        found.append(f"Left out: {_joined(reasons, ', ')}. {option} overrides this.")
    return found
