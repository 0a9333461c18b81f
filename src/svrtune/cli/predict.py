"""`svrtune predict`."""

from pathlib import Path
from typing import Annotated

import typer

from svrtune.cli import options as o
from svrtune.cli.terminal import announcing_compilation, note


def predict(
    model_file: o.ModelFile,
    file: Annotated[Path, typer.Argument(help="The rows to predict; - for standard input.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            help="A .csv, .tsv, .xlsx or .parquet file. By default, CSV is printed.",
        ),
    ] = None,
    coverage: Annotated[
        float, typer.Option(help="The share of rows that lower and upper should hold.")
    ] = 0.9,
    sheet: o.Sheet = None,
    encoding: o.Encoding = None,
    separator: o.Separator = None,
    skip_lines: o.SkipLines = 0,
    decimal: o.Decimal = None,
    day_first: o.DayFirst = None,
    date_format: o.DateFormat = None,
    gaps: o.Gaps = None,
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
    options = read_options(
        sheet, encoding, separator, skip_lines, decimal, day_first, date_format, gaps
    )
    predictions = Predictions(model, coverage, n_jobs, open_gpu(device, memory_bytes(None)))
    with announcing_compilation():
        write_table(predictions.added_to(file, options), output)
    for line in predictions.summary(output):
        note(line)
