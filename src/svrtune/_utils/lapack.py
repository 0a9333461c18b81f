"""LAPACK's Cholesky routines without the GIL, which SciPy's Python wrappers would hold."""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from svrtune._utils.arrays import Floats

_SMALL = 100  # rows, up to which LAPACK inverts a triangle as fast as products of its halves do


@functools.cache
def _routine(library: str, name: str, arguments: int) -> Callable[..., None]:
    from numba.extending import get_cython_function_address

    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arguments)(address)


def _pointer(value: Any) -> object:
    """Fortran takes letters, numbers and arrays alike by their address."""
    if isinstance(value, int | float):
        return ctypes.byref(
            ctypes.c_int(value) if isinstance(value, int) else ctypes.c_double(value)
        )
    return value if isinstance(value, bytes) else value.ctypes.data


def _call(name: str, *arguments: bytes | int | Floats) -> None:
    """LAPACK's lower triangle, in column order, is the upper one of a C array."""
    info = ctypes.c_int()
    _routine("lapack", name, len(arguments) + 2)(
        b"L", *map(_pointer, arguments), ctypes.byref(info)
    )
    if info.value != 0:
        raise np.linalg.LinAlgError("the matrix is not positive definite")


def cholesky_solve(matrix: Floats, ridge: float | Floats, right: Floats) -> tuple[Floats, Floats]:
    """(matrix + diag(ridge))⁻¹ times each row of `right`, and the factor. Spoils `matrix`."""
    n, factor = len(matrix), np.ascontiguousarray(matrix, np.float64)
    factor.flat[:: n + 1] += ridge
    solution = np.array(right, np.float64, order="C")
    _call("dposv", n, solution.size // n, factor, n, solution, n)
    return solution, factor


def _invert_triangle(triangle: Floats, stride: int) -> None:
    if (n := len(triangle)) <= _SMALL:
        _call("dtrtri", b"N", n, triangle, stride)
        return
    half = n // 2
    first, second, corner = triangle[:half, :half], triangle[half:, half:], triangle[:half, half:]
    for side, sign, part in ((b"R", 1.0, first), (b"L", -1.0, second)):
        _invert_triangle(part, stride)
        arguments = side, b"L", b"N", b"N", n - half, half, sign, part, stride, corner, stride
        _routine("blas", "dtrmm", len(arguments))(*map(_pointer, arguments))


def invert(factor: Floats) -> Floats:
    """Turn a factor into the inverse of its matrix, in place and in the upper triangle only."""
    _invert_triangle(factor, len(factor))
    _call("dlauum", len(factor), factor, len(factor))
    return factor
