"""Pictures of a result.

    trace -> changes -> choose -> build -> layout -> draw -> export

`explorer` drives these for one result. Graphviz loads only when something is drawn.
"""

from typing import TYPE_CHECKING, cast

from dedup_core.model.errors import OptionError
from dedup_core.result import Result, Side

if TYPE_CHECKING:
    import graphviz

    from dedup_core.graph.explorer import Explorer
    from dedup_core.hlo import HloResult


def explore(result: Result, max_nodes: int | None = None, focus: str | None = None) -> "Explorer":
    """An explorer of a result. Of several pieces, it takes the first that was read and has the focus."""
    readable = [piece.outcome for piece in result.pieces if isinstance(piece.outcome, Result)]
    for piece in readable if focus and len(readable) > 1 else ():
        if (explorer := _explorer_of(piece, max_nodes)).search(focus or ""):
            return explorer
    return _explorer_of(readable[0], max_nodes)


def svg(result: Result, focus: str | None = None, max_nodes: int | None = None) -> str:
    """Before and after in one SVG file, with a legend."""
    from dedup_core.graph.export import svg_of

    scene = explore(result, max_nodes, focus).opening(focus)
    return svg_of(scene.pictures, scene.marks)


def dot(result: Result, focus: str | None = None, max_nodes: int | None = None) -> str:
    """Before and after in one DOT file."""
    from dedup_core.graph.export import dot_of

    return dot_of(explore(result, max_nodes, focus).opening(focus))


def digraph(result: Result, side: Side) -> "graphviz.Digraph":
    """One side: all of it up to the hard limit on nodes, and beyond that its most valuable change."""
    from dedup_core.graph.export import digraph_of
    from dedup_core.graph.scene import HARD_LIMIT

    if side not in ("before", "after"):
        raise OptionError(f"There is no side {side!r}. Ask for 'before' or 'after'.")
    panels = explore(result, HARD_LIMIT).opening().panels
    return digraph_of([panels[0] if side == "before" else panels[-1]])


def text_diff(result: Result, context: int = 3) -> str:
    """The changed lines with some around them. Values have the user's names on both sides."""
    from dedup_core.graph.listing import unified

    return unified(explore(result).rows(None), context)


def _explorer_of(result: Result, max_nodes: int | None) -> "Explorer":
    from dedup_core.graph.dataflow import Dataflow
    from dedup_core.graph.explorer import MAX_NODES

    limit = MAX_NODES if max_nodes is None else max_nodes
    if getattr(result, "mlir", result) is None:  # HLO that never became MLIR.
        from dedup_core.graph.calls import Calls

        return Calls(cast("HloResult", result), limit)
    return Dataflow(result, limit)
