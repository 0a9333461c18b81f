"""One problem to optimality: which method comes when, and when to stop."""

from dataclasses import replace

import numpy as np

from svrtune._utils.arrays import Floats, Ints
from svrtune._utils.resources import Resources
from svrtune.kernels import gram
from svrtune.kernels.gram import Block
from svrtune.solver.landmarks import LINEAR, lift
from svrtune.solver.nu import first_tube
from svrtune.solver.problem import Problem, Solution, primal, residual
from svrtune.solver.rules import converged
from svrtune.solver.run import Run
from svrtune.solver.smo import trustworthy
from svrtune.solver.storage import takes_whole_matrix

_FALSE_ENDS = 4  # being "done" this often shows that float32 cannot hold a problem
_SEARCHES = 4  # for a ν-SVR's tube; one is nearly always enough
_AIM = 0.85  # of the tolerance, so that rounding seldom tips the final check
_TIGHTEST = 0.005  # of the tolerance, for a line that is slack


def _begin(run: Run, tol: float, shared: Block | None, residual_known: bool) -> Block | None:
    """Find the start's residual, and make the first moves. Returns the whole matrix, if any."""
    p, resources = run.problem, run.resources
    whole, is_line = takes_whole_matrix(p, resources), shared is None and p.kernel.is_linear
    if shared is None and whole and not is_line:
        shared = gram.block(p.kernel, run.fast, resources)
    if residual_known:
        run.exact = False
    elif run.beta.any() and p.kernel.is_linear:
        run.refresh()
    elif run.beta.any():
        known = shared if resources.gpu is None else None
        points = run.fast if known is None else p.points
        run.r, run.exact = residual(p.kernel, points, p.y, run.beta, known, resources), False
    if is_line:
        run.steer_all(run.linear, tol)
    if shared is None and not whole and not run.beta.any():
        run.sweep(tol)
    return shared


def _finish(run: Run, tol: float, shared: Block | None, verify: bool) -> Block | None:
    """Go on until the gap is at most `tol`, or the budget is spent."""
    p, n, false_ends = run.problem, len(run.r), 0
    while True:
        gain, cost, free = run.survey()
        if crowded := run.crowded(n, free):
            shared = None  # working sets must then be chosen by nearness
        if converged(gain, cost, tol) or run.iterations >= run.budget:
            trusted = not verify and trustworthy(shared.scale if shared else 1.0, run.beta, tol)
            if run.exact or trusted or run.check(tol):
                return shared
            false_ends += 1
            run.use_newton |= false_ends >= _FALSE_ENDS and not run.newton_failed
        elif run.use_newton and not run.exact:
            run.refresh()
        elif shared is not None and not run.use_newton:
            run.smo(shared, run.r, run.beta, p.bound, _AIM * tol if verify else tol)
            run.exact = False
        elif not (crowded or run.use_newton) and takes_whole_matrix(p, run.resources, free):
            run.space = np.empty(0, np.float32)
            shared = gram.block(p.kernel, run.fast, run.resources)
        else:
            run.improve_worst(tol, gain - cost)
            drifting = np.abs(run.beta).sum() * 1e-7 > tol and run.iterations > 100 * n
            run.use_newton |= bool(drifting) and not run.newton_failed


def _settle(run: Run, tol: float, shared: Block | None, verify: bool) -> Block | None:
    """`_finish`, which leaves a ν-SVR's norm wrong if it was cut short or had nothing to do."""

    def finish(aim: float) -> None:
        nonlocal shared
        shared = _finish(run, aim, shared, verify)

    finish(tol)
    for _ in range(_SEARCHES):
        if run.meets_quota() or run.iterations >= run.budget:
            break
        run.steer_all(finish, tol)
        run.exact = False  # a blend has the rounding of both its ends
        finish(tol)
    return shared


def solve(
    problem: Problem,
    tol: float,
    resources: Resources,
    start: tuple[Floats, Floats | None] | None = None,
    shared: Block | None = None,
    verify: bool = True,
) -> Solution:
    """Solve until the gap is at most `tol`, in the units of y, or the budget is spent.

    `start` is a feasible β with its residual, if known; both are overwritten. `shared` is the
    whole kernel matrix, if the caller has it. With `verify` the gap is always checked in float64;
    without, only when rounding could matter.
    """
    if resources.gpu is not None:
        resources = resources.with_memory(min(resources.memory, resources.gpu.memory))
    if problem.nu is not None:
        problem = replace(problem, epsilon=first_tube(problem.y, problem.nu))
    beta, r = start or (np.zeros(len(problem.y)), None)
    run, aim = Run(problem, resources, beta, problem.y.copy() if r is None else r), tol
    shared = _begin(run, tol, shared, r is not None)
    earlier = [(beta.copy(), run.r.copy())] if verify and run.exact else []
    shared = _settle(run, tol, shared, verify)
    while verify and aim > _TIGHTEST * tol and run.is_slack():
        aim /= 10
        if shared is None:
            run.steer_all(run.linear, aim)
        shared = _settle(run, aim, shared, verify)
    # Any intercept between gain and cost is optimal; the middle has the least violation.
    problem, (gain, cost, _) = run.problem, run.survey()
    intercept, done = 0.5 * (gain + cost), converged(gain, cost, tol) and run.meets_quota()
    if verify and not done:
        # Short of the optimum, the last β can predict far worse than an earlier one, or none.
        reached = [(beta, run.r), *earlier, (np.zeros(len(beta)), problem.y)]
        beta, run.r = min(reached, key=lambda each: primal(problem, *each))
        intercept = primal(problem, beta, run.r)[1]
    ending = run.iterations, max(gain - cost, 0.0), done
    suits_single = 0 < run.rounding < tol and run.fast.is_single and not run.use_newton
    return Solution(beta, run.r, intercept, problem.epsilon, *ending, beta, suits_single)


def solve_for_model(
    problem: Problem,
    landmarks: Ints | None,
    tol: float,
    resources: Resources,
    start: Floats | None = None,
    known: Block | None = None,
) -> Solution:
    """`solve`, with only the `landmarks` allowed as support vectors if there are any.

    `known` is a matrix that it would otherwise make itself, so it changes nothing but the time.
    """
    warm = None if start is None else (start, None)
    if landmarks is None:
        wanted = resources.gpu is None and takes_whole_matrix(problem, resources)
        return solve(problem, tol, resources, warm, known if wanted else None)
    lifted = lift(problem.kernel, problem.points, landmarks, resources)
    linear = replace(problem, kernel=LINEAR, points=lifted.points)
    solution = solve(linear, tol, resources.with_memory(resources.memory // 2), warm)
    return replace(solution, coef=lifted.coefficients(solution.beta))
