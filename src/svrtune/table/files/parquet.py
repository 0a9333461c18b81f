"""Parquet files."""

from collections.abc import Iterator
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svrtune._utils.arrays import Floats
from svrtune._utils.errors import InputError
from svrtune.table.column import Column
from svrtune.table.files.limits import shape_within, within
from svrtune.table.lines import Account
from svrtune.table.table import Table
from svrtune.table.text import Cells, floats, whole

_PART_CELLS, _PART_BYTES = 2**22, 2**26


def _unpacked_bytes(cells: Cells) -> Floats:
    """Of each cell that is held as a place in a dictionary, once it is written out."""
    sizes = [np.zeros(0)]
    for chunk in getattr(cells, "chunks", [cells]):
        coded = pa.types.is_dictionary(chunk.type)
        lengths = pc.binary_length(chunk.dictionary).take(chunk.indices) if coded else None
        sizes.append(np.nan_to_num(floats(lengths)) if coded else np.zeros(len(chunk)))
    return np.concatenate(sizes)


def _table(part: Any, declared: Any, first: int, source: str) -> Table:
    index = (declared.pandas_metadata or {}).get("index_columns", [])
    columns = []
    for field, cells in zip(declared, part.columns, strict=True):
        if pa.types.is_dictionary(cells.type) and not pa.types.is_dictionary(field.type):
            text = "string" in str(field.type)
            cells = pc.cast(cells, pa.large_string() if text else pa.large_binary())
        columns.append(Column(field.name, whole(cells), typed=True, is_index=field.name in index))
    return Table(declared.names, columns, source=source, lines=first + np.arange(len(part)))


def read_parquet(
    stream: IO[bytes], source: str, in_parts: bool, account: Account
) -> Iterator[Table]:
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(stream)
        facts, declared = file.metadata, file.schema_arrow
        if facts.num_rows == 0 or len(declared) == 0:
            raise InputError(f"{source} has no rows")
        shape_within(source, 0 if in_parts else facts.num_rows, facts.num_columns)
        # Text stays coded until its size is known, since a small dictionary can stand for a lot.
        texts = [
            f.name
            for f in declared
            if str(f.type).endswith(("string", "binary")) and f.type != pa.binary_view()
        ]
        file, account.total = (
            parquet.ParquetFile(stream, metadata=facts, read_dictionary=texts),
            facts.num_rows,
        )
        if in_parts:
            parts = file.iter_batches(max(1, _PART_CELLS // facts.num_columns))
        else:
            groups = [facts.row_group(k) for k in range(facts.num_row_groups)]
            within(source, "bytes", sum(group.total_byte_size for group in groups))
            within(
                source,
                "cells",
                sum(g.column(j).num_values for g in groups for j in range(g.num_columns)),
            )
            parts = [file.read()]
        for part in parts:
            sizes = np.zeros(len(part))
            for name in texts:
                sizes += sum(
                    _unpacked_bytes(part.column(j)) for j in part.schema.get_all_field_indices(name)
                )
            within(source, "bytes", 0 if in_parts else int(sizes.sum()))
            starts = np.unique(sizes.cumsum() // _PART_BYTES * in_parts, return_index=True)[1]
            for start, count in zip(starts, np.diff(starts, append=len(part)), strict=True):
                yield _table(part.slice(start, count), declared, account.data + 1, source)
                account.data += int(count)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{source} cannot be read as Parquet: {error}") from error
