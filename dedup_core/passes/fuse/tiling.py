"""Tiling: how large the tiles of a group are, and what its loop stores."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

from dedup_core.ir.bindings import Value
from dedup_core.ir.navigate import producer, users
from dedup_core.ir.refusal import Refusal
from dedup_core.ir.rewriter import Rewriter
from dedup_core.model.words import plural
from dedup_core.ops.structured import Structured
from dedup_core.passes.fuse.dependences import Order
from dedup_core.passes.fuse.grouping import Group, tile_bytes
from dedup_core.passes.fuse.indexing import Axis, Dataflow, Link
from dedup_core.passes.fuse.legality import decline

TILE_BYTES = 32 * 1024
"""The limit for one tensor's tile. The few that are live at once then fit a 256 KiB cache."""
CACHE_LINE_BYTES = 64
_STRETCH = 4
"""How far a tile may exceed the limit in order to use whole cache lines."""

Slot: TypeAlias = tuple[Structured, int]
"""An op, and the position of one of its operands or results."""


class Plan(NamedTuple):
    """All that is decided about a loop. The members are in program order."""

    members: Sequence[Structured]
    sizes: Mapping[Axis, int]
    """The dimensions of the loop, outermost first, each with the steps in a tile."""
    at_most_half: bool
    """The outermost extent is dynamic, and a short one gets smaller tiles, so that there are two."""
    links: Mapping[Slot, Link]
    """For each operand that comes from another member."""
    fills: Mapping[Slot, Structured]
    """For each operand that is a fill to recreate tile by tile."""
    stored: Sequence[Slot]
    """The results that are needed outside."""


def plan_loop(group: Group, flow: Dataflow, order: Order, rewriter: Rewriter) -> Plan | None:
    """How to write a group's loop, or None if it gets none."""
    if not group.axes:
        return None
    members = sorted(group.members, key=lambda member: order.place[member.id])
    axes, asked = sorted(group.axes, key=lambda axis: axis.dim(members[-1])), rewriter.options.tile
    if asked is None:
        sizes = _sizes_for_cache(axes)
    else:
        sizes = {axis: min(n, axis.extent or n) for axis, n in zip(axes, asked, strict=False) if n}
    fills: dict[Slot, Structured] = {}
    for member in members:
        for index, source in enumerate(map(producer, member.op.operands)):
            fill = None if source is None else flow.fills.get(rewriter.id(source))
            # A fill that lacks one of the loop's dimensions would be written again at each step along it.
            if fill and all(axis.loop[member] in member.maps[index] for axis in sizes):
                fills[member, index] = fill
    if len(members) == 1 and not fills:
        return None
    inside = set(members)
    links = {
        (link.consumer, link.operand): link
        for link in group.links
        if link.producer in inside and link.consumer in inside and link.operand is not None
    }
    if not sizes:
        shared = plural(len(group.axes), "dimension")
        refusal = Refusal("tile sizes", f"the tile sizes given leave whole the {shared} that these ops share")
    elif stored := _needed_outside(members, links, order):
        return Plan(members, sizes, asked is None and axes[0].extent is None, links, fills, stored)
    else:
        refusal = Refusal("unused", "nothing uses the results of these ops, so a loop would be dead code")
    decline([node.op for node in dict.fromkeys((*fills.values(), *members))], refusal, rewriter)
    return None


def _sizes_for_cache(axes: Sequence[Axis]) -> dict[Axis, int]:
    """Cut axes until the tiles fit. The first always gets at least two tiles."""
    sizes: dict[Axis, int] = {}
    for axis in axes:
        size = _largest_that_fits(axis, sizes)
        if axis.extent is None:
            sizes[axis] = size
        elif not sizes or size < axis.extent:
            size = size if sizes else min(size, (axis.extent + 1) // 2)
            # A somewhat smaller size that divides the extent gives the tiles static shapes.
            sizes[axis] = next((n for n in range(size, size // 2, -1) if axis.extent % n == 0), size)
    return sizes


def _largest_that_fits(axis: Axis, chosen: Mapping[Axis, int]) -> int:
    """The most steps of an axis at which no tile is too large, with the later axes left whole."""
    fits, fills_a_line = TILE_BYTES, 1
    for member, loop in axis.loop.items():
        scale = axis.scale[member]
        lengths: dict[int | str, int] = {loop: scale}
        lengths |= {outer.loop[member]: size * outer.scale[member] for outer, size in chosen.items()}
        for operand, indices in enumerate(member.maps):
            if loop in indices:
                one_step, row = tile_bytes(member, operand, lengths), member.element_bytes[operand] * scale
                fits = min(fits, TILE_BYTES // one_step)
                if indices[-1] == loop and one_step > row:
                    # The tile is a bundle of short rows. Narrower ones would share their cache lines.
                    fills_a_line = max(fills_a_line, CACHE_LINE_BYTES // row)
    return max(fits, min(fills_a_line, _STRETCH * max(fits, 1)))


def _needed_outside(members: Sequence[Structured], links: Mapping[Slot, Link], order: Order) -> list[Slot]:
    """The results that some op outside the group uses, directly or through views."""
    inside = {member.id for member in members}

    def escapes(value: Value) -> bool:
        return any(order.holder(user) not in inside for user in users(value))

    views = {view.id: view.op for link in links.values() for view in link.views}
    for number in reversed(order.sorted(views)):
        if not escapes(views[number].result):
            inside.add(number)
    return [(each, i) for each in members for i, result in enumerate(each.op.results) if escapes(result)]
