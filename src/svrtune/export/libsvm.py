"""A model in LIBSVM's text format, with its scaling as a range file for `svm-scale -r`."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from svrtune._utils.arrays import Matrix, dense, is_sparse, shifted
from svrtune._utils.errors import Advice, InputError, listing
from svrtune._utils.output import whole_file
from svrtune.export.portable import Portable
from svrtune.model.predictor import Term
from svrtune.table.schema import LIBSVM_TARGET, Schema
from svrtune.transforms.columns import as_given
from svrtune.transforms.steps import FeatureTransform

_KERNELS = {"linear": "linear", "poly": "polynomial", "rbf": "rbf", "sigmoid": "sigmoid"}
_REACH = 1024  # a wide range keeps its slope exact when the columns have a large offset
_INSTEAD = Advice(
    "Export to .c or .onnx, or fit SVRCV(search='nested') with one target and the rbf kernel",
    "Export with --c or --onnx, or fit one target with --search nested and the rbf kernel",
)


def range_file(path: Path) -> Path:
    return path.with_name(f"{path.name}.range")


def _indices(schema: Schema) -> list[int]:
    if schema.origin[:1] == [LIBSVM_TARGET]:
        return [int(schema.names[j]) for j in schema.numbers]  # the training file's own
    return list(map(int, np.searchsorted(schema.matrix_columns, schema.numbers) + 1))


def _main_term(model: Portable) -> Term:
    """A model without scaling takes back its centre, so that LIBSVM can be given the raw rows."""
    term = model.predictors[0].main
    if term.transform.steps:
        return term
    f = term.expansion
    if f.centre is not None and f.kernel.is_linear:
        f = replace(f, intercept=f.intercept - float(f.slopes @ f.centre), centre=None)
    elif f.centre is not None:
        f = replace(f, vectors=shifted(f.vectors, -f.centre), centre=None)
    return replace(term, transform=FeatureTransform([as_given(f.vectors.shape[1])]), expansion=f)


def check_fits(model: Portable) -> None:
    schema, term = model.schema, _main_term(model)
    form, kernel = term.transform.scaling, term.expansion.kernel.name
    if len(model.targets) > 1:
        raise InputError("a LIBSVM model has one target", _INSTEAD)
    awkward = sorted(set(schema.sources[len(schema.numbers) :]))
    if awkward:
        raise InputError(
            f"LIBSVM takes only numbers without gaps, unlike "
            f"{listing(schema.names[j] for j in awkward)}",
            Advice(
                "Fit without them and with search='nested', or export to .c or .onnx",
                "Fit without them (--drop) and with --search nested, or export with --c or --onnx",
            ),
        )
    obstacles = {
        f"the {kernel} kernel": kernel not in _KERNELS,
        "columns on a log-like scale": form.bend is not None and bool(form.bend.any()),
        f"an index 0 under the {kernel} kernel": kernel in ("poly", "sigmoid")
        and _indices(schema)[0] == 0,
        "transforms beyond scaling, such as warps": not term.transform.only_scales,
        "an average of models": len(model.terms) > 1,
        "a target on a log scale": term.target.lift is not None,
        "a floor of zero under the predictions": term.target.floor > -math.inf,
    }
    if found := [name for name, present in obstacles.items() if present]:
        raise InputError(f"LIBSVM's format cannot hold {' or '.join(found)}", _INSTEAD)


def _pairs(vectors: Matrix, i: int, indices: list[int]) -> str:
    if is_sparse(vectors):
        span = slice(*vectors.indptr[i : i + 2])
        cells = sorted(zip(vectors.indices[span], vectors.data[span], strict=True))
    else:
        cells = list(enumerate(vectors[i]))
    return " ".join(f"{indices[j]}:{value:.17g}" for j, value in cells if value)


def write_libsvm(model: Portable, path: Path) -> None:
    """Predictions come out in the target's units: its scale is folded into the coefficients."""
    check_fits(model)
    term, schema = _main_term(model), model.schema
    f, form, target = term.expansion, term.transform.scaling, term.target
    indices, live = _indices(schema), np.flatnonzero(form.factor)
    factor, vectors, intercept = form.factor[live], f.vectors, f.intercept
    middle = form.centre[live] + (0 if f.centre is None else f.centre[live] / factor)
    if indices[0] == 0 and form.factor[0] and middle[0]:
        # svm-scale skips an absent index 0, so that column's zero must stay zero.
        shift, middle[0], vectors = middle[0] * factor[0], 0, dense(vectors).copy()
        if f.kernel.name == "linear":
            intercept -= shift * float(f.coef @ vectors[:, 0])
        else:
            vectors[:, 0] += shift
    ranges = ["x", f"{-_REACH} {_REACH}"]
    ranges += [
        f"{indices[j]} {m - _REACH / s:.17g} {m + _REACH / s:.17g}"
        for j, m, s in zip(live, middle, factor, strict=True)
    ]
    lines = ["svm_type epsilon_svr", f"kernel_type {_KERNELS[f.kernel.name]}"]
    used = {"poly": ["degree", "gamma", "coef0"], "sigmoid": ["gamma", "coef0"], "rbf": ["gamma"]}
    lines += [f"{name} {getattr(f.kernel, name):.17g}" for name in used.get(f.kernel.name, ())]
    rho = -(intercept * target.spread + target.centre)
    lines += ["nr_class 2", f"total_sv {len(f.coef)}", f"rho {rho:.17g}", "SV"]
    lines += [
        f"{c * target.spread:.17g} {_pairs(vectors, i, indices)}" for i, c in enumerate(f.coef)
    ]
    with whole_file(path) as first, whole_file(range_file(path)) as second:
        first.write_text("\n".join(lines) + "\n", "ascii")
        second.write_text("\n".join(ranges) + "\n", "ascii")
