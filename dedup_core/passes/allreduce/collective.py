"""What an all-reduce does, whichever dialect spells it."""

import re
from itertools import pairwise
from typing import NamedTuple

from dedup_core.analysis.groups import Devices, devices_of
from dedup_core.ir.bindings import Attribute, Op, Type
from dedup_core.ir.llvm19 import attribute, attributes
from dedup_core.ir.navigate import blocks_in, ops_in
from dedup_core.ir.types import element_type, is_float
from dedup_core.ops.table import entry
from dedup_core.passes.endomorphism.algebra import changes_nothing, is_boolean, operation, with_signedness

_GRID_KINDS = {
    "sum": "add",
    "average": "average",
    "product": "mul",
    "min": "min",
    "max": "max",
    "bitwise_and": "and",
    "bitwise_or": "or",
    "bitwise_xor": "xor",
}
_UNDERSTOOD = frozenset(
    (
        "grid",
        "grid_axes",
        "mesh",
        "mesh_axes",
        "reduction",
        "replica_groups",
        "channel_handle",
        "use_global_device_ids",
    )
)


class AllReduce(NamedTuple):
    """Two all-reduces are the same function if these are equal."""

    dialect: str
    devices: Devices
    kind: str | None
    """The operation that it reduces with, as `operation` names them, or "average"; None if unknown."""
    element: str
    widens: bool
    extras: tuple[tuple[str, Attribute], ...]
    """Attributes that we can only compare, such as a layout."""

    @property
    def is_linear(self) -> bool:
        return self.kind in ("add", "average")


def describe(op: Op) -> AllReduce:
    element = element_type(op.results[0].type)
    return AllReduce(
        dialect=op.name.partition(".")[0],
        devices=devices_of(op),
        kind=reducer_kind(op) if len(op.regions) else _named_kind(op),
        element=str(element),
        widens=[value.type for value in op.operands] != [value.type for value in op.results],
        extras=tuple(item for item in attributes(op) if item[0] not in _UNDERSTOOD),
    )


def is_plain_number(type_: Type) -> bool:
    """Quantized numbers, for one, round and saturate at each step, and obey none of the laws."""
    return is_float(type_) or re.fullmatch(r"[su]?i\d+|index", str(element_type(type_))) is not None


def _named_kind(op: Op) -> str | None:
    reduction = attribute(op, "reduction")
    kind = "add" if reduction is None else _GRID_KINDS.get(re.findall(r"\w+", str(reduction))[-1])
    if kind in ("min", "max") and is_boolean(op.results[0].type):
        return None  # True may be 1 or -1.
    return with_signedness(kind, op.results[0].type)


def reducer_kind(op: Op) -> str | None:
    """The operation of a reducer that does nothing but apply it to its two arguments."""
    (block,) = blocks_in(op)
    step, *rest = body = ops_in(block)
    if len(step.operands) != 2 or set(step.operands) != set(block.arguments) or len(step.results) != 1:
        return None
    is_chain = all(list(later.operands) == list(earlier.results) for earlier, later in pairwise(body))
    if not is_chain or not all(map(changes_nothing, rest[:-1])):
        return None
    return operation(step) if entry(step.name).commutes else None
