"""Writes docs/reference.md from the docstrings and the command line's own help."""

import inspect
from pathlib import Path

import typer

import svrtune
from svrtune import plot
from svrtune.cli.main import app

PATH = Path(__file__).parents[1] / "docs" / "reference.md"
HEAD = """# Reference

This page is made from the code's own descriptions.
[Estimators](estimators.md) explains the parameters at more length.
"""


def call(name, function):
    given = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    plain = inspect.Signature([p.replace(annotation=p.empty) for p in given])
    return f"{name}{plain}"


def entry(name, function):
    return f"- `{call(name, function)}`: {' '.join(inspect.getdoc(function).split())}"


def estimator(kind):
    methods = {
        name: member
        for name, member in inspect.getmembers(kind, inspect.isfunction)
        if member.__module__.startswith("svrtune") and "request" not in name and name[0] != "_"
    }
    yield f"## svrtune.{kind.__name__}\n"
    yield f"`{call(kind.__name__, kind.__init__)}`\n"
    yield f"```text\n{inspect.getdoc(kind)}\n```\n"
    yield from (entry(name, method) for name, method in methods.items())


def options(command):
    yield "| argument or option | default | meaning |\n| --- | --- | --- |"
    for p in command.params:
        names = ", ".join(f"`{name}`" for name in (*p.opts, *p.secondary_opts))
        names = names if p.opts[0][0] == "-" else f"`{p.name.upper()}`"
        default = {True: "on", False: "off"}[p.default] if type(p.default) is bool else p.default
        yield f"| {names} | {'' if default is None else default} | {p.help} |"


def lines():
    yield HEAD
    public = [getattr(svrtune, name) for name in svrtune.__all__]
    for kind in (each for each in public if hasattr(each, "fit")):
        yield from (*estimator(kind), "")
    yield "## Functions and errors\n"
    yield from (entry(f"svrtune.{f.__name__}", f) for f in public if inspect.isfunction(f))
    yield f"- `svrtune.InputError`: {inspect.getdoc(svrtune.InputError).splitlines()[0]}"
    yield f"\n## svrtune.plot\n\n{inspect.getdoc(plot)}\n"
    yield from (entry(name, getattr(plot, name)) for name in plot.__all__)
    yield "\n## Command line\n\n`svrtune --version` prints the version. Each command has `--help`."
    for name, command in typer.main.get_command(app).commands.items():
        yield f"\n### svrtune {name}\n\n{command.help}\n"
        yield from options(command)


def text():
    return "\n".join(lines()) + "\n"


if __name__ == "__main__":
    PATH.write_text(text(), "utf-8")
