"""Where each op stands in the text that it was parsed from, and where its `loc(...)` points."""

from contextlib import suppress
from functools import cache

from dedup_core.ir.bindings import Attribute, ir_of
from dedup_core.ir.ids import Ids
from dedup_core.ir.llvm19 import positions_of
from dedup_core.ir.navigate import walk
from dedup_core.ir.program import Program
from dedup_core.model.snapshot import Source
from dedup_core.read.lexical import without_locations


def source_of(ids: Ids, program: Program) -> Source:
    ops = [op for op in ids.ops if op is not None]
    if not program.has_locations:
        return Source(program.text, *positions_of(ops))
    locations = list(map(cache(_origin), (op.location.attr for op in ops)))
    ir, plain = ir_of(ops[0]), without_locations(program.text)
    with suppress(ir.MLIRError):  # An attribute may need a location's alias.
        # The parser locates an op where it stands only if the op has no location of its own.
        copy = ir.Module.parse(plain, ops[0].context)
        return Source(plain, *positions_of(walk(copy.operation)), locations)
    return Source(program.text, [0] * len(ops), [0] * len(ops), locations)


def _origin(location: Attribute) -> str:
    """Nothing for an unknown location, or for a place in the text itself."""
    text = str(location)[4:-1]
    return "" if text == "unknown" or text.startswith('"-":') else text
