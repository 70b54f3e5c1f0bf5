"""Chooses which ops to draw when a program is too large to draw whole."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice

from dedup_core.analysis.symbols import Symbols
from dedup_core.graph.changes import Changes
from dedup_core.graph.findings import is_trivial
from dedup_core.graph.folding import TILED_LOOP, Folding, has_scalar_body, is_leaf
from dedup_core.graph.scene import View
from dedup_core.graph.side import Side
from dedup_core.ir.bindings import Op
from dedup_core.ir.navigate import ancestors, blocks_in, walk
from dedup_core.ops.semantics import Role
from dedup_core.ops.table import entry

NEIGHBOURHOOD = 8
"""Context is added until there are this many ops: what fits a pane at full size."""
GLIMPSE = 12
"""How many ops of a large function or region are shown on entering it."""


class Chooser:
    def __init__(self, changes: Changes, max_nodes: int) -> None:
        self._changes = changes
        self._sides = (changes.before, changes.after)
        self._max_nodes = max_nodes

    def ops_on(self, side: Side, view: View) -> list[Op]:
        """A view's ops on one side, in about the order of the text."""
        if view.ops is None:
            return walk(side.version.module.operation)
        trace, numbers = self._changes.trace, dict.fromkeys(view.ops)
        for number in view.ops:
            if not side.has(number):
                is_old = self._changes.before.has(number)
                numbers |= dict.fromkeys(trace.survivors(number) if is_old else trace.origins(number)[:4])

        def order(number: int) -> tuple[bool, int]:
            first = number if number < trace.input_size else min(trace.origins(number), default=number)
            return entry(side.ids.names[number]).terminator, first

        folding = Folding(side, view.opened)
        hosts = dict.fromkeys(side.id(folding.host(side.op(n))) for n in numbers if side.has(n))
        return [side.op(number) for number in sorted(islice(hosts, self._max_nodes), key=order)]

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
        drawn = {side.id(op) for side in self._sides for op in self.ops_on(side, view)}
        fresh = [other for other in self._neighbours(number, view, None) if other not in drawn][:6]
        ops = [*(other for other in view.ops if other != number), number, *fresh]
        return replace(view, ops=tuple(ops[-self._max_nodes :]))

    def enter(self, view: View, number: int) -> View:
        """A view of an op's body, or of the function that it calls. Entering an open op folds it."""
        side = next(side for side in self._sides if side.has(number))
        op = side.op(number)
        if has_scalar_body(op) or op.name == TILED_LOOP:
            trace = self._changes.trace
            same = {number, *trace.survivors(number), *trace.origins(number)}
            if number in view.opened:
                return replace(view, opened=tuple(other for other in view.opened if other not in same))
            inside = [side.id(inner) for inner in walk(op)][: self._max_nodes // 2]
            ops = None if view.ops is None else tuple(dict.fromkeys([*inside, *view.ops]))
            return replace(view, ops=ops, opened=(*view.opened, *same))
        if entry(op.name).role is Role.CALL:
            op = Symbols(side.ids).callee(op) or op
        return self.inside(side, op)

    def inside(self, side: Side, op: Op) -> View:
        """All of an op's body if that fits; otherwise its first change, or else its start."""
        numbers = [side.id(inner) for inner in walk(op)]
        folding = Folding(side, ())
        if len(numbers) <= 20 * self._max_nodes:
            hosts = dict.fromkeys(side.id(folding.host(side.op(number))) for number in numbers)
            if len(hosts) <= self._max_nodes:
                return View(tuple(hosts), self.to_open(set(numbers).intersection(self._changes.touched())))
        removed = self._changes.removed_by
        first = next((number for number in numbers[1:] if number in removed), None)
        if first is not None and numbers[0] not in removed:
            return self.around([*removed[first].kept[:1], first])
        return View(tuple(numbers[:GLIMPSE]))

    def can_enter(self, side: Side, number: int, view: View) -> bool:
        op = side.op(number)
        if has_scalar_body(op) or op.name == TILED_LOOP:
            return True
        return view.ops is not None and (entry(op.name).role is Role.CALL or bool(blocks_in(op)))

    def to_open(self, numbers: Iterable[int]) -> tuple[int, ...]:
        """The ops to unfold so that the given ops of the input show, where those changed on their own."""
        before, removed_by, trace = self._changes.before, self._changes.removed_by, self._changes.trace
        folding, opened = Folding(before, ()), set()
        for op in (before.op(number) for number in numbers if before.has(number)):
            host = op if is_leaf(op.name) and not has_scalar_body(op.parent) else folding.host(op)
            if host == op or entry(op.name).terminator:
                continue
            number, holder = before.id(op), before.id(host)
            step, later = removed_by.get(number), removed_by.get(holder)
            if later is not None:  # What tells two bodies apart may have gone first.
                if step is not None and step is not later and not later.created:
                    opened |= {holder, *later.kept[:1]}
            elif step or self._changes.fate_before(number).words or len(trace.origins(number)) == 1:
                opened.add(holder)
        return tuple(sorted(opened))

    def _thinned(self, seeds: list[int]) -> list[int]:
        """Leave out the bodies of large functions, and all but a few of their callers."""
        frames = {n for side in self._sides for n in seeds if side.has(n) and side.is_frame(side.op(n))}
        if not frames:
            return self._first_hosts(seeds)
        inside: list[int] = []
        outside: list[int] = []
        for number in seeds:
            side = next((side for side in self._sides if side.has(number)), None)
            if side is not None and number not in frames:
                is_inside = any(side.id(outer) in frames for outer in ancestors(side.op(number)))
                (inside if is_inside else outside).append(number)
        return [*sorted(frames), *(inside if len(inside) <= GLIMPSE + 2 else ()), *outside[:1]]

    def _first_hosts(self, seeds: list[int]) -> list[int]:
        """Of a step with many ops, the first few that have nodes on either side."""
        chosen: dict[int, None] = {}
        for side in self._sides:
            folding = Folding(side, ())
            present = (side.op(number) for number in seeds if side.has(number))
            own = (side.id(op) for op in present if folding.host(op) == op)
            chosen |= dict.fromkeys(islice(own, self._max_nodes // 2 + 1))
        return list(chosen) or seeds[: self._max_nodes]

    def _neighbours(self, number: int, view: View, limit: int | None) -> list[int]:
        side = next((side for side in self._sides if side.has(number)), None)
        if side is None:
            return []
        folding = Folding(side, view.opened)
        op = side.op(number)
        if folding.host(op) != op:
            return []
        near = [*folding.producers(op)[:limit], *folding.consumers(op)[:limit]]
        return [side.id(other) for other in sorted(near, key=lambda other: is_trivial(other.name))]
