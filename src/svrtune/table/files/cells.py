"""A rough view of cells, for telling a table's rows from its titles and notes."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svrtune._utils.arrays import Ints
from svrtune.table.labels import fold
from svrtune.table.numbers import LOOKS_NUMERIC
from svrtune.table.text import flags, matches, trimmed

Row = list[str]
GAP, VALUE, WORD = 0, 1, 2
# A number, a limit, a time, or a date with or without a month's name.
_VALUE = (
    rf"^(?:[<>≤≥=\s]*{LOOKS_NUMERIC}$|\d+[-/:.T年][\d ]|-?\d+ days?,? \+?\d"
    r"|(?:[A-Za-z]+,? )?(?:\d\d?[^\d]{3,16}\d\d|[A-Za-z]{3,9}[-. ]+\d\d?\w*[-, ]+\d\d))"
)
_TOP_ROWS, _TOP_CELLS, _LEAST_ROWS, _COMMENTS = 300, 30_000, 12, 10_000


def kinds_of(
    rows: Sequence[Row], columns: Sequence[int], gaps: Collection[str] | None = None
) -> Ints:
    """GAP, VALUE or WORD for each row's cell in each of these columns."""
    texts = [row[j] if j < len(row) else "" for row in rows for j in columns]
    if named := set(map(fold, gaps or ())):
        texts = ["" if fold(text) in named else text for text in texts]
    cells = trimmed(pa.array(texts, pa.large_string()))
    kinds = np.where(matches(cells, _VALUE), VALUE, WORD * flags(pc.is_valid(cells)))
    return kinds.reshape(len(rows), len(columns))


def filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def starts_a_comment(cell: str) -> bool:
    """A spreadsheet's errors, such as #N/A and #DIV/0!, do not."""
    cell = cell.strip()
    return cell.startswith("#") and not (
        cell[1:].isupper() and (cell[-1] in "!?" or cell in ("#N/A", "#NA"))
    )


def first_rows(rows: Iterable[Row]) -> list[Row]:
    """Enough to find a table in. Comments and empty rows cost little of the allowance."""
    taken, count, cells = [], 0, 0
    for row in rows:
        taken.append(row)
        cells += len(row)
        count += bool(any(row) and not starts_a_comment(row[0]))
        if (
            count >= _TOP_ROWS
            or len(taken) >= _COMMENTS
            or (cells >= _TOP_CELLS and count >= _LEAST_ROWS)
        ):
            break
    return taken
