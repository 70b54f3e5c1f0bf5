"""Which calls to inline and which loops to merge, so that work which two of them do can be done once."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, chain

from dedup_core.analysis.numbering import Context, Numbering, Site
from dedup_core.analysis.unfolding import Form, Unfolding
from dedup_core.ir.llvm19 import attributes
from dedup_core.ir.navigate import mention
from dedup_core.ir.refusal import Refusal
from dedup_core.ops.loops import trip_count
from dedup_core.ops.rows import touches_memrefs
from dedup_core.ops.work import has_expensive_name, is_expensive, work_of

MIN_SHARE, MIN_SHARE_TOGETHER = 0.02, 0.1
"""Of all work: what cheap ops must add up to, behind one obstacle or behind all, to be worth saving."""


@dataclass
class Sharing:
    """Work that is done twice, and what stands between its two copies."""

    obstacles: tuple[Site, ...]
    """One or two calls, or two loops."""
    pair: tuple[Site, Site]
    """The copies of its most expensive op."""
    apart: tuple[Site, Site] | None
    """The outermost ops around those, if they differ and hold loops that must be merged."""
    is_in_one_call: bool
    refusal: Refusal | None
    work: int = 0
    most_work: int = -1
    is_expensive: bool = False


def shared_work(numbering: Numbering, unfolding: Unfolding) -> list[Sharing]:
    """The repeated work that is worth saving, by what stands in the way."""
    ids, found = unfolding.ids, dict[object, Sharing]()
    work_once = cache(lambda number: work_of(ids[number]))
    trips = cache(lambda number: trip_count(ids[number]) or 1)

    def work(site: Site) -> int:
        total = work_once(site.instruction.id)
        for outer in site.path() if site.context.loops else ():
            total *= trips(outer.instruction.id) if outer.form is Form.LOOP else 1
        return total

    for earlier, site in _repeats(numbering):
        expensive = is_expensive(site.op)
        if not expensive and (site.results[0] in numbering.terms.constant or not work(site)):
            continue
        if (new := _sharing(earlier, site, unfolding)) is not None:
            sharing = found.setdefault((new.obstacles, new.refusal is None), new)
            sharing.work += work(site)
            sharing.is_expensive |= expensive
            if work(site) > sharing.most_work:
                sharing.pair, sharing.most_work = (earlier, site), work(site)

    # Adding up all work takes long, so it stops once all that is cheap is known to be too little.
    cheap = [each.work for each in found.values() if not each.is_expensive]
    together = sum(cheap) / MIN_SHARE_TOGETHER
    enough = max(together, max(cheap, default=0) / MIN_SHARE)
    others = (site for site in numbering.sites if site.form is Form.PLAIN and site.context.depth)
    outermost = sorted(numbering.ops, key=lambda n: not has_expensive_name(ids.names[n])) if enough else []
    total = 0
    for total in accumulate(chain(map(work_once, outermost), map(work, others))):
        if total > enough:
            break
    return [
        each for each in found.values() if each.is_expensive or max(each.work / MIN_SHARE, together) >= total
    ]


def _repeats(numbering: Numbering) -> list[tuple[Site, Site]]:
    """Each op that an earlier one equals, after one that dominates it or else after the latest."""
    in_scope: dict[int, dict[Context, Site]] = defaultdict(dict)
    pairs = []
    for site in (site for site in numbering.sites if site.form is Form.PLAIN and site.results):
        if earlier := in_scope[site.results[0]]:
            dominating = (earlier[scope] for scope in site.context.scopes() if scope in earlier)
            pairs.append((next(dominating, None) or next(reversed(earlier.values())), site))
        earlier.setdefault(site.context.scope, site)
    return pairs


def _sharing(earlier: Site, site: Site, unfolding: Unfolding) -> Sharing | None:
    first, second = earlier.path(), site.path()
    common = next(
        n
        for n, (a, b) in enumerate(zip(first, second, strict=False))
        if a.context is not b.context or a is not b
    )
    if first[common].context is not second[common].context:
        return None  # They are in two regions of one branch or loop.
    outer_calls = [each for each in first[:common] if each.form is Form.CALL]
    first, second = first[common:], second[common:]
    around = [[each for each in path[:-1] if each.form is not Form.CALL] for path in (first, second)]
    calls = tuple(chain(*([each for each in path if each.form is Form.CALL][:1] for path in (first, second))))
    refusal = _refusal(earlier, site, around[0], around[1], unfolding)
    if outer_calls:
        return Sharing((outer_calls[0],), (earlier, site), None, True, refusal)
    if not around[0]:
        return Sharing(calls, (earlier, site), None, False, refusal) if calls else None
    apart = first[0], second[0]
    if refusal is not None and not calls and refusal.rule == "no dominance":
        return None  # Plain `cse` has said so.
    obstacles = (
        apart if refusal is not None else tuple(each for each in apart if each.form is Form.CALL) or apart
    )
    return Sharing(obstacles, (earlier, site), apart, False, refusal)


def _refusal(
    earlier: Site, site: Site, first: list[Site], second: list[Site], unfolding: Unfolding
) -> Refusal | None:
    """Why the earlier op wouldn't dominate the other even if the loops around them were merged."""
    regions = [
        {inner.context.owner: inner.context.region for inner in each.path()} for each in (earlier, site)
    ]
    for index, loop in enumerate(first):
        other = second[index] if index < len(second) else None
        if (
            other is None
            or not (loop.form is other.form is Form.LOOP)
            or regions[0][loop] != regions[1][other]
        ):
            reason = (
                f"The earlier {site.op.name} is in {mention(loop.op)}, which may not run it on every path."
            )
            return Refusal("no dominance", reason)
        both = f"Two loops do the work of {mention(site.op)}, but"
        if loop.condition != other.condition:
            return Refusal("trip counts differ", f"{both} they may not run equally often.")
        if loop.op.name != other.op.name or attributes(loop.op) != attributes(other.op):
            return Refusal("attributes differ", f"{both} their attributes differ.")
        if any(name.endswith("sharding") for name, _ in attributes(loop.op)):
            return Refusal("attributes differ", f"{both} each says how its own results are sharded.")
        for op in (loop.op, other.op):
            if not unfolding.effects.of(op).pure or touches_memrefs(op):
                return Refusal("side effect", f"{both} the effects in {mention(op)} must keep their order.")
    return None
