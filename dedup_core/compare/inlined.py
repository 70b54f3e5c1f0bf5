"""Follows the copies that inlining makes, so that removing one counts as a saving of the inlined call."""

from typing import NamedTuple

from dedup_core.compare.cost import Cost
from dedup_core.model.kinds import Role
from dedup_core.model.snapshot import Op, Snapshot
from dedup_core.model.trace import Rewrite


class Instance(NamedTuple):
    """An op of the input, as it runs for one chain of calls."""

    op: Op
    runs: float
    step: int = -1
    """The step that inlined the outermost of those calls, if any has."""


class Inlined(dict[int, Instance]):
    """By the id of the copy."""

    def __init__(self, before: Snapshot, cost: Cost) -> None:
        self._before, self._cost = before, cost

    def note(self, index: int, step: Rewrite) -> None:
        """Take in a step, which has inlined calls if it removed nothing else and copied other ops."""
        if not step.created:
            return
        calls = [each for each in map(self._instance, step.removed) if each and each.op.callees]
        if not calls or len(calls) < len(step.removed):
            return
        for old, new in step.links:
            if old not in step.removed and (copied := self._instance(old)):
                home = next((each for each in copied.op.ancestors() if each.kind.role is Role.FUNCTION), None)
                call = next((each for each in calls if home in each.op.callees), calls[0])
                share = call.runs / max(self._cost.runs(call.op.callees[0]).value, 1)
                self[new] = Instance(copied.op, copied.runs * share, index if call.step < 0 else call.step)

    def _instance(self, number: int) -> Instance | None:
        if number in self._before:
            return Instance(op := self._before[number], self._cost.runs(op).value)
        return self.get(number)
