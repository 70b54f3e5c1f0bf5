"""Recognise a body that returns `start + R(x) + R(y) + ...`, with `R` an all-reduce and `start` an argument.

We walk back from what the body returns. The walk must end in nothing but all-reduces and, once, the
accumulator. Nobody else may use a value on the way, as it is about to hold one device's share only.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from dedup_core.ir.bindings import Op, Value
from dedup_core.ir.navigate import mention
from dedup_core.ir.refusal import Refusal
from dedup_core.passes.allreduce.body import Body, Site, Use
from dedup_core.passes.endomorphism.algebra import changes_nothing, is_shared, is_subtraction, may_regroup
from dedup_core.passes.endomorphism.guards import Answer, Guards

Uses = dict[Site, list[Use]]


@dataclass
class Accumulation:
    """How one of the values that a body returns is computed from all-reduce results."""

    f: Op
    """One of the all-reduces. They are all compatible."""
    slot: int
    leaves: list[Site] = field(default_factory=list)
    """The all-reduce results."""
    steps: list[Op] = field(default_factory=list)
    """The arithmetic between those and the end of the body."""
    accumulator: Value | None = None
    """The argument of the body that they are added to, if any."""
    join: Op = None
    """A step that adds to it."""
    reorders_floats: bool = False

    @property
    def shared_calls(self) -> list[Op]:
        """The calls that need a callee of their own before the all-reduces under them can go."""
        return [leaf.frame.shared for leaf in self.leaves if leaf.frame and leaf.frame.shared is not None]


def find_accumulation(body: Body, slot: int, f: Op, accumulators: list[Value]) -> Accumulation | Refusal:
    """How a slot sums results of `f` and its like onto at most one of `accumulators`, or why it doesn't."""
    guards, found = body.guards, Accumulation(f, slot)
    uses: Uses = defaultdict(list)
    stack = [(Site(body.end.operands[slot]), Use(body.end, slot, None))]
    while stack:
        site, use = stack.pop()
        uses[site].append(use)
        if len(uses[site]) > 1:
            continue
        op, source, body.last_frame = body.op_at(site), body.source(site), site.frame
        if (crossing := body.across_call(site)) is not None:
            stack.append(crossing)
        elif op is not None and changes_nothing(op):
            stack.append((Site(op.operands[0], site.frame), Use(op, 0, site)))
        elif op is None and found.accumulator is None and site.value in accumulators:
            found.accumulator = site.value
        elif body.given_up_on is not None and (source is None or op == body.given_up_on):
            return too_many_calls(body.given_up_on)
        elif op is None or source is None:
            return _local_term(f, op, use)
        elif source == op:
            if isinstance(answer := guards.compatible(f, op), Refusal):
                return answer
            found.leaves.append(site)
        else:
            found.steps.append(op)
            for index in _terms(body, f, op, site):
                if isinstance(answer := guards.distributes(f, op, index), Refusal):
                    return answer
                stack.append((Site(op.operands[index], site.frame), Use(op, index, site)))
    body.last_frame = None
    found.reorders_floats = any(map(guards.reorders_floats, found.steps))
    answer = _only_added_to(found, uses, guards) and _used_nowhere_else(uses)
    return answer if isinstance(answer, Refusal) else found


def accumulator_used_by(user: Op) -> Refusal:
    reason = f"{mention(user)} needs the accumulator or a reduced term on every trip, not only at the end."
    return Refusal("accumulator used", reason, user)


def too_many_calls(op: Op) -> Refusal:
    return Refusal("too many calls", f"Too many chains of calls lead to {mention(op)} to follow each.", op)


def _local_term(f: Op, op: Op | None, use: Use) -> Refusal:
    term = "another value" if op is None else f"the result of {mention(op)}"
    reason = (
        f"Each trip combines the result of {mention(f)} with {term}, not just with the accumulator as it "
        "is, and a collective after the loop would reduce that too."
    )
    return Refusal("not accumulated", reason, op or use.user)


def _terms(body: Body, f: Op, op: Op, site: Site) -> list[int]:
    """The operands of a step that belong to the sum, as opposed to factors."""
    guards, operands = body.guards, list(op.operands)
    if not guards.is_through(f, op):
        return list(range(len(operands)))
    reduced = [i for i, value in enumerate(operands) if body.source(Site(value, site.frame)) is not None]
    return [min(reduced, key=lambda i: (not guards.distributes(f, op, i), is_shared(operands[i])))]


def _only_added_to(found: Accumulation, uses: Uses, guards: Guards) -> Answer:
    """Whether the accumulator reaches the end just once, with neither a factor nor a minus."""
    site = None if found.accumulator is None else Site(found.accumulator)
    while site is not None:
        use, *more = uses[site]
        is_step = guards.is_g(use.user) and not changes_nothing(use.user)
        adds = is_step and may_regroup(use.user) and not guards.is_through(found.f, use.user)
        if more or (is_step and not adds) or (is_subtraction(use.user) and use.index == 1):
            reason = f"{mention(use.user)} transforms the accumulator itself, so it is no running total."
            return Refusal("not accumulated", reason, use.user)
        if adds:
            found.join = use.user
        site = use.result
    return True


def _used_nowhere_else(uses: Uses) -> Answer:
    for site, known in uses.items():
        expected = {(use.user, use.index) for use in known}
        for use in site.value.uses:
            if (use.owner.operation, use.operand_number) not in expected:
                return accumulator_used_by(use.owner.operation)
    return True
