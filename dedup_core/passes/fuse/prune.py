"""Drop the results of a `linalg.generic` that nothing uses, before they get tiles of their own.

PyTorch's softmax finds the largest element of each row together with its position, and never looks at
the position. `cse` can't remove half an op, and the needless half takes longer than the exponentials.
"""

from dedup_core.ir.bindings import Op, Value, ir_of
from dedup_core.ir.edit import Edit
from dedup_core.ir.llvm19 import attributes
from dedup_core.ir.navigate import mention, users
from dedup_core.ir.rewriter import Rewriter
from dedup_core.passes.fuse.order import used_by
from dedup_core.passes.fuse.structured import Structured, body_of
from dedup_core.passes.fuse.sweep import erase_unused, producers_among


def prune(node: Structured, spare: set[int], rewriter: Rewriter) -> None:
    """Shrink a pure op. Of the ops that only the dropped results needed, those in `spare` go too."""
    op = node.op
    kept = {index for index, result in enumerate(op.results) if users(result)}
    if op.name != "linalg.generic" or not 0 < len(kept) < len(op.results):
        return
    kept, body = _needed(node, kept)
    positions = [*range(node.first_init), *(node.first_init + index for index in sorted(kept))]
    loops = {index for position in positions for index in node.maps[position] if isinstance(index, int)}
    if len(kept) == len(op.results) or len(loops) < len(op.attributes["iterator_types"]):
        return  # Each loop takes its extent from an operand, so that operand has to stay.
    reason = f"Nothing uses some results of {mention(op)}, so it need not compute them."
    with rewriter.rewrite("unused result", reason) as edit:
        inputs = producers_among(op, spare, rewriter)
        _rebuild(node, positions, body, edit)
        erase_unused(inputs, spare, rewriter, edit)


def _needed(node: Structured, used: set[int]) -> tuple[set[int], list[Op]]:
    """The results and the ops of the body that it takes to compute the used results."""
    *body, terminator = body_of(node.op)
    running = list(node.op.regions[0].blocks[0].arguments)[node.first_init :]
    while True:
        live: set[Value] = {terminator.operands[index] for index in used}
        ops = []
        for op in reversed(body):
            if not live.isdisjoint(op.results):
                live.update(used_by(op))
                ops.append(op)
        # In a reduction, one result may depend on the running value of another.
        read = {index for index, value in enumerate(running) if value in live}
        if read <= used:
            return used, ops[::-1]
        used = used | read


def _rebuild(node: Structured, positions: list[int], body: list[Op], edit: Edit) -> None:
    """Replace an op by one that has only the operands at these positions, and only these ops in it."""
    old, ir = node.op, ir_of(node.op)
    kept = [position - node.first_init for position in positions[node.first_init :]]
    table = dict(attributes(old))
    table["indexing_maps"] = ir.ArrayAttr.get([table["indexing_maps"][each] for each in positions])
    table["operandSegmentSizes"] = ir.DenseI32ArrayAttr.get([node.first_init, len(kept)])
    operands, types = [old.operands[each] for each in positions], [old.results[each].type for each in kept]
    new = edit.create(old.name, operands, types, table, at=old, regions=1, origin=old)

    arguments, terminator = [old.regions[0].blocks[0].arguments[each] for each in positions], body_of(old)[-1]
    block = edit.add_block(new, [argument.type for argument in arguments])
    yielded = [terminator.operands[each] for each in kept]
    end = edit.create(terminator.name, yielded, at=block, origin=terminator)
    for op in body:
        edit.move(op, before=end)
    pairs = [
        *zip(arguments, block.arguments, strict=True),
        *zip((old.results[i] for i in kept), new.results, strict=True),
    ]
    for value, heir in pairs:
        edit.replace_uses(value, by=heir)
    edit.erase(old)
