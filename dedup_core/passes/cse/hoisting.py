"""Move an op up to an earlier one of its block, along with the ops in between that it needs."""

from collections import defaultdict
from functools import cached_property

from dedup_core.analysis.effects import Effects
from dedup_core.ir.bindings import Op
from dedup_core.ir.llvm19 import block_of, is_before
from dedup_core.ir.navigate import mention, parent_of, producer, walk
from dedup_core.ir.refusal import Refusal
from dedup_core.model.graphs import postorder
from dedup_core.ops.semantics import PURE, Role
from dedup_core.ops.table import entry

_HLO = ("stablehlo.", "mhlo.", "chlo.", "sdy.")


class Hoisting:
    def __init__(self, effects: Effects) -> None:
        self._effects, self._ids = effects, effects.symbols.ids

    def plan(self, later: Op, earlier: Op) -> list[Op] | Refusal:
        """The ops to move in front of `earlier`, in their new order. The last is `later`."""
        if isinstance(moving := self._needed_by(later, earlier), Refusal):
            return moving
        for op in moving:
            if not self._effects.of(op).pure:
                return Refusal("side effect", f"It would take moving {mention(op)}, which has effects.", op)
        for op in self._may_stop[self._ids.number[parent_of(later)]]:
            if block_of(op) == block_of(later) and not is_before(op, earlier) and is_before(op, later):
                reason = f"The program may stop at {mention(op)}, before it gets to {mention(later)}."
                return Refusal("side effect", reason, op)
        return moving

    def _needed_by(self, later: Op, earlier: Op) -> list[Op] | Refusal:
        """The ops after `earlier` that `later` depends on, and `later`, unless it depends on `earlier`."""
        ids, block = self._ids, block_of(earlier)

        def producers(number: int) -> list[int]:
            used = (producer(value) for op in walk(ids[number]) for value in op.operands)
            return ids.number.all(
                op for op in used if op and block_of(op) == block and not is_before(op, earlier)
            )

        needed = postorder([ids.number[later]], producers)
        if ids.number[earlier] in needed:
            return Refusal(
                "dependence", f"They repeat work, but {mention(later)} needs what comes out of the first."
            )
        return [ids[number] for number in needed]

    @cached_property
    def _may_stop(self) -> dict[int, list[Op]]:
        """By parent: the ops, such as assertions, that may keep a division by zero from being reached.

        HLO orders its ops by their operands alone, so none of them guards another.
        """

        def is_candidate(name: str) -> bool:
            info = entry(name)
            return info != PURE and info.role is not Role.FUNCTION and not name.startswith(_HLO)

        found = defaultdict(list)
        for op in self._ids.find(is_candidate):
            if op.parent is not None and ((effect := self._effects.of(op)).observable or effect.recursive):
                found[self._ids.number[op.parent]].append(op)
        return found
