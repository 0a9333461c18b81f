"""The pieces of the model file's layout. Each writes one kind of value, and reads it back."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svrtune._utils.arrays import is_sparse


@dataclass(frozen=True)
class Field:
    """`read` raises TypeError for a value of the wrong kind."""

    write: Callable[[Any], Any]
    read: Callable[[Any], Any]
    attribute: str | None = None  # where a record holds it, if not under the file's own key
    kind: Any = None  # a record's class

    def held_in(self, attribute: str) -> Field:
        return replace(self, attribute=attribute)


def _checked(what: str, test: Callable[[Any], bool], write: Callable[[Any], Any]) -> Field:
    def read(value: Any) -> Any:
        if not test(value):
            raise TypeError(f"it has {type(value).__name__} in the place of {what}")
        return value

    return Field(write, read)


def _same(value: Any) -> Any:
    return value


def _is_array(value: Any, kind: str, dimensions: int) -> bool:
    return (
        isinstance(value, np.ndarray)
        and value.dtype.str[1:].startswith(kind)
        and value.ndim == dimensions
    )


TEXT = _checked("text", lambda value: isinstance(value, str), str)
FLAG = _checked("true or false", lambda value: isinstance(value, bool), bool)
WHOLE = _checked("a whole number", lambda value: isinstance(value, int), int)
NUMBER = _checked("a number", lambda value: isinstance(value, int | float), float)
NUMBERS = _checked("a vector", lambda value: _is_array(value, "f8", 1), _same)
WHOLES = _checked("a vector of whole numbers", lambda value: _is_array(value, "i", 1), _same)
MATRIX = _checked("a matrix", lambda value: is_sparse(value) or _is_array(value, "f8", 2), _same)
ANYTHING = Field(_same, _same)
# A column's name. That of a column with several levels is a tuple, which JSON makes a list.
NAME = Field(_same, lambda value: tuple(value) if isinstance(value, list) else value)


def optional(field: Field) -> Field:
    return Field(
        lambda value: None if value is None else field.write(value),
        lambda value: None if value is None else field.read(value),
    )


def list_of(field: Field) -> Field:
    return Field(
        lambda values: [field.write(value) for value in values],
        lambda values: [field.read(value) for value in values],
    )


def tuple_of(field: Field) -> Field:
    items = list_of(field)
    return Field(items.write, lambda values: tuple(items.read(values)))


def pair_of(first: Field, second: Field) -> Field:
    return Field(
        lambda pair: [first.write(pair[0]), second.write(pair[1])],
        lambda pair: (first.read(pair[0]), second.read(pair[1])),
    )


def map_of(field: Field) -> Field:
    return Field(
        lambda items: {key: field.write(value) for key, value in items.items()},
        lambda items: {key: field.read(value) for key, value in items.items()},
    )


def by_place(field: Field) -> Field:
    """A dictionary with whole numbers for keys, which JSON holds as a list of pairs."""
    pairs = list_of(pair_of(WHOLE, field))
    return Field(lambda items: pairs.write(items.items()), lambda value: dict(pairs.read(value)))


def record(make: Callable[..., Any], /, **fields: Field) -> Field:
    """An object whose keys in the file are the names of these arguments."""
    named = [(key, field.attribute or key, field) for key, field in fields.items()]
    return Field(
        lambda value: {key: field.write(getattr(value, name)) for key, name, field in named},
        lambda value: make(**{name: field.read(value[key]) for key, name, field in named}),
        kind=make,
    )


def one_of(tag: str, /, **records: Field) -> Field:
    """Any of these records. The key `tag` holds the name that it has here."""
    names = {field.kind: name for name, field in records.items()}
    return Field(
        lambda value: {tag: (name := names[type(value)]), **records[name].write(value)},
        lambda value: records[value[tag]].read(value),
    )
