"""Follow values through calls, loops and branches, and solve facts that depend on each other in circles."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import Generic, TypeVar

from dedup_core.analysis.calls import Calls
from dedup_core.ir.bindings import Op, Value
from dedup_core.ir.navigate import argument_number, blocks_in, producer, result_number, terminator
from dedup_core.ops.loops import Loop
from dedup_core.ops.semantics import Regions, Role
from dedup_core.ops.table import entry

Fact = TypeVar("Fact", bound=Hashable)


class Facts(Generic[Fact]):
    """A fact holds unless it depends, however indirectly, on one that fails. Each is looked at once.

    `premises` gives the facts that one depends on, or None if it fails whatever they are. We first collect
    the dependences, and then spread failure forward from its sources.
    """

    def __init__(self, premises: Callable[[Fact], Iterable[Fact] | None]) -> None:
        self._premises = premises
        self._known: dict[Fact, bool] = {}

    def holds(self, goal: Fact) -> bool:
        known = self._known
        dependents: dict[Fact, list[Fact]] = defaultdict(list)
        stack, failed = [goal], []
        while stack:
            if (fact := stack.pop()) not in known:
                premises = self._premises(fact)
                known[fact] = premises is not None
                for premise in premises or ():
                    dependents[premise].append(fact)
                    stack.append(premise)
            if not known[fact]:
                failed.append(fact)
        while failed:
            for fact in dependents.pop(failed.pop(), ()):
                known[fact] = False
                failed.append(fact)
        return known[goal]


def definer(value: Value) -> Op:
    """The op that has a value as its result, or as an argument of one of its blocks."""
    return producer(value) or value.owner.owner.operation


def incoming(value: Value, calls: Calls) -> list[Value] | None:
    """The values that a call, loop or branch may pass on as this one; None if it has another origin."""
    op, is_result = definer(value), producer(value) is not None
    info = entry(op.name)
    if (loop := Loop.of(op)) is not None:
        slot = result_number(value) if is_result else loop.slot_of(value)
        return None if slot is None else [loop.initial(slot), loop.yielded(slot)]
    if not is_result:
        if info.role is not Role.FUNCTION or value.owner != op.regions[0].blocks[0]:
            return None
        return [call.operands[argument_number(value)] for call in calls.of(op)] or None
    if info.role is Role.CALL:
        returned = calls.returned(op, result_number(value))
        return None if returned is None else [returned]
    if info.regions is Regions.BRANCHES and all(len(region.blocks) == 1 for region in op.regions):
        ends = [terminator(block) for block in blocks_in(op)]
        if all(entry(end.name).terminator for end in ends):
            return [end.operands[result_number(value)] for end in ends]
    return None


def conditions(op: Op) -> list[Value] | None:
    """The values that decide which of an op's blocks run and how often, or None if we can't tell."""
    info, blocks = entry(op.name), blocks_in(op)
    if info.opaque and blocks:
        return None
    found: list[Value] = []
    if any(len(region.blocks) > 1 for region in op.regions):
        for end in map(terminator, blocks):
            if len(end.successors) > 1:
                if not entry(end.name).terminator or not len(end.operands):
                    return None
                found.append(end.operands[0])
    if op.name.endswith(".while"):
        return found + list(terminator(blocks[0]).operands)[:1]
    if op.name in ("scf.for", "affine.for"):
        return found + [op.operands[index] for index in range(len(op.operands) - len(op.results))]
    if info.regions is Regions.BRANCHES:
        return found + list(op.operands)
    return None if info.regions is Regions.REPEATED else found  # Parallel loops have no order.
