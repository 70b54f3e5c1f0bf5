"""A quick way to tell most ops with regions apart, without reading their bodies."""

from collections import defaultdict

from dedup_core.ir.ids import Ids
from dedup_core.model.graphs import postorder


class Nesting:
    """How many ops with regions each op holds. Equivalent ops hold equally many.

    An op holds more than any op inside it, so the levels of a deep nest are never compared with each other.
    """

    def __init__(self, ids: Ids) -> None:
        self._ids = ids
        self._children: dict[int, list[int]] = defaultdict(list)
        for number, op in enumerate(ids.ops):
            if number and op is not None and ids.has_regions[number]:
                self._children[ids.number[op.parent]].append(number)
        self.count: dict[int, int] = defaultdict(int)
        for number in postorder([0], self._children.__getitem__):
            self.recount(number)

    def recount(self, number: int) -> None:
        """Count again for an op that may have lost some of the ops in it. Inner ops go first."""
        left = (child for child in self._children.get(number, ()) if self._ids.ops[child] is not None)
        self.count[number] = sum(1 + self.count[child] for child in left)
