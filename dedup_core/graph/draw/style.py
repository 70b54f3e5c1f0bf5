"""The colours and strokes of a picture. Slide programs know no CSS variables, so none are used."""

from dedup_core.compare.changes import Mark

FONT = 'Menlo,"DejaVu Sans Mono","Liberation Mono",Consolas,monospace'
_COLOURS = {  # Light, dark.
    "paper": ("#ffffff", "#14171c"),
    "ink": ("#1b2430", "#e8ecf2"),
    "faint": ("#566170", "#a5b0bf"),
    "line": ("#8793a3", "#717e90"),
    "frame": ("#f7f8fa", "#1b1f26"),
    "box": ("#eceff5", "#242a34"),
    "node": ("#ffffff", "#2b323d"),
    "removed": ("#c0262d", "#ff8e8a"),
    "removed-pale": ("#fdecec", "#43201f"),
    "kept": ("#1560c4", "#7db8ff"),
    "kept-pale": ("#e6f0fe", "#18304f"),
    "new": ("#17753a", "#6bd98b"),
    "new-pale": ("#e3f7e9", "#173622"),
    "moved": ("#7a3cc4", "#cba6ff"),
    "moved-pale": ("#f3ebfd", "#33254d"),
    "changed": ("#8f5a00", "#f0c05a"),
    "changed-pale": ("#fff4d9", "#3d3013"),
}
LIGHT = {name: light for name, (light, _) in _COLOURS.items()}
DARK = {name: dark for name, (_, dark) in _COLOURS.items()}
_STROKES = {
    Mark.REMOVED: "stroke-width:1.6;stroke-dasharray:5 3",
    Mark.KEPT: "stroke-width:2.6",
    Mark.NEW: "stroke-width:2.6",
    Mark.MOVED: "stroke-width:2;stroke-dasharray:9 2 2 2",
    Mark.CHANGED: "stroke-width:1.8;stroke-dasharray:2 2",
}


def stylesheet(palette: dict[str, str], scope: str = "") -> str:
    """The rules for pictures, each below a selector such as ".dark"."""
    rules = {
        ".md-paper": f"fill:{palette['paper']}",
        ".md-graph text": f"font-family:{FONT};font-size:12px;fill:{palette['ink']};white-space:pre",
        ".md-graph .md-title": "font-weight:700",
        ".md-graph .md-faint": f"fill:{palette['faint']}",
        ".md-graph .md-heading": "font-family:Helvetica,Arial,sans-serif;font-size:15px",
        ".md-node>rect": f"fill:{palette['node']};stroke:{palette['line']}",
        ".md-frame>rect": f"fill:{palette['frame']};stroke:{palette['line']};stroke-opacity:.55",
        ".md-box": f"fill:{palette['box']};stroke:{palette['line']}",
        ".md-collective>.md-band": f"fill:{palette['ink']};stroke:none",
        ".md-graph .md-collective>.md-first": f"fill:{palette['paper']}",
        ".md-more>rect": f"fill:{palette['paper']};stroke:{palette['line']}",
        ".md-edge": f"fill:none;stroke:{palette['line']};stroke-width:1.3",
        ".md-edge.md-refers": "stroke-dasharray:2 3",
        ".md-tip": f"fill:{palette['line']}",
    }
    for mark, stroke in _STROKES.items():
        strong, pale = palette[mark], palette[f"{mark}-pale"]
        outline = f"stroke:{strong};stroke-opacity:1;{stroke}"
        rules[f".md-{mark}>.md-shape"] = f"fill:{pale};{outline}"
        rules[f".md-frame.md-{mark}>.md-shape"] = f"fill:{palette['frame']}"
        rules[f".md-box.md-{mark}"] = f"fill:{pale};fill-opacity:.4;{outline}"
        rules[f".md-graph .md-{mark}>.md-note"] = f"fill:{strong};font-weight:700"
    rules[".md-edge.md-removed"] = f"stroke:{palette['removed']};stroke-opacity:.75"
    rules[".md-tip.md-removed"] = f"fill:{palette['removed']}"
    return "".join(f"{scope} {selector}{{{body}}}".lstrip() for selector, body in rules.items())
