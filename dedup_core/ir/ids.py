"""The ids of a module's ops, and the only code that erases an op."""

from collections.abc import Callable, Sequence

from dedup_core.ir.bindings import Block, Module, Op
from dedup_core.ir.identity import OpNumbers
from dedup_core.ir.navigate import is_used, mention, walk

_LONG_BLOCK = 50


class Ids:
    """Numbers ops as `dedup_core.model.trace` describes.

    An op leaves these tables before it is erased: a new op may later get the same address.
    """

    def __init__(self, module: Module) -> None:
        self.module = module
        """It must live as long as the handles do, which don't keep it from being freed."""
        ops = walk(module.operation)
        self.ops: list[Op | None] = list(ops)
        self.names: list[str] = [op.name for op in ops]
        self.has_regions: list[bool] = [len(op.regions) > 0 for op in ops]
        self.in_text_order = True
        """No op has been created or moved, so the ids still follow the text."""
        self.number = OpNumbers(module.operation, ops)
        self._distinct_names = set(self.names)

    def __getitem__(self, number: int) -> Op:
        """An op that is known to exist."""
        op = self.ops[number]
        assert op is not None
        return op

    def renumber(self, numbers: Sequence[int], names: list[str]) -> None:
        """Take over the ids of a copy: those of its ops in the order of the text, and all of its `names`."""
        ops, self.names, self.in_text_order = walk(self.module.operation), names, False
        self.ops, self.has_regions = [None] * len(names), [False] * len(names)
        for op, number in zip(ops, numbers, strict=True):
            self.ops[number], self.has_regions[number], self.number[op] = op, len(op.regions) > 0, number

    def find(self, wanted: Callable[[str], bool]) -> list[Op]:
        names = set(filter(wanted, self._distinct_names))
        if not names:
            return []
        return [op for op, name in zip(self.ops, self.names, strict=True) if name in names and op is not None]

    def in_block(self, block: Block) -> list[int]:
        """The ids of a block's ops. Counting them off is faster than asking for each op."""
        views = block.operations
        if not self.in_text_order or len(views) < _LONG_BLOCK:
            return self.number.all(views)
        number, last = self.number.all((views[0], views[len(views) - 1]))
        found = []
        while number <= last:
            if (op := self.ops[number]) is not None:
                found.append(number)
                if self.has_regions[number] and number < last:
                    number = self.number[walk(op)[-1]]
            number += 1
        return found

    def add(self, root: Op) -> list[int]:
        """Number a new op and the new ops in it."""
        first, self.in_text_order = len(self.ops), False
        for op in walk(root):
            if op not in self.number:
                self.number[op] = len(self.ops)
                self.ops.append(op)
                self.names.append(op.name)
                self.has_regions.append(len(op.regions) > 0)
        self._distinct_names.update(self.names[first:])
        return list(range(first, len(self.ops)))

    def replace(self, op: Op, by: Op) -> tuple[tuple[int, ...], tuple[tuple[int, int], ...]]:
        """Hand an op's users to another op and erase it. Returns the removed ids and their links."""
        results = by.results
        for index, old in enumerate(op.results):
            old.replace_all_uses_with(results[index])
        removed = self._destroy(op)
        if len(removed) > 1:
            twins = self.number.all(walk(by))
            if [self.names[i] for i in twins] == [self.names[i] for i in removed]:
                return removed, tuple(zip(removed, twins, strict=True))
        return removed, ((removed[0], self.number[by]),)

    def erase(self, op: Op) -> tuple[int, ...]:
        """Erase an op. Returns its id and those of the ops that were in it."""
        if is_used(op):
            raise ValueError(f"{mention(op)} still has users, so it can't be erased")
        return self._destroy(op)

    def _destroy(self, op: Op) -> tuple[int, ...]:
        own = self.number.pop(op)
        removed = (own, *map(self.number.pop, walk(op)[1:])) if self.has_regions[own] else (own,)
        for number in removed:
            self.ops[number] = None
        op.erase()
        return removed
