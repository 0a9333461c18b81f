"""Options that several commands share."""

import functools
import inspect
import itertools
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

import typer

from svrtune._utils.errors import InputError

_VALUES = "One number fixes it; several, with commas, give the grid or the range."
_SEPARATORS = "A character, tab, space, or fixed for fixed widths."
_DECIMAL = "The decimal mark, . or , where 1.234 is ambiguous."
_ORDER = "Where 01/02/2024 is ambiguous."
_GAPS = "Codes and words for a gap, with commas; '' for no codes."
_TIME = "A column of times: train on earlier rows, test on later."
_TARGETS = "The column to predict, or several with commas."
_GROUPS = "Columns that name a group of rows to keep together."


def option(help: str, *names: str) -> Any:
    return typer.Option(*names, help=help)


TableFile = Annotated[
    Path, typer.Argument(help="Text, Excel, Parquet, ARFF, MATLAB or LIBSVM; - for standard input.")
]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A file from svrtune fit.")]
Json = Annotated[bool, option("Print only JSON.", "--json")]
Penalty = Annotated[str | None, option(f"The penalty on errors. {_VALUES}", "--C", "-C", "--c")]
Epsilon = Annotated[str | None, option(f"Half the tube's width. {_VALUES}")]
Gamma = Annotated[
    str | None, option(f"The kernel's narrowness, or scikit-learn's scale or auto. {_VALUES}")
]
Sigma = Annotated[str | None, option(f"The kernel's width, in the place of --gamma. {_VALUES}")]
Folds = Annotated[int, option("Folds of cross-validation.", "--cv")]
Jobs = Annotated[int | None, option("Threads. All cores by default.", "--n-jobs", "-j")]
Device = Annotated[str, option("cpu, or cuda for an NVIDIA GPU.")]
Seed = Annotated[int, option("Seeds the folds.", "--random-state", "--seed")]
Memory = Annotated[str | None, option("For kernel values, such as 2GB.")]


def _number_or_word(text: str) -> float | str:
    return text if text.isalpha() else float(text)


# The options that take several values: how each is read, and what it is called.
LISTS: dict[str, tuple[Callable[[str], Any], str]] = {
    **dict.fromkeys(("C", "epsilon", "sigma"), (float, "numbers")),
    "gamma": (_number_or_word, "numbers, scale or auto"),
    "degree": (int, "whole numbers"),
    "kernel": (str, "names"),
}


def values_of(name: str, text: str | None) -> Any:
    """One value, or a list of them if there are commas."""
    if text is None:
        return None
    read, what = LISTS[name]
    try:
        values = [read(part.strip()) for part in text.split(",")]
    except ValueError:
        raise InputError(f"--{name} takes {what} separated by commas; got {text!r}") from None
    return values[0] if len(values) == 1 else values


@dataclass(frozen=True)
class Reading:
    """How to read a file."""

    sheet: Annotated[str | None, option("A workbook's sheet, by name or number.")] = None
    encoding: Annotated[str | None, option("If not UTF-8, UTF-16 or Windows-1252.")] = None
    separator: Annotated[str | None, option(_SEPARATORS, "--separator", "--sep")] = None
    skip_lines: Annotated[int, typer.Option(min=0, help="Lines to pass over first.")] = 0
    decimal: Annotated[str | None, option(_DECIMAL)] = None
    day_first: Annotated[bool | None, option(_ORDER, "--day-first/--month-first")] = None
    date_format: Annotated[str | None, option("As for strptime, such as %y.%m.%d.")] = None
    gaps: Annotated[str | None, option(_GAPS)] = None


@dataclass(frozen=True)
class Roles:
    """What a training table's columns are for."""

    target: Annotated[str | None, option(_TARGETS, "--target", "-t")] = None
    drop: Annotated[str | None, option("Columns to leave out, with commas.")] = None
    features: Annotated[str | None, option("Use just these columns, even ids.")] = None
    categorical: Annotated[str | None, option("Columns of codes, to take as categories.")] = None
    weight: Annotated[str | None, option("A column of row weights.")] = None
    group: Annotated[str | None, option(_GROUPS, "--group", "--groups")] = None
    time: Annotated[str | None, option(_TIME)] = None
    no_time: Annotated[bool, option("Shuffle even if dates are in row order.", "--no-time")] = False


def with_shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Typer takes no records, so a parameter that is one appears to it as that record's fields."""
    own = inspect.signature(command).parameters
    shared = {name: p.annotation for name, p in own.items() if p.annotation in (Reading, Roles)}

    @functools.wraps(command)
    def flat(**given: Any) -> None:
        for name, record in shared.items():
            given[name] = record(**{field.name: given.pop(field.name) for field in fields(record)})
        command(**given)

    each = (
        inspect.signature(shared[n]).parameters.values() if n in shared else [own[n]] for n in own
    )
    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in itertools.chain(*each)]
    flat.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return flat
