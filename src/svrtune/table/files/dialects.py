"""Which separator a text has: the one that gives the header and rows of equally many values."""

import re
from collections import Counter
from collections.abc import Collection

import numpy as np

from svrtune.table.files.cells import VALUE, first_rows, kinds_of, starts_a_comment
from svrtune.table.files.records import NO_SEPARATOR, SPACES, Dialect
from svrtune.table.labels import name_key

FIXED = "fixed"
_JUDGED_CELLS, _JUDGED_LENGTH = 20, 2000  # of each line
_RUN_OF_NUMBERS = re.compile(r"[-+\d.,eE]*\d\.?\s+[-+.\d][-+\d.,eE\s?]*")
# Spaces also occur inside cells, and a line that looks like one number may be several.
_TRUST = {"\t": 1.0, ";": 1.0, "|": 1.0, ",": 1.0, SPACES: 0.4, NO_SEPARATOR: 0.3}


def _records(dialect: Dialect, lines: list[str]) -> tuple[list[str], list[list[str]]]:
    """The text and the cells of each record, which may take several lines."""
    data, at, texts, rows = (
        "".join(f"{line[:_JUDGED_LENGTH]}\n" for line in lines).encode(),
        0,
        [],
        [],
    )
    while at < len(data):
        cells, end = dialect.record_at(data, at, len(data))
        texts.append(data[at:end].decode())
        rows.append(cells)
        at = end
    return texts, rows


def _merit(separator: str, lines: list[str], wanted: set[str]) -> tuple[int, bool, float]:
    """The most expected names in a line, whether such a line fits the rows, and their quality."""
    lines, rows = _records(Dialect(separator), lines)
    values = (kinds_of(rows, range(_JUDGED_CELLS)) == VALUE).sum(axis=1)
    by_width: Counter[int] = Counter()
    for line, row, count in zip(lines, rows, values, strict=True):
        cells = [cell.strip() for cell in row[:_JUDGED_CELLS] if cell.strip()]
        if cells and (len(row) > 1 or separator == NO_SEPARATOR):
            runs = sum(_RUN_OF_NUMBERS.fullmatch(cell) is not None for cell in cells[:3])
            quality = max(0.2 + count / len(cells) - runs / len(cells[:3]), 0.01)
            width = len(row) if len(line) < _JUDGED_LENGTH else _JUDGED_LENGTH
            by_width[width] += quality * (0.05 if starts_a_comment(line) else 1)  # type: ignore[assignment]
    width, weight = next(iter(by_width.most_common(1)), (0, 0.0))
    if not weight:
        return 0, False, 0.0
    hits = [
        (len(wanted & set(map(name_key, row))), len(row)) for row in rows[: len(rows) // 2 + 80]
    ]
    fits = any(n and (cells > 1) == (width > 1) and abs(cells - width) <= 1 for n, cells in hits)
    return max(hits)[0], fits, weight * _TRUST[separator]


def _column_starts(lines: list[str]) -> tuple[int, ...]:
    """Fixed columns part in the middle of each run of places that every line leaves blank."""
    lines = [line.rstrip() for line in lines if line.strip() and not line.startswith("#")] or [""]
    width = max(map(len, lines))
    used = np.array([[not c.isspace() for c in line.ljust(width)] for line in lines]).any(axis=0)
    inked = np.flatnonzero(used)
    apart = np.flatnonzero(np.diff(inked) > 1)
    return (0, *((inked[apart] + inked[apart + 1] + 1) // 2).tolist())


def dialect_of(lines: list[str], expected: Collection[str], separator: str | None) -> Dialect:
    """`lines` are the file's first."""
    lines = [row[0] for row in first_rows([line.rstrip("\r\n")] for line in lines)]
    if separator == FIXED:
        return Dialect(NO_SEPARATOR, _column_starts(lines))
    if not separator and lines and (stated := re.fullmatch(r'"?sep=([,;|\t ])"?\W*', lines[0])):
        separator = stated[1]  # Excel's own hint
    wanted, text = set(map(name_key, expected)), "".join(lines)
    present = [
        s for s in _TRUST if s in text or s == NO_SEPARATOR or (s == SPACES and "\t" in text)
    ]
    return Dialect(separator or max(present, key=lambda each: _merit(each, lines, wanted)))
