"""What pictures and costs need to know about an op beyond its effects: its kind, and some attributes.

Each `_reader` function takes a kind and returns the reader for its ops, if it has one: most ops need none.
"""

import math
import re
from collections.abc import Callable
from functools import cache

from dedup_core.ir.bindings import Attribute, Op, Type, ir_of
from dedup_core.ir.llvm19 import attribute
from dedup_core.ir.navigate import attribute_value
from dedup_core.ir.types import element_count, shape_of
from dedup_core.model.kinds import Kind, Regions, Role, Tiling
from dedup_core.model.words import clip, plural
from dedup_core.ops.loops import trip_count
from dedup_core.ops.semantics import OpInfo
from dedup_core.ops.structured import ANY_BODY, indexing_maps
from dedup_core.ops.table import entry

_TILING = {
    "scf.forall": Tiling.LOOP,
    **dict.fromkeys(("tensor.extract_slice", "tensor.cast"), Tiling.VIEW),
    "tensor.parallel_insert_slice": Tiling.WRITE,
    **dict.fromkeys(("scf.forall.in_parallel", "affine.apply", "affine.min", "affine.max"), Tiling.SUPPORT),
}
_REGION_NAMES = {"if": ("then", "else"), "while": ("condition", "body")}
_MOVES_DATA = re.compile(
    r"broadcast|reshape|_shape|transpose|slice|concat|pad|gather|reverse|iota|select$|copy|cast|convert|view"
    r"|tuple|barrier|empty|extract|insert|load|alloc|splat|fill|sharding|undef"
)
_PREDICATES = {
    "arith.cmpi": "eq ne slt sle sgt sge ult ule ugt uge",
    "arith.cmpf": "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true",
}


def kind_of(name: str, info: OpInfo) -> Kind:
    """`info` is the meaning of one op. A volatile load has other effects, but still counts as a load."""
    role, structured = entry(name).role, name.startswith("linalg.")
    return Kind(
        name,
        role,
        info.regions,
        _TILING.get(name),
        terminator=info.terminator,
        collective=info.collective,
        commutes=info.commutes,
        reads=bool(info.reads),
        writes=bool(info.writes),
        opaque=info.opaque,
        computes=role is None and not _MOVES_DATA.search(name),
        broadcasts=info.algebra == "broadcast",
        reshapes=name in ("tensor.expand_shape", "tensor.collapse_shape", "tensor.cast"),
        empty=name == "tensor.empty",
        leaf=name in ("tensor.empty", "arith.constant"),
        structured=structured,
        any_body=name in ANY_BODY,
        stores=name in ("scf.forall", "scf.for") or (structured and name != "linalg.fill"),
        indexed=name == "affine.for",
        implied_prefix="stablehlo.",
        region_names=_REGION_NAMES.get(name.rpartition(".")[2], ()),
        result_region=0 if name == "scf.while" else -1,
    )


def subject_reader(kind: Kind) -> Callable[[Op], str | None] | None:
    if kind.role is Role.CONSTANT:
        literal = cache(_literal)  # A model has thousands of constants, but few distinct ones.
        return lambda op: None if (value := attribute(op, "value")) is None else literal(value)
    if kind.name in _PREDICATES:
        return lambda op: _PREDICATES[kind.name].split()[attribute_value(op, "predicate")]
    if kind.tiling is Tiling.LOOP:
        return lambda op: " × ".join("?" if n is None else f"{n:,}" for n in _tiles(op)) + " tiles"
    if kind.indexed:
        return lambda op: " to ".join(_bound(op, end) for end in ("lower", "upper"))
    if kind.regions is Regions.REPEATED and not kind.structured:
        return lambda op: None if (trips := trip_count(op)) is None else plural(trips, "round")
    return _direction_or_target if kind.opaque or re.search("compare|call", kind.name) else None


def trips_reader(kind: Kind) -> Callable[[Op], int | None] | None:
    if kind.tiling is Tiling.LOOP:
        return lambda op: None if None in (tiles := _tiles(op)) else math.prod(n or 0 for n in tiles)
    if kind.structured:
        return lambda op: _iterations(op) if len(op.regions) else None
    return trip_count if kind.regions is Regions.REPEATED else None


def contraction_reader(kind: Kind) -> Callable[[Op], int] | None:
    match kind.name.rpartition(".")[2]:
        case "dot_general" if not kind.opaque:
            contracted = cache(_contracted)
            return lambda op: contracted(attribute(op, "dot_dimension_numbers"), op.operands[0].type)
        case "convolution":
            return _convolution
        case "dot" | "matmul" | "mm" | "bmm":
            return lambda op: math.prod(_extents(op, 0)[-1:])
    return None


def _literal(value: Attribute) -> str:
    """A constant's value, if it is short. Weights are never printed."""
    is_splat = isinstance(value, ir_of(value).DenseElementsAttr) and value.is_splat
    if not is_splat and not 0 < (element_count(value.type) or 0) <= 4:
        return "[…]"
    text = re.sub(r"^dense<(.*)>$", r"\1", str(value).split(" : ")[0])
    return clip(re.sub(r"-?\d\.\d+[eE][+-]\d+", lambda number: repr(float(number[0])), text), 14)


def _direction_or_target(op: Op) -> str | None:
    if (direction := attribute(op, "comparison_direction")) is not None:
        return str(direction).split()[-1].rstrip(">")
    targets = (attribute(op, name) for name in ("callee", "call_target_name"))
    return next((str(target) for target in targets if target is not None), None)


def _bound(loop: Op, end: str) -> str:
    constant = re.search(r"-> \((-?\d+)\)", str(loop.attributes[f"{end}BoundMap"]))
    return constant[1] if constant else "?"


def _tiles(loop: Op) -> list[int | None]:
    bounds = (loop.attributes[f"static{name}"] for name in ("LowerBound", "UpperBound", "Step"))
    return [
        max(-((low - high) // step), 0) if min(low, high, step - 1) >= 0 else None
        for low, high, step in zip(*bounds, strict=True)
    ]


def _iterations(op: Op) -> int:
    """The size of a linalg op's iteration space."""
    shapes = [_shape(value.type) for value in op.operands]
    operands = (zip(*each, strict=False) for each in zip(indexing_maps(op) or (), shapes, strict=False))
    extents = {loop: extent for operand in operands for loop, extent in operand if isinstance(loop, int)}
    if extents:
        return math.prod(extents.values())
    if "matmul" in op.name and shapes:
        return math.prod(shapes[-1] + shapes[0][-1:])
    return max(map(math.prod, shapes), default=0)


def _contracted(numbers: Attribute, lhs: Type) -> int:
    axes = re.search(r"lhs_contracting_dimensions = \[(.+?)\]", str(numbers))
    contracted = axes[1].split(", ") if axes else []
    return math.prod(extent for axis, extent in enumerate(_shape(lhs)) if str(axis) in contracted)


def _convolution(op: Op) -> int:
    kernel = re.search(r"x\[(.*?)\]", str(attribute(op, "dimension_numbers")))
    axes = zip(kernel[1].split(", ") if kernel else (), _extents(op, 1), strict=False)
    return math.prod(extent for axis, extent in axes if axis != "o")


def _extents(op: Op, operand: int) -> list[int]:
    """An op of an unknown dialect may have a familiar name and yet lack the operand."""
    return _shape(op.operands[operand].type) if operand < len(op.operands) else []


def _shape(type_: Type) -> list[int]:
    return [1 if extent is None else extent for extent in shape_of(type_) or ()]
