"""`svrtune fit`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from svrtune.cli import options as o
from svrtune.cli.terminal import announcing_compilation, say, say_json


def fit(
    file: o.TableFile,
    target: o.Target = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Save the model here.")
    ] = None,
    as_json: o.Json = False,
    drop: o.Drop = None,
    features: o.Features = None,
    categorical: o.Categorical = None,
    weight: o.Weight = None,
    sheet: o.Sheet = None,
    encoding: o.Encoding = None,
    separator: o.Separator = None,
    decimal: o.Decimal = None,
    day_first: o.DayFirst = None,
    search: Annotated[
        str, typer.Option(help="auto, nested, grid, heuristic, sequential or around_heuristic.")
    ] = "auto",
    select: Annotated[
        str, typer.Option(help="best, or sparse for a smaller model that is about as good.")
    ] = "best",
    C: o.Penalty = None,
    epsilon: o.Epsilon = None,
    gamma: o.Gamma = None,
    kernel: Annotated[
        str,
        typer.Option(
            help="auto, rbf, matern32, matern52, exponential, linear, poly, sigmoid or tanimoto."
        ),
    ] = "auto",
    degree: Annotated[int, typer.Option(help="Of the poly kernel.")] = 3,
    coef0: Annotated[float, typer.Option(help="Of the poly and sigmoid kernels.")] = 0.0,
    grid_size: Annotated[int, typer.Option(help="Points per axis, for the named searches.")] = 5,
    levels: Annotated[int, typer.Option(help="Depth of nesting, for --search nested.")] = 2,
    scale: Annotated[bool, typer.Option(help="Scale the columns and the target.")] = True,
    spectra: Annotated[
        bool, typer.Option("--spectra", help="The columns are a spectrum, in order.")
    ] = False,
    time_limit: Annotated[
        float | None, typer.Option(help="Seconds, after which to take the best so far.")
    ] = None,
    cv: o.Folds = 5,
    scoring: Annotated[str | None, typer.Option(help="A scikit-learn score's name.")] = None,
    tol: Annotated[float, typer.Option(help="As a share of the target's deviation.")] = 1e-3,
    max_iter: Annotated[int, typer.Option(help="Per fit; -1 is a large, finite budget.")] = -1,
    n_jobs: o.Jobs = None,
    random_state: o.Seed = 0,
    memory_limit: o.Memory = None,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Show progress even off a terminal.")
    ] = False,
) -> None:
    """Tune an SVR on a table."""
    from svrtune import summary
    from svrtune.cli.training import read_options, read_training
    from svrtune.estimators.svrcv import SVRCV
    from svrtune.io.files import check_output

    if output is not None:
        check_output(output, file)
    reading = read_options(sheet, encoding, separator, decimal, day_first)
    given = read_training(file, reading, target, drop, features, categorical, weight)
    model = SVRCV(
        search=search,
        select=select,
        C=o.numbers("--C", C),
        epsilon=o.numbers("--epsilon", epsilon),
        gamma=o.numbers("--gamma", gamma),
        kernel=kernel,
        degree=degree,
        coef0=coef0,
        grid_size=grid_size,
        levels=levels,
        scale=scale,
        spectra=spectra,
        time_limit=time_limit,
        features=given.features,
        cv=cv,
        scoring=scoring,
        tol=tol,
        max_iter=max_iter,
        n_jobs=n_jobs,
        random_state=random_state,
        memory_limit=memory_limit,
        verbose=int(verbose or sys.stderr.isatty()),
    )
    with announcing_compilation():
        model.fit(given.X, given.y, given.weight)
    model.set_params(verbose=0)
    if output is not None:
        model.save(output)
    if as_json:
        say_json(summary.as_json(model.model_))
    else:
        say(model.summary())
        say(f"Saved to {output}." if output else "Not saved: add -o FILE to keep the model.")
