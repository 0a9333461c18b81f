"""From a column's cells to numbers or days: as a fit learnt to read them, or as the table proves.

What neither settles is an error that names the way on.
"""

import numpy as np
import pyarrow.compute as pc

from svrtune._utils.arrays import Bools, Floats
from svrtune._utils.errors import Advice
from svrtune.table import dates, schema
from svrtune.table.column import Column
from svrtune.table.schema import DateFormat, NumberFormat
from svrtune.table.table import Table
from svrtune.table.text import flags, is_text, matches, trimmed

_CLOCKS = (schema.HOURS_MINUTES, schema.MINUTES_SECONDS, schema.TWO_PARTS)
_HOURS_IN = {"day": 24, "days": 24, "h": 1, "": 1} | dict.fromkeys((schema.HOURS, *_CLOCKS), 1)
_SEVERAL_ZONES = "several"

_NAME_THE_MARK = Advice(
    "Name the decimal mark with decimal='.' or decimal=','",
    "Name the decimal mark with --decimal . or --decimal ,",
)
_NAME_THE_ORDER = Advice(
    "Say which with day_first=, or with a format such as date_format='%y.%m.%d'",
    "Say which with --day-first or --month-first, or with a format such as --date-format %y.%m.%d",
)
_NAME_THE_FORMAT = Advice(
    "Correct such cells, name them with gaps=, or give day_first= or date_format=",
    "Correct such cells, name them with --gaps, or see --day-first and --date-format",
)
NAME_THE_GAPS = Advice(
    "Correct such cells, or name them with gaps=", "Correct such cells, or name them with --gaps"
)


def decimal_mark(table: Table, j: int, learnt: str | None = None) -> str | None:
    """The column's own proof, the user's word, the table's proof, or what a fit has learnt."""
    column = table.column(j)
    numbers = column.numbers
    if len(numbers.marks) == 1:
        return next(iter(numbers.marks))
    if table.conventions.decimal is not None:
        return table.conventions.decimal
    marks, grouping = table.proven_marks
    sole = next(iter(marks)) if len(marks) == 1 else None
    if numbers.doubtful is None:
        return sole
    seen = "." if "." in column.text[numbers.doubtful].as_py() else ","
    if sole == "." or sole == seen or (sole == "," and "." in grouping | numbers.grouping):
        return sole
    # A file's separator can show that it is not written as the training file was.
    if learnt is not None and (learnt, table.separator) not in ((",", ","), (".", ";")):
        return learnt
    # With no proof at all, a point is decimal, unless whole hundreds beside it say otherwise.
    if not marks and numbers.grouping == (set() if seen == "." else {","}):
        return "."
    problem = "may have a decimal mark or a thousands mark"
    raise table.error(j, numbers.doubtful, problem, _NAME_THE_MARK)


def _in_unit(table: Table, j: int, values: Floats, wanted: str) -> Floats:
    numbers = table.column(j).numbers
    unit, short = numbers.unit, numbers.two_parts
    if short is not None:
        if wanted == schema.TWO_PARTS and (long := ~short & ~numbers.gaps).any():
            raise table.error(j, long, "has three parts, but the training cells had two")
        if (unit if wanted == schema.HOURS else wanted) == schema.MINUTES_SECONDS:
            values = np.where(short, values / 60, values)
    if unit in ("", "%", schema.YES_NO, wanted):
        return values
    if unit in _HOURS_IN and wanted in _HOURS_IN and (wanted or unit in (schema.HOURS, *_CLOCKS)):
        return values * (_HOURS_IN[unit] / _HOURS_IN[wanted])
    raise table.error(j, ~numbers.gaps, f"is not a number{f' in {wanted}' if wanted else ''}")


def numbers(
    table: Table, j: int, learnt: NumberFormat | None = None, advice: Advice = NAME_THE_GAPS
) -> Floats:
    """NaN marks a gap, but codes stay. Any other cell that is no finite number is an error."""
    found = table.column(j).numbers
    if found.unreadable.any():
        raise table.error(j, found.unreadable, "cannot be read as a number", advice)
    mark = (
        None if found.doubtful is None else decimal_mark(table, j, learnt.mark if learnt else None)
    )
    values = found.readings[mark or "."]
    if np.isinf(values).any():
        raise table.error(j, np.isinf(values), "is infinity")
    return _in_unit(table, j, values, found.unit if learnt is None else learnt.unit)


def gap_words(column: Column, gaps: Bools) -> list[str]:
    """The words that the cells with a gap hold."""
    given = column.cells if column.as_given is None else column.as_given
    if not is_text(given) or not gaps.any():
        return []
    words = pc.unique(pc.utf8_trim_whitespace(given.filter(gaps)).drop_null())
    return sorted(filter(None, words.to_pylist()))


def number_format(table: Table, j: int) -> NumberFormat:
    if table.matrix is not None:
        return NumberFormat()
    column = table.column(j)
    found = column.numbers
    return NumberFormat(
        mark=decimal_mark(table, j) if is_text(column.cells) else None,
        unit=found.unit,
        limits=[] if found.limits is None else [side for side in (-1, 1) if side in found.limits],
        taken_for_gaps=gap_words(column, found.gaps),
    )


def _possible_orders(column: Column, found: dates.Dates) -> list[str]:
    if not found.unordered.any():
        return []
    dotted = matches(column.spellings()[0].filter(found.unordered), r"^\D*\d+\.").all()
    return found.orders(bool(dotted))


def _order(table: Table, j: int, learnt: DateFormat) -> str | None:
    """The user's word where the cells allow it, what a fit learnt, or what the table proves."""
    column, told = table.column(j), table.conventions
    found, index = column.dates(told.date_format or learnt.form, known=True)
    possible = _possible_orders(column, found)
    said = {None: None, True: dates.DAY_FIRST, False: dates.MONTH_FIRST}[told.day_first]
    said = said or dates.order_of_format(told.date_format or "")
    if said is not None and (said in possible or said == dates.YEAR_FIRST or not possible):
        return said
    if learnt.order is not None or len(possible) < 2:
        return learnt.order or next(iter(possible), None)
    others = [c for c in table.all_columns if is_text(c.cells) and c.numbers.unreadable.any()]
    proven = {tuple(_possible_orders(other, other.dates(told.date_format)[0])) for other in others}
    if (
        len(sure := [orders[0] for orders in proven if len(orders) == 1]) == 1
        and sure[0] in possible
    ):
        return sure[0]
    first, second = (found.wall_clock(order) for order in possible[:2])
    problem = f"may be written {' or '.join(possible)}"
    raise table.error(
        j, int(np.argmax((np.abs(first - second) > 0)[index])), problem, _NAME_THE_ORDER
    )


def _zone(column: Column, found: dates.Dates) -> str | None:
    if column.is_typed_date:
        return getattr(column.cells.type, "tz", None)
    offsets = np.unique(found.ahead[~np.isnan(found.ahead)]).astype(int)
    if len(offsets) != 1:
        return _SEVERAL_ZONES if len(offsets) else None
    hours, minutes = divmod(abs(offsets[0]) // 60, 60)
    return f"{'-' if offsets[0] < 0 else '+'}{hours:02}:{minutes:02}"


def _are_day_numbers(column: Column) -> bool:
    if column.is_typed_date or column.numbers.unreadable.any():
        return False
    return dates.are_serial_dates(column.numbers.readings["."])


def date_format(table: Table, j: int) -> DateFormat:
    column, form = table.column(j), table.conventions.date_format
    if form is None and _are_day_numbers(column):
        return DateFormat()
    found, order = column.dates(form, known=True)[0], _order(table, j, DateFormat())
    return DateFormat(form, order, found.century(order), _zone(column, found))


def _as_instants(wall_clock: Floats, zone: str) -> Floats:
    import pandas as pd

    stamps = pd.to_datetime(np.round(wall_clock * 86_400e3).astype(np.int64), unit="ms")
    local = stamps.tz_localize(zone, np.ones(len(stamps), bool), "shift_forward")
    return np.asarray(wall_clock + (local.tz_convert(None) - stamps) / pd.Timedelta(days=1))


def days(table: Table, j: int, learnt: DateFormat | None = None) -> Floats:
    """Days since 1970, in UTC if the training dates had a zone. NaN marks a gap."""
    column, learnt = table.column(j), learnt or date_format(table, j)
    form = table.conventions.date_format or learnt.form
    found, index = column.dates(form, known=True)
    if not found.readable.any() and _are_day_numbers(column):
        return column.numbers.readings["."] - dates.SERIAL_1970
    order = _order(table, j, learnt)
    values, naive = found.wall_clock(order, learnt.century), np.isnan(found.ahead)
    if not column.is_typed_date:
        filled = flags(pc.is_valid(trimmed(column.spellings()[0])))
        if (unreadable := np.isnan(values) & filled).any():
            problem = "cannot be read as a date" + (
                f", {order}" if found.unordered.any() and order else ""
            )
            raise table.error(j, unreadable[index], problem, _NAME_THE_FORMAT)
    naive &= ~np.isnan(values)
    if learnt.zone is None and _zone(column, found) not in (None, "UTC", "+00:00"):
        raise table.error(
            j,
            (~naive & ~np.isnan(values))[index],
            "has a time zone, but the training dates had none",
        )
    if learnt.zone == _SEVERAL_ZONES and naive.any():
        raise table.error(j, naive[index], "has no time zone, but the training dates had several")
    if learnt.zone not in (None, "UTC") and naive.any():
        values[naive] = _as_instants(values[naive], str(learnt.zone))
    return np.asarray((values - np.nan_to_num(found.ahead) / 86_400)[index])
