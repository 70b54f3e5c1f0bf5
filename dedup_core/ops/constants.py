"""What constants hold, which ops pass their elements on, and the constant that a reduction starts from."""

import math
import re

from dedup_core.ir.bindings import Attribute, Op, Type, Value, ir_of
from dedup_core.ir.llvm19 import attribute
from dedup_core.ir.navigate import producer
from dedup_core.ir.types import byte_size, element_count, element_type, is_float, is_tensor
from dedup_core.ops.algebra import REARRANGING, algebra_of
from dedup_core.ops.loops import unconstrained
from dedup_core.ops.semantics import Role
from dedup_core.ops.table import entry

Scaling = tuple[Value, bool]
"""A factor or divisor, and whether it divides."""

MAX_ELEMENTS = 100_000
"""A constant with more distinct elements than this is not read, and may hold anything."""

_FLOAT_IDENTITIES = {"add": 0.0, "average": 0.0, "mul": 1.0, "min": math.inf, "max": -math.inf}

# The ops that pass on the elements of all their operands, and those that pass on the first one's.
_JOINS = re.compile(r"\.(concatenate|from_elements|pad|tuple)$")
_COPIES = re.compile(
    r"\.(abs|absf|broadcast|cast|collapse_shape|convert|copy|dynamic_slice|expand_shape|extf|extract"
    r"|extract_slice|fill|get_tuple_element|reverse|sharding_constraint|[su]itofp|slice|splat|sqrt|truncf)$"
)


def identity(kind: str | None, type_: Type) -> Attribute | None:
    """The constant of a type that changes nothing when it is reduced with a value, if we know one."""
    element, ir = element_type(type_), ir_of(type_)
    if kind is None or element_count(type_) is None:
        return None
    if str(element) in ("f16", "bf16", "f32", "f64") and kind in _FLOAT_IDENTITIES:
        number: Attribute = ir.FloatAttr.get(element, _FLOAT_IDENTITIES[kind])
    elif integer := re.fullmatch(r"([su]?)i(\d+)", str(element).replace("index", "i64")):
        half = 2 ** (int(integer[2]) - 1)
        all_ones = 2 * half - 1 if integer[1] == "u" else -1
        numbers = {"mul": 1, "and": all_ones, "umin": all_ones, "smin": half - 1, "smax": -half}
        number = ir.Attribute.parse(f"{numbers.get(kind, 0)} : {element}")
    else:
        return None
    return ir.DenseElementsAttr.get_splat(type_, number) if is_tensor(type_) else number


def is_identity(kind: str | None, value: Value) -> bool:
    op = producer(unconstrained(value))
    if op is not None and algebra_of(op.name) in ("broadcast", "fill", "splat"):
        op = producer(unconstrained(value := op.operands[0]))
    if op is None or entry(op.name).role is not Role.CONSTANT:
        return False
    expected = identity(kind, value.type)
    return expected is not None and attribute(op, "value") == expected


def premises_of_finite(op: Op, divides: bool) -> list[Scaling] | None:
    """What a scaling by an op's result needs to be finite, or None if it may bring in an infinity."""
    name, operands = algebra_of(op.name), list(op.operands)
    if entry(op.name).role is Role.CONSTANT:
        numbers = _elements(op)
        return None if numbers is None or not all(map(bool if divides else math.isfinite, numbers)) else []
    if op.name.endswith(".iota"):
        return None if divides else []
    if name == "div":
        return [(operands[0], divides), (operands[1], not divides)]
    if op.name.endswith(".select"):
        operands = operands[1:]
    elif name in REARRANGING or name == "neg" or _COPIES.search(op.name):
        operands = operands[:1]
    elif not (name == "mul" or _JOINS.search(op.name) or (name in ("add", "sub") and not divides)):
        return []  # A sum keeps an infinity, but not a zero.
    return [(operand, divides) for operand in operands]


def _elements(constant: Op) -> list[float] | None:
    """The distinct numbers in a constant, or None if we can't read them. Only its text serves every type."""
    element, ir = element_type(constant.results[0].type), ir_of(constant)
    text = str(attribute(constant, "value")).partition(" : ")[0]
    literals = set(re.findall(r"[^\s,\[\]]+", text.removeprefix("dense<").removesuffix(">")))
    if text.startswith('dense<"0x') and (width := byte_size(element)):  # Large ones are raw bytes.
        data = bytes.fromhex(text.split('"')[1][2:])
        literals = {f"0x{data[start : start + width][::-1].hex()}" for start in range(0, len(data), width)}
    if len(literals) > MAX_ELEMENTS:
        return None
    try:
        if str(element).startswith("complex"):  # A number is zero if both its parts are.
            pairs = re.findall(r"\((\S+?), ?(\S+?)\)", text)
            return [math.hypot(float(real), float(imaginary)) for real, imaginary in pairs] or None
        if not is_float(element):
            return [float(int(each.replace("true", "1").replace("false", "0"), 0)) for each in literals]
        return [ir.FloatAttr(ir.Attribute.parse(f"{each} : {element}")).value for each in literals]
    except (ValueError, ir.MLIRError):
        return None
