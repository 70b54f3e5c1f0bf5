"""Which devices take part in a collective, whichever dialect spells it."""

import re
from collections.abc import Hashable
from enum import Enum, auto
from typing import NamedTuple

from dedup_core.ir.bindings import Op, ir_of
from dedup_core.ir.llvm19 import attribute
from dedup_core.ir.navigate import ancestors
from dedup_core.ir.types import shape_of

_BETWEEN_PARTITIONS = (".all_to_all", ".collective_broadcast", ".collective_permute")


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


def devices_of(collective: Op) -> Devices:
    for word in ("grid", "mesh"):
        if collective.name.startswith(("shard.", "mesh.")) and word in collective.attributes:
            axes = attribute(collective, f"{word}_axes")
            return Devices(str(collective.attributes[word]), frozenset(() if axes is None else axes))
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
    channel = re.search(r"handle = (-?\d+)", str(attribute(collective, "channel_handle")))
    if channel is None or int(channel[1]) <= 0:
        return Mode.CROSS_REPLICA
    if collective.name.endswith(_BETWEEN_PARTITIONS):
        return Mode.CROSS_PARTITION
    if "use_global_device_ids" in collective.attributes:
        return Mode.FLATTENED_IDS
    return Mode.CROSS_REPLICA_AND_PARTITION


def _replica_groups(collective: Op) -> Hashable:
    groups: Hashable = (table := attribute(collective, "replica_groups"))
    if table is not None and isinstance(table, ir_of(collective).DenseIntElementsAttr):
        ids = [table[index] for index in range(len(table))]
        size = (shape_of(table.type) or (0,))[-1] or 1
        # Groups of unequal sizes are padded with -1.
        groups = frozenset(frozenset(ids[start : start + size]) - {-1} for start in range(0, len(ids), size))
    return groups


def _count(op: Op, name: str) -> int | None:
    counts = (attribute(outer, f"mhlo.{name}") for outer in ancestors(op))
    return next((count.value for count in counts if hasattr(count, "value")), None)  # type: ignore[union-attr]
