"""Reads from the trace what happened to each op between two versions of a program."""

from collections.abc import Iterable
from functools import cached_property

from dedup_core.graph.folding import TILED_LOOP
from dedup_core.graph.model import Fate, Mark
from dedup_core.graph.side import Side
from dedup_core.graph.words import clip
from dedup_core.ir.navigate import ancestors, attribute
from dedup_core.model.trace import Rewrite, Trace
from dedup_core.ops.semantics import Role
from dedup_core.ops.table import entry


class Changes:
    """Two versions, and the trace of the steps that lead from the first to the second."""

    def __init__(self, before: Side, after: Side, trace: Trace) -> None:
        self.before = before
        self.after = after
        self.trace = trace

    def fate_before(self, number: int) -> Fate:
        step = self.removed_by.get(number)
        if step is None:
            if self._absorbed(number):
                return Fate(Mark.KEPT, "kept")
            if len(self.trace.survivors(number)) > 1:
                return Fate(Mark.KEPT, "kept, and copied")
            return Fate(Mark.MOVED, "moves") if number in self._moved else Fate()
        heirs = self.trace.survivors(number)
        twin = self._twin(number, step)
        if twin is None and (copies := [heir for heir in heirs if self._is_copy(heir, number)]):
            if self.before.op(number).name == TILED_LOOP:
                return Fate(Mark.REMOVED, "loops merge")
            if len(self._originals(copies[0])) == 1:
                if self._stays_put(number, copies[0]):
                    return Fate()
                return Fate(Mark.MOVED, "into the loop" if self._in_loop(copies[0]) else "moves")
        if self._goes_with_parent(number):
            return Fate(Mark.REMOVED)
        if twin is not None:
            return Fate(
                Mark.REMOVED, f"{'recomputes' if step.pass_name == 'fuse' else 'same as'} {self._label(twin)}"
            )
        return Fate(Mark.REMOVED, "replaced" if heirs else "unused" if step.pass_name == "cse" else "removed")

    def fate_after(self, number: int) -> Fate:
        if not self.before.has(number):
            originals = self._originals(number)
            if originals and self.after.is_frame(self.after.op(number)):
                return (
                    Fate(Mark.NEW, "a copy")
                    if self.after.has(originals[0])
                    else Fate(Mark.CHANGED, "new body")
                )
            if len(originals) != 1:
                op = self.after.op(number)
                is_telling = originals and (op.name == TILED_LOOP or entry(op.name).role is Role.ALL_REDUCE)
                return Fate(Mark.NEW, f"new: {len(originals)} → 1" if is_telling else "new")
            if self._stays_put(originals[0], number):
                return Fate()
            return Fate(Mark.MOVED, "copied" if self.after.has(originals[0]) else "moved")
        if self._absorbed(number):
            count = len(self.trace.origins(number))
            if self.after.is_frame(self.after.op(number)):
                return Fate(Mark.KEPT, f"kept ×{count}")
            return Fate(Mark.KEPT, f"kept: {count} → 1")
        if number in self._moved:
            return Fate(Mark.MOVED, "moved")
        if number not in self._changed:
            return Fate()
        return Fate(Mark.CHANGED, "redirected" if self._callee_changed(number) else "changed")

    def touched(self) -> Iterable[int]:
        """The ops that a step removed, made, moved or changed."""
        for step in self.trace.rewrites:
            yield from ops_of(step)

    @cached_property
    def removed_by(self) -> dict[int, Rewrite]:
        return {number: step for step in self.trace.rewrites for number in step.removed}

    @cached_property
    def _moved(self) -> set[int]:
        return {number for step in self.trace.rewrites for number in step.moved}

    @cached_property
    def _changed(self) -> set[int]:
        return {number for step in self.trace.rewrites for number in step.changed}

    def _absorbed(self, number: int) -> bool:
        """Whether an op took over from another on its own account, not as part of its parent."""
        others = (old for old in self.trace.origins(number) if old != number)
        return any(not self._goes_with_parent(old) for old in others)

    def _twin(self, number: int, step: Rewrite) -> int | None:
        """The op like it that was there already, and that took over from it in the step."""
        heir = next((new for old, new in step.links if old == number and new not in step.created), None)
        if heir is None or not self._alike(heir, number):
            return None
        if self.before.has(heir):
            return heir
        return next((old for old in self._originals(heir) if old != number), None)

    def _originals(self, number: int) -> list[int]:
        """The ops that a new op is a copy of, leaving out those that were mere duplicates of these."""
        alike = (old for old in self.trace.origins(number) if self._alike(old, number))
        return [old for old in alike if old not in self.removed_by or self.removed_by[old].created]

    def _is_copy(self, heir: int, number: int) -> bool:
        return not self.before.has(heir) and number in self._originals(heir)

    def _alike(self, first: int, second: int) -> bool:
        return self.after.ids.names[first] == self.after.ids.names[second]

    def _goes_with_parent(self, number: int) -> bool:
        step = self.removed_by.get(number)
        if step is None:
            return False
        return self.removed_by.get(self.before.id(self.before.op(number).parent)) is step

    def _stays_put(self, old: int, new: int) -> bool:
        """Whether a copy is the same op to a reader: a fresh destination, or the body of a rebuilt loop."""
        op = self.before.op(old)
        if not len(op.operands) and not len(op.regions):
            return True
        return self.after.id(self.after.op(new).parent) in self.trace.survivors(
            self.before.id(op.parent)
        ) and (self._goes_with_parent(old))

    def _in_loop(self, number: int) -> bool:
        return any(op.name == TILED_LOOP for op in ancestors(self.after.op(number)))

    def _callee_changed(self, number: int) -> bool:
        old, new = (str(attribute(side.op(number), "callee")) for side in (self.before, self.after))
        return old != new

    def _label(self, number: int) -> str:
        return clip(self.before.label(number), 20)


def ops_of(step: Rewrite) -> tuple[int, ...]:
    """The ops that a step is about, on either side."""
    return tuple(dict.fromkeys((*step.kept, *step.removed, *step.created, *step.moved, *step.changed)))
