"""Common subexpression elimination: compute each value once, and none that nothing uses.

    %x = arith.addi %a, %b : i32             %x = arith.addi %a, %b : i32
    %y = arith.addi %b, %a : i32     =>      %p = arith.muli %x, %x : i32
    %p = arith.muli %x, %y : i32

This module visits the ops so that each comes after the ops that dominate it, and keeps track of the
writes on the way. `available` remembers the ops seen so far, and `reuse` decides about each new one.
"""

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from dedup_core.analysis.aliasing import WriteLog
from dedup_core.analysis.divergence import Divergence
from dedup_core.analysis.dominance import FlowGraph
from dedup_core.analysis.effects import NO_EFFECT, Effect, Effects, combine
from dedup_core.analysis.equivalence import Equivalence
from dedup_core.analysis.nesting import Nesting
from dedup_core.ir.bindings import Block, Op
from dedup_core.ir.navigate import is_used, ops_in
from dedup_core.ir.rewriter import Rewriter
from dedup_core.ops.semantics import Regions, Role
from dedup_core.ops.table import entry, info_of
from dedup_core.passes.cse.available import Scope, Seen
from dedup_core.passes.cse.reuse import Reuse

Visit: TypeAlias = "Iterator[Visit]"
"""A visit yields the visits that must finish before it goes on: recursion without Python's stack."""


def run(rewriter: Rewriter) -> None:
    while True:
        steps, divergence = rewriter.steps, Divergence(rewriter.ids)
        _simplify_functions(rewriter, divergence)
        # What was removed may have been all that made a condition vary.
        if rewriter.steps == steps or not divergence.has_objected:
            return


def _simplify_functions(rewriter: Rewriter, divergence: Divergence) -> None:
    equivalence, nesting, effects = Equivalence(), Nesting(rewriter.ids), Effects(rewriter.ids)
    # Callees go first: a function that loses a dead load may become pure, and its calls with it.
    for group in effects.symbols.callees_first:
        while True:
            steps = rewriter.steps
            for number in group:
                _finish(
                    _Simplifier(rewriter, equivalence, nesting, effects, divergence).regions(
                        rewriter.op(number), None
                    )
                )
            if rewriter.steps == steps or not effects.symbols.is_recursive(group):
                break
            effects.forget(group)


def _finish(visit: Visit) -> None:
    stack = [visit]
    while stack:
        inner = next(stack[-1], None)
        if inner is None:
            stack.pop()
        else:
            stack.append(inner)


class _Flow(NamedTuple):
    """A region of several blocks."""

    blocks: list[Block]
    graph: FlowGraph
    effects: list[Effect]
    effect_of_all: Effect

    def on_the_way_to(self, block: int) -> Effect:
        between = self.graph.between(block)
        return self.effect_of_all if between is None else combine(self.effects[each] for each in between)


class _Simplifier:
    """One walk over one function, or over what a module has outside its functions."""

    def __init__(
        self,
        rewriter: Rewriter,
        equivalence: Equivalence,
        nesting: Nesting,
        effects: Effects,
        divergence: Divergence,
    ) -> None:
        self._divergence = divergence
        self._rewriter = rewriter
        self._effects = effects
        self._writes = WriteLog()
        self._reuse = Reuse(rewriter, equivalence, nesting, self._writes, divergence)
        self._has_loads = False  # Until an op has read memory, writes are of no interest.

    def regions(self, op: Op, outer: Scope | None) -> Visit:
        """Simplify what is inside an op."""
        kind = info_of(op).regions
        before_op = self._writes.mark()
        if kind is not Regions.BRANCHES and self._has_loads:
            # A write at the end of a loop's body comes before a load at the start of the next round.
            self._writes.add(self._effects.of_regions(op).writes)
        before_region, inside = self._writes.mark(), []
        for region in op.regions:
            blocks = list(region.blocks)
            survivors: list[Seen] = []
            scope = Scope.inside(outer, op, kind)
            if len(blocks) == 1:
                yield self._block(blocks[0], scope, survivors)
            elif blocks:
                effects = [combine(map(self._effects.of, ops_in(block))) for block in blocks]
                flow = _Flow(blocks, FlowGraph(blocks), effects, combine(effects))
                yield self._dominated(0, flow, scope, survivors)
                inside += [effect for i, effect in enumerate(effects) if i not in flow.graph.dominated]
            scope.open = False
            self._writes.rewind(before_region)
            inside += self._sweep(survivors)
        self._writes.rewind(before_op)
        self._effects.settle(op, combine(inside))

    def _dominated(self, index: int, flow: _Flow, scope: Scope, survivors: list[Seen]) -> Visit:
        """Simplify a block, then the blocks that it dominates."""
        yield self._block(flow.blocks[index], scope, survivors)
        for child in flow.graph.dominated[index]:
            mark, inner = self._writes.mark(), scope.dominated()
            if self._has_loads:
                self._writes.add(flow.on_the_way_to(child).writes)
            yield self._dominated(child, flow, inner, survivors)
            inner.open = False
            self._writes.rewind(mark)

    def _block(self, block: Block, scope: Scope, survivors: list[Seen]) -> Visit:
        ids, reuse, effects, writes = self._rewriter.ids, self._reuse, self._effects, self._writes
        for number in ids.in_block(block):
            op: Op = ids.ops[number]
            info = entry(ids.names[number])
            if info.refine:
                info = info.refine(op)
            seen = Seen(number, op, info, effects.own(op, info), scope, writes.now)
            if not ids.has_regions[number] or info.role is Role.FUNCTION:
                merged = reuse.simple(seen)
            # Once its body uses values that its twin couldn't see, the two no longer look alike.
            elif not (merged := reuse.before_simplifying(seen, effects)):
                yield self.regions(op, scope)
                seen.effect, seen.time = effects.of(op, info), writes.now
                merged = reuse.compound(seen)
            if not merged:
                survivors.append(seen)
                if seen.effect is not NO_EFFECT:
                    self._has_loads |= bool(seen.effect.reads)
                    if self._has_loads and seen.effect.writes:
                        writes.add(seen.effect.writes)

    def _sweep(self, survivors: list[Seen]) -> list[Effect]:
        """Erase the dead ops, users before what they use. Returns the effects of the rest."""
        effects = []
        for seen in reversed(survivors):
            if not seen.effect.writes and not is_used(seen.op) and self._may_vanish(seen):
                reason = f"Nothing uses this {seen.op.name}, and it has no effect."
                self._rewriter.erase(seen.op, rule="dead", reason=reason)
            elif seen.effect is not NO_EFFECT:
                effects.append(seen.effect)
        return effects[::-1]

    def _may_vanish(self, seen: Seen) -> bool:
        if not seen.effect.repeatable or seen.info.terminator or seen.effect.recursive:
            return False
        return not seen.effect.collective or self._divergence.is_in_step(seen.op)
