"""The questions that a viewer asks about one result. `dataflow` and `calls` each answer them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from dedup_core.compare.changes import ops_of
from dedup_core.compare.findings import Finding
from dedup_core.compare.text_diff import Row
from dedup_core.graph.draw.scene import HARD_LIMIT, Panel, Scene, View
from dedup_core.model.diff import Run
from dedup_core.model.errors import OptionError
from dedup_core.model.trace import Missed
from dedup_core.model.words import without_folders

MAX_NODES = 40
"""The default. A picture with more is too small to read without zooming."""
MAX_PLACES = 600
MAX_MATCHES = 30
SMALL = 5000
"""Up to this many ops, a step is rebuilt by running the passes again, and the IR is printed at once."""


class Explorer(ABC):
    def __init__(self, result: Run, max_nodes: int) -> None:
        if max_nodes < 1:
            raise OptionError(f"max_nodes: {max_nodes} is too few. Give 1 or more.")
        self.result = result
        self.diff = result.diff
        self.max_nodes = min(max_nodes, HARD_LIMIT)

    @cached_property
    def whole(self) -> Scene | None:
        """The picture of the whole program, if it fits."""
        view = self._whole_view()
        scene = None if view is None else self.scene(view)
        return (
            scene if scene and all(panel.graph.weight <= self.max_nodes for panel in scene.panels) else None
        )

    def opening(self, focus: str | None = None) -> Scene:
        """What is shown first: the focus, the whole program, or its most valuable change."""
        if focus:
            found = self.search(focus)
            if not found:
                choices = ", ".join(self._symbols()[:8]) or "there is none"
                raise OptionError(
                    f"focus: nothing is called {focus}. Give a %value, an op or a function: {choices}."
                )
            return self.scene(self.view_of_op(found[0][0]))
        if self.whole is not None:
            return self.whole
        subjects = self.findings or self.diff.missed
        return self.scene(self.view_of(subjects[0]) if subjects else self.view_of_op(0))

    def view_of(self, subject: Finding | Missed) -> View:
        if isinstance(subject, Missed):
            return self._around([*subject.ops, *([] if subject.blocker is None else [subject.blocker])])
        return replace(self._around(subject.example), reducers=not subject.steps)

    def view_of_step(self, step: int) -> View:
        return self._around(ops_of(self.diff.steps[step])) if self.whole is None else self.whole.view

    def steps_in(self, scene: Scene) -> list[int]:
        """The steps that can be seen in a scene."""
        steps = self.diff.steps
        if scene.view.ops is None:
            return list(range(len(steps)))
        drawn = {number for panel in scene.panels for number in panel.graph.ids()}
        return [i for i, step in enumerate(steps) if not drawn.isdisjoint(step.removed[:1] or ops_of(step))]

    def shareable_text(self) -> str:
        """The program after the passes, without weights, locations or folders."""
        return without_folders(self.result.listing("after").text)

    def _scene_of(self, view: View, before: Panel, after: Panel) -> Scene:
        """Two sides that are the same are drawn once."""
        scene = Scene(view, [before, after])
        if self.diff.steps or scene.marks:
            return scene
        return Scene(view, [replace(before, title="Unchanged" if self.result.options.passes else "Program")])

    @cached_property
    @abstractmethod
    def findings(self) -> list[Finding]:
        """In the order of the steps if the whole program is drawn, and otherwise the most valuable first."""

    @abstractmethod
    def scene(self, view: View) -> Scene: ...

    @abstractmethod
    def rows(self, scene: Scene | None) -> list[Row]:
        """The diff of a scene's ops, or of all ops."""

    @abstractmethod
    def view_of_op(self, number: int) -> View:
        """The inside of a function or of the module, or the neighbourhood of any other op."""

    @abstractmethod
    def expand(self, view: View, number: int) -> View:
        """A view with more of an op's neighbours."""

    @abstractmethod
    def enter(self, view: View, number: int) -> View:
        """A view of what is inside an op."""

    @abstractmethod
    def search(self, query: str) -> list[tuple[int, str]]:
        """The id and a description of each op of the input with a `%name`, an `@symbol` or an op's name."""

    @abstractmethod
    def name(self, number: int) -> str:
        """What to call an op in a few characters."""

    @abstractmethod
    def line(self, number: int) -> int | None:
        """An op's line in the user's text."""

    @abstractmethod
    def _whole_view(self) -> View | None:
        """None if the program is plainly too large."""

    @abstractmethod
    def _around(self, seeds: Sequence[int]) -> View: ...

    @abstractmethod
    def _symbols(self) -> list[str]: ...
