"""Write the `scf.forall` of one group."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

from dedup_core.ir.bindings import Op, Value
from dedup_core.ir.edit import Edit
from dedup_core.ir.navigate import is_used, ops_in, producer, users
from dedup_core.ir.rewriter import Rewriter
from dedup_core.passes.fuse.build import Builder, Size, Slice, slice_of
from dedup_core.passes.fuse.links import Link
from dedup_core.passes.fuse.order import Order
from dedup_core.passes.fuse.sizes import Dim, Sizes
from dedup_core.passes.fuse.structured import Structured, body_of, extents_of, index_ops
from dedup_core.passes.fuse.tiles import Tiling
from dedup_core.passes.fuse.views import View

Slot: TypeAlias = tuple[Structured, int]
"""An op, and the position of one of its operands or results."""


class Cut(NamedTuple):
    """How a dimension of a tensor is tiled: along which of the loop's, with how many elements to a step."""

    along: int
    scale: int


Cuts: TypeAlias = dict[int, Cut]


class Plan(NamedTuple):
    """All that is decided about a loop."""

    members: Sequence[Structured]
    """In program order."""
    tilings: Sequence[Tiling]
    links: Mapping[Slot, Link]
    """For each operand that comes from another member."""
    fills: Mapping[Slot, Structured]
    """For each operand that is a fill to recreate tile by tile."""
    yielded: Sequence[Slot]
    """The results that are needed outside."""


def cuts_of(member: Structured, operand: int, tilings: Sequence[Tiling]) -> Cuts:
    by_loop: dict[int | str, Cut] = {
        each.axis.loop(member): Cut(along, each.axis.scale(member)) for along, each in enumerate(tilings)
    }
    return {dim: by_loop[index] for dim, index in enumerate(member.maps[operand]) if index in by_loop}


def needed_outside(members: Sequence[Structured], links: Mapping[Slot, Link], order: Order) -> list[Slot]:
    """The results that some op outside the group uses, directly or through views."""
    inside = {member.id for member in members}

    def escapes(value: Value) -> bool:
        return any(order.holder(user) not in inside for user in users(value))

    views = {view.id: view.op for link in links.values() for view in link.views}
    for number in sorted(views, key=order.place.__getitem__, reverse=True):
        if not escapes(views[number].results[0]):
            inside.add(number)
    return [(each, i) for each in members for i, result in enumerate(each.op.results) if escapes(result)]


def write_loop(plan: Plan, order: Order, rewriter: Rewriter, edit: Edit) -> None:
    """Put the loop in place of the members."""
    new = _LoopWriter(plan, Sizes(rewriter, order.place), edit).write()
    for (member, result), whole in zip(plan.yielded, new[-1].results, strict=True):
        edit.replace_uses(member.op.results[result], by=whole)

    # The members go, and with them the views, fills and empty tensors that only they used.
    old = {member.id for member in plan.members} | {fill.id for fill in plan.fills.values()}
    old |= {view.id for link in plan.links.values() for view in link.views}
    for node in (*plan.members, *plan.fills.values()):
        old |= {rewriter.id(op) for op in map(_empty_behind, node.op.operands) if op is not None}
    for number in sorted(old & order.place.keys(), key=order.place.__getitem__, reverse=True):
        if not is_used(op := rewriter.op(number)):
            edit.erase(op)
    order.settle(edit, new, instead_of=plan.members[-1].id)


class _LoopWriter:
    def __init__(self, plan: Plan, sizes: Sizes, edit: Edit) -> None:
        self._plan, self._sizes, self._edit = plan, sizes, edit
        self._built: dict[tuple[int | Dim, ...], Size] = {}
        self._tiles: dict[tuple[Value, tuple[tuple[int, Cut], ...]], Value] = {}
        self._spans: dict[Cut, tuple[Size, Size]] = {}
        self._outside = Builder(edit, plan.members[-1].op)

        roots = self._roots()
        inits = [self._shared_out(slot, roots.get(slot)) for slot in plan.yielded]
        self._extents = [self._extent(tiling) for tiling in plan.tilings]
        self._steps = list(map(self._step, plan.tilings, self._extents))
        rank = len(plan.tilings)
        self._loop, body, inserts = self._outside.forall(Slice([0] * rank, self._extents, self._steps), inits)
        self._outside.made.pop()
        self._outside.at = self._loop  # Extents that turn out to be needed are still computed ahead of it.
        self._inside, self._inserts = Builder(edit, ops_in(body)[-1]), Builder(edit, inserts)
        arguments = list(body.arguments)
        self._offsets, self._shared = arguments[:rank], dict(zip(plan.yielded, arguments[rank:], strict=True))
        self._in_place = {root: self._shared[slot] for slot, root in roots.items()}

    def write(self) -> list[Op]:
        """Fill the loop. Returns the new ops of the block, with the loop last."""
        for member in self._plan.members:
            self._tile_member(member)
        for (member, result), shared in self._shared.items():
            value, cuts = member.op.results[result], self._cuts(member, member.first_init + result)
            self._inserts.parallel_insert_slice(
                self._tiles[_key(value, cuts)], shared, self._part(value, cuts)
            )
        return [*self._outside.made, self._loop]

    # Before the loop.

    def _roots(self) -> dict[Slot, Slot]:
        """For a yielded result, the init that it starts from, if that can be a slice of the loop's output.

        The result is then computed where it will stay, and its insertion copies nothing. No other result may
        start from a tile on the way: MLIR's bufferization would let this result's insertion overwrite it.
        """
        roots: dict[Slot, Slot] = {}
        takers = Counter(self._plan.yielded)
        for (consumer, operand), start in self._plan.links.items():
            takers[start.producer, start.result] += operand >= consumer.first_init
        for slot in self._plan.yielded:
            member, result = slot
            while link := self._plan.links.get((member, member.first_init + result)):
                member, result = link.producer, link.result
                if link.views or takers[member, result] > 1:
                    break
            else:
                roots[slot] = member, member.first_init + result
        return roots

    def _shared_out(self, slot: Slot, root: Slot | None) -> Value:
        init = None if root is None or root in self._plan.fills else root[0].op.operands[root[1]]
        empty = None if init is None else _empty_behind(init)
        if init is not None and empty is None:
            return init
        result = slot[0].op.results[slot[1]]
        return self._outside.empty(self._shape(result, {}), result, origin=empty)

    def _extent(self, tiling: Tiling) -> Size:
        axis = tiling.axis
        if axis.extent is not None:
            return axis.extent
        member = min(self._plan.members, key=axis.scale)
        length = self._size(member.op.results[0], member.result_map(0).index(axis.loop(member)))
        scale = axis.scale(member)
        return length if scale == 1 else self._outside.affine("apply", "{} floordiv {}", length, scale)

    def _step(self, tiling: Tiling, extent: Size) -> Size:
        if not tiling.at_most_half:
            return tiling.size
        half = self._outside.affine("max", "{} ceildiv 2, 1", extent)
        return self._outside.affine("min", "{}, {}", half, tiling.size)

    def _size(self, tensor: Value, dim: int) -> Size:
        """A whole extent: a number where the type has one, so that tiles keep the original's `?`s."""
        extent = extents_of(tensor)[dim]
        if extent is not None:
            return extent
        return self._outside.value(self._sizes.build(Dim(tensor, dim), self._outside, self._built))

    # Where a tile lies.

    def _cuts(self, member: Structured, operand: int) -> Cuts:
        return cuts_of(member, operand, self._plan.tilings)

    def _span(self, cut: Cut) -> tuple[Size, Size]:
        """The offset and the size of this iteration's tile along one dimension."""
        if cut not in self._spans:
            if cut.scale > 1:
                offset, size = (self._inside.times(each, cut.scale) for each in self._span(Cut(cut.along, 1)))
            else:
                offset, extent, size = (
                    each[cut.along] for each in (self._offsets, self._extents, self._steps)
                )
                divides = isinstance(size, int) and (
                    size == 1 or (isinstance(extent, int) and extent % size == 0)
                )
                if not divides:  # The last tile is shorter.
                    size = self._inside.affine("min", "{}, {} - {}", size, extent, offset)
            self._spans[cut] = offset, size
        return self._spans[cut]

    def _shape(self, tensor: Value, cuts: Cuts) -> list[Size]:
        dims = range(len(extents_of(tensor)))
        return [self._span(cuts[dim])[1] if dim in cuts else self._size(tensor, dim) for dim in dims]

    def _part(self, tensor: Value, cuts: Cuts) -> Slice:
        sizes = self._shape(tensor, cuts)
        offsets = [self._span(cuts[dim])[0] if dim in cuts else 0 for dim in range(len(sizes))]
        return Slice(offsets, sizes, [1] * len(sizes))

    # The tiles.

    def _tile_member(self, member: Structured) -> None:
        op = member.op
        operands = [self._operand(member, index) for index in range(len(op.operands))]
        types = [init.type for init in operands[member.first_init :]]
        copy = self._edit.clone(op, at=self._inside.at, operands=operands, types=types)
        for result, (whole, tile) in enumerate(zip(op.results, copy.results, strict=True)):
            self._tiles[_key(whole, self._cuts(member, member.first_init + result))] = tile
        self._shift_indices(member, copy)

    def _shift_indices(self, member: Structured, copy: Op) -> None:
        """In the copy `linalg.index` counts from the start of the tile, so add the tile's offset."""
        cuts = {
            each.axis.loop(member): Cut(i, each.axis.scale(member))
            for i, each in enumerate(self._plan.tilings)
        }
        for index, loop in index_ops(copy):
            if loop in cuts:
                body, local, offset = body_of(copy), index.results[0], self._span(cuts[loop])[0]
                after = Builder(self._edit, body[body.index(index) + 1])
                shifted = after.index("arith.addi", offset, offset)
                self._edit.replace_uses(local, by=shifted)
                self._edit.set_operand(after.made[0], 0, local)

    def _operand(self, member: Structured, index: int) -> Value:
        value, cuts, slot = member.op.operands[index], self._cuts(member, index), (member, index)
        if link := self._plan.links.get(slot):
            return self._through_views(link)
        if not cuts:
            return value
        fill = self._plan.fills.get(slot)
        if slot in self._in_place:
            place = self._slice(self._in_place[slot], self._part(value, cuts))
            return self._refill(fill, place) if fill else place
        key = _key(value, cuts)
        if key not in self._tiles:
            if fill:
                self._tiles[key] = self._refill(fill, self._inside.empty(self._shape(value, cuts), value))
            elif (empty := _empty_behind(value)) is not None:
                self._tiles[key] = self._inside.empty(self._shape(value, cuts), value, origin=empty)
            else:
                self._tiles[key] = self._slice(value, self._part(value, cuts))
        return self._tiles[key]

    def _slice(self, tensor: Value, part: Slice) -> Value:
        return self._inside.extract_slice(tensor, part, self._inside.tensor_type(part.sizes, tensor))

    def _refill(self, fill: Structured, init: Value) -> Value:
        operands = [*list(fill.op.operands)[:-1], init]
        return self._edit.clone(fill.op, at=self._inside.at, operands=operands, types=[init.type]).results[0]

    def _through_views(self, link: Link) -> Value:
        cuts = self._cuts(link.producer, link.producer.first_init + link.result)
        tile = self._tiles[_key(link.producer.op.results[link.result], cuts)]
        for view in link.views:
            passages = [(view.passages[dim], cut) for dim, cut in cuts.items()]
            before, cuts = cuts, {to.dim: Cut(cut.along, int(cut.scale * to.ratio)) for to, cut in passages}
            key = _key(view.op.results[0], cuts)
            if key not in self._tiles:
                self._tiles[key] = self._tile_view(view, tile, before, cuts)
            tile = self._tiles[key]
        return tile

    def _tile_view(self, view: View, source: Value, source_cuts: Cuts, cuts: Cuts) -> Value:
        op, sizes = view.op, self._shape(view.op.results[0], cuts)
        if op.name == "tensor.expand_shape":
            return self._inside.expand_shape(source, sizes, op)
        type_ = self._inside.tensor_type(sizes, source)
        if op.name == "tensor.extract_slice":
            part = slice_of(op)
            taken = [
                self._span(source_cuts[d])[1] if d in source_cuts else n for d, n in enumerate(part.sizes)
            ]
            return self._inside.extract_slice(source, part._replace(sizes=taken), type_, origin=op)
        return self._edit.clone(op, at=self._inside.at, operands=[source], types=[type_]).results[0]


def _key(value: Value, cuts: Cuts) -> tuple[Value, tuple[tuple[int, Cut], ...]]:
    return value, tuple(sorted(cuts.items()))


def _empty_behind(value: Value) -> Op | None:
    op = producer(value)
    return op if op is not None and op.name == "tensor.empty" else None
