"""Draws reducers as nodes: each on its own before, and each distinct one once after.

In MLIR a reducer is a region of its op, so no step removes one. They become one in the exported HLO.
"""

from collections.abc import Sequence

from dedup_core.compare.changes import Fate, Mark
from dedup_core.graph.content.labels import body_of
from dedup_core.graph.draw.model import Edge, Frame, Graph, Node
from dedup_core.model.snapshot import Op, Snapshot

Groups = Sequence[Sequence[int]]
"""The ids of ops with identical reducers."""


def draw_reducers(graph: Graph, side: Snapshot, groups: Groups, merged: bool) -> dict[int, tuple[str, int]]:
    """Add a node for each reducer that has a twin. Returns, for each owner, its node's key and its group."""
    group_of = {number: index for index, group in enumerate(groups) if len(group) > 1 for number in group}
    drawn: dict[int, tuple[str, int]] = {}
    for frame in graph.frames:
        shared: dict[int, str] = {}
        for owner in list(frame.nodes()):
            if not owner.key.isdecimal() or (number := int(owner.key)) not in group_of:
                continue
            index = group_of[number]
            if not merged or index not in shared:
                shared[index] = _add(frame, side[number], groups[index], merged)
            owner.lines = tuple(line for line in owner.lines if not line.startswith("{"))
            frame.edges.append(Edge(owner.key, shared[index], kind="refers"))
            drawn[number] = (shared[index], index)
    return drawn


def _add(frame: Frame, op: Op, group: Sequence[int], merged: bool) -> str:
    if merged:
        fate = Fate(Mark.KEPT, f"kept ×{len(group):,}")
    else:
        fate = Fate(Mark.KEPT, "kept") if op.id == group[0] else Fate(Mark.REMOVED, "duplicate")
    node = Node(f"{op.id}.r", "reducer", lines=(body_of(op),), fate=fate, kind="computation")
    frame.items.append(node)
    return node.key
