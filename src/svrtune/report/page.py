"""Fills the report's template. Escaping is on, so names and cells stay text."""

from importlib.resources import files

import jinja2

from svrtune._utils.output import PathLike, whole_file
from svrtune.model.fitted import Model
from svrtune.report import pictures, summary
from svrtune.table import notes


def write_report(model: Model, path: PathLike) -> None:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["figure"] = summary.figure
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    command_line = model.from_command_line  # advice is for whoever fitted it
    page = template.render(
        model=model, summary=summary, pictures=pictures, notes=notes, command_line=command_line
    )
    with whole_file(path) as temporary:
        temporary.write_text(page, "utf-8")
