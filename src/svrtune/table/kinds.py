"""Whether a column holds numbers, dates or labels. A declared type is final."""

import re

import numpy as np

from svrtune._utils.arrays import Floats
from svrtune.table.column import Column
from svrtune.table.dates import are_serial_dates, may_be_compact_dates
from svrtune.table.labels import fold
from svrtune.table.table import FEW_ODD, Table
from svrtune.table.text import is_text, matches, trimmed

NUMBER, DATE, CATEGORY = "number", "date", "category"
_DATE_NAME = re.compile(r"(^|(?<!to)[\W_])(date|datum|fecha|timestamp|datetime)($|[\W_])|^day$")
_MANY_ODD, _VARIED = 0.6, 10  # so many unreadable cells are mistakes, beside so many numbers


def words_of(name: object) -> str:
    return fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)))  # PassengerId


def _are_dates(table: Table, j: int, values: Floats, typed: bool) -> bool:
    """Of a column that can be read as numbers throughout."""
    named, form = _DATE_NAME.search(words_of(table.names[j])), table.conventions.date_format
    if named and are_serial_dates(values):
        return True
    compact = may_be_compact_dates(values) and (named or not typed)
    if not compact and form is None:
        return False
    found, index = table.column(j).dates(form, any_shape=bool(compact))
    return bool((found.readable[index] | np.isnan(values)).all() and found.readable.any())


def _are_codes(table: Table, column: Column) -> bool:
    """Whether whole numbers were declared to be text, and repeat as a category's labels do."""
    if not (column.typed and is_text(column.cells)):
        return False
    if all(is_text(other.cells) or other.is_typed_date for other in table.all_columns):
        return False  # a file that holds every number as text declares nothing by that
    spellings = trimmed(column.spellings()[0]).drop_null()
    return 2 * len(spellings) <= len(column.cells) and bool(matches(spellings, r"^\d+$").all())


def kind_of(table: Table, j: int) -> str:
    """A few odd cells do not change a column's kind. Reading it then names them."""
    if table.matrix is not None:
        return DATE if _are_dates(table, j, table.matrix[:, j], typed=False) else NUMBER
    column = table.column(j)
    if column.categorical or column.is_typed_date:
        return CATEGORY if column.categorical else DATE
    numbers = column.numbers
    values, filled = numbers.readings["."], int((~numbers.gaps).sum())
    odd, plain = int(numbers.unreadable.sum()), ~np.isnan(values)
    if numbers.limits is not None:  # "<18" may as well be a label
        plain &= numbers.limits == 0
    if plain.any() and odd == 0 and numbers.two_parts is None:
        if _are_dates(table, j, values, column.typed and not is_text(column.cells)):
            return DATE
        return CATEGORY if _are_codes(table, column) else NUMBER
    if not (is_text(column.cells) or odd):
        return NUMBER
    found, index = column.dates(table.conventions.date_format)
    dates = int(found.readable[index].sum())
    # 18.05.10 is a date, unless other cells can only be times of day.
    if 2 * dates > filled and (odd or dates == filled):
        return DATE
    if plain.any() and odd <= max(1, FEW_ODD * filled) and odd < filled:
        return NUMBER
    return (
        NUMBER if odd < _MANY_ODD * filled and len(np.unique(values[plain])) > _VARIED else CATEGORY
    )
