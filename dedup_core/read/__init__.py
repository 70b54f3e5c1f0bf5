"""From what users have to programs that parse.

`sources` finds the text, `split` parts it into modules, and `parse` has MLIR read each one, after `limits`
has made sure that it can. Text that fails goes through `respell` and `fragments`, and then to `explain`.
"""

import re
from dataclasses import replace

from dedup_core.model.errors import DedupError
from dedup_core.read.faults import Fault
from dedup_core.read.limits import MAX_PIECES
from dedup_core.read.parse import Batch, parse
from dedup_core.read.program import Program
from dedup_core.read.rehearsal import Death, in_fork
from dedup_core.read.sources import Source, source_of
from dedup_core.read.split import Section

__all__ = ["Program", "is_hlo", "read", "read_section", "read_sections"]

_COMMENTS = r"(?:\s++|//[^\n]*+|/\*(?:[^*]++|\*(?!/))*+\*/)*+"
# XLA also reads computations without the module's header: `ENTRY main {`, or `%add (x: f32[]) -> f32[] {`.
_HLO = re.compile(
    rf"{_COMMENTS}(?:HloModule\b|ENTRY\b|(?!module\b)%?[\w.-]++\s*+(?:\([^\n]{{0,5000}}?)?\{{\s*+"
    r"(?:ROOT\s++)?%?[\w.-]++\s*+=\s*+\(*+\w++\[)"
)


def read(source: object) -> Program:
    """The source as one MLIR module. Raises a `DedupError` that says why, if it is none."""
    found = source_of(source)
    return read_section(found, Section(found.text))


def read_section(source: Source, section: Section, batch: Batch | None = None) -> Program:
    text = section.text
    try:
        program = parse(text, is_excerpt=bool(section.dump_title), batch=batch)
    except Fault as fault:
        raise fault.error(text, source.name) from None
    return replace(program, notes=source.notes + program.notes)


def read_sections(source: Source, sections: list[Section]) -> list[Program | DedupError | None]:
    """Each section's program or error. None stands for HLO, which is not read here."""
    if len(sections) > MAX_PIECES:
        cause = f"the input has {len(sections):,} pieces, and the limit is {MAX_PIECES:,}"
        advice = "Dump fewer, with --mlir-print-ir-after=PASS or --mlir-print-ir-after-change."
        raise Fault(cause, advice=advice).error("", source.name)
    batch = Batch()

    def outcome(section: Section) -> Program | DedupError | None:
        try:
            return None if is_hlo(section.body) else read_section(source, section, batch)
        except DedupError as error:
            return error

    def read_and_print_all() -> None:
        for program in map(outcome, sections):
            if isinstance(program, Program):
                program.exercise()

    # One rehearsal of the whole spares each piece its own, unless one of them is deadly.
    batch.is_rehearsed = True
    ending = in_fork(read_and_print_all, len(source.text) + 20_000 * len(sections))
    batch.is_rehearsed = not isinstance(ending, Death)
    return list(map(outcome, sections))


def is_hlo(text: str) -> bool:
    return _HLO.match(text) is not None
