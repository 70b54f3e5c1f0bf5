"""Explores an MLIR result as dataflow graphs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice

from dedup_core.analysis.symbols import with_role
from dedup_core.graph.build import build
from dedup_core.graph.changes import Changes, ops_of
from dedup_core.graph.choose import Chooser
from dedup_core.graph.explorer import MAX_MATCHES, MAX_PLACES, SMALL, Explorer
from dedup_core.graph.findings import Finding, findings_of
from dedup_core.graph.folding import Folding, has_scalar_body, is_leaf
from dedup_core.graph.listing import Listing, Row, diff, printed
from dedup_core.graph.reducers import Groups, draw_reducers
from dedup_core.graph.scene import Details, Panel, Scene, View
from dedup_core.graph.side import Side
from dedup_core.graph.source import Source
from dedup_core.graph.words import clip, without_folders
from dedup_core.model.trace import Trace
from dedup_core.ops.semantics import Role
from dedup_core.result import Result
from dedup_core.summary import plural

READ_IN_FULL = 16
"""A program of this many ops that is shown with no passes is there to be read, scalar bodies and all."""


class Dataflow(Explorer):
    def __init__(self, result: Result, max_nodes: int) -> None:
        super().__init__(result, max_nodes)
        self._source = Source(result)
        self._before = Side(result.version("before"), Trace(self._source.size, (), ()), self._source)
        after = Side(result.version("after"), result.trace, self._source) if result.rewrites else self._before
        self._changes = Changes(self._before, after, result.trace)
        self._states = {0: self._before, len(result.rewrites): after}
        self._listings: dict[Side, Listing] = {}

    def scene(self, view: View) -> Scene:
        changes = self._changes_at(view.step)
        suffix = "" if view.step is None else f" step {view.step + 1}"
        before = self._panel(changes, view, changes.before, f"Before{suffix}", is_before=True)
        after = self._panel(changes, view, changes.after, f"After{suffix}", is_before=False)
        if (view.ops is None or view.reducers) and view.step is None:
            self._add_reducers(before, after)
        return self._scene_of(view, before, after)

    def rows(self, scene: Scene | None) -> list[Row]:
        changes = self._changes_at(None if scene is None else scene.view.step)
        wanted: list[set[int] | None] = [None]
        if scene is not None and scene.view.ops is not None:
            wanted = [panel.graph.ids() for panel in scene.panels]
        return diff(
            self._listing(changes.before).lines(wanted[0]), self._listing(changes.after).lines(wanted[-1])
        )

    def view_of_step(self, step: int) -> View:
        if self._source.size > SMALL:
            return super().view_of_step(step)
        chooser, ops = self._chooser(step), ops_of(self.result.rewrites[step])
        view = chooser.around(ops) if self.whole is None else View(None, chooser.to_open(ops))
        leaves = ops if all(is_leaf(self._changes.after.ids.names[number]) for number in ops) else ()
        return replace(view, step=step, opened=(*view.opened, *leaves))

    def view_of_op(self, number: int) -> View:
        op = self._before.op(number)
        return (
            self._chooser().inside(self._before, op) if self._before.is_frame(op) else self._around([number])
        )

    def expand(self, view: View, number: int) -> View:
        return self._chooser(view.step).expand(view, number)

    def enter(self, view: View, number: int) -> View:
        return replace(self._chooser(view.step).enter(view, number), step=view.step)

    def search(self, query: str) -> list[tuple[int, str]]:
        query = query.strip()
        if query.startswith(("%", "@")):
            found = self._source.named(query)
        else:
            found = self._source.named(f"@{query}") + self._source.named(f"%{query}")
            found += (n for n, name in enumerate(self._before.ids.names) if n and query and query in name)
        return [(number, self._description(number)) for number in islice(dict.fromkeys(found), MAX_MATCHES)]

    def name(self, number: int) -> str:
        side = self._before if self._before.has(number) else self._changes.after
        return clip(side.label(number) if side.has(number) else side.ids.names[number], 30)

    def line(self, number: int) -> int | None:
        return (
            self._source.line(number)
            if self._source.is_users_text and 0 < number < self._source.size
            else None
        )

    def shareable_text(self) -> str:
        return without_folders(printed(self._changes.after.op(0)))

    def _whole_view(self) -> View | None:
        if max(self._before.size, self._changes.after.size) > 12 * self.max_nodes:
            return None
        if not self.result.options.passes and self._before.size <= READ_IN_FULL:
            return View(
                None, tuple(n for n in range(self._source.size) if has_scalar_body(self._before.op(n)))
            )
        declined = (number for record in self.result.missed for number in record.ops)
        return View(None, self._chooser().to_open([*self._changes.touched(), *declined]))

    def _findings(self) -> list[Finding]:
        found = findings_of(self._changes, self._source, fold_trivia=self.whole is None)
        if shared := [group for group in self._reducers if len(group) > 1]:
            total, distinct = sum(map(len, self._reducers)), len(self._reducers)
            reason = f"The exported HLO needs only {distinct} of the {plural(total, 'reducer')}."
            example = tuple(max(shared, key=len)[:2])
            found.append(
                Finding("merge", "identical reducer", reason, example, count=total - distinct, folded=True)
            )
        return found

    def _around(self, seeds: Sequence[int]) -> View:
        return self._chooser().around(seeds)

    def _symbols(self) -> list[str]:
        return [self._before.symbol(op) for op in with_role(self._before.ids, Role.FUNCTION)]

    def _description(self, number: int) -> str:
        side, op = self._before, self._before.op(number)
        name = f"{side.label(number)} = {op.name}" if len(op.results) else f"{op.name} {side.symbol(op)}"
        return f"{clip(name.strip(), 80)}, {self._source.place(number)}"

    def _chooser(self, step: int | None = None) -> Chooser:
        return Chooser(self._changes_at(step), self.max_nodes)

    def _changes_at(self, step: int | None) -> Changes:
        if step is None:
            return self._changes
        before, after = self._state(step), self._state(step + 1)
        return Changes(before, after, Trace(len(before.ids.ops), self.result.rewrites[step : step + 1], ()))

    def _state(self, steps: int) -> Side:
        """The program after its first steps. The first state, the last and the latest few are kept."""
        if steps not in self._states:
            for old in list(self._states)[2:-2]:
                self._listings.pop(self._states.pop(old), None)
            partial = self.result.rerun(steps=steps)
            self._states[steps] = Side(partial.version("after"), partial.trace, self._source)
        return self._states[steps]

    def _listing(self, side: Side) -> Listing:
        if side not in self._listings:
            self._listings[side] = Listing(side)
        return self._listings[side]

    def _panel(self, changes: Changes, view: View, side: Side, title: str, is_before: bool) -> Panel:
        chooser, fate_of = (
            Chooser(changes, self.max_nodes),
            changes.fate_before if is_before else changes.fate_after,
        )
        graph = build(Folding(side, view.opened), chooser.ops_on(side, view), fate_of, view.ops is None)
        panel = Panel("before" if is_before else "after", title, graph)
        for node in graph.nodes():
            if not node.key.isdecimal():
                panel.details[node.key] = Details([node.key], [])
                continue
            number = int(node.key)
            others = changes.trace.survivors(number) if is_before else changes.trace.origins(number)
            places, can_enter = self._places(side.origins(number)), chooser.can_enter(side, number, view)
            panel.details[node.key] = Details(list(map(str, others[:MAX_PLACES])), places, can_enter)
        return panel

    def _places(self, numbers: Sequence[int]) -> list[str]:
        places = [self._source.place(number) for number in numbers[:MAX_PLACES] if number < self._source.size]
        return places + [f"and {len(numbers) - MAX_PLACES:,} more"] * (len(numbers) > MAX_PLACES)

    @cached_property
    def _reducers(self) -> Groups:
        return self.result.reducers("after") if "merge" in self.result.options.passes else ()

    def _add_reducers(self, before: Panel, after: Panel) -> None:
        """Both sides show the reducers that are left after the steps: sharing those is `merge`'s doing."""
        olds = draw_reducers(before.graph, self._before, self._reducers, merged=False)
        news = draw_reducers(after.graph, self._changes.after, self._reducers, merged=True)
        for panel, own, others in ((before, olds, news), (after, news, olds)):
            for number, (key, group) in own.items():
                places = self._places(self._reducers[group] if panel is after else [number])
                panel.details[key] = Details(
                    [other for other, index in others.values() if index == group], places
                )
