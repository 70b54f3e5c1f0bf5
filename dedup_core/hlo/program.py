"""HLO as input, and its StableHLO form, through which the passes other than `merge` reach it."""

import math
import re
from dataclasses import dataclass
from functools import cached_property

from dedup_core.hlo import worker, xla
from dedup_core.hlo.compare import Description, lost
from dedup_core.hlo.convert import hlo_text
from dedup_core.hlo.model import HloModule
from dedup_core.hlo.parse import parse
from dedup_core.hlo.restore import Tags, WouldChange, has_tag, with_entry_of
from dedup_core.hlo.syntax import without_layouts
from dedup_core.ir.bindings import JAXLIB
from dedup_core.ir.casts import allow_all_attributes
from dedup_core.ir.ids import Ids
from dedup_core.ir.navigate import mention
from dedup_core.model.errors import DedupError
from dedup_core.read.program import Program
from dedup_core.result import Result, Version


class NoStablehloForm(DedupError):
    """StableHLO can't say all that an HLO module does."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"This HLO has no StableHLO form, because {cause}.")
        self.cause = cause


@dataclass(frozen=True)
class HloProgram:
    """HLO text that XLA parses."""

    module: HloModule
    notes: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        return self.module.text

    @property
    def stablehlo(self) -> Program:
        """The same program in MLIR, with tuple arguments and results spread out. May raise a DedupError."""
        if isinstance(self._converted, str):
            raise NoStablehloForm(self._converted)
        return self._converted

    @cached_property
    def round_trip(self) -> "RoundTrip | str":
        """The way through StableHLO that changes no instruction, or why there is none."""
        try:
            trip = RoundTrip(self.stablehlo, Tags(self.module, {}))
            if changed := trip.losses():
                tags = Tags(self.module, changed)
                trip = RoundTrip(read_hlo(tags.tagged_text()).stablehlo, tags)
                changed = trip.losses()
            for name, description in changed.items():
                raise WouldChange(description.opcode, name)
        except (NoStablehloForm, WouldChange) as error:
            return error.cause
        except DedupError:
            return "XLA can't turn its StableHLO form back into HLO"
        return trip

    @cached_property
    def _converted(self) -> Program | str:
        return _unlike_stablehlo(self.module) or _to_stablehlo(self.module)


@dataclass(frozen=True)
class RoundTrip:
    """The StableHLO form that the passes work on, and the way back from it."""

    program: Program
    tags: Tags

    def back(self, version: Version) -> HloModule:
        """Export a rewritten form, with the original's signature, settings and tagged attributes."""
        original = self.tags.module
        *arguments, result = _signature(original)
        in_one_tuple = len(arguments) == 1 and arguments[0].startswith("(")
        module = parse(hlo_text(version, tuple_argument=in_one_tuple, tuple_result=result.startswith("(")))
        if _signature(module) != _signature(original):
            raise NoStablehloForm("its signature has nested tuples")
        return with_entry_of(original, self.tags.restored(module) if self.tags.lost else module)

    def losses(self) -> dict[str, Description]:
        """The instructions that change even though no pass runs."""
        module = self.program.open()
        return lost(self.tags.module, self.back(Version(module, Ids(module.operation))))

    def objection(self, run: Result) -> str | None:
        """Why a run's output would lose something that a tag stands for, if it would."""
        if not (self.tags.lost and run.rewrites):
            return None
        ops = run.version("before").ops
        for rewrite in run.rewrites:
            # To drop a repeated op, a pass needn't know what its tag means.
            touched = () if rewrite.pass_name in ("cse", "merge") else rewrite.removed + rewrite.moved
            for op in filter(has_tag, (ops[number] for number in touched if number < len(ops))):
                return f"{rewrite.pass_name} would rewrite {mention(op)} without knowing all its attributes"
        try:
            self.back(run.version("after"))
        except WouldChange as error:
            return error.cause
        return None


def read_hlo(text: str) -> HloProgram:
    """Read HLO text, or raise a DedupError that cites its line."""
    return HloProgram(parse(text))


def _unlike_stablehlo(module: HloModule) -> str | None:
    instructions = module.instructions
    opcodes = {instruction.opcode for instruction in instructions}
    found = {
        "elided constants": any(instruction.is_elided for instruction in instructions),
        "fusions": "fusion" in opcodes,
        "a schedule": module.is_scheduled,
        "bitcasts": "bitcast" in opcodes,  # Their values depend on layouts.
        "control dependencies": any("control-predecessors" in each.attributes for each in instructions),
    }
    features = [feature for feature, present in found.items() if present]
    return "it has " + " and ".join(", ".join(features).rsplit(", ", 1)) if features else None


def _to_stablehlo(source: HloModule) -> Program | str:
    ir, context = JAXLIB.ir, JAXLIB.new_context()
    if "c64[" in source.text or "c128[" in source.text:
        allow_all_attributes(JAXLIB)
    try:
        root = (module := ir.Module.parse(worker.call(xla.to_stablehlo, source.text), context)).operation
    except (worker.XlaError, ir.MLIRError) as error:
        lines = [line for line in str(error).splitlines() if "error: " in line] or [str(error)]
        return f"XLA can't convert it ({lines[0].rpartition('error: ')[2][:300]})"
    with context:
        # The importer copies reducers and loop bodies into regions, and leaves the originals behind.
        JAXLIB.load("passmanager").PassManager.parse("builtin.module(symbol-dce)").run(root)
        for name, count in zip(("mhlo.num_replicas", "mhlo.num_partitions"), _devices(source), strict=True):
            if count > 1:
                root.attributes[name] = ir.IntegerAttr.get(ir.IntegerType.get_signless(32), count)
    # Locations carry the metadata there and back.
    has_metadata = "metadata={" in source.text
    return Program(
        module.operation.get_asm(enable_debug_info=has_metadata), JAXLIB, has_locations=has_metadata
    )


def _devices(module: HloModule) -> tuple[int, int]:
    """The numbers of replicas and of partitions. Many exports state neither, but their collectives do."""
    replicas, partitions = (
        int(found[1]) if (found := re.search(rf", {key}=(\d+)", module.header)) else None
        for key in ("replica_count", "num_partitions")
    )
    # A group lists replicas, unless the instruction says that it lists devices.
    seen = {False: 1, True: 1}
    for instruction in module.instructions:
        if groups := instruction.attributes.get("replica_groups"):
            lists_devices = instruction.attributes.get("use_global_device_ids") == "true" or (
                instruction.opcode == "all-to-all" and "channel_id" in instruction.attributes
            )
            seen[lists_devices] = max(seen[lists_devices], _members(groups))
    mesh = re.search(r"#sdy\.mesh<\[(.*?)\]", module.header)
    mesh_size = math.prod(map(int, re.findall(r"=(\d+)", mesh[1]))) if mesh else 1
    replicas = replicas or seen[False]
    return replicas, partitions or max(mesh_size, seen[True] // replicas)


def _members(groups: str) -> int:
    """How many take part in `{{0,1},{2,3}}`, or in its short form `[2,2]<=[4]`."""
    if short := re.match(r"\[([\d,]+)\]<=", groups):
        return math.prod(map(int, short[1].split(",")))
    return len(re.findall(r"\d+", groups)) if groups.startswith("{") else 1


def _signature(module: HloModule) -> list[str]:
    """The shapes of the entry's parameters, then that of its result."""
    instructions = module.entry.instructions
    parameters = sorted(
        (int(each.literal), each.shape) for each in instructions if each.opcode == "parameter"
    )
    root = next(each.shape for each in instructions if each.is_root)
    return [without_layouts(shape) for shape in (*(shape for _, shape in parameters), root)]
