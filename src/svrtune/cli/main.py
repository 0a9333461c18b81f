"""The list of commands, and the one place where errors become messages."""

import gc
import signal
import sys
import warnings
from typing import Annotated

import typer

from svrtune import __version__
from svrtune.cli.example import example
from svrtune.cli.fit import fit
from svrtune.cli.predict import predict
from svrtune.cli.saved import export, show
from svrtune.cli.study import compare, study
from svrtune.cli.terminal import note
from svrtune.errors import InputError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (fit, predict, show, export, compare, study, example):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"svrtune {__version__}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Support vector regression that tunes itself."""


def run(arguments: list[str]) -> None:
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: note(f"Warning: {message}")
        try:
            app(arguments, prog_name="svrtune", obj=arguments)
        except InputError as error:
            note(f"Error: {error}")
        except OSError as error:
            note(
                f"Error: {error.filename}: {error.strerror}"
                if error.filename
                else f"Error: {error}"
            )
        except MemoryError:
            note("Error: out of memory; lower --memory-limit or use fewer rows")
    sys.exit(1)


def main() -> None:
    # Unwinding, rather than dying on the spot, removes a half-written temporary file.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    # Collecting the objects that imports make, on the way in and out, is a third of a short run.
    # second.
    gc.set_threshold(200_000)
    try:
        run(sys.argv[1:])
    finally:
        gc.freeze()
