"""Which things are the same when they refer to each other, as functions and HLO computations do."""

from collections import defaultdict
from collections.abc import Container, Hashable, Iterable, Sequence

from dedup_core.analysis.equivalence import operands_key


def refine(
    keys: Sequence[Hashable], targets: Sequence[Sequence[int]], commuting: Container[int] = ()
) -> list[list[int]]:
    """Group items that have equal keys and whose targets, in order, are in the same groups.

    Item `i` has `keys[i]` and refers to the items `targets[i]`. Items start out together and are split
    only on evidence, so two functions that each call themselves stay together. Groups come sorted.
    The first two targets of a `commuting` item may be in either order.
    """
    groups = [set(items) for items in _bucket(enumerate(keys))]
    group_of = {item: number for number, group in enumerate(groups) for item in group}
    referrers = defaultdict(set)
    for item, referred in enumerate(targets):
        for target in referred:
            referrers[target].add(item)

    suspects = set(group_of)
    while suspects:
        alike = _bucket(
            (
                item,
                (group_of[item], operands_key([group_of[each] for each in targets[item]], item in commuting)),
            )
            for item in suspects
            if len(groups[group_of[item]]) > 1
        )
        parts_of = defaultdict(list)
        for part in alike:
            parts_of[group_of[part[0]]].append(set(part))
        suspects = set()
        for number, parts in parts_of.items():
            groups[number].difference_update(*parts)
            # The largest part keeps its number, so an item is renumbered at most log n times.
            groups[number], *others = sorted([groups[number], *parts], key=len, reverse=True)
            for other in filter(None, others):
                group_of.update(dict.fromkeys(other, len(groups)))
                groups.append(other)
                suspects.update(*(referrers[item] for item in other))
    return sorted(sorted(group) for group in groups)


def _bucket(items: Iterable[tuple[int, Hashable]]) -> list[list[int]]:
    buckets = defaultdict(list)
    for item, key in items:
        buckets[key].append(item)
    return list(buckets.values())
