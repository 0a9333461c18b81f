"""Dates as people write them, as days since 1970. pandas parses; this decides what to ask of it."""

import re
import warnings
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svrtune.arrays import Bools, Floats, Ints
from svrtune.table.text import Cells, flags, floats, matches, trimmed

_TIME = r"(?:[T, ]+\d{1,2}:\d\d.*)?$"
_YEAR_FIRST = rf"^(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?{_TIME}|\d{{4}}[-/]\d\d?$|(?:19|20)\d{{6}}$)"
_YEAR_LAST = rf"^(?P<a>\d\d?)(?P<mark>[-/.]) ?(?P<b>\d\d?)[-/.] ?(?:\d{{4}}|\d\d){_TIME}"
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_NAMED = (
    rf"(?i)^(?:[a-z]+,? )?(?:\d\d?(?:st|nd|rd|th|\.)?[-/ ]?)?(?:{_MONTHS})[a-z]*\.?[-/, ]*"
    rf"(?:\d\d?(?:st|nd|rd|th)?[-/, ]+)?(?:\d{{4}}|\d\d){_TIME}"
)
_SHAPES = f"{_YEAR_FIRST}|{_YEAR_LAST}|{_NAMED.removeprefix('(?i)')}"
SERIAL_1970 = 25_569
LOOKS_LIKE_A_DATE = re.compile(_SHAPES, re.IGNORECASE)


@dataclass(frozen=True)
class Dates:
    spellings: Cells  # trimmed, and null for a gap
    index: Ints  # each cell's spelling
    fits: Bools  # which spellings have the shape of a date
    orders: frozenset[bool]  # whether the day comes first, as far as some cell proves it
    doubtful: int | None  # the first cell that reads two ways

    @property
    def gaps(self) -> Bools:
        return flags(pc.is_null(self.spellings))[self.index]

    def days(self, day_first: bool) -> Floats:
        """NaN for gaps and unreadable cells."""
        days, year_first = (
            np.full(len(self.spellings), np.nan),
            matches(self.spellings, _YEAR_FIRST),
        )
        for rows, first in ((year_first, False), (self.fits & ~year_first, day_first)):
            if rows.any():
                days[rows] = _parse(self.spellings.filter(rows), first)
        return days[self.index]


def _parse(texts: Cells, day_first: bool) -> Floats:
    import pandas as pd

    series = texts.to_pandas()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pandas remarks on each format that it infers
        stamps = pd.to_datetime(series, dayfirst=day_first, errors="coerce", utc=True)
        days, rest = days_of(pa.array(stamps)).copy(), stamps.isna().to_numpy()
        if rest.any():  # not in the format of the first cell
            options = {"dayfirst": day_first, "errors": "coerce", "utc": True}
            days[rest] = days_of(pa.array(pd.to_datetime(series[rest], format="mixed", **options)))
    return days


def days_of(stamps: Cells) -> Floats:
    """Of a typed array of dates or times."""
    micro = pc.cast(stamps, pa.timestamp("us", getattr(stamps.type, "tz", None)), safe=False)
    return floats(pc.cast(micro, pa.int64())) / 86_400e6


def read_dates(spellings: Cells, index: Ints) -> Dates:
    cells = trimmed(spellings)
    shaped = matches(cells, f"(?i){_SHAPES}")
    parts = pc.extract_regex(cells, _YEAR_LAST)
    a, b = (floats(pc.struct_field(parts, name)) for name in "ab")
    orders = {
        first
        for first, day in ((True, a), (False, b))
        if ((day > 12) & (np.fmin(a, b) <= 12)).any()
    }
    if not orders and pc.any(pc.equal(pc.struct_field(parts, "mark"), ".")).as_py():
        orders = {True}  # nobody writes the month first with points
    doubtful = (a != b) & (np.fmax(a, b) <= 12)
    return Dates(
        cells,
        index,
        shaped,
        frozenset(orders),
        int(doubtful[index].argmax()) if doubtful.any() else None,
    )


def are_compact_dates(values: Floats) -> bool:
    """Whole numbers such as 20240131."""
    known = values[~np.isnan(values)]
    if len(known) == 0 or not 19000101 <= known[0] <= 20991231:
        return False
    month, day = known // 100 % 100, known % 100
    valid = (known % 1 == 0) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
    return bool((valid & (known >= 19000101) & (known <= 20991231)).all())


def are_serial_dates(values: Floats) -> bool:
    """Whether these could be a spreadsheet's day numbers, from 1941 to 2091."""
    return not ((values < 15_000) | (values > 70_000)).any() and not np.isnan(values).all()
