"""Which calls to inline and which loops to merge, so that work which two of them do can be done once."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, chain, pairwise

from dedup_core.analysis.numbering import Context, Numbering, Site
from dedup_core.analysis.unfolding import Form, Unfolding
from dedup_core.ir.llvm19 import attributes
from dedup_core.ir.navigate import blocks_in, mention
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
    """One or two calls, or two loops, or two branches."""
    pair: tuple[Site, Site]
    """The copies of its most expensive op."""
    apart: tuple[Site, Site] | None
    """The outermost ops around those, if loops or branches must be merged to bring them together."""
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
            # By the innermost contexts, so that it is worth as much once the outer calls are inlined.
            sharing = found.setdefault((earlier.context, site.context, new.refusal is None), new)
            sharing.work += work(site)
            sharing.is_expensive |= expensive
            if work(site) > sharing.most_work:
                sharing.pair, sharing.most_work = (earlier, site), work(site)

    # Adding up all work takes long, so it stops once all that is cheap is known to be too little.
    cheap = [each for each in found.values() if not each.is_expensive]
    together = sum(each.work for each in cheap if each.refusal is None) / MIN_SHARE_TOGETHER
    enough = max(together, max((each.work for each in cheap), default=0) / MIN_SHARE)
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
    common = next(n for n, pair in enumerate(zip(first, second, strict=False)) if pair[0] is not pair[1])
    if first[common].context is not second[common].context:
        return None  # They are in two regions of one branch or loop.
    outer_call = _first_call(first[:common])
    first, second = first[common:], second[common:]
    calls, regions = _first_call(first) + _first_call(second), _regions(first)
    refusal = _refusal(regions, _regions(second), is_expensive(site.op), unfolding)
    if outer_call:
        return Sharing(outer_call, (earlier, site), None, True, refusal)
    if not regions:
        return Sharing(calls, (earlier, site), None, False, None) if calls else None
    if refusal is not None and refusal.rule == "no dominance" and not calls:
        return None  # Plain `cse` has said so.
    apart = first[0], second[0]
    outer_calls = tuple(each for each in apart if each.form is Form.CALL)
    return Sharing(
        outer_calls if outer_calls and refusal is None else apart, (earlier, site), apart, False, refusal
    )


def _first_call(path: list[Site]) -> tuple[Site, ...]:
    return tuple(each for each in path if each.form is Form.CALL)[:1]


def _regions(path: list[Site]) -> list[tuple[Site, int]]:
    """The loops and branches on a path, and which of its regions the path takes in each."""
    return [(outer, inner.context.region) for outer, inner in pairwise(path) if outer.form is not Form.CALL]


def _refusal(
    first: list[tuple[Site, int]], second: list[tuple[Site, int]], expensive: bool, unfolding: Unfolding
) -> Refusal | None:
    """Why the regions around an earlier op can't be merged with those around its repeat."""
    for index, (one, region) in enumerate(first):
        other, its_region = second[index] if index < len(second) else (one, -1)
        is_loop = one.form is Form.LOOP
        is_same_choice = expensive and one.operands == other.operands
        if (one.op.name, region) != (other.op.name, its_region) or not (is_loop or is_same_choice):
            reason = (
                f"Work in {mention(one.op)} is repeated later, but no value can get from there to the repeat."
            )
            return Refusal("no dominance", reason)
        both = f"Two {'loops' if is_loop else 'branches'} do some of the same work, but"
        if one.condition != other.condition:
            return Refusal("trip counts differ", f"{both} they may not run equally often.")
        if attributes(one.op) != attributes(other.op):
            return Refusal("attributes differ", f"{both} their attributes differ.")
        if any(name.endswith("sharding") for name, _ in attributes(one.op)):
            return Refusal("attributes differ", f"{both} each says how its own results are sharded.")
        if len(blocks_in(one.op)) != len(blocks_in(other.op)):
            return Refusal("attributes differ", f"{both} one has more cases.")
        for op in (one.op, other.op):
            if not unfolding.effects.of(op).pure or touches_memrefs(op):
                return Refusal("side effect", f"{both} the effects in {mention(op)} must keep their order.")
    return None
