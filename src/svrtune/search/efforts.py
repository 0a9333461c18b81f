"""How much work "auto" does, and which models a thorough search averages."""

from dataclasses import dataclass

from svrtune.kernels.table import SUM
from svrtune.learning.recipes import FINE, GENERAL, ROUGH, SMOOTH, Recipe, Summand


@dataclass(frozen=True)
class Effort:
    recipe: Recipe | None = GENERAL  # None learns no kernel
    # Rows in each step of learning: while options are compared, and for the winner.
    first_block: int = 170
    block: int = 256
    # Steps on each half of the rows, then after a change such as another target, and on all rows.
    half_steps: int = 30
    further_steps: int = 10
    final_steps: int = 55
    thrifty: bool = False  # whether to skip the stages that seldom change the model
    rivals: bool = True  # whether a plainer model may take the learnt one's place
    members: tuple[Effort, ...] = ()  # of an average


def _member(*summands: Summand, warps: bool = True, freedom: float = 1.0) -> Effort:
    name = summands[0].kernel if len(summands) == 1 else SUM
    return Effort(Recipe(name, summands, warps, freedom), block=340, final_steps=90, rivals=False)


# Averaging pays only where members err differently, so each takes another view of the table.
_MEMBERS = (
    Effort(block=340, final_steps=90),
    Effort(None),
    _member(
        Summand("matern32", log_scale=0.7, log_share=-1),
        Summand("rbf", log_scale=-0.5, mixtures=4),
        Summand("laplacian", log_share=-1),
        freedom=1.3,
    ),
    _member(ROUGH, freedom=0.4),
    _member(SMOOTH, FINE, warps=False, freedom=1.5),
    _member(SMOOTH, ROUGH, FINE, freedom=2),
)
EFFORTS = {
    "quick": Effort(Recipe(SUM, (SMOOTH, ROUGH)), 128, 128, 12, 2, 15, thrifty=True),
    "normal": Effort(),
    "thorough": Effort(members=_MEMBERS),
}
