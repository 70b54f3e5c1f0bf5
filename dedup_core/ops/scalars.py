"""Arithmetic: arith, math, index, complex, ub and shape."""

from dedup_core.ops.rows import (
    COMMUTES,
    CONSTANT,
    FLOAT_COMPARISON,
    INTEGER_COMPARISON,
    OBSERVABLE,
    TERMINATOR,
    algebra,
    comparison,
    rows,
)
from dedup_core.ops.semantics import PURE, OpInfo

OPS = {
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
