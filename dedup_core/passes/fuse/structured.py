"""A linalg op as a nest of loops, and which of those loops can be cut into tiles."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias

from dedup_core.ir.bindings import Op, Value, ir_of
from dedup_core.ir.llvm19 import attribute
from dedup_core.ir.navigate import ops_in
from dedup_core.ir.types import element_type, is_tensor, shape_of

Map: TypeAlias = tuple[int | str, ...]
"""How an operand is indexed: for each dimension a loop's number, or an expression such as "d0 + d2"."""

_LOOP = re.compile(r"d(\d+)")

# These have no maps among their attributes: every operand that is not a scalar has the result's shape.
_ELEMENTWISE = frozenset(
    f"linalg.{name}"
    for name in """abs add ceil copy div div_unsigned elemwise_binary elemwise_unary erf exp fill floor log
    map max min mul negf powf reciprocal round rsqrt select softmax sqrt square sub tanh""".split()  # noqa: SIM905
)


@dataclass(frozen=True, eq=False)
class Structured:
    """A linalg op on tensors. Its last operands are its inits (`outs`), one for each result."""

    op: Op
    id: int
    maps: tuple[Map, ...]
    tileable: dict[int, int | None]
    """The loops that can be tiled, with their extents; None if only known at run time."""
    first_init: int

    def result_map(self, result: int) -> Map:
        return self.maps[self.first_init + result]


def is_linalg(op: Op) -> bool:
    return bool(op.name.startswith("linalg.")) and op.name not in ("linalg.yield", "linalg.index")


def structured(op: Op, number: int) -> Structured | None:
    """The loops of an op, or None if it is no linalg op on tensors whose indexing we know."""
    maps = indexing_maps(op) if is_linalg(op) and len(op.results) else None
    if maps is None:
        return None
    extents: dict[int, int | None] = {}
    for operand, indices in zip(op.operands, maps, strict=True):
        for index, extent in zip(indices, extents_of(operand), strict=False):
            if isinstance(index, int) and extents.get(index) is None:
                extents[index] = extent
    first_init = len(maps) - len(op.results)
    whole = _loops_kept_whole(op, maps)
    # A loop that is missing from a result is a reduction: its tiles would all write the same elements.
    tileable = {
        loop: extent
        for loop, extent in sorted(extents.items())
        if loop not in whole
        and extent != 1
        and all(indices.count(loop) == 1 for indices in maps[first_init:])
    }
    return Structured(op, number, maps, tileable, first_init)


def extents_of(value: Value) -> tuple[int | None, ...]:
    """The shape of a tensor. Anything else, a vector too, is one scalar to a linalg op."""
    return (shape_of(value.type) or ()) if is_tensor(value.type) else ()


def indexing_maps(op: Op) -> tuple[Map, ...] | None:
    """A map for each operand. Named ops such as convolutions note theirs when they are verified."""
    for name in ("indexing_maps", "linalg.memoized_indexing_maps"):
        if (written := attribute(op, name)) is not None:
            return tuple(_parse_map(str(each)) for each in written)
    whole = [tuple(range(len(extents_of(operand)))) for operand in op.operands]
    if op.name in _ELEMENTWISE:
        return tuple(whole)
    if op.name == "linalg.transpose":
        return whole[0], tuple(op.attributes["permutation"])
    if op.name == "linalg.broadcast":
        return _without(whole[1], op.attributes["dimensions"]), whole[1]
    if op.name == "linalg.reduce":
        count = len(op.results)
        return (whole[0],) * count + (_without(whole[0], op.attributes["dimensions"]),) * count
    return None


def loops_in(index: int | str) -> list[int]:
    return [index] if isinstance(index, int) else [int(loop) for loop in _LOOP.findall(index)]


def body_of(op: Op) -> list[Op]:
    return ops_in(op.regions[0].blocks[0]) if len(op.regions) else []


def index_ops(op: Op) -> list[tuple[Op, int]]:
    """The `linalg.index` ops of a body, each with the loop that it asks for."""
    return [(each, each.attributes["dim"].value) for each in body_of(op) if each.name == "linalg.index"]


def overwrites(node: Structured, result: int) -> bool:
    """Whether a result owes nothing but its shape to its init."""
    indices, init = node.result_map(result), node.first_init + result
    loops = {loop for each in node.maps for index in each for loop in loops_in(index)}
    if not len(node.op.regions) or len(indices) != len(loops) or set(indices) != loops:
        return False  # Elements are left out, or written as often as a reduction runs: perhaps never.
    arguments = node.op.regions[0].blocks[0].arguments
    return init >= len(arguments) or next(arguments[init].uses, None) is None


def is_fill(node: Structured) -> bool:
    """Whether an op only writes one given scalar everywhere, so that repeating it costs no arithmetic."""
    op = node.op
    if len(op.results) != 1 or not all(map(is_dense, op.operands)):
        return False
    if any(is_tensor(op.operands[index].type) for index in range(node.first_init)):
        return False
    if op.name == "linalg.fill":
        return bool(op.operands[0].type == element_type(op.results[0].type))
    return len(body_of(op)) == 1 and overwrites(node, 0)


def is_dense(value: Value) -> bool:
    """Whether a value is a scalar or a ranked tensor with no encoding, such as a sparse layout."""
    ir, type_ = ir_of(value), value.type
    if isinstance(type_, ir.RankedTensorType):
        return type_.encoding is None
    return not isinstance(type_, ir.UnrankedTensorType | ir.MemRefType | ir.UnrankedMemRefType)


def _loops_kept_whole(op: Op, maps: Sequence[Map]) -> set[int]:
    # Through `d0 + d2` or `119 - d0`, a tile of the loop is not the slice at the same offset.
    whole = {loop for each in maps for index in each if isinstance(index, str) for loop in loops_in(index)}
    if op.name == "linalg.generic":
        kinds = op.attributes["iterator_types"]
        whole.update(loop for loop, kind in enumerate(kinds) if "parallel" not in str(kind))
    elif op.name == "linalg.softmax":
        whole.add(op.attributes["dimension"].value)
    elif op.name not in ("linalg.map", "linalg.reduce"):
        # A named op's body isn't printed, so it can't be told the offset of its tile.
        whole.update(loop for _, loop in index_ops(op))
    return whole


@lru_cache(maxsize=1024)
def _parse_map(text: str) -> Map:
    results = text[text.index("-> (") + len("-> (") : text.rindex(")")]
    return tuple(int(each[1:]) if _LOOP.fullmatch(each) else each for each in results.split(", ") if each)


def _without(loops: tuple[int, ...], dropped: Sequence[int]) -> Map:
    return tuple(sorted(set(loops) - set(dropped)))
