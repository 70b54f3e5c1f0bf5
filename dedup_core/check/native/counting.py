"""Has each block add its float operations and loads to the run's counts, and each loop spend steps.

This comes before any pass that folds or removes ops, so the counts are those of the program as written.
"""

import math

from dedup_core.check.native.builder import Builder, call_runtime, integer, ir
from dedup_core.ir.bindings import Block, Op, Value
from dedup_core.ir.navigate import attribute_value, blocks_in, ops_in, producer
from dedup_core.ir.types import is_float

_LOADS = {
    *("memref.load", "tensor.extract", "llvm.load", "memref.atomic_rmw"),
    *("vector.load", "vector.transfer_read", "vector.maskedload", "vector.gather", "vector.expandload"),
}
_MOVES = ("constant", "select", "bitcast", "extf", "truncf", "create", "re", "im", "load", "call", "freeze")
_FUSED = {"math.fma": 2, "vector.fma": 2}


def count(op: Op, builder: Builder) -> None:
    """Instrument the blocks of one op."""
    if op.name == "memref.copy" and isinstance(op.operands[0].type, ir.MemRefType):
        _count_copy(op.operands[0], builder)
    if op.name == "vector.mask":  # Its block may hold one op only, which is counted with the block outside.
        return
    for region in op.regions:
        for position, block in enumerate(region.blocks):
            ops = ops_in(block)
            if not ops:
                continue
            ops += [inner for mask in ops if mask.name == "vector.mask" for inner in ops_in(*blocks_in(mask))]
            counts = (sum(map(_float_ops, ops)), sum(map(_loads, ops)) + _elements_read(op, block))
            with ir.InsertionPoint.at_block_begin(block):
                if position or _may_not_end(op):
                    call_runtime("step")
                if any(counts):
                    call_runtime("count", [*map(integer, counts)])


def _may_not_end(op: Op) -> bool:
    if op.name in ("scf.for", "scf.parallel", "scf.forall"):
        scalars = [_literal(value) for value in op.operands if not isinstance(value.type, ir.ShapedType)]
        if op.name == "scf.for":
            return None in scalars[:3] or (scalars[2] or 0) <= 0
        return None in scalars
    return op.name in ("scf.while", "func.func", "llvm.func")


def _literal(value: Value) -> int | None:
    maker = producer(value)
    return attribute_value(maker, "value") if maker and maker.name == "arith.constant" else None


def _lanes(value: Value) -> int:
    return math.prod(value.type.shape) if isinstance(value.type, ir.VectorType) else 1


def _float_ops(op: Op) -> int:
    name = op.name
    if len(op.results) != 1 or not len(op.operands):
        return 0
    if not (is_float(op.result.type) and is_float(op.operands[0].type)):
        return 0
    if name in _FUSED:
        return _FUSED[name] * _lanes(op.result)
    if name in ("vector.reduction", "vector.multi_reduction"):
        return _lanes(op.operands[0])
    if name == "vector.outerproduct":
        return (len(op.operands) - 1) * _lanes(op.result)
    if name == "vector.contract":  # In a matrix product, each of the three sizes occurs in two operands.
        return 2 * math.isqrt(math.prod(map(_lanes, op.operands)))
    dialect, _, operation = name.partition(".")
    computes = dialect in ("arith", "math", "complex", "llvm") and operation not in _MOVES
    return _lanes(op.result) if computes else 0


def _loads(op: Op) -> int:
    return _lanes(op.result) if op.name in _LOADS else 0


def _elements_read(op: Op, block: Block) -> int:
    """The body of a linalg op gets one element of each operand, but only those that it uses are loaded."""
    if not op.name.startswith("linalg."):
        return 0
    return sum(
        isinstance(operand.type, ir.ShapedType) and next(argument.uses, None) is not None
        for operand, argument in zip(op.operands, block.arguments, strict=False)
    )


def _count_copy(source: Value, builder: Builder) -> None:
    lines, size = [], "%index.1"
    for axis in range(ir.MemRefType(source.type).rank):
        lines.append(f"%size{axis} = memref.dim %a0, %index.{axis} : {source.type}")
        lines.append(f"%n{axis} = arith.muli {size}, %size{axis} : index")
        size = f"%n{axis}"
    lines.append(f"%loads = arith.index_cast {size} : index to i64")
    builder.call([source], [], *lines, "llvm.call @count(%i64.0, %loads) : (i64, i64) -> ()")
