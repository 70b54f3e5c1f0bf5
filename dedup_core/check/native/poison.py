"""Gives an op whose result is undefined, such as an oversize shift, the trial's poison value instead."""

import re

from dedup_core.check.native.editor import (
    Editor,
    any_lane,
    constant,
    element_of,
    from_word,
    ir,
    like,
    width_of,
)
from dedup_core.ir.bindings import Op
from dedup_core.ir.llvm19 import attribute

_SHIFT = re.compile(r"arith\.sh(li|r[su]i)|index\.sh(l|r[su])|llvm\.(shl|[al]shr)")
_FLAGS = ("overflowFlags", "fastmath", "fastmathFlags", "isExact", "nonNeg")


def mark_poison(op: Op, editor: Editor) -> None:
    """Instrument an arithmetic op with one result."""
    if conditions := _poison_conditions(op):
        _poison_result(op, conditions, editor)


def _poison_conditions(op: Op) -> list[str]:
    """Texts that each set `%$` where the op gives poison. The op's result follows its operands.

    The op loses its flags, so that LLVM draws no conclusions from them.
    """
    flags = ""
    for key in _FLAGS:
        if (flag := attribute(op, key)) is not None and "<none>" not in str(flag):
            flags += f" {key} {str(flag).partition('<')[2].replace('fast', 'nnan ninf')}"
            if key in ("isExact", "nonNeg") or op.name.startswith("llvm."):
                del op.attributes[key]
            else:
                op.attributes[key] = ir.Attribute.parse(f"{str(flag).partition('<')[0]}<none>")
    name, result = op.name, f"%a{len(op.operands)}"
    conditions = []
    if _SHIFT.fullmatch(name):
        type_ = op.result.type
        conditions.append(
            f"%$.w = {constant(width_of(type_), type_)}\n%$ = arith.cmpi uge, %a1, %$.w : {type_}"
        )
    if name.endswith(("fptosi", "fptoui")):
        conditions.append(_out_of_range(op))
    if not flags or not name.startswith(("arith.", "math.")):
        return conditions
    type_ = op.operands[0].type
    conditions += [_overflows(op, sign) for sign in "su" if f"n{sign}w" in flags]
    if "nonNeg" in flags:
        conditions.append(f"%$.0 = {constant(0, type_)}\n%$ = arith.cmpi slt, %a0, %$.0 : {type_}")
    if "isExact" in flags:
        undo = "muli" if "div" in name else "shli"
        conditions.append(
            f"%$.0 = arith.{undo} {result}, %a1 : {type_}\n%$ = arith.cmpi ne, %$.0, %a0 : {type_}"
        )
    for n, value in enumerate([*op.operands, op.result]):
        if isinstance(element_of(value.type), ir.FloatType):
            tests = [test for flag, test in (("nnan", "isnan"), ("ninf", "isinf")) if flag in flags]
            conditions += [f"%$ = math.{test} %a{n} : {value.type}" for test in tests]
    return conditions


def _out_of_range(op: Op) -> str:
    source, width = op.operands[0].type, width_of(op.result.type)
    double = ir.Type.parse(like(source, "f64"))
    low, high = (-(2.0 ** (width - 1)), 2.0 ** (width - 1)) if op.name.endswith("si") else (0.0, 2.0**width)
    return f"""%$.x = arith.{"bitcast" if source == double else "extf"} %a0 : {source} to {double}
        %$.whole = math.trunc %$.x : {double}
        %$.low = {constant(f"{low:.1f}", double)}
        %$.high = {constant(f"{high:.1f}", double)}
        %$.under = arith.cmpf ult, %$.whole, %$.low : {double}
        %$.over = arith.cmpf uge, %$.whole, %$.high : {double}
        %$ = arith.ori %$.under, %$.over : {like(source, "i1")}"""


def _overflows(op: Op, sign: str) -> str:
    """The op overflows if it gives another number when done at twice the width."""
    source = op.operands[0].type
    wide = like(source, f"i{2 * width_of(source)}")
    is_index = isinstance(element_of(source), ir.IndexType)
    extend = f"ext{sign}i" if not is_index else "index_cast" if sign == "s" else "index_castui"
    values = [*op.operands, op.result]
    lines = [f"%$.{n} = arith.{extend} %a{n} : {value.type} to {wide}" for n, value in enumerate(values)]
    if op.name == "arith.trunci":
        return "\n".join([*lines, f"%$ = arith.cmpi ne, %$.0, %$.1 : {wide}"])
    if op.name == "arith.shli":  # An oversize amount has a condition of its own, and must not spoil this one.
        lines[1] = f"""%$.n = arith.{extend} %a1 : {source} to {wide}
            %$.w = {constant(width_of(source), ir.Type.parse(wide))}
            %$.1 = arith.minui %$.n, %$.w : {wide}"""
    lines += [f"%$.true = {op.name} %$.0, %$.1 : {wide}", f"%$ = arith.cmpi ne, %$.true, %$.2 : {wide}"]
    return "\n".join(lines)


def _poison_result(op: Op, conditions: list[str], editor: Editor) -> None:
    type_, flags = op.result.type, like(op.result.type, "i1")
    lines = [f"%bad0 = arith.constant {f'dense<false> : {flags}' if flags != 'i1' else 'false'}"]
    for n, condition in enumerate(conditions):
        lines.append(condition.replace("%$", f"%if{n}"))
        lines.append(f"%bad{n + 1} = arith.select %bad{n}, %bad{n}, %if{n} : {flags}, {flags}")
    bad = f"%bad{len(conditions)}"
    lines.append(f"""{any_lane("%any", bad, type_)}
        %word = llvm.call @poison(%any) : (i1) -> i64
        {from_word("%poison", "%word", type_)}
        %r0 = arith.select {bad}, %poison, %a{len(op.operands)} : {flags}, {type_}""")
    with ir.InsertionPoint.after(op):
        (checked,) = editor.call([*op.operands, op.result], [type_], "\n".join(lines))
    op.result.replace_all_uses_except(checked, checked.owner.operation)
