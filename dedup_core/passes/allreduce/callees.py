"""Move an all-reduce out of a function when, in a caller, it can then be combined with another.

    def grad(x):                            def grad(x):
        return all_reduce(h(x))     ->          return h(x)
    grad(a) + grad(b)                       all_reduce(grad(a)) + all_reduce(grad(b))

Every call gets an all-reduce of its own, so this step alone saves nothing. We take it only where we can
see the saving: where the result of a call goes on, unseen by others, to meet a second all-reduce.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from dedup_core.analysis.calls import Calls, only_return
from dedup_core.analysis.symbols import symbol_name
from dedup_core.ir.bindings import Op, Value
from dedup_core.ir.navigate import argument_number, mention
from dedup_core.ir.refusal import Refusal
from dedup_core.passes.allreduce.accumulation import find_accumulation, too_many_calls
from dedup_core.passes.allreduce.body import Body, Frame, Site
from dedup_core.passes.allreduce.postpone import Miss, Plan, may_postpone
from dedup_core.passes.endomorphism.algebra import is_shared
from dedup_core.passes.endomorphism.guards import NOT_EXACT, Answer, Guards

MAX_CHAINS = 10_000
"""Chains of calls that lead to one function. An all-reduce leaves one level of such a nest in each round."""
FRAMES_PER_CALL = 10
"""The budget of one round, for each call in the module. It runs out if a long chain fails at every level."""


class Output(NamedTuple):
    """A result of a function that comes from an all-reduce, `f`."""

    function: Op
    slot: int
    f: Op


class Reduced(NamedTuple):
    """A value that an all-reduce produces, directly or as the `output` of a function."""

    value: Value
    f: Op
    output: Output | None = None


class Meeting(NamedTuple):
    one: Reduced
    other: Reduced
    reorders_floats: bool
    start: int | None = None
    """The operand that `one` is of the call of `other`. They meet only if the callee adds to it."""


def plan_callees(guards: Guards, calls: Calls, misses: list[Miss]) -> list[Plan]:
    """The all-reduces worth moving out of their functions. Those that can't are added to `misses`."""
    planner = _Planner(guards, calls)
    returned = [
        Reduced(call.results[output.slot], output.f, output)
        for output in planner.outputs
        for call in calls.of(output.function)
    ]
    direct = [Reduced(result, f) for f in guards.f_ops() for result in f.results]
    while returned:
        meetings = sorted(_meetings([*returned, *direct], guards), key=planner.depth)
        plans = [plan for meeting in meetings for plan in planner.plans_for(meeting, misses)]
        # An output that turns out to be no accumulation may have kept two others from meeting.
        left = [each for each in returned if each.output not in planner.failed]
        if plans or len(left) == len(returned):
            return list({id(plan): plan for plan in plans}.values())
        returned = left
    return []


class _Planner:
    """Plans callers first. One plan covers a whole chain of callees, so no function is walked often."""

    def __init__(self, guards: Guards, calls: Calls) -> None:
        self._guards = guards
        self._calls = calls
        self._sources: dict[Value, Op] = {}
        self._plans: dict[Output, Plan] = {}
        self._covered: set[Op] = set()
        self.failed: set[Output] = set()
        self.outputs: list[Output] = []
        symbols = calls.symbols
        inner_first = [number for group in symbols.callees_first for number in group]
        self._depths = {symbols.ids.ops[number]: -place for place, number in enumerate(inner_first)}
        self._budget = FRAMES_PER_CALL * sum(map(len, symbols.calls.values()))
        self._chains: Counter[int] = Counter()
        for number in reversed(inner_first):
            for callee in symbols.calls[number]:
                self._chains[callee] += self._chains[number] or 1
        for function in self._depths:
            if calls.of(function) and guards.is_collective(calls.of(function)[0]):
                self._find_outputs(function)

    def depth(self, meeting: Meeting) -> int:
        outputs = (meeting.one.output, meeting.other.output)
        return min((self._depths[output.function] for output in outputs if output is not None), default=0)

    def plans_for(self, meeting: Meeting, misses: list[Miss]) -> list[Plan]:
        outputs = [each.output for each in (meeting.one, meeting.other) if each.output is not None]
        ops = [meeting.one.value.owner.operation, meeting.other.value.owner.operation]
        for output in outputs:
            if self._budget < 0 or self._chains[self._guards.rewriter.id(output.function)] > MAX_CHAINS:
                misses.append(Miss(ops, too_many_calls(output.function)))
                return []
        plans = [plan for output in outputs if (plan := self._plan(output)) is not None]
        if not plans or len(plans) < len(outputs) or meeting.start not in (None, plans[-1].start):
            return []
        answers = [_may_leave(plan, self._guards, self._calls) for plan in plans]
        answers.append(NOT_EXACT if meeting.reorders_floats and self._guards.rewriter.options.exact else True)
        for answer in answers:
            if isinstance(answer, Refusal):
                misses.append(Miss(ops, answer))
                return []
        for found in (plan.accumulation for plan in plans if not plan.accumulation.shared_calls):
            for leaf in found.leaves:
                self._cover(leaf.frame)
        return plans

    def _find_outputs(self, function: Op) -> None:
        if (end := only_return(function)) is None:
            return
        body = self._body(function)
        for slot, value in enumerate(end.operands):
            if (f := body.source(Site(value))) is not None:
                self._sources[value] = f
                self.outputs.append(Output(function, slot, f))

    def _plan(self, output: Output) -> Plan | None:
        function, slot, f = output
        if output in self._plans or output in self.failed or function in self._covered:
            return self._plans.get(output)
        body = self._body(function)
        found = find_accumulation(body, slot, f, list(body.block.arguments))
        self._budget -= body.frame_count()
        if isinstance(found, Refusal):
            self.failed.add(output)
            # The callees on the way to the obstacle would meet it too.
            self._cover(body.last_frame and body.last_frame.caller)
            return None
        start = None if found.accumulator is None else argument_number(found.accumulator)
        reason = (
            f"{mention(f)} moves out of @{symbol_name(function)} to its calls, where it can be combined "
            "with another"
        )
        self._plans[output] = Plan(found, self._calls.of(function), start, "reduce after call", reason)
        return self._plans[output]

    def _cover(self, frame: Frame | None) -> None:
        """Leave the callees of a chain of calls out of this round."""
        while frame is not None and (callee := self._calls.callee(frame.call)) not in self._covered:
            self._covered.add(callee)
            frame = frame.caller

    def _body(self, function: Op) -> Body:
        return Body(function.regions[0].blocks[0], self._guards, self._calls, self._sources)


def _may_leave(plan: Plan, guards: Guards, calls: Calls) -> Answer:
    function = calls.callee(plan.runners[0])
    if calls.all_calls_of(function) is None:
        reason = f"@{symbol_name(function)} may have callers that we can't see, which need its all-reduce."
        return Refusal("unknown callers", reason, function)
    return may_postpone(plan, guards, calls)


def _meetings(values: list[Reduced], guards: Guards) -> Iterator[Meeting]:
    """Pairs that could be combined if both were in sight."""
    # A call that adds to an argument is a meeting of that argument with the call's own all-reduce.
    outputs_of: dict[Op, list[Reduced]] = defaultdict(list)
    for each in values:
        if each.output is not None:
            outputs_of[each.value.owner.operation].append(each)
    visitors: dict[Op, list[tuple[Reduced, bool]]] = {}
    for each in values:
        value, reorders = each.value, False
        while not is_shared(value) and (use := next(value.uses, None)) is not None:
            user, index = use.owner.operation, use.operand_number
            for other in outputs_of.get(user, ()):
                if guards.compatible(each.f, other.f) and guards.may_wait(
                    each.f, value.owner.operation, user
                ):
                    yield Meeting(each, other, reorders, index)
            if not (guards.is_g(user) and guards.passes(each.f, user, index)):
                break
            value, reorders = user.results[0], reorders or guards.reorders_floats(user)
            earlier = visitors.setdefault(user, [])
            met = next((visit for visit in earlier if guards.compatible(each.f, visit[0].f)), None)
            if met is not None:
                if not guards.is_through(each.f, user):
                    yield Meeting(met[0], each, reorders or met[1])
                break
            earlier.append((each, reorders))
