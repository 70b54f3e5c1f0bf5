"""Take the all-reduces out of an accumulation, and do one after each op that runs it: a loop or a call."""

from typing import NamedTuple

from dedup_core.analysis.symbols import symbol_name
from dedup_core.ir.bindings import Op, Value
from dedup_core.ir.edit import Edit
from dedup_core.ir.navigate import mention
from dedup_core.ir.refusal import Refusal
from dedup_core.ops.collectives import reduction_of
from dedup_core.ops.constants import identity, is_identity
from dedup_core.passes.collectives.accumulation import Accumulation
from dedup_core.passes.endomorphism import build
from dedup_core.passes.endomorphism.guards import Answer, Guards, subject

Miss = tuple[list[Op], Refusal]


class Plan(NamedTuple):
    accumulation: Accumulation
    runners: list[Op]
    """The ops that run the body: the loop, or all the calls of the function."""
    start: int | None
    """Which of their operands the accumulator starts from."""
    rule: str
    reason: str


def may_postpone(plan: Plan, guards: Guards) -> Answer:
    f = plan.accumulation.f
    for runner in plan.runners:
        if not (in_step := guards.in_step(runner)):
            return in_step
    if guards.has_effect(runner := plan.runners[0]):
        effect = guards.effect_inside(guards.calls.callees.get(runner, runner)) or runner
        reason = f"{subject(f)} would have to move past {mention(effect)}, which may have an effect."
        return Refusal("effect between", reason, effect)
    kind = reduction_of(f).kind
    for start in () if plan.start is None else (op.operands[plan.start] for op in plan.runners):
        if not is_identity(kind, start) and identity(kind, start.type) is None:
            reason = f"Each device would have to start from a neutral {start.type}, and we can't write one."
            return Refusal("no identity", reason)
    return guards.may_reorder(plan.accumulation.reorders_floats)


def carry_out(plans: list[Plan], guards: Guards) -> None:
    """Make at least one step towards the plans. The caller plans again for the rest."""
    rewriter, calls = guards.rewriter, guards.calls
    ready: list[Plan] = []
    taken: set[Value] = set()
    for plan in plans:
        leaves = [leaf.value for leaf in plan.accumulation.leaves]
        if not plan.accumulation.shared_calls and taken.isdisjoint(leaves):
            taken.update(leaves)
            ready.append(plan)
    for plan in ready:
        reorders = plan.accumulation.reorders_floats
        reason = f"{plan.reason}{build.REORDERS if reorders else ''}."
        with rewriter.rewrite(plan.rule, reason, reorders_floats=reorders) as edit:
            _postpone(edit, plan)
    if ready:
        return
    # A copy shares its own callees with the original, which calls for new plans.
    for call in dict.fromkeys(call for plan in plans for call in plan.accumulation.shared_calls):
        if not calls.is_only_use(call):
            reason = (
                f"@{symbol_name(calls.callees[call])} has other users, which still need its all-reduce, so "
                f"{mention(call)} gets a copy of its own."
            )
            with rewriter.rewrite("copy callee", reason) as edit:
                calls.unshare(edit, call)


def _postpone(edit: Edit, plan: Plan) -> None:
    singles = [_finish_after(edit, runner, plan.start, plan.accumulation) for runner in plan.runners]
    leaves = [leaf.value for leaf in plan.accumulation.leaves]
    for leaf in leaves:
        edit.replace_uses(leaf, by=build.argument_of(leaf))
    for step in plan.accumulation.steps:
        build.drop_promises(edit, step)
    build.retire(edit, leaves, singles[0])


def _finish_after(edit: Edit, runner: Op, start_index: int | None, found: Accumulation) -> Op:
    """Start a loop or call from the identity, and give its users `start + f(result)`. Returns that `f`."""
    result, kind = runner.results[found.slot], reduction_of(found.f).kind
    total = single = build.apply_f(edit, found.f, [result], [result.type], at=runner)
    edit.move_after(single, runner)
    if start_index is not None and not is_identity(kind, start := runner.operands[start_index]):
        value = identity(kind, start.type)
        assert found.join is not None and value is not None
        total = build.combine(edit, found.join, start, single.results[0], at=runner)
        edit.move_after(total, single)
        dialect = found.join.name.partition(".")[0]
        name = f"{dialect}.constant" if dialect in ("stablehlo", "mhlo") else "arith.constant"
        neutral = edit.create(name, [], [start.type], {"value": value}, at=runner)
        edit.set_operand(runner, start_index, neutral.results[0])
    edit.replace_uses(result, by=total.results[0])
    edit.set_operand(single, 0, result)  # The one use that must stay.
    return single
