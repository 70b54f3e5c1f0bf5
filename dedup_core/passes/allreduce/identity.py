"""The value that a reduction starts from: zero for a sum, one for a product, and so on."""

import math
import re

from dedup_core.ir.bindings import Attribute, Type, Value, ir_of
from dedup_core.ir.llvm19 import attribute
from dedup_core.ir.navigate import producer
from dedup_core.ir.types import element_count, element_type, is_tensor
from dedup_core.ops.loops import unconstrained
from dedup_core.ops.semantics import Role
from dedup_core.ops.table import entry

_OF_FLOATS = {"add": 0.0, "average": 0.0, "mul": 1.0, "min": math.inf, "max": -math.inf}


def identity(kind: str | None, type_: Type) -> Attribute | None:
    """The constant of a type that changes nothing when it is reduced with a value, if we know one."""
    literal = _literal(kind or "", element_type(type_))
    if literal is None or element_count(type_) is None:
        return None
    if not is_tensor(type_) and literal in ("true", "false"):
        return ir_of(type_).Attribute.parse(literal)
    return ir_of(type_).Attribute.parse(
        f"dense<{literal}> : {type_}" if is_tensor(type_) else f"{literal} : {type_}"
    )


def is_identity(kind: str | None, value: Value) -> bool:
    op = producer(unconstrained(value))
    if op is not None and (
        entry(op.name).algebra == "broadcast" or op.name in ("linalg.fill", "tensor.splat")
    ):
        value = op.operands[0]
        op = producer(unconstrained(value))
    if op is None or entry(op.name).role is not Role.CONSTANT:
        return False
    expected = identity(kind, value.type)
    return expected is not None and bool(attribute(op, "value") == expected)


def _literal(kind: str, element: Type) -> str | None:
    name = str(element)
    if name in ("f16", "bf16", "f32", "f64") and kind in _OF_FLOATS:
        return str(ir_of(element).FloatAttr.get(element, _OF_FLOATS[kind])).partition(" ")[0]
    integer = re.fullmatch(r"([su]?)i(\d+)", "i64" if name == "index" else name)
    if integer is None:
        return None
    half = 2 ** (int(integer[2]) - 1)
    all_ones = 2 * half - 1 if integer[1] == "u" else -1
    numbers = {"mul": 1, "and": all_ones, "umin": all_ones, "smin": half - 1, "smax": -half}
    number = numbers.get(kind, 0)
    return str(bool(number)).lower() if name == "i1" else str(number)
