"""MLIR bytecode, printed as text in the worker.

Bytecode can't be scanned for the limits as text can, and a damaged file crashes MLIR's reader.
"""

import re
from itertools import chain

from dedup_core.ir.bindings import JAXLIB, Build
from dedup_core.model.errors import DedupError
from dedup_core.model.fault import Fault
from dedup_core.read.builds import OwnBuilds, builds_for, own_builds
from dedup_core.read.vhlo import read_artifact
from dedup_core.worker.client import call
from dedup_core.worker.supervisor import Crash

MAGIC = b"ML\xefR"
_DIALECT = re.compile(rb"(stablehlo|[mcv]hlo|sdy|torch|shard)\0")


def to_text(content: bytes, name: str | None) -> str:
    try:
        return call(_print, content, own_builds(), name)
    except Crash as crash:
        raise _refusal(name, f"MLIR's reader {crash.ending}") from None


def _print(content: bytes, own: OwnBuilds, name: str | None) -> str:
    dialects = {dialect.decode() for dialect in _DIALECT.findall(content)}
    reasons = []
    builds = builds_for("".join(f"{dialect}.op\n" for dialect in dialects), own)
    # What jaxlib writes may carry a version that only jaxlib reads, whatever its dialects.
    for build in chain(builds, filter(Build.imports, [JAXLIB])):
        context = build.new_context()
        try:
            if "vhlo" in dialects and build == JAXLIB:  # A portable artifact, as jax.export writes them.
                module = read_artifact(content, context)
            else:
                module = build.ir.Module.parse(content, context)
            return str(module.operation.get_asm(enable_debug_info=True))
        except build.ir.MLIRError as error:
            reasons.append(Fault.from_mlir(error, "").cause)
        except ValueError as error:
            reasons.append(str(error))
    raise _refusal(name, (reasons or ["no MLIR bindings are installed"])[0][:400])


def _refusal(name: str | None, reason: str) -> DedupError:
    return DedupError(
        f"{name or 'The input'} is MLIR bytecode that can't be read: {reason}. "
        "It is damaged, or from another version of MLIR. Print it as text with the tool that wrote it."
    )
