"""How much a program all-reduces when it runs."""

from collections import defaultdict
from typing import NamedTuple

from dedup_core.analysis.symbols import Symbols, is_call, is_private, with_role
from dedup_core.ir.bindings import Op
from dedup_core.ir.ids import Ids
from dedup_core.ir.navigate import ancestors, block_of, blocks_in
from dedup_core.ir.types import byte_size
from dedup_core.ops.loops import trip_count
from dedup_core.ops.semantics import Regions, Role
from dedup_core.ops.table import entry


class Traffic(NamedTuple):
    """What one device hands to all-reduces in one run of each entry function."""

    count: int  # type: ignore[assignment]
    """The tensors reduced. An all-reduce of several counts once for each."""
    bytes: int
    known: bool
    """False if it rests on a guess: one trip for a loop, every branch taken, no bytes for a dynamic size."""


NO_TRAFFIC = Traffic(0, 0, True)


def all_reduce_traffic(ids: Ids) -> Traffic:
    all_reduces = with_role(ids, Role.ALL_REDUCE)
    if not all_reduces:
        return NO_TRAFFIC
    symbols = Symbols(ids)
    trips: dict[Op, int | None] = {}
    of_function: dict[int, Traffic] = defaultdict(lambda: NO_TRAFFIC)

    def charge(op: Op, traffic: Traffic) -> None:
        """Add what one run of an op sends to the function around it, or to the module."""
        owner, inner = 0, op
        for outer in ancestors(op):
            if entry(outer.name).role is Role.FUNCTION:
                owner = ids.number[outer]
                break
            if inner not in trips:
                trips[inner] = _runs(inner, outer)
            traffic, inner = _times(traffic, trips[inner]), outer
        of_function[owner] = _total([of_function[owner], traffic])

    for op in all_reduces:
        inputs = list(op.operands)[: max(1, len(op.results))]
        sizes = [byte_size(value.type) for value in inputs]
        charge(op, Traffic(len(sizes), sum(size or 0 for size in sizes), None not in sizes))

    callers = defaultdict(list)
    for call in ids.find(is_call):
        if (callee := symbols.callee(call)) is not None:
            callers[ids.number[callee]].append(call)
    for group in symbols.callees_first:
        own = [of_function[function] for function in group]
        for function, traffic in zip(group, own, strict=True):
            if symbols.is_recursive(group):
                traffic = _times(_total(own), None)
            for call in callers[function] if traffic.count else ():
                charge(call, traffic)
    return _total([of_function[function] for function in _entries(symbols)])


def _entries(symbols: Symbols) -> list[int]:
    """The module itself, and the functions that nobody calls: the public ones, if there are any."""
    uncalled = set(symbols.calls) - symbols.called() - {0}
    return [0, *([f for f in uncalled if not is_private(symbols.ids.ops[f])] or uncalled)]


def _runs(op: Op, parent: Op) -> int | None:
    """How often an op runs each time that the op around it does."""
    info = entry(parent.name)
    if info.regions is Regions.REPEATED:
        trips = trip_count(parent)
        # The condition of a `while` runs once more than its body.
        return trips if trips is None or block_of(op) == blocks_in(parent)[-1] else trips + 1
    return None if info.opaque or info.regions is Regions.BRANCHES else 1


def _times(traffic: Traffic, runs: int | None) -> Traffic:
    if runs is None:
        return traffic._replace(known=not traffic.count)
    return Traffic(traffic.count * runs, traffic.bytes * runs, traffic.known)


def _total(parts: list[Traffic]) -> Traffic:
    count, size = sum(part.count for part in parts), sum(part.bytes for part in parts)
    return Traffic(count, size, all(part.known for part in parts))
