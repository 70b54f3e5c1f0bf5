"""Which ops a check may run. What isn't listed is refused, so no program reaches code outside itself."""

import re

from dedup_core.ir.attributes import meaning
from dedup_core.ir.bindings import Op
from dedup_core.ir.llvm19 import attribute
from dedup_core.ir.navigate import attribute_value, blocks_in, mention, producer

HLO_DIALECTS = frozenset({"stablehlo", "mhlo", "chlo", "sdy"})
_DIALECTS = HLO_DIALECTS | {
    *("affine", "arith", "bufferization", "cf", "complex", "func", "index", "linalg", "math", "memref"),
    *("scf", "shape", "shard", "tensor", "tm_tensor", "tosa", "ub", "vector"),
}
# No pointer arithmetic, casts to pointers, inline assembly or intrinsics by name.
_PLAIN_LLVM = re.compile(
    r"llvm\.(func|call|return|br|cond_br|switch|select|freeze|[if]cmp|mlir\.constant|alloca|load|store"
    r"|f?(add|sub|mul)|[fsu](div|rem)|fneg|and|or|xor|shl|[al]shr|[sz]ext|trunc|fp(ext|trunc|to[su]i)"
    r"|[su]itofp|bitcast|intr\.([su](min|max)|fabs|sqrt|ctpop))"
)
# These only tell XLA's partitioner where data lies.
ANNOTATIONS = re.compile(
    r"Sharding|SPMD(FullToShard|ShardToFull)Shape"
    r"|xla\.sdy\.(GlobalToLocalShape|LocalToGlobalShape|FuncResultSharding)"
)
# jaxlib's own assertions, factorisations and solvers, which touch nothing but their operands.
_BUILT_IN = re.compile(r"shape_assertion|lapack_\w+_ffi")
_TO_THE_HOST = re.compile(r"(stablehlo|mhlo)\.(infeed|outfeed|send|recv)|memref\.dma_\w+|affine\.dma_\w+")
_RANDOM = re.compile(r"(stablehlo|mhlo)\.(rng|xla\.rng_get_and_update_state)")


def why_not_run(op: Op) -> str | None:
    """Why an op can't be run, as a clause."""
    name = op.name
    if not _is_known(op):
        return f"{mention(op)} is an unknown op to the executors"
    if name.endswith(".func") and not blocks_in(op):
        return f"it needs the external function @{attribute_value(op, 'sym_name')}, and a check calls none"
    if name.endswith("hlo.custom_call"):
        target = attribute_value(op, "call_target_name")
        if not (ANNOTATIONS.fullmatch(target) or _BUILT_IN.fullmatch(target)):
            return f"{mention(op)} calls the external function @{target}, and a check calls none"
    if _TO_THE_HOST.fullmatch(name):
        return f"{mention(op)} exchanges data with the world outside the program"
    if _RANDOM.fullmatch(name):
        return f"{mention(op)} draws other numbers on each run"
    if name == "memref.global" and "initial_value" not in op.attributes:
        return f"the data of the external global @{attribute_value(op, 'sym_name')} is missing"
    if _is_elided(op):
        return f"the data of {mention(op)} is elided. Export the program with its constants in full"
    if name.startswith("llvm."):
        return None if _is_plain_llvm(op) else f"{mention(op)} could reach outside the program"
    return None


def _is_known(op: Op) -> bool:
    if op.name == "builtin.unrealized_conversion_cast":  # Half-lowered programs have these.
        return [str(value.type) in ("index", "i64") for value in (*op.operands, *op.results)] == [True, True]
    dialect = op.name.partition(".")[0]
    listed = dialect in _DIALECTS or dialect == "llvm" or op.name == "builtin.module"
    return listed and bool(op.context.is_registered_operation(op.name))


def _is_elided(op: Op) -> bool:
    if not op.name.endswith(("constant", "const", "global")):
        return False
    data = (attribute(op, key) for key in ("value", "values", "initial_value"))
    return any(held is not None and meaning(op, held) is None for held in data)


def _is_plain_llvm(op: Op) -> bool:
    if op.name == "llvm.call":
        return "callee" in op.attributes
    if op.name in ("llvm.load", "llvm.store"):  # Only of a whole local variable.
        value = op.result if op.name == "llvm.load" else op.operands[0]
        variable = producer(op.operands[len(op.operands) - 1])
        return bool(
            variable
            and variable.name == "llvm.alloca"
            and attribute_value(variable, "elem_type") == value.type
        )
    return bool(_PLAIN_LLVM.fullmatch(op.name))
