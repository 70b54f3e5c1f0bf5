"""The one way for a guard to say no."""

from dataclasses import dataclass
from typing import Literal

from dedup_core.ir.bindings import Op


@dataclass(frozen=True)
class Refusal:
    """A "no" that says why. `Rewriter.decline` writes it into the trace.

    It is false, so that a test can return it in place of False. A guard that returns one or None must
    therefore be asked `is None`.
    """

    rule: str
    """A short name for the guard."""
    reason: str
    blocker: Op | None = None
    """The op that stands in the way."""

    def __bool__(self) -> Literal[False]:
        return False
