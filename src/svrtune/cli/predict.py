"""`svrtune predict`."""

from pathlib import Path
from typing import Annotated

import typer

from svrtune.cli import options as o
from svrtune.cli.terminal import announcing_compilation, note


def predict(
    model_file: Annotated[Path, typer.Argument(metavar="MODEL", help="A file from svrtune fit.")],
    file: Annotated[Path, typer.Argument(help="The rows to predict.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The table to write.")],
    n_jobs: o.Jobs = None,
) -> None:
    """Add a prediction to each row of a table."""
    from svrtune.io.archive import read_model
    from svrtune.io.files import check_output, whole_file
    from svrtune.io.tables import numbers, read_cells

    check_output(output, file, model_file)
    model, cells = read_model(model_file), read_cells(file)
    X = numbers(cells, model.columns, file).to_numpy()
    name = "prediction"
    while name in cells:
        name += "_2"
    with announcing_compilation():
        cells[name] = model.targets[0].regressor(X, n_jobs)
    with whole_file(output) as temporary:
        cells.to_csv(temporary, index=False)
    note(f"Wrote {len(cells)} predictions to {output}.")
