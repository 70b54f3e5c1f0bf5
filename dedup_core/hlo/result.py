"""A run on HLO input.

`merge` works on the text and keeps all else as it is. The other passes work on the StableHLO form, and
the way back renames instructions, so that way is taken only when they find something.
"""

from collections import Counter
from dataclasses import replace
from functools import cached_property
from typing import Any

from dedup_core.check import Verdict, check, tolerance_for
from dedup_core.hlo.counts import count
from dedup_core.hlo.merge import MEANINGFUL_NAME, Merging, merge, unmerged
from dedup_core.hlo.model import HloModule
from dedup_core.hlo.program import HloProgram, NoStablehloForm, RoundTrip
from dedup_core.model.errors import DedupError, OptionError
from dedup_core.model.options import Options
from dedup_core.result import Result, Side, Version
from dedup_core.stats import Counts


class HloResult(Result):
    """HLO before and after the passes.

    If `mlir` is a result, the trace, the ops and the picture are its own. If it is None, `merge` did all
    the work, and the ids in the trace are those of the computations in `calls(side)`.
    """

    language = "hlo"

    def __init__(
        self,
        program: HloProgram,
        options: Options,
        limit: int | None = None,
        *,
        whole: "HloResult | None" = None,
    ) -> None:
        """A run that stops at a `limit` takes the same way as the `whole` run."""
        self.source = program
        self.options = options
        self._direct = self._merge(program.module, limit)
        self._skipped: str | None = None
        """Why the passes other than `merge` couldn't run."""
        self.mlir: Result | None
        if limit is None:
            self.mlir = self._through_stablehlo()
        else:
            whole = whole or HloResult(program, options)
            self.mlir = whole.mlir and whole.mlir.rerun(steps=min(limit, len(whole.rewrites)))
            self._skipped = whole._skipped
        self.trace = (self.mlir or self._direct).trace
        if self.mlir:
            self.program = self.mlir.program

    @cached_property
    def merging(self) -> Merging:
        """The last stage, whose `after` is the output."""
        if self.mlir is None:
            return self._direct
        if not self.mlir.rewrites:
            return unmerged(self.source.module)
        return self._export(self.mlir)

    def calls(self, side: Side) -> HloModule:
        """The computations, and which calls which, before or after `merging`."""
        if side not in ("before", "after"):
            raise OptionError(f"There is no side {side!r}. Ask for 'before' or 'after'.")
        return self.merging.before if side == "before" else self.merging.after

    def hlo(self) -> str:
        return self.merging.after.text.lstrip("\n")  # Those kept the lines of a cell or a fenced block.

    @cached_property
    def before(self) -> str:
        """The input as StableHLO, or as HLO if StableHLO can't say the same."""
        return self.mlir.before if self.mlir else _as_mlir(self.source)

    @cached_property
    def after(self) -> str:
        if self.mlir:
            return self.mlir.after
        return _as_mlir(HloProgram(self.merging.after)) if self.rewrites else self.before

    @property
    def notes(self) -> tuple[str, ...]:
        notes = self.source.notes
        if self._skipped:
            notes += (f"Skipped {', '.join(self._other_passes)} on this HLO, because {self._skipped}.",)
        if self.mlir and self.mlir.rewrites:
            notes += ("The passes ran on the StableHLO form of this HLO, so instructions have new names.",)
        return notes

    @cached_property
    def opaque(self) -> dict[str, int]:
        return self.mlir.opaque if self.mlir else {}

    def counts(self, side: Side) -> Counts:
        if self.mlir is None:
            return count(self.calls(side))
        module = self.source.module if side == "before" else self.calls(side)
        return replace(self.mlir.counts(side), reducers=len(module.reducers))

    def reducers(self, side: Side) -> list[list[int]]:
        return self.mlir.reducers(side) if self.mlir else []

    def check(self, **options: Any) -> Verdict:
        try:
            before = self.source.stablehlo.text
        except NoStablehloForm as error:
            return Verdict("not-run", f"{error} The check runs only that form.")
        return check(before, self.output, **{"tolerance": tolerance_for(self), **options})

    def version(self, side: Side) -> Version:
        if self.mlir is None:
            raise DedupError("Only merge ran on this HLO, so it has no MLIR ops. Use calls(side) instead.")
        return self.mlir.version(side)

    def rerun(self, options: Options | None = None, *, steps: int | None = None) -> "HloResult":
        return HloResult(self.source, options or self.options, steps, whole=None if options else self)

    @property
    def _other_passes(self) -> list[str]:
        return [name for name in self.options.passes if name != "merge"]

    def _merge(self, module: HloModule, limit: int | None = None) -> Merging:
        return merge(module, limit) if "merge" in self.options.passes else unmerged(module)

    def _through_stablehlo(self) -> Result | None:
        if not self._other_passes:
            return None
        trip = self.source.round_trip
        if any(missed.rule == MEANINGFUL_NAME for missed in self._direct.trace.missed):
            trip = "Shardy knows some of its identical computations by name"
        if isinstance(trip, str):
            self._skipped = trip
            return None
        mlir = Result(trip.program, self.options)
        self._skipped = trip.objection(mlir)
        if self._skipped:
            return None
        others = {rewrite.pass_name for rewrite in mlir.rewrites} - {"merge"}
        if others - {"cse"} or (others and self._saves_instructions(mlir)):
            return mlir
        if self._direct.trace.rewrites:
            return None
        return mlir.rerun(steps=0) if others else mlir

    def _export(self, mlir: Result) -> Merging:
        assert isinstance(self.source.round_trip, RoundTrip)
        return self._merge(self.source.round_trip.back(mlir.version("after")))

    def _saves_instructions(self, mlir: Result) -> bool:
        """XLA's converters copy constants and leave unused ops behind. Removing those again gains nothing."""
        merging = self._export(mlir)
        kept, exported = (
            Counter(each.opcode for each in m.after.instructions) for m in (self._direct, merging)
        )
        if saves := bool(kept - exported):
            self.merging = merging
        return saves


def _as_mlir(program: HloProgram) -> str:
    try:
        return program.stablehlo.text
    except NoStablehloForm:
        return program.text
