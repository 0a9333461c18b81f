"""`svrtune predict`."""

from pathlib import Path
from typing import Annotated

import typer

from svrtune.cli import options as o
from svrtune.cli.terminal import announcing_compilation, note


def predict(
    model_file: o.ModelFile,
    file: Annotated[Path, typer.Argument(help="The rows to predict; - for standard input.")],
    *,
    output: Annotated[
        Path | None,
        o.option(
            "A .csv, .tsv, .xlsx or .parquet file. By default, CSV is printed.", "--output", "-o"
        ),
    ] = None,
    coverage: Annotated[
        float, o.option("The share of rows that lower and upper should hold.")
    ] = 0.9,
    reading: o.Reading,
    n_jobs: o.Jobs = None,
    device: o.Device = "cpu",
) -> None:
    """Add a prediction, its interval and any warning to each row of a table."""
    from svrtune._utils.memory import memory_bytes
    from svrtune._utils.output import check_output
    from svrtune._utils.resources import open_gpu
    from svrtune.cli.predicting import Predictions
    from svrtune.cli.training import read_options
    from svrtune.export.model_file.archive import read_model
    from svrtune.table.files.writing import write_table

    if output is not None and str(output) != "-":
        check_output(output, file, model_file)
    model = read_model(model_file)
    predictions = Predictions(model, coverage, n_jobs, open_gpu(device, memory_bytes(None)))
    with announcing_compilation():
        write_table(predictions.added_to(file, read_options(reading)), output)
    for line in predictions.summary(output):
        note(line)
