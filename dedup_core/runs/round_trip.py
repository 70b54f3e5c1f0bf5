"""From HLO to the StableHLO form that the passes work on, and back with no other change."""

from dataclasses import dataclass, replace

from dedup_core.hlo.compare import Description, lost
from dedup_core.hlo.model import HloModule
from dedup_core.hlo.parse import parse
from dedup_core.hlo.restore import Tags, WouldChange, tagged_ops, with_entry_of
from dedup_core.hlo.stablehlo import NoStablehloForm, stablehlo_text
from dedup_core.ir.bindings import JAXLIB
from dedup_core.model.errors import DedupError, InputError
from dedup_core.model.options import Options
from dedup_core.read.input import Input
from dedup_core.read.split import Section
from dedup_core.runs.mlir import MlirRun, plan_for
from dedup_core.worker.pickled import Pickled


@dataclass(frozen=True)
class RoundTrip:
    run: MlirRun
    tags: Tags

    @staticmethod
    def of(module: HloModule, options: Options) -> "RoundTrip":
        """Raises `NoStablehloForm` if the way there and back would change what no pass has."""
        try:
            trip = RoundTrip(_read(module), Tags(module, {}))
            if changed := trip._losses():
                tags = Tags(module, changed)
                trip = RoundTrip(_read(parse(tags.tagged_text())), tags)
                for name, description in trip._losses().items():
                    raise WouldChange(description.opcode, name)
            trip = replace(trip, run=trip.run.rerun(options, None))
            if changed:
                trip._require_tags_respected()
        except WouldChange as error:
            raise NoStablehloForm(error.cause) from None
        except InputError:
            raise NoStablehloForm("MLIR can't read what XLA converts it to") from None
        return trip

    def back(self) -> HloModule:
        """Export the output, with the original's signature, settings and tagged attributes."""
        original = self.tags.module
        *arguments, result = original.signature
        in_one_tuple = len(arguments) == 1 and arguments[0].startswith("(")
        try:
            module = self.run.export(in_one_tuple, result.startswith("("))
        except DedupError:
            raise NoStablehloForm("XLA can't turn its StableHLO form back into HLO") from None
        if module.signature != original.signature:
            raise NoStablehloForm("its signature has nested tuples")
        return with_entry_of(original, self.tags.restored(module) if self.tags.lost else module)

    def _losses(self) -> dict[str, Description]:
        """The instructions that change on the way, for a run with no passes."""
        return lost(self.tags.module, self.back())

    def _require_tags_respected(self) -> None:
        tagged = self.run.inspect("before", tagged_ops)
        for step in self.run.trace.rewrites:
            # To drop a repeated op, a pass needn't know what its tag means.
            touched = () if step.pass_name in ("cse", "merge") else step.removed + step.moved
            for op in filter(None, map(tagged.get, touched)):
                raise NoStablehloForm(
                    f"{step.pass_name} would rewrite {op} without knowing all its attributes"
                )
        self.back()


def _read(module: HloModule) -> MlirRun:
    source = Input(Section(stablehlo_text(module)), builds=Pickled.of((JAXLIB,), "register_build"))
    return MlirRun(plan_for(source, Options(passes=())))
