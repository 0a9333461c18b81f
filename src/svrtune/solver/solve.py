"""The decisions around the compiled loops: which method, on which rows, and when to stop."""

import math
import threading
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from svrtune._utils.arrays import Floats, Ints, Singles, is_sparse, rows_combined
from svrtune._utils.resources import Resources
from svrtune.kernels import gram
from svrtune.kernels.gram import Block
from svrtune.kernels.points import Points
from svrtune.kernels.table import Kernel
from svrtune.kernels.tiles import WIDE
from svrtune.solver.landmarks import LINEAR, lift
from svrtune.solver import linear
from svrtune.solver.newton import DenseSystem, newton
from svrtune.solver.rounding import rounding_of, settle
from svrtune.solver.rules import converged
from svrtune.solver.selection import LANES, select, survey
from svrtune.solver.tall import is_tall
from svrtune.solver.smo import (
    MOST_GATHERED,
    MOST_ROWS,
    descend,
    subtract_rows,
    trustworthy,
    work_slice,
)

_NEWTON_STEPS = 3000  # far more than a solve that can converge takes
_NEWTON_ROWS = 2560  # one factorisation then takes about 0.2 s
_LINEAR_ROWS, _LINEAR_ROUNDS = 2000, 50  # with fewer rows, a linear kernel's matrix is faster
_SWEEP_ROWS, _NEIGHBOURHOOD = 1536, 2560  # blocks of these sizes are quick to fill and to solve
_SAMPLED_ROWS = 500  # with fewer, the final check takes all rows
_STEPS_IN_PLACE, _SMALL_SET = 4, 2048  # for each row; rows of a set that is always copied
_MANY_FREE = 0.2  # of the rows: blocks that hold so many are worked out again too often
_HOPELESS = 100  # tolerances of rounding
_EXCESS, _TIGHTEST = 1e-4, 0.005  # of a line's objective; of the tolerance that was asked for
_FALSE_ENDS = 4  # being "done" this often shows that float32 cannot hold a problem
_WHOLE_MATRIX_ROWS = 6000  # above this, one fit is faster on blocks of the matrix

_scratch = threading.local()


@dataclass(frozen=True)
class Problem:
    kernel: Kernel
    points: Points
    y: Floats
    bound: Floats
    epsilon: float
    max_iter: int = -1  # a negative number means the default budget


@dataclass(frozen=True)
class Solution:
    beta: Floats
    residual: Floats  # y - Kβ
    intercept: float
    iterations: int
    gap: float
    converged: bool
    coef: Floats  # of each row in the fitted function: β, unless there are landmarks
    suits_single: bool  # whether float32 kernel values were seen to err by less than the tolerance


def default_budget(rows: int) -> int:
    """SMO iterations behind `max_iter=-1`."""
    return 5_000_000 + 500 * rows


def _square_side(memory: float, itemsize: int) -> int:
    return max(LANES, int(math.sqrt(memory / itemsize)) // LANES * LANES)


def working_space(rows: int, memory: float) -> Singles:
    """This thread's room for a working set's block. Fresh pages would cost more than a warm fit."""
    size = min(rows + -rows % LANES, _square_side(memory / 4, 4), MOST_GATHERED) ** 2
    if size > 2**22:  # too large to keep
        return np.empty(size, np.float32)
    if len(getattr(_scratch, "space", ())) <= size:
        _scratch.space = np.empty(size + 1, np.float32)
    space: Singles = _scratch.space[:size]
    return space


def residual(
    kernel: Kernel,
    points: Points,
    y: Floats,
    beta: Floats,
    shared: Block | None,
    resources: Resources,
) -> Floats:
    """y - Kβ, from the float32 matrix if it is given and otherwise from the points."""
    if shared is None and kernel.is_linear:
        return np.asarray(y - points.X @ rows_combined(points.X, beta))
    if shared is None:
        used = np.flatnonzero(beta)
        return y - gram.weighted_sum(kernel, points, points[used], beta[used], resources)
    r = y.copy()
    subtract_rows(shared.values, shared.scale, np.arange(len(y), dtype=np.uint32), beta, r)
    return r


def needs_no_matrix(kernel: Kernel, points: Points) -> bool:
    """Whether the linear solver beats working on the kernel matrix."""
    rows, columns = points.X.shape
    stored = isinstance(points.X, np.ndarray)
    if not kernel.is_linear or not (stored or is_sparse(points.X)):
        return kernel.is_linear
    return rows > _LINEAR_ROWS and (not stored or columns <= min(rows / 4, _NEWTON_ROWS))


def _takes_whole_matrix(problem: Problem, resources: Resources, free: int = 0) -> bool:
    """Whether one fit is faster on it than on blocks."""
    most = gram.MOST_MATRIX_ROWS if problem.kernel.summands else _WHOLE_MATRIX_ROWS
    rows, columns = problem.points.X.shape
    if (columns >= WIDE or free > _MANY_FREE * rows) and resources.gpu is None:
        most = MOST_ROWS
    return int(rows) <= min(most, _square_side(resources.memory / 2, 4))


class _Run:
    """One solve: SMO in float32 while it makes headway, Newton in float64 where it does not."""

    def __init__(self, problem: Problem, resources: Resources, beta: Floats, r: Floats) -> None:
        self.problem, self.resources, self.beta, self.r = problem, resources, beta, r
        self.budget = problem.max_iter if problem.max_iter >= 0 else default_budget(len(r))
        self.iterations = self.newton_steps = 0
        self.use_newton = self.newton_failed = self.restarted = False
        self.space = np.empty(0, np.float32)
        self.exact = True  # whether r is free of float32's rounding
        self.rounding = 0.0  # the most that was seen of it

    @cached_property
    def fast(self) -> Points:
        return gram.fastest(self.problem.kernel, self.problem.points, self.resources)

    def survey(self) -> tuple[float, float, int]:
        return survey(self.r, self.beta, self.problem.bound, self.problem.epsilon)

    def refresh(self) -> None:
        p = self.problem
        self.r, self.exact = (
            residual(p.kernel, p.points, p.y, self.beta, None, self.resources),
            True,
        )

    def check(self, tol: float) -> bool:
        """Whether the gap is at most `tol` in float64 too."""
        p, used = self.problem, np.flatnonzero(self.beta)
        if len(self.r) < _SAMPLED_ROWS or p.kernel.is_linear or self.iterations >= self.budget:
            self.refresh()
            return converged(*self.survey()[:2], tol)
        vectors, coef = p.points[used], self.beta[used]

        def exact(rows: Ints) -> Floats:
            return p.y[rows] - gram.weighted_sum(
                p.kernel, p.points[rows], vectors, coef, self.resources
            )

        self.rounding = max(self.rounding, rounding_of(self.r, p.points.norms, exact))
        return settle(self.r, self.beta, p.bound, p.epsilon, tol, self.rounding, exact)

    def smo(self, K: Block, r: Floats, beta: Floats, bound: Floats, tol: float) -> None:
        """Descend until the gap is `tol`, the budget is spent or Newton would be cheaper."""
        epsilon, start = self.problem.epsilon, self.iterations
        space = working_space(len(r), self.resources.memory)
        work = work_slice(len(r))
        while self.iterations < self.budget:
            self.resources.check()
            left = self.budget - self.iterations
            if (gpu := self.resources.gpu) is None:
                # Copying a large working set pays only once its rows are picked again and again.
                early = self.iterations - start < _STEPS_IN_PLACE * len(r)
                room = space[: max(_SMALL_SET, len(r) // 3) ** 2] if early else space
                steps = descend(K.values, K.scale, r, beta, bound, epsilon, tol, room, left, work)
            else:
                from svrtune.solver import on_gpu

                steps = on_gpu.descend(gpu, K, (beta, r, bound), epsilon, tol, left)
            self.iterations += steps
            gain, cost, free = survey(r, beta, bound, epsilon)
            if converged(gain, cost, tol) or self.crowded(len(r), free):
                return
            rough = not trustworthy(K.scale, beta, _HOPELESS * tol)
            if self.crawls(self.iterations - start, len(r), free, rough):
                self.use_newton = True
                return

    def crowded(self, rows: int, free: int) -> bool:
        """Whether no working set on the matrix of so many rows can hold the free ones."""
        in_place = rows <= MOST_ROWS and self.resources.gpu is None
        return not in_place and free + LANES > self.smo_rows < rows

    def crawls(self, steps: int, rows: int, free: int, rough: bool) -> bool:
        """Whether SMO has already spent, in rows visited, what Newton's method would.

        Where float32 is too `rough` for the coefficients, it only goes astray, and yields sooner.
        """
        if self.newton_failed or steps < 40 * rows or free > 0.8 * self.newton_rows:
            return False
        if steps > self.budget // 2:  # Newton must get its turn
            return True
        newton_step = 1e6 + 0.05 * free**3 + 2 * min(rows, free + 1024) ** 2
        return steps * (free + 256) > (5 if rough else 60) * newton_step

    @property
    def newton_rows(self) -> int:
        return min(_NEWTON_ROWS, _square_side(self.resources.memory / 4, 8))

    def proceed(self) -> bool:
        self.resources.check()
        if self.iterations >= self.budget or self.newton_steps >= max(
            _NEWTON_STEPS, self.budget // 2000
        ):
            return False
        self.iterations += 1
        self.newton_steps += 1
        return True

    @property
    def smo_rows(self) -> int:
        return min(_square_side(self.resources.memory / 4, 4), MOST_GATHERED)

    @property
    def block_rows(self) -> int:
        return _square_side(self.resources.memory / 2, 4)

    def linear(self, tol: float) -> None:
        """Whatever this leaves falls to the general method."""
        p, no_matrix = self.problem, needs_no_matrix(self.problem.kernel, self.problem.points)
        no_matrix |= is_tall(p.points)
        descends, last_resort = is_sparse(p.points.X), linear.only_descends(p.points)
        for turn in range(_LINEAR_ROUNDS):
            if converged(*self.survey()[:2], tol) or not (descends or no_matrix):
                return
            arrays = p.points, self.r, self.beta, p.bound, p.epsilon
            if descends:
                alone = last_resort and no_matrix
                # A round that ended short of `tol` was not strict enough.
                went_well = linear.descend(*arrays, tol * 0.3**turn, alone, self.proceed)
                descends, self.budget = went_well, self.budget if went_well or not alone else 0
            else:
                no_matrix = linear.newton_on_columns(*arrays, tol, self.resources, self.proceed)
            self.refresh()
            if not self.proceed():
                self.budget = self.iterations  # the kernel solver would only be slower still
                return

    def is_slack(self) -> bool:
        """Whether a line that meets most of its rows has left them dearly far from the tube."""
        p, (gain, cost, free) = self.problem, self.survey()
        if not p.kernel.is_linear or free < _MANY_FREE * len(p.y) or self.iterations >= self.budget:
            return False
        errors = self.r - 0.5 * (gain + cost)
        return linear.excess_objective(errors, self.beta, p.bound, p.y, p.epsilon) > _EXCESS

    def sweep(self, tol: float) -> None:
        """From a cold start, take in the rows a fair sample at a time.

        The worst violators crowd into a few odd corners at first, where most of them cannot move.
        """
        bound, random = self.problem.bound, np.random.default_rng(0)
        order = random.permutation(np.flatnonzero(bound))
        for part in np.array_split(
            order, math.ceil(len(order) / min(_SWEEP_ROWS, self.block_rows // 2))
        ):
            gain, cost, _ = self.survey()
            if converged(gain, cost, tol) or self.use_newton or self.iterations >= self.budget:
                return
            free = np.flatnonzero((self.beta != 0) & (np.abs(self.beta) < bound))
            rows = np.union1d(part, random.permutation(free)[: len(part)])
            self.improve(rows, max(tol, 0.01 * (gain - cost)))

    def improve_worst(self, tol: float, gap: float) -> None:
        n = len(self.r)
        extra, most = (
            (1024, self.newton_rows) if self.use_newton else (max(2048, n // 24), self.block_rows)
        )
        if not self.use_newton and self.too_many(self.survey()[2]):
            rows = self.neighbourhood(min(_NEIGHBOURHOOD, self.smo_rows))
        else:
            rows = self.worst(extra, most)
        self.improve(rows, max(0.8 * tol, 0.1 * gap if len(rows) < n else 0))

    def worst(self, extra: int, most: int) -> Ints:
        p = self.problem
        return select(self.r, self.beta, p.bound, p.epsilon, extra, most).astype(np.intp)

    def too_many(self, free: int) -> bool:
        """Whether the free rows are better not all put in one working set."""
        return free + LANES > self.smo_rows or free > max(6000, len(self.r) / 3)

    def neighbourhood(self, size: int) -> Ints:
        """The rows that matter around a bad one, and a few of the worst from elsewhere.

        Similar rows must move together, against each other. Apart, they barely converge.
        """
        p, worst = self.problem, self.worst(size // 8, size // 8)
        pool = self.worst(self.survey()[2] // 2, 2 * len(self.r) + LANES)
        centre = worst[[np.random.default_rng(self.iterations).integers(len(worst))]]
        likeness = gram.values(p.kernel, p.points[centre], p.points)[0, pool]
        return np.union1d(worst, pool[np.argsort(-likeness)[: size - len(worst)]])

    def improve(self, rows: Ints, target: float) -> None:
        """Solve on some rows, then update every residual."""
        p, n, every = (
            self.problem,
            len(self.r),
            self.problem.points if self.use_newton else self.fast,
        )
        points, r, beta, bound = every[rows], self.r[rows], self.beta[rows], p.bound[rows]
        if self.use_newton:
            system = DenseSystem(gram.values(p.kernel, points, points))
            if not newton(system, r, beta, bound, p.epsilon, target, self.proceed):
                if not self.restarted and self.proceed():
                    # Rounding can lead SMO so far astray that it is a worse start than none.
                    self.restarted, self.beta[:], self.r = True, 0, p.y.copy()
                    return
                self.use_newton, self.newton_failed = False, True
        else:
            if len(self.space) < len(rows) ** 2:
                self.space = np.empty(0, np.float32)  # free the old room before taking more
                self.space = np.empty(min(len(rows) * 5 // 4, self.block_rows) ** 2, np.float32)
            K = gram.block(p.kernel, points, self.resources, self.space)
            self.smo(K, r, beta, bound, target)
        change = np.zeros(n)
        change[rows], self.beta[rows] = beta - self.beta[rows], beta
        self.r = residual(p.kernel, every, self.r, change, None, self.resources)
        self.exact &= not every.is_single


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
    n = len(problem.y)
    if resources.gpu is not None:
        resources = resources.with_memory(min(resources.memory, resources.gpu.memory))
    kernel, (beta, r) = problem.kernel, start or (np.zeros(n), None)
    run = _Run(problem, resources, beta, problem.y.copy() if r is None else r)
    run.exact, is_linear = r is None, shared is None and kernel.is_linear
    if shared is None and not is_linear and _takes_whole_matrix(problem, resources):
        shared = gram.block(kernel, run.fast, resources)
    if start and r is None and kernel.is_linear:
        run.refresh()
    elif start and r is None:
        known = shared if resources.gpu is None else None
        points = run.fast if known is None else problem.points
        run.r, run.exact = residual(kernel, points, problem.y, beta, known, resources), False
    if is_linear:
        run.linear(tol)
    if shared is None and not beta.any() and not _takes_whole_matrix(problem, resources):
        run.sweep(tol)
    false_ends, asked = 0, tol
    while True:
        gain, cost, free = run.survey()
        if crowded := run.crowded(n, free):
            shared = None  # working sets must then be chosen by nearness
        if converged(gain, cost, tol) or run.iterations >= run.budget:
            trusted = not verify and trustworthy(shared.scale if shared else 1.0, beta, tol)
            if run.exact or trusted or run.check(tol):
                if not (verify and tol > asked * _TIGHTEST and run.is_slack()):
                    break
                tol /= 10
                if shared is None:
                    run.linear(tol)
                continue
            false_ends += 1
            run.use_newton |= false_ends >= _FALSE_ENDS and not run.newton_failed
        elif run.use_newton and not run.exact:
            run.refresh()
        elif not (shared or crowded or run.use_newton) and _takes_whole_matrix(
            problem, resources, free
        ):
            run.space = np.empty(0, np.float32)
            shared = gram.block(kernel, run.fast, resources)
        elif shared is None or run.use_newton:
            run.improve_worst(tol, gain - cost)
            drifting = np.abs(beta).sum() * 1e-7 > tol and run.iterations > 100 * n
            run.use_newton |= bool(drifting) and not run.newton_failed
        else:
            run.smo(shared, run.r, beta, problem.bound, 0.85 * tol if verify else tol)
            run.exact = False
    # Any intercept between gain and cost is optimal; the middle has the least violation.
    gain, cost, _ = run.survey()
    ending = run.iterations, max(gain - cost, 0.0), converged(gain, cost, asked)
    return Solution(beta, run.r, 0.5 * (gain + cost), *ending, beta, 0 < run.rounding < asked)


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
        wanted = resources.gpu is None and _takes_whole_matrix(problem, resources)
        return solve(problem, tol, resources, warm, known if wanted else None)
    lifted = lift(problem.kernel, problem.points, landmarks, resources)
    linear = replace(problem, kernel=LINEAR, points=lifted.points)
    solution = solve(linear, tol, resources.with_memory(resources.memory // 2), warm)
    return replace(solution, coef=lifted.coefficients(solution.beta))
