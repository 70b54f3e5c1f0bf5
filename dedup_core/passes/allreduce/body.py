"""The dataflow of the body of a loop or a function, seen through the functions that it calls."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from dedup_core.analysis.calls import Calls
from dedup_core.ir.bindings import Block, Op, Value
from dedup_core.ir.llvm19 import block_of
from dedup_core.ir.navigate import argument_number, producer, result_number, terminator
from dedup_core.ir.types import element_count
from dedup_core.ops.semantics import Role
from dedup_core.ops.table import entry
from dedup_core.passes.endomorphism.guards import Guards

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
    index: int  # type: ignore[assignment]
    result: Site | None


class Body:
    """Walks backward from the values of one block."""

    def __init__(
        self, block: Block, guards: Guards, calls: Calls, returned: Mapping[Value, Op] | None = None
    ) -> None:
        """`returned` has sources that are known already, of values that functions return."""
        self.block = block
        self.end = terminator(block)
        self.guards = guards
        self._calls = calls
        self._returned = returned or {}
        self._frames: dict[Op, dict[Frame | None, Frame]] = defaultdict(dict)
        self.given_up_on: Op | None = None
        """A call that was not entered, for the limit."""
        self.last_frame: Frame | None = None
        """Where the latest search for an accumulation stopped."""
        self._sources: dict[Site, Op | None] = {}

    def op_at(self, site: Site) -> Op | None:
        """The op that computes a site on each run; None for an argument or a value from outside."""
        op = producer(site.value)
        return op if op is not None and (site.frame or block_of(op) == self.block) else None

    def across_call(self, site: Site) -> tuple[Site, Use] | None:
        """The same value on the other side of a call: returned by the callee, or passed by the caller."""
        op = self.op_at(site)
        if op is None and site.frame:
            call, index = site.frame.call, argument_number(site.value)
            return Site(call.operands[index], site.frame.caller), Use(call, index, site)
        if op is None or entry(op.name).role is not Role.CALL:
            return None
        index, frames = result_number(site.value), self._frames[op]
        returned = self._calls.returned(op, index)
        if returned is None:
            return None
        if site.frame not in frames:
            if len(frames) == MAX_FRAMES:
                self.given_up_on = op
                return None
            shared = (site.frame and site.frame.shared) or (None if self._calls.is_only_use(op) else op)
            frames[site.frame] = Frame(op, site.frame, shared)
        end = terminator(self._calls.callee(op).regions[0].blocks[0])
        return Site(returned, frames[site.frame]), Use(end, index, site)

    def frame_count(self) -> int:
        return sum(map(len, self._frames.values()))

    def source(self, start: Site) -> Op | None:
        """An all-reduce whose result comes to a site through arithmetic alone."""
        sources = self._sources
        stack: list[tuple[Site, list[Site] | None]] = [(start, None)]
        while stack:
            site, inputs = stack.pop()
            if inputs is not None:
                sources[site] = next((sources[each] for each in inputs if sources[each] is not None), None)
            elif site not in sources:
                op = self.op_at(site)
                is_all_reduce = op is not None and entry(op.name).role is Role.ALL_REDUCE
                sources[site] = op if is_all_reduce else self._returned.get(site.value)
                if sources[site] is None:
                    inputs = self._inputs(site, op)
                    stack += [(site, inputs), *((each, None) for each in inputs)]
        return sources[start]

    def _inputs(self, site: Site, op: Op | None) -> list[Site]:
        if (crossing := self.across_call(site)) is not None:
            return [crossing[0]]
        if op is None or not self.guards.is_g(op):
            return []
        # A reduced scalar that is broadcast is a factor, such as a count of examples, and no term.
        size = element_count(site.value.type) or 0
        return [Site(value, site.frame) for value in op.operands if (element_count(value.type) or 0) >= size]
