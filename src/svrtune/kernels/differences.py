"""Distances and dot products between dense rows, summed column by column.

This gives what a matrix product cannot: Manhattan distances, squared distances that keep their
digits in float32, and dot products that skip zeros. Matrices here hold a point in each column.
"""

import numpy as np

from svrtune._utils.arrays import Array, Floats, Ints
from svrtune._utils.jit import jit
from svrtune.kernels.table import DOT, GAUSSIAN, LAPLACIAN, MATERN, Kernel, evaluate


@jit
def _measure(kind: int, A: Array, i: int, B: Array, first: int, columns: Ints, row: Array) -> None:
    """What the formula `kind` takes, between point i of A and those of B from `first` on.

    For a squared distance d², that is the dot product -d²/2 of two points without length.
    """
    real, last = row.dtype.type, len(columns) - 1
    for j in range(len(row)):
        row[j] = 0
    for k in range(0, len(columns), 4):  # four at a time, to store the row less often
        k0, k1 = columns[k], columns[min(k + 1, last)]
        k2, k3 = columns[min(k + 2, last)], columns[min(k + 3, last)]
        # Places beyond the last column count for nothing.
        w1, w2, w3 = real(k + 1 <= last), real(k + 2 <= last), real(k + 3 <= last)
        a0, a1, a2, a3 = A[k0, i], w1 * A[k1, i], w2 * A[k2, i], w3 * A[k3, i]
        b0, b1, b2, b3 = B[k0, first:], B[k1, first:], B[k2, first:], B[k3, first:]
        if kind == LAPLACIAN:
            for j in range(len(row)):
                d0, d1, d2, d3 = a0 - b0[j], a1 - w1 * b1[j], a2 - w2 * b2[j], a3 - w3 * b3[j]
                row[j] += (abs(d0) + abs(d1)) + (abs(d2) + abs(d3))
        elif kind in (GAUSSIAN, MATERN):
            for j in range(len(row)):
                d0, d1, d2, d3 = a0 - b0[j], a1 - w1 * b1[j], a2 - w2 * b2[j], a3 - w3 * b3[j]
                row[j] -= real(0.5) * (d0 * d0 + d1 * d1 + d2 * d2 + d3 * d3)
        else:
            for j in range(len(row)):
                row[j] += a0 * b0[j] + a1 * b1[j] + a2 * b2[j] + a3 * b3[j]


@jit
def _add_codes(
    kind: int, A: Array, i: int, B: Array, first: int, apart: Floats, row: Array
) -> None:
    """Lengthen the distances where codes differ. The codes are the last of the columns."""
    real = row.dtype.type
    for k in range(len(apart)):
        a, b = A[len(A) - len(apart) + k, i], B[len(B) - len(apart) + k, first:]
        amount = real(apart[k] if kind == LAPLACIAN else -0.5 * apart[k])
        for j in range(len(row) if amount != 0 else 0):
            row[j] += amount if a != b[j] else real(0)


@jit
def fill_measures(kind: int, A: Array, B: Array, out: Array, upper: bool) -> None:
    """Over all columns. With `upper`, most of the lower triangle is skipped."""
    columns = np.empty(len(A), np.intp)
    for i in range(len(out)):
        first, count = i // 8 * 8 if upper else 0, 0
        for k in range(len(A)):
            columns[count] = k
            count += kind != DOT or A[k, i] != 0
        _measure(kind, A, i, B, first, columns[:count], out[i, first:])


@jit
def add_codes(kind: int, A: Array, B: Array, apart: Floats, out: Array) -> None:
    for i in range(len(out)):
        _add_codes(kind, A, i, B, 0, apart, out[i])


@jit
def fill_row(
    A: Array,
    i: int,
    B: Array,
    first: int,
    parts: Floats,
    columns: Ints,
    total: Array,
    scratch: Array,
    zeros: Array,
) -> None:
    """`total` gets the values between point i of A and those of B from `first` on."""
    real = total.dtype.type
    for p in range(len(parts)):
        part, row = parts[p], scratch if p else total
        kind, share = int(part[0]), real(part[3])
        _measure(kind, A, i, B, first, columns[int(part[4]) : int(part[5])], row)
        _add_codes(kind, A, i, B, first, part[6:], row)
        evaluate(row, real(0), zeros, kind, part[1], 0.0, int(part[2]))
        if p:
            for j in range(len(row)):
                total[j] += share * scratch[j]
        elif share != 1:
            for j in range(len(row)):
                total[j] *= share


@jit
def _fill_values(A: Array, B: Array, parts: Floats, columns: Ints, out: Array) -> None:
    scratch, zeros = np.empty(out.shape[1], out.dtype), np.empty(out.shape[1], out.dtype)
    for j in range(len(zeros)):
        zeros[j] = 0
    for i in range(len(out)):
        fill_row(A, i, B, 0, parts, columns, out[i], scratch, zeros)


def fill_values(kernel: Kernel, A: Array, B: Array, out: Array) -> None:
    """Of a distance kernel or a sum, in the precision of the points."""
    _fill_values(A, B, kernel.packed, np.arange(len(A)), out)
