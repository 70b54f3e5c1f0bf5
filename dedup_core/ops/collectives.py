"""What ops mean to a group of devices, whichever dialect spells them: who takes part, and how they reduce."""

import re
from collections.abc import Hashable
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

from dedup_core.ir.bindings import Attribute, Op, ir_of
from dedup_core.ir.llvm19 import attribute, attributes
from dedup_core.ir.navigate import ancestors, attribute_value, blocks_in, integers, ops_in
from dedup_core.ir.types import element_type, shape_of
from dedup_core.ops.algebra import changes_nothing, is_boolean, operation, with_signedness
from dedup_core.ops.table import entry

MANUAL_COMPUTATION = "sdy.manual_computation"
"""Its body computes on one device's share of each operand."""

_BETWEEN_PARTITIONS = (".all_to_all", ".collective_broadcast", ".collective_permute")
_GRID_KINDS = {"sum": "add", "product": "mul", "average": "average", "min": "min", "max": "max"}
_GRID_KINDS |= {f"bitwise_{name}": name for name in ("and", "or", "xor")}
_UNDERSTOOD = re.compile(r"(grid|mesh)(_axes)?|reduction|replica_groups|channel_handle|use_global_device_ids")

# Pure ops of other dialects, such as `shard.all_slice`, may ask which device they are on.
_DEVICE_BLIND = re.compile(
    r"(arith|math|complex|index|tensor|linalg|scf|affine|stablehlo|mhlo|chlo)\.|sdy\.sharding_constraint"
)
_NOT_BLIND = (".partition_id", ".replica_id", ".custom_call", ".composite", "tensor.empty")


class Mode(Enum):
    """What the ids in HLO's `replica_groups` mean. The names are those of the StableHLO specification."""

    CROSS_REPLICA = auto()
    """Replicas. Each partition has groups of its own."""
    CROSS_PARTITION = auto()
    """Partitions. Each replica has groups of its own."""
    CROSS_REPLICA_AND_PARTITION = auto()
    """Replicas, each with all of its partitions."""
    FLATTENED_IDS = auto()
    """Devices, numbered `replica * num_partitions + partition`."""


class Devices(NamedTuple):
    """Who communicates with whom."""

    grid: str | None
    groups: Hashable
    """The grid's axes, the sets of ids that form the groups, or an attribute that names a mesh's axes."""
    mode: Mode | None = None
    spans_replicas: bool = True
    """The members of a group may belong to different replicas."""
    spans_partitions: bool = True


class Reduction(NamedTuple):
    """What a reducing collective does. Two all-reduces are the same function if these are equal."""

    dialect: str
    devices: Devices
    kind: str | None
    """The operation that it reduces with, as `operation` names them, or "average"; None if unknown."""
    element: str
    widens: bool
    extras: tuple[tuple[str, Attribute], ...]
    """Attributes that we can only compare, such as a layout."""


def is_device_blind(op: Op) -> bool:
    """Whether a pure op gives the same results on all devices that give it the same operands."""
    return _DEVICE_BLIND.match(op.name) is not None and not op.name.endswith(_NOT_BLIND)


def runs_unknown_code(name: str) -> bool:
    return entry(name).opaque or name == "func.call_indirect"


def passes_functions_on(name: str) -> bool:
    """Whether code that we can't see may run the functions that such an op names."""
    return name == "func.constant" or name.endswith(".custom_call")


def reduction_of(op: Op) -> Reduction:
    return Reduction(
        dialect=op.name.partition(".")[0],
        devices=devices_of(op),
        kind=reducer_kind(op) if len(op.regions) else _named_kind(op),
        element=str(element_type(op.results[0].type)),
        widens=[value.type for value in op.operands] != [value.type for value in op.results],
        extras=tuple(item for item in attributes(op) if not _UNDERSTOOD.fullmatch(item[0])),
    )


def reducer_kind(op: Op) -> str | None:
    """The operation of a reducer that does nothing but apply it to its two arguments."""
    (block,) = blocks_in(op)
    step, *rest = body = ops_in(block)
    if len(step.operands) != 2 or set(step.operands) != set(block.arguments) or len(step.results) != 1:
        return None
    is_chain = all(list(later.operands) == list(earlier.results) for earlier, later in pairwise(body))
    is_plain = is_chain and all(map(changes_nothing, rest[:-1])) and entry(step.name).commutes
    return operation(step) if is_plain else None


def _named_kind(op: Op) -> str | None:
    kind = _GRID_KINDS.get(re.findall(r"\w+", str(attribute(op, "reduction") or "sum"))[-1])
    if kind in ("min", "max") and is_boolean(op.results[0].type):
        return None  # True may be 1 or -1.
    return with_signedness(kind, op.results[0].type)


def devices_of(collective: Op) -> Devices:
    for word in ("grid", "mesh"):
        if collective.name.startswith(("shard.", "mesh.")) and word in collective.attributes:
            return Devices(str(collective.attributes[word]), frozenset(integers(collective, f"{word}_axes")))
    mode, groups = _mode(collective), _replica_groups(collective)
    replicas, partitions = (_count(collective, name) for name in ("num_replicas", "num_partitions"))
    listed = groups if isinstance(groups, frozenset) else frozenset()
    if mode is Mode.CROSS_PARTITION:
        spans_replicas = False
    elif mode is Mode.FLATTENED_IDS and listed and partitions:
        spans_replicas = any(len({device // partitions for device in group}) > 1 for group in listed)
    elif mode is Mode.FLATTENED_IDS:
        spans_replicas = replicas not in (None, 1)
    else:  # No groups at all stand for one group of all the replicas.
        spans_replicas = any(len(group) > 1 for group in listed) if listed else replicas != 1
    return Devices(None, groups, mode, spans_replicas, mode is not Mode.CROSS_REPLICA and partitions != 1)


def _mode(collective: Op) -> Mode:
    """A handle of zero or less is no channel. Among the others, the number makes no difference."""
    if not re.search(r"handle = [1-9]", str(attribute(collective, "channel_handle"))):
        return Mode.CROSS_REPLICA
    if collective.name.endswith(_BETWEEN_PARTITIONS):
        return Mode.CROSS_PARTITION
    is_global = "use_global_device_ids" in collective.attributes
    return Mode.FLATTENED_IDS if is_global else Mode.CROSS_REPLICA_AND_PARTITION


def _replica_groups(collective: Op) -> Hashable:
    table = attribute(collective, "replica_groups")
    if table is None or not isinstance(table, ir_of(collective).DenseIntElementsAttr):
        return table
    ids, size = integers(collective, "replica_groups"), (shape_of(table.type) or (0,))[-1] or 1
    # Groups of unequal sizes are padded with -1.
    return frozenset(frozenset(ids[start : start + size]) - {-1} for start in range(0, len(ids), size))


def _count(op: Op, name: str) -> int | None:
    counts = (attribute_value(outer, f"mhlo.{name}") for outer in ancestors(op))
    return next((count for count in counts if count is not None), None)
