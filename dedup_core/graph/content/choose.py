"""Chooses which ops to draw when a program is too large to draw whole."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import islice

from dedup_core.compare.changes import Changes
from dedup_core.graph.content.folding import Folding, has_scalar_body, is_foldable
from dedup_core.graph.draw.scene import View
from dedup_core.model.kinds import Role
from dedup_core.model.snapshot import Op, Snapshot

NEIGHBOURHOOD = 8
"""Context is added until there are this many ops: what fits a pane at full size."""
GLIMPSE = 12
"""How many ops of a large function or region are shown on entering it."""


class Chooser:
    def __init__(self, changes: Changes, max_nodes: int, about_tiling: bool) -> None:
        self._changes, self._sides = changes, (changes.before, changes.after)
        self._max_nodes, self._about_tiling = max_nodes, about_tiling

    def folding(self, opened: Collection[int] = ()) -> Folding:
        return Folding(opened, self._about_tiling)

    def ops_on(self, side: Snapshot, view: View) -> list[Op]:
        """A view's ops on one side, in about the order of the text."""
        if view.ops is None:
            return list(side)
        mapping, numbers = self._changes.mapping, dict.fromkeys(view.ops)
        for number in view.ops:
            if number not in side:
                is_old = number in self._changes.before
                numbers |= dict.fromkeys(mapping.survivors(number) if is_old else mapping.origins(number)[:4])

        def order(number: int) -> tuple[bool, int]:
            is_new = number >= len(self._changes.before.kinds)
            first = min(mapping.origins(number), default=number) if is_new else number
            return side[number].kind.terminator, first

        folding = self.folding(view.opened)
        hosts = dict.fromkeys(folding.host(side[n]).id for n in numbers if n in side)
        return [side[number] for number in sorted(islice(hosts, self._max_nodes), key=order)]

    def around(self, seeds: Iterable[int]) -> View:
        """The seeds, and as many of their producers and users as fit."""
        seeds = self._thinned(list(seeds))
        view = View(tuple(seeds), self.to_open(seeds))
        chosen = dict.fromkeys(seeds)
        for wanted in (NEIGHBOURHOOD, NEIGHBOURHOOD - 2):  # The second ring is less worth its room.
            room = wanted - max(len(self.ops_on(side, view)) for side in self._sides)
            near = [self._neighbours(number, view, 2) for number in chosen]
            by_turns = (each[turn] for turn in range(4) for each in near if turn < len(each))
            fresh = dict.fromkeys(number for number in by_turns if number not in chosen)
            chosen |= dict.fromkeys(islice(fresh, max(room, 0)))
            view = replace(view, ops=tuple(chosen))
        return view

    def expand(self, view: View, number: int) -> View:
        """A view with more of an op's neighbours. If it is full, its oldest ops make room."""
        if view.ops is None:
            return view
        drawn = {op.id for side in self._sides for op in self.ops_on(side, view)}
        fresh = [other for other in self._neighbours(number, view, None) if other not in drawn][:6]
        ops = [*(other for other in view.ops if other != number), number, *fresh]
        return replace(view, ops=tuple(ops[-self._max_nodes :]))

    def enter(self, view: View, number: int) -> View:
        """A view of an op's body, or of the function that it calls. Entering an open op folds it."""
        op = next(side[number] for side in self._sides if number in side)
        if is_foldable(op):
            mapping = self._changes.mapping
            same = {number, *mapping.survivors(number), *mapping.origins(number)}
            if number in view.opened:
                return replace(view, opened=tuple(other for other in view.opened if other not in same))
            inside = [inner.id for inner in op.walk()][: self._max_nodes // 2]
            ops = None if view.ops is None else tuple(dict.fromkeys([*inside, *view.ops]))
            return replace(view, ops=ops, opened=(*view.opened, *same))
        return self.inside(op.callees[0] if op.callees else op)

    def inside(self, op: Op) -> View:
        """All of an op's body if that fits; otherwise its first change, or else its start."""
        ops, folding = op.walk(), self.folding()
        numbers = [inner.id for inner in ops]
        if len(numbers) <= 20 * self._max_nodes:
            hosts = dict.fromkeys(folding.host(inner).id for inner in ops)
            if len(hosts) <= self._max_nodes:
                return View(tuple(hosts), self.to_open(set(numbers).intersection(self._changes.touched())))
        removed = self._changes.removed_by
        first = next((number for number in numbers[1:] if number in removed), None)
        if first is not None and numbers[0] not in removed:
            return self.around([*removed[first].kept[:1], first])
        return View(tuple(numbers[:GLIMPSE]))

    def to_open(self, numbers: Iterable[int]) -> tuple[int, ...]:
        """The ops to unfold so that the given ops of the input show, where those changed on their own."""
        before, removed_by, mapping = self._changes.before, self._changes.removed_by, self._changes.mapping
        folding, opened = self.folding(), set()
        for op in (before[number] for number in numbers if number in before):
            host = op if op.kind.leaf and not has_scalar_body(op.parent) else folding.host(op)
            if host == op or op.kind.terminator:
                continue
            number, holder = op.id, host.id
            step, later = removed_by.get(number), removed_by.get(holder)
            if later is not None:  # What tells two bodies apart may have gone first.
                if step is not None and step is not later and not later.created:
                    opened |= {holder, *later.kept[:1]}
            elif step or self._changes.fate_before(number).words or len(mapping.origins(number)) == 1:
                opened.add(holder)
        return tuple(sorted(opened))

    def _thinned(self, seeds: list[int]) -> list[int]:
        """Leave out the bodies of large functions, and all but a few of their callers."""
        ops = [op for op in map(self._op, seeds) if op]
        frames = {op.id for op in ops if op.is_frame}
        if not frames:
            return self._first_hosts(self._without_large_bodies(seeds))
        others = [op for op in ops if not op.is_frame]
        inside = dict.fromkeys(op.id for op in others if any(outer.id in frames for outer in op.ancestors()))
        outside = [op.id for op in others if op.id not in inside]
        return [*sorted(frames), *(inside if len(inside) <= GLIMPSE + 2 else ()), *outside[:1]]

    def _without_large_bodies(self, seeds: list[int]) -> list[int]:
        """A loop that goes whole is one node, so that the loop which does its work fits beside it."""
        changes = self._changes
        whole = (n for n in seeds if n in changes.before and changes.goes_with_parent(n))
        inside = {number for number in whole if not changes.removed_by[number].created}
        if len(inside) <= GLIMPSE:
            return seeds
        inside.update(*map(changes.mapping.survivors, list(inside)))
        return [number for number in seeds if number not in inside]

    def _first_hosts(self, seeds: list[int]) -> list[int]:
        """Of a step with many ops, the first few that have nodes on either side."""
        chosen: dict[int, None] = {}
        for side in self._sides:
            folding = self.folding()
            present = (side[number] for number in seeds if number in side)
            own = (op.id for op in present if folding.host(op) == op)
            chosen |= dict.fromkeys(islice(own, self._max_nodes // 2 + 1))
        return list(chosen) or seeds[: self._max_nodes]

    def _neighbours(self, number: int, view: View, limit: int | None) -> list[int]:
        op, folding = self._op(number), self.folding(view.opened)
        if op is None or folding.host(op) != op:
            return []
        near = [*folding.producers(op)[:limit], *folding.consumers(op)[:limit]]
        return [other.id for other in sorted(near, key=lambda other: other.kind.trivial)]

    def _op(self, number: int) -> Op | None:
        return next((side[number] for side in self._sides if number in side), None)


def can_enter(op: Op, view: View) -> bool:
    return is_foldable(op) or (view.ops is not None and (op.kind.role is Role.CALL or bool(op.blocks)))
