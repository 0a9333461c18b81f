"""How much of the kernel matrix a solve holds."""

import math
import threading

import numpy as np

from svrtune._utils.arrays import Singles, is_sparse
from svrtune._utils.resources import Resources
from svrtune.kernels import gram
from svrtune.kernels.points import Points
from svrtune.kernels.table import Kernel
from svrtune.kernels.tiles import WIDE
from svrtune.solver.problem import Problem
from svrtune.solver.selection import LANES
from svrtune.solver.smo import MOST_GATHERED, MOST_ROWS

NEWTON_ROWS = 2560  # one factorisation then takes about 0.2 s
NEWTON_SHARE = 0.8  # of its rows: with more of them free, SMO does not hand over
_LINEAR_ROWS = 2000  # with fewer rows, a linear kernel's matrix is faster
_WHOLE_MATRIX_ROWS = 6000  # above this, one fit is faster on blocks of the matrix
MANY_FREE = 0.2  # of the rows: blocks that hold so many are worked out again too often

_scratch = threading.local()


def square_side(memory: float, itemsize: int) -> int:
    return max(LANES, int(math.sqrt(memory / itemsize)) // LANES * LANES)


def working_space(rows: int, memory: float) -> Singles:
    """This thread's room for a working set's block. Fresh pages would cost more than a warm fit."""
    size = min(rows + -rows % LANES, square_side(memory / 4, 4), MOST_GATHERED) ** 2
    if size > 2**22:  # too large to keep
        return np.empty(size, np.float32)
    if len(getattr(_scratch, "space", ())) <= size:
        _scratch.space = np.empty(size + 1, np.float32)
    space: Singles = _scratch.space[:size]
    return space


def needs_no_matrix(kernel: Kernel, points: Points) -> bool:
    """Whether the linear solver beats working on the kernel matrix."""
    rows, columns = points.X.shape
    stored = isinstance(points.X, np.ndarray)
    if not kernel.is_linear or not (stored or is_sparse(points.X)):
        return kernel.is_linear
    return rows > _LINEAR_ROWS and (not stored or columns <= min(rows / 4, NEWTON_ROWS))


def takes_whole_matrix(problem: Problem, resources: Resources, free: int = 0) -> bool:
    """Whether one fit is faster on it than on blocks."""
    most = gram.MOST_MATRIX_ROWS if problem.kernel.summands else _WHOLE_MATRIX_ROWS
    rows, columns = problem.points.X.shape
    if resources.gpu is not None:
        most = rows
    elif columns >= WIDE or free > MANY_FREE * rows:
        most = MOST_ROWS
    return int(rows) <= min(most, square_side(resources.memory / 2, 4))
