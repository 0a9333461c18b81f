"""Numbers as people write them: decimal commas, thousands marks, currency, percent and units."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svrtune._utils.arrays import Bools, Floats, Ints
from svrtune.table.schema import HOURS_MINUTES, MINUTES_SECONDS, TWO_PARTS, YES_NO
from svrtune.table.text import (
    Cells,
    distinct,
    flags,
    floats,
    group,
    holds,
    matches,
    swapped,
    trimmed,
)

_CURRENCY = r"(?:R\$|US\$|[$€£¥₹])"
_EXPONENT = r"(?:[eEdD][-+]?\d+)?"
# Whole cells in each convention, once spaces and apostrophes between digits have gone.
_FORMS = {
    mark: rf"^[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other}]\d{{2,3}})*[{other}]\d{{3}})"
    rf"(?:[{mark}]\d*)?|[{mark}]\d+){_EXPONENT}$"
    for mark, other in (".,", ",.")
}
_EITHER_WAY = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_UNIT = r"^(?P<number>[-+]?[\d.,]*\d\.?(?:[eE][-+]?\d+)?)\s*(?P<unit>[%°\pL][^\d\s]{0,7}[23]?)?$"
_LIMIT = r"^[<>≤≥]=?\s*"
_YES, _NO = {"true", "yes", "1"}, {"false", "no", "0"}
# A letter is an answer only beside its own opposite. F and N may be anything.
_LETTERS = (({"y", "yes"}, {"n", "no"}), ({"t", "true"}, {"f", "false"}))
_CLOCK = (
    r"(?i)^(?:(?P<d>-?\d+) days?,? \+?)?(?P<h>\d{1,4}):(?P<m>[0-5]\d)"
    r"(?::(?P<s>[0-5]\d(?:[.,]\d+)?)|(?P<fraction>[.,]\d+))? ?(?P<half>[ap]m)?$"
)
_DOTTED_CLOCK = r"^([01]?\d|2[0-3])\.([0-5]\d)\.([0-5]\d)$"
_STOPWATCH_HOURS = 4  # times of day are seldom all earlier than this
# A cell that a spreadsheet takes for a number. Loose: it only has to tell numbers from words.
LOOKS_NUMERIC = (
    rf"\(?[-+−]?{_CURRENCY}?\s?[-+−]?(?:\d{{1,3}}(?:[\pZ'’]\d{{3}})+|[.,]?\d)[\d.,]*"
    rf"{_EXPONENT}\s?(?:%|{_CURRENCY})?\)?"
)


@dataclass(frozen=True)
class Numbers:
    """A column read as numbers, under either decimal mark. NaN is a gap or an unreadable cell."""

    readings: dict[str, Floats]  # by decimal mark; equal except in cells such as 1.234
    gaps: Bools
    marks: frozenset[str] = frozenset()  # decimal marks that some cell proves
    grouping: frozenset[str] = frozenset()  # thousands marks, likewise
    doubtful: int | None = None  # the first cell that reads two ways
    unit: str = ""  # that every cell carries
    limits: Floats | None = None  # -1 for a cell such as <0.3, 1 for >50, and otherwise 0
    two_parts: Bools | None = None  # of a clock: cells such as 6:30, read as hours and minutes

    @property
    def unreadable(self) -> Bools:
        return np.isnan(self.readings["."]) & ~self.gaps


def certain(values: Floats, marks: str = "") -> Numbers:
    return Numbers({".": values, ",": values}, np.isnan(values), frozenset(marks))


def _plain(cells: Cells) -> Numbers | None:
    """The common case at full speed: bare numbers, whose decimal mark the first cells prove."""
    head = cells[:200]
    mark = "," if flags(pc.match_substring(head, ",")).any() else "."
    marked = flags(pc.match_substring(head, mark))
    proven = (marked & ~matches(head, _EITHER_WAY)).any()
    if (mark == "," or not proven) and holds(cells, "."):
        return None
    if mark == "," and not proven:
        return None
    try:
        floats(pc.replace_substring(head, ",", "."))  # fails sooner than the whole column would
        values = floats(swapped(cells, ",", ".") if mark == "," else cells)
    except pa.ArrowInvalid:
        return None
    return certain(values, mark if proven else "")


def _bare(cells: Cells) -> tuple[Cells, str]:
    """Cells without their decoration, and the unit if they all have the same one."""
    cells = pc.utf8_normalize(cells, "NFKC")  # full-width digits, and every kind of space
    for pattern, replacement in (
        ("[−–]", "-"),
        (r"^\((.*\d.*)\)$", r"-\1"),
        (rf"[\s\pZ]*{_CURRENCY}[\s\pZ]*", ""),
        *[(r"(\d)[\pZ'’](\d{3})(\D|$)", r"\1\2\3")] * 3,
        (r"^([\d.,]+)-$", r"-\1"),
    ):
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    parts = pc.extract_regex(cells, _UNIT)
    units = pc.struct_field(parts, "unit").drop_null()
    counts = sorted(pc.value_counts(units).to_pylist(), key=lambda entry: -entry["counts"])
    unit = counts[0]["values"] if counts and 2 * counts[0]["counts"] > len(units) else ""
    if not unit:
        return cells, ""
    carries = pc.equal(pc.struct_field(parts, "unit"), unit)
    return pc.if_else(carries, pc.struct_field(parts, "number"), None), unit


def _reading(bare: Cells, mark: str) -> Floats:
    text = pc.if_else(matches(bare, _FORMS[mark]), bare, None)
    text = pc.replace_substring(text, "," if mark == "." else ".", "")
    return floats(pc.replace_substring_regex(pc.replace_substring(text, ",", "."), "[dD]", "e"))


def _answers(cells: Cells) -> Numbers | None:
    """A column of yes and no."""
    words = pc.utf8_lower(cells[:100]).to_pylist()
    for yes, no in ((_YES, _NO), *_LETTERS):
        if len(words) == len(cells) and set(words) <= {None, *yes, *no}:
            values = [np.nan if word is None else word in yes for word in words]
            return replace(certain(np.array(values, float)), unit=YES_NO)
    return None


def _clock(cells: Cells, gaps: Bools) -> Numbers | None:
    """A column of times of day or durations, in hours."""
    parts = pc.extract_regex(pc.replace_substring_regex(cells, _DOTTED_CLOCK, r"\1:\2:\3"), _CLOCK)
    if 2 * parts.null_count >= len(cells) + gaps.sum():
        return None
    days, minutes = group(parts, "d", "0"), group(parts, "m") + group(parts, "fraction", "0")
    hours, seconds = on_24_hours(group(parts, "h"), parts), group(parts, "s")
    short = np.isnan(seconds) & ~np.isnan(hours)
    long, past_a_day = hours[~np.isnan(seconds)] + 24 * days[~np.isnan(seconds)], hours[short] >= 24
    # A stopwatch leaves out an hour of zero, where a clock leaves out the seconds.
    if len(long) and long.min() > 0 and (past_a_day.any() or long.max() < _STOPWATCH_HOURS):
        unit = MINUTES_SECONDS
    else:
        unit = TWO_PARTS if past_a_day.any() and not len(long) else HOURS_MINUTES
    values = 24 * days + hours + minutes / 60 + np.nan_to_num(seconds) / 3600
    return Numbers(dict.fromkeys(".,", values), gaps, unit=unit, two_parts=short)


def on_24_hours(hours: Floats, parts: Cells) -> Floats:
    """`parts` has a group "half" that holds any am or pm."""
    half = pc.struct_field(parts, "half")
    return np.where(matches(half, "."), hours % 12 + 12 * matches(half, "^[pP]"), hours)


def read_numbers(text: Cells, spellings: Callable[[], tuple[Cells, Ints]] | None = None) -> Numbers:
    """`spellings` gives `distinct(text)`, for a caller that keeps it."""
    head = trimmed(text[:200])
    if _plain(head) is not None and head.null_count < len(head):
        empty = pc.equal(text, "")
        cells = pc.if_else(empty, None, text) if pc.any(empty).as_py() else text
        if (numbers := _plain(cells) or _plain(trimmed(text))) is not None:
            return numbers
    cells, index = spellings() if spellings else distinct(text)
    numbers = _of_spellings(trimmed(cells))
    point = numbers.readings["."][index]
    alike = numbers.doubtful is None
    return replace(
        numbers,
        readings={".": point, ",": point if alike else numbers.readings[","][index]},
        gaps=numbers.gaps[index],
        doubtful=None if alike else int(np.argmax(index == numbers.doubtful)),
        limits=None if numbers.limits is None else numbers.limits[index],
        two_parts=None if numbers.two_parts is None else numbers.two_parts[index],
    )


def _of_spellings(cells: Cells) -> Numbers:
    gaps = flags(pc.is_null(cells))
    if (numbers := _plain(cells) or _answers(cells)) is not None:
        return numbers
    if not matches(cells[:500], r"^[^\pL]*\pN|^(R|US)\$").any():
        return Numbers(dict.fromkeys(".,", np.full(len(cells), np.nan)), gaps)
    if (limited := matches(cells, _LIMIT + r"[^<>≤≥\s=]")).any():
        numbers = _of_spellings(pc.replace_substring_regex(cells, r"^[<>≤≥=\s]+", ""))
        return replace(numbers, limits=np.where(matches(cells, "^[<≤]"), -1.0, 1.0) * limited)
    if (numbers := _clock(cells, gaps)) is not None:
        return numbers
    bare, unit = _bare(cells)
    point, comma = (_reading(bare, mark) / (100 if unit == "%" else 1) for mark in ".,")
    only = {".": np.isnan(comma) & ~np.isnan(point), ",": np.isnan(point) & ~np.isnan(comma)}
    marks = {mark for mark in only if only[mark].any()}
    grouping = {
        other for mark, other in (".,", ",.") if (only[mark] & matches(bare, f"[{other}]")).any()
    }
    two_ways = (point < comma) | (point > comma)
    if not marks and two_ways.any() and (np.abs(point[point == comma]) >= 100).any():
        # 950 beside 1.234: the mark must be grouping thousands, unless the rest of the file
        # objects.
        grouping = {"." if matches(bare.filter(two_ways), r"\.").any() else ","}
    readings = {".": np.where(only[","], comma, point), ",": np.where(only["."], point, comma)}
    first = int(two_ways.argmax()) if two_ways.any() else None
    return Numbers(readings, gaps, frozenset(marks), frozenset(grouping), first, unit)
