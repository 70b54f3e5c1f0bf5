"""What the user's text says about each op of the input: its names, its line and its location."""

import re
from bisect import bisect_left
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import PureWindowsPath

from dedup_core.analysis.symbols import symbol_name
from dedup_core.graph.text import NAME, Text, parse_beside, without_locations
from dedup_core.graph.words import clip, without_folders
from dedup_core.ir.bindings import ir_of
from dedup_core.ir.navigate import line_of
from dedup_core.read.program import Program
from dedup_core.result import Result

_FRAME = re.compile(r'(?:"((?:[^"\\]|\\.)*)"\()?"((?:[^"\\]|\\.)*)":(\d+):\d+')
_LIBRARY = re.compile(r"(site|dist)-packages")
_NOTEBOOK_CELL = re.compile(r"ipykernel_\d+|<ipython-input")


class Source:
    def __init__(self, result: Result) -> None:
        self._before = result.version("before")
        self._program: Program = getattr(result, "mlir", result).program  # HLO is read by way of StableHLO.
        self._raw = self._program.text
        self.is_users_text = result.language == "mlir"
        self.size = result.trace.input_size
        self.is_fused = any(step.pass_name == "fuse" for step in result.rewrites)

    @cached_property
    def text(self) -> Text:
        if self._program.has_locations:
            module, plain = self._before.module.operation, without_locations(self._raw)
            with suppress(ir_of(module).MLIRError):  # An attribute may hold a location that it needs.
                self._twin, ids = parse_beside(plain, module)
                return Text(plain, ids)
        return Text(self._raw, self._before.ids)

    def line(self, number: int) -> int | None:
        position = self.text.position(number)
        return None if position is None else position[0] + 1

    def named(self, name: str) -> list[int]:
        """The ops that define a `%value` or an `@symbol`, found by a search of the text."""
        if name.startswith("@"):
            owners = (
                (n, op) for n, op in enumerate(self._before.ops) if n and op is not None and len(op.regions)
            )
            return [number for number, op in owners if symbol_name(op) == name[1:]]
        found = []
        pattern = rf"{re.escape(name)}(?::\d+)?(?:\s*,\s*{NAME})*\s*="
        for match in islice(re.finditer(pattern, self._raw), 100):
            line = self._raw.count("\n", 0, match.end()) + 1
            first = bisect_left(range(self.size), line, 1, key=lambda number: self.line(number) or 0)
            nearby = range(first, min(first + 4, self.size))
            found += [n for n in nearby if name in (each.partition("#")[0] for each in self.text.results(n))]
        return found

    def unused_name(self, name: str) -> str:
        """A name like the given one that the text doesn't use."""
        while name in self._names_like_ours:
            name += "_"
        return name

    def python_line(self, number: int) -> str | None:
        """The innermost line of the user's own Python that an op came from."""
        frames = _FRAME.findall(str(self._before.ops[number].location))  # type: ignore[union-attr]
        frames = [frame for frame in frames if frame[1].endswith((".py", ">"))]
        if not frames:
            return None
        function, path, line = next((frame for frame in frames if not _LIBRARY.search(frame[1])), frames[0])
        file = "cell line " if _NOTEBOOK_CELL.search(path) else f"{PureWindowsPath(path).name}:"
        function = function.rpartition(".")[2]
        return clip(f"{file}{line} in {function}" if function else f"{file}{line}", 80)

    def place(self, number: int) -> str:
        """Where an op is in the text and, if it has a location of its own, where that points."""
        op, line = self._before.ops[number], self.line(number)
        place = "" if line is None else f"line {line}{'' if self.is_users_text else ' of the StableHLO form'}"
        location = str(op.location)[4:-1]  # type: ignore[union-attr]
        if line_of(op) is not None or location == "unknown":
            return place
        return f"{place}: {self.python_line(number) or clip(without_folders(location), 200)}"

    @cached_property
    def _names_like_ours(self) -> set[str]:
        return set(re.findall(rf"(?=%(?:new|out|i)\d){NAME}", self._raw))
