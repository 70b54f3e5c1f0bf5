"""Whether a constant makes a scaling infinite.

With an infinite `k`, `k * (a + b)` is an infinity where `k * a + k * b` may be NaN. That is no matter of
rounding, so such a factor stays outside the sum. So does a divisor that holds a zero.
"""

import math
import re

from dedup_core.analysis.calls import Calls
from dedup_core.analysis.dataflow import Facts, definer, incoming
from dedup_core.ir.bindings import Op, Value, ir_of
from dedup_core.ir.llvm19 import attribute
from dedup_core.ir.navigate import argument_number, producer
from dedup_core.ir.types import byte_size, element_type, is_float
from dedup_core.ops.semantics import Role
from dedup_core.ops.table import entry

MAX_ELEMENTS = 100_000
"""A constant with more distinct elements than this is not read, and may hold anything."""

# The ops that pass on the elements of all their operands, and those that pass on the first one's.
_JOINS = re.compile(r"\.(concatenate|from_elements|pad|tuple)$")
_COPIES = re.compile(
    r"\.(abs|absf|broadcast|cast|collapse_shape|convert|copy|dynamic_slice|expand_shape|extf|extract"
    r"|extract_slice|fill|get_tuple_element|reverse|sharding_constraint|[su]itofp|slice|splat|sqrt|truncf)$"
)

Scaling = tuple[Value, bool]
"""A value, and whether it divides."""


class Factors:
    """Traces factors back to constants. One that is known only at run time counts as finite."""

    def __init__(self, calls: Calls) -> None:
        self._calls = calls
        self._facts: Facts[Scaling] = Facts(self._premises)

    def is_finite(self, value: Value, *, divides: bool) -> bool:
        return self._facts.holds((value, divides))

    def _premises(self, scaling: Scaling) -> list[Scaling] | None:
        value, divides = scaling
        op, sources = definer(value), incoming(value, self._calls)
        info = entry(op.name)
        if sources is not None:
            pass
        elif producer(value) is None:
            sources = [op.operands[argument_number(value)]] if op.name == "sdy.manual_computation" else []
        elif info.role is Role.CONSTANT:
            numbers = _elements(op)
            is_finite = numbers is not None and all(numbers if divides else map(math.isfinite, numbers))
            return [] if is_finite else None
        elif op.name.endswith(".iota"):
            return None if divides else []
        elif info.algebra == "div":
            return [(op.operands[0], divides), (op.operands[1], not divides)]
        elif op.name.endswith(".select"):
            sources = list(op.operands)[1:]
        elif info.algebra in ("reshape", "transpose", "broadcast", "neg") or _COPIES.search(op.name):
            sources = [op.operands[0]]
        elif info.algebra == "mul" or _JOINS.search(op.name):
            sources = list(op.operands)
        else:  # A sum keeps an infinity, but not a zero.
            sources = list(op.operands) if info.algebra in ("add", "sub") and not divides else []
        return [(source, divides) for source in sources]


def _elements(constant: Op) -> list[float] | None:
    """The distinct numbers in a constant, or None if we can't read them. Only its text serves every type."""
    element = element_type(constant.results[0].type)
    text = str(attribute(constant, "value")).partition(" : ")[0]
    literals = set(re.findall(r"[^\s,\[\]]+", text.removeprefix("dense<").removesuffix(">")))
    if text.startswith('dense<"0x') and (width := byte_size(element)):  # Large ones are raw bytes.
        data = bytes.fromhex(text.split('"')[1][2:])
        literals = {f"0x{data[start : start + width][::-1].hex()}" for start in range(0, len(data), width)}
    if len(literals) > MAX_ELEMENTS:
        return None
    ir = ir_of(constant)
    try:
        if str(element).startswith("complex"):  # A number is zero if both its parts are.
            pairs = re.findall(r"\((\S+?), ?(\S+?)\)", text)
            return [math.hypot(float(real), float(imaginary)) for real, imaginary in pairs] or None
        if not is_float(element):
            return [float(int(each.replace("true", "1").replace("false", "0"), 0)) for each in literals]
        return [ir.FloatAttr(ir.Attribute.parse(f"{each} : {element}")).value for each in literals]
    except (ValueError, ir.MLIRError):
        return None
