"""A module as MLIR prints it. Parsing that text again tells which op each line belongs to."""

from collections.abc import Iterator

from dedup_core.describe.columns import with_source
from dedup_core.ir.bindings import Op, ir_of
from dedup_core.ir.ids import Ids
from dedup_core.ir.llvm19 import positions_of
from dedup_core.ir.navigate import walk
from dedup_core.model.collector import collector_paused
from dedup_core.model.snapshot import Listing, Snapshot, Source
from dedup_core.model.text import Text


@collector_paused()
def listing(ids: Ids) -> Listing:
    module = ids[0]
    ir = ir_of(module)
    try:
        copy = ir.Module.parse(text := _printed(module, generic=False), module.context)
    except ir.MLIRError:  # A few ops print a custom form that they can't parse.
        copy = ir.Module.parse(text := _printed(module, generic=True), module.context)
    copied = Ids(copy.operation)
    printed = with_source(copied, Source(text, *positions_of(walk(copy.operation))))
    return Listing(text, printed, ids.number.all(walk(module)), list(_lines(printed)))


def _printed(module: Op, generic: bool) -> str:
    """A module's text without weights or locations."""
    text = str(module.get_asm(large_elements_limit=16, print_generic_op_form=generic, assume_verified=True))
    return text.partition("\n{-#")[0].rstrip()


def _lines(printed: Snapshot) -> Iterator[tuple[int, str]]:
    line_of = Text(printed).line
    starts = {line_of(number): number for number in reversed(range(len(printed.kinds)))}
    enclosing, owner = [0], 0
    for line, text in enumerate(printed.source.text.split("\n"), 1):
        if line in starts:
            owner = starts[line]
        elif text.lstrip().startswith("}") and len(enclosing) > 1:
            owner = enclosing.pop()
        elif text.lstrip().startswith("^"):
            owner = enclosing[-1]
        if text.endswith("{"):
            enclosing.append(owner)
        yield owner, text
