"""Draws reducers as nodes: each on its own before, and each distinct one once after.

In MLIR a reducer is a region of its op, so no step removes one. They become one in the exported HLO.
"""

from collections.abc import Callable, Iterator, Sequence

from dedup_core.compare.changes import Fate, Mark
from dedup_core.graph.content.labels import body_of
from dedup_core.graph.draw.model import Edge, Node, Panel
from dedup_core.model.diff import Diff

Group = Sequence[int]
"""The ops that have one reducer."""


def add_reducers(before: Panel, after: Panel, diff: Diff, places: Callable[[Group], list[str]]) -> None:
    """Both sides show the reducers that are left after the steps, and that several ops have."""
    olds, news = list(_nodes(before, diff)), list(_nodes(after, diff))
    for own, others in ((olds, news), (news, olds)):
        for node, owner, group in own:
            node.counterparts = [other.key for other, _, its_group in others if its_group is group]
            node.places = places([owner] if own is olds else group)


def _nodes(panel: Panel, diff: Diff) -> Iterator[tuple[Node, int, Group]]:
    """Add the nodes to one side. Yields the node, the id and the group of each op that owns one."""
    group_of = {str(number): group for group in diff.after.reducers if len(group) > 1 for number in group}
    for frame in panel.frames:
        shared: dict[int, Node] = {}
        for owner in [node for node in frame.nodes() if node.key in group_of]:
            op, group = getattr(diff, panel.side)[int(owner.key)], group_of[owner.key]
            node = Node(f"{op.id}.r", "reducer", lines=(body_of(op),), kind="computation")
            if panel.side == "after":
                node = shared.setdefault(group[0], node)
                node.fate = Fate(Mark.KEPT, f"kept ×{len(group):,}")
            else:
                node.fate = Fate(Mark.KEPT, "kept") if op.id == group[0] else Fate(Mark.REMOVED, "duplicate")
            if node.key == f"{op.id}.r":
                frame.items.append(node)
            owner.lines = tuple(line for line in owner.lines if not line.startswith("{"))
            frame.edges.append(Edge(owner.key, node.key, kind="refers"))
            yield node, op.id, group
