"""What a program holds, counted before and after the passes, and a run in a few sentences."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from dedup_core.compare.cost import Cost, intermediate_bytes
from dedup_core.model.kinds import Regions, Role
from dedup_core.model.snapshot import Snapshot
from dedup_core.model.trace import Rewrite
from dedup_core.model.words import plural, size

_NAMED_OPAQUE_OPS = 3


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


def summarise(
    stats: Stats, rewrites: Sequence[Rewrite], declined: int, opaque: Mapping[str, int], notes: Sequence[str]
) -> str:
    done = "No rewrites"
    if by_pass := Counter(rewrite.pass_name for rewrite in rewrites):
        shares = ", ".join(f"{name} {number:,}" for name, number in by_pass.items())
        whose = f"({shares})" if len(by_pass) > 1 else f"by {rewrites[0].pass_name}"
        done = f"{plural(len(rewrites), 'rewrite')} {whose}"
    lines = [f"{done}; {declined:,} declined." if declined else f"{done}.", "; ".join(_changes(stats)) + "."]
    if opaque:  # Otherwise "No rewrites" would mislead.
        names = ", ".join([*opaque][:_NAMED_OPAQUE_OPS] + ["…"] * (len(opaque) > _NAMED_OPAQUE_OPS))
        lines.append(f"{plural(sum(opaque.values()), 'op')} treated as opaque and left alone ({names}).")
    return "\n".join([*lines, *notes])


def _changes(stats: Stats) -> Iterator[str]:
    """The op count, the traffic if there is any, and each other count that changed."""
    before, after = stats.before, stats.after
    yield f"Ops {before.ops:,} → {after.ops:,}"
    for field in ("loads", "functions", "reducers"):
        if getattr(before, field) != getattr(after, field):
            yield f"{field} {getattr(before, field):,} → {getattr(after, field):,}"
    if before.intermediate_bytes != after.intermediate_bytes:
        yield f"intermediate tensors {size(before.intermediate_bytes)} → {size(after.intermediate_bytes)}"
    if before.all_reduces:
        yield "all-reduces " + " → ".join(
            f"{'' if side.traffic_known else 'about '}{side.all_reduces:,} ({size(side.all_reduce_bytes)})"
            for side in (before, after)
        )
