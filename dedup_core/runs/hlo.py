"""A run on HLO.

`merge` works on the text and keeps all else as it is. The other passes work on the StableHLO form, and
the way back renames instructions, so that way is taken only when they find something.
"""

from collections import Counter
from dataclasses import replace
from functools import cached_property
from typing import Any

from dedup_core.compare.counts import Stats, count
from dedup_core.hlo.merge import MEANINGFUL_NAME, Merging, merge, unmerged
from dedup_core.hlo.model import HloModule
from dedup_core.hlo.snapshot import listing, snapshot
from dedup_core.hlo.stablehlo import NoStablehloForm, stablehlo_text
from dedup_core.model.diff import Diff, Side
from dedup_core.model.options import Options
from dedup_core.model.snapshot import Language, Listing, Snapshot
from dedup_core.model.trace import Trace
from dedup_core.model.verdict import Verdict
from dedup_core.runs.checking import check
from dedup_core.runs.mlir import MlirRun
from dedup_core.runs.round_trip import RoundTrip


class HloRun:
    """With a round trip, the trace and the picture are those of its run. Without one, `merge` did all the
    work, and the ids in the trace are those of computations."""

    language: Language = "hlo"

    def __init__(
        self,
        module: HloModule,
        options: Options,
        notes: tuple[str, ...] = (),
        trip: RoundTrip | None = None,
        limit: int | None = None,
        skipped: str | None = None,
    ) -> None:
        """`skipped` is why the passes other than `merge` couldn't run."""
        self.options, self._module, self._source_notes = options, module, notes
        self._trip, self._limit, self._skipped = trip, limit, skipped
        self.mlir: MlirRun | None = trip.run if trip else None

    @staticmethod
    def of(module: HloModule, options: Options, notes: tuple[str, ...]) -> "HloRun":
        direct = HloRun(module, options, notes)
        if set(options.passes) <= {"merge"}:
            return direct
        try:
            if any(missed.rule == MEANINGFUL_NAME for missed in direct.trace.missed):
                raise NoStablehloForm("Shardy knows some of its identical computations by name")
            trip = RoundTrip.of(module, options)
        except NoStablehloForm as error:
            return HloRun(module, options, notes, skipped=error.cause)
        converted = HloRun(module, options, notes, trip)
        others = {rewrite.pass_name for rewrite in converted.trace.rewrites} - {"merge"}
        # XLA's converters copy constants and leave unused ops behind. Removing those again gains nothing.
        if others - {"cse"} or (others and direct._opcodes() - converted._opcodes()):
            return converted
        if direct.trace.rewrites:
            return direct
        return converted.rerun(None, 0) if others else converted

    @property
    def trace(self) -> Trace:
        return (self.mlir or self.merging).trace

    @property
    def notes(self) -> tuple[str, ...]:
        notes = self._source_notes
        if self._skipped:
            others = ", ".join(name for name in self.options.passes if name != "merge")
            notes += (f"Skipped {others} on this HLO, because {self._skipped}.",)
        if self.mlir and self.trace.rewrites:
            notes += ("The passes ran on the StableHLO form of this HLO, so instructions have new names.",)
        return notes

    @cached_property
    def before(self) -> str:
        return self.mlir.before if self.mlir else _as_mlir(self._module)

    @cached_property
    def after(self) -> str:
        if self.mlir:
            return self.mlir.after
        return _as_mlir(self.merging.after) if self.trace.rewrites else self.before

    @property
    def output(self) -> str:
        return self.merging.after.text.lstrip("\n")  # Those kept the lines of a cell or a fenced block.

    @cached_property
    def merging(self) -> Merging:
        """The last stage, whose `after` is the output."""
        if self._trip and not self.trace.rewrites:
            return unmerged(self._module)
        module, limit = (self._trip.back(), None) if self._trip else (self._module, self._limit)
        return merge(module, limit) if "merge" in self.options.passes else unmerged(module)

    @cached_property
    def snapshots(self) -> tuple[Snapshot, Snapshot]:
        if self.mlir:
            return self.mlir.snapshots
        return (before := snapshot(self._module)), snapshot(self.merging.after, before)

    @cached_property
    def diff(self) -> Diff:
        return self.mlir.diff if self.mlir else Diff.of_trace(*self.snapshots, self.trace)

    @cached_property
    def stats(self) -> Stats:
        """Those of the HLO that comes in and goes out, whichever way the passes took."""
        sides = map(snapshot, (self._module, self.merging.after)) if self.mlir else self.snapshots
        return Stats(*map(count, sides))

    def listing(self, side: Side) -> Listing:
        if self.mlir:
            return self.mlir.listing(side)
        return listing(getattr(self.merging, side), getattr(self.diff, side))

    def check(self, **options: Any) -> Verdict:
        try:
            before = stablehlo_text(self._module)
        except NoStablehloForm as error:
            return Verdict("not-run", f"{error} The check runs only that form.")
        return check(
            before, self.output, **{"tolerance": self.mlir.tolerances() if self.mlir else 0, **options}
        )

    def rerun(self, options: Options | None, steps: int | None) -> "HloRun":
        """A run that stops early takes the same way as the whole run."""
        whole = (
            self
            if options is None and self._limit is None
            else self.of(self._module, options or self.options, self._source_notes)
        )
        if steps is None:
            return whole
        trip, limit = whole._trip, min(steps, len(whole.trace.rewrites))
        trip = trip and replace(trip, run=trip.run.rerun(None, limit))
        return HloRun(self._module, whole.options, self._source_notes, trip, limit, whole._skipped)

    def _opcodes(self) -> Counter[str]:
        return Counter(instruction.opcode for instruction in self.merging.after.instructions)


def _as_mlir(module: HloModule) -> str:
    """As StableHLO, or as HLO if StableHLO can't say the same."""
    try:
        return stablehlo_text(module)
    except NoStablehloForm:
        return module.text
