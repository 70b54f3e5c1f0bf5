"""Whether an op can be replaced by an earlier one, and if it nearly can, why not."""

from collections.abc import Hashable
from functools import cache
from typing import NamedTuple

from dedup_core.analysis.aliasing import WriteLog
from dedup_core.analysis.divergence import Divergence, out_of_step
from dedup_core.analysis.effects import NO_EFFECT, Effects
from dedup_core.analysis.equivalence import Equivalence, Head
from dedup_core.analysis.nesting import Nesting
from dedup_core.ir.bindings import Op
from dedup_core.ir.navigate import mention
from dedup_core.ir.refusal import Refusal
from dedup_core.ir.rewriter import Rewriter
from dedup_core.ops.semantics import Role
from dedup_core.ops.table import info_of
from dedup_core.passes.cse.available import Available, Seen

_Outline = tuple[Head, int]
"""The head of an op, and how many ops with regions it holds."""


class Objection(NamedTuple):
    rule: str
    reason: str
    blocker: Op | None = None


class Reuse:
    """Each method takes the next op of the walk, and returns whether it replaced it."""

    def __init__(
        self,
        rewriter: Rewriter,
        equivalence: Equivalence,
        nesting: Nesting,
        writes: WriteLog,
        divergence: Divergence,
    ) -> None:
        self._divergence = divergence
        self._rewriter = rewriter
        self._equivalence = equivalence
        self._nesting = nesting
        self._writes = writes
        self._available = Available()
        self._first_with_head: dict[_Outline, Seen | None] = {}

    def simple(self, new: Seen) -> bool:
        """An op with no regions."""
        op, info = new.op, new.info
        if info.hidden_properties:
            return self.compound(new)
        if info.terminator or (new.effect is not NO_EFFECT and not len(op.results)):
            return False
        operands = tuple(op.operands)
        signature, _ = head = self._equivalence.head(op, operands, info.commutes)
        if self._available.setdefault(head, new) is not new:
            return self._replace_or_hide(new, head, op if signature.elided else None)
        if len(operands) == 2 and not info.commutes and operands[0] != operands[1]:
            self._explain(new, (signature, operands[::-1]), "not commutative")
        if len(signature.but_for_flags) > 1:
            for other in signature.but_for_flags:
                self._explain(new, (other, head[1]), "flags differ")
        return False

    def compound(self, new: Seen) -> bool:
        """An op whose head doesn't say everything. Its body is read only if another op has that head."""
        self._nesting.recount(new.id)
        if new.info.terminator or not len(new.op.results):
            return False
        head = self._head(new)
        first = self._first_with_head.get(head, new)
        if first is new or (first is not None and not first.scope.open):
            self._first_with_head[head] = new
            return False
        return self._replace_or_hide(new, *self._whole_key(new.op, head))

    def before_simplifying(self, new: Seen, effects: Effects) -> bool:
        """An op with regions, as it was written. If it stays, `compound` will see it again."""
        head = self._head(new)
        first = self._first_with_head.get(head, new)
        if first is new or (first is not None and not first.scope.open):
            return False
        key, elided = self._whole_key(new.op, head)
        if (earlier := self._available.nearest(key)) is None:
            return False
        new.effect = effects.of(new.op, new.info)
        return self._replace(new, earlier, elided)

    def _head(self, seen: Seen) -> _Outline:
        head = self._equivalence.head(seen.op, tuple(seen.op.operands), seen.info.commutes)
        return head, self._nesting.count[seen.id]

    def _whole_key(self, op: Op, head: _Outline) -> tuple[Hashable, Op | None]:
        first, self._first_with_head[head] = self._first_with_head[head], None
        if first is not None and first.scope.open:
            self._available[head, self._equivalence.body(first.op).key] = first
        body = self._equivalence.body(op)
        return (head, body.key), op if self._equivalence.signature(op).elided else body.elided

    def _replace_or_hide(self, new: Seen, key: Hashable, elided: Op | None) -> bool:
        new.hides = earlier = self._available.nearest(key)
        if earlier is not None and self._replace(new, earlier, elided):
            return True
        self._available[key] = new
        return False

    def _replace(self, new: Seen, earlier: Seen, elided: Op | None) -> bool:
        op, info = new.op, new.info
        if not earlier.scope.open and (self._rewriter.op(earlier.id) is None or not len(op.operands)):
            return False  # Constants in two separate regions are too common to be worth a word.
        if objection := self._objection(new, earlier, elided):
            rule, reason, blocker = objection
            self._rewriter.decline([earlier.op, op], Refusal(rule, reason, blocker))
            return False
        if new.effect.reads:
            rule = "repeated load"
        elif info.commutes and op.operands[0] != earlier.op.operands[0]:
            rule = "commuted"
        else:
            rule = "repeated constant" if info.role is Role.CONSTANT else "duplicate"
        self._rewriter.replace(op, by=earlier.op, rule=rule, reason=_reason(rule, op.name))
        return True

    def _objection(self, new: Seen, earlier: Seen, elided: Op | None) -> Objection | None:
        op, effect, scope = new.op, new.effect, new.scope
        if elided is not None:
            reason = f"The data of {mention(elided)} was left out of the text, so the two may differ."
            return Objection("elided data", reason, None if elided is op else elided)
        for seen in (new, earlier):  # They can differ: whether a torch list changes depends on its users.
            if seen.effect is not NO_EFFECT and not seen.effect.repeatable:
                return self._not_repeatable(seen)
        if earlier.scope is not scope:
            if not earlier.scope.open:
                reason = f"The earlier {op.name} doesn't run on every path to this one."
                return Objection("no dominance", reason)
            if (wall := scope.wall_against(earlier.scope, new.info.role is Role.CONSTANT)) is not None:
                rule, verb = ("opaque", "may be") if info_of(wall).opaque else ("isolated", "is")
                return Objection(rule, f"The body of {mention(wall)} {verb} closed to outer values.", wall)
        if effect.collective:
            if (cause := self._divergence.cause(op) or self._divergence.cause(earlier.op)) is not None:
                return Objection("collective", out_of_step(cause), cause)
            if earlier.scope is not scope:
                reason = "Some devices may take another path, and wait for this collective."
                return Objection("collective", reason)
        if effect.reads and (writer := self._writes.writer_since(earlier.time, effect.reads)) is not None:
            write = self._rewriter.op(writer)
            reason = f"In between, {mention(write)} may write the memory that this {op.name} reads."
            return Objection("write in between", reason, write)
        return None

    def _not_repeatable(self, new: Seen) -> Objection:
        name, effect = new.op.name, new.effect
        if new.info.opaque:
            return Objection("opaque", f"Nothing is known about {name}, so it may have effects.")
        if effect.writes and not effect.observable:
            writer = next(iter(effect.writes.values()))
            blocker = None if writer == new.id else self._rewriter.op(writer)
            return Objection("side effect", f"Each {name} writes memory.", blocker)
        if effect.allocates:
            return Objection("allocation", f"Each {name} makes a new buffer.")
        return Objection("side effect", f"This {name} may have an effect each time it runs.")

    def _explain(self, new: Seen, look_alike: Head, rule: str) -> None:
        """Say why an op is not the one with a slightly different key, if there is such a one."""
        earlier = self._available.nearest(look_alike)
        if earlier is not None and earlier is not new and earlier.scope.open:
            self._rewriter.decline([earlier.op, new.op], Refusal(rule, _reason(rule, new.op.name)))


@cache
def _reason(rule: str, name: str) -> str:
    """Cached, so that thousands of records share one string."""
    return {
        "repeated load": f"An earlier {name} read the same memory, and nothing writes to it in between.",
        "commuted": f"An earlier {name} has the same operands in the other order, which makes no difference.",
        "repeated constant": f"An earlier {name} holds the same data.",
        "duplicate": f"An earlier {name} computes the same value from the same operands.",
        "not commutative": f"The operands are swapped, and this {name} is not commutative.",
        "flags differ": f"The overflow or fast-math flags differ, so one {name} promises more.",
    }[rule]
