"""`svrtune fit`."""

import shlex
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from svrtune._utils.errors import InputError
from svrtune.cli import options as o
from svrtune.cli.terminal import announcing_compilation, say, say_json


def fit(
    context: typer.Context,
    file: o.TableFile,
    target: o.Target = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Save the model here.")
    ] = None,
    report: Annotated[Path | None, typer.Option(help="Write an HTML report here.")] = None,
    as_json: o.Json = False,
    assess: Annotated[
        bool, typer.Option(help="Measure the error on rows that the search never saw.")
    ] = True,
    test: Annotated[Path | None, typer.Option(help="Measure it on this table instead.")] = None,
    outer_cv: Annotated[int, typer.Option(help="Outer folds, for that error.")] = 5,
    drop: o.Drop = None,
    features: o.Features = None,
    categorical: o.Categorical = None,
    weight: o.Weight = None,
    group: o.Group = None,
    time: o.Time = None,
    no_time: o.NoTime = False,
    sheet: o.Sheet = None,
    encoding: o.Encoding = None,
    separator: o.Separator = None,
    skip_lines: o.SkipLines = 0,
    decimal: o.Decimal = None,
    day_first: o.DayFirst = None,
    date_format: o.DateFormat = None,
    gaps: o.Gaps = None,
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
    max_support_vectors: Annotated[
        int | None, typer.Option(help="Fit on this many landmark rows, for a small model.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(help="A Dask scheduler's address, to spread the search over.")
    ] = None,
    tol: Annotated[float, typer.Option(help="As a share of the target's deviation.")] = 1e-3,
    max_iter: Annotated[int, typer.Option(help="Per fit; -1 is a large, finite budget.")] = -1,
    n_jobs: o.Jobs = None,
    device: o.Device = "cpu",
    random_state: o.Seed = 0,
    memory_limit: o.Memory = None,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Show progress even off a terminal.")
    ] = False,
) -> None:
    """Tune an SVR on a table."""
    from svrtune._utils.output import check_output
    from svrtune.cli.training import read_options, read_training
    from svrtune.estimators.svrcv import SVRCV
    from svrtune.export.model_file.archive import write_model
    from svrtune.report import summary

    if test is not None and not assess:
        raise InputError("--test and --no-assess contradict each other")
    for path, other in ((output, report), (report, output)):
        if path is not None:
            check_output(path, file, test, other)
    reading = read_options(
        sheet, encoding, separator, skip_lines, decimal, day_first, date_format, gaps
    )
    given = read_training(file, reading, target, drop, features, categorical, weight)
    estimator = SVRCV(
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
        outer_cv=outer_cv if assess else None,
        scoring=scoring,
        max_support_vectors=max_support_vectors,
        client=scheduler,
        tol=tol,
        max_iter=max_iter,
        n_jobs=n_jobs,
        device=device,
        random_state=random_state,
        memory_limit=memory_limit,
        verbose=int(verbose or sys.stderr.isatty()),
    )
    test_table = None if test is None else given.test_table(test, reading)
    with announcing_compilation():
        estimator.fit(
            given.X, given.y, given.weight, **given.order(group, time, no_time), test=test_table
        )
        command = shlex.join(["svrtune", *context.obj])
        model = replace(estimator.model_, command=command, from_command_line=True)
        if output is not None:
            write_model(model, output)
        if report is not None:
            from svrtune.report.page import write_report

            write_report(model, report)
    if as_json:
        say_json(summary.as_json(model, command_line=True))
        return
    say(summary.describe(model, command_line=True))
    say(f"Saved to {output}." if output else "Not saved: add -o FILE to keep the model.")
    if report is not None:
        say(f"The report is in {report}.")
