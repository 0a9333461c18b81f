"""What the user asked of a search, already checked."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from svrtune.search.efforts import Effort
from svrtune.search.space import Axis


@dataclass(frozen=True)
class Settings:
    search: str
    effort: Effort
    select: str
    kernel: str
    axes: dict[str, Axis]  # without their ranges yet, for "C", "epsilon" and "gamma"
    degree: int
    coef0: float
    grid_size: int
    levels: int
    scale: bool
    scoring: str | Callable[..., float] | None
    tol: float
    max_iter: int
    max_support_vectors: int | None
    seed: int
    spectra: bool
    time_limit: float | None
    # Each kernel and degree to choose from, if the user listed either.
    kernels: tuple[tuple[str, int], ...] = ()
    by_sigma: bool = False  # whether the user gave the width as sigma
    # In an outer fold, the final model's rows over these. A tube that widens with the rows must be
    # the final one's here too, or the error would be too low.
    growth: float = 1.0

    def for_each_kernel(self) -> list[Settings]:
        return [replace(self, kernel=name, degree=d) for name, d in self.kernels] or [self]
