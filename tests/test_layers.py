"""Imports point down the layers of docs/architecture.md, and every module is imported."""

import ast
from pathlib import Path

import svrtune

ROOT = Path(svrtune.__file__).parent
LAYERS = [
    "__main__ __init__",
    "cli",
    "study",
    "plot",
    "estimators",
    "report export",
    "fitting",
    "search",
    "learning",
    "backends",
    "cv",
    "solver",
    "model",
    "transforms kernels table",
    "_utils",
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names.split()}


def imports(path):
    """Dotted names below `svrtune`, each of a module or of something in one."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "svrtune":
            yield from (
                f"{node.module}.{name.name}".removeprefix("svrtune.") for name in node.names
            )


MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): set(imports(path))
    for path in ROOT.rglob("*.py")
}


def test_imports_point_down():
    upward = []
    for module, names in MODULES.items():
        home = module.split(".")[0]
        for layer in {name.split(".")[0] for name in names} - {home, "__version__"}:
            if DEPTH[layer] <= DEPTH[home]:
                upward.append(f"{module} imports {layer}")
    assert not upward


def test_no_module_is_dead():
    names = set().union(*MODULES.values())
    used = names | {name.rpartition(".")[0] for name in names}
    assert {m for m in MODULES if m not in used and not m.endswith("__init__")} == {"__main__"}
