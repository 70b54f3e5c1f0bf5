"""Memory: memref, affine's accesses, vector, bufferization and ml_program's globals."""

from dedup_core.ir.bindings import Op
from dedup_core.ops.rows import (
    ALLOCATES,
    BARRIER,
    BRANCH,
    COMMUTES,
    LOAD,
    OBSERVABLE,
    TERMINATOR,
    VIEW,
    is_memref,
    rows,
    unless,
)
from dedup_core.ops.semantics import ANYWHERE, PURE, OpInfo, Role

_STORE = OpInfo(writes=(1,))


def _on_tensor(op: Op) -> bool:
    return not is_memref(op.operands[0])


OPS = {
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
