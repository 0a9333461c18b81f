"""A term's kernels and its way back to the target's units, as the bodies of C functions."""

import math
from dataclasses import dataclass, replace

import numpy as np

from svrtune._utils.arrays import dense, is_sparse
from svrtune.export.c.constants import Tables, block, number
from svrtune.export.c.stages import Stage, Stages
from svrtune.kernels import table as kernels
from svrtune.kernels.points import Points
from svrtune.kernels.table import Kernel, Part
from svrtune.kernels.tiles import is_remote
from svrtune.model.predictor import Expansion, Term
from svrtune.transforms.target import LARGEST_LOG, TargetTransform


@dataclass(frozen=True)
class TermCode:
    name: str
    stages: list[Stage]
    kept: dict[str, range]
    parts: list[tuple[Part, str]]  # each body gives that kernel's sum over the support vectors
    restore: str  # turns t, on the solver's scale, into the prediction
    share: float


def _value(kernel: Kernel) -> str:
    """Statements that turn m, a distance or a dot product, into the kernel's value."""
    kind, gamma, coef0, degree = kernel.formula
    inner = f"{number(gamma)} * m + {number(coef0)}"
    match kind:
        case kernels.GAUSSIAN | kernels.LAPLACIAN:
            return f"m = decay({number(gamma)} * m);"
        case kernels.MATERN:
            stretch, first, second = kernels.MATERN_TERMS[degree]
            return (
                f"m = sqrt({number(stretch * gamma)} * m);\nif (m > 80.0) m = 80.0;\n"
                f"m = (1.0 + m * ({number(first)} + m * {number(second)})) * decay(m);"
            )
        case kernels.POLYNOMIAL:
            return f"m = pow({inner}, {number(degree)});"
        case kernels.SIGMOID:
            return f"m = tanh({inner});"
        case kernels.TANIMOTO:
            return "either += length - m;\nm = either <= 0.0 ? 1.0 : m / either;"
    return ""


def _weighted_sum(f: Expansion, part: Part, kernel: Kernel, z: Stage, tables: Tables) -> str:
    own = range(z.width)[part.start : part.stop]
    vectors = f.vectors[:, own.start : own.stop]
    # The library takes rows for equal if dot products cannot tell them apart. Where it works from
    # differences instead, so must this.
    exact = bool(f.kernel.summands) and not is_sparse(vectors)
    exact = kernel.is_euclidean and (exact or is_remote(kernel, Points.of(vectors)))
    rows, tanimoto = tables.rows(vectors, not exact), kernel.formula[0] == kernels.TANIMOTO
    size = "fabs({0})" if kernel.is_manhattan else "{0} * {0}"
    start, after = "0.0", []
    if not kernel.family.of_distance:
        step = "m += v * z;\neither += v * v;" if tanimoto else "m += v * z;"
    elif rows.skips_zeros:  # from the distance to zero, which each other cell corrects
        start, step = "length", f"m += {size.format('(z - v)')} - {size.format('z')};"
    else:
        step = f"m += {size.format('(z - v)')};"
    if kernel.is_euclidean and not exact:
        after.append(f"if (m < {number(2 * kernels.SAME_POINT)} * length) m = 0.0;")
    if any(part.apart):
        first = z.width - len(part.apart)
        codes = tables.rows(dense(f.vectors[:, first:]), may_skip_zeros=False)
        apart = tables.at(part.apart, codes.column)
        after.append(codes.loop(z.name, f"if (z != v) m += {apart};", first))
    lines = [
        f"double m = {start}, either = 0.0;" if tanimoto else f"double m = {start};",
        rows.loop(z.name, step, own.start),
        *after,
        _value(kernel),
        f"sum += {tables.at(f.coef)} * m;",
    ]
    loop = block(f"for (long i = 0; i < {len(f.coef)}; i++)", "\n".join(filter(None, lines)))
    if "length" not in loop:
        return f"double sum = 0.0;\n{loop}\nreturn sum;"
    length = f"for (long i = {own.start}; i < {own.stop}; i++) length += {size.format(z.at())};"
    return f"double sum = 0.0, length = 0.0;\n{length}\n{loop}\nreturn sum;"


def _restore(intercept: float, target: TargetTransform) -> str:
    lines = [f"t = (t + {number(intercept)}) * {number(target.spread)} + {number(target.centre)};"]
    if target.lift is not None:
        lines.append(f"t = exp(t > {LARGEST_LOG} ? {LARGEST_LOG} : t) - {number(target.lift)};")
    for beyond, limit in (("<", target.floor), (">", target.ceiling)):
        if math.isfinite(limit):
            lines.append(f"if (t {beyond} {number(limit)}) t = {number(limit)};")
    return "\n".join(lines)


def term_code(name: str, term: Term, x: Stage, tables: Tables) -> TermCode:
    f, stages = term.expansion, Stages(name, tables)
    if f.kernel.is_linear or len(f.coef) == 0:  # the slopes stand for all support vectors
        f = replace(f, kernel=Kernel("linear"), vectors=f.slopes[None, :], coef=np.ones(1))
    z = stages.point(x, term.transform, f.centre, dear=len(f.coef) > 1)
    parts = [(part, _weighted_sum(f, part, each, z, tables)) for part, each in f.kernel.as_sum]
    restore = _restore(f.intercept, term.target)
    return TermCode(name, stages.found, stages.kept(), parts, restore, term.share)
