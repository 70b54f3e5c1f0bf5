"""What pictures and costs need to know about an op's name, beyond its effects."""

import re

from dedup_core.model.kinds import Kind, Tiling
from dedup_core.ops.semantics import OpInfo
from dedup_core.ops.structured import ANY_BODY
from dedup_core.ops.table import entry

_TILING = {
    "scf.forall": Tiling.LOOP,
    **dict.fromkeys(("tensor.extract_slice", "tensor.cast"), Tiling.VIEW),
    "tensor.parallel_insert_slice": Tiling.WRITE,
    **dict.fromkeys(("scf.forall.in_parallel", "affine.apply", "affine.min", "affine.max"), Tiling.SUPPORT),
}
_REGION_NAMES = {"if": ("then", "else"), "while": ("condition", "body")}
_MOVES_DATA = re.compile(
    r"broadcast|reshape|_shape|transpose|slice|concat|pad|gather|reverse|iota|select$|copy|cast|convert|view"
    r"|tuple|barrier|empty|extract|insert|load|alloc|splat|fill|sharding|undef"
)


def kind_of(name: str, info: OpInfo) -> Kind:
    """`info` is the meaning of one op. A volatile load has other effects, but still counts as a load."""
    role, structured = entry(name).role, name.startswith("linalg.")
    return Kind(
        name,
        role,
        info.regions,
        _TILING.get(name),
        terminator=info.terminator,
        collective=info.collective,
        commutes=info.commutes,
        reads=bool(info.reads),
        writes=bool(info.writes),
        opaque=info.opaque,
        computes=role is None and not _MOVES_DATA.search(name),
        broadcasts=info.algebra == "broadcast",
        reshapes=name in ("tensor.expand_shape", "tensor.collapse_shape", "tensor.cast"),
        empty=name == "tensor.empty",
        leaf=name in ("tensor.empty", "arith.constant"),
        structured=structured,
        any_body=name in ANY_BODY,
        stores=name in ("scf.forall", "scf.for") or (structured and name != "linalg.fill"),
        indexed=name == "affine.for",
        implied_prefix="stablehlo.",
        region_names=_REGION_NAMES.get(name.rpartition(".")[2], ()),
        result_region=0 if name == "scf.while" else -1,
    )
