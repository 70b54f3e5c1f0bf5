"""What the caller asks of the check."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

Inputs = Sequence[object] | Mapping[str, Sequence[object]]
"""The arguments of the only public function, or arguments by function name."""


@dataclass(frozen=True)
class Tolerances:
    """The relative error allowed in each output."""

    default: float = 0.0
    results: Mapping[tuple[str, str], float] = field(default_factory=dict)
    """By the names of a function and of an output, such as `("main", "result 0")`."""

    @property
    def largest(self) -> float:
        return max([self.default, *self.results.values()])


@dataclass(frozen=True)
class Job:
    before: str
    after: str
    inputs: Inputs | None
    tolerances: Tolerances
    trials: int | None
    seed: int
    timeout: float
    memory: int


class CannotRun(Exception):
    """Its text is the reason of a "not-run" verdict."""
