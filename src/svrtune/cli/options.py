"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from svrtune._utils.errors import InputError

_VALUES = "One number fixes it; several, with commas, give the grid or the range."

Target = Annotated[
    str | None,
    typer.Option("--target", "-t", help="The column to predict, or several with commas."),
]
TableFile = Annotated[
    Path, typer.Argument(help="Text, Excel, Parquet, ARFF, MATLAB or LIBSVM; - for standard input.")
]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A file from svrtune fit.")]
Drop = Annotated[str | None, typer.Option(help="Columns to leave out, with commas.")]
Features = Annotated[str | None, typer.Option(help="Use just these columns, even ids.")]
Categorical = Annotated[str | None, typer.Option(help="Columns of codes, to take as categories.")]
Weight = Annotated[str | None, typer.Option(help="A column of row weights.")]
Group = Annotated[
    str | None,
    typer.Option("--group", "--groups", help="Columns that name a group of rows to keep together."),
]
Time = Annotated[
    str | None, typer.Option(help="A column of times: train on earlier rows, test on later.")
]
NoTime = Annotated[
    bool, typer.Option("--no-time", help="Shuffle even if a date column is in row order.")
]
Sheet = Annotated[str | None, typer.Option(help="A workbook's sheet, by name or number.")]
Encoding = Annotated[str | None, typer.Option(help="If not UTF-8, UTF-16 or Windows-1252.")]
Separator = Annotated[
    str | None,
    typer.Option(
        "--separator", "--sep", help="A character, tab, space, or fixed for fixed widths."
    ),
]
SkipLines = Annotated[int, typer.Option(min=0, help="Lines above the table, to pass over.")]
Gaps = Annotated[
    str | None, typer.Option(help="Codes and words for a gap, with commas; '' for no codes.")
]
DateFormat = Annotated[str | None, typer.Option(help="As for strptime, such as %y.%m.%d.")]
Decimal = Annotated[
    str | None, typer.Option(help="The decimal mark, . or , where 1.234 is ambiguous.")
]
DayFirst = Annotated[
    bool | None, typer.Option("--day-first/--month-first", help="Where 01/02/2024 is ambiguous.")
]
Json = Annotated[bool, typer.Option("--json", help="Print only JSON.")]
Penalty = Annotated[
    str | None, typer.Option("--C", "-C", "--c", help=f"The penalty on errors. {_VALUES}")
]
Epsilon = Annotated[str | None, typer.Option(help=f"Half the tube's width. {_VALUES}")]
Gamma = Annotated[str | None, typer.Option(help=f"The kernel's narrowness. {_VALUES}")]
Folds = Annotated[int, typer.Option("--cv", help="Folds of cross-validation.")]
Jobs = Annotated[int | None, typer.Option("--n-jobs", "-j", help="Threads. All cores by default.")]
Device = Annotated[str, typer.Option(help="cpu, or cuda for an NVIDIA GPU.")]
Seed = Annotated[int, typer.Option("--random-state", "--seed", help="Seeds the folds.")]
Memory = Annotated[str | None, typer.Option(help="For kernel values, such as 2GB.")]


def numbers(option: str, text: str | None) -> float | list[float] | None:
    if text is None:
        return None
    try:
        values = [float(part) for part in text.split(",")]
    except ValueError:
        raise InputError(f"{option} takes numbers separated by commas; got {text!r}") from None
    return values[0] if len(values) == 1 else values
