"""Merge loops that compute the same slice, and then compute it once.

Tiling a producer and a consumer one after the other leaves a copy of the producer in each loop:

    %p = forall (%i) { pow(%a[%i]) }                   %p, %s = forall (%i) {
    %s = forall (%i) { sum(pow(%a[%i])) }      ->        %tile = pow(%a[%i])
                                                         %tile, sum(%tile)
                                                       }
"""

from collections.abc import Hashable, Sequence

from dedup_core.analysis.effects import Effects
from dedup_core.ir.bindings import Op
from dedup_core.ir.edit import Edit
from dedup_core.ir.llvm19 import attributes
from dedup_core.ir.navigate import mention, producer
from dedup_core.ir.rewriter import Rewriter
from dedup_core.passes.fuse.build import Builder
from dedup_core.passes.fuse.dependences import Dependences
from dedup_core.passes.fuse.order import Order
from dedup_core.passes.fuse.reasons import Reason, why_not_adjacent
from dedup_core.passes.fuse.slices import Forall, Numbering
from dedup_core.passes.fuse.structured import Structured, body_of
from dedup_core.passes.fuse.sweep import erase_unused, producers_among


def plain_loop(op: Op, effects: Effects) -> Forall | None:
    """A loop's parts, if all that it does is to compute slices and insert them."""
    if op.name != "scf.forall" or not effects.of(op).pure:
        return None
    loop = Forall(op)
    return loop if all(each.name == "tensor.parallel_insert_slice" for each in loop.inserts) else None


def merge_siblings(order: Order, effects: Effects, rewriter: Rewriter) -> None:
    """Merge the loops of a block that have work in common."""
    loops = {number: loop for number, op in order.ops.items() if (loop := plain_loop(op, effects))}
    if len(loops) < 2 or not order.defines_before_use:
        return
    graph, numbering = order.dependences(loops), Numbering(rewriter)
    families = {number: [number] for number in loops}  # A family's first loop is its node in the graph.
    first_seen: dict[Hashable, tuple[int, Op]] = {}
    for number, loop in loops.items():
        for node, value in numbering.work(loop):
            earlier, twin = first_seen.setdefault(value, (number, node.op))
            similar, cousin = first_seen.setdefault(_roughly(node, numbering), (number, node.op))
            if families[earlier] is not families[number]:
                if why_not := _join(families, earlier, number, graph, order):
                    why_not.record([twin, node.op], rewriter)
            elif earlier == number and numbering.space(loops[similar]) != numbering.space(loop):
                clause = (
                    f"{mention(node.op)} repeats {mention(cousin)}, but their loops run over different tiles"
                )
                Reason("different bounds", clause, loop.op).record([cousin, node.op], rewriter)

    for number, family in families.items():
        if len(family) > 1 and number == family[0]:
            family = sorted(family, key=order.place.__getitem__)
            reason = (
                f"These {len(family)} loops have equal bounds and compute the same slice, so they become one."
            )
            with rewriter.rewrite("merge loops", reason) as edit:
                new = _write_merged([Forall(rewriter.op(each)) for each in family], edit)
                order.settle(edit, [new], instead_of=family[-1])


def reuse_slices(loop: Forall, rewriter: Rewriter) -> None:
    """Replace each linalg op of a loop that repeats an earlier one of the same iteration."""
    first: dict[int, Structured] = {}
    repeats = [(node, first.setdefault(value, node)) for node, value in Numbering(rewriter).work(loop)]
    inside = set(map(rewriter.id, loop.body))
    for node, earlier in repeats:
        # Clearing away one repeat's inputs may have taken an op of a later pair with it.
        if node is earlier or rewriter.op(node.id) is None or rewriter.op(earlier.id) is None:
            continue
        if insert := _overwriting_insert(loop, earlier.op, node.op):
            clause = (
                f"{mention(earlier.op)} is computed in a part of an output that {mention(insert)} overwrites"
            )
            Reason("overwritten slice", clause, insert).record([earlier.op, node.op], rewriter)
        else:
            reason = f"It computes the same slice as {mention(earlier.op)}, from the same elements."
            with rewriter.rewrite("same slice", reason) as edit:
                inputs = producers_among(node.op, inside, rewriter)
                edit.replace(node.op, by=earlier.op)
                erase_unused(inputs, inside, rewriter, edit)


def _overwriting_insert(loop: Forall, earlier: Op, repeat: Op) -> Op | None:
    """An insert that might overwrite the earlier op's result before another insert has copied it.

    MLIR's bufferization sees no conflict between the inserts of one loop, so it would make no copy.
    """
    for kept, gone in zip(earlier.results, repeat.results, strict=True):
        memory = loop.memory_of(kept)
        for insert in loop.inserts:
            if insert.operands[1] in memory and insert.operands[0] != kept:
                others = (each for each in loop.inserts if each != insert)
                if any(gone in loop.memory_of(each.operands[0]) for each in others):
                    return insert
    return None


def _roughly(node: Structured, numbering: Numbering) -> Hashable:
    """Equal for ops that do the same to any slices of the same tensors."""
    inputs = list(node.op.operands)[: node.first_init]
    sources = ((value, producer(value)) for value in inputs)
    wholes = [
        op.operands[0] if op is not None and op.name == "tensor.extract_slice" else v for v, op in sources
    ]
    return numbering.computation(node), tuple(wholes)


def _join(
    families: dict[int, list[int]], first: int, second: int, graph: Dependences, order: Order
) -> Reason | None:
    """Make one family of two, or say why not."""
    nodes = families[first][0], families[second][0]
    for (one, other), ops in ((nodes, (first, second)), (nodes[::-1], (second, first))):
        earlier, later = (order.ops[each] for each in ops)
        if graph.has_edge(one, other):
            return Reason(
                "outside dependence", f"{mention(later)} needs the result of {mention(earlier)}", earlier
            )
        if (blocker := graph.between(one, other)) is not None:
            return why_not_adjacent(blocker, earlier, later, order)
    large, small = sorted((families[first], families[second]), key=len, reverse=True)
    graph.merge(large[0], small[0])
    large += small
    families.update(dict.fromkeys(small, large))
    return None


def _write_merged(loops: Sequence[Forall], edit: Edit) -> Op:
    """One loop with the bodies of all these, one after the other, in place of the last."""
    last = loops[-1]
    merged, _, inserts = Builder(edit, last.op).forall(
        last.bounds, [each for loop in loops for each in loop.inits]
    )
    for name, value in attributes(last.op):
        if name not in merged.attributes:
            edit.set_attribute(merged, name, value)
    new, terminator = Forall(merged), body_of(merged)[-1]
    shared, results = iter(new.shared), iter(merged.results)
    for loop in loops:
        for old, index in zip(loop.indices, new.indices, strict=True):
            edit.replace_uses(old, by=index)
        for old, result in zip(loop.shared, loop.op.results, strict=True):
            edit.replace_uses(old, by=next(shared))
            edit.replace_uses(result, by=next(results))
        for op in loop.body:
            edit.move(op, before=terminator)
        for insert in loop.inserts:
            edit.clone(insert, at=inserts)
        edit.link(loop.op, merged)
        edit.erase(loop.op)
    return merged
