"""VHLO, the versioned form of StableHLO that portable artifacts hold and PJRT plugins print."""

import io

from dedup_core.ir.bindings import JAXLIB, Context, Module
from dedup_core.ir.navigate import ops_in
from dedup_core.model.fault import Fault


def has_functions(module: Module) -> bool:
    return any(op.name.startswith("vhlo.func_v") for op in ops_in(module.body))


def read_artifact(content: bytes, context: Context) -> Module:
    """VHLO's bytecode as today's StableHLO. Raises a ValueError if it is too new or damaged."""
    module: Module = JAXLIB.load("_mlir_libs._stablehlo").deserialize_portable_artifact(context, content)
    return module


def to_stablehlo(module: Module) -> Module:
    content = io.BytesIO()
    module.operation.write_bytecode(content)
    complaints: list[str] = []

    def note(diagnostic: object) -> bool:
        complaints.append(str(diagnostic))
        return True

    with JAXLIB.ir.Context.attach_diagnostic_handler(module.context, note):
        try:
            return read_artifact(content.getvalue(), module.context)
        except (ValueError, JAXLIB.ir.MLIRError) as error:
            cause = f"this VHLO is no valid StableHLO: {(complaints or [str(error)])[0][:300]}"
    raise Fault(cause, advice="Check the op, or use a jaxlib as new as the tool that wrote it.")
