"""The StableHLO form of an HLO module, through which the check and the passes other than `merge` reach it."""

import math
import re

from dedup_core.hlo import xla
from dedup_core.hlo.model import HloModule
from dedup_core.ir.bindings import JAXLIB
from dedup_core.ir.casts import allow_all_attributes
from dedup_core.model.errors import DedupError
from dedup_core.worker.client import call


class NoStablehloForm(DedupError):
    """StableHLO can't say all that an HLO module does."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"This HLO has no StableHLO form, because {cause}.")
        self.cause = cause


def stablehlo_text(module: HloModule) -> str:
    """The same program in MLIR, with tuple arguments and results spread out."""
    if cause := _unlike_stablehlo(module):
        raise NoStablehloForm(cause)
    try:
        with xla.errors():
            return call(_convert, module.text, _devices(module))
    except xla.XlaError as error:
        lines = [line for line in str(error).splitlines() if "error: " in line] or [str(error)]
        raise NoStablehloForm(f"XLA can't convert it ({lines[0].rpartition('error: ')[2][:300]})") from None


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


def _convert(text: str, devices: tuple[int, int]) -> str:
    ir, context = JAXLIB.ir, JAXLIB.new_context()
    if "c64[" in text or "c128[" in text:
        allow_all_attributes(JAXLIB)
    root = (module := ir.Module.parse(xla.to_stablehlo(text), context)).operation
    with context:
        # The importer copies reducers and loop bodies into regions, and leaves the originals behind.
        JAXLIB.load("passmanager").PassManager.parse("builtin.module(symbol-dce)").run(root)
        for name, count in zip(("mhlo.num_replicas", "mhlo.num_partitions"), devices, strict=True):
            if count > 1:
                root.attributes[name] = ir.IntegerAttr.get(ir.IntegerType.get_signless(32), count)
    # Locations carry the metadata there and back.
    return str(module.operation.get_asm(enable_debug_info="metadata={" in text))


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
