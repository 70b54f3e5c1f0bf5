"""Say why two results of `f` that meet in a `g` are still apart.

We follow each result through the `g` ops that use it, whether or not it could move past them, and note
the first obstacle. Where its path runs into that of another, there is a near miss to report.
"""

from collections import defaultdict
from typing import NamedTuple

from dedup_core.ir.bindings import Op, Value
from dedup_core.ir.navigate import mention, users
from dedup_core.ir.refusal import Refusal
from dedup_core.ops.algebra import rounds
from dedup_core.passes.endomorphism.guards import Answer, Guards, blame

MAX_PATHS = 4
"""Paths through one op. The bound keeps the time linear when a long sum has many different `f` ops."""


class Path(NamedTuple):
    """How far a result of `f` has come."""

    leaf: Value
    f: Op
    is_clear: Answer = True
    other_user: Op | None = None
    """An op off the path that needs the result, or a value computed from it."""


def explain_near_misses(guards: Guards) -> None:
    starts = [Path(result, f) for f in guards.f_ops() for result in f.results]
    paths: dict[Op, list[Path]] = defaultdict(list)
    # Last first, so that in a long chain each one meets the path of its neighbour.
    for start in reversed(starts if len(starts) > 1 else []):
        _follow(guards, start, paths)


def _follow(guards: Guards, start: Path, paths: dict[Op, list[Path]]) -> None:
    """A path ends at that of a compatible `f`. It reports the first other that it crosses, and goes on."""
    stack, crossed = [(start.leaf, start)], False
    while stack:
        value, (leaf, f, is_clear, other_user) = stack.pop()
        distinct = list(dict.fromkeys(users(value)))
        for g, index in ((use.owner.operation, use.operand_number) for use in value.uses):
            if not guards.is_g(g) or any(other.leaf == leaf for other in paths[g]):
                continue
            user = other_user or next((user for user in distinct if user != g), None)
            longer, earlier = Path(leaf, f, is_clear and guards.passes(f, g, index), user), paths[g]
            alike = next((other for other in earlier if guards.compatible(f, other.f)), None)
            if alike is not None or (earlier and not crossed):
                met, crossed = alike or earlier[0], True
                guards.rewriter.decline(dict.fromkeys((f, met.f)), _why(guards, g, longer, met))
            if alike is None and len(earlier) < MAX_PATHS:
                earlier.append(longer)
                stack.append((g.results[0], longer))


def _why(guards: Guards, g: Op, first: Path, second: Path) -> Refusal:
    if (answer := guards.compatible(first.f, second.f)) is not True:
        return answer
    if guards.is_through(first.f, g):
        return blame(g, "no law", "is linear in one operand at a time, so two results can't become one there")
    if (answer := first.is_clear and second.is_clear) is not True:
        return answer
    for _, f, _, user in (first, second):
        if user is not None:
            cause = f"also needs the result of {mention(f)}, so that would have to stay"
            return blame(user, "other users", f"{cause} and nothing would be saved")
    reason = f"On the way to {mention(g)}, a term that no {first.f.name} produced can't be kept apart."
    return guards.may_reorder(guards.reorders_floats(g) or rounds(g)) and Refusal("other operands", reason, g)
