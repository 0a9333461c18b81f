"""Which export a file name asks for."""

from pathlib import Path
from typing import Any

from svrtune._utils.errors import InputError
from svrtune._utils.output import PathLike
from svrtune.export.c.writing import write_c
from svrtune.export.libsvm import write_libsvm
from svrtune.export.portable import Portable
from svrtune.model.fitted import Model
from svrtune.model.predictor import Expansion


def _write(model: Portable, path: Path) -> None:
    match path.suffix.lower():
        case ".c":
            write_c(model, path)
        case ".libsvm":
            write_libsvm(model, path)
        case ".onnx":
            from svrtune.export.onnx import write_onnx  # needs an optional package

            write_onnx(model, path)
        case _:
            raise InputError(
                f"cannot tell a format from the name {path.name!r}; end it in .c, .onnx or .libsvm"
            )


def export_model(model: Model, path: PathLike) -> None:
    _write(Portable.of_model(model), Path(path))


def export_function(
    expansion: Expansion, names: list[Any] | None, width: int, path: PathLike
) -> None:
    """One SVR without preprocessing, on `width` columns that may have `names`."""
    _write(Portable.of_function(expansion, names, width), Path(path))
