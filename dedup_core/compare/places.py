"""Where an op of the input is: in the user's text, and in the Python that made it."""

import re
from functools import lru_cache
from pathlib import PureWindowsPath

from dedup_core.model.snapshot import Op
from dedup_core.model.words import clip, without_folders

_FRAME = re.compile(r'(?:"((?:[^"\\]|\\.)*)"\()?"((?:[^"\\]|\\.)*)":(\d+):\d+')
_LIBRARY = re.compile(r"(site|dist)-packages")
_NOTEBOOK_CELL = re.compile(r"ipykernel_\d+|<ipython-input")


@lru_cache(maxsize=256)
def python_line(location: str) -> str:
    """The innermost line of the user's own Python in a location, if it has any."""
    frames = [frame for frame in _FRAME.findall(location) if frame[1].endswith((".py", ">"))]
    if not frames:
        return ""
    function, path, line = next((frame for frame in frames if not _LIBRARY.search(frame[1])), frames[0])
    file = "cell line " if _NOTEBOOK_CELL.search(path) else f"{PureWindowsPath(path).name}:"
    function = function.rpartition(".")[2]
    return clip(f"{file}{line} in {function}" if function else f"{file}{line}", 80)


def place(op: Op, line: int | None, form: str) -> str:
    """An op's line, in the `form` that the input was converted to, and where its location points."""
    in_text = "" if line is None else f"line {line} of {form}" if form else f"line {line}"
    origin = python_line(op.location) or clip(without_folders(op.location), 200)
    return f"{in_text}: {origin}" if origin else in_text
