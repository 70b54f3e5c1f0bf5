"""Explores an MLIR result as dataflow graphs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from dedup_core.compare.changes import Changes, ops_of
from dedup_core.compare.findings import Finding, findings_of
from dedup_core.compare.names import Names, symbol
from dedup_core.compare.places import place
from dedup_core.compare.search import search
from dedup_core.compare.text_diff import NamedListing, Row, line_diff
from dedup_core.graph.content.build import Builder
from dedup_core.graph.content.choose import Chooser, can_enter
from dedup_core.graph.content.explorer import MAX_MATCHES, MAX_PLACES, SMALL, Explorer
from dedup_core.graph.content.folding import has_scalar_body
from dedup_core.graph.content.reducers import draw_reducers
from dedup_core.graph.draw.scene import Details, Panel, Scene, View
from dedup_core.model.diff import Diff, Run, Side
from dedup_core.model.kinds import Role, Tiling
from dedup_core.model.snapshot import Op
from dedup_core.model.text import Text
from dedup_core.model.trace import Trace
from dedup_core.model.words import clip

READ_IN_FULL = 16
"""A program of this many ops that is shown with no passes is there to be read, scalar bodies and all."""


class _State:
    """One side of a run. `diff` leads to it from the input."""

    def __init__(self, run: Run, side: Side, diff: Diff, text: Text) -> None:
        self._run, self._side, self.names = run, side, Names(diff, text)

    @cached_property
    def listing(self) -> NamedListing:
        return NamedListing(self._run.listing(self._side), self.names)


class Dataflow(Explorer):
    def __init__(self, result: Run, max_nodes: int) -> None:
        super().__init__(result, max_nodes)
        diff = self.diff
        self._input, self._text = diff.before, Text(diff.before)
        self._form = "" if result.language == diff.before.language else "the StableHLO form"
        same = Diff(diff.before, diff.before, Trace(len(diff.before.kinds), (), ()))
        self._first = _State(result, "before", same, self._text)
        self._last = (
            _State(result, "after", diff, self._text) if diff.before is not diff.after else self._first
        )
        self._states = {0: self._first, len(diff.steps): self._last}
        self._changes = Changes(diff, self._first.names)
        made = diff.after.kinds[len(diff.before.kinds) :]
        self._about_tiling = any(kind.tiling is Tiling.LOOP for kind in made)

    @cached_property
    def findings(self) -> list[Finding]:
        return findings_of(self.diff, self._first.names, fold_trivia=self.whole is None)

    def scene(self, view: View) -> Scene:
        changes, (old, new) = self._changes_at(view.step), self._states_at(view.step)
        before, after = (
            self._panel(changes, view, old.names, "before"),
            self._panel(changes, view, new.names, "after"),
        )
        if (view.ops is None or view.reducers) and view.step is None:
            self._add_reducers(before, after)
        return self._scene_of(view, before, after)

    def rows(self, scene: Scene | None) -> list[Row]:
        old, new = self._states_at(None if scene is None else scene.view.step)
        wanted: list[set[int] | None] = [None]
        if scene is not None and scene.view.ops is not None:
            wanted = [panel.graph.ids() for panel in scene.panels]
        return line_diff(old.listing.lines(wanted[0]), new.listing.lines(wanted[-1]))

    def view_of_step(self, step: int) -> View:
        if len(self._input.kinds) > SMALL:
            return super().view_of_step(step)
        chooser, ops = self._chooser(step), ops_of(self.diff.steps[step])
        view = chooser.around(ops) if self.whole is None else View(None, chooser.to_open(ops))
        leaves = ops if all(self.diff.after[number].kind.leaf for number in ops) else ()
        return replace(view, step=step, opened=(*view.opened, *leaves))

    def view_of_op(self, number: int) -> View:
        op = self._input[number]
        return self._chooser().inside(op) if op.is_frame else self._around([number])

    def expand(self, view: View, number: int) -> View:
        return self._chooser(view.step).expand(view, number)

    def enter(self, view: View, number: int) -> View:
        return replace(self._chooser(view.step).enter(view, number), step=view.step)

    def search(self, query: str) -> list[tuple[int, str]]:
        return [(op.id, self._description(op)) for op in search(self._text, query)[:MAX_MATCHES]]

    def name(self, number: int) -> str:
        names = (self._first if number in self._input else self._last).names
        op = names.snapshot[number]
        return clip(names.label(op) if number in names.snapshot else op.name, 30)

    def line(self, number: int) -> int | None:
        return self._text.line(number) if number and number in self._input and not self._form else None

    def _whole_view(self) -> View | None:
        if max(self._input.size, self.diff.after.size) > 12 * self.max_nodes:
            return None
        if not self.result.options.passes and self._input.size <= READ_IN_FULL:
            return View(None, tuple(op.id for op in self._input if has_scalar_body(op)))
        declined = (number for record in self.diff.missed for number in record.ops)
        return View(None, self._chooser().to_open([*self._changes.touched(), *declined]))

    def _around(self, seeds: Sequence[int]) -> View:
        return self._chooser().around(seeds)

    def _symbols(self) -> list[str]:
        return list(map(symbol, self._input.find(lambda kind: kind.role is Role.FUNCTION)))

    def _description(self, op: Op) -> str:
        name = f"{self._first.names.label(op)} = {op.name}" if op.results else f"{op.name} {symbol(op)}"
        return f"{clip(name.strip(), 80)}, {self._places([op.id])[0]}"

    def _chooser(self, step: int | None = None) -> Chooser:
        return Chooser(self._changes_at(step), self.max_nodes, self._about_tiling)

    def _changes_at(self, step: int | None) -> Changes:
        if step is None:
            return self._changes
        old, new = (state.names for state in self._states_at(step))
        trace = Trace(len(old.snapshot.kinds), (self.diff.steps[step],), ())
        return Changes(Diff.of_trace(old.snapshot, new.snapshot, trace), old)

    def _states_at(self, step: int | None) -> tuple[_State, _State]:
        """The program around a step, or around all. The first state, the last and the latest few are kept."""
        if step is None:
            return self._first, self._last
        for steps in (step, step + 1):
            if steps not in self._states:
                partial = self.result.rerun(steps=steps)
                self._states[steps] = _State(partial, "after", partial.diff, self._text)
        for old in set(list(self._states)[2:-3]) - {step, step + 1}:
            del self._states[old]
        return self._states[step], self._states[step + 1]

    def _panel(self, changes: Changes, view: View, names: Names, side: Side) -> Panel:
        chooser, is_before = Chooser(changes, self.max_nodes, self._about_tiling), side == "before"
        fate_of = changes.fate_before if is_before else changes.fate_after
        builder = Builder(chooser.folding(view.opened), names, fate_of, view.ops is None)
        graph = builder.build(chooser.ops_on(names.snapshot, view))
        title = side.title() + ("" if view.step is None else f" step {view.step + 1}")
        panel = Panel(side, title, graph, form=self._form)
        for node in graph.nodes():
            if not node.key.isdecimal():
                panel.details[node.key] = Details([node.key], [])
                continue
            op = names.snapshot[int(node.key)]
            others = changes.mapping.survivors(op.id) if is_before else changes.mapping.origins(op.id)
            places = self._places(names.mapping.origins(op.id))
            panel.details[node.key] = Details(
                list(map(str, others[:MAX_PLACES])), places, can_enter(op, view)
            )
        return panel

    def _places(self, numbers: Sequence[int]) -> list[str]:
        ops = (self._input[number] for number in numbers[:MAX_PLACES] if number in self._input)
        places = [place(op, self._text.line(op.id), self._form) for op in ops]
        return places + [f"and {len(numbers) - MAX_PLACES:,} more"] * (len(numbers) > MAX_PLACES)

    def _add_reducers(self, before: Panel, after: Panel) -> None:
        """Both sides show the reducers that are left after the steps."""
        groups = self.diff.after.reducers
        olds = draw_reducers(before.graph, self._input, groups, merged=False)
        news = draw_reducers(after.graph, self.diff.after, groups, merged=True)
        for panel, own, others in ((before, olds, news), (after, news, olds)):
            for number, (key, group) in own.items():
                counterparts = [other for other, index in others.values() if index == group]
                panel.details[key] = Details(
                    counterparts, self._places(groups[group] if panel is after else [number])
                )
