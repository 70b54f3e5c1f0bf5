"""Stop a loop from computing, tile by tile, a tensor that is there already.

Fusing a producer that has a second user leaves the original in place for that user:

    %p = exp(%a)                                      %p = exp(%a)
    %s = forall (%i) { sum(exp(%a[%i])) }     ->      %s = forall (%i) { sum(%p[%i]) }
"""

from collections.abc import Hashable

from dedup_core.analysis.effects import Effects
from dedup_core.ir.bindings import Value
from dedup_core.ir.navigate import is_used, mention, producer
from dedup_core.ir.rewriter import Rewriter
from dedup_core.passes.fuse.build import Builder, Size, Slice, same_size, slice_of
from dedup_core.passes.fuse.order import Order
from dedup_core.passes.fuse.siblings import plain_loop
from dedup_core.passes.fuse.slices import Forall, Numbering
from dedup_core.passes.fuse.structured import (
    Structured,
    extents_of,
    index_ops,
    is_fill,
    overwrites,
    structured,
)
from dedup_core.passes.fuse.sweep import erase_unused, producers_among

_Spans = dict[int, tuple[Size, Size]]
"""For each loop of an op that is cut, the offset and the size of the tile."""


def reuse_wholes(order: Order, effects: Effects, rewriter: Rewriter) -> None:
    """In each loop of a block, replace the tiles of an op above it by slices of that op's results."""
    wholes: dict[Value, list[Structured]] = {}
    for number, op in order.ops.items():
        if order.buffers_as_tensors and effects.of(op).writes:
            wholes.clear()  # Their operands may hold other elements from here on.
        elif node := structured(op, number):
            if node.first_init and is_used(op) and not is_fill(node) and effects.of(op).pure:
                wholes.setdefault(op.operands[0], []).append(node)
        elif wholes and (loop := plain_loop(op, effects)) and order.defines_before_use:
            _reuse_in(loop, wholes, rewriter)


def _reuse_in(loop: Forall, wholes: dict[Value, list[Structured]], rewriter: Rewriter) -> None:
    inside = dict.fromkeys(map(rewriter.id, loop.body))
    pure = set(inside)
    for number in inside:
        if (op := rewriter.op(number)) is None or (tile := structured(op, number)) is None:
            continue
        for whole in wholes.get(_unsliced(op.operands[0])[0], ()):
            if (spans := _tile_of(whole, tile, rewriter)) is not None:
                reason = f"It computes a tile of {mention(whole.op)}, whose whole result is stored already."
                with rewriter.rewrite("stored already", reason) as edit:
                    builder = Builder(edit, op)
                    for index, (result, part) in enumerate(zip(whole.op.results, op.results, strict=True)):
                        taken = _part(result, whole.result_map(index), spans)
                        edit.replace_uses(part, by=builder.extract_slice(result, taken, part.type))
                    inputs = producers_among(op, pure, rewriter)
                    edit.link(op, whole.op)
                    edit.erase(op)
                    erase_unused(inputs, pure, rewriter, edit)
                break


def _tile_of(whole: Structured, tile: Structured, rewriter: Rewriter) -> _Spans | None:
    """Which tile of `whole` an op computes, if it computes one."""
    numbering = Numbering(rewriter)
    if tile.maps != whole.maps or numbering.computation(tile) != numbering.computation(whole):
        return None
    spans: _Spans = {}
    uncut: set[Hashable] = {loop for _, loop in index_ops(whole.op)}
    for position, (original, value) in enumerate(zip(whole.op.operands, tile.op.operands, strict=True)):
        indices = whole.maps[position]
        if position >= whole.first_init and _is_same_init(whole, tile, position, numbering, rewriter):
            continue
        source, part = (value, None) if value == original else _unsliced(value)
        if source != original or len(extents_of(value)) != len(indices):
            return None
        for dim, (index, extent) in enumerate(zip(indices, extents_of(original), strict=True)):
            span = None if part is None else (part.offsets[dim], part.sizes[dim])
            if part is not None and not same_size(part.strides[dim], 1):
                return None
            if span is None or (extent is not None and all(map(same_size, span, (0, extent)))):
                uncut.add(index)
            elif not isinstance(index, int) or not all(map(same_size, span, spans.setdefault(index, span))):
                return None
    if not spans.keys() <= whole.tileable.keys() - uncut:
        return None
    # A loop that only a result has says nothing of where its tile lies, unless it is whole.
    for index, (original, part_of_it) in enumerate(zip(whole.op.results, tile.op.results, strict=True)):
        sizes = zip(whole.result_map(index), extents_of(original), extents_of(part_of_it), strict=True)
        for loop, extent, tile_extent in sizes:
            size = spans[loop][1] if isinstance(loop, int) and loop in spans else extent
            if size is None or tile_extent != (size if isinstance(size, int) else None):
                return None
    return spans


def _is_same_init(
    whole: Structured, tile: Structured, position: int, numbering: Numbering, rewriter: Rewriter
) -> bool:
    """Whether two inits are as good as equal wherever the tile lies: overwritten, or filled alike."""
    if overwrites(whole, position - whole.first_init):
        return True
    fills = []
    for node in (whole, tile):
        op = producer(node.op.operands[position])
        fill = None if op is None else structured(op, rewriter.id(op))
        if fill is None or not is_fill(fill):
            return False
        fills.append((numbering.computation(fill), tuple(fill.op.operands)[:-1]))
    return fills[0] == fills[1]


def _unsliced(value: Value) -> tuple[Value, Slice | None]:
    op = producer(value)
    if op is None or op.name != "tensor.extract_slice":
        return value, None
    part = slice_of(op)
    return (op.operands[0], part) if len(part.sizes) == len(extents_of(value)) else (value, None)


def _part(tensor: Value, indices: tuple[int | str, ...], spans: _Spans) -> Slice:
    pairs = [
        spans[index] if isinstance(index, int) and index in spans else (0, extent)
        for index, extent in zip(indices, extents_of(tensor), strict=True)
    ]
    return Slice([offset for offset, _ in pairs], [size for _, size in pairs], [1] * len(pairs))
