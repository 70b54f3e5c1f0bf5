"""What a run returns. Texts, counts and pictures are computed when first asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from dedup_core.analysis.reducers import same_reducers, with_reducers
from dedup_core.ir.bindings import Module, Op
from dedup_core.ir.ids import Ids
from dedup_core.model.errors import DedupError, OptionError
from dedup_core.model.options import Options
from dedup_core.model.trace import Missed, Rewrite, Trace
from dedup_core.passes.schedule import run_passes
from dedup_core.read.program import Program
from dedup_core.stats import Counts, Stats, count, opaque_ops
from dedup_core.summary import describe, summarise

if TYPE_CHECKING:
    import graphviz

    from dedup_core.check import Verdict

Side = Literal["before", "after"]


@dataclass(frozen=True)
class Version:
    """The module before or after the passes, with the trace's ids. It is for reading only."""

    module: Module
    ids: Ids

    def __post_init__(self) -> None:
        self.ids.owner = self.module

    @property
    def ops(self) -> Sequence[Op | None]:
        """The op for each id, or None where it was erased."""
        return self.ids.ops


class Piece(NamedTuple):
    """One module of an input, and what became of it."""

    title: str
    outcome: "Result | DedupError"


class Result:
    """A program before and after the passes, with what they did and what they declined."""

    language: Literal["mlir", "hlo"] = "mlir"

    def __init__(self, program: Program, options: Options, limit: int | None = None) -> None:
        self.program = program
        self.options = options
        module = program.open()
        rewriter = run_passes(module, options, limit)
        self.trace: Trace = rewriter.trace()
        self._after = Version(module, rewriter.ids)

    @cached_property
    def before(self) -> str:
        return self.program.print(self._before.module)

    @cached_property
    def after(self) -> str:
        return self.program.print(self._after.module)

    @property
    def output(self) -> str:
        """The program after the passes, in the language of the input."""
        return self.hlo() if self.language == "hlo" else self.after

    @property
    def pieces(self) -> tuple[Piece, ...]:
        """The modules of the input. Most inputs have one."""
        return (Piece("", self),)

    @property
    def rewrites(self) -> tuple[Rewrite, ...]:
        return self.trace.rewrites

    @property
    def missed(self) -> tuple[Missed, ...]:
        return self.trace.missed

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user should know about how the input was read."""
        return self.program.notes

    @cached_property
    def stats(self) -> Stats:
        return Stats(self.counts("before"), self.counts("after"))

    @cached_property
    def opaque(self) -> dict[str, int]:
        """How many ops of each name were left alone because nothing is known about them."""
        return opaque_ops(self.version("after").ids)

    def counts(self, side: Side) -> Counts:
        ids = self.version(side).ids
        shared = side == "after" and "merge" in self.options.passes
        return count(ids, len(self.reducers(side) if shared else with_reducers(ids)))

    def reducers(self, side: Side) -> list[list[int]]:
        """The ids of the ops that own a reducer, with those whose reducers are the same in one list."""
        if side not in self._reducers:
            self._reducers[side] = same_reducers(self.version(side).ids)
        return self._reducers[side]

    def summary(self) -> str:
        if not self.options.passes:
            return describe(self.stats.before, self.notes)
        return summarise(self.stats, self.rewrites, len(self.missed), self.opaque, self.notes)

    def hlo(self) -> str:
        """The output as HLO text. With `merge`, identical computations appear once."""
        from dedup_core.hlo import export

        return export(self)

    def graph(self, side: Side) -> "graphviz.Digraph":
        from dedup_core.graph import digraph

        return digraph(self, side)

    def check(self, **options: Any) -> "Verdict":
        """Run the program before and after, and compare. Takes the options of `dedup_core.check`."""
        from dedup_core.check import check_result

        return check_result(self, **options)

    def version(self, side: Side) -> Version:
        if side not in ("before", "after"):
            raise OptionError(f"There is no side {side!r}. Ask for 'before' or 'after'.")
        return self._before if side == "before" else self._after

    def rerun(self, options: Options | None = None, *, steps: int | None = None) -> "Result":
        """The same program with other options, or stopped after its first `steps` rewrites."""
        return Result(self.program, options or self.options, steps)

    def __repr__(self) -> str:
        return self.summary()

    @cached_property
    def _reducers(self) -> dict[Side, list[list[int]]]:
        return {}

    @cached_property
    def _before(self) -> Version:
        if not self.rewrites:
            return self._after
        module = self.program.open()
        return Version(module, Ids(module.operation))
