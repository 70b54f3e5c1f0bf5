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


def same_reducers(ids: Ids) -> list[list[int]]:
    """The ids of the ops that own a reducer, grouped by reducer."""
    equivalence = Equivalence()
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for op in ids.find(lambda name: entry(name).regions is Regions.REDUCER):
        number, body = ids.number[op], equivalence.body(op)
        # XLA can miscompile a collective that shares its reducer with a local op.
        groups[number if body.elided else (entry(op.name).collective, body.key)].append(number)
    return list(groups.values())
