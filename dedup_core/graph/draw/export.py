"""A scene as files that stand alone: SVG for slides, DOT for other tools."""

from collections.abc import Iterable, Sequence
from functools import cache
from html import escape
from typing import TYPE_CHECKING, Any

from dedup_core.compare.changes import SIGNS, Fate, Mark
from dedup_core.graph.draw.layout import Rect
from dedup_core.graph.draw.model import Box, Frame, Node
from dedup_core.graph.draw.scene import Panel, Picture, Scene, View
from dedup_core.graph.draw.style import DARK, LIGHT, stylesheet
from dedup_core.graph.draw.svg import CHARACTER, moved, node_svg

if TYPE_CHECKING:
    import graphviz

MARGIN = 12
HEADING = 30
GUTTER = 36

MEANINGS = {
    Mark.REMOVED: "removed",
    Mark.KEPT: "kept, for its duplicates too",
    Mark.NEW: "new",
    Mark.MOVED: "moved",
    Mark.CHANGED: "changed in place",
}


def legend(marks: Iterable[Mark]) -> tuple[str, int]:
    """A row of sample nodes, 28 pixels high, and its width."""
    parts, x = [], 2
    for mark in marks:
        text = f"{SIGNS[mark]} {MEANINGS[mark]}"
        width = round(len(text) * CHARACTER) + 16
        parts.append(node_svg(Node("legend", text, fate=Fate(mark), kind="argument"), Rect(x, 2, width, 23)))
        x += width + 10
    return f'<g class="md-graph">{"".join(parts)}</g>'.replace(' data-key="legend"', ""), x


def svg_of(pictures: Sequence[Picture], marks: Sequence[Mark] = (), *, themed: bool = False) -> str:
    """Pictures side by side, over a legend. If `themed`, it follows the reader's dark mode."""
    parts, x = [], MARGIN
    for picture in pictures:
        title = f'<tspan font-weight="700">{picture.title}</tspan> '
        title += f'<tspan class="md-faint">· {picture.caption}</tspan>'
        parts.append(f'<g class="md-graph"><text class="md-heading" x="{x + 4}" y="24">{title}</text></g>')
        parts.append(moved(picture.drawing.body, x, HEADING + 4))
        x += max(picture.drawing.width, 8 * len(picture.title + picture.caption) + 24) + GUTTER
    width, height = (
        x - GUTTER + MARGIN,
        HEADING + MARGIN + max(picture.drawing.height for picture in pictures),
    )
    if marks:
        row, row_width = legend(marks)
        parts.append(moved(row, MARGIN + 2, height))
        width, height = max(width, row_width + 2 * MARGIN), height + 28 + MARGIN
    return document("".join(parts), width, height, themed)


def document(body: str, width: int, height: int, themed: bool) -> str:
    dark = f"@media (prefers-color-scheme:dark){{{stylesheet(DARK)}}}" if themed else ""
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}">'
        f"<style>{escape(stylesheet(LIGHT) + dark, quote=False)}</style>"
        f'<rect class="md-paper" width="{width}" height="{height}" rx="6"/>{body}</svg>'
    )


@cache
def _digraph_class() -> Any:
    import graphviz

    class Digraph(graphviz.Digraph):  # type: ignore[misc]
        """Shows itself in a notebook without the `dot` program."""

        panel: Panel | None = None

        def _repr_mimebundle_(self, *arguments: Any, **options: Any) -> dict[str, str]:
            if self.panel is None or self.body != digraph_of([self.panel]).body:  # The user has added to it.
                return dict(super()._repr_mimebundle_(*arguments, **options))
            return {"image/svg+xml": svg_of(Scene(View(), [self.panel]).pictures)}

    return Digraph


def digraph_of(panels: Sequence[Panel]) -> "graphviz.Digraph":
    font = {"fontname": "monospace", "fontsize": "11"}
    dot = _digraph_class()(
        graph_attr={**font, "labelloc": "t"}, node_attr={**font, "shape": "box"}, edge_attr=font
    )
    dot.panel = panels[0] if len(panels) == 1 else None
    for panel in panels:
        _open(dot, panel.side, f"{panel.title}: {panel.caption()}")
        for index, frame in enumerate(panel.graph.frames):
            _add_frame(dot, frame, panel.side, index)
        dot.body.append("}\n")
    return dot


def dot_of(scene: Scene) -> str:
    return str(digraph_of(scene.panels).source)


def _add_frame(dot: "graphviz.Digraph", frame: Frame, side: str, index: int) -> None:
    import graphviz

    _open(dot, f"{side}_frame{index}", "" if frame.head is None else _label(frame.head))
    if not frame.items:
        dot.node(f"{side}_frame{index}", shape="point", style="invis")  # Graphviz drops an empty cluster.
    stack: list[Node | Box | None] = list(frame.items[::-1])
    while stack:
        item = stack.pop()
        if item is None:
            dot.body.append("}\n")
        elif isinstance(item, Box):
            _open(dot, f"{side}_{item.head.key.replace('.', '_')}", "")
            stack += [None, *item.items[::-1], item.head]
        else:
            dot.node(f"{side}_{item.key}", graphviz.nohtml(_label(item)), **_style(item))
    ports = {node.key: node.ports for node in frame.nodes()}
    for edge in frame.edges:
        style = {"value": {}, "refers": {"style": "dotted"}}.get(edge.kind, {"style": "invis"})
        label = str(edge.port) if edge.port is not None and ports[edge.target] > 1 else None
        dot.edge(f"{side}_{edge.source}", f"{side}_{edge.target}", label, **style)
    dot.body.append("}\n")


def _open(dot: "graphviz.Digraph", name: str, label: str) -> None:
    import graphviz

    dot.body.append(f"subgraph cluster_{name} {{\n")
    dot.attr(label=graphviz.nohtml(label))


def _label(node: Node) -> str:
    """Backslashes and entities mean something to Graphviz, so the user's are escaped."""
    return "\\n".join(line.replace("\\", "\\\\").replace("&", "&amp;") for line in node.text)


def _style(node: Node) -> dict[str, str]:
    styles = ["rounded"] if node.kind in ("argument", "computation") else []
    style = {"peripheries": "2"} if node.kind == "collective" else {}
    if node.fate.mark is not Mark.PLAIN:
        style["color"], style["fillcolor"] = LIGHT.marks[node.fate.mark]
        styles += ["filled", "dashed" if node.fate.mark is Mark.REMOVED else "bold"]
    return {**style, "style": ",".join(styles)} if styles else style
