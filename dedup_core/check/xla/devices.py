"""How many devices a StableHLO function asks for, and which of them a collective joins.

Devices are numbered as in StableHLO's specification: `replica * partitions + partition`.
"""

import math
import re
from dataclasses import dataclass
from typing import Literal

import numpy as np

from dedup_core.check.job import CannotRun
from dedup_core.check.runs import Layout
from dedup_core.check.subject import Entry, Subject
from dedup_core.ir.bindings import Module, Op, ir_of
from dedup_core.ir.llvm19 import attribute
from dedup_core.ir.navigate import ancestors, mention, walk

MOST_DEVICES = 64

Group = tuple[int, ...]
Mode = Literal["cross_replica", "cross_partition", "cross_replica_and_partition", "flattened_ids"]


@dataclass(frozen=True)
class Devices:
    layout: Layout
    partitioned: bool = False
    """XLA splits whole inputs among the devices. Otherwise each device has inputs of its own."""

    @classmethod
    def of(cls, subject: Subject, entry: Entry) -> "Devices":
        replicas, partitions = (
            getattr(attribute(subject.module.operation, f"mhlo.num_{what}"), "value", 0)
            for what in ("replicas", "partitions")
        )
        ops = [op for path in entry.needs for op in subject.ops(path)]
        listed = [
            (_mode(op), 1 + max(map(max, _rows(op) or ()), default=-1)) for op in ops if is_collective(op)
        ]
        if any(map(_partitions_data, ops)):
            sizes = [(replicas or 1) * (partitions or 1), *(count for _, count in listed)]
            return cls(Layout(1, max(_mesh_size(subject.program.text), *sizes)), partitioned=True)
        if not listed and not any(op.name.endswith(("replica_id", "partition_id")) for op in ops):
            return cls(Layout(1, 1))
        replicas = max([replicas, *(count for mode, count in listed if mode.startswith("cross_replica"))])
        partitions = max([partitions, *(count for mode, count in listed if mode == "cross_partition")])
        total = max([0, *(count for mode, count in listed if mode == "flattened_ids")])
        if total > replicas * partitions:
            if partitions and not replicas:
                replicas = math.ceil(total / partitions)
            else:
                replicas, partitions = replicas or 1, math.ceil(total / (replicas or 1))
        return cls(Layout(replicas or None, partitions or None))


def is_collective(op: Op) -> bool:
    return "replica_groups" in op.attributes or "source_target_pairs" in op.attributes


def groups_of(collective: Op, layout: Layout) -> list[Group]:
    """The groups of devices that a collective lists. Those of a permutation are its sources and targets."""
    rows = _rows(collective)
    if rows is None:
        raise CannotRun(f"{mention(collective)} names its groups by axes of a mesh that can't be read")
    if not rows and "replica_groups" in collective.attributes:
        return whole_groups(collective, layout)
    return _expand(_mode(collective), rows, layout)


def whole_groups(collective: Op, layout: Layout) -> list[Group]:
    """The groups if a collective listed all ids together."""
    mode, (replicas, partitions) = _mode(collective), layout.sizes
    ids = {"cross_partition": partitions, "flattened_ids": layout.count}.get(mode, replicas)
    return _expand(mode, [tuple(range(ids))], layout)


def _expand(mode: Mode, rows: list[Group], layout: Layout) -> list[Group]:
    replicas, partitions = layout.sizes
    match mode:
        case "cross_replica":
            return [tuple(r * partitions + p for r in row) for row in rows for p in range(partitions)]
        case "cross_partition":
            return [tuple(r * partitions + p for p in row) for row in rows for r in range(replicas)]
        case "cross_replica_and_partition":
            return [tuple(r * partitions + p for p in range(partitions) for r in row) for row in rows]
    return rows


def _mode(collective: Op) -> Mode:
    if not _has_channel(collective):
        return "cross_replica"
    if not collective.name.endswith(("all_reduce", "all_gather", "reduce_scatter")):
        return "cross_partition"
    return (
        "flattened_ids" if "use_global_device_ids" in collective.attributes else "cross_replica_and_partition"
    )


def _has_channel(collective: Op) -> bool:
    """A handle of zero or less stands for no channel."""
    return re.search(r"handle = [1-9]", str(attribute(collective, "channel_handle"))) is not None


def _rows(collective: Op) -> list[Group] | None:
    """The ids that a collective lists, less the -1 that pads short rows."""
    key = "replica_groups" if "replica_groups" in collective.attributes else "source_target_pairs"
    table = collective.attributes[key]
    if not isinstance(table, ir_of(collective).DenseIntElementsAttr):
        return _rows_of_mesh(collective, str(table))
    ids, width = list(table), max([1, *table.type.shape[-1:]])
    rows = (tuple(n for n in ids[start : start + width] if n >= 0) for start in range(0, len(ids), width))
    return list(filter(None, rows))


def _rows_of_mesh(collective: Op, groups: str) -> list[Group] | None:
    """The members of a group differ only along the axes named. None for parts of axes, or an unknown mesh."""
    mesh, _, named = groups.rpartition("axes = [")
    if symbol := re.search(r"mesh = @([\w$.]+)", mesh):
        module = next(op for op in ancestors(collective) if op.name == "builtin.module")
        table = ir_of(module).SymbolTable(module)
        mesh = str(table[symbol[1]].attributes["mesh"]) if symbol[1] in table else ""
    sizes = {name: int(size) for name, size in re.findall(r'"([^"]*)"(?:=|, size = )(\d+)', mesh)}
    names = re.findall(r'"([^"]*)"', named)
    if not sizes or "sub_axis" in named or "device_ids" in mesh or not sizes.keys() >= set(names):
        return None
    if math.prod(sizes.values()) > MOST_DEVICES:
        raise CannotRun(
            f"The mesh of {mention(collective)} has over {MOST_DEVICES} devices, the most that XLA is given."
        )
    order = [*(name for name in sizes if name not in names), *names]
    ids = (
        np.arange(math.prod(sizes.values()))
        .reshape(*sizes.values())
        .transpose([*map(list(sizes).index, order)])
    )
    return list(map(tuple, ids.reshape(-1, math.prod(sizes[name] for name in names)).tolist()))


def _partitions_data(op: Op) -> bool:
    if op.name.endswith(".custom_call"):
        return bool(op.attributes["call_target_name"].value != "shape_assertion")
    return bool(op.name.startswith("sdy."))


def _mesh_size(text: str) -> int:
    meshes = re.findall(r"mesh[^<\n]{0,200}<\[([^\]]*)\]", text)
    sizes = [math.prod(map(int, re.findall(r"=\s*(\d+)", axes))) for axes in meshes]
    tilings = re.findall(r"devices=\[([\d,]+)\]", text)
    return max([1, *sizes, *(math.prod(map(int, tiling.split(","))) for tiling in tilings)])


def drop_shardings(module: Module) -> None:
    """Where data lies doesn't change its values, and XLA refuses a sharding over devices that it lacks."""
    for op in walk(module.operation):
        for key in ("sdy.sharding", "mhlo.sharding"):
            if key in op.attributes:
                del op.attributes[key]


def drop_null_channels(module: Module) -> None:
    """XLA would take a handle of zero for a channel."""
    for op in walk(module.operation):
        if "channel_handle" in op.attributes and not _has_channel(op):
            del op.attributes["channel_handle"]
