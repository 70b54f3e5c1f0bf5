"""What a program holds, counted before and after the passes."""

from collections import Counter
from dataclasses import dataclass

from dedup_core.cost.intermediates import intermediate_bytes
from dedup_core.cost.traffic import all_reduce_traffic
from dedup_core.ir.ids import Ids
from dedup_core.ops.semantics import Role
from dedup_core.ops.table import entry, info_of


@dataclass(frozen=True)
class Counts:
    """One version of a program."""

    ops: int = 0
    """Nested ones included, the outermost module not."""
    loads: int = 0
    functions: int = 0
    reducers: int = 0
    """After `merge`, identical reducers count once."""
    intermediate_bytes: int = 0
    all_reduces: int = 0
    """Tensors reduced in one run, through calls and loops."""
    all_reduce_bytes: int = 0
    traffic_known: bool = True
    """False if the last two rest on a guess, such as one trip for a loop whose bounds aren't constant."""


@dataclass(frozen=True)
class Stats:
    before: Counts
    after: Counts


def count(ids: Ids, reducers: int) -> Counts:
    roles: Counter[Role | None] = Counter()
    for name, number in _names(ids).items():
        roles[entry(name).role] += number
    traffic = all_reduce_traffic(ids)
    return Counts(
        ops=len(ids.number) - 1,
        loads=roles[Role.LOAD],
        functions=roles[Role.FUNCTION],
        reducers=reducers,
        intermediate_bytes=intermediate_bytes(ids),
        all_reduces=traffic.count,
        all_reduce_bytes=traffic.bytes,
        traffic_known=traffic.known,
    )


def opaque_ops(ids: Ids) -> dict[str, int]:
    """How many ops of each name the table knows nothing about, commonest first."""
    suspects = ids.find(lambda name: entry(name).opaque or entry(name).refine is not None)
    return dict(Counter(op.name for op in suspects if info_of(op).opaque).most_common())


def _names(ids: Ids) -> Counter[str]:
    return Counter(name for op, name in zip(ids.ops, ids.names, strict=True) if op is not None)
