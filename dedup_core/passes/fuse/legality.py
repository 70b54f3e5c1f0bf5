"""Legality: which ops can't be tiled, and why a producer and its consumer don't share a loop."""

from dataclasses import replace

from dedup_core.ir.bindings import Op, Value
from dedup_core.ir.navigate import mention, producer, walk
from dedup_core.ir.refusal import Refusal
from dedup_core.ir.rewriter import Rewriter
from dedup_core.ir.types import is_tensor
from dedup_core.ops.structured import FILL, Structured, is_dense, is_linalg
from dedup_core.ops.table import info_of
from dedup_core.passes.fuse.dependences import Order
from dedup_core.passes.fuse.grouping import Group, Grouping, is_broadcast
from dedup_core.passes.fuse.indexing import Dataflow, Link, pair_up, through_views


def decline(ops: list[Op], refusal: Refusal, rewriter: Rewriter) -> None:
    """The reasons of this pass are clauses, so that one can quote another. Here they become sentences."""
    sentence = f"{refusal.reason[0].upper()}{refusal.reason[1:]}."
    blocker = None if refusal.blocker is None or refusal.blocker in ops else refusal.blocker
    rewriter.decline(ops, Refusal(refusal.rule, sentence, blocker))


def why_untileable(node: Structured, order: Order) -> Refusal | None:
    op = node.op
    if not all(map(is_dense, op.operands)):
        return Refusal("layout", f"{mention(op)} has a sparse, encoded or memref operand, which isn't tiled")
    if node.id in order.effects.shared:
        clause = f"{mention(op)} may write in place to a tensor that shares its memory with a buffer"
        return Refusal("buffers", clause)
    if node.id in order.effectful:
        inner = order.effects_in(op)[0]
        verb = "may have" if info_of(inner).opaque else "has"
        clause = f"{mention(inner)} {verb} effects, and tiling {mention(op)} would change their order"
        return Refusal("effects in body", clause, inner)
    if any(0 in shape for shape in node.shapes):
        return Refusal("no elements", f"{mention(op)} has an operand with no elements to cut into tiles")
    return None


def decline_unlinked(flow: Dataflow, order: Order, rewriter: Rewriter) -> None:
    """Record the pairs that never became links: on buffers, in two blocks, or of unknown indexing."""
    known = {*flow.needs, *flow.fills}
    last_writer: dict[Value, Op] = {}
    for number, op in order.ops.items():
        if not is_linalg(op.name):
            continue
        info = info_of(op)
        for index, value in enumerate(op.operands):
            source = producer(value) if is_tensor(value.type) else last_writer.get(value)
            if source is None or not is_linalg(source.name) or source.name == FILL:
                continue
            if value in last_writer:
                if index in info.reads:
                    clause = f"{mention(op)} reads a memref, and only linalg ops on tensors are fused"
                    decline([source, op], Refusal("buffers", clause), rewriter)
            elif source not in order:
                clause = "is in another block than its producer, which may run more or less often"
                blocker = None if op.parent == source.parent else op.parent
                decline([source, op], Refusal("other block", f"{mention(op)} {clause}", blocker), rewriter)
            elif number not in known or rewriter.id(source) not in known:
                clause = f"it isn't known which elements {mention(source if number in known else op)} reads"
                decline([source, op], Refusal("unknown indexing", clause), rewriter)
        if not info.opaque:
            last_writer.update((op.operands[index], op) for index in info.writes)


def decline_links(
    flow: Dataflow, grouping: Grouping, refused: dict[Structured, Refusal], order: Order, rewriter: Rewriter
) -> None:
    """Record one reason for each producer and consumer that ended up in different groups."""
    apart: dict[tuple[Group, Group], Refusal] = {}
    done: set[tuple[Structured, Structured]] = set()
    for link in sorted(flow.links, key=lambda link: bool(link.paths)):
        ends = grouping.ends(link)
        if ends[0] is ends[1] or (link.producer, link.consumer) in done:
            continue
        done.add((link.producer, link.consumer))
        refusal = refused.get(link.producer, refused.get(link.consumer))
        if refusal is None and (refusal := _why_no_axis(link, grouping)) is None:
            refusal = apart[ends] = apart[ends] if ends in apart else _why_apart(link, grouping, order)
        decline([link.producer.op, link.consumer.op], refusal, rewriter)


def _why_no_axis(link: Link, grouping: Grouping) -> Refusal | None:
    """Why this link alone leaves the groups at its ends no axis in common, if it does."""
    producers, consumers = grouping.ends(link)
    if not link.paths:
        return _why_no_path(link)
    if pair_up(producers.axes, consumers.axes, [link]):
        return None
    if consumers.axes and all(is_broadcast(link, axis) for axis in consumers.axes):
        return _broadcast(link)
    source, user = mention(link.producer.op), mention(link.consumer.op)
    for loop, path in link.paths.items():
        lost_to = grouping.lost_to.get
        if other := lost_to((link.consumer, path.to)) or lost_to((link.producer, loop)):
            clause = f"{source} and {user} have a dimension in common, but it has to stay whole"
            return Refusal("no common axis", f"{clause} in the loop with {mention(other.op)}", other.op)
    clause = f"between {source} and {user} the shapes change so that no smaller tile fits both"
    return Refusal("reshape", clause, link.views[-1].op if link.views else None)


def _why_no_path(link: Link) -> Refusal:
    """Why no loop of the producer is a loop of the consumer, whatever groups they are in."""
    source, user = mention(link.producer.op), mention(link.consumer.op)
    if link.operand is None:
        tensor = link.views[-1].op.result if link.views else link.producer.op.results[link.result]
        read = next(each for each in walk(link.consumer.op)[1:] if tensor in list(each.operands))
        clause = f"{user} may read any element of {source}, so it needs all of them first"
        return Refusal("gather", clause, read)
    for node, name in ((link.producer, source), (link.consumer, user)):
        if node.irregular:
            clause = f"{name} indexes by {node.irregular[0]}, so its tile is not the slice at the same offset"
            return Refusal("irregular access", clause)
    if not link.producer.tileable:
        return Refusal("no parallel dimension", f"{source} has no parallel dimension to cut into tiles")
    for count, view in enumerate(link.views, 1):
        if not any(through_views(link.producer, link.result, link.views[:count])):
            clause = f"a tile of {source} is no longer a tile after {mention(view.op)}"
            return Refusal("reshape", clause, view.op)
    if not link.consumer.tileable:
        return Refusal("no parallel dimension", f"{user} has no parallel dimension to cut into tiles")
    clause = f"each tile of {user} needs all of {source}, which would be computed again"
    return Refusal("whole producer", clause)


def _why_apart(link: Link, grouping: Grouping, order: Order) -> Refusal:
    """Why two groups weren't joined, though this link between them has an axis to offer."""
    producers, consumers = grouping.ends(link)
    links = grouping.links_between(producers, consumers)
    for other in links:
        if (refusal := _why_no_axis(other, grouping)) is not None:
            return replace(refusal, reason=f"their two loops stay apart, because {refusal.reason}")
    source, user = mention(link.producer.op), mention(link.consumer.op)
    if not pair_up(producers.axes, consumers.axes, links):
        clause = f"one loop around {user} would need two different tiles of {source}, and so compute it twice"
        return Refusal("two tiles", clause)
    if (blocker := grouping.op_between(producers, consumers)) is not None:
        return why_not_adjacent(blocker, source, user, order)
    return _broadcast(link)


def why_not_adjacent(blocker: int, first: str, second: str, order: Order) -> Refusal:
    """The reason when `blocker` has to run after the op called `first` and before `second`."""
    op = order.ops[blocker]
    if order.effectful.get(blocker):
        clause = f"{mention(op)} may have effects, and has to stay after {first} and before {second}"
        return Refusal("effect between", clause, op)
    clause = f"{second} depends on {mention(op)}, which can't run until {first} has finished"
    return Refusal("outside dependence", clause, op)


def _broadcast(link: Link) -> Refusal:
    source, user = mention(link.producer.op), mention(link.consumer.op)
    clause = f"{user} broadcasts {source} along the dimension that it is best tiled on"
    return Refusal("broadcast", f"{clause}, so each tile would compute the same elements again")
