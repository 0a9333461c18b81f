"""Numbers as people write them: decimal commas, thousands marks, currency, percent and units."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svrtune.arrays import Bools, Floats, Ints
from svrtune.table.text import Cells, distinct, flags, floats, matches, trimmed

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
_TRUTH = {"true": 1, "yes": 1, "y": 1, "t": 1, "1": 1, "false": 0, "no": 0, "n": 0, "f": 0, "0": 0}
# A cell that a spreadsheet takes for a number. Loose: it only has to tell numbers from words.
LOOKS_NUMERIC = re.compile(
    rf"\(?[-+−]?{_CURRENCY}?\s?[-+−]?(?:\d{{1,3}}(?:[ '’\u00a0\u202f]\d{{3}})+|[.,]?\d)[\d.,]*"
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
    if (mark == "," or not proven) and pc.any(pc.match_substring(cells, ".")).as_py():
        return None
    if mark == "," and not proven:
        return None
    try:
        floats(pc.replace_substring(head, ",", "."))  # fails sooner than the whole column would
        values = floats(pc.replace_substring(cells, ",", ".") if mark == "," else cells)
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


def _special(cells: Cells, gaps: Bools) -> Numbers | None:
    """Columns of yes and no, and of clock times, which are read as hours."""
    place = pc.index_in(pc.utf8_lower(cells), pa.array(list(_TRUTH), cells.type))
    if place.null_count == cells.null_count:
        return certain(floats(pa.array(list(_TRUTH.values())).take(place)))
    clock = pc.extract_regex(cells, r"^(?P<h>\d{1,3}):(?P<m>[0-5]\d):?(?P<s>[0-5]\d(?:\.\d+)?)?$")
    if 2 * clock.null_count < len(cells) + gaps.sum():
        h, m, s = (floats(pc.utf8_lpad(pc.struct_field(clock, k), 1, "0")) for k in "hms")
        return Numbers(dict.fromkeys(".,", h + m / 60 + s / 3600), gaps)
    return None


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
    if numbers.doubtful is None:
        return replace(numbers, readings=dict.fromkeys(".,", point), gaps=numbers.gaps[index])
    readings = {".": point, ",": numbers.readings[","][index]}
    doubtful = int(np.argmax(index == numbers.doubtful))
    return replace(numbers, readings=readings, gaps=numbers.gaps[index], doubtful=doubtful)


def _of_spellings(cells: Cells) -> Numbers:
    gaps = flags(pc.is_null(cells))
    if (numbers := _plain(cells)) is not None:
        return numbers
    if not matches(cells[:500], r"^[^\pL]*\pN|^(R|US)\$|^(?i:true|false|yes|no|[yntf])$").any():
        return Numbers(dict.fromkeys(".,", np.full(len(cells), np.nan)), gaps)
    if (numbers := _special(cells, gaps)) is not None:
        return numbers
    bare, unit = _bare(cells)
    point, comma = (_reading(bare, mark) / (100 if unit == "%" else 1) for mark in ".,")
    only = {".": np.isnan(comma) & ~np.isnan(point), ",": np.isnan(point) & ~np.isnan(comma)}
    marks = {mark for mark in only if only[mark].any()}
    grouping = {
        other for mark, other in (".,", ",.") if (only[mark] & matches(bare, f"[{other}]")).any()
    }
    two_ways = np.abs(point - comma) > 0
    if not marks and two_ways.any() and (np.abs(point[point == comma]) >= 100).any():
        # 950 beside 1.234: the mark must be grouping thousands, unless the rest of the file
        # objects.
        grouping = {"." if matches(bare.filter(two_ways), r"\.").any() else ","}
    readings = {".": np.where(only[","], comma, point), ",": np.where(only["."], point, comma)}
    first = int(two_ways.argmax()) if two_ways.any() else None
    return Numbers(readings, gaps, frozenset(marks), frozenset(grouping), first, unit)
