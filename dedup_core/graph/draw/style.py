"""The colours and strokes of a picture. Slide programs know no CSS variables, so none are used."""

from typing import NamedTuple

from dedup_core.compare.changes import Mark

FONT = 'Menlo,"DejaVu Sans Mono","Liberation Mono",Consolas,monospace'


class Palette(NamedTuple):
    paper: str
    ink: str
    faint: str
    line: str
    frame: str
    box: str
    node: str
    marks: dict[Mark, tuple[str, str]]
    """The colour of a mark's outline and words, and that of its fill."""


LIGHT = Palette(
    paper="#ffffff",
    ink="#1b2430",
    faint="#566170",
    line="#8793a3",
    frame="#f7f8fa",
    box="#eceff5",
    node="#ffffff",
    marks={
        Mark.REMOVED: ("#c0262d", "#fdecec"),
        Mark.KEPT: ("#1560c4", "#e6f0fe"),
        Mark.NEW: ("#17753a", "#e3f7e9"),
        Mark.MOVED: ("#7a3cc4", "#f3ebfd"),
        Mark.CHANGED: ("#8f5a00", "#fff4d9"),
    },
)
DARK = Palette(
    paper="#14171c",
    ink="#e8ecf2",
    faint="#a5b0bf",
    line="#717e90",
    frame="#1b1f26",
    box="#242a34",
    node="#2b323d",
    marks={
        Mark.REMOVED: ("#ff8e8a", "#43201f"),
        Mark.KEPT: ("#7db8ff", "#18304f"),
        Mark.NEW: ("#6bd98b", "#173622"),
        Mark.MOVED: ("#cba6ff", "#33254d"),
        Mark.CHANGED: ("#f0c05a", "#3d3013"),
    },
)
_STROKES = {
    Mark.REMOVED: "stroke-width:1.6;stroke-dasharray:5 3",
    Mark.KEPT: "stroke-width:2.6",
    Mark.NEW: "stroke-width:2.6",
    Mark.MOVED: "stroke-width:2;stroke-dasharray:9 2 2 2",
    Mark.CHANGED: "stroke-width:1.8;stroke-dasharray:2 2",
}


def stylesheet(palette: Palette, scope: str = "") -> str:
    """The rules for pictures, each below a selector such as ".dark"."""
    rules = {
        ".md-paper": f"fill:{palette.paper}",
        ".md-graph text": f"font-family:{FONT};font-size:12px;fill:{palette.ink};white-space:pre",
        ".md-graph .md-title": "font-weight:700",
        ".md-graph .md-faint": f"fill:{palette.faint}",
        ".md-graph .md-heading": "font-family:Helvetica,Arial,sans-serif;font-size:15px",
        ".md-node>rect": f"fill:{palette.node};stroke:{palette.line}",
        ".md-frame>rect": f"fill:{palette.frame};stroke:{palette.line};stroke-opacity:.55",
        ".md-box": f"fill:{palette.box};stroke:{palette.line}",
        ".md-collective>.md-band": f"fill:{palette.ink};stroke:none",
        ".md-graph .md-collective>.md-first": f"fill:{palette.paper}",
        ".md-more>rect": f"fill:{palette.paper};stroke:{palette.line}",
        ".md-edge": f"fill:none;stroke:{palette.line};stroke-width:1.3",
        ".md-edge.md-refers": "stroke-dasharray:2 3",
        ".md-tip": f"fill:{palette.line}",
    }
    for mark, (strong, pale) in palette.marks.items():
        outline = f"stroke:{strong};stroke-opacity:1;{_STROKES[mark]}"
        rules[f".md-{mark}>.md-shape"] = f"fill:{pale};{outline}"
        rules[f".md-frame.md-{mark}>.md-shape"] = f"fill:{palette.frame}"
        rules[f".md-box.md-{mark}"] = f"fill:{pale};fill-opacity:.4;{outline}"
        rules[f".md-graph .md-{mark}>.md-note"] = f"fill:{strong};font-weight:700"
    rules[".md-edge.md-removed"] = f"stroke:{palette.marks[Mark.REMOVED][0]};stroke-opacity:.75"
    rules[".md-tip.md-removed"] = f"fill:{palette.marks[Mark.REMOVED][0]}"
    return "".join(f"{scope} {selector}{{{body}}}".lstrip() for selector, body in rules.items())
