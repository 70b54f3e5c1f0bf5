"""What a program holds, counted before and after the passes."""

from dataclasses import dataclass

from dedup_core.compare.cost import Cost, intermediate_bytes
from dedup_core.model.kinds import Regions, Role
from dedup_core.model.snapshot import Snapshot


@dataclass(frozen=True)
class Counts:
    """One version of a program."""

    ops: int = 0
    """Nested ones included, the outermost module not. In HLO, the instructions."""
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


def count(snapshot: Snapshot) -> Counts:
    functions = snapshot.find(lambda kind: kind.role is Role.FUNCTION)
    tensors, sent = Cost(snapshot).traffic(snapshot.find(lambda kind: kind.role is Role.ALL_REDUCE))
    return Counts(
        ops=snapshot.size - (len(functions) if snapshot.language == "hlo" else 0),
        loads=len(snapshot.find(lambda kind: kind.role is Role.LOAD)),
        functions=sum(function.kind.regions is not Regions.REDUCER for function in functions),
        reducers=len(snapshot.reducers),
        intermediate_bytes=intermediate_bytes(snapshot),
        all_reduces=tensors.value,
        all_reduce_bytes=sent.value,
        traffic_known=sent.known,
    )
