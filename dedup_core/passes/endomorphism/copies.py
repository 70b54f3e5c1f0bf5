"""Copy an op so that it acts on other values."""

from collections.abc import Sequence

from dedup_core.ir.bindings import Op, Type, Value, ir_of
from dedup_core.ir.edit import Edit
from dedup_core.ir.llvm19 import attribute, attributes
from dedup_core.ir.navigate import blocks_in, result_number
from dedup_core.passes.endomorphism.algebra import ADDITION_FOR, is_subtraction

_NO_PROMISE = {"overflowFlags": "#arith.overflow<none>", "fastmath": "#arith.fastmath<none>"}


def drop_promises(edit: Edit, op: Op) -> None:
    """Clear flags such as `nsw` and `ninf`. They spoke of values that the op no longer computes."""
    for name, nothing in _NO_PROMISE.items():
        flags = attribute(op, name)
        if flags is not None and str(flags).startswith("#arith.") and str(flags) != nothing:
            edit.set_attribute(op, name, ir_of(op).Attribute.parse(nothing))


def redo(edit: Edit, op: Op, operands: Sequence[Value], result_type: Type, *, at: Op) -> Value:
    """The result of a copy of an op on other operands."""
    copy = edit.clone(op, at=at, operands=operands, types=[result_type])
    drop_promises(edit, copy)
    return copy.results[0]


def combine(edit: Edit, op: Op, left: Value, right: Value, *, at: Op) -> Value:
    """Join two terms by the associative operation that `op` performs or, for a subtraction, undoes."""
    if is_subtraction(op):
        return edit.create(ADDITION_FOR[op.name], [left, right], [left.type], at=at, origin=op).results[0]
    return redo(edit, op, [left, right], left.type, at=at)


def argument_of(result: Value) -> Value:
    """The `x` of an `f(x)`."""
    return result.owner.operands[result_number(result)]


def apply_f(edit: Edit, f: Op, arguments: Sequence[Value], types: Sequence[Type], *, at: Op) -> Op:
    """A copy of `f` that acts on other values, however many the original took."""
    if len(f.results) == len(arguments):
        copy = edit.clone(f, at=at, operands=arguments, types=types)
        drop_promises(edit, copy)
        return copy
    # An op can't change its number of results, so a new one takes the regions of a copy.
    donor = edit.clone(f, at=at)
    copy = edit.create(f.name, arguments, types, dict(attributes(f)), at=at, regions=len(f.regions), origin=f)
    for block, region in zip(blocks_in(donor), copy.regions, strict=True):
        block.append_to(region)
    edit.erase(donor)
    return copy
