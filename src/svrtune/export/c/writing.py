"""Fills the C file's template. Users' text enters it only as quoted comments and as numbers."""

from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import jinja2
import numpy as np

from svrtune import __version__
from svrtune._utils.output import whole_file
from svrtune.export.c.constants import Tables, number, quoted, utf8
from svrtune.export.c.stages import encoded
from svrtune.export.c.terms import term_code
from svrtune.export.portable import Portable, known_labels
from svrtune.kernels import table as kernels
from svrtune.table.schema import Category


@dataclass(frozen=True)
class _Labels:
    """The tables in which a category's labels are looked up."""

    text: str  # all spellings, each ended by a zero
    levels: str
    count: int


def _labels(category: Category, tables: Tables) -> _Labels:
    known = {label: level for label, level in known_labels(category).items() if "\0" not in label}
    text = np.frombuffer(b"".join(utf8(label) + b"\0" for label in known), np.uint8)
    return _Labels(tables.add(text), tables.add(np.array([*known.values()], np.int32)), len(known))


def _inputs(model: Portable) -> list[tuple[str, str, list[str]]]:
    """For each place in x: its name, what it holds, and any levels."""
    schema = model.schema
    kinds = dict.fromkeys(schema.numbers.tolist(), "number")
    for k, format in schema.formats.items():
        unit = [f"in {quoted(format.unit)}"] if format.unit else []
        unit = ["as a fraction: 12% is 0.12"] if format.unit == "%" else unit
        codes = [f"{code:.15g} is a gap" for code in format.codes]
        kinds[schema.numbers[k]] = ", ".join(["number", *unit, *codes])
    kinds |= {c.place: "date" for c in schema.calendars}
    kinds |= {c.place: "category" for c in schema.categories}
    levels = {c.place: c.levels for c in schema.categories}
    return [(schema.names[j], kinds.get(j, "not used"), levels.get(j, [])) for j in model.inputs]


def write_c(model: Portable, path: Path) -> None:
    tables, schema = Tables(), model.schema
    x = encoded(model, tables)
    terms = [
        [term_code(f"y{t}_term{k}", term, x, tables) for k, term in enumerate(predictor.terms)]
        for t, predictor in enumerate(model.predictors)
    ]
    labels = {model.inputs.index(c.place): _labels(c, tables) for c in schema.categories}
    kept = max(sum(map(len, term.kept.values())) for each in terms for term in each)
    decays = any("decay(" in body for each in terms for term in each for _, body in term.parts)
    environment = jinja2.Environment(
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"number": number, "quoted": quoted}
    template = files(__package__).joinpath("model.c.jinja").read_text("ascii")
    pieces = environment.from_string(template).generate(
        version=__version__,
        inputs=_inputs(model),
        targets=model.targets,
        has_dates=bool(schema.calendars),
        fills_gaps=not np.isnan(schema.fill).any(),
        series=kernels.SERIES if decays else None,
        tables=tables,
        encoded=x,
        terms=terms,
        labels=labels,
        kept=max(1, kept),
    )
    with whole_file(path) as temporary, temporary.open("w", encoding="ascii") as file:
        file.writelines(pieces)
