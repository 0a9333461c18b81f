"""Spotting rows that belong together, which shuffled folds would put on both sides of a split."""

import re

import numpy as np

from svrtune._utils.arrays import Matrix, is_sparse
from svrtune.cv.rows import row_hashes
from svrtune.table.labels import fold
from svrtune.table.schema import Schema
from svrtune.table.table import Table

_GROUP_NAME = re.compile(
    r"(^|[\W_])(id|subject|patient|participant|individual|animal|specimen|batch|lot)($|[\W_])"
)
_ROWS, _COLUMNS = 3000, 40  # the most that are looked at
_LEAST_GROUPS, _LEAST_SIZE = 5, 1.5  # fewer are a category, and smaller ones hardly leak
_LEAST_SETS, _BEYOND_CHANCE = 10, 0.6  # sets of equal rows, and their number over that by chance


def _by_name(table: Table) -> list[str]:
    for j, name in enumerate(table.names[:1000] if table.named else ()):
        if _GROUP_NAME.search(fold(name)):
            groups = len(table.column(j).spellings()[0])
            if _LEAST_GROUPS <= groups <= len(table) / _LEAST_SIZE:
                return [str(name)]
    return []


def _by_values(X: Matrix, schema: Schema) -> list[str]:
    """Rows that differ in one column alone, far more often than chance would have it."""
    if is_sparse(X) or not 3 <= len(schema.used) <= _COLUMNS:
        return []
    X, random = X[:_ROWS], np.random.default_rng(0)
    hashes = np.array([row_hashes(X[:, schema.sources == place], place) for place in schema.used])
    together = hashes.sum(axis=0)
    counts = [len(np.unique(together - one)) for one in hashes]
    varied = int(np.argmin(counts))
    by_chance = len(np.unique(random.permuted(np.delete(hashes, varied, 0), axis=1).sum(axis=0)))
    if (
        not _LEAST_SETS
        <= counts[varied]
        < _BEYOND_CHANCE * min(by_chance, len(np.unique(together)))
    ):
        return []
    return [str(schema.names[place]) for k, place in enumerate(schema.used) if k != varied]


def looks_grouped(X: Matrix, schema: Schema, table: Table | None) -> list[str]:
    """The columns whose values seem to name a group; empty if there are none."""
    return ([] if table is None else _by_name(table)) or _by_values(X, schema)
