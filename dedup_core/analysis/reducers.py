"""Which inline reducers are the same.

In StableHLO and MHLO a reducer is a region of its op, so two ops can't share one. They can in HLO,
and the picture draws each distinct one once.
"""

from collections import defaultdict
from collections.abc import Hashable

from dedup_core.analysis.equivalence import Equivalence
from dedup_core.ir.ids import Ids
from dedup_core.ops.semantics import Regions
from dedup_core.ops.table import entry


def with_reducers(ids: Ids) -> list[int]:
    """The ids of the ops that own a reducer."""
    return [ids.number[op] for op in ids.find(lambda name: entry(name).regions is Regions.REDUCER)]


def same_reducers(ids: Ids) -> list[list[int]]:
    """Those ids, grouped by reducer. XLA can miscompile a collective that shares with a local op."""
    equivalence = Equivalence()
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for number in with_reducers(ids):
        body = equivalence.body(ids.ops[number])
        groups[number if body.elided else (entry(ids.names[number]).collective, body.key)].append(number)
    return list(groups.values())
