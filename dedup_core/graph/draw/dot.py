"""Panels as DOT, for other tools. Graphviz loads only when it is asked for."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

from dedup_core.compare.changes import Mark
from dedup_core.graph.draw.model import Box, Frame, Node, Panel
from dedup_core.graph.draw.style import LIGHT

if TYPE_CHECKING:
    import graphviz


def digraph_of(panels: Sequence[Panel]) -> "graphviz.Digraph":
    from graphviz import Digraph

    font = {"fontname": "monospace", "fontsize": "11"}
    dot = Digraph(graph_attr={**font, "labelloc": "t"}, node_attr={**font, "shape": "box"}, edge_attr=font)
    for panel in panels:
        _open(dot, panel.side, f"{panel.title}: {panel.caption()}")
        for index, frame in enumerate(panel.frames):
            _add_frame(dot, frame, panel.side, index)
        dot.body.append("}\n")
    return dot


def _add_frame(dot: "graphviz.Digraph", frame: Frame, side: str, index: int) -> None:
    _open(dot, f"{side}_frame{index}", "" if frame.head is None else _label(frame.head))
    if not frame.items:
        dot.node(f"{side}_frame{index}", shape="point", style="invis")  # Graphviz drops an empty cluster.
    for item in frame.contents():
        if item is None:
            dot.body.append("}\n")
        elif isinstance(item, Box):
            _open(dot, f"{side}_{item.head.key.replace('.', '_')}", "")
        else:
            dot.node(f"{side}_{item.key}", _label(item), **_style(item))
    ports = {node.key: node.ports for node in frame.nodes()}
    for edge in frame.edges:
        style = {"value": {}, "refers": {"style": "dotted"}}.get(edge.kind, {"style": "invis"})
        label = str(edge.port) if edge.port is not None and ports[edge.target] > 1 else None
        dot.edge(f"{side}_{edge.source}", f"{side}_{edge.target}", label, **style)
    dot.body.append("}\n")


def _open(dot: "graphviz.Digraph", name: str, label: str) -> None:
    dot.body.append(f"subgraph cluster_{name} {{\n")
    dot.attr(label=label)


def _label(node: Node) -> str:
    """Backslashes, entities and angle brackets mean something to Graphviz, but the user's are text."""
    from graphviz import nohtml

    lines = (line.replace("\\", "\\\\").replace("&", "&amp;") for line in node.text)
    return cast(str, nohtml("\\n".join(lines)))


def _style(node: Node) -> dict[str, str]:
    styles = ["rounded"] if node.kind in ("argument", "computation") else []
    style = {"peripheries": "2"} if node.kind == "collective" else {}
    if node.fate.mark is not Mark.PLAIN:
        style["color"], style["fillcolor"] = LIGHT[node.fate.mark], LIGHT[f"{node.fate.mark}-pale"]
        styles += ["filled", "dashed" if node.fate.mark is Mark.REMOVED else "bold"]
    return {**style, "style": ",".join(styles)} if styles else style
