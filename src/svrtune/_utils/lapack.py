"""LAPACK's Cholesky routines without the GIL, which SciPy's Python wrappers would hold."""

import ctypes
import functools
from collections.abc import Callable

import numpy as np

from svrtune._utils.arrays import Floats


@functools.cache
def _routine(name: str, arguments: int) -> Callable[..., None]:
    from numba.extending import get_cython_function_address

    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arguments)(address)


def _call(name: str, *arguments: int | Floats) -> None:
    """LAPACK's lower triangle, in column order, is the upper one of a C array."""
    info = ctypes.c_int()
    pointers = [
        a.ctypes.data if isinstance(a, np.ndarray) else ctypes.byref(ctypes.c_int(a))
        for a in arguments
    ]
    _routine(name, len(arguments) + 2)(b"L", *pointers, ctypes.byref(info))
    if info.value != 0:
        raise np.linalg.LinAlgError("the matrix is not positive definite")


def cholesky_solve(matrix: Floats, ridge: float | Floats, right: Floats) -> tuple[Floats, Floats]:
    """(matrix + diag(ridge))⁻¹ times each row of `right`, and the factor. Spoils `matrix`."""
    n, factor = len(matrix), np.ascontiguousarray(matrix, np.float64)
    factor.flat[:: n + 1] += ridge
    solution = np.array(right, np.float64, order="C")
    _call("dposv", n, solution.size // n, factor, n, solution, n)
    return solution, factor


def invert(factor: Floats) -> Floats:
    """Turn a factor into the inverse of its matrix, in place and in the upper triangle only."""
    _call("dpotri", len(factor), factor, len(factor))
    return factor
