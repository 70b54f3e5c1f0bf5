"""Whole-array ops: tensor, linalg, quant, tosa, and shard (called mesh up to LLVM 20)."""

from collections.abc import Callable
from dataclasses import replace

from dedup_core.ir.bindings import Op, Value
from dedup_core.ir.navigate import ancestors, integers
from dedup_core.ir.types import is_tensor
from dedup_core.ops.rows import (
    BARRIER,
    COLLECTIVE,
    COMMUTES,
    CONSTANT,
    LOOP,
    OBSERVABLE,
    TERMINATOR,
    Table,
    algebra,
    is_memref,
    rows,
    touches_memrefs,
    unless,
)
from dedup_core.ops.semantics import ANYWHERE, PURE, OpInfo, Role

TO_TENSOR = "bufferization.to_tensor"
TO_BUFFER = ("bufferization.to_buffer", "bufferization.to_memref")
SELECT = "arith.select"
"""It is lowered to a view or to an elementwise op."""
_WRITES_SECOND_OPERAND = {
    *rows("tensor", "insert insert_slice pack parallel_insert_slice scatter unpack", PURE),
    *rows("linalg", "pack unpack", PURE),
    "vector.transfer_write",
    "bufferization.materialize_in_destination",
}
_PASSES_TENSORS_ON = {
    *rows("tensor", "bitcast cast collapse_shape expand_shape extract_slice reshape", PURE),
    *rows("func", "call call_indirect", PURE),
    "builtin.unrealized_conversion_cast",
}


def destinations(op: Op) -> list[Value]:
    """The tensor operands that bufferization may overwrite with an op's results. Where in doubt, all."""
    operands = list(op.operands)
    if op.name in _WRITES_SECOND_OPERAND:
        operands = operands[1:2]
    elif op.name.startswith("linalg."):
        operands = operands[len(operands) - len(op.results) :]
    elif op.name in _PASSES_TENSORS_ON or len(op.regions) or not any(map(is_tensor, op.results.types)):
        return []
    return [value for value in operands if is_tensor(value.type)]


def _linalg(on_tensors: OpInfo, outputs: Callable[[Op], range]) -> OpInfo:
    """A linalg op is pure on tensors. It reads the buffers among its operands, and writes its outputs."""

    def refine(op: Op) -> OpInfo:
        buffers = tuple(index for index, value in enumerate(op.operands) if is_memref(value))
        if not buffers:
            return on_tensors
        written = outputs(op)
        return replace(on_tensors, reads=buffers, writes=tuple(i for i in buffers if i in written))

    return replace(on_tensors, refine=refine)


def _after_inputs(op: Op) -> range:
    return range(integers(op, "operandSegmentSizes")[0], len(op.operands))


def _last(op: Op) -> range:
    return range(len(op.operands) - 1, len(op.operands))


def _second_half(op: Op) -> range:
    return range(len(op.operands) // 2, len(op.operands))


def _in_nested_linalg(op: Op) -> bool:
    return sum(outer.name.startswith("linalg.") for outer in ancestors(op)) > 1


def _sharding(dialect: str, grid: str) -> Table:
    on_tensors = {
        **rows(dialect, "all_gather all_to_all broadcast gather reduce reduce_scatter", COLLECTIVE),
        **rows(dialect, "scatter shift update_halo", COLLECTIVE),
        f"{dialect}.all_reduce": OpInfo(collective=True, role=Role.ALL_REDUCE),
        f"{dialect}.all_slice": PURE,
    }
    return {
        **{
            name: unless(
                touches_memrefs, replace(BARRIER, collective=info.collective, role=info.role), usually=info
            )
            for name, info in on_tensors.items()
        },
        **rows(dialect, "recv send", replace(BARRIER, collective=True)),
        f"{dialect}.{grid}": OBSERVABLE,
        **rows(
            dialect,
            f"""{grid}_shape get_sharding neighbors_linear_indices process_linear_index process_multi_index
            shard shard_shape sharding""",
            PURE,
        ),
    }


OPS = {
    **rows(
        "tensor",
        """bitcast cast concat dim empty extract extract_slice from_elements gather insert insert_slice pack
        rank reshape scatter splat unpack""",
        PURE,
    ),
    **algebra("tensor", reshape="collapse_shape expand_shape"),
    **rows("tensor", "generate pad", LOOP),
    **rows("tensor", "parallel_insert_slice yield", TERMINATOR),
    "linalg.generic": _linalg(LOOP, _after_inputs),
    "linalg.map": _linalg(LOOP, _last),
    "linalg.reduce": _linalg(LOOP, _second_half),
    # A named op's body isn't printed, so it must stay as the parser built it: isolated.
    **rows("linalg", "add max min mul", _linalg(COMMUTES, _last)),
    **rows(
        "linalg",
        """abs batch_matmul batch_matmul_transpose_a batch_matmul_transpose_b batch_matvec batch_mmt4d
        batch_reduce_matmul batch_vecmat broadcast ceil contract conv_1d conv_1d_ncw_fcw conv_1d_nwc_wcf
        conv_2d conv_2d_nchw_fchw conv_2d_nchw_fchw_q conv_2d_ngchw_fgchw conv_2d_ngchw_gfchw
        conv_2d_ngchw_gfchw_q conv_2d_nhwc_fhwc conv_2d_nhwc_fhwc_q conv_2d_nhwc_hwcf conv_2d_nhwc_hwcf_q
        conv_2d_nhwgc_gfhwc conv_2d_nhwgc_gfhwc_q conv_3d conv_3d_ncdhw_fcdhw conv_3d_ndhwc_dhwcf
        conv_3d_ndhwc_dhwcf_q copy depthwise_conv_1d_ncw_cw depthwise_conv_1d_nwc_wc depthwise_conv_1d_nwc_wcm
        depthwise_conv_2d_nchw_chw depthwise_conv_2d_nhwc_hwc depthwise_conv_2d_nhwc_hwc_q
        depthwise_conv_2d_nhwc_hwcm depthwise_conv_2d_nhwc_hwcm_q depthwise_conv_3d_ncdhw_cdhw
        depthwise_conv_3d_ndhwc_dhwc depthwise_conv_3d_ndhwc_dhwcm div div_unsigned dot elementwise
        elemwise_binary elemwise_unary erf exp fill fill_rng_2d floor log matmul matmul_transpose_a
        matmul_transpose_b matvec mmt4d negf pooling_nchw_max pooling_nchw_sum pooling_ncw_max pooling_ncw_sum
        pooling_ndhwc_max pooling_ndhwc_min pooling_ndhwc_sum pooling_nhwc_max pooling_nhwc_max_unsigned
        pooling_nhwc_min pooling_nhwc_min_unsigned pooling_nhwc_sum pooling_nwc_max pooling_nwc_max_unsigned
        pooling_nwc_min pooling_nwc_min_unsigned pooling_nwc_sum powf quantized_batch_matmul quantized_matmul
        reciprocal round rsqrt select softmax sqrt square sub tanh transpose vecmat winograd_filter_transform
        winograd_input_transform winograd_output_transform""",
        _linalg(PURE, _last),
    ),
    **rows("linalg", "pack unpack", _linalg(PURE, lambda op: range(1, 2))),
    # It counts the loops of the nearest linalg op, so one in an inner op is not the one in the outer.
    "linalg.index": unless(_in_nested_linalg, OBSERVABLE, usually=PURE),
    "linalg.yield": TERMINATOR,
    # What torch-mlir lowers to where linalg has no form, such as `cumsum`.
    **rows("tm_tensor", "attention scan scatter sort topk", unless(touches_memrefs, BARRIER, usually=PURE)),
    "tm_tensor.yield": TERMINATOR,
    **rows("quant", "dcast qcast scast", PURE),
    "tosa.const": CONSTANT,
    **rows(
        "tosa",
        "add bitwise_and bitwise_or bitwise_xor equal logical_and logical_or logical_xor maximum minimum mul",
        COMMUTES,
    ),
    **rows(
        "tosa",
        """abs add_shape apply_scale argmax arithmetic_right_shift avg_pool2d avg_pool2d_adaptive bitwise_not
        cast cast_from_block_scaled cast_to_block_scaled ceil clamp clz concat concat_shape const_shape conv2d
        conv2d_block_scaled conv3d cos depthwise_conv2d dim div_ceil_shape div_floor_shape erf exp exp2_shape
        fft2d floor fully_connected gather greater greater_equal identity int_div intdiv log log2_ceil_shape
        log2_floor_shape logical_left_shift logical_not logical_right_shift matmul matmul_t
        matmul_t_block_scaled max_pool2d max_pool2d_adaptive max_shape min_shape mod_shape mul_shape negate
        pad pow reciprocal reduce_all reduce_any reduce_max reduce_min reduce_prod reduce_product reduce_sum
        rescale reshape reshape_block_scaled resize reverse rfft2d row_gather row_gather_block_scaled rsqrt
        scatter select sigmoid sin slice slice_shape sub sub_shape table tanh tile transpose
        transpose_conv2d""",
        PURE,
    ),
    # TOSA's specification has these take all their values as arguments: isolated.
    **rows("tosa", "cond_if while_loop", PURE),
    "tosa.yield": TERMINATOR,
    **rows("tosa", "assert_equal_shape variable", OBSERVABLE),
    **rows("tosa", "variable.read variable_read", OpInfo(reads=ANYWHERE)),
    **rows("tosa", "variable.write variable_write", BARRIER),
    **_sharding("shard", "grid"),
    **_sharding("mesh", "mesh"),
}
