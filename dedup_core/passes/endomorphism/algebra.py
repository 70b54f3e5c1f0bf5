"""What the rule knows of arithmetic: which operation an op performs, and whose terms may be regrouped."""

from itertools import islice

from dedup_core.ir.bindings import Op, Type, Value
from dedup_core.ir.types import element_type, is_float
from dedup_core.ops.table import entry

ASSOCIATIVE = frozenset(
    ("add", "mul", "and", "or", "xor", "min", "max", "minnum", "maxnum", "smin", "smax", "umin", "umax")
)
"""All of these commute too."""

ADDITION_FOR = {
    "arith.subi": "arith.addi",
    "arith.subf": "arith.addf",
    "stablehlo.subtract": "stablehlo.add",
    "mhlo.subtract": "mhlo.add",
}
"""Regrouping a difference may call for a sum: `x - a - b` is `x - (a + b)`."""

REARRANGING = frozenset(("reshape", "transpose", "broadcast"))
SCALING = frozenset(("mul", "div", "neg"))

_ON_HLO_BOOLEANS = {"add": "or", "max": "or", "mul": "and", "min": "and"}


def operation(op: Op) -> str | None:
    """The table's name for what an op computes, made precise for its element type."""
    name, result_type = entry(op.name).algebra, op.results[0].type
    if changes_nothing(op):
        return "reshape"
    if name is not None and is_boolean(result_type) and not op.name.startswith("arith."):
        return _ON_HLO_BOOLEANS.get(name, name)
    return with_signedness(name, result_type)


def changes_nothing(op: Op) -> bool:
    """JAX converts a Python number to the type that it already has, and constrains a value's sharding."""
    return bool(op.name.endswith(("hlo.convert", "sdy.sharding_constraint"))) and is_elementwise(op)


def is_boolean(type_: Type) -> bool:
    return str(element_type(type_)) == "i1"


def with_signedness(name: str | None, type_: Type) -> str | None:
    """Where nothing else says so, a signless integer counts as signed, as in StableHLO."""
    if name not in ("min", "max") or is_float(type_):
        return name
    return f"u{name}" if str(element_type(type_)).startswith("ui") else f"s{name}"


def is_elementwise(op: Op) -> bool:
    return all(operand.type == op.results[0].type for operand in op.operands)


def is_subtraction(op: Op) -> bool:
    return op.name in ADDITION_FOR


def may_regroup(op: Op) -> bool:
    known = entry(op.name).algebra in ASSOCIATIVE or is_subtraction(op)
    return known and len(op.operands) == 2 and is_elementwise(op)


def joins_with(op: Op) -> str | None:
    """The operation that joins an op's terms. A subtraction adds terms, one of them with a minus."""
    return "add" if is_subtraction(op) else operation(op)


def acts_on_each_term(op: Op, joined_with: str | None) -> bool:
    """Whether an op of one varying operand may be applied to that operand's terms one by one."""
    name = operation(op)
    scales = name in SCALING and (name != "div" or is_float(op.results[0].type))
    return name in REARRANGING or (scales and joined_with == "add")


def rounds(op: Op) -> bool:
    """Whether regrouping an op's terms can change its result."""
    return entry(op.name).algebra in ("add", "sub", "mul") and is_float(op.results[0].type)


def is_shared(value: Value) -> bool:
    return len(list(islice(value.uses, 2))) > 1
