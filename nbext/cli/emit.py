"""The formats of `mlir-dedup opt --emit`."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING

from dedup_core import Result, graph
from dedup_core.result import Piece

if TYPE_CHECKING:
    from dedup_core.check import Verdict

FORMATS = ("mlir", "hlo", "json", "html", "svg", "dot")

JSON_VERSION = 1
"""Rises when a field is removed or changes its meaning."""


def emit(form: str | None, result: Result, verdict: "Verdict | None", focus: str | None) -> str:
    """A result in one format, by default the input's language."""
    match form:
        case "mlir":
            return result.after
        case "hlo":
            return result.hlo()
        case "json":
            return _as_json(result, verdict)
        case "html":
            from nbext.view import page

            return page(result, focus=focus, verdict=verdict)
        case "svg" | "dot":
            first = next(piece.outcome for piece in result.pieces if isinstance(piece.outcome, Result))
            return graph.svg(first, focus) if form == "svg" else graph.dot(first, focus)
    return result.output


def _as_json(result: Result, verdict: "Verdict | None") -> str:
    return json.dumps(
        {
            "format_version": JSON_VERSION,
            "options": asdict(result.options),
            "check": None if verdict is None else verdict.as_dict(),
            "pieces": [_piece_as_json(piece) for piece in result.pieces],
        }
    )


def _piece_as_json(piece: Piece) -> dict[str, object]:
    title, result = piece
    if not isinstance(result, Result):
        return {"title": title, "error": str(result)}
    return {
        "title": title,
        "language": result.language,
        "summary": result.summary(),
        "notes": result.notes,
        "stats": {"before": asdict(result.stats.before), "after": asdict(result.stats.after)},
        "rewrites": [record._asdict() for record in result.rewrites],
        "missed": [record._asdict() for record in result.missed],
        "ops": _mentioned_ops(result),
        "before": result.before,
        "after": result.after,
    }


def _mentioned_ops(result: Result) -> dict[int, dict[str, object]]:
    """The name and line of each op of the input that a record refers to."""
    from dedup_core.graph.source import Source
    from dedup_core.hlo import HloResult

    mentioned: set[int | None] = set()
    for rewrite in result.rewrites:
        mentioned.update(rewrite.removed, rewrite.moved, rewrite.changed, *rewrite.links)
    for missed in result.missed:
        mentioned.update(missed.ops, [missed.blocker])
    numbers = sorted(
        number for number in mentioned if number is not None and number < result.trace.input_size
    )

    if not isinstance(result, HloResult):
        names, source = result.version("before").ids.names, Source(result)
        return {number: {"name": names[number], "line": source.line(number)} for number in numbers}
    if result.mlir is not None:  # These are ops of the StableHLO form, whose lines the user has never seen.
        names = result.version("before").ids.names
        return {number: {"name": names[number], "line": None} for number in numbers}
    module = result.calls("before")
    return {number: {"name": module[number].name, "line": module[number].line} for number in numbers}
