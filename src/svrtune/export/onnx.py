"""A model as a float64 ONNX graph of basic operators, with its preprocessing inside.

ONNX's own SVMRegressor is float32 only, which can cost more than the model's whole error.
"""

import json
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from svrtune import __version__
from svrtune._utils.arrays import Floats, dense, squared_norms
from svrtune._utils.errors import InputError, needs_extra
from svrtune._utils.output import whole_file
from svrtune.export.portable import Portable, known_labels
from svrtune.kernels import table as kernels
from svrtune.kernels.tiles import is_remote, remote_columns
from svrtune.model.predictor import Expansion, Term
from svrtune.table.schema import Calendar, Category, Schema
from svrtune.transforms import steps
from svrtune.transforms.target import LARGEST_LOG

with needs_extra("onnx"):
    from onnx import TensorProto, checker, helper, numpy_helper

_MOST_CELLS = 2**27  # protobuf stops at 2 GB
_BLOCK_CELLS = 2**17  # in one result, so that a block's results stay in the cache
_BLOCKS_IN_A_CONSTANT = 8  # about so many results are held at once
_BLOCK_ROWS = "svrtune/rows"


class _Graph:
    """Calling it adds a node. Text arguments name earlier results; all others are constants."""

    def __init__(self) -> None:
        self.inputs: list[Any] = []
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.count = 0  # of the nodes, those inside loops too

    def __call__(self, operator: str, *arguments: Any, **attributes: Any) -> str:
        names = [a if isinstance(a, str) else self._constant(a) for a in arguments]
        result = f"svrtune/{operator}{self.count}"
        self.count += 1
        self.nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def _constant(self, value: Any) -> str:
        name = f"svrtune/constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def name(self, x: str, name: str) -> None:
        self.nodes.append(helper.make_node("Identity", [x], [name]))

    def body(self, first: int, inputs: list[Any], outputs: list[Any]) -> Any:
        """Moves the nodes from `first` on to a loop's own graph."""
        nodes, self.nodes = self.nodes[first:], self.nodes[:first]
        return helper.make_graph(nodes, f"svrtune/body{self.count}", inputs, outputs)

    def input(self, name: str, kind: int, *shape: int) -> str:
        """Returns the rows of the current block."""
        self.inputs.append(helper.make_tensor_value_info(name, kind, ["rows", *shape]))
        return self("Gather", name, _BLOCK_ROWS)

    def columns(self, x: str, places: Any) -> str:
        return self("Gather", x, np.asarray(places, np.int64), axis=1)

    def double(self, x: str) -> str:
        return self("Cast", x, to=TensorProto.DOUBLE)

    def beside(self, parts: list[str]) -> str:
        return self("Concat", *parts, axis=1)

    def row_sums(self, x: str) -> str:
        return self("ReduceSum", x, [1])

    def filled(self, x: str, fill: Any) -> tuple[str, str]:
        gaps = self("IsNaN", x)
        return self("Where", gaps, fill, x), self.double(gaps)


def _matrix(name: str) -> Any:
    return helper.make_tensor_value_info(name, TensorProto.DOUBLE, None)


def _one_hot(g: _Graph, name: str, category: Category) -> str:
    labels, known = g.input(name, TensorProto.STRING), known_labels(category)
    codes = g(
        "LabelEncoder",
        labels,
        domain="ai.onnx.ml",
        keys_strings=list(known),
        values_int64s=list(known.values()),
        default_int64=-1,
    )
    return g.double(
        g("Equal", g("Unsqueeze", codes, [1]), np.arange(len(category.levels), dtype=np.int64))
    )


def _calendar(g: _Graph, name: str, calendar: Calendar) -> list[str]:
    days, gaps = g.filled(g("Unsqueeze", g.input(name, TensorProto.DOUBLE), [1]), calendar.fill)
    waves = [
        g("Sin", g("Add", g("Mul", days, 2 * math.pi / p), [0, math.pi / 2]))
        for p in calendar.periods
    ]
    return [days, *waves, gaps] if calendar.marked else [days, *waves]


def _encoded(g: _Graph, schema: Schema) -> str:
    names, parts = [str(name) for name in schema.names], []
    if len(schema.numbers):
        if schema.only_numbers:
            columns = schema.matrix_columns
            x = g.columns(
                g.input("X", TensorProto.DOUBLE, len(columns)),
                np.searchsorted(columns, schema.numbers),
            )
        else:
            x = g.beside(
                [g("Unsqueeze", g.input(names[j], TensorProto.DOUBLE), [1]) for j in schema.numbers]
            )
        for code, places in schema.codes.items():
            codes = np.where(np.isin(np.arange(len(schema.numbers)), places), code, np.nan)
            x = g("Where", g("Equal", x, codes), np.nan, x)
        x, gaps = g.filled(x, schema.fill)
        parts += [x, g.columns(gaps, schema.marked)] if len(schema.marked) else [x]
    parts += [_one_hot(g, names[c.place], c) for c in schema.categories]
    parts += [part for c in schema.calendars for part in _calendar(g, names[c.place], c)]
    if schema.limits:  # a number is never a limit
        parts.append(g("Mul", g.columns(parts[0], [0] * len(schema.limits)), 0.0))
    return g.beside(parts)


def _stepped(g: _Graph, x: str, step: steps.Step, width: int) -> str:
    """One step of a transform, on so many columns."""
    match step:
        case steps.NormaliseRows():
            x = g("Sub", x, g("Div", g.row_sums(x), float(width)))
            deviation = g("Sqrt", g("Div", g.row_sums(g("Mul", x, x)), float(width)))
            return g("Div", x, g("Add", deviation, steps.LEAST_DEVIATION))
        case steps.SlidingFilter(taps):
            parts = (g("Slice", x, [k], [k + width - len(taps) + 1], [1]) for k in range(len(taps)))
            return g("Sum", *[g("Mul", part, tap) for part, tap in zip(parts, taps, strict=True)])
        case steps.ScaleColumns(centre, factor, bend, knee):
            z = g("Mul", g("Sub", x, centre), factor)
            if bend is None:
                return z
            size = g("Abs", g("Div", x, knee))  # Asinh is float32 only
            log = g("Log", g("Add", size, g("Sqrt", g("Add", g("Mul", size, size), 1.0))))
            return g("Add", z, g("Mul", g("Mul", log, g("Sign", x)), bend))
        case steps.MixColumns(matrix):
            return g("MatMul", x, matrix)
        case steps.WarpColumns(ramps, rises):
            x = g("Div", g("Sub", g.columns(x, ramps.column), ramps.start), ramps.width)
            return g("MatMul", g("Min", g("Max", x, ramps.low), ramps.high), rises)
        case steps.OnSome(columns, transform):
            own = _transformed(g, g.columns(x, columns), transform, len(columns))
            return g.beside([own, g.columns(x, np.delete(np.arange(width), columns))])


def _transformed(g: _Graph, x: str, transform: steps.FeatureTransform, width: int) -> str:
    for step in transform.steps:
        x, width = _stepped(g, x, step, width), step(np.zeros((1, width))).shape[1]
    return x


def _dots_and_norms(g: _Graph, z: str, vectors: Floats) -> tuple[str, str]:
    """a·b and |a|² + |b|², for each row and support vector."""
    return g("MatMul", z, vectors.T), g("Add", g.row_sums(g("Mul", z, z)), squared_norms(vectors))


def _squared_distances(g: _Graph, z: str, f: Expansion) -> str:
    vectors = dense(f.vectors)
    remote = remote_columns(f.kernel, vectors) & is_remote(f.kernel, f.points)
    near = g("Mul", z, 1.0 - remote) if remote.any() else z
    dots, norms = _dots_and_norms(g, near, vectors * ~remote)
    d2 = g("Sub", norms, g("Add", dots, dots))
    d2 = g("Where", g("Less", d2, g("Mul", norms, kernels.SAME_POINT)), 0.0, d2)
    for j in np.flatnonzero(remote):
        difference = g("Sub", g.columns(z, [j]), vectors[:, j])
        d2 = g("Add", d2, g("Mul", difference, difference))
    return d2


def _manhattan_distances(g: _Graph, z: str, vectors: Floats) -> str:
    """In a loop over the columns, since a runtime may hold all terms of a plain sum at once."""
    total = g("MatMul", g.row_sums(g("Mul", z, 0.0)), np.zeros((1, len(vectors))))
    if vectors.shape[1] == 0:
        return total
    cells, outer = g("Unsqueeze", g("Transpose", z), [2]), len(g.nodes)
    so_far, own, theirs = (f"svrtune/{name}{g.count}" for name in ("total", "own", "theirs"))
    result = g("Add", so_far, g("Abs", g("Sub", own, theirs)))
    body = g.body(outer, [_matrix(name) for name in (so_far, own, theirs)], [_matrix(result)])
    return g("Scan", total, cells, vectors.T, body=body, num_scan_inputs=2)


def _sum_of_parts(g: _Graph, z: str, f: Expansion) -> str:
    vectors, found = dense(f.vectors), []
    places = np.arange(vectors.shape[1])
    for part, kernel in f.kernel.summands:
        own, more = places[part.start : part.stop], None
        for j, apart in enumerate(part.apart, len(places) - len(part.apart)):
            added = g("Where", g("Equal", g.columns(z, [j]), vectors[:, j]), 0.0, apart)
            more = added if more is None else g("Add", more, added)
        each = replace(f, kernel=kernel, vectors=vectors[:, own])
        found.append(g("Mul", _kernel_values(g, g.columns(z, own), each, more), part.share))
    return g("Sum", *found)


def _kernel_values(g: _Graph, z: str, f: Expansion, further: str | None = None) -> str:
    """`further` is added to every distance."""
    kind, gamma, coef0, degree = f.kernel.formula
    if f.kernel.summands:
        return _sum_of_parts(g, z, f)
    if kind == kernels.DOT:
        return g("MatMul", z, dense(f.vectors).T)
    if kind in (kernels.POLYNOMIAL, kernels.SIGMOID):
        inner = g("Add", g("MatMul", z, gamma * dense(f.vectors).T), coef0)
        return g("Pow", inner, float(degree)) if kind == kernels.POLYNOMIAL else g("Tanh", inner)
    if kind == kernels.TANIMOTO:
        dots, norms = _dots_and_norms(g, z, dense(f.vectors))
        union = g("Sub", norms, dots)
        return g("Where", g("LessOrEqual", union, 0.0), 1.0, g("Div", dots, union))
    if kind == kernels.LAPLACIAN or f.vectors.shape[1] == 0:  # a part may see only codes
        distances = _manhattan_distances(g, z, dense(f.vectors))
    else:
        distances = _squared_distances(g, z, f)
    distances = g("Add", distances, further) if further else distances
    if kind != kernels.MATERN:
        return g("Exp", g("Mul", distances, -gamma))
    stretch, first, second = kernels.MATERN_TERMS[degree]
    s = g("Sqrt", g("Mul", distances, stretch * gamma))
    polynomial = g("Add", g("Mul", s, g("Add", g("Mul", s, second), first)), 1.0)
    return g("Mul", polynomial, g("Exp", g("Neg", s)))


def _term(g: _Graph, z: str, term: Term, width: int) -> str:
    f, target = term.expansion, term.target
    z = _transformed(g, z, term.transform, width)
    z = z if f.centre is None else g("Sub", z, f.centre)
    if f.kernel.is_linear or len(f.coef) == 0:
        t = g("MatMul", z, f.slopes[:, None])
    else:
        t = g("MatMul", _kernel_values(g, z, f), f.coef[:, None])
    y = g("Add", g("Mul", g("Add", t, f.intercept), target.spread), target.centre)
    if target.lift is not None:
        y = g("Sub", g("Exp", g("Min", y, LARGEST_LOG)), target.lift)
    y = y if target.floor == -math.inf else g("Max", y, target.floor)
    return g("Mul", y if target.ceiling == math.inf else g("Min", y, target.ceiling), term.share)


def _in_blocks(g: _Graph, model: Portable) -> str:
    """A column for each target, from a loop over blocks of rows, so that memory stays bounded."""
    x, width = _encoded(g, model.schema), len(model.schema.sources)
    y = g.beside([g("Sum", *[_term(g, x, t, width) for t in p.terms]) for p in model.predictors])
    nodes, g.nodes = g.nodes, []
    # A result is no wider than some constant. Large constants are read once for many rows.
    widest = max(max(constant.dims, default=1) for constant in g.constants)
    largest = max(math.prod(constant.dims) for constant in g.constants)
    most = max(1, max(_BLOCK_CELLS, largest // _BLOCKS_IN_A_CONSTANT) // widest)
    # The longest input counts, so that a shorter one is an error.
    rows = g("Squeeze", g("Max", *[g("Shape", each.name, end=1) for each in g.inputs]))
    last = g("Sub", rows, 1)
    blocks = g("Add", g("Div", g("Max", last, 0), most), 1)
    size = g("Div", g("Add", last, blocks), blocks)
    within, outer = g("Range", 0, size, 1), len(g.nodes)
    block = helper.make_tensor_value_info("svrtune/block", TensorProto.INT64, [])
    going = helper.make_tensor_value_info("svrtune/going", TensorProto.BOOL, [])
    # Blocks must be of one size, so the final one repeats the last row.
    g.name(g("Min", g("Add", g("Mul", block.name, size), within), last), _BLOCK_ROWS)
    g.nodes += nodes
    still_going = helper.make_tensor_value_info(g("Identity", going.name), TensorProto.BOOL, [])
    body = g.body(outer, [block, going], [still_going, _matrix(y)])
    stacked = g("Flatten", g("Loop", blocks, True, body=body), axis=2)
    return g("Slice", stacked, [0], g("Unsqueeze", rows, [0]))


def write_onnx(model: Portable, path: Path) -> None:
    expansions = [term.expansion for term in model.terms]
    if sum(math.prod(f.vectors.shape) for f in expansions if not f.kernel.is_linear) > _MOST_CELLS:
        raise InputError("the support vectors are too large for one ONNX file")
    g = _Graph()
    y = _in_blocks(g, model)
    name = "prediction"
    while any(each.name == name for each in g.inputs):
        name += "_"
    g.name(g("Squeeze", y, [1]) if model.flat else y, name)
    shape = ["rows"] if model.flat else ["rows", len(model.targets)]
    output = helper.make_tensor_value_info(name, TensorProto.DOUBLE, shape)  # type: ignore[arg-type]
    opsets = [helper.make_opsetid("", 20)]
    if model.schema.categories:
        opsets.append(helper.make_opsetid("ai.onnx.ml", 2))
    result = helper.make_model(
        helper.make_graph(g.nodes, "svrtune", g.inputs, [output], g.constants),
        opset_imports=opsets,
        ir_version=9,
        producer_name="svrtune",
        producer_version=__version__,
    )
    names = {"columns": json.dumps(model.input_names), "targets": json.dumps(model.targets)}
    helper.set_model_props(result, names)
    checker.check_model(result)
    with whole_file(path) as temporary:
        temporary.write_bytes(result.SerializeToString())
