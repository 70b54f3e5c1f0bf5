"""Decide which ops share a loop.

Every op starts as a group of its own. Link by link, largest tensor first, the groups at the two ends are
joined if they have an axis in common and nothing outside has to run between them. The order matters
because a join can cost axes: the large tensors should be the ones that never get stored.
"""

from collections.abc import Collection
from dataclasses import dataclass, field

from dedup_core.ir.bindings import Op, Value
from dedup_core.passes.fuse.axes import Axis, Pair, axes_of, pair_up
from dedup_core.passes.fuse.dependences import Dependences
from dedup_core.passes.fuse.links import Dataflow, Link
from dedup_core.passes.fuse.order import Order, used_by
from dedup_core.passes.fuse.structured import Structured, extents_of, loops_in
from dedup_core.passes.fuse.tiles import assumed_bytes


@dataclass(eq=False)
class Group:
    """Ops that will share a loop."""

    id: int
    """The id of one member, which is the group's node among the dependences."""
    members: list[Structured]
    axes: list[Axis]
    depth: int
    """The greatest number of loops that a member has."""
    links: list[Link] = field(default_factory=list)
    """The links with an end in the group. One with both ends in it is listed twice."""


class Grouping:
    """The groups of one block."""

    def __init__(self, flow: Dataflow, graph: Dependences, unfit: Collection[Structured]) -> None:
        """The `unfit` ops stay alone."""
        self.graph = graph
        self.of = {
            node: Group(node.id, [node], [] if node in unfit else axes_of(node), _depth(node))
            for node in flow.nodes
        }
        self.lost_to: dict[tuple[Structured, int], Structured] = {}
        """For a loop that its group can no longer tile, the op whose joining cost the axis."""
        for link in flow.links:
            self.of[link.producer].links.append(link)
            self.of[link.consumer].links.append(link)
        self._no_common_axis: set[tuple[Group, Group]] = set()
        waiting = sorted(flow.links, key=_bytes_saved, reverse=True)
        # An op that stands between two groups may join one of them, so a link gets further tries.
        while len(left := self._try_each(waiting)) < len(waiting):
            waiting = left

    @property
    def groups(self) -> list[Group]:
        return list(dict.fromkeys(self.of.values()))

    def links_between(self, producer: Group, consumer: Group) -> list[Link]:
        links = min(producer.links, consumer.links, key=len)
        return [
            each
            for each in links
            if self.of[each.producer] is producer and self.of[each.consumer] is consumer
        ]

    def _try_each(self, links: list[Link]) -> list[Link]:
        """Join what can be joined. Returns the links that may yet be."""
        left: list[Link] = []
        for link in links:
            producer, consumer = ends = self.of[link.producer], self.of[link.consumer]
            if producer is consumer or not link.paths or ends in self._no_common_axis:
                continue
            if self.graph.between(producer.id, consumer.id) is not None:
                left.append(link)
            elif not (pairs := pair_up(producer.axes, consumer.axes, self.links_between(*ends))):
                self._no_common_axis.add(ends)  # For good: a group that grows gains no axis.
            elif spoils_locality(link, producer, consumer):
                left.append(link)
            else:
                self._join(link, pairs)
        return left

    def _join(self, link: Link, pairs: list[Pair]) -> None:
        producer, consumer = self.of[link.producer], self.of[link.consumer]
        paired = {axis for pair in pairs for axis in (pair.producer, pair.consumer)}
        for group, newcomer in ((producer, link.consumer), (consumer, link.producer)):
            for axis in group.axes:
                if axis not in paired:
                    self.lost_to.update(((member, axis.loop(member)), newcomer) for member in group.members)
        large, small = sorted((producer, consumer), key=lambda group: len(group.members), reverse=True)
        large.axes = [pair.joined() for pair in pairs]
        large.members += small.members
        large.links += small.links
        large.depth = max(large.depth, small.depth)
        self.of.update(dict.fromkeys(small.members, large))
        self.graph.merge(large.id, small.id)


def dependences_for(flow: Dataflow, order: Order) -> Dependences:
    """The block's graph, with each consumer looking through the views that a loop can copy."""
    direct: dict[int, dict[int, Link]] = {}
    for link in flow.links:
        if link.views and link.operand is not None:
            direct.setdefault(link.consumer.id, {})[link.operand] = link

    def needs(number: int, op: Op) -> list[Value]:
        values = used_by(op)  # Its own operands come first.
        for operand, link in direct.get(number, {}).items():
            values[operand] = link.views[0].op.operands[0]
            values += [size for view in link.views for size in list(view.op.operands)[1:]]
        return values

    return order.dependences((node.id for node in flow.nodes), needs)


def spoils_locality(link: Link, producer: Group, consumer: Group) -> bool:
    """Whether a small producer would leave its consumers only an inner axis.

    To take in a vector that is added to each row, the loop would have to walk the matrix by columns.
    """
    node = link.consumer
    rank = sum(extent != 1 for extent in extents_of(node.op.results[0]))
    outermost = min(consumer.axes, key=lambda axis: node.result_map(0).index(axis.loop(node)))
    return producer.depth < rank and is_broadcast(link, outermost)


def is_broadcast(link: Link, axis: Axis) -> bool:
    """Whether each step along an axis of the consumer reads the same elements of the producer."""
    return link.operand is not None and axis.loop(link.consumer) not in link.consumer.maps[link.operand]


def _depth(node: Structured) -> int:
    return len({loop for indices in node.maps for index in indices for loop in loops_in(index)})


def _bytes_saved(link: Link) -> int:
    return assumed_bytes(link.producer.op.results[link.result])
