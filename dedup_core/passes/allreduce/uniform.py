"""Which values are provably the same on all the devices of a group.

A value is uniform unless it depends, however indirectly, on something that may differ: an argument, a
device's index, a load. Loops make the dependences circular, so we first collect them all, and then spread
"varies" forward from its sources. Whatever that doesn't reach is uniform.
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from dedup_core.ir.bindings import Op, Value
from dedup_core.ir.ids import Ids
from dedup_core.ir.loops import Loop, argument_number, result_number, terminator
from dedup_core.ir.memory import Effects
from dedup_core.ir.navigate import blocks_in, producer, walk
from dedup_core.ir.semantics import Regions, Role
from dedup_core.ir.table import entry
from dedup_core.passes.allreduce.calls import Calls
from dedup_core.passes.allreduce.collective import AllReduce, Devices
from dedup_core.passes.allreduce.sharding import is_replicated_argument, manual_argument_sources

# Pure ops of other dialects, such as `shard.all_slice`, may ask which device they are on.
_DEVICE_BLIND = (
    "arith.",
    "math.",
    "complex.",
    "index.",
    "tensor.",
    "linalg.",
    "scf.",
    "affine.",
    "stablehlo.",
    "mhlo.",
    "chlo.",
    "sdy.sharding_constraint",
)
_EXCEPTIONS = (".partition_id", ".replica_id", ".custom_call", ".composite", "tensor.empty")


class Reached(NamedTuple):
    """Stands for the fact that a device runs an op, which a branch around it may make vary."""

    op: Op


Fact = Value | Reached


class Uniformity:
    """Works out which values are uniform and remembers it. Make a new one after a rewrite."""

    def __init__(self, ids: Ids, all_reduces: Mapping[Op, AllReduce]) -> None:
        self._ids = ids
        self._all_reduces = all_reduces
        self._known: dict[Devices, dict[Fact, bool]] = defaultdict(dict)

    def is_uniform(self, value: Value, devices: Devices) -> bool:
        known = self._known[devices]
        dependents: dict[Fact, list[Fact]] = defaultdict(list)
        stack, varying = [value], []
        while stack:
            fact = stack.pop()
            if fact in known:
                if not known[fact]:
                    varying.append(fact)
                continue
            sources = self._sources(fact, devices)
            known[fact] = sources is not None
            if sources is None:
                varying.append(fact)
            for source in sources or ():
                dependents[source].append(fact)
                stack.append(source)
        while varying:
            for fact in dependents.pop(varying.pop(), ()):
                known[fact] = False
                varying.append(fact)
        return known[value]

    def _sources(self, fact: Fact, devices: Devices) -> list[Fact] | None:
        """What must be uniform for a fact to be, or None if it may vary whatever they are."""
        if isinstance(fact, Reached):
            return self._of_reaching(fact.op)
        op = producer(fact)
        return self._of_argument(fact, devices) if op is None else self._of_result(fact, op, devices)

    def _of_result(self, value: Value, op: Op, devices: Devices) -> list[Fact] | None:
        role = entry(op.name).role
        if role is Role.CONSTANT:
            return []
        if op in self._all_reduces:
            return [] if self._all_reduces[op].devices == devices else None
        if role is Role.CALL:
            returned = self._calls.returned(op, result_number(value))
            return None if returned is None else [returned]
        if (loop := Loop.of(op)) is not None:
            bounds = list(op.operands)[:3] if loop.condition is None else terminator(loop.condition).operands
            return [loop.carried(result_number(value)), *bounds]
        if op.name == "linalg.fill":
            return [op.operands[0]]
        inner = walk(op)
        if not all(map(_is_device_blind, inner)) or not self._effects.of(op).pure:
            return None
        # Values from around the op may enter through its regions.
        inside = set(inner)
        return [used for each in inner for used in each.operands if _definer(used) not in inside]

    def _of_argument(self, value: Value, devices: Devices) -> list[Fact] | None:
        owner, index = _definer(value), argument_number(value)
        if (loop := Loop.of(owner)) is not None:
            slot = loop.slot_of(value)
            if slot is None:
                return [owner.operands[0], owner.operands[2]]
            return [loop.initial(slot), loop.yielded(slot)]
        if owner.name == "sdy.manual_computation":
            return manual_argument_sources(owner, index, devices)
        if entry(owner.name).role is not Role.FUNCTION or value.owner != blocks_in(owner)[0]:
            return None
        # Only at an entry: in a callee, a sharding may leave out the axes that a caller has made manual.
        if not self._calls.of(owner) and is_replicated_argument(owner, index, devices):
            return []
        calls = self._calls.all_calls_of(owner)
        if not calls:
            return None
        # Devices that come in through different calls would bring different values.
        return [*(call.operands[index] for call in calls), *(map(Reached, calls) if len(calls) > 1 else ())]

    def _of_reaching(self, op: Op) -> list[Fact] | None:
        parent = op.parent
        if parent is None:
            return []
        info = entry(parent.name)
        if info.opaque or any(len(region.blocks) > 1 for region in parent.regions):
            return None
        if info.role is Role.FUNCTION:
            return [Reached(call) for call in self._calls.of(parent)]
        return [Reached(parent), *(parent.operands if info.regions is Regions.BRANCHES else ())]

    @cached_property
    def _calls(self) -> Calls:
        return Calls(self._ids)

    @cached_property
    def _effects(self) -> Effects:
        return Effects(self._ids)


def _is_device_blind(op: Op) -> bool:
    return bool(op.name.startswith(_DEVICE_BLIND) and not op.name.endswith(_EXCEPTIONS))


def _definer(value: Value) -> Op:
    """The op that has a value as its result, or as an argument of one of its blocks."""
    return producer(value) or value.owner.owner.operation
