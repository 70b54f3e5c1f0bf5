"""When an `f` may move past a `g`: what the instance says, and what must hold for every instance."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from dedup_core.analysis.divergence import Divergence, out_of_step
from dedup_core.analysis.effects import Effects
from dedup_core.ir.bindings import Block, Op
from dedup_core.ir.llvm19 import block_of
from dedup_core.ir.navigate import mention, ops_in, producer, walk
from dedup_core.ir.refusal import Refusal
from dedup_core.ir.rewriter import Rewriter
from dedup_core.ir.types import is_float
from dedup_core.ops.table import entry, info_of
from dedup_core.passes.endomorphism.algebra import is_elementwise, may_regroup, rounds

if TYPE_CHECKING:
    from dedup_core.passes.endomorphism.rule import Endomorphism

Pattern = str | Collection[str] | Callable[[Op], bool]
"""Some ops: by name ("arith.addf"), by the table's algebra ("add"), by several of these, or by a test."""


def record(refusal: Refusal, rewriter: Rewriter, ops: Collection[Op]) -> None:
    rewriter.decline(dict.fromkeys(ops), replace(refusal, reason=sentence(refusal.reason)))


Answer = bool | Refusal

NOT_EXACT = Refusal("exact", "This would reorder floating-point arithmetic, which --exact forbids.")


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def matches(pattern: Pattern | bool, op: Op) -> bool:
    if isinstance(pattern, bool):
        return pattern
    return pattern(op) if callable(pattern) else _is_named(pattern, op.name)


def _is_named(names: str | Collection[str], name: str) -> bool:
    names = (names,) if isinstance(names, str) else names
    return name in names or entry(name).algebra in names


class _Place(NamedTuple):
    position: int
    last_effect: Op | None
    """The nearest op at or before this place that has an effect."""


class Guards:
    """Answers questions about one rule in a module as it is now. Make a new one after a rewrite."""

    def __init__(
        self, rule: "Endomorphism", rewriter: Rewriter, divergence: Divergence | None = None
    ) -> None:
        self.rule = rule
        self.rewriter = rewriter
        self._divergence = divergence or Divergence(rewriter.ids)
        self._places: dict[Op, _Place] = {}
        self._effects_inside: dict[Op, Op | None] = {}

    def f_ops(self) -> list[Op]:
        f = self.rule.f
        if callable(f):
            found = list(filter(f, self.rewriter.find(lambda name: True)))
        else:
            found = self.rewriter.find(lambda name: _is_named(f, name))
        # An op with several results must be one function applied to each of its operands.
        return [op for op in found if len(op.operands) and len(op.results) in (1, len(op.operands))]

    def is_g(self, op: Op) -> bool:
        return len(op.results) == 1 and matches(self.rule.g, op) and not matches(self.rule.f, op)

    def is_through(self, f: Op, g: Op) -> bool:
        return self.rule.through is not None and self.rule.through(f, g)

    def compatible(self, first: Op, second: Op) -> Answer:
        answer = self.rule.compatible(first, second)
        if isinstance(answer, Refusal):
            return answer
        changes_type = not (_keeps_type(first) and _keeps_type(second))
        if not answer or (changes_type and first.operands[0].type != second.operands[0].type):
            reason = f"{mention(first)} and {mention(second)} are not the same function of their operands."
            return Refusal("not compatible", reason)
        return True

    def distributes(self, f: Op, g: Op, index: int) -> Answer:
        """Whether the algebra lets `f` out of an operand of `g`, wherever the two stand."""
        for op in (f, g):
            if not (in_step := self.in_step(op)):
                return in_step
            if self.has_effect(op) or self._effects.of(op).reads:
                cause = "is not in the op table" if info_of(op).opaque else "has an effect"
                return Refusal("effect", f"{mention(op)} {cause}, so it must stay as it is.", op)
        answer = self.rule.distributes is None or self.rule.distributes(f, g, index)
        if isinstance(answer, Refusal):
            return answer
        if not answer:
            return Refusal("no law", f"{mention(f)} does not distribute over {mention(g)}.", g)
        if not _keeps_type(f) and (self.is_through(f, g) or not is_elementwise(g)):
            reason = (
                f"{mention(f)} changes its operand's type, and {mention(g)} can't be given the other one."
            )
            return Refusal("types", reason, g)
        return True

    def passes(self, f: Op, g: Op, index: int) -> Answer:
        """Whether `f`, once it has reached an operand of `g`, may move on past `g`."""
        source = producer(g.operands[index])
        return self.distributes(f, g, index) and self.may_wait(f, source, g)

    def may_wait(self, f: Op, source: Op, g: Op) -> Answer:
        """Whether an `f` that is done where `source` stands may be done where `g` stands instead."""
        if block_of(source) != block_of(g) or self.position(source) >= self.position(g):
            if info_of(f).collective:
                cause = "which some devices may not run, and every device must reach a collective"
            else:
                cause = "which may not run exactly as often"
            return Refusal("other block", f"{mention(g)} lies in another block, {cause}.", g.parent)
        effect = self._place(g).last_effect
        if effect is not None and self.position(effect) > self.position(source):
            if not (in_step := self.in_step(effect)):
                return in_step
            does = "is not in the op table and may have" if info_of(effect).opaque else "has"
            reason = f"{mention(f)} would have to move past {mention(effect)}, which {does} an effect."
            return Refusal("effect between", reason, effect)
        return True

    def reorders_floats(self, g: Op) -> bool:
        return is_float(g.results[0].type) and not matches(self.rule.exact, g)

    def may_leave_terms_outside(self, g: Op) -> bool:
        return may_regroup(g) and not (self.rewriter.options.exact and rounds(g))

    def in_step(self, op: Op) -> Answer:
        """Whether all devices reach the collectives that an op runs together, if it runs any."""
        cause = self._divergence.cause(op) if self.is_collective(op) else None
        return cause is None or Refusal("devices diverge", out_of_step(cause), cause)

    def is_collective(self, op: Op) -> bool:
        return self._effects.of(op).collective

    def has_effect(self, op: Op) -> bool:
        """Collectives in step don't count: every device makes the same move, so they still meet in order."""
        effect = self._effects.of(op)
        return effect.observable or bool(effect.writes) or not self.in_step(op)

    def effect_inside(self, op: Op) -> Op | None:
        """The last op in a loop or function that has an effect."""
        if op not in self._effects_inside:
            self._effects_inside[op] = next(filter(self.has_effect, reversed(walk(op)[1:])), None)
        return self._effects_inside[op]

    def position(self, op: Op) -> int:
        return self._place(op).position

    def _place(self, op: Op) -> _Place:
        if op not in self._places:
            self._survey(block_of(op))
        return self._places[op]

    def _survey(self, block: Block) -> None:
        last_effect = None
        for position, op in enumerate(ops_in(block)):
            last_effect = op if self.has_effect(op) else last_effect
            self._places[op] = _Place(position, last_effect)

    @cached_property
    def _effects(self) -> Effects:
        return Effects(self.rewriter.ids)


def _keeps_type(f: Op) -> bool:
    return bool(f.operands[0].type == f.results[0].type)
