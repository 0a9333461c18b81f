"""Helpers for columns of cells, which are pyarrow arrays."""

import contextlib
import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svrtune._utils.arrays import Array, Bools, Floats, Ints
from svrtune.table.labels import is_gap

type Cells = Any  # a pyarrow array


def is_text(cells: Cells) -> bool:
    return bool(pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type))


def matches(cells: Cells, pattern: str) -> Bools:
    return flags(pc.match_substring_regex(cells, pattern))


def _stretches(cells: Cells) -> Iterator[tuple[Cells, Array, slice]]:
    """Each chunk of text, its buffer of bytes, and its own stretch of that."""
    for chunk in cells.chunks if isinstance(cells, pa.ChunkedArray) else [cells]:
        if len(chunk):
            _, starts, data = chunk.buffers()
            starts = np.frombuffer(starts, np.int32 if chunk.type == pa.string() else np.int64)
            own = slice(starts[chunk.offset], starts[chunk.offset + len(chunk)])
            yield chunk, np.frombuffer(data or b"", np.uint8), own


def holds(cells: Cells, character: str) -> bool:
    """Whether any cell has this ASCII character. Most columns are cleared by their bytes alone."""
    seen = any((data[own] == ord(character)).any() for _, data, own in _stretches(cells))
    return seen and bool(pc.any(pc.match_substring(cells, character)).as_py())


def swapped(cells: Cells, old: str, new: str) -> Cells:
    """With one ASCII character for another. pyarrow's own replacement takes ten times as long."""
    chunks = []
    for chunk, data, _ in _stretches(cells):
        changed = data + (data == ord(old)) * np.uint8((ord(new) - ord(old)) % 256)
        buffers = [*chunk.buffers()[:2], pa.py_buffer(changed)]
        chunks.append(pa.Array.from_buffers(chunk.type, len(chunk), buffers, offset=chunk.offset))
    return pa.chunked_array(chunks, cells.type)


def flags(truths: Cells) -> Bools:
    return np.asarray(whole(truths).fill_null(False).to_numpy(zero_copy_only=False))


def floats(cells: Cells) -> Floats:
    return np.asarray(pc.cast(cells, pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def group(parts: Cells, name: str, absent: str = "nan") -> Floats:
    """A named group of `extract_regex` as numbers. NaN where the cell did not match."""
    text = pc.struct_field(parts, name)
    return floats(pc.if_else(pc.equal(text, ""), absent, pc.replace_substring(text, ",", ".")))


def trimmed(cells: Cells) -> Cells:
    """Without outer spaces, and null where the cell spells a gap."""
    cells = pc.utf8_trim_whitespace(cells)
    short = pc.unique(cells.filter(pc.less_equal(pc.binary_length(cells), 7)))
    gaps = [word for word in short.filter(~matches(short, r"\d")).to_pylist() if is_gap(word)]
    return pc.if_else(pc.is_in(cells, pa.array(gaps, cells.type)), None, cells) if gaps else cells


def distinct(text: Cells) -> tuple[Cells, Ints]:
    """The different spellings in a column, and each cell's place among them. Null is ""."""
    coded = whole(text.fill_null("").dictionary_encode())
    return coded.dictionary, coded.indices.to_numpy().astype(np.intp)


def as_text(value: Any) -> str:
    """A Python value from a column of mixed types, written so that it cannot be misread."""
    if isinstance(value, float | np.floating):
        if math.isnan(value):
            return ""
        if abs(float(value)) < 2**53 and value == int(value):
            return str(int(value))
        # With exactly three decimals, the point could pass for a thousands mark.
        return re.sub(r"(\.\d{3})$", r"\g<1>0", repr(float(value)))
    return "" if value is None or str(value) in ("<NA>", "NaT") else str(value)


def text_of(cells: Cells) -> Cells:
    """Cells of any type as text."""
    kind = cells.type
    if is_text(cells):
        return cells
    if not (pa.types.is_duration(kind) or isinstance(kind, pa.BaseExtensionType)):
        with contextlib.suppress(pa.ArrowException):  # pyarrow does not cast lists and the like
            return pc.cast(cells, pa.large_string())
    values = cells.to_pylist()
    return pa.array([None if v is None else as_text(v) for v in values], pa.large_string())


def cells_of(values: Any) -> Cells:
    """A pandas Series or a list as one pyarrow array: typed if its values agree, else text."""
    try:
        cells = pa.array(values, from_pandas=True)
    except pa.ArrowException, OverflowError:
        cells = pa.array([as_text(value) for value in values], pa.string())
    return whole(cells)


def whole(cells: Cells) -> Cells:
    cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    if pa.types.is_null(cells.type) or pa.types.is_string_view(cells.type):
        return pc.cast(cells, pa.large_string())
    return cells
