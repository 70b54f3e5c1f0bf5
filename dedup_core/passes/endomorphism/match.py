"""Find the expressions in which several results of `f` meet and are needed for nothing else.

Going forward from a group of compatible `f` ops, we collect the `g` ops that they could move past. Going
back, we give each value the root of the expression that all its uses lie in. A value that is needed
elsewhere is a root itself: its `f` would have to stay, so moving a copy would save nothing.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from dedup_core.ir.bindings import Block, Op, Value
from dedup_core.ir.llvm19 import block_of
from dedup_core.ir.navigate import producer, users
from dedup_core.passes.endomorphism.algebra import acts_on_each_term, is_shared, joins_with, rounds
from dedup_core.passes.endomorphism.guards import Guards

Reachable = dict[Op, list[int]]
"""`g` ops in program order, each with the indices of the operands that an `f` could come out of."""


class Step(NamedTuple):
    """One `g` op of an expression."""

    op: Op
    inside: list[int]
    """The indices of the operands that belong to the expression."""
    through: bool
    """Its other operands are parameters, such as a factor, and no further terms."""

    @property
    def has_terms_outside(self) -> bool:
        return not self.through and len(self.inside) < len(self.op.operands)


@dataclass
class Expression:
    """Results of `f`, and the ops that lead from them to a single value, in program order."""

    leaves: list[Value] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    reorders_floats: bool = False


def find_expressions(guards: Guards) -> list[Expression]:
    """Expressions with two or more leaves. They share no step, so each can be rewritten in turn."""
    found: list[Expression] = []
    taken: set[Op] = set()
    for leaves in _groups(guards):
        for expression in _expressions(guards, leaves):
            if taken.isdisjoint(ops := [step.op for step in expression.steps]):
                taken.update(ops)
                found.append(expression)
    return found


def _groups(guards: Guards) -> Iterator[list[Value]]:
    """The results of compatible `f` ops that share a block."""
    blocks: dict[Block, list[list[Op]]] = defaultdict(list)
    for f in guards.f_ops():
        if any(guards.is_g(user) for result in f.results for user in users(result)):
            groups = blocks[block_of(f)]
            group = next((group for group in groups if guards.compatible(group[0], f)), None)
            if group is None:
                groups.append([f])
            else:
                group.append(f)
    for groups in blocks.values():
        for group in groups:
            if len(leaves := [result for f in group for result in f.results]) > 1:
                yield leaves


def _expressions(guards: Guards, leaves: list[Value]) -> list[Expression]:
    f = producer(leaves[0])
    barred: set[Op] = set()
    while True:
        steps = _reachable(guards, leaves, barred)
        expressions, incomplete = _collect(guards, f, leaves, steps)
        if not incomplete:
            return [_trimmed(guards, each) for each in expressions if len(each.leaves) > 1]
        barred |= incomplete


def _reachable(guards: Guards, leaves: list[Value], barred: set[Op]) -> Reachable:
    f = producer(leaves[0])
    block = block_of(f)
    steps: Reachable = {}
    reached: set[Value] = set()
    queued = set(barred)
    queue: list[tuple[int, Op]] = []  # In program order, so that an op's operands are settled before it.

    def reach(value: Value) -> None:
        reached.add(value)
        for user in users(value):
            if user not in queued and guards.is_g(user) and block_of(user) == block:
                queued.add(user)
                heapq.heappush(queue, (guards.position(user), user))

    for leaf in leaves:
        reach(leaf)
    while queue:
        _, g = heapq.heappop(queue)
        if guards.rewriter.options.exact and guards.reorders_floats(g):
            continue
        indices = [i for i, value in enumerate(g.operands) if value in reached and guards.passes(f, g, i)]
        if len(indices) > 1 and guards.is_through(f, g):
            # In `f(a) * f(b)` only one can move. The one that others share is the factor.
            indices = [min(indices, key=lambda index: is_shared(g.operands[index]))]
        if indices:
            steps[g] = indices
            reach(g.results[0])
    return steps


def _roots(leaves: list[Value], steps: Reachable) -> dict[Value, Value]:
    root_of: dict[Value, Value] = {}
    for value in (*(g.results[0] for g in reversed(steps)), *leaves):
        roots = {
            root_of[user.results[0]] if use.operand_number in steps.get(user, ()) else value
            for use in value.uses
            for user in [use.owner.operation]
        }
        root_of[value] = roots.pop() if len(roots) == 1 else value
    return root_of


def _collect(
    guards: Guards, f: Op, leaves: list[Value], steps: Reachable
) -> tuple[list[Expression], set[Op]]:
    """The expressions, and the ops that turn out to mix an `f` with a term that can't stay outside."""
    root_of = _roots(leaves, steps)
    expressions: dict[Value, Expression] = defaultdict(Expression)
    incomplete: set[Op] = set()
    for leaf in leaves:
        expressions[root_of[leaf]].leaves.append(leaf)
    # The values that hold a leaf, each with the operation that joins its terms outside, if it has any.
    joined: dict[Value, set[str | None]] = {leaf: set() for leaf in leaves}
    for g, indices in steps.items():
        root, operands = root_of[g.results[0]], list(g.operands)
        inside = [i for i in indices if operands[i] in joined and root_of[operands[i]] == root]
        if not inside:
            continue
        step = Step(g, inside, guards.is_through(f, g))
        joins = set().union(*(joined[operands[i]] for i in inside), [joins_with(g)] * step.has_terms_outside)
        if all(_keeps_terms_apart(guards, step, join) for join in joins):
            expressions[root].steps.append(step)
            joined[g.results[0]] = joins
        else:
            incomplete.add(g)
    return list(expressions.values()), incomplete


def _keeps_terms_apart(guards: Guards, step: Step, join: str | None) -> bool:
    """`(x + f(a)) + f(b)` can be regrouped, and `(x + f(a)) * f(b)` can't."""
    if step.through:
        return acts_on_each_term(step.op, join)
    return joins_with(step.op) == join and guards.may_leave_terms_outside(step.op)


def _trimmed(guards: Guards, expression: Expression) -> Expression:
    """End an expression where its leaves have all met. There is no gain in moving `f` any further."""
    steps = expression.steps
    while len({steps[-1].op.operands[index] for index in steps[-1].inside}) == 1:
        steps.pop()
    expression.reorders_floats = any(
        guards.reorders_floats(step.op) or (step.has_terms_outside and rounds(step.op)) for step in steps
    )
    return expression
