"""The pass's rules, in turn, until none applies."""

from dedup_core.analysis.symbols import with_role
from dedup_core.ir.navigate import mention, users
from dedup_core.ir.rewriter import Rewriter
from dedup_core.ops.semantics import Role
from dedup_core.passes.allreduce.callees import plan_callees
from dedup_core.passes.allreduce.laws import Laws
from dedup_core.passes.allreduce.loops import plan_loops
from dedup_core.passes.allreduce.postpone import Miss, carry_out
from dedup_core.passes.endomorphism.copies import apply_f
from dedup_core.passes.endomorphism.guards import Guards, record


def simplify(rewriter: Rewriter) -> None:
    while True:
        laws = Laws(rewriter)
        rule, calls = laws.rule, laws.divergence.calls
        guards = Guards(rule, rewriter, laws.divergence)
        if _drop_unused_operands(guards):
            continue
        # Combining comes first: it leaves one all-reduce in a loop's body where there were several.
        if rule.apply(rewriter, guards):
            continue
        misses: list[Miss] = []
        plans = plan_loops(guards, calls, misses)
        if all(plan.accumulation.shared_calls for plan in plans):  # Copying callees comes last.
            plans += plan_callees(guards, calls, misses)
        if not plans:
            break
        carry_out(plans, calls, rewriter)
    rule.explain(rewriter)
    for ops, refusal in misses:
        record(refusal, rewriter, ops)


def _drop_unused_operands(guards: Guards) -> bool:
    """An all-reduce of several tensors stays when some of its results are combined. It can send less."""
    rewriter, steps = guards.rewriter, guards.rewriter.steps
    for op in [
        op for op in with_role(rewriter.ids, Role.ALL_REDUCE) if len(op.results) > 1 and guards.in_step(op)
    ]:
        needed = [index for index, result in enumerate(op.results) if users(result)]
        if 0 < len(needed) < len(op.results):
            reason = f"Nothing needs {len(op.results) - len(needed)} of the results of {mention(op)}."
            with rewriter.rewrite("unused operand", reason) as edit:
                results = [op.results[index] for index in needed]
                operands = [op.operands[index] for index in needed]
                narrower = apply_f(edit, op, operands, [result.type for result in results], at=op)
                for old, new in zip(results, narrower.results, strict=True):
                    edit.replace_uses(old, by=new)
                edit.erase(op)
    return rewriter.steps > steps
