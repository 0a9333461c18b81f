"""The largest tables that are read whole. Refusal comes before the memory is taken."""

from svrtune._utils.errors import InputError

MOST = {
    "bytes": 2**31,
    "rows": 20_000_000,
    "columns": 50_000,
    "sparse columns": 2_000_000,
    "cells": 250_000_000,
}


def within(source: str, what: str, amount: int) -> None:
    if amount > MOST[what]:
        limit = f"{MOST[what] >> 30} GB, unpacked" if what == "bytes" else f"{MOST[what]:,} {what}"
        raise InputError(f"{source} is over the limit of {limit}")


def shape_within(source: str, rows: int, columns: int) -> None:
    for what, amount in (("rows", rows), ("columns", columns), ("cells", rows * columns)):
        within(source, what, amount)
