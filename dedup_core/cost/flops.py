"""The floating-point operations that an op performs, estimated from its shapes.

A multiply-add counts as two. An unknown extent or trip count counts as 1.
"""

import math
import re

from dedup_core.analysis.symbols import Symbols, is_call
from dedup_core.ir.bindings import Op, Value
from dedup_core.ir.navigate import attribute, blocks_in, ops_in
from dedup_core.ir.types import is_float, shape_of
from dedup_core.ops.loops import trip_count
from dedup_core.ops.semantics import Regions
from dedup_core.ops.table import entry

_MOVES_DATA = re.compile(
    r"broadcast|reshape|_shape|transpose|slice|concat|pad|gather|reverse|iota|select$|copy|cast|convert|view"
    r"|tuple|barrier|empty|extract|insert|load|alloc|splat|fill|sharding|undef"
)


class Flops:
    """Estimates for the ops of one module. A call costs what its callee does."""

    def __init__(self, symbols: Symbols) -> None:
        self._symbols = symbols
        self._known: dict[Op, int] = {}

    def of(self, op: Op) -> int:
        stack, started = [op], set()
        while stack:
            top = stack[-1]
            parts = self._parts(top)
            if top not in started:
                started.add(top)  # A recursive call meets its function here, and counts as nothing.
                stack += [part for part in parts if part not in self._known and part not in started]
            else:
                self._known[stack.pop()] = _combine(top, sum(self._known.get(part, 0) for part in parts))
        return self._known[op]

    def _parts(self, op: Op) -> list[Op]:
        if is_call(op.name):
            callee = self._symbols.callee(op)
            return [] if callee is None else [callee]
        return [inner for block in blocks_in(op) for inner in ops_in(block)]


def _combine(op: Op, inside: int) -> int:
    """An op's cost, given that of one run of its body or callee."""
    info = entry(op.name)
    if op.name.startswith("linalg.") and len(op.regions):
        return inside * _iterations(op)
    if info.regions is Regions.REDUCER:
        return inside * max(map(_size, op.operands), default=0)
    if len(op.regions) or is_call(op.name):
        return inside * (trip_count(op) or 1)
    if info.role is not None or not len(op.results) or _MOVES_DATA.search(op.name):
        return 0
    if not any(is_float(value.type) for value in op.operands):
        return 0
    return _size(op.results[0]) * max(2 * _contracted(op), 1)


def _contracted(op: Op) -> int:
    """How many products are summed into each element of a contraction's result; 0 for other ops."""
    kind = op.name.split(".")[-1]
    if kind == "dot_general":
        numbers = re.search(
            r"lhs_contracting_dimensions = \[(.*?)\]", str(attribute(op, "dot_dimension_numbers"))
        )
        shape = _shape(op.operands[0])
        return math.prod(
            shape[int(axis)] for axis in re.findall(r"\d+", numbers[1] if numbers else "") if shape
        )
    if kind in ("dot", "matmul", "mm", "bmm"):
        return math.prod(_shape(op.operands[0])[-1:])
    if kind == "convolution" and (
        kernel := re.search(r"x\[(.*?)\]", str(attribute(op, "dimension_numbers")))
    ):
        axes = zip(kernel[1].split(", "), _shape(op.operands[1]), strict=False)
        return math.prod(extent for axis, extent in axes if axis != "o")
    return 0


def _iterations(op: Op) -> int:
    """The size of a linalg op's iteration space."""
    maps = attribute(op, "indexing_maps") or attribute(op, "linalg.memoized_indexing_maps") or ()
    extents: dict[str, int] = {}
    for indexing, operand in zip(maps, op.operands, strict=False):
        results = str(indexing).partition("-> (")[2].rstrip(")>").split(", ")
        extents |= {axis: n for axis, n in zip(results, _shape(operand), strict=False) if axis.isidentifier()}
    if extents:
        return math.prod(extents.values())
    if "matmul" in op.name:
        return _size(op.operands[-1]) * math.prod(_shape(op.operands[0])[-1:])
    return max(map(_size, op.operands), default=0)


def _shape(value: Value) -> list[int]:
    return [1 if extent is None else extent for extent in shape_of(value.type) or ()]


def _size(value: Value) -> int:
    return math.prod(_shape(value))
