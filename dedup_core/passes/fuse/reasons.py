"""Say why a producer and its consumer don't share a loop."""

from typing import NamedTuple

from dedup_core.analysis.effects import Effects
from dedup_core.ir.bindings import Op
from dedup_core.ir.navigate import mention, producer, walk
from dedup_core.ir.refusal import Refusal
from dedup_core.ir.rewriter import Rewriter
from dedup_core.ir.types import is_tensor
from dedup_core.ops.table import info_of
from dedup_core.passes.fuse.axes import pair_up
from dedup_core.passes.fuse.groups import Group, Grouping, is_broadcast
from dedup_core.passes.fuse.links import Dataflow, Link, through_views
from dedup_core.passes.fuse.order import Order
from dedup_core.passes.fuse.structured import Structured, extents_of, is_dense, is_linalg, loops_in


class Reason(NamedTuple):
    rule: str
    clause: str
    blocker: Op | None = None

    def record(self, ops: list[Op], rewriter: Rewriter) -> None:
        sentence = f"{self.clause[0].upper()}{self.clause[1:]}."
        blocker = None if self.blocker is None or self.blocker in ops else self.blocker
        rewriter.decline(ops, Refusal(self.rule, sentence, blocker))


def why_unfit(node: Structured, order: Order, effects: Effects) -> Reason | None:
    """Why an op can't be tiled at all."""
    op = node.op
    if not all(map(is_dense, op.operands)):
        clause = f"{mention(op)} has a sparse, encoded or memref operand, which isn't tiled"
        return Reason("layout", clause, op)
    if node.id in effects.shared:
        clause = f"{mention(op)} may write in place to a tensor that shares its memory with a buffer"
        return Reason("buffers", clause, op)
    if node.id in order.effectful:
        culprit = next(each for each in walk(op) if not effects.own(each, info_of(each)).pure)
        verb = "may have" if info_of(culprit).opaque else "has"
        clause = f"{mention(culprit)} {verb} effects, and tiling {mention(op)} would change their order"
        return Reason("effects in body", clause, culprit)
    if any(0 in extents_of(operand) for operand in op.operands):
        return Reason("no elements", f"{mention(op)} has an operand with no elements to cut into tiles", op)
    return None


def decline_links(
    flow: Dataflow, grouping: Grouping, unfit: dict[Structured, Reason], order: Order, rewriter: Rewriter
) -> None:
    """Record one reason for each producer and consumer that ended up in different groups."""
    shared: dict[tuple[Group, Group], Reason] = {}
    done: set[tuple[Structured, Structured]] = set()
    for link in sorted(flow.links, key=lambda link: bool(link.paths)):
        ends = grouping.of[link.producer], grouping.of[link.consumer]
        if ends[0] is ends[1] or (link.producer, link.consumer) in done:
            continue
        done.add((link.producer, link.consumer))
        reason = unfit.get(link.producer) or unfit.get(link.consumer) or _why_no_axis(link, grouping)
        if reason is None:
            reason = shared[ends] = shared.get(ends) or _why_apart(link, grouping, order)
        reason.record([link.producer.op, link.consumer.op], rewriter)


def decline_strangers(order: Order, flow: Dataflow, rewriter: Rewriter) -> None:
    """Record the pairs that never became links: on buffers, in two blocks, or of unknown indexing."""
    known = {node.id for node in flow.nodes} | flow.fills.keys()
    last_writer: dict[object, Op] = {}
    for number, op in order.ops.items():
        if not is_linalg(op):
            continue
        info = info_of(op)
        for index, value in enumerate(op.operands):
            source = producer(value) if is_tensor(value.type) else last_writer.get(value)
            if source is None or not is_linalg(source) or source.name == "linalg.fill":
                continue
            if not is_tensor(value.type):
                clause = f"{mention(op)} reads a memref, and only linalg ops on tensors are fused"
                reason = Reason("buffers", clause) if index in info.reads else None
            elif rewriter.id(source) not in order.ops:
                clause = (
                    f"{mention(op)} is in another block than its producer, which may run more or less often"
                )
                reason = Reason("other block", clause, None if op.parent == source.parent else op.parent)
            elif number not in known or rewriter.id(source) not in known:
                stranger = source if number in known else op
                clause = f"it isn't known which elements {mention(stranger)} reads"
                reason = Reason("unknown indexing", clause)
            else:
                reason = None
            if reason:
                reason.record([source, op], rewriter)
        if not info.opaque:
            last_writer.update((op.operands[index], op) for index in info.writes)


def why_not_adjacent(blocker: int, first: Op, second: Op, order: Order) -> Reason:
    """The reason when `blocker` has to run after `first` and before `second`."""
    op = order.ops[blocker]
    if order.effectful.get(blocker):
        place = f"after {mention(first)} and before {mention(second)}"
        return Reason("effect between", f"{mention(op)} may have effects, and has to stay {place}", op)
    clause = (
        f"{mention(second)} depends on {mention(op)}, which can't run until {mention(first)} has finished"
    )
    return Reason("outside dependence", clause, op)


def _why_no_path(link: Link) -> Reason:
    """Why no loop of the producer is a loop of the consumer, whatever groups they are in."""
    source, user = mention(link.producer.op), mention(link.consumer.op)
    if link.operand is None:
        tensor = link.views[-1].op.results[0] if link.views else link.producer.op.results[link.result]
        gather = next(each for each in walk(link.consumer.op)[1:] if tensor in list(each.operands))
        clause = f"{user} may read any element of {source}, so it needs all of them first"
        return Reason("gather", clause, gather)
    for node in (link.producer, link.consumer):
        if loops := [i for indices in node.maps for i in indices if isinstance(i, str) and loops_in(i)]:
            clause = (
                f"{mention(node.op)} indexes by {loops[0]}, so its tile is not the slice at the same offset"
            )
            return Reason("irregular access", clause)
    if not link.producer.tileable:
        return Reason("no parallel dimension", f"{source} has no parallel dimension to cut into tiles")
    for count, view in enumerate(link.views, 1):
        if not any(through_views(link.producer, link.result, link.views[:count])):
            clause = f"a tile of {source} is no longer a tile after {mention(view.op)}"
            return Reason("reshape", clause, view.op)
    if not link.consumer.tileable:
        return Reason("no parallel dimension", f"{user} has no parallel dimension to cut into tiles")
    clause = f"each tile of {user} needs all of {source}, which would be computed again"
    return Reason("whole producer", clause)


def _why_apart(link: Link, grouping: Grouping, order: Order) -> Reason:
    """Why two groups weren't joined, though this link between them has an axis to offer."""
    producers, consumers = grouping.of[link.producer], grouping.of[link.consumer]
    links = grouping.links_between(producers, consumers)
    for other in links:
        if reason := _why_no_axis(other, grouping):
            return reason._replace(clause=f"their two loops stay apart, because {reason.clause}")
    source, user = mention(link.producer.op), mention(link.consumer.op)
    if not pair_up(producers.axes, consumers.axes, links):
        clause = f"one loop around {user} would need two different tiles of {source}, and so compute it twice"
        return Reason("two tiles", clause)
    if (blocker := grouping.graph.between(producers.id, consumers.id)) is not None:
        return why_not_adjacent(blocker, link.producer.op, link.consumer.op, order)
    return _broadcast(link)


def _why_no_axis(link: Link, grouping: Grouping) -> Reason | None:
    """Why this link alone leaves the groups at its ends no axis in common, if it does."""
    producers, consumers = grouping.of[link.producer], grouping.of[link.consumer]
    if not link.paths:
        return _why_no_path(link)
    if pair_up(producers.axes, consumers.axes, [link]):
        return None
    if consumers.axes and all(is_broadcast(link, axis) for axis in consumers.axes):
        return _broadcast(link)
    source, user = mention(link.producer.op), mention(link.consumer.op)
    for loop, path in link.paths.items():
        for node, its_loop in ((link.consumer, path.to), (link.producer, loop)):
            if other := grouping.lost_to.get((node, its_loop)):
                clause = f"{source} and {user} have a dimension in common, but it has to stay whole"
                return Reason("no common axis", f"{clause} in the loop with {mention(other.op)}", other.op)
    clause = f"between {source} and {user} the shapes change so that no smaller tile fits both"
    return Reason("reshape", clause, link.views[-1].op if link.views else None)


def _broadcast(link: Link) -> Reason:
    source, user = mention(link.producer.op), mention(link.consumer.op)
    clause = f"{user} broadcasts {source} along the dimension that it is best tiled on"
    return Reason("broadcast", f"{clause}, so each tile would compute the same elements again")
