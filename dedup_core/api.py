"""`dedup()`: read, run the passes, return a result."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from dedup_core.model.errors import DedupError
from dedup_core.model.options import Options
from dedup_core.passes.registry import pass_named
from dedup_core.pieces import PiecesResult
from dedup_core.read import is_hlo, read_section, read_sections
from dedup_core.read.program import Program
from dedup_core.read.sources import Source, source_of
from dedup_core.read.split import Section, split
from dedup_core.result import Result


def dedup(
    source: object,
    passes: str | Iterable[str] | None = None,
    *,
    tile: str | int | Iterable[int] | None = None,
    exact: bool = False,
) -> Result:
    """Remove the redundant work in a program: text, a `Path`, a live module or a JAX `Lowered`."""
    return run(source, Options.of(passes, tile, exact))


def run(source: object, options: Options) -> Result:
    """`dedup()` for callers that hold the options already."""
    for name in options.passes:
        pass_named(name)  # A wrong call is reported before a long read.
    found = source_of(source)
    sections = split(found.text)
    if len(sections) > 1:
        return _run_pieces(found, sections, options)
    if is_hlo(sections[0].body):
        return _run_hlo(found, sections[0], options)
    return Result(read_section(found, sections[0]), options)


def _run_pieces(source: Source, sections: list[Section], options: Options) -> Result:
    programs = read_sections(source, sections)
    if any(isinstance(program, DedupError) for program in programs) and not sections[-1].dump_title:
        # `// -----` may be a mere rule between functions that call each other or share aliases.
        with suppress(DedupError):
            return Result(read_section(source, Section(source.text)), options)

    def outcome(section: Section, program: Program | DedupError | None) -> Result | DedupError:
        if program is not None:
            return Result(program, options) if isinstance(program, Program) else program
        try:
            return _run_hlo(source, section, options)
        except DedupError as error:
            return error

    outcomes = list(map(outcome, sections, programs))
    if not any(isinstance(each, Result) for each in outcomes):
        raise DedupError(f"{outcomes[0]}\nNone of the input's {len(outcomes):,} pieces can be read.")
    return PiecesResult(sections, outcomes)


def _run_hlo(source: Source, section: Section, options: Options) -> Result:
    from dedup_core.hlo import HloResult, read_hlo

    try:
        program = read_hlo(section.text)
    except DedupError as error:
        raise DedupError(f"{source.name}: {error}" if source.name else str(error)) from None
    return HloResult(replace(program, notes=source.notes + program.notes), options)
