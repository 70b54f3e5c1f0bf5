"""Pictures of a diff. `content` chooses what to draw, and `draw` draws it."""

from dedup_core.graph.pictures import digraph, dot, explore, svg, text_diff

__all__ = ["digraph", "dot", "explore", "svg", "text_diff"]
