"""From the text of one module to a `Program`.

Clean text is scanned and then parsed. Only text that fails is respelled, wrapped in a function or tried in
a further build.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from dedup_core.ir.bindings import JAXLIB, UPSTREAM, Build, Context, Module
from dedup_core.ir.casts import allow_attributes_of
from dedup_core.read import excerpts, fragments, vhlo
from dedup_core.read.builds import builds_for, dialects_in
from dedup_core.read.explain import explain, lacks_dialect
from dedup_core.read.faults import Fault
from dedup_core.read.lexical import Hidden, abridge, closing, code_of
from dedup_core.read.limits import check_limits
from dedup_core.read.program import Program
from dedup_core.read.properties import check_properties
from dedup_core.read.rehearsal import rehearse
from dedup_core.read.respell import respell

TYPED_SIZE = 100_000
"""Text up to this size may have been typed. Longer text was printed by MLIR, unless it looks edited."""
# Where mutated text has not been seen to crash LLVM 24: these dialects' ops, in their custom syntax.
_STURDY = {"arith", "builtin", "cf", "func", "math", "memref", "scf", "affine", "stablehlo", "chlo"}
_FRAGILE = re.compile(r'"\(|dlti\.|\{-#')

_REPAIRS = 8
"""One may uncover the need for another, as MLIR complains of one thing at a time."""

_LOCATION = re.compile(r"\((?<=loc\()(?<![\w.@]loc\()")
_EXTERNAL_RESOURCES = re.compile(r"external_resources\s*+:\s*+(?=\{)")
# Names that a context remembers: a second module that used one would have it changed or refused.
_NAMED_IN_CONTEXT = re.compile(r"dense_resource|dialect_resources|struct<")


@dataclass
class Batch:
    """What the pieces of one file share: a context for each build, and one rehearsal for all."""

    is_rehearsed: bool = False
    contexts: dict[Build, Context] = field(default_factory=dict)

    def context(self, build: Build) -> Context:
        if build not in self.contexts:
            self.contexts[build] = build.new_context()
        return self.contexts[build]


def parse(text: str, *, is_excerpt: bool = False, batch: Batch | None = None) -> Program:
    """Raises a `Fault`. An excerpt, such as one function of a dump, may call functions that it lacks."""
    code = code_of(abridge(text))
    if not code or code.isspace():
        raise Fault("the input is empty: there is no IR in it", advice="Give MLIR or HLO text.")
    padding = len(code) - len(code.lstrip())  # The empty lines that keep a piece on its own lines.
    is_short = len(text) - padding <= TYPED_SIZE
    is_safe = check_limits(code) and not (is_short and _is_fragile(code))
    if batch:
        is_safe = batch.is_rehearsed
    faults: list[tuple[Build, Fault]] = []
    for build in builds_for(code):
        shared = batch.context(build) if batch and not _NAMED_IN_CONTEXT.search(code) else None
        reader = _Reader(build, shared, is_excerpt)
        try:
            if is_safe and not (is_short and build is UPSTREAM):  # LLVM 19 has no sturdy dialect.
                return reader.read(text, code)
            return reader.read_after_rehearsal(text, code)
        except Fault as fault:
            faults.append((build, fault))
            if build is JAXLIB and not lacks_dialect(fault):
                break  # Another build would take faulty generic `mhlo` ops for unknown ones, and accept them.
    raise explain(faults, text, code)


def _is_fragile(code: str) -> bool:
    return not dialects_in(code) <= _STURDY or _FRAGILE.search(code) is not None


class _Reader:
    """Reads with one build."""

    def __init__(self, build: Build, shared: Context | None, is_excerpt: bool) -> None:
        self._build, self._shared, self._is_excerpt = build, shared, is_excerpt
        self._context = shared or build.new_context()

    def read(self, text: str, code: str) -> Program:
        try:
            program = self._open(text, (), code)
        except Fault as fault:
            program = self._repair(text, fault)
        if '"std.' in code and not program.notes:  # In generic form, old ops parse as unknown ones.
            with suppress(Fault):
                program = self._repair(text, Fault(""))
        if fragments.has_bare_ops(program.parsed[0]):
            with suppress(Fault):  # Some ops belong at the top of a module.
                return self._wrap(program.text, program.notes) or program
        return program

    def read_after_rehearsal(self, text: str, code: str) -> Program:
        outcome = rehearse(self._trial, text, self._context)
        if isinstance(outcome, Fault):
            raise outcome
        return self._open(*outcome) if outcome else self.read(text, code)

    def _trial(self, text: str) -> tuple[str, tuple[str, ...]] | Fault:
        """All that MLIR will be asked to do with the text."""
        try:
            program = self.read(text, code_of(abridge(text)))
        except Fault as fault:
            return fault
        program.exercise()
        return program.text, program.notes

    def _repair(self, text: str, fault: Fault) -> Program:
        notes: tuple[str, ...] = ()
        for _ in range(_REPAIRS):
            text, new = respell(text, self._build, fault.cause)
            text, completed = excerpts.complete(text, fault.cause, declare=self._is_excerpt)
            if not new + completed:
                break
            notes += new + completed
            try:
                return self._open(text, notes)
            except Fault as later:
                later.is_old = fault.is_old or bool(new)
                fault = later
        if program := self._wrap(text, notes):
            return program
        raise fault

    def _wrap(self, text: str, notes: tuple[str, ...]) -> Program | None:
        wrapped = fragments.wrap(text, self._build)
        return self._open(wrapped[0], notes + wrapped[1]) if wrapped else None

    def _open(self, text: str, notes: tuple[str, ...], code: str | None = None) -> Program:
        """`code` is given for the user's own text, which comes first. A repaired text is scanned anew."""
        if code is None:
            code = code_of(abridge(text))
            if not self._shared and _NAMED_IN_CONTEXT.search(code):
                self._context = self._build.new_context()
        try:
            module: Module = self._build.ir.Module.parse(text, self._context)
        except self._build.ir.MLIRError as error:
            raise Fault.from_mlir(error, text) from None
        except (ValueError, RuntimeError, MemoryError) as error:  # An exception of C++.
            raise Fault(f"MLIR gave up on this text: {error}", advice="Look for a huge attribute.") from None
        allow_attributes_of(code, self._build)
        check_properties(code, module, self._build)
        trailer = "".join(_external_resources(text)) if "external_resources" in code else ""
        has_locations = _LOCATION.search(code) is not None
        if self._build is JAXLIB and "vhlo.func_v" in code and vhlo.has_functions(module):
            converted = vhlo.to_stablehlo(module).operation.get_asm(enable_debug_info=has_locations)
            return self._open(converted, (*notes, "Read VHLO as StableHLO. Lines are those of that text."))
        return Program(text, self._build, notes, has_locations, trailer, self._shared, [module])


def _external_resources(text: str) -> Iterator[str]:
    hidden = Hidden(text)
    for match in _EXTERNAL_RESOURCES.finditer(hidden.code):
        section = hidden.code[match.start() : closing(hidden.code, match.end())]
        yield f"\n{{-#\n  {hidden.restore(section)}\n#-}}\n"
