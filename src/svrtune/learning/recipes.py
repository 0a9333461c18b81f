"""The kinds of kernel that can be learnt."""

from dataclasses import dataclass

from svrtune.kernels.table import SUM


@dataclass(frozen=True)
class Summand:
    """One kernel of a sum. It learns its own scale, and perhaps warp, for each column."""

    kernel: str
    log_scale: float = (
        0.0  # where it starts, from the scale at which typical rows are a width apart
    )
    log_share: float = 0.0
    mixtures: int = 0  # further columns, each a learnt combination of the warped ones


@dataclass(frozen=True)
class Recipe:
    name: str  # of the kernel that comes of it
    summands: tuple[Summand, ...]
    warps: bool = True
    freedom: float = 1.0  # multiplies the prior's deviations
    hidden: frozenset[int] = frozenset()  # encoded columns that the summands do not see
    trend: frozenset[int] = frozenset()  # those that a linear kernel beside them sees
    # Those that new rows will lie beyond. A smooth kernel would run away there, so it does not see
    # them if there is a rough one, which only fades.
    clock: frozenset[int] = frozenset()

    def hidden_from(self, summand: Summand) -> list[int]:
        rough = [each for each in self.summands if each.kernel == "laplacian"]
        return [*self.hidden, *(self.clock if rough and summand not in rough else ())]


SMOOTH, ROUGH = Summand("matern32", mixtures=4), Summand("laplacian")
# For what only close neighbours share, such as near repeats and small steps.
FINE = Summand("laplacian", log_scale=1.5, log_share=-2.0)
GENERAL = Recipe(SUM, (SMOOTH, ROUGH, FINE))
# For a function without noise, such as a simulator's output.
ANALYTIC = Recipe("rbf", (Summand("rbf"),), warps=False, freedom=3.0)


def single(kernel: str) -> Recipe:
    if kernel == SUM:
        return GENERAL
    return Recipe(kernel, (ROUGH if kernel == "laplacian" else Summand(kernel, mixtures=4),))


def scales_only(kernel: str) -> Recipe:
    """For wide rows, whose kernel values must come from one matrix product."""
    kernel = SMOOTH.kernel if kernel == SUM else kernel
    return Recipe(kernel, (Summand(kernel),), warps=False)
