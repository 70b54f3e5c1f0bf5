"""A run in a few plain sentences."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from dedup_core.compare.counts import Counts, Stats
from dedup_core.model.trace import Rewrite
from dedup_core.model.words import plural, size

_NAMED_OPAQUE_OPS = 3


def changes(stats: Stats) -> Iterator[tuple[str, str, str]]:
    """The op count and each other count that changed, as (what, before, after)."""
    before, after = stats.before, stats.after
    yield "ops", f"{before.ops:,}", f"{after.ops:,}"
    for field in ("loads", "functions", "reducers"):
        if getattr(before, field) != getattr(after, field):
            yield field, f"{getattr(before, field):,}", f"{getattr(after, field):,}"
    if before.intermediate_bytes != after.intermediate_bytes:
        yield "intermediate tensors", size(before.intermediate_bytes), size(after.intermediate_bytes)
    if before.all_reduces:
        old, new = (
            f"{'' if side.traffic_known else 'about '}{side.all_reduces:,} ({size(side.all_reduce_bytes)})"
            for side in (before, after)
        )
        yield "all-reduces", old, new


def opaque_sentence(opaque: Mapping[str, int]) -> str:
    """Keeps "nothing found" from misleading."""
    names = list(opaque)
    listed = ", ".join(names[:_NAMED_OPAQUE_OPS]) + (", …" if len(names) > _NAMED_OPAQUE_OPS else "")
    return f"{plural(sum(opaque.values()), 'op')} treated as opaque and left alone ({listed})."


def describe(counts: Counts, notes: Sequence[str]) -> str:
    """A program that no pass was run on."""
    return "\n".join([f"{plural(counts.ops, 'op')}.", *notes])


def summarise(
    stats: Stats, rewrites: Sequence[Rewrite], declined: int, opaque: Mapping[str, int], notes: Sequence[str]
) -> str:
    if rewrites:
        by_pass = Counter(rewrite.pass_name for rewrite in rewrites)
        shares = ", ".join(f"{name} {number:,}" for name, number in by_pass.items())
        whose = f"({shares})" if len(by_pass) > 1 else f"by {rewrites[0].pass_name}"
        done = f"{plural(len(rewrites), 'rewrite')} {whose}"
    else:
        done = "No rewrites"
    lines = [
        f"{done}; {declined:,} declined." if declined else f"{done}.",
        "; ".join(f"{what} {old} → {new}" for what, old, new in changes(stats)).replace("ops", "Ops", 1)
        + ".",
    ]
    return "\n".join([*lines, *([opaque_sentence(opaque)] if opaque else []), *notes])
