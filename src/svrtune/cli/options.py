"""Options that several commands share."""

from typing import Annotated

import typer

from svrtune.errors import InputError

_VALUES = "One number fixes it; several, with commas, give the grid or the range."

Target = Annotated[str | None, typer.Option("--target", "-t", help="The column to predict.")]
Json = Annotated[bool, typer.Option("--json", help="Print only JSON.")]
Penalty = Annotated[
    str | None, typer.Option("--C", "-C", "--c", help=f"The penalty on errors. {_VALUES}")
]
Epsilon = Annotated[str | None, typer.Option(help=f"Half the tube's width. {_VALUES}")]
Gamma = Annotated[str | None, typer.Option(help=f"The kernel's narrowness. {_VALUES}")]
Folds = Annotated[int, typer.Option("--cv", help="Folds of cross-validation.")]
Jobs = Annotated[int | None, typer.Option("--n-jobs", "-j", help="Threads. All cores by default.")]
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
