"""Passes one more value out of StableHLO's blocks, ops and functions."""

import re
from collections.abc import Sequence

import numpy as np

from dedup_core.ir.bindings import JAXLIB, Block, Op, Type, Value
from dedup_core.ir.navigate import blocks_in, ops_in

ir = JAXLIB.ir


def constant(value: object) -> Value:
    return JAXLIB.load("dialects.stablehlo").constant(ir.DenseElementsAttr.get(np.asarray(value, np.int64)))


def return_also(block: Block, value: Value) -> None:
    end = ops_in(block)[-1]
    ir.Operation.create(end.name, [], [*end.operands, value], ip=ir.InsertionPoint(end))
    end.erase()


def add_function_result(function: Op, type_: Type) -> None:
    """Bring a function's type up to date with its block's arguments and a last result."""
    arguments = [value.type for value in blocks_in(function)[0].arguments]
    results = [*function.attributes["function_type"].value.results, type_]
    function.attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get(arguments, results))


def add_result(op: Op, type_: Type, operands: Sequence[Value] = ()) -> Value:
    """Rebuild an op with a further result, and perhaps further operands."""
    settings = {name: op.attributes[name] for name in op.attributes if name != "mhlo.sharding"}
    key = "out_shardings" if op.name == "sdy.manual_computation" else "sdy.sharding"
    if key in settings:
        shardings = str(settings[key]).removesuffix("]>")
        mesh = re.findall(r"<(@[^,]+|mesh<.*?>),", shardings)[0]
        settings[key] = ir.Attribute.parse(f"{shardings}, <{mesh}, [{{}}]>]>")
    types = [*(value.type for value in op.results), type_]
    with ir.InsertionPoint(op), op.location:
        new = ir.Operation.create(
            op.name, types, [*op.operands, *operands], settings, regions=len(op.regions)
        )
    for block, region in zip(blocks_in(op), new.regions, strict=True):
        block.append_to(region)
    for old, value in zip(op.results, new.results, strict=False):
        old.replace_all_uses_with(value)
    op.erase()
    return new.results[len(types) - 1]
