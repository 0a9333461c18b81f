"""A model's document in a zip archive: JSON, with its arrays as members of their own."""

import hashlib
import io
import json
import math
import platform
import zipfile
import zlib
from typing import Any

import numpy as np

from svrtune import __version__
from svrtune._utils.arrays import is_sparse
from svrtune._utils.errors import InputError
from svrtune._utils.output import PathLike, whole_file
from svrtune.export.model_file.layout import MODEL, VERSION
from svrtune.export.model_file.migrations import MIGRATIONS
from svrtune.kernels.table import NAMES
from svrtune.model.fitted import Model

FORMAT = "svrtune-model"
MOST_BYTES = 2**33  # unpacked


def current_versions() -> dict[str, str]:
    import numba
    import sklearn

    return {
        "svrtune": __version__,
        "python": platform.python_version(),
        "numpy": np.__version__,
        "numba": numba.__version__,
        "scikit-learn": sklearn.__version__,
    }


def _encode(value: Any, members: dict[str, bytes]) -> Any:
    if isinstance(value, np.ndarray):
        name, buffer = f"arrays/{len(members)}.npy", io.BytesIO()
        np.save(buffer, np.ascontiguousarray(value), allow_pickle=False)
        members[name] = buffer.getvalue()
        return {"type": "array", "file": name}
    if is_sparse(value):
        parts = [value.data, value.indices, value.indptr]
        return {"type": "csr", "shape": list(value.shape), "parts": _encode(parts, members)}
    if isinstance(value, dict):
        return {key: _encode(item, members) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_encode(item, members) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return {"type": "float", "value": str(value)}
    value = value.item() if isinstance(value, np.generic) else value
    return (
        value if isinstance(value, str | int | float | None) else str(value)
    )  # an odd column name


def _decode(value: Any, members: dict[str, bytes]) -> Any:
    if isinstance(value, list):
        return [_decode(item, members) for item in value]
    if not isinstance(value, dict):
        return value
    kind = value.get("type")
    if kind == "array":
        stream = io.BytesIO(members[value["file"]])
        np.lib.format.read_magic(stream)
        shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
        # Unlike np.load, this cannot be made to allocate more than the file holds.
        return np.frombuffer(bytearray(stream.read()), dtype).reshape(shape)
    if kind == "csr":
        from scipy.sparse import csr_array

        matrix = csr_array(tuple(_decode(value["parts"], members)), shape=tuple(value["shape"]))
        matrix.check_format(full_check=True)
        return matrix
    if kind == "float":
        return float(value["value"])
    return {key: _decode(item, members) for key, item in value.items()}


def _digest(members: dict[str, bytes]) -> str:
    digest = hashlib.sha256()
    for name in sorted(members):
        digest.update(name.encode() + hashlib.sha256(members[name]).digest())
    return digest.hexdigest()


def write_model(model: Model, path: PathLike) -> None:
    members: dict[str, bytes] = {}
    document = _encode(MODEL.write(model), members)
    members["model.json"] = json.dumps(document, allow_nan=False).encode()
    manifest = {"format": FORMAT, "version": VERSION, "sha256": _digest(members)}
    with whole_file(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for name, content in {"manifest.json": json.dumps(manifest).encode(), **members}.items():
            # A fixed date, so that the same model gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 1)


def _verify(model: Model) -> None:
    """Compiled code trusts shapes, so a file must not be able to lie about them."""
    schema = model.schema
    sound = bool(model.targets) and set(schema.used) <= set(range(len(schema.names)))
    row = np.zeros((1, len(schema.sources)))
    for fitted in model.targets:
        sound &= bool(fitted.predictor.terms) and fitted.known.shape[1] == row.shape[1]
        for term in fitted.predictor.terms:
            f, points = term.expansion, term.points(row).X
            sound &= f.kernel.name in NAMES and f.vectors.shape == (*f.coef.shape, points.shape[1])
            for part, kernel in f.kernel.summands:
                sound &= kernel.name in NAMES and not kernel.summands
                sound &= len(part.apart) <= points.shape[1]
            sound &= f.vectors.dtype == f.coef.dtype == points.dtype == np.float64
            sound &= math.isfinite(fitted.params["C"] + f.intercept + f.kernel.gamma)
    if not sound:
        raise ValueError("its parts do not fit together")


def _read(archive: zipfile.ZipFile, path: PathLike) -> Model:
    if sum(entry.file_size for entry in archive.infolist()) > MOST_BYTES:
        raise InputError(
            f"{path} unpacks to more than {MOST_BYTES >> 30} GB, the limit for a model"
        )
    manifest = json.loads(archive.read("manifest.json"))
    if manifest["format"] != FORMAT:
        raise ValueError("it is another kind of archive")
    if manifest["version"] > VERSION:
        raise InputError(
            f"{path} has model format version {manifest['version']}, newer than this svrtune "
            f"reads ({VERSION}); upgrade svrtune"
        )
    members = {name: archive.read(name) for name in archive.namelist() if name != "manifest.json"}
    if _digest(members) != manifest["sha256"]:
        raise ValueError("its checksum does not match, so it was altered")
    document = _decode(json.loads(members["model.json"]), members)
    for version in range(manifest["version"], VERSION):
        document = MIGRATIONS[version](document)
    model: Model = MODEL.read(document)
    _verify(model)
    return model


def read_model(path: PathLike) -> Model:
    damage = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, LookupError)
    with open(path, "rb") as file:
        try:
            return _read(zipfile.ZipFile(file), path)
        except InputError:
            raise
        except (*damage, ValueError, TypeError, AttributeError, StopIteration) as error:
            raise InputError(f"{path} is damaged or is not a svrtune model: {error}") from error
