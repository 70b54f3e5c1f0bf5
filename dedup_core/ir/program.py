"""One module of the user's input, ready to be parsed any number of times."""

from contextlib import suppress
from dataclasses import dataclass, field

from dedup_core.ir.bindings import Build, Context, Module


class Contexts(dict[Build, Context]):
    """A context for each build, which several programs share: making one takes milliseconds."""

    def __missing__(self, build: Build) -> Context:
        return self.setdefault(build, build.new_context())


@dataclass(frozen=True)
class Program:
    """MLIR text that parses and verifies in `build`. Its lines are those of the user's text."""

    text: str
    build: Build
    notes: tuple[str, ...] = ()
    """What the user should know about how the input was read."""
    has_locations: bool = False
    """Whether the text spells out any `loc(...)`."""
    trailer: str = ""
    """The text's external resources, such as a crash reproducer's pipeline. MLIR's parser skips them."""
    shared: Contexts | None = field(default=None, compare=False, repr=False)
    """Those of the other pieces of its file. Otherwise each module gets a context of its own."""
    parsed: list[Module] = field(default_factory=list, compare=False, repr=False)
    """The module that reading has built already, until someone takes it."""

    def open(self) -> Module:
        """A module for the caller to keep and change. Its ops always come in the same order."""
        if self.parsed:
            return self.parsed.pop()
        context = self.build.new_context() if self.shared is None else self.shared[self.build]
        module: Module = self.build.ir.Module.parse(self.text, context)
        return module

    def print(self, module: Module) -> str:
        """The text of a verified module, with locations if the input had any."""
        text = module.operation.get_asm(enable_debug_info=self.has_locations, assume_verified=True)
        return str(text) + self.trailer

    def print_and_parse(self) -> None:
        """Ask of MLIR now what the viewer will later."""
        self.parsed.append(module := self.open())
        text = self.print(module)
        with suppress(self.build.ir.MLIRError):
            context = self.build.new_context() if "dense_resource" in text else module.context
            self.build.ir.Module.parse(text, context)
