"""MLIR's dialects below the level of tensors: control flow, scalars, buffers and llvm."""

from dedup_core.ir.bindings import Op
from dedup_core.ir.navigate import attribute_value
from dedup_core.ops.rows import (
    ALLOCATES,
    BARRIER,
    BRANCH,
    COMMUTES,
    CONSTANT,
    FLOAT_COMPARISON,
    INTEGER_COMPARISON,
    LOAD,
    LOOP,
    OBSERVABLE,
    TERMINATOR,
    VIEW,
    algebra,
    comparison,
    is_memref,
    rows,
    unless,
)
from dedup_core.ops.semantics import ANYWHERE, PURE, OpInfo, Regions, Role

INDIRECT_CALL = "func.call_indirect"
"""Its first operand is the function, and the others are the arguments."""
RETURN = "func.return"
_STORE = OpInfo(writes=(1,))


def _on_tensor(op: Op) -> bool:
    return not is_memref(op.operands[0])


def _is_volatile_or_atomic(op: Op) -> bool:
    return "volatile_" in op.attributes or any(attribute_value(op, n) for n in ("ordering", "isVolatile"))


def _access(plain: OpInfo) -> OpInfo:
    return unless(_is_volatile_or_atomic, BARRIER, usually=plain)


# builtin, func, scf, cf, affine's loops and gpu's ids
_CONTROL = {
    "builtin.module": OpInfo(observable=True, role=Role.SYMBOL_TABLE),
    "gpu.module": OpInfo(observable=True, role=Role.SYMBOL_TABLE),
    # A thread's place in the launch. The rest of gpu stays opaque: it depends on which lanes are active.
    **rows(
        "gpu",
        """block_dim block_id cluster_block_id cluster_dim cluster_dim_blocks cluster_id global_id grid_dim
        lane_id num_subgroups subgroup_id subgroup_size thread_id""",
        PURE,
    ),
    **rows("gpu", "return terminator yield", TERMINATOR),
    "builtin.unrealized_conversion_cast": PURE,
    "func.func": OpInfo(observable=True, role=Role.FUNCTION),
    "func.call": OpInfo(role=Role.CALL),
    INDIRECT_CALL: BARRIER,
    "func.constant": PURE,
    RETURN: TERMINATOR,
    **rows("affine", "apply delinearize_index max min", PURE),
    "affine.linearize_index": OpInfo(hidden_properties=True),
    **rows("affine", "for parallel", LOOP),
    "affine.if": BRANCH,
    "affine.yield": TERMINATOR,
    **rows("scf", "for forall parallel while", LOOP),
    **rows("scf", "execute_region if index_switch", BRANCH),
    **rows("scf", "condition reduce.return yield", TERMINATOR),
    "scf.forall.in_parallel": OpInfo(terminator=True, regions=Regions.BRANCHES),
    "scf.reduce": OpInfo(terminator=True, regions=Regions.REPEATED),
    **rows("cf", "br cond_br switch", TERMINATOR),
    "cf.assert": OBSERVABLE,
}

# arith, math, index, complex, ub and shape
_SCALARS = {
    "arith.constant": CONSTANT,
    **algebra("arith", commutes=True, add="addi addf", mul="muli mulf", and_="andi", or_="ori", xor="xori"),
    **algebra("arith", commutes=True, min="minimumf", max="maximumf", minnum="minnumf", maxnum="maxnumf"),
    **algebra("arith", commutes=True, smin="minsi", smax="maxsi", umin="minui", umax="maxui"),
    **algebra("arith", sub="subi subf", div="divf", neg="negf"),
    **rows("arith", "addui_extended maximumnumf minimumnumf mulsi_extended mului_extended", COMMUTES),
    "arith.cmpi": INTEGER_COMPARISON,
    "arith.cmpf": FLOAT_COMPARISON,
    # A division by zero is undefined, so a division is pure as long as nobody hoists it.
    **rows(
        "arith",
        """bitcast ceildivsi ceildivui convertf divsi divui extf extsi extui floordivsi flush_denormals
        fptosi fptoui index_cast index_castui remf remsi remui scaling_extf scaling_truncf select shli shrsi
        shrui sitofp subui_extended truncf trunci uitofp""",
        PURE,
    ),
    "math.fma": COMMUTES,
    **rows(
        "math",
        """absf absi acos acosh asin asinh atan atan2 atanh cbrt ceil clampf copysign cos cosh ctlz ctpop
        cttz erf erfc exp exp2 expm1 floor fpowi ipowi isfinite isinf isnan isnormal log log10 log1p log2
        powf round roundeven rsqrt sin sincos sinh sqrt tan tanh trunc""",
        PURE,
    ),
    **rows("index", "constant bool.constant", CONSTANT),
    **rows("index", "add and maxs maxu mins minu mul or xor", COMMUTES),
    "index.cmp": comparison(lambda op: str(op.attributes["pred"]).endswith(("eq>", "ne>"))),
    **rows(
        "index", "casts castu ceildivs ceildivu divs divu floordivs rems remu shl shrs shru sizeof sub", PURE
    ),
    "complex.constant": CONSTANT,
    **rows("complex", "add eq mul neq", COMMUTES),
    **rows(
        "complex",
        """abs angle atan2 bitcast conj cos create div exp expm1 im log log1p neg pow powi re rsqrt sign sin
        sqrt sub tan tanh""",
        PURE,
    ),
    "ub.poison": PURE,
    "ub.unreachable": OpInfo(terminator=True, observable=True),
    **rows("shape", "add any assuming_all broadcast is_broadcastable max min mul shape_eq", PURE),
    **rows(
        "shape",
        """concat const_shape const_size const_witness dim div from_extent_tensor from_extents get_extent
        index_to_size num_elements rank shape_of size_to_index split_at to_extent_tensor value_as_shape
        value_of with_shape""",
        PURE,
    ),
    **rows("shape", "cstr_broadcastable cstr_eq cstr_require debug_print", OBSERVABLE),
    # Its ops are right only under its assumption, so it keeps its own.
    "shape.assuming": PURE,
    "shape.assuming_yield": TERMINATOR,
}

# memref, affine's accesses, vector, bufferization and ml_program's globals
_BUFFERS = {
    **rows("memref", "alloc alloca", ALLOCATES),
    "memref.realloc": OpInfo(reads=(0,), writes=(0,), allocates=True),
    "memref.dealloc": OpInfo(writes=(0,)),
    "memref.load": LOAD,
    "memref.store": _STORE,
    "memref.copy": OpInfo(reads=(0,), writes=(1,)),
    **rows("memref", "atomic_rmw generic_atomic_rmw", BARRIER),
    **rows(
        "memref",
        """cast collapse_shape expand_shape extract_strided_metadata memory_space_cast reinterpret_cast
        subview transpose view""",
        VIEW,
    ),
    "memref.reshape": OpInfo(view_of=0, reads=(1,)),  # The new shape lies in a buffer.
    # In LLVM 19 it has no result, and counts by being there.
    "memref.assume_alignment": unless(lambda op: not len(op.results), OBSERVABLE, usually=VIEW),
    **rows("memref", "dim distinct_objects extract_aligned_pointer_as_index rank", PURE),
    "memref.get_global": OpInfo(role=Role.GLOBAL),
    **rows("memref", "global prefetch", OBSERVABLE),
    "memref.alloca_scope": BRANCH,
    **rows("memref", "alloca_scope.return atomic_yield", TERMINATOR),
    **rows("affine", "load vector_load", LOAD),
    **rows("affine", "store vector_store", _STORE),
    "affine.prefetch": OBSERVABLE,
    **rows("vector", "expandload load maskedload", LOAD),
    **rows("vector", "gather transfer_read", unless(_on_tensor, PURE, usually=LOAD)),
    "vector.store": _STORE,
    "vector.transfer_write": unless(lambda op: len(op.results) > 0, PURE, usually=_STORE),
    **rows("vector", "compressstore maskedstore", OpInfo(writes=(0,))),
    "vector.scatter": unless(_on_tensor, PURE, usually=OpInfo(writes=(0,))),
    "vector.type_cast": VIEW,
    "vector.fma": COMMUTES,
    **rows(
        "vector",
        """bitcast broadcast constant_mask contract create_mask deinterleave extract extract_strided_slice
        extractelement flat_transpose from_elements insert insert_strided_slice insertelement interleave
        matrix_multiply multi_reduction outerproduct reduction reshape scalable.extract scalable.insert scan
        shape_cast shuffle splat step to_elements transpose vscale""",
        PURE,
    ),
    # Isolated, because the op under a mask doesn't compute what the same op outside does.
    "vector.mask": PURE,
    "vector.yield": TERMINATOR,
    "vector.print": OBSERVABLE,
    "bufferization.alloc_tensor": ALLOCATES,
    "bufferization.clone": OpInfo(reads=(0,), observable=True),  # It may return its operand, or a copy.
    "bufferization.to_tensor": OpInfo(reads=(0,)),
    # The buffer may or may not be shared with another of the same tensor, which shows once it is written.
    **rows(
        "bufferization",
        "to_buffer to_memref",
        unless(lambda op: "read_only" in op.attributes, PURE, usually=OBSERVABLE),
    ),
    "bufferization.materialize_in_destination": OpInfo(writes=(1,), observable=True),
    "bufferization.dealloc_tensor": OBSERVABLE,
    "ml_program.global": OBSERVABLE,
    "ml_program.global_load_const": PURE,
    "ml_program.global_load": OpInfo(reads=ANYWHERE),
    "ml_program.global_store": BARRIER,
}

# The plain part of llvm. Inline assembly and exceptions stay opaque.
_LLVM = {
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

OPS = _CONTROL | _SCALARS | _BUFFERS | _LLVM
