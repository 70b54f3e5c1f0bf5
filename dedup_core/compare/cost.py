"""What a program costs, estimated from its shapes without running it.

One rule says how often an op runs. Each entry function runs once, and calls and constant trip counts
multiply. What isn't known, such as a branch, a loop with other bounds or recursion, counts as once.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from dedup_core.compare.names import in_tiled_loop
from dedup_core.model.graphs import components, postorder
from dedup_core.model.kinds import Regions, Role
from dedup_core.model.snapshot import Op, Snapshot, Value

_MOST_RUNS = 10**15
"""A chain of functions that each call the next twice would overflow a float."""


class Estimate(NamedTuple):
    value: int
    known: bool = True
    """False if it rests on a guess."""

    def times(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value * other.value, self.known and other.known)


def total(parts: Iterable[Estimate]) -> Estimate:
    counted = list(parts)
    return Estimate(sum(part.value for part in counted), all(part.known for part in counted))


class Cost:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._flops: dict[int, int] = {}

    def runs(self, op: Op) -> Estimate:
        """How often an op runs in one run of the program."""
        return _runs(op, self._function_runs)

    def flops(self, op: Op) -> int:
        """The float operations in one run of an op, with what it holds or calls. A multiply-add is two."""

        def missing(number: int) -> list[int]:
            parts = _parts(self._snapshot[number])
            return [inner.id for part in parts for inner in part if inner.id not in self._flops]

        for each in map(self._snapshot.__getitem__, postorder([op.id], missing)):
            parts = _parts(each)
            self._flops[each.id] = _own_flops(each) + sum(
                _repeats(each, index, len(parts)).value * self._flops.get(inner.id, 0)  # Recursion adds 0.
                for index, part in enumerate(parts)
                for inner in part
            )
        return self._flops[op.id]

    def traffic(self, ops: Iterable[Op]) -> tuple[Estimate, Estimate]:
        """The tensors and the bytes that one device hands to the all-reduces among some ops."""
        all_reduces = ((op, self.runs(op)) for op in ops if op.kind.role is Role.ALL_REDUCE)
        sent = [
            (runs, Estimate(value.type.bytes or 0, value.type.bytes is not None))
            for op, runs in all_reduces
            for value in op.operands[: None if op.results else 1]  # Another would be the buffer to fill.
            if runs.value
        ]
        return total(runs for runs, _ in sent), total(runs.times(size) for runs, size in sent)

    def stored(self, ops: Iterable[Op]) -> int:
        """The bytes of the results that some ops make in one run of the program."""
        return sum(self.runs(op).value * total_bytes(op.results) for op in ops if not op.kind.trivial)

    @cached_property
    def _function_runs(self) -> dict[int, Estimate]:
        """The entries are the functions that no other calls: the public ones, if there are any."""
        snapshot, sites = self._snapshot, defaultdict(list)
        for call in map(snapshot.__getitem__, snapshot.callees):
            for index, callee in enumerate(callees := call.callees):
                sites[callee.id].append((call, _repeats(call, index, len(callees))))
        functions = [op.id for op in snapshot.find(lambda kind: kind.role is Role.FUNCTION)]
        callers = {each: [_function_of(call) for call, _ in sites[each]] for each in [0, *functions]}
        groups = components(callers)
        roots = (group for group in groups if set(group).issuperset(chain(*map(callers.__getitem__, group))))
        uncalled = set(chain(*roots)) - {0}
        entries = {0, *(uncalled.difference(snapshot.private) or uncalled)}
        runs: dict[int, Estimate] = {}
        for group in groups:  # Callers first.
            calls = [site for function in group for site in sites[function]]
            outside = [_runs(call, runs).times(each) for call, each in calls if _function_of(call) in runs]
            from_entries = Estimate(len(entries.intersection(group)))
            value, known = total([from_entries, *(each for each in outside if each.value)])
            known = known and len(outside) == len(calls)
            runs |= dict.fromkeys(group, Estimate(min(value, _MOST_RUNS), known))
        return runs


def total_bytes(values: Iterable[Value]) -> int:
    """The sum of the sizes that are known."""
    return sum(value.type.bytes or 0 for value in values)


def intermediate_bytes(snapshot: Snapshot) -> int:
    """The size of the tensors that are stored and that their block doesn't return. Tiles don't count."""

    def is_returned(tensor: Value) -> bool:
        def reshaped(value: int) -> list[int]:
            return [user.results[0].id for user in Value(snapshot, value).users() if user.kind.reshapes]

        forms = (Value(snapshot, value) for value in postorder([tensor.id], reshaped))
        return any(user.kind.terminator for form in forms for user in form.users())

    ops = snapshot.find(lambda kind: kind.stores)
    results = (each for op in ops if not in_tiled_loop(op) for each in op.results)
    return total_bytes(each for each in results if each.type.is_tensor and not is_returned(each))


def _runs(op: Op, functions: dict[int, Estimate]) -> Estimate:
    runs = Estimate(1)
    while op.id not in functions:
        runs = runs.times(_repeats(op.parent, op.block.index, op.parent.regions))
        op = op.parent
    return runs.times(functions[op.id])


def _repeats(op: Op, index: int, parts: int) -> Estimate:
    """How often one of an op's blocks or callees runs each time that the op does."""
    if op.kind.regions is Regions.REDUCER and not op.is_frame:
        return Estimate(max((value.type.elements for value in op.operands), default=0))
    if (trips := op.snapshot.trips.get(op.id)) is not None:
        return Estimate(trips + (index < parts - 1))  # A condition runs once more than the body.
    return Estimate(1, not op.kind.opaque and op.kind.regions not in (Regions.REPEATED, Regions.BRANCHES))


def _function_of(op: Op) -> int:
    return next((outer.id for outer in op.ancestors() if outer.kind.role is Role.FUNCTION), 0)


def _parts(op: Op) -> list[list[Op]]:
    return [[callee] for callee in op.callees] or [block.ops for block in op.blocks]


def _own_flops(op: Op) -> int:
    if not op.kind.computes or op.regions or op.callees or not op.results:
        return 0
    if not any(value.type.is_float for value in op.operands):
        return 0
    return op.results[0].type.elements * max(2 * op.snapshot.contracted.get(op.id, 0), 1)
