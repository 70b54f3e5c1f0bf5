"""Which ops of a block must run before which, and the moves that make room for a loop.

A loop takes the place of the last op in it. So work only ever moves down, and no op runs ahead of an
assertion that guards it. The ops in between that need the loop's results move to just after it.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property

from dedup_core.analysis.effects import Effects
from dedup_core.ir.bindings import Block, Op, Value
from dedup_core.ir.edit import Edit
from dedup_core.ir.navigate import ancestors, ops_in, users, walk
from dedup_core.ir.rewriter import Rewriter
from dedup_core.passes.fuse.assertions import guarding_nothing
from dedup_core.passes.fuse.dependences import Dependences


class Order:
    """The ops of one block by id, and their order, which stays right as loops are put in."""

    def __init__(self, block: Block, rewriter: Rewriter, effects: Effects, buffers_as_tensors: bool) -> None:
        """`buffers_as_tensors` says that some tensor may be a buffer in disguise, which a write changes."""
        self._rewriter = rewriter
        self.ops: dict[int, Op] = {rewriter.id(op): op for op in ops_in(block)}
        self.place: dict[int, tuple[int, ...]] = {number: (i,) for i, number in enumerate(self.ops)}
        """Sorts the ops. One that stands in for the op at `(7,)` gets `(7, 0)`, the next `(7, 1)`."""
        self.effectful: dict[int, bool] = {}
        """The ops that keep their order among themselves. True for a fence, which no work may overtake."""
        for number, op in self.ops.items():
            if not (effect := effects.of(op)).pure:
                may_stop = effect.observable or effect.recursive or effect.collective
                self.effectful[number] = may_stop or (buffers_as_tensors and bool(effect.writes))
        self.only_assert: set[int] = set()
        """Ops that are treated as plain work, though their bodies assert."""
        if self.effectful and all(self.effectful.values()):  # A store could be moved past them.
            self.only_assert.update(guarding_nothing(self.ops, effects))
            for number in self.only_assert:
                del self.effectful[number]
        self._next_effect = dict(zip(self.effectful, list(self.effectful)[1:], strict=False))
        self.buffers_as_tensors = buffers_as_tensors

    @cached_property
    def defines_before_use(self) -> bool:
        """False where a value is used above its definition, as a module or an unreachable block allows."""
        later = {result for op in self.ops.values() for result in op.results}
        for op in self.ops.values():
            if not later.isdisjoint(used_by(op)):
                return False
            later.difference_update(op.results)
        return True

    def dependences(
        self, work: Iterable[int], needs: Callable[[int, Op], Iterable[Value]] | None = None
    ) -> Dependences:
        """The graph of a block that defines its values before it uses them.

        `work` are the ops that may go into loops. `needs` may list other values than an op uses.
        """
        graph = Dependences(self.ops)
        made_by = {result: number for number, op in self.ops.items() for result in op.results}
        work, fence = set(work), None
        since_fence: list[int] = []
        for number, op in self.ops.items():
            for value in needs(number, op) if needs else used_by(op):
                if (source := made_by.get(value)) is not None:
                    graph.add(source, number)
            if number in self._next_effect:
                graph.add(number, self._next_effect[number])
            if self.effectful.get(number):
                for earlier in since_fence if self.buffers_as_tensors else ():
                    graph.add(earlier, number)  # It has to read its tensors before they can change.
                fence, since_fence = number, []
            elif number in work:
                since_fence.append(number)
                if fence is not None:
                    graph.add(fence, number)
        return graph

    def holder(self, op: Op) -> int | None:
        """The id of the op of this block that an op is, or is inside."""
        if (number := self._rewriter.id(op)) in self.place:
            return number
        return next(
            (number for number in map(self._rewriter.id, ancestors(op)) if number in self.place), None
        )

    def settle(self, edit: Edit, new: Sequence[Op], instead_of: int) -> None:
        """Take note of new ops that end with a loop, and move the users of that loop below it."""
        here = self.place[instead_of]
        for offset, op in enumerate(new):
            self.place[self._rewriter.id(op)] = (*here, offset)
        late: dict[int, Op] = {}
        stack = [new[-1]]
        while stack:
            for number in self._dependents(stack.pop()):
                if number not in late and self.place[number] < here:
                    late[number] = self._rewriter.op(number)
                    stack.append(late[number])
        previous = new[-1]
        for offset, number in enumerate(sorted(late, key=self.place.__getitem__), len(new)):
            edit.move_after(late[number], previous)
            self.place[number], previous = (*here, offset), late[number]

    def _dependents(self, op: Op) -> Iterator[int]:
        for result in op.results:
            yield from (number for number in map(self.holder, users(result)) if number is not None)
        if (following := self._next_effect.get(self._rewriter.id(op))) is not None:
            yield following


def used_by(op: Op) -> list[Value]:
    """The operands of an op and of the ops in it."""
    return [value for each in (walk(op) if len(op.regions) else [op]) for value in each.operands]
