"""The parts of a loop that carries values, and how often a loop runs."""

import re
from typing import NamedTuple

from dedup_core.ir.bindings import Block, Op, Value
from dedup_core.ir.llvm19 import attribute
from dedup_core.ir.navigate import argument_number, blocks_in, producer, terminator
from dedup_core.ir.types import is_float
from dedup_core.ops.semantics import Role
from dedup_core.ops.table import entry

_WHILE = ("stablehlo.while", "mhlo.while")


class Loop(NamedTuple):
    """An `scf.for` or an HLO `while`. Carried value number `slot` ends up as that result of the op."""

    op: Op
    body: Block
    condition: Block | None
    """The block that decides whether to go on, if the loop has no bounds."""

    @staticmethod
    def of(op: Op) -> "Loop | None":
        if not is_loop(op.name):
            return None
        blocks = blocks_in(op)
        return Loop(op, blocks[-1], blocks[0] if op.name in _WHILE else None)

    def initial_index(self, slot: int) -> int:
        return len(self.op.operands) - len(self.op.results) + slot

    def initial(self, slot: int) -> Value:
        return self.op.operands[self.initial_index(slot)]

    def carried(self, slot: int) -> Value:
        return self.body.arguments[slot + (self.condition is None)]

    def yielded(self, slot: int) -> Value:
        return terminator(self.body).operands[slot]

    def slot_of(self, argument: Value) -> int | None:
        """The slot of an argument of the body or the condition, or None for the induction variable."""
        slot: int = argument_number(argument) - (self.condition is None)
        return None if slot < 0 else slot


def is_loop(name: str) -> bool:
    return name == "scf.for" or name in _WHILE


def unconstrained(value: Value) -> Value:
    """Where a mesh is only partly manual, JAX puts a sharding constraint on almost every value."""
    seen = set()  # Where dominance isn't verified, definitions may form a cycle.
    while value not in seen and (op := producer(value)) is not None and op.name == "sdy.sharding_constraint":
        seen.add(value)
        value = op.operands[0]
    return value


class Bounds(NamedTuple):
    """A loop that counts from `start` to `stop`. Each is a constant's number, or else a value."""

    start: int | Value
    stop: int | Value
    step: int | Value
    inclusive: bool = False
    unsigned: bool = False


def bounds(op: Op) -> Bounds | None:
    loop = Loop.of(op)
    if loop is None:
        return None
    if loop.condition is not None:
        return _counted_while(loop, loop.condition)
    start, stop, step = (_resolved(op.operands[index]) for index in range(3))
    return Bounds(start, stop, step, unsigned="unsignedCmp" in op.attributes)


def trip_count(op: Op) -> int | None:
    """How often a loop runs its body, if constants say so."""
    if op.name == "affine.for":
        return _steps(_bound(op, "lowerBoundMap"), _bound(op, "upperBoundMap"), op.attributes["step"].value)
    found = bounds(op)
    if found is None or not all(isinstance(bound, int) for bound in found):
        return None
    if found.unsigned and min(found.start, found.stop) < 0:
        return None
    return _steps(found.start, found.stop + found.inclusive, found.step)


def _bound(op: Op, name: str) -> int | None:
    constant = re.fullmatch(r"affine_map<\(\) -> \((-?\d+)\)>", str(op.attributes[name]))
    return int(constant[1]) if constant else None


def _steps(start: int | None, stop: int | None, step: int | None) -> int | None:
    if start is None or stop is None or step is None or step <= 0:
        return None
    return max(0, -((start - stop) // step))


def _counted_while(loop: Loop, condition: Block) -> Bounds | None:
    """Recognise `for (i = start; i < stop; i += step)`, as JAX writes `scan` and `fori_loop`."""
    test = producer(unconstrained(terminator(condition).operands[0]))
    direction = test and attribute(test, "comparison_direction")
    if test is None or not str(direction).endswith(("LT>", "LE>")):
        return None
    counter, limit = map(unconstrained, test.operands)
    if counter.owner != condition:
        return None
    slot = argument_number(counter)
    increment = producer(unconstrained(loop.yielded(slot)))
    if increment is None or entry(increment.name).algebra != "add":
        return None
    others = [value for value in increment.operands if unconstrained(value) != loop.carried(slot)]
    if len(others) != 1:
        return None
    start, stop, step = map(_resolved, (loop.initial(slot), limit, others[0]))
    return Bounds(start, stop, step, inclusive=str(direction).endswith("LE>"))


def _resolved(value: Value) -> int | Value:
    """What a value was before loops carried it along unchanged: an integer constant's number, or a value."""
    seen = set()
    while (op := producer(value := unconstrained(value))) is None:
        loop = Loop.of(value.owner.owner.operation)
        slot = None if loop is None else loop.slot_of(value)
        if loop is None or slot is None or loop.yielded(slot) != loop.carried(slot) or value in seen:
            return value
        seen.add(value)
        value = loop.initial(slot)
    if entry(op.name).role is not Role.CONSTANT or is_float(value.type):
        return value
    number = re.match(r"(?:dense<)?(-?\d+)>? : ", str(attribute(op, "value")))
    return int(number[1]) if number else value
