"""The pass itself: for each block, find the links, form the groups and write their loops."""

from collections.abc import Callable, Container
from functools import partial

from dedup_core.analysis.effects import Effects
from dedup_core.analysis.shared_tensors import Access, is_conversion
from dedup_core.ir.bindings import Block, Op
from dedup_core.ir.navigate import ancestors, blocks_in, producer
from dedup_core.ir.rewriter import Rewriter
from dedup_core.model.words import plural
from dedup_core.passes.fuse import tiles
from dedup_core.passes.fuse.groups import Group, Grouping, dependences_for
from dedup_core.passes.fuse.leftovers import reuse_wholes
from dedup_core.passes.fuse.links import Dataflow
from dedup_core.passes.fuse.loop import Plan, Slot, cuts_of, needed_outside, write_loop
from dedup_core.passes.fuse.order import Order
from dedup_core.passes.fuse.prune import prune
from dedup_core.passes.fuse.reasons import Reason, decline_links, decline_strangers, why_unfit
from dedup_core.passes.fuse.siblings import merge_siblings, plain_loop, reuse_slices
from dedup_core.passes.fuse.sizes import forward_dims
from dedup_core.passes.fuse.structured import Structured, is_linalg


def fuse_module(rewriter: Rewriter) -> None:
    if not rewriter.module.context.is_registered_operation("linalg.generic"):
        return  # This build of MLIR holds linalg ops as text that it can't check.
    effects = Effects(rewriter.ids, through_tensors=[Access.WRITE])  # `Order` keeps the reads in place.
    buffers_as_tensors = bool(rewriter.find(is_conversion))
    order_of = partial(Order, rewriter=rewriter, effects=effects, buffers_as_tensors=buffers_as_tensors)
    steps = None
    while steps != rewriter.steps:
        steps = rewriter.steps
        _repair_loops(order_of, effects, rewriter)
        for block in _untiled_blocks(rewriter):
            _fuse_block(order_of(block), effects, rewriter)


def _repair_loops(order_of: Callable[[Block], Order], effects: Effects, rewriter: Rewriter) -> None:
    """Remove the repeated work from loops that are tiled already."""
    loops = partial(rewriter.find, lambda name: name == "scf.forall")
    # By id, because an outer loop may be merged away before its turn.
    for number in dict.fromkeys(rewriter.id(op.parent) for op in loops()):
        for block in blocks_in(owner) if (owner := rewriter.op(number)) is not None else ():
            reuse_wholes(order_of(block), effects, rewriter)
            merge_siblings(order_of(block), effects, rewriter)
    for number in list(map(rewriter.id, loops())):
        if (op := rewriter.op(number)) is not None and (loop := plain_loop(op, effects)):
            reuse_slices(loop, rewriter)


def _untiled_blocks(rewriter: Rewriter) -> list[Block]:
    """The blocks with linalg ops. Those in an `scf.forall` or a linalg body work on a tile already."""

    def is_tiled(op: Op) -> bool:
        return op.name == "scf.forall" or is_linalg(op)

    linalg = rewriter.find(lambda name: name.startswith("linalg.") and name != "linalg.yield")
    owners = {rewriter.id(op.parent): op.parent for op in linalg}
    untiled = [op for op in owners.values() if not is_tiled(op) and not any(map(is_tiled, ancestors(op)))]
    return [block for op in untiled for block in blocks_in(op)]


def _fuse_block(order: Order, effects: Effects, rewriter: Rewriter) -> None:
    flow = Dataflow(order.ops)
    decline_strangers(order, flow, rewriter)
    if not flow.nodes or not order.defines_before_use:
        return
    graph = dependences_for(flow, order)
    unfit = {node: reason for node in flow.nodes if (reason := why_unfit(node, order, effects))}
    if _prepare(flow, unfit, order, rewriter):
        return  # The ops have changed. The next round looks at them anew.
    grouping = Grouping(flow, graph, unfit)
    decline_links(flow, grouping, unfit, order, rewriter)
    for group in grouping.groups:
        if plan := _plan(group, flow, order, rewriter):
            with rewriter.rewrite("fuse", _describe(plan)) as edit:
                write_loop(plan, order, rewriter, edit)


def _prepare(flow: Dataflow, unfit: Container[Structured], order: Order, rewriter: Rewriter) -> bool:
    """Free the ops that may be fused from needless users and results. Returns whether anything changed."""
    steps = rewriter.steps
    links = [
        link
        for link in flow.links
        if link.paths and link.producer not in unfit and link.consumer not in unfit
    ]
    nodes = dict.fromkeys(node for link in links for node in (link.producer, link.consumer))
    ops = {node.id: node.op for node in (*flow.fills.values(), *nodes)}
    ops.update((view.id, view.op) for link in links for view in link.views)
    forward_dims([result for op in ops.values() for result in op.results], order.place, rewriter)
    empties = {number for number in order.ops if rewriter.ids.names[number] == "tensor.empty"}
    spare = empties | flow.fills.keys()
    # Last op first: an init that it drops may be the only use of an earlier op's result.
    for node in sorted(nodes, key=lambda node: order.place[node.id], reverse=True):
        if node.id not in order.only_assert:
            prune(node, spare, rewriter)
    return rewriter.steps != steps


def _plan(group: Group, flow: Dataflow, order: Order, rewriter: Rewriter) -> Plan | None:
    """How to write a group's loop, or None if it gets none."""
    if not group.axes:
        return None
    members = sorted(group.members, key=lambda member: order.place[member.id])
    tilings = tiles.choose(group.axes, members, rewriter.options.tile)
    fills: dict[Slot, Structured] = {}
    for member in members:
        for index, source in enumerate(map(producer, member.op.operands)):
            fill = None if source is None else flow.fills.get(rewriter.id(source))
            # A fill that lacks one of the loop's dimensions would be written again at each step along it.
            if fill and len({cut.along for cut in cuts_of(member, index, tilings).values()}) == len(tilings):
                fills[member, index] = fill
    if len(members) == 1 and not fills:
        return None

    inside = set(members)
    links = {
        (link.consumer, link.operand): link
        for link in group.links
        if link.producer in inside and link.consumer in inside and link.operand is not None
    }
    yielded = needed_outside(members, links, order)
    ops = [node.op for node in dict.fromkeys((*fills.values(), *members))]
    if not tilings:
        shared = plural(len(group.axes), "dimension")
        clause = f"the tile sizes given leave whole the {shared} that these ops share"
        Reason("tile sizes", clause).record(ops, rewriter)
    elif not yielded:
        clause = "nothing uses the results of these ops, so a loop would be dead code"
        Reason("unused", clause).record(ops, rewriter)
    else:
        return Plan(members, tilings, links, fills, yielded)
    return None


def _describe(plan: Plan) -> str:
    ops = len(plan.members) + len(set(plan.fills.values()))
    dimensions = plural(len(plan.tilings), "parallel dimension")
    sizes = " × ".join(str(tiling.size) for tiling in plan.tilings)
    return (
        f"These {ops} ops share {dimensions}, so one loop computes them in tiles of {sizes} "
        f"and stores only what is needed after it: {plural(len(plan.yielded), 'tensor')}."
    )
