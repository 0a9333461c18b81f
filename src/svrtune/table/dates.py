"""Dates as people write them, taken apart into year, month, day and time."""

import datetime
import functools
import re
from dataclasses import dataclass, fields

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svrtune._utils.arrays import Bools, Floats
from svrtune._utils.errors import InputError
from svrtune.table.numbers import on_24_hours
from svrtune.table.text import Cells, flags, floats, group, matches

DAY_FIRST, MONTH_FIRST, YEAR_FIRST = "day first", "month first", "year first"
NO_YEAR = "no year"  # how models of format 1 read Jan-15: as a day of the year 1
SERIAL_1970 = 25_569

_LETTER = r"[^\x00-@\[-`{-\x7f]"  # and all beyond ASCII; \pL takes milliseconds to compile
_WORD, _BETWEEN = rf"{_LETTER}{{3,12}}", r"(?: de |[-/., ]*)"
_WEEKDAY = rf"(?:{_LETTER}+(?:-feira)?\.?,? )??"
_DAY = r"(?P<d>\d\d?)(?:st|nd|rd|th|er)?"
_ZONE = (
    r" ?(?P<utc>Z|UTC|GMT|[ECMP][SD]T|[CEW]ES?T|BST)?"
    r"(?:(?P<ahead>[-+]\d\d?):?(?P<ahead_minutes>\d\d)?)?"
)
_TIME = (
    r"\.?(?: ?г\.)?(?:(?:[T_:]|[ ,]+)(?P<hour>\d\d?)[:.](?P<minute>\d\d)"
    rf"(?:[:.](?P<second>\d\d(?:[.,]\d+)?))? ?(?P<half>[ap]m)?{_ZONE})?"
)
# The last shape does not show its order. Its parts are named as if the day came first.
_SHAPES = [
    r"(?P<y>\d{4})[-/.年년] ?(?P<m>\d\d?)[-/.月월] ?(?P<d>\d\d?)[日일]?" + _TIME,
    r"(?P<y>\d{4})[-/年년] ?(?P<m>\d\d?)[月월]?(?P<d>)" + _TIME,
    r"(?P<y>(?:19|20)\d\d)(?P<m>\d\d)(?P<d>\d\d)(?:[T _]?(?P<hour>\d\d)(?::?(?P<minute>\d\d))?"
    rf"(?::?(?P<second>\d\d(?:\.\d+)?))?(?P<half>){_ZONE})?",
    rf"{_WEEKDAY}{_DAY}{_BETWEEN}(?P<m>{_WORD}){_BETWEEN}(?P<y>\d{{4}}|\d\d){_TIME}",
    rf"{_WEEKDAY}(?P<m>{_WORD})[-/. ]*{_DAY}[-/, ]+(?P<y>\d{{4}}|\d\d){_TIME}",
    rf"(?P<y>\d{{4}})[-/ ](?P<m>{_WORD})(?:[-/ ]{_DAY})?{_TIME}",
    rf"(?P<m>{_WORD}){_BETWEEN}(?P<y>\d{{4}})(?P<d>){_TIME}",
    rf"(?P<m>{_WORD})-(?P<y>\d\d)(?P<d>){_TIME}",
    r"(?P<m>\d\d?)[-/](?P<y>\d{4})(?P<d>)" + _TIME,
    rf"{_WEEKDAY}(?P<d>\d\d?)[-/.] ?(?P<m>\d\d?)[-/.] ?(?P<y>\d{{4}}|\d\d){_TIME}",
]
_HOURS_AHEAD = {"Z": 0, "UTC": 0, "GMT": 0, "BST": 1}
_HOURS_AHEAD |= {f"{z}E{s}T": k + len(s) for k, z in enumerate("WCE") for s in ("", "S")}
_HOURS_AHEAD |= {f"{z}{s}T": -5 - k + (s == "D") for k, z in enumerate("ECMP") for s in "SD"}
_MOST_MONTH_WORDS = 24  # twelve, each in full and cut short
_ENGLISH = (
    "january february march april may june july august september october november december".split()  # noqa: SIM905
)
_EMPTY_YEARS = 25  # two-digit years that leave this many out show where their century begins
_YEARS_AHEAD = 5  # dates begin in the past, or hardly later
_SERIALS = 15_000, 70_000  # 1941 and 2091


@dataclass(frozen=True)
class Dates:
    """The parts of each cell, which are NaN for a gap or a cell that is no date."""

    year: Floats  # under 100 if it was written with two digits
    month: Floats
    day: Floats
    seconds: Floats
    ahead: Floats  # of UTC, in seconds; NaN where the cell has no zone
    unordered: Bools  # cells such as 01/02/03, whose parts are held as if the day came first

    def parts(self, order: str | None) -> tuple[Floats, Floats, Floats]:
        y, m, d, swap = self.year, self.month, self.day, self.unordered
        if order == NO_YEAR:
            return np.ones_like(y), m, y
        if order == MONTH_FIRST:
            return y, np.where(swap, d, m), np.where(swap, m, d)
        if order == YEAR_FIRST:
            return np.where(swap, d, y), m, np.where(swap, y, d)
        return y, m, d

    def century(self, order: str | None) -> int | None:
        """The first of the hundred years that two-digit years are best taken to mean."""
        years, now = self.parts(order)[0], datetime.date.today().year
        if len(years := np.unique(years[years < 100]).astype(int)) == 0:
            return None
        unused = np.diff(years, prepend=years[-1] - 100)
        if unused.max() < _EMPTY_YEARS:
            return now - 98
        first = now + _YEARS_AHEAD - (now + _YEARS_AHEAD - years[unused.argmax()]) % 100
        return int(first - unused.max() // 2)

    def wall_clock(self, order: str | None, century: int | None = None) -> Floats:
        """Days since 1970, whatever the zone. NaN where the parts make no date."""
        (y, m, d), start = self.parts(order), century or self.century(order) or 0
        y = np.where(y < 100, start + (y - start) % 100, y)
        months = np.nan_to_num((y - 1970) * 12 + m - 1).astype(np.int64)
        starts = np.array([months, months + 1]).astype("datetime64[M]").astype("datetime64[D]")
        first, following = starts.astype(np.int64)
        valid = (m >= 1) & (m <= 12) & (d >= 1) & (d <= following - first) & (y > 0)
        return np.where(valid, ((first + d - 1) * 86_400 + self.seconds) / 86_400, np.nan)

    @functools.cached_property
    def readable(self) -> Bools:
        """In some order."""
        orders = (DAY_FIRST, MONTH_FIRST, YEAR_FIRST) if self.unordered.any() else (None,)
        return np.asarray(~np.isnan([self.wall_clock(order) for order in orders]).all(axis=0))

    def orders(self, dotted: bool) -> list[str]:
        """Those that the cells leave possible. Empty if the order makes no difference."""
        if not self.unordered.any():
            return []
        days = {o: self.wall_clock(o)[self.unordered] for o in (DAY_FIRST, MONTH_FIRST, YEAR_FIRST)}
        valid = {order: values[~np.isnan(values)] for order, values in days.items()}
        usual = max(valid[DAY_FIRST], valid[MONTH_FIRST], key=len)
        found = [order for order in (DAY_FIRST, MONTH_FIRST) if len(valid[order]) == len(usual)]
        found = found[:1] if dotted else found  # nobody writes the month first with points
        if len(usual) < 0.8 * len(valid[YEAR_FIRST]):
            return [YEAR_FIRST]
        # Nearly any date can be read year first. It is in doubt only if that draws them together.
        if len(valid[YEAR_FIRST]) >= len(usual) > 0 and 2 * np.ptp(valid[YEAR_FIRST]) < min(
            np.ptp(valid[order]) for order in found
        ):
            return [*found, YEAR_FIRST]
        same = len(found) == 2 and np.array_equal(valid[DAY_FIRST], valid[MONTH_FIRST])
        return [] if same else found


@functools.cache
def _foreign_month(word: str) -> int | None:
    import dateparser

    found = dateparser.parse(
        f"15 {word} 2020", settings={"PARSERS": ["absolute-time"], "STRICT_PARSING": True}
    )
    return found.month if found and (found.day, found.year) == (15, 2020) else None


def _months(cells: Cells, foreign: bool) -> Floats:
    """Each cell's number, or the number of the month that it names."""
    coded, numbers = pc.utf8_lower(cells).dictionary_encode(), []
    words = coded.dictionary.to_pylist()
    foreign = foreign and len(words) <= _MOST_MONTH_WORDS
    for word in words:
        english = (k for k, name in enumerate(_ENGLISH, 1) if name.startswith(word))
        number = int(word) if word.isdecimal() else next(english, None)
        if number is None and foreign:
            number = _foreign_month(word)
            foreign = number is not None  # asking every language about other words is slow
        numbers.append(number)
    return floats(pa.array(numbers, pa.float64()).take(coded.indices))


def _of_shape(parts: Cells, unordered: bool, known: bool) -> Dates:
    hours, minutes, seconds = (group(parts, name, "0") for name in ("hour", "minute", "second"))
    time = on_24_hours(hours, parts) * 3600 + minutes * 60 + seconds
    time[(time > 86_400) | (minutes >= 60) | (seconds >= 61)] = np.nan
    ahead = group(parts, "ahead")
    ahead = ahead * 3600 + np.copysign(group(parts, "ahead_minutes", "0") * 60, ahead)
    zone = pc.index_in(pc.utf8_upper(pc.struct_field(parts, "utc")), pa.array(list(_HOURS_AHEAD)))
    ahead = np.where(
        np.isnan(ahead), 3600 * floats(pa.array(_HOURS_AHEAD.values()).take(zone)), ahead
    )
    month = pc.struct_field(parts, "m")
    # Some language has a month for many a label such as Set-01.
    foreign = known or len(pc.unique(month)) > 2 or not np.isnan(group(parts, "d")).all()
    year, day = group(parts, "y"), group(parts, "d", "1")
    return Dates(year, _months(month, foreign), day, time, ahead, np.full(len(year), unordered))


def of_stamps(stamps: Cells) -> Dates:
    """Of a typed array of dates or times, which keeps any zone to itself."""
    zone = getattr(stamps.type, "tz", None)
    micro = pc.cast(pc.cast(stamps, pa.timestamp("us", zone), safe=False), pa.timestamp("us"))
    seconds = floats(pc.microseconds_between(pc.floor_temporal(micro, unit="day"), micro)) / 1e6
    year, month, day = (floats(part(micro)) for part in (pc.year, pc.month, pc.day))
    ahead = np.full(len(year), 0.0 if zone else np.nan)
    return Dates(year, month, day, seconds, ahead, np.zeros(len(year), bool))


def _of_format(cells: Cells, form: str) -> Dates:
    import pandas as pd

    texts = cells.to_pandas()
    try:
        stamps = pd.to_datetime(texts, format=form, errors="coerce", utc="%z" in form.lower())
    except (ValueError, re.error) as error:
        raise InputError(f"the date format {form!r} cannot be used: {error}") from error
    # Without separators, pandas would also take a shorter number for a date.
    if (digits := matches(cells, r"^\d+$")).any():
        stamps = stamps.mask(digits & (stamps.dt.strftime(form) != texts))
    dates = of_stamps(pa.array(stamps))
    year = dates.year % 100 if "%y" in form else dates.year
    return Dates(year, dates.month, dates.day, dates.seconds, dates.ahead, dates.unordered)


def order_of_format(form: str) -> str | None:
    letters = "".join(re.findall(r"%-?([dmy])", form.replace("%Y", "%y").replace("%M", "")))
    return {"dmy": DAY_FIRST, "mdy": MONTH_FIRST, "ymd": YEAR_FIRST}.get(letters)


def read_dates(
    cells: Cells, form: str | None = None, known: bool = False, any_shape: bool = True
) -> Dates:
    """Of trimmed cells: in the user's format, or else in any usual shape.

    `known` says that the column is known to hold dates.
    """
    if form is None and matches(cells[:20], r"^\d{4}-\d\d-\d\d").any():
        try:
            return of_stamps(pc.cast(cells, pa.timestamp("us")))  # many times faster
        except pa.ArrowInvalid:
            pass
    n = len(cells)
    dates = Dates(*np.full((5, n), np.nan), np.zeros(n, bool))  # type: ignore[call-arg]
    rest = np.flatnonzero(flags(pc.is_valid(cells)))

    def take(found: Dates, rows: Bools, among: Bools | slice = slice(None)) -> None:
        for part in fields(Dates):
            getattr(dates, part.name)[rest[rows]] = getattr(found, part.name)[among]

    if form is not None:
        found = _of_format(cells.take(rest), form)
        take(found, fits := ~np.isnan(found.year), fits)
        rest = rest[~fits]
    for shape in _SHAPES if any_shape else ():
        if len(rest) == 0:
            break
        parts = pc.extract_regex(cells.take(rest), f"(?i)^{shape}$")
        if (fits := flags(pc.is_valid(parts))).any():
            take(_of_shape(parts.filter(fits), shape is _SHAPES[-1], known), fits)
            rest = rest[~fits]
    return dates


def may_be_compact_dates(values: Floats) -> bool:
    """Whether these are whole numbers as long as 20240131, or as that with a time of day."""
    first = next((value for value in values if not np.isnan(value)), 0.0)
    return re.fullmatch(r"(19|20)(\d\d){3,6}\.0", f"{first:.1f}") is not None


def are_serial_dates(values: Floats) -> bool:
    """Whether these could be a spreadsheet's day numbers."""
    return (
        not ((values < _SERIALS[0]) | (values > _SERIALS[1])).any() and not np.isnan(values).all()
    )
