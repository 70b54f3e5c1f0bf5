"""Take a sum that a loop only accumulates once, after the loop.

    acc = start                             part = 0
    for ...:                        ->      for ...:
        acc += all_reduce(x)                    part += x
                                            acc = start + all_reduce(part)

The loop starts from zero because every device would otherwise add its own `start` to the sum. Products,
minima and the other kinds work alike, each from its own identity.
"""

from dedup_core.analysis.calls import Calls
from dedup_core.ir.bindings import Op
from dedup_core.ir.navigate import mention, users
from dedup_core.ir.refusal import Refusal
from dedup_core.ops.loops import Loop, is_loop, trip_count
from dedup_core.passes.allreduce.accumulation import accumulator_used_by, find_accumulation
from dedup_core.passes.allreduce.body import Body, Site
from dedup_core.passes.allreduce.postpone import Miss, Plan, may_postpone
from dedup_core.passes.endomorphism.guards import Guards


def plan_loops(guards: Guards, calls: Calls, misses: list[Miss]) -> list[Plan]:
    """The accumulations that can leave their loops. The others are added to `misses`."""
    plans = []
    for loop in filter(None, map(Loop.of, guards.rewriter.find(is_loop))):
        body = Body(loop.body, guards, calls)
        for slot in range(len(loop.op.results)):
            f = body.source(Site(loop.yielded(slot)))
            if f is None or not users(loop.carried(slot)):
                continue
            outcome = _plan(loop, body, slot, f, calls)
            if isinstance(outcome, Refusal):
                misses.append(Miss([f, loop.op], outcome))
            elif outcome is not None:
                plans.append(outcome)
    return plans


def _plan(loop: Loop, body: Body, slot: int, f: Op, calls: Calls) -> Plan | Refusal | None:
    found = find_accumulation(body, slot, f, [loop.carried(slot)])
    if isinstance(found, Refusal):
        return found
    if found.accumulator is None:
        return None  # Each trip starts afresh.
    if loop.condition is not None and (readers := users(loop.condition.arguments[slot])):
        return accumulator_used_by(readers[0])
    trips = trip_count(loop.op)
    if trips is not None and trips * len(found.leaves) <= 1:
        reason = f"{mention(loop.op)} runs at most once, so a collective after it would send no fewer bytes."
        return Refusal("more bytes", reason)
    reason = (
        f"{mention(loop.op)} only accumulates the result of {mention(f)}, so each device accumulates its own "
        "share and one collective follows the loop"
    )
    plan = Plan(found, [loop.op], loop.initial_index(slot), "reduce after loop", reason)
    answer = may_postpone(plan, body.guards, calls)
    return answer if isinstance(answer, Refusal) else plan
