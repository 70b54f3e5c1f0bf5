"""Take a sum that a loop only accumulates once, after the loop.

    acc = start                             part = 0
    for ...:                        ->      for ...:
        acc += all_reduce(x)                    part += x
                                            acc = start + all_reduce(part)

The loop starts from zero because every device would otherwise add its own `start` to the sum. Products,
minima and the other kinds work alike, each from its own identity.
"""

from dedup_core.ir.bindings import Op
from dedup_core.ir.navigate import mention, users
from dedup_core.ir.refusal import Refusal
from dedup_core.ops.loops import LOOPS, Loop, trip_count
from dedup_core.passes.collectives.accumulation import Body, Site, accumulator_used_by
from dedup_core.passes.collectives.postpone import Miss, Plan, may_postpone
from dedup_core.passes.endomorphism.guards import Guards, subject


def plan_loops(guards: Guards, misses: list[Miss]) -> list[Plan]:
    """The accumulations that can leave their loops. The others are added to `misses`."""
    plans = []
    for loop in filter(None, map(Loop.of, guards.rewriter.find(lambda name: name in LOOPS))):
        body = Body(loop.body, guards, {})
        for slot in range(len(loop.op.results)):
            if (f := body.source(Site(loop.yielded(slot)))) is not None and users(loop.carried(slot)):
                if plan := _plan(loop, body, slot, f):
                    plans.append(plan)
                elif plan is not None:
                    misses.append(([f, loop.op], plan))
    return plans


def _plan(loop: Loop, body: Body, slot: int, f: Op) -> Plan | Refusal | None:
    found = body.accumulation(slot, f, [loop.carried(slot)])
    if isinstance(found, Refusal):
        return found
    if found.accumulator is None:
        return None  # Each trip starts afresh.
    if loop.condition is not None and (readers := users(loop.condition.arguments[slot])):
        return accumulator_used_by(readers[0])
    if (trips := trip_count(loop.op)) is not None and trips * len(found.leaves) <= 1:
        reason = f"{subject(loop.op)} runs at most once, so a collective after it would send no fewer bytes."
        return Refusal("more bytes", reason)
    reason = (
        f"{subject(loop.op)} only accumulates the result of {mention(f)}, so each device accumulates its own "
        "share and one collective follows the loop"
    )
    plan = Plan(found, [loop.op], loop.initial_index(slot), "reduce after loop", reason)
    return may_postpone(plan, body.guards) and plan
