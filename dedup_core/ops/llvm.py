"""The plain part of the llvm dialect. Inline assembly and exceptions stay opaque."""

from dedup_core.ir.bindings import Op
from dedup_core.ir.navigate import attribute_value
from dedup_core.ops.rows import (
    ALLOCATES,
    BARRIER,
    COMMUTES,
    CONSTANT,
    FLOAT_COMPARISON,
    INTEGER_COMPARISON,
    LOAD,
    OBSERVABLE,
    TERMINATOR,
    VIEW,
    rows,
    unless,
)
from dedup_core.ops.semantics import PURE, OpInfo, Role


def _is_volatile_or_atomic(op: Op) -> bool:
    return "volatile_" in op.attributes or any(attribute_value(op, n) for n in ("ordering", "isVolatile"))


def _access(plain: OpInfo) -> OpInfo:
    return unless(_is_volatile_or_atomic, BARRIER, usually=plain)


OPS = {
    "llvm.mlir.constant": CONSTANT,
    "llvm.mlir.addressof": OpInfo(role=Role.GLOBAL),
    **rows("llvm.mlir", "none poison undef zero", PURE),
    **rows("llvm", "func mlir.global", OBSERVABLE),
    **rows("llvm", "br cond_br return switch", TERMINATOR),
    "llvm.unreachable": OpInfo(terminator=True, observable=True),
    # Their overflow and inbounds flags are native properties.
    **rows("llvm", "add mul", OpInfo(commutes=True, hidden_properties=True)),
    **rows("llvm", "shl sub trunc", OpInfo(hidden_properties=True)),
    "llvm.getelementptr": OpInfo(view_of=0, hidden_properties=True),
    "llvm.addrspacecast": VIEW,
    **rows("llvm", "and fadd fmul or xor", COMMUTES),
    "llvm.icmp": INTEGER_COMPARISON,
    "llvm.fcmp": FLOAT_COMPARISON,
    **rows(
        "llvm",
        """ashr bitcast extractelement extractvalue fdiv fneg fpext fptosi fptoui fptrunc freeze frem fsub
        insertelement insertvalue inttoptr lshr ptrtoaddr ptrtoint sdiv select sext shufflevector sitofp srem
        udiv uitofp urem zext""",
        PURE,
    ),
    "llvm.alloca": ALLOCATES,
    "llvm.load": _access(LOAD),
    "llvm.store": _access(OpInfo(writes=(1,))),
    **rows("llvm.intr", "memcpy memcpy.inline memmove", _access(OpInfo(reads=(1,), writes=(0,)))),
    **rows("llvm.intr", "memset memset.inline", _access(OpInfo(writes=(0,)))),
    **rows("llvm", "atomicrmw call cmpxchg fence", BARRIER),
    **rows(
        "llvm.intr",
        """fma fmuladd maximum maxnum minimum minnum sadd.sat sadd.with.overflow smax smin smul.with.overflow
        uadd.sat uadd.with.overflow umax umin umul.with.overflow""",
        COMMUTES,
    ),
    **rows(
        "llvm.intr",
        """abs acos asin atan atan2 bitreverse bswap ceil copysign cos cosh ctlz ctpop cttz exp exp10 exp2
        expect fabs floor frexp fshl fshr is.fpclass ldexp llrint llround log log10 log2 lrint lround
        nearbyint pow powi rint round roundeven scmp sin sincos sinh sqrt sshl.sat ssub.sat
        ssub.with.overflow tan tanh trunc ucmp ushl.sat usub.sat usub.with.overflow""",
        PURE,
    ),
    **rows(
        "llvm.intr.vector.reduce",
        "add and fadd fmax fmaximum fmin fminimum fmul mul or smax smin umax umin xor",
        PURE,
    ),
}
