"""The control flow of a region with several blocks. Blocks are known by their position in it."""

from collections.abc import Iterator

from dedup_core.ir.bindings import Block
from dedup_core.model.graphs import postorder

_STEPS_PER_BLOCK = 30


class FlowGraph:
    """Block A dominates block B when every path from the entry to B passes through A."""

    def __init__(self, blocks: list[Block]) -> None:
        position = {block: index for index, block in enumerate(blocks)}
        successors = [[position[target] for target in _successors(block)] for block in blocks]
        order = postorder([0], successors.__getitem__)
        self._rank = {block: rank for rank, block in enumerate(order)}
        self._predecessors: dict[int, list[int]] = {block: [] for block in order}
        for block in order:
            for target in successors[block]:
                self._predecessors[target].append(block)
        self._steps_left = _STEPS_PER_BLOCK * len(blocks)
        self._dominator = {0: 0}
        self._find_dominators(order[-2::-1])
        self.dominated: dict[int, list[int]] = {block: [] for block in order}
        """The dominator tree of the reachable blocks: each block's children."""
        for block in sorted(order[:-1]):
            self.dominated[self._dominator[block]].append(block)

    def between(self, block: int) -> list[int] | None:
        """The blocks that may run after a block's immediate dominator and before the block itself.

        In a tangle of loops that is nearly every block, for every block. To keep the time linear, the
        answer then becomes None: any block may.
        """
        if self._steps_left < 0:
            return None
        dominator = self._dominator[block]

        def earlier(later: int) -> list[int]:
            return [each for each in self._predecessors[later] if each != dominator]

        found = postorder(earlier(block), earlier)
        self._steps_left -= len(found)
        return found

    def _find_dominators(self, reverse_postorder: list[int]) -> None:
        """The iteration of Cooper, Harvey and Kennedy."""
        changed = True
        while changed:
            changed = False
            for block in reverse_postorder:
                common, *others = (each for each in self._predecessors[block] if each in self._dominator)
                for other in others:
                    common = self._common_dominator(common, other)
                changed |= self._dominator.get(block) != common
                self._dominator[block] = common

    def _common_dominator(self, first: int, second: int) -> int:
        while first != second:
            if self._rank[first] < self._rank[second]:
                first = self._dominator[first]
            else:
                second = self._dominator[second]
        return first


def _successors(block: Block) -> Iterator[Block]:
    if length := len(block.operations):
        yield from block.operations[length - 1].operation.successors
