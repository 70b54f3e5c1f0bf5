"""Counts the work of a StableHLO function.

Straight-line code is counted as it stands. A function with a loop or a branch gets one more result, a tensor
of counts, which its loops carry and its branches return. The loops also stop when their steps run out.
"""

import math
import re
from functools import reduce

import numpy as np

from dedup_core.check.slots import Array, Slot
from dedup_core.check.xla.extending import add_function_result, add_result, constant, return_also
from dedup_core.ir.bindings import JAXLIB, Block, Module, Op, Value
from dedup_core.ir.navigate import blocks_in, ops_in, walk

ir = JAXLIB.ir

FLOAT_OPS, ALL_REDUCES, BYTES, STEPS = range(4)
_BRANCHES = ("stablehlo.case", "stablehlo.if", "sdy.manual_computation")
_ARITHMETIC = re.compile(
    r"stablehlo\.(add|subtract|multiply|divide|remainder|power|maximum|minimum|clamp|negate|abs|sign|atan2"
    r"|r?sqrt|cbrt|exponential\w*|log\w*|sine|cosine|tanh?|floor|ceil|round_\w+)|chlo\.(?!constant|top_k).*"
)


class Counter:
    def __init__(self, module: Module, steps: int) -> None:
        self._functions = {
            op.attributes["sym_name"].value: op for op in ops_in(module.body) if op.name == "func.func"
        }
        self._steps, self._type = steps, ir.Type.parse("tensor<4xi64>")
        self._known: dict[str, Array | None] = {}

    def of_function(self, name: str) -> Array | None:
        """A function's counts, or None if it now returns them."""
        if name not in self._known:
            self._known[name] = np.zeros(4, np.int64)  # XLA refuses recursion later.
            function = self._functions[name]
            block = blocks_in(function)[0]
            fixed, varying = self._of_block(block)
            self._known[name] = None if varying else fixed
            if varying:
                _return_counts(block, fixed, varying)
                add_function_result(function, self._type)
        return self._known[name]

    def _of_block(self, block: Block) -> tuple[Array, list[Value]]:
        """The counts that are known now, and the values that will hold the others."""
        fixed, varying = np.zeros(4, np.int64), []
        for op in ops_in(block):
            if op.name == "stablehlo.while":
                varying.append(self._of_loop(op))
            elif op.name in _BRANCHES:
                counts = [(inner, *self._of_block(inner)) for inner in blocks_in(op)]
                if len(counts) == 1 and not counts[0][2]:
                    fixed += counts[0][1]
                    continue
                for branch in counts:
                    _return_counts(*branch)
                varying.append(add_result(op, self._type))
            elif op.name == "func.call":
                known = self.of_function(op.attributes["callee"].value)
                if known is None:
                    varying.append(add_result(op, self._type))
                else:
                    fixed += known
            else:
                fixed += _of_op(op)
        return fixed, varying

    def _of_loop(self, loop: Op) -> Value:
        condition, body = blocks_in(loop)
        each_test = sum((_of_op(op) for op in ops_in(condition)), np.zeros(4, np.int64))
        fixed, varying = self._of_block(body)
        fixed[STEPS] += 1
        _return_counts(body, fixed + each_test, [*varying, body.add_argument(self._type, loop.location)])
        so_far = condition.add_argument(self._type, loop.location)
        end = ops_in(condition)[-1]
        hlo = JAXLIB.load("dialects.stablehlo")
        with ir.InsertionPoint(end):
            steps = hlo.reshape(ir.Type.parse("tensor<i64>"), hlo.slice(so_far, [STEPS], [STEPS + 1], [1]))
            less = hlo.ComparisonDirectionAttr.get("LT")
            end.operands[0] = hlo.and_(end.operands[0], hlo.compare(steps, constant(self._steps), less))
        with ir.InsertionPoint(loop):
            return add_result(loop, self._type, [constant(each_test)])


def _return_counts(block: Block, fixed: Array, varying: list[Value]) -> None:
    with ir.InsertionPoint(ops_in(block)[-1]):
        total = reduce(JAXLIB.load("dialects.stablehlo").add, varying, constant(fixed))
    return_also(block, total)


def _size(value: Value) -> int:
    return math.prod(max(size, 1) for size in getattr(value.type, "shape", ()))


def _is_float(value: Value) -> bool:
    return isinstance(getattr(value.type, "element_type", None), ir.FloatType | ir.ComplexType)


def _of_op(op: Op) -> Array:
    counts = np.zeros(4, np.int64)
    if op.name == "stablehlo.all_reduce":
        counts[ALL_REDUCES] = 1
        counts[BYTES] = sum(_size(value) * Slot.of(value.type).element.dtype.itemsize for value in op.results)
    else:
        counts[FLOAT_OPS] = _float_ops(op)
    return counts


def _float_ops(op: Op) -> int:
    name = op.name.removeprefix("stablehlo.")
    if name in ("reduce", "reduce_window", "scatter", "select_and_scatter", "map"):
        times = _size(op.operands[{"scatter": len(op.operands) - 1, "select_and_scatter": 1}.get(name, 0)])
        if name == "reduce_window":
            times = _size(op.results[0]) * math.prod(op.attributes["window_dimensions"])
        return times * sum(map(_float_ops, walk(op)[1:]))
    if not len(op.results) or not _is_float(op.results[0]):
        return 0
    hlo = JAXLIB.load("dialects.stablehlo")
    size = _size(op.results[0])
    if name == "dot_general":
        axes = hlo.DotDimensionNumbers(op.attributes["dot_dimension_numbers"]).lhs_contracting_dimensions
        return 2 * size * math.prod(max(op.operands[0].type.shape[axis], 1) for axis in axes)
    if name == "dot":
        return 2 * size * max(int(op.operands[1].type.shape[0]), 1)
    if name == "convolution":
        axis = hlo.ConvDimensionNumbers(op.attributes["dimension_numbers"]).kernel_output_feature_dimension
        return 2 * size * _size(op.operands[1]) // max(int(op.operands[1].type.shape[axis]), 1)
    return size if _ARITHMETIC.fullmatch(op.name) else 0
