"""MLIR bytecode, printed as text by a process of its own.

Bytecode can't be scanned for the limits as text can, and a damaged file crashes MLIR's reader.
"""

import re
import sys
from itertools import chain

from dedup_core.ir.bindings import JAXLIB, Build
from dedup_core.model.errors import DedupError
from dedup_core.read.builds import builds_for
from dedup_core.read.faults import Fault
from dedup_core.read.vhlo import read_artifact

MAGIC = b"ML\xefR"
_SECONDS = 60
_REFUSED = 3
_DIALECT = re.compile(rb"(stablehlo|[mcv]hlo|sdy|torch|shard)\0")


def to_text(content: bytes, name: str | None) -> str:
    import subprocess  # Text, the usual input, shouldn't wait for this import.

    command = [
        sys.executable,
        "-c",
        f"import sys; sys.path[:] = {sys.path!r}; import {__name__} as m; m.main()",
    ]
    try:
        child = subprocess.run(command, input=content, capture_output=True, timeout=_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        reason = f"MLIR's reader didn't finish in {_SECONDS} s"
    else:
        if child.returncode == 0:
            return child.stdout.decode()
        reason = (
            child.stdout.decode(errors="replace")[:400]
            if child.returncode == _REFUSED
            else "it crashed MLIR's reader"
        )
    raise DedupError(
        f"{name or 'The input'} is MLIR bytecode that can't be read: {reason}. "
        "It is damaged, or from another version of MLIR. Print it as text with the tool that wrote it."
    )


def main() -> None:
    """Print the bytecode on standard input, or the reason why no build reads it."""
    content = sys.stdin.buffer.read()
    dialects = {name.decode() for name in _DIALECT.findall(content)}
    reasons = []
    builds = builds_for("".join(f"{dialect}.op\n" for dialect in dialects))
    # What jaxlib writes may carry a version that only jaxlib reads, whatever its dialects.
    for build in chain(builds, filter(Build.imports, [JAXLIB])):
        context = build.new_context()
        try:
            if "vhlo" in dialects and build is JAXLIB:  # A portable artifact, as jax.export writes them.
                module = read_artifact(content, context)
            else:
                module = build.ir.Module.parse(content, context)
        except build.ir.MLIRError as error:
            reasons.append(Fault.from_mlir(error, "").cause)
        except ValueError as error:
            reasons.append(str(error))
        else:
            sys.stdout.buffer.write(module.operation.get_asm(binary=True, enable_debug_info=True))
            return
    sys.stdout.buffer.write((reasons or ["no MLIR bindings are installed"])[0].encode())
    sys.exit(_REFUSED)
