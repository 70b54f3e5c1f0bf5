"""Recognise a body that returns `start + R(x) + R(y) + ...`, with `R` an all-reduce and `start` an argument.

We walk back from what the body of a loop or function returns, through the functions that it calls. The walk
must end in nothing but all-reduces and, once, the accumulator. Nobody else may use a value on the way, as
it is about to hold one device's share only.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from dedup_core.analysis.calls import only_return
from dedup_core.ir.bindings import Block, Op, Value
from dedup_core.ir.llvm19 import block_of
from dedup_core.ir.navigate import argument_number, mention, producer, result_number, terminator
from dedup_core.ir.refusal import Refusal
from dedup_core.ir.types import element_count
from dedup_core.ops.algebra import ADDITION_FOR, changes_nothing, may_regroup
from dedup_core.ops.semantics import Role
from dedup_core.ops.table import entry
from dedup_core.passes.endomorphism.guards import Answer, Guards, blame
from dedup_core.passes.endomorphism.match import is_shared

MAX_FRAMES = 8
"""How often we enter one call. Functions that call each other unfold into exponentially many."""


@dataclass(frozen=True, eq=False)
class Frame:
    """One run of a callee, at the end of a chain of calls from the body."""

    call: Op
    caller: "Frame | None"
    shared: Op | None
    """The outermost call of the chain whose callee others use too."""


class Site(NamedTuple):
    """A value as one run of a body computes it: in the body itself, or in a callee."""

    value: Value
    frame: Frame | None = None


class Use(NamedTuple):
    """An operand, and the site that its value flows on to; None if it leaves the body."""

    user: Op
    operand: int
    result: Site | None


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
    join: Op | None = None
    """A step that adds to it."""
    reorders_floats: bool = False

    @property
    def shared_calls(self) -> list[Op]:
        """The calls that need a callee of their own before the all-reduces under them can go."""
        return [leaf.frame.shared for leaf in self.leaves if leaf.frame and leaf.frame.shared is not None]


class Body:
    """Walks backward from the values of one block."""

    def __init__(self, block: Block, guards: Guards, returned: Mapping[Value, Op]) -> None:
        """`returned` has sources that are known already, of values that functions return."""
        self.block = block
        self.guards = guards
        self.frames: dict[Op, dict[Frame | None, Frame]] = defaultdict(dict)
        self.last_frame: Frame | None = None
        """Where the latest search for an accumulation stopped."""
        self._returned = returned
        self._sources: dict[Site, Op | None] = {}
        self._not_entered: Op | None = None

    def source(self, start: Site) -> Op | None:
        """An all-reduce whose result comes to a site through arithmetic alone."""
        sources = self._sources
        stack: list[tuple[Site, list[Site] | None]] = [(start, None)]
        while stack:
            site, inputs = stack.pop()
            if inputs is not None:
                sources[site] = next((sources[each] for each in inputs if sources[each] is not None), None)
            elif site not in sources:
                op = self._op_at(site)
                is_all_reduce = op is not None and entry(op.name).role is Role.ALL_REDUCE
                sources[site] = op if is_all_reduce else self._returned.get(site.value)
                if sources[site] is None:
                    inputs = self._inputs(site, op)
                    stack += [(site, inputs), *((each, None) for each in inputs)]
        return sources[start]

    def accumulation(self, slot: int, f: Op, accumulators: list[Value]) -> Accumulation | Refusal:
        """How a slot sums results of `f` and its like onto at most one of `accumulators`, or why not."""
        guards, found, end = self.guards, Accumulation(f, slot), terminator(self.block)
        uses: dict[Site, list[Use]] = defaultdict(list)
        stack = [(Site(end.operands[slot]), Use(end, slot, None))]
        while stack:
            site, use = stack.pop()
            uses[site].append(use)
            if len(uses[site]) > 1:
                continue
            op, source, self.last_frame = self._op_at(site), self.source(site), site.frame
            if (crossing := self._across_call(site, op)) is not None:
                stack.append(crossing)
            elif op is not None and changes_nothing(op):
                stack.append((Site(op.operands[0], site.frame), Use(op, 0, site)))
            elif op is None and found.accumulator is None and site.value in accumulators:
                found.accumulator = site.value
            elif self._not_entered is not None and (source is None or op == self._not_entered):
                return too_many_calls(self._not_entered)
            elif op is None or source is None:
                return _local_term(f, op, use)
            elif source == op:
                if not (answer := guards.compatible(f, op)):
                    return answer
                found.leaves.append(site)
            else:
                found.steps.append(op)
                for index in self._terms(f, op, site.frame):
                    if not (answer := guards.distributes(f, op, index)):
                        return answer
                    stack.append((Site(op.operands[index], site.frame), Use(op, index, site)))
        self.last_frame = None
        found.reorders_floats = any(map(guards.reorders_floats, found.steps))
        return _only_added_to(found, uses, guards) and _used_nowhere_else(uses) and found

    def _op_at(self, site: Site) -> Op | None:
        """The op that computes a site on each run; None for an argument or a value from outside."""
        op = producer(site.value)
        return op if op is not None and (site.frame or block_of(op) == self.block) else None

    def _across_call(self, site: Site, op: Op | None) -> tuple[Site, Use] | None:
        """The same value on the other side of a call: returned by the callee, or passed by the caller."""
        calls, frame = self.guards.calls, site.frame
        if op is None and frame is not None:
            index = argument_number(site.value)
            return Site(frame.call.operands[index], frame.caller), Use(frame.call, index, site)
        if op is None or (end := only_return(calls.callees.get(op))) is None:
            return None
        index, frames = result_number(site.value), self.frames[op]
        if frame not in frames:
            if len(frames) == MAX_FRAMES:
                self._not_entered = op
                return None
            shared = (frame.shared if frame else None) or (None if calls.is_only_use(op) else op)
            frames[frame] = Frame(op, frame, shared)
        return Site(end.operands[index], frames[frame]), Use(end, index, site)

    def _inputs(self, site: Site, op: Op | None) -> list[Site]:
        if (crossing := self._across_call(site, op)) is not None:
            return [crossing[0]]
        if op is None or not self.guards.is_g(op):
            return []
        # A reduced scalar that is broadcast is a factor, such as a count of examples, and no term.
        size = element_count(site.value.type) or 0
        return [Site(value, site.frame) for value in op.operands if (element_count(value.type) or 0) >= size]

    def _terms(self, f: Op, op: Op, frame: Frame | None) -> list[int]:
        """The operands of a step that belong to the sum, as opposed to factors."""
        guards, operands = self.guards, list(op.operands)
        if not guards.is_through(f, op):
            return list(range(len(operands)))
        reduced = [i for i, value in enumerate(operands) if self.source(Site(value, frame)) is not None]
        return [min(reduced, key=lambda i: (not guards.distributes(f, op, i), is_shared(operands[i])))]


def accumulator_used_by(user: Op) -> Refusal:
    cause = "needs the accumulator or a reduced term on every trip, not only at the end"
    return blame(user, "accumulator used", cause)


def too_many_calls(op: Op) -> Refusal:
    return Refusal("too many calls", f"Too many chains of calls lead to {mention(op)} to follow each.", op)


def _local_term(f: Op, op: Op | None, use: Use) -> Refusal:
    term = "another value" if op is None else f"the result of {mention(op)}"
    reason = (
        f"Each trip combines the result of {mention(f)} with {term}, not just with the accumulator as it "
        "is, and a collective after the loop would reduce that too."
    )
    return Refusal("not accumulated", reason, op or use.user)


def _only_added_to(found: Accumulation, uses: dict[Site, list[Use]], guards: Guards) -> Answer:
    """Whether the accumulator reaches the end just once, with neither a factor nor a minus."""
    site = None if found.accumulator is None else Site(found.accumulator)
    while site is not None:
        (user, index, site), *more = uses[site]
        is_step = guards.is_g(user) and not changes_nothing(user)
        adds = is_step and may_regroup(user) and not guards.is_through(found.f, user)
        if more or (is_step and not adds) or (user.name in ADDITION_FOR and index == 1):
            cause = "transforms the accumulator itself, so it is no running total"
            return blame(user, "not accumulated", cause)
        if adds:
            found.join = user
    return True


def _used_nowhere_else(uses: dict[Site, list[Use]]) -> Answer:
    for site, known in uses.items():
        expected = {(use.user, use.operand) for use in known}
        for use in site.value.uses:
            if (use.owner.operation, use.operand_number) not in expected:
                return accumulator_used_by(use.owner.operation)
    return True
