"""`svrtune example`: a small generated table to try things on."""

from pathlib import Path
from typing import Annotated

import typer

from svrtune._utils.errors import InputError
from svrtune.cli import options as o
from svrtune.cli.terminal import say


def example(
    output: Annotated[Path, o.option("The CSV file to write.", "--output", "-o")] = Path(
        "example.csv"
    ),
    rows: Annotated[int, typer.Option(min=2, max=10**6, help="How many rows.")] = 400,
    seed: Annotated[int, typer.Option(min=0, help="Another seed gives other rows.")] = 0,
) -> None:
    """Write a made-up table of chemical reactions, whose target is the column "yield"."""
    import numpy as np
    import pandas as pd

    from svrtune._utils.output import whole_file

    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "temperature": random.uniform(40, 120, rows).round(1),
            "minutes": np.exp(random.uniform(1.5, 5.5, rows)).round(),
            "ph": random.uniform(4, 9, rows).round(2),
            "stirring": random.integers(100, 900, rows),
        }
    )
    rate = np.exp((table["temperature"] - 80) / 25) / 30
    purity = np.exp(-(((table["ph"] - 6.8) / 2) ** 2) - ((table["temperature"] - 70) / 70) ** 2)
    converted = 1 - np.exp(-rate * table["minutes"])
    table["yield"] = (5 + 90 * converted * purity + random.normal(0, 1.5, rows)).round(1)
    content = table.to_csv(index=False, lineterminator="\n").encode()
    if output.is_file() and output.read_bytes() != content:
        raise InputError(f"{output} already exists; choose another name with -o")
    with whole_file(output) as temporary:
        temporary.write_bytes(content)
    say(f"Wrote {rows} rows to {output}. Next: svrtune fit {output} --target yield -o example.svr")
