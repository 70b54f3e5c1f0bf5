"""One module of the user's text, with all that decides how it is read."""

from contextlib import suppress
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from dedup_core.ir.program import Contexts, Program
from dedup_core.model.errors import InputError
from dedup_core.model.fault import Fault
from dedup_core.read.builds import OwnBuilds, own_builds
from dedup_core.read.parse import parse
from dedup_core.read.split import Section
from dedup_core.worker.server import begin

TYPED_SIZE = 100_000
"""Text up to this size may have been typed, and takes no time to print."""

_contexts: WeakValueDictionary[int, Contexts] = WeakValueDictionary()


@dataclass(frozen=True)
class Input:
    section: Section
    name: str | None = None
    """The file, for messages."""
    builds: OwnBuilds = field(default_factory=own_builds)
    batch: int | None = None
    """Inputs with the same number, the pieces of one file, share their MLIR contexts."""

    def read(self, *, upstream: bool = True) -> Program:
        """Runs in the worker. Raises an `InputError` that says why, if the text is no MLIR module."""
        text, is_excerpt = self.section.text, bool(self.section.dump_title)
        shared = None if self.batch is None else _contexts.setdefault(self.batch, Contexts())
        try:
            program = parse(text, self.builds, shared, is_excerpt=is_excerpt, upstream=upstream)
        except Fault as fault:
            raise fault.error(text, self.name) from None
        if len(self.section.body) <= TYPED_SIZE:  # Report now the typos that only crash the printer.
            program.print_and_parse()
        begin("working on the program")
        return program

    def try_out(self) -> None:
        """Read and print, to learn only whether the worker survives that."""
        with suppress(InputError):
            self.read().print_and_parse()
