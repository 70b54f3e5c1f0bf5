"""Where each op stands in the text that it was parsed from, and where its `loc(...)` points."""

import re
from contextlib import suppress
from functools import cache
from typing import Protocol

from dedup_core.ir.bindings import Attribute, Op, ir_of
from dedup_core.ir.ids import Ids
from dedup_core.ir.navigate import walk
from dedup_core.model.snapshot import Position, Source
from dedup_core.read.lexical import without_locations

_POSITION = re.compile(r'loc\("[^"]*":(\d+):(\d+)')


class ProgramText(Protocol):
    @property
    def text(self) -> str: ...

    @property
    def has_locations(self) -> bool: ...


def source_of(ids: Ids, program: ProgramText) -> Source:
    ops: list[Op] = ids.ops
    if not program.has_locations:
        return Source(program.text, positions_of(ops))
    locations = list(map(cache(_origin), [op.location.attr for op in ops]))
    ir, plain = ir_of(ops[0]), without_locations(program.text)
    with suppress(ir.MLIRError):  # An attribute may need a location's alias.
        # The parser locates an op where it stands only if the op has no location of its own.
        copy = ir.Module.parse(plain, ops[0].context)
        return Source(plain, positions_of(walk(copy.operation)), locations)
    return Source(program.text, [None] * len(ops), locations)


def positions_of(ops: list[Op]) -> list[Position | None]:
    """For ops that were parsed from text with no locations."""
    locations = [op.location for op in ops]
    if in_file := getattr(ir_of(ops[0]), "FileLineColLoc", None):  # Four times as fast; LLVM 19 lacks it.
        return [(at.start_line, at.start_col) if type(at) is in_file else None for at in locations]
    return [(int(at[1]), int(at[2])) if at else None for at in map(_POSITION.match, map(str, locations))]


def _origin(location: Attribute) -> str:
    """Nothing for an unknown location, or for a place in the text itself."""
    text = str(location)[4:-1]
    return "" if text == "unknown" or text.startswith('"-":') else text
