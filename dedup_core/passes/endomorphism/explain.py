"""Say why two results of `f` that meet in a `g` are still apart.

We follow each result through the `g` ops that use it, whether or not it could move past them, and note
the first obstacle. Where it runs into the trail of another, there is a near miss to report.
"""

from collections import defaultdict
from typing import NamedTuple

from dedup_core.ir.bindings import Op, Value
from dedup_core.ir.navigate import mention, users
from dedup_core.ir.refusal import Refusal
from dedup_core.passes.endomorphism.algebra import rounds
from dedup_core.passes.endomorphism.guards import NOT_EXACT, Guards, record

MAX_TRAILS = 4
"""Trails through one op. The bound keeps the time linear when a long sum has many different `f` ops."""


class Trail(NamedTuple):
    """How far a result of `f` has come."""

    leaf: Value
    f: Op
    obstacle: Refusal | None = None
    other_user: Op | None = None
    """An op off the trail that needs the result, or a value computed from it."""


def explain_near_misses(guards: Guards) -> None:
    starts = [Trail(result, f) for f in guards.f_ops() for result in f.results]
    trails: dict[Op, list[Trail]] = defaultdict(list)
    # Last first, so that in a long chain each one meets the trail of its neighbour.
    for start in reversed(starts if len(starts) > 1 else []):
        _follow(guards, start, trails)


def _follow(guards: Guards, start: Trail, trails: dict[Op, list[Trail]]) -> None:
    """A trail ends at that of a compatible `f`. It reports the first other that it crosses, and goes on."""
    stack, crossed = [(start.leaf, start)], False
    while stack:
        value, trail = stack.pop()
        distinct = list(dict.fromkeys(users(value)))
        for use in value.uses:
            g = use.owner.operation
            if not guards.is_g(g) or any(other.leaf == start.leaf for other in trails[g]):
                continue
            other_user = next((user for user in distinct if user != g), None)
            longer, earlier = _extended(guards, trail, g, use.operand_number, other_user), trails[g]
            alike = next((other for other in earlier if guards.compatible(start.f, other.f)), None)
            if alike is not None or (earlier and not crossed):
                met, crossed = alike or earlier[0], True
                record(_why(guards, g, longer, met), guards.rewriter, [start.f, met.f])
            if alike is None and len(earlier) < MAX_TRAILS:
                earlier.append(longer)
                stack.append((g.results[0], longer))


def _extended(guards: Guards, trail: Trail, g: Op, index: int, other_user: Op | None) -> Trail:
    obstacle = trail.obstacle
    if obstacle is None and isinstance(answer := guards.passes(trail.f, g, index), Refusal):
        obstacle = answer
    return trail._replace(obstacle=obstacle, other_user=trail.other_user or other_user)


def _why(guards: Guards, g: Op, first: Trail, second: Trail) -> Refusal:
    if isinstance(answer := guards.compatible(first.f, second.f), Refusal):
        return answer
    if guards.is_through(first.f, g):
        reason = f"{mention(g)} is linear in one operand at a time, so two results can't become one there."
        return Refusal("no law", reason, g)
    for trail in (first, second):
        if trail.obstacle is not None:
            return trail.obstacle
    for trail in (first, second):
        if trail.other_user is not None:
            reason = (
                f"{mention(trail.other_user)} also needs the result of {mention(trail.f)}, so that would "
                "have to stay and nothing would be saved."
            )
            return Refusal("other users", reason, trail.other_user)
    if guards.rewriter.options.exact and (guards.reorders_floats(g) or rounds(g)):
        return NOT_EXACT
    reason = f"On the way to {mention(g)}, a term that no {first.f.name} produced can't be kept apart."
    return Refusal("other operands", reason, g)
