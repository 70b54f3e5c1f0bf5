"""Explores an HLO module as a call graph. Ids are those of computations."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from dedup_core.compare.changes import Fate, Mark
from dedup_core.compare.findings import Finding
from dedup_core.compare.text_diff import MAX_COLUMNS, Line, Row, line_diff
from dedup_core.graph.content.explorer import MAX_MATCHES, MAX_PLACES, Explorer
from dedup_core.graph.draw.model import Edge, Frame, Graph, Node
from dedup_core.graph.draw.scene import Details, Panel, Scene, View
from dedup_core.model.diff import Run, Side
from dedup_core.model.snapshot import Op, Snapshot
from dedup_core.model.text import Text
from dedup_core.model.words import clip, plural, without_folders

SHOWN_TWINS = 2
SHOWN_LINES = 12
"""Of a large computation, in a partial diff."""


class Calls(Explorer):
    def __init__(self, result: Run, max_nodes: int) -> None:
        super().__init__(result, max_nodes)
        self._before, self._after, self._mapping = self.diff.before, self.diff.after, self.diff.mapping
        self._computations = _inside(self._before[0])
        self._neighbours: dict[int, list[int]] = defaultdict(list)
        """Callers first, since a computation's callers come after it."""
        for caller in reversed(self._computations):
            for callee in _callees(caller):
                self._neighbours[caller.id].append(callee)
                self._neighbours[callee].append(caller.id)

    def scene(self, view: View) -> Scene:
        numbers = [each.id for each in self._computations] if view.ops is None else list(view.ops)
        heirs = list(dict.fromkeys(self._heir(number) for number in numbers))
        before = Panel("before", "Before", self._graph(self._before, numbers, merged=False))
        after = Panel("after", "After", self._graph(self._after, heirs, merged=True))
        before.details = {str(n): Details([str(self._heir(n))], self._places([n])) for n in numbers}
        for number in heirs:
            origins = self._mapping.origins(number)[:MAX_PLACES]
            after.details[str(number)] = Details(list(map(str, origins)), self._places(origins))
        return self._scene_of(view, before, after)

    def rows(self, scene: Scene | None) -> list[Row]:
        if scene is None or scene.view.ops is None:
            return line_diff(self._lines("before", None), self._lines("after", None))
        olds, news = (scene.panels[index].graph.ids() for index in (0, -1))
        names = [self._before[number].symbol for number in olds]
        pattern = re.compile(rf"(?<![\w.-])(?:{'|'.join(map(re.escape, names))})(?![\w.-])")
        texts = self._texts("before")
        rows = {number: _telling_rows(texts[number], pattern) for number in olds | news}
        before, after = ({number: rows[number] for number in drawn} for drawn in (olds, news))
        return line_diff(self._lines("before", before), self._lines("after", after))

    def view_of_op(self, number: int) -> View:
        number = number or next(each.id for each in self._computations if each.id not in self._before.private)
        return self.expand(View((number,)), number)

    def expand(self, view: View, number: int) -> View:
        if view.ops is None:
            return view
        near = (
            other for old in self._mapping.origins(number) or (number,) for other in self._neighbours[old]
        )
        fresh = list(dict.fromkeys(other for other in near if other not in view.ops))[:4]
        return replace(view, ops=(*view.ops, *fresh)[-self.max_nodes :])

    def enter(self, view: View, number: int) -> View:
        return self.expand(view, number)

    def search(self, query: str) -> list[tuple[int, str]]:
        query, found = query.strip().lstrip("%@"), []
        for each in self._computations:
            if query in each.symbol or any(query in (one.symbol, one.name) for one in _inside(each)):
                found.append((each.id, f"{clip(each.symbol, 80)}, line {self.line(each.id)}"))
        return sorted(found, key=lambda match: self._before[match[0]].symbol != query)[:MAX_MATCHES]

    def name(self, number: int) -> str:
        return clip(self._before[number].symbol, 30)

    def line(self, number: int) -> int | None:
        return Text(self._before).line(number)

    def _whole_view(self) -> View | None:
        """A call graph is flat and wide, so fewer of its nodes fit."""
        return View() if len(self._computations) <= self.max_nodes // 3 else None

    @cached_property
    def findings(self) -> list[Finding]:
        groups: dict[int, Finding] = {}
        for index, step in enumerate(self.diff.steps):
            (kept,) = step.kept
            title = f"{step.rule} {self.name(kept)} {_contents(self._before[kept])}"
            finding = groups.setdefault(kept, Finding(step.pass_name, title, step.reason, (kept,)))
            finding.steps.append(index)
            finding.count += 1
            finding.example = (*finding.example, *step.removed)[: SHOWN_TWINS + 1]
        return sorted(groups.values(), key=lambda finding: -finding.count)

    def _around(self, seeds: Sequence[int]) -> View:
        callers = (caller for seed in seeds for caller in self._neighbours[seed][:1])
        return View(tuple(dict.fromkeys([*seeds, *callers]))[: self.max_nodes])

    def _symbols(self) -> list[str]:
        return [self.name(each.id) for each in reversed(self._computations)]

    def _heir(self, number: int) -> int:
        return self._mapping.survivors(number)[0]

    def _places(self, numbers: Sequence[int]) -> list[str]:
        return [f"line {self.line(number)}: {self.name(number)}" for number in numbers]

    def _graph(self, side: Snapshot, numbers: list[int], merged: bool) -> Graph:
        frame, drawn = Frame(None), set(numbers)
        for number in numbers:
            callees, lines = _callees(side[number]), (side[number].subject, _contents(side[number]))
            node = Node(str(number), self.name(number), "", lines, self._fate(number, merged), "computation")
            node.more = len(set(callees) - drawn)
            frame.items.append(node)
            frame.edges += [Edge(node.key, str(callee)) for callee in callees if callee in drawn]
        return Graph([frame], len(_inside(side[0])), len(numbers), "computation")

    def _fate(self, number: int, merged: bool) -> Fate:
        if (heir := self._heir(number)) != number:
            return Fate(Mark.REMOVED, f"same as {clip(self.name(heir), 16)}")
        if (count := len(self._mapping.origins(number))) > 1:
            return Fate(Mark.KEPT, f"kept ×{count:,}" if merged else f"kept, 1 of {count:,}")
        return Fate()

    def _texts(self, side: Side) -> dict[int, list[str]]:
        texts = defaultdict(list)
        for number, text in self.result.listing(side).lines:
            texts[number].append(text)
        return texts

    def _lines(self, side: Side, wanted: dict[int, set[int]] | None) -> list[Line]:
        lines, skipped = [], 0
        for number, texts in self._texts(side).items():
            for index, text in enumerate(texts):
                if is_shown := wanted is None or index in wanted.get(number, ()):
                    lines.append(Line(number, clip(without_folders(text), MAX_COLUMNS), skipped))
                skipped = 0 if is_shown else skipped + 1
        return lines


def _inside(op: Op) -> list[Op]:
    return op.blocks[0].ops


def _callees(computation: Op) -> list[int]:
    return list(dict.fromkeys(callee.id for each in _inside(computation) for callee in each.callees))


def _contents(computation: Op) -> str:
    instructions = _inside(computation)
    opcodes = Counter(each.name for each in instructions if not each.kind.parameter)
    if not 0 < opcodes.total() <= 3:
        return plural(len(instructions), "instruction")
    return f"{{ {clip(', '.join(opcodes), 24)} }}"


def _telling_rows(rows: list[str], mentions: re.Pattern[str]) -> set[int]:
    """Of a large computation: its first and last line, and some that call a drawn computation."""
    telling = [index for index, row in enumerate(rows) if len(rows) <= SHOWN_LINES or mentions.search(row)]
    return {0, len(rows) - 1, *telling[:SHOWN_LINES]}
