"""Creating the ops around a tiled computation, and erasing those that a step leaves without users."""

import math
from collections.abc import Container, Iterable, Sequence
from functools import partial, reduce

from dedup_core.ir.bindings import Attribute, Op, Type, Value, ir_of
from dedup_core.ir.edit import Edit, Place
from dedup_core.ir.navigate import is_used, producer
from dedup_core.ir.rewriter import Rewriter
from dedup_core.ir.types import element_type
from dedup_core.model.graphs import postorder
from dedup_core.ops import structured as ops
from dedup_core.ops.structured import Dim, Forall, Size, Slice
from dedup_core.passes.fuse.dependences import Order, used_by


class Builder:
    """Creates ops at one place, and lists them. Static sizes go into attributes, the others are operands."""

    def __init__(self, edit: Edit, at: Place) -> None:
        self.edit, self.at, self.ir = edit, at, ir_of(at)
        self.made: list[Op] = []
        self._constants: dict[int, Value] = {}
        self._products: dict[tuple[Size | Dim, ...], Size] = {}

    def op(
        self, name: str, operands: Sequence[Value], type_: Type, origin: Op | None = None, **named: Attribute
    ) -> Value:
        self.made.append(self.edit.create(name, operands, [type_], named, at=self.at, origin=origin))
        return self.made[-1].result

    def index(self, name: str, *operands: Size, **named: Attribute) -> Value:
        """The result of an op from indices to an index."""
        return self.op(name, list(map(self.value, operands)), self.ir.IndexType.get(), None, **named)

    def value(self, size: Size) -> Value:
        if isinstance(size, int) and size not in self._constants:
            number = self.ir.IntegerAttr.get(self.ir.IndexType.get(), size)
            self._constants[size] = self.index("arith.constant", value=number)
        return self._constants[size] if isinstance(size, int) else size

    def affine(self, kind: str, results: str, *operands: Size) -> Value:
        """An `affine.apply`, `min` or `max`. `results` has a `{}` for each operand."""
        dims = [f"d{dim}" for dim in range(len(dynamic(operands)))]
        unused = iter(dims)
        terms = [each if isinstance(each, int) else next(unused) for each in operands]
        text = f"affine_map<({', '.join(dims)}) -> ({results.format(*terms)})>"
        return self.index(f"affine.{kind}", *dynamic(operands), map=self.ir.Attribute.parse(text))

    def times(self, size: Size, factor: int) -> Size:
        if isinstance(size, int):
            return size * factor
        return size if factor == 1 else self.affine("apply", "{} * {}", size, factor)

    def product(self, factors: tuple[Size | Dim, ...]) -> Value:
        if factors not in self._products:
            sizes = [self.index("tensor.dim", *each) if isinstance(each, Dim) else each for each in factors]
            values: Sequence[Size] = dynamic(sizes) or [1]
            product = reduce(partial(self.index, "arith.muli"), values)
            self._products[factors] = self.times(product, math.prod(n for n in sizes if isinstance(n, int)))
        return self.value(self._products[factors])

    def tensor_type(self, sizes: Sequence[Size], like: Value) -> Type:
        type_: Type = self.ir.RankedTensorType.get(static(sizes), element_type(like.type))
        return type_

    def empty(self, sizes: Sequence[Size], like: Value, origin: Op | None = None) -> Value:
        return self.op(ops.EMPTY, dynamic(sizes), self.tensor_type(sizes, like), origin)

    def extract_slice(self, source: Value, part: Slice, type_: Type, origin: Op | None = None) -> Value:
        operands, named = self._segments([[source], *map(dynamic, part)], ops.SLICE_LISTS, part)
        return self.op(ops.EXTRACT_SLICE, operands, type_, origin, **named)

    def insert_slice(self, tile: Value, into: Value, part: Slice) -> None:
        operands, named = self._segments([[tile], [into], *map(dynamic, part)], ops.SLICE_LISTS, part)
        self.edit.create("tensor.parallel_insert_slice", operands, [], named, at=self.at)

    def forall(self, bounds: Slice, destinations: Sequence[Value]) -> Forall:
        operands, named = self._segments([*map(dynamic, bounds), destinations], ops.FORALL_LISTS, bounds)
        types = [each.type for each in destinations]
        loop = self.edit.create(ops.FORALL, operands, types, named, at=self.at, regions=1)
        body = self.edit.add_block(loop, [self.ir.IndexType.get()] * len(bounds.sizes) + types)
        self.edit.add_block(self.edit.create("scf.forall.in_parallel", at=body, regions=1))
        return Forall(loop)

    def _segments(
        self, groups: Sequence[Sequence[Value]], names: Sequence[str], lists: Slice
    ) -> tuple[list[Value], dict[str, Attribute]]:
        """The operands and attributes of an op that has groups of operands and lists of static sizes."""
        named = dict(zip(names, map(self.ir.DenseI64ArrayAttr.get, map(static, lists)), strict=True))
        named["operandSegmentSizes"] = self.ir.DenseI32ArrayAttr.get(list(map(len, groups)))
        return [value for group in groups for value in group], named


class Extents:
    """Traces extents back through the ops of one block, to tensors that exist before any of them runs.

    It must not outlive a tensor that it has seen.
    """

    def __init__(self, order: Order) -> None:
        self._order, self._seen, self._roots = order, set[Dim](), dict[Dim, list[Dim]]()

    def build(self, wanted: Dim, builder: Builder) -> Value:
        for dim in postorder([wanted], self._sources, self._seen):
            self._roots[dim] = [root for each in self._sources(dim) for root in self._roots[each]] or [dim]
        return builder.product(tuple(self._factors(root)[0] for root in self._roots[wanted]))

    def _sources(self, dim: Dim) -> list[Dim]:
        return [each for each in self._factors(dim) if isinstance(each, Dim) and each != dim]

    def _factors(self, dim: Dim) -> Sequence[Size | Dim]:
        if (extent := ops.extents_of(dim.tensor)[dim.dim]) is not None:
            return [extent]
        # The operands of an op further out may not be usable here: the region may be isolated.
        op = producer(dim.tensor)
        return ops.factors_of(op, dim) if op is not None and op in self._order else [dim]


def tile_at(spans: Sequence[tuple[Size, Size]]) -> Slice:
    """The slice with this offset and size along each dimension."""
    return Slice([offset for offset, _ in spans], [size for _, size in spans], [1] * len(spans))


def static(sizes: Iterable[Size]) -> list[int]:
    return [size if isinstance(size, int) else ops.DYNAMIC for size in sizes]


def dynamic(sizes: Iterable[Size]) -> list[Value]:
    return [size for size in sizes if not isinstance(size, int)]


def producers_of(op: Op, rewriter: Rewriter) -> list[int]:
    return [rewriter.id(source) for source in map(producer, used_by(op)) if source is not None]


def erase_unused(stack: list[int], pure: Container[int], rewriter: Rewriter, edit: Edit) -> None:
    """Erase those of these ops that are `pure` and unused, and then their producers likewise."""
    while stack:
        if (number := stack.pop()) in pure and (op := rewriter.op(number)) is not None and not is_used(op):
            stack += producers_of(op, rewriter)
            edit.erase(op)
