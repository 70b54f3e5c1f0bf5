"""A result as plain text, for terminals."""

from collections.abc import Iterator
from dataclasses import dataclass

from dedup_core import Result
from dedup_core.graph import text_diff
from dedup_core.model.verdict import Verdict


def describe(result: Result, verdict: Verdict | None, *, quiet: bool = False) -> Iterator[str]:
    """The error of each piece that can't be read, the summary and the verdict. `quiet` keeps only trouble."""
    for number, piece in enumerate(result.pieces, 1):
        if not isinstance(piece.outcome, Result):
            yield f"Piece {number} ({piece.title}): {piece.outcome}\n"
    if not quiet:
        yield result.summary()
    if verdict is not None and not (quiet and verdict.status == "same"):
        yield str(verdict)


@dataclass(frozen=True)
class TextView:
    """What a terminal IPython shows in place of the widget: the summary and a diff."""

    result: Result
    verdict: Verdict | None = None

    def __repr__(self) -> str:
        parts = list(describe(self.result, self.verdict))
        for number, piece in enumerate(self.result.pieces, 1):
            if isinstance(piece.outcome, Result) and (changes := text_diff(piece.outcome)):
                heading = "" if piece.outcome is self.result else f"\nPiece {number} ({piece.title}):"
                parts += [heading, changes]
        return "\n".join(parts)
