"""Take the all-reduces out of an accumulation, and do one after each op that runs it: a loop or a call."""

from collections.abc import Iterable
from typing import NamedTuple

from dedup_core.analysis.calls import Calls
from dedup_core.analysis.symbols import symbol_name
from dedup_core.ir.bindings import Op, Type, Value
from dedup_core.ir.edit import Edit
from dedup_core.ir.navigate import is_used, mention
from dedup_core.ir.refusal import Refusal
from dedup_core.ir.rewriter import Rewriter
from dedup_core.passes.allreduce.accumulation import Accumulation
from dedup_core.passes.allreduce.collective import describe
from dedup_core.passes.allreduce.identity import identity, is_identity
from dedup_core.passes.endomorphism.build import REORDERS
from dedup_core.passes.endomorphism.copies import apply_f, argument_of, combine, drop_promises
from dedup_core.passes.endomorphism.guards import NOT_EXACT, Answer, Guards, sentence


class Plan(NamedTuple):
    accumulation: Accumulation
    runners: list[Op]
    """The ops that run the body: the loop, or all the calls of the function."""
    start: int | None
    """Which of their operands the accumulator starts from."""
    rule: str
    reason: str


class Miss(NamedTuple):
    """A plan that failed. It is recorded only at the end, as another step may yet clear the way."""

    ops: list[Op]
    refusal: Refusal


def may_postpone(plan: Plan, guards: Guards, calls: Calls) -> Answer:
    found = plan.accumulation
    for runner in plan.runners:
        if not (in_step := guards.in_step(runner)):
            return in_step
    if guards.has_effect(runner := plan.runners[0]):
        effect = guards.effect_inside(calls.callee(runner) or runner) or runner
        reason = f"{mention(found.f)} would have to move past {mention(effect)}, which may have an effect."
        return Refusal("effect between", reason, effect)
    kind = describe(found.f).kind
    for start in () if plan.start is None else (op.operands[plan.start] for op in plan.runners):
        if not is_identity(kind, start) and identity(kind, start.type) is None:
            reason = f"Each device would have to start from a neutral {start.type}, and we can't write one."
            return Refusal("no identity", reason)
    return NOT_EXACT if guards.rewriter.options.exact and found.reorders_floats else True


def carry_out(plans: list[Plan], calls: Calls, rewriter: Rewriter) -> None:
    """Make at least one step towards the plans. The caller plans again for the rest."""
    ready: list[Plan] = []
    shared: list[Op] = []
    taken: set[Value] = set()
    for plan in plans:
        leaves = [leaf.value for leaf in plan.accumulation.leaves]
        if in_the_way := plan.accumulation.shared_calls:
            shared += in_the_way
        elif taken.isdisjoint(leaves):
            taken.update(leaves)
            ready.append(plan)
    for plan in ready:
        _postpone(plan, rewriter)
    if not ready:  # A copy shares its own callees with the original, which calls for new plans.
        _unshare(list(dict.fromkeys(shared)), calls, rewriter)


def _unshare(shared: Iterable[Op], calls: Calls, rewriter: Rewriter) -> None:
    for call in shared:
        if not calls.is_only_use(call):
            reason = (
                f"@{symbol_name(calls.callee(call))} has other users, which still need its all-reduce, so "
                f"{mention(call)} gets a copy of its own."
            )
            with rewriter.rewrite("copy callee", reason) as edit:
                calls.unshare(edit, call)


def _postpone(plan: Plan, rewriter: Rewriter) -> None:
    found = plan.accumulation
    fs = list(dict.fromkeys(leaf.value.owner.operation for leaf in found.leaves))
    reason = f"{sentence(plan.reason)}{REORDERS if found.reorders_floats else ''}."
    with rewriter.rewrite(plan.rule, reason, reorders_floats=found.reorders_floats) as edit:
        singles = [_finish_after(edit, runner, plan.start, found) for runner in plan.runners]
        for leaf in found.leaves:
            edit.replace_uses(leaf.value, by=argument_of(leaf.value))
        for step in found.steps:
            drop_promises(edit, step)
        for f in fs:
            edit.link(f, singles[0])
            if not is_used(f):
                edit.erase(f)


def _finish_after(edit: Edit, runner: Op, start_index: int | None, found: Accumulation) -> Op:
    """Start a loop or call from the identity, and give its users `start + f(result)`. Returns that `f`."""
    result, kind = runner.results[found.slot], describe(found.f).kind
    single = apply_f(edit, found.f, [result], [result.type], at=runner)
    edit.move_after(single, runner)
    total = single.results[0]
    if start_index is not None and not is_identity(kind, start := runner.operands[start_index]):
        total = combine(edit, found.join, start, total, at=runner)
        edit.move_after(total.owner.operation, single)
        edit.set_operand(runner, start_index, _neutral(edit, kind, start.type, like=found.join, at=runner))
    edit.replace_uses(result, by=total)
    edit.set_operand(single, 0, result)  # The one use that must stay.
    return single


def _neutral(edit: Edit, kind: str | None, type_: Type, *, like: Op, at: Op) -> Value:
    dialect = like.name.partition(".")[0]
    name = f"{dialect}.constant" if dialect.endswith("hlo") else "arith.constant"
    return edit.create(name, [], [type_], {"value": identity(kind, type_)}, at=at).results[0]
