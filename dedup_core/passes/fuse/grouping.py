"""Grouping: which ops share a loop.

Every op starts as a group of its own. Link by link, largest tensor first, the groups at the two ends are
joined if they have an axis in common and nothing outside has to run between them. The order matters
because a join can cost axes: the large tensors should be the ones that never get stored.
"""

import math
from collections.abc import Container, Mapping
from dataclasses import dataclass

from dedup_core.ops.structured import Structured
from dedup_core.passes.fuse.dependences import Dependences
from dedup_core.passes.fuse.indexing import Axis, Dataflow, Link, Pair, joined, pair_up

ASSUMED_EXTENT = 256
"""Stands for a dynamic extent wherever sizes are weighed."""


@dataclass(eq=False)
class Group:
    """Ops that will share a loop. The first member is the group's node among the dependences."""

    members: list[Structured]
    axes: list[Axis]
    depth: int
    """The greatest number of loops that a member has."""
    links: list[Link]
    """The links with an end in the group. One with both ends in it is listed twice."""


class Grouping:
    """The groups of one block. The `refused` ops stay alone."""

    def __init__(self, flow: Dataflow, graph: Dependences, refused: Container[Structured]) -> None:
        self._graph, self.of = graph, {node: Group([node], [], len(node.space), []) for node in flow.nodes}
        for node, group in self.of.items():
            if node not in refused:
                group.axes = [Axis({node: loop}, {node: 1}, node.space[loop]) for loop in node.tileable]
        self.lost_to: dict[tuple[Structured, int], Structured] = {}
        """For a loop that its group can no longer tile, the op whose joining cost the axis."""
        for link in flow.links:
            self.of[link.producer].links.append(link)
            self.of[link.consumer].links.append(link)
        self._no_common_axis: set[tuple[Group, Group]] = set()
        waiting = sorted(flow.links, key=_bytes_saved, reverse=True)
        # An op that stands between two groups may join one of them, so a link gets further tries.
        while len(left := [link for link in waiting if not self._decide(link)]) < len(waiting):
            waiting = left

    def ends(self, link: Link) -> tuple[Group, Group]:
        return self.of[link.producer], self.of[link.consumer]

    def links_between(self, producer: Group, consumer: Group) -> list[Link]:
        links = min(producer.links, consumer.links, key=len)
        return [link for link in links if self.ends(link) == (producer, consumer)]

    def op_between(self, producer: Group, consumer: Group) -> int | None:
        return self._graph.between(producer.members[0].id, consumer.members[0].id)

    def _decide(self, link: Link) -> bool:
        """Join the groups at the ends of a link, if that is legal and pays. False if it may be so later."""
        producer, consumer = ends = self.ends(link)
        if producer is consumer or not link.paths or ends in self._no_common_axis:
            return True
        if self.op_between(*ends) is not None:
            return False
        if not (pairs := pair_up(producer.axes, consumer.axes, self.links_between(*ends))):
            self._no_common_axis.add(ends)  # For good: a group that grows gains no axis.
        elif _spoils_locality(link, *ends):
            return False
        else:
            self._join(link, pairs)
        return True

    def _join(self, link: Link, pairs: list[Pair]) -> None:
        ends = self.ends(link)
        for group, other in zip(ends, (link.consumer, link.producer), strict=True):
            for axis in set(group.axes).difference(*pairs):
                self.lost_to.update(dict.fromkeys(axis.loop.items(), other))
        large, small = sorted(ends, key=lambda group: len(group.members), reverse=True)
        self._graph.merge(large.members[0].id, small.members[0].id)
        large.axes = list(map(joined, pairs))
        large.members += small.members
        large.links += small.links
        large.depth = max(large.depth, small.depth)
        self.of.update(dict.fromkeys(small.members, large))


def is_broadcast(link: Link, axis: Axis) -> bool:
    """Whether each step along an axis of the consumer reads the same elements of the producer."""
    return link.operand is not None and axis.loop[link.consumer] not in link.consumer.maps[link.operand]


def tile_bytes(node: Structured, operand: int, lengths: Mapping[int | str, int]) -> int:
    """The size of an operand when the loops that have `lengths` are cut to those."""
    extents = (extent or ASSUMED_EXTENT for extent in node.shapes[operand])
    return node.element_bytes[operand] * math.prod(map(lengths.get, node.maps[operand], extents))


def _spoils_locality(link: Link, producer: Group, consumer: Group) -> bool:
    """Whether a small producer would leave its consumers only an inner axis.

    To take in a vector that is added to each row, the loop would have to walk the matrix by columns.
    """
    node = link.consumer
    rank = sum(extent != 1 for extent in node.shapes[node.inputs])
    outermost = min(consumer.axes, key=lambda axis: axis.dim(node))
    return producer.depth < rank and is_broadcast(link, outermost)


def _bytes_saved(link: Link) -> int:
    return tile_bytes(link.producer, link.producer.inputs + link.result, {})
