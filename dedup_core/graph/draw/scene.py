"""One view of a result, drawn: what the widget, the page and the exported files are all made from."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from dedup_core.compare.changes import Mark
from dedup_core.graph.draw.model import Graph
from dedup_core.graph.draw.svg import Drawing, draw
from dedup_core.model.diff import Side
from dedup_core.model.errors import DedupError
from dedup_core.model.words import plural

HARD_LIMIT = 600
"""The most ops in one graph, whatever the user asks for."""


@dataclass(frozen=True)
class View:
    """What is looked at. Ids mean the same on both sides, and each op brings its counterparts."""

    ops: tuple[int, ...] | None = None
    """None is the whole program."""
    opened: tuple[int, ...] = ()
    """Ops whose scalar bodies or slices are drawn."""
    step: int | None = None
    """The index of a rewrite: the sides are then the program just before it and just after it."""
    reducers: bool = False
    """Draw reducers as nodes of their own, as a whole picture does."""


class Details(NamedTuple):
    """What is known about a node beyond its label."""

    counterparts: list[str]
    """The keys of its nodes on the other side."""
    places: list[str]
    """Every place in the source that it stands for."""
    can_enter: bool = False


@dataclass
class Panel:
    side: Side
    title: str
    graph: Graph
    details: dict[str, Details] = field(default_factory=dict)
    form: str = ""
    """What is drawn, if that isn't the user's own text."""

    def caption(self, omitted_edges: int = 0) -> str:
        """How large the program is, and how much of it is hidden."""
        graph = self.graph
        parts = [plural(graph.total, graph.unit) + (f" of {self.form}" if self.form else "")]
        if graph.shown < graph.total:
            parts.append(f"{graph.total - graph.shown:,} hidden")
        if omitted_edges:
            parts.append(f"{plural(omitted_edges, 'long edge')} hidden")
        return ", ".join(parts)


class Picture(NamedTuple):
    """A panel, laid out."""

    title: str
    caption: str
    drawing: Drawing


@dataclass
class Scene:
    view: View
    panels: list[Panel]
    """Before and after, or the program alone if nothing changed."""

    @cached_property
    def pictures(self) -> list[Picture]:
        if any(panel.graph.weight > 2 * HARD_LIMIT for panel in self.panels):
            raise DedupError("That picture has too many nodes to lay out. Search for a part of it instead.")
        pairs = zip(self.panels, draw([panel.graph for panel in self.panels]), strict=True)
        return [
            Picture(panel.title, panel.caption(drawing.omitted_edges), drawing) for panel, drawing in pairs
        ]

    @property
    def marks(self) -> list[Mark]:
        """The marks that the legend has to explain."""
        used = {node.fate.mark for panel in self.panels for node in panel.graph.nodes()}
        return [mark for mark in Mark if mark in used and mark is not Mark.PLAIN]
