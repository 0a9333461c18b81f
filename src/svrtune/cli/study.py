"""`svrtune compare` and `svrtune study`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from svrtune.cli import options as o
from svrtune.cli.terminal import announcing_compilation, say, say_json


def compare(
    file: o.TableFile,
    roles: o.Roles,
    reading: o.Reading,
    as_json: o.Json = False,
    C: Annotated[
        float | None,
        o.option("Hold C here, not at the rule of thumb.", "--C", "-C", "--c"),
    ] = None,
    cv: o.Folds = 5,
    max_rows: Annotated[int, o.option("Search on at most this many rows.")] = 2000,
    n_jobs: o.Jobs = None,
    random_state: o.Seed = 0,
    memory_limit: o.Memory = None,
) -> None:
    """Compare every search method on a table."""
    from svrtune.cli.training import read_training
    from svrtune.study import compare as comparison

    given = read_training(file, roles, reading)
    with announcing_compilation():
        table = comparison.compare(
            given.X,
            given.y,
            given.weight,
            **given.order,
            features=given.features,
            C=C,
            cv=cv,
            max_rows=max_rows,
            random_state=random_state,
            n_jobs=n_jobs,
            memory_limit=memory_limit,
        )
    if as_json:
        say_json(table.to_dict("records"))
        return
    say(
        table.iloc[:, :6].to_string(
            index=False, float_format="{:.4g}".format, formatters={"seconds": "{:.2f}".format}
        )
    )
    say(
        f"\nEach method searched the same {table.attrs['train_rows']:,} rows; cv_rmse is its "
        f"tuning score.\ntest_rmse is on {table.attrs['test_rows']:,} rows that no search saw. "
        f"All but auto hold C at {table['C'][0]:.3g}."
    )


def study(
    output: Annotated[Path, o.option("The folder to write into.", "--output", "-o")],
    draws: Annotated[int, typer.Option(min=1, help="Samples of each function, for Table I.")] = 20,
    picture_format: Annotated[
        Literal["png", "svg"], o.option("Of the pictures.", "--format")
    ] = "png",
    n_jobs: o.Jobs = None,
) -> None:
    """Reproduce the nested-grid study, as tables and pictures."""
    import pandas as pd
    from rich.console import Console
    from rich.progress import track

    from svrtune._utils.output import whole_file
    from svrtune.study import figures, table

    output.mkdir(parents=True, exist_ok=True)
    seeds = track(
        range(draws), "Table I", console=Console(stderr=True), disable=not sys.stderr.isatty()
    )
    with announcing_compilation():
        each = pd.DataFrame([row for seed in seeds for row in table.one_draw(seed, n_jobs=n_jobs)])
        tables = {
            "table1": table.table_one(each),
            "table1_draws": each,
            "figures": figures.figure_table(draws * 5 // 2),
        }
        for name, frame in tables.items():
            with whole_file(output / f"{name}.csv") as temporary:
                frame.to_csv(temporary, index=False, float_format="%.5g")
        for name, figure in figures.pictures():
            with whole_file(output / f"{name}.{picture_format}") as temporary:
                figure.savefig(temporary, dpi=100)
    shown = ["function", "rules", "method", "candidates", "cv_mse", "published_cv_mse", "rmse_true"]
    say(tables["table1"][shown].to_string(index=False, float_format="{:.4g}".format, na_rep=""))
    say(f"\nMedians of {draws} draws. The full tables and the pictures are in {output}.")
