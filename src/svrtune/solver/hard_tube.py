"""C = ∞: the flattest function that holds every row in its tube.

A solution in which no coefficient reaches its bound is also the solution for any larger bounds. So
they are raised until that happens. It never does if no function of the kernel fits in the tube.
"""

from dataclasses import replace

import numpy as np

from svrtune._utils.arrays import Ints
from svrtune._utils.resources import Resources
from svrtune.kernels import gram
from svrtune.solver.problem import Problem, Solution
from svrtune.solver.solve import solve_for_model

# In units of y over the kernel's values. Beyond the last, float64 cannot hold a residual.
_BOUNDS = (1e2, 1e4, 1e6, 1e8, 1e10)


def solve_hard_tube(
    problem: Problem, landmarks: Ints | None, tol: float, resources: Resources
) -> Solution:
    """If it fails, this is the solution for the largest bounds that could be solved."""
    n, spent, best = len(problem.y), 0, None
    _, scale = gram.shift_and_scale(problem.kernel, problem.points)
    unit = (float(np.ptp(problem.y)) or 1.0) / scale
    for bound in unit * np.array(_BOUNDS):
        soft = replace(problem, bound=np.full(n, bound), max_iter=problem.budget - spent)
        start = None if best is None else best.beta.copy()
        found = solve_for_model(soft, landmarks, tol, resources, start)
        spent += found.iterations
        if not found.converged:
            break
        if np.abs(found.beta).max() < bound:
            return replace(found, iterations=spent)
        best = found
    return replace(best or found, iterations=spent, converged=False)
