"""Which values are provably the same on the devices of a group that compute them in step.

A value is uniform unless it depends, however indirectly, on something that may differ: an argument, a
device's index, a load. What a branch or loop returns also depends on its condition.
"""

from collections.abc import Callable
from functools import cached_property

from dedup_core.analysis.calls import Calls
from dedup_core.analysis.dataflow import Facts, conditions, definer, incoming
from dedup_core.analysis.effects import Effects
from dedup_core.analysis.groups import Devices, devices_of
from dedup_core.analysis.sharding import is_replicated_argument, manual_argument_sources
from dedup_core.ir.bindings import Op, Value
from dedup_core.ir.navigate import argument_number, producer, walk
from dedup_core.ops.semantics import Role
from dedup_core.ops.table import entry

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


class Uniformity:
    """Works out which values are uniform and remembers it. Make a new one after a rewrite."""

    def __init__(self, calls: Calls, is_in_step: Callable[[Op], bool]) -> None:
        self._calls = calls
        self._is_in_step = is_in_step
        self._facts: Facts[tuple[Value, Devices]] = Facts(self._premises)

    def is_uniform(self, value: Value, devices: Devices) -> bool:
        return self._facts.holds((value, devices))

    def _premises(self, fact: tuple[Value, Devices]) -> list[tuple[Value, Devices]] | None:
        value, devices = fact
        op = producer(value)
        sources = self._of_argument(value, devices) if op is None else self._of_result(value, op, devices)
        return None if sources is None else [(source, devices) for source in sources]

    def _of_result(self, value: Value, op: Op, devices: Devices) -> list[Value] | None:
        role = entry(op.name).role
        if role is Role.CONSTANT:
            return []
        if role is Role.ALL_REDUCE:
            return [] if devices_of(op) == devices and self._is_in_step(op) else None
        if (passed := incoming(value, self._calls)) is not None:
            deciding = conditions(op)
            return None if deciding is None else passed + deciding
        if op.name == "linalg.fill":
            return [op.operands[0]]
        inner = walk(op)
        if not all(map(_is_device_blind, inner)) or not self._effects.of(op).pure:
            return None
        # Values from around the op may enter through its regions.
        inside = set(inner[1:])
        used = (operand for each in inner for operand in each.operands)
        return [operand for operand in used if (owner := definer(operand)) != op and owner not in inside]

    def _of_argument(self, value: Value, devices: Devices) -> list[Value] | None:
        owner, index = definer(value), argument_number(value)
        if owner.name == "scf.for" and index == 0:
            return [owner.operands[0], owner.operands[2]]
        if owner.name == "sdy.manual_computation":
            return manual_argument_sources(owner, index, devices)
        if entry(owner.name).role is Role.FUNCTION and value.owner == owner.regions[0].blocks[0]:
            # Only at an entry: in a callee, a sharding may leave out the axes that a caller has made manual.
            if not self._calls.of(owner):
                return [] if is_replicated_argument(owner, index, devices) else None
            if self._calls.all_calls_of(owner) is None:
                return None
        return incoming(value, self._calls)

    @cached_property
    def _effects(self) -> Effects:
        return Effects(self._calls.symbols.ids)


def _is_device_blind(op: Op) -> bool:
    return bool(op.name.startswith(_DEVICE_BLIND) and not op.name.endswith(_EXCEPTIONS))
