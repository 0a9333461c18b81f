"""Which export a file name asks for."""

from svrtune._utils.output import PathLike
from svrtune.model.fitted import Model


def export_model(model: Model, path: PathLike) -> None:
    from pathlib import Path

    from svrtune.export.onnx import write_onnx

    write_onnx(model, Path(path))
