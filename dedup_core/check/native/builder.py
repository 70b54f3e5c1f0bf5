"""Puts calls of small helper functions, written as MLIR text, into a module."""

import re
from collections.abc import Iterable, Sequence

from dedup_core.ir.bindings import TORCH_MLIR, Module, Op, Type, Value
from dedup_core.ir.navigate import attribute_value, ops_in

ir = TORCH_MLIR.ir


class Builder:
    """A function's lines take %a0, %a1 and so on, and define %r0, %r1 and so on, of the given types."""

    def __init__(self) -> None:
        self._functions: dict[tuple[str, str], str] = {}
        self._declarations: dict[str, None] = {}

    def call(self, arguments: Sequence[Value], results: Sequence[object], *lines: str) -> list[Value]:
        """Call a helper at the current insertion point."""
        callee = ir.FlatSymbolRefAttr.get(self.define([value.type for value in arguments], results, lines))
        return list(
            build("func.call", arguments, map(ir.Type.parse, map(str, results)), callee=callee).results
        )

    def define(
        self, arguments: Sequence[object], results: Sequence[object], lines: Sequence[str], name: str = ""
    ) -> str:
        """A function with a name is public. Equal ones without a name are defined once."""
        parameters = ", ".join(f"%a{n}: {type_}" for n, type_ in enumerate(arguments))
        types = ", ".join(map(str, results))
        returned = f"{', '.join(f'%r{n}' for n in range(len(results)))} : {types}" if results else ""
        body = "\n".join([*lines, f"return {returned}"])
        text = "\n".join([f"({parameters}) -> ({types}) {{", *constants_in(body), body, "}"])
        return self._functions.setdefault((name, text), name or f"helper{len(self._functions)}")

    def declare(self, text: str) -> None:
        """Add the text of symbols that the functions refer to. The module's own take their place."""
        self._declarations[text] = None

    def finish(self, module: Module) -> None:
        texts = [
            f"func.func {'public' if public else 'private'} @{name}{text}"
            for (public, text), name in self._functions.items()
        ]
        added = ir.Module.parse("\n".join([*self._declarations, *texts]))
        known = {attribute_value(op, "sym_name") for op in ops_in(module.body)}
        for op in ops_in(added.body):
            if attribute_value(op, "sym_name") not in known:
                module.body.append(op)


def constants_in(text: str) -> list[str]:
    """Definitions for the names in a text that spell out a number, such as %index.0 and %i1.1."""
    numbers = dict.fromkeys(re.findall(r"%(i\d+|index)\.(\w+)", text))
    return [f"%{type_}.{number} = arith.constant {number} : {type_}" for type_, number in numbers]


def build(
    name: str, /, operands: Sequence[Value] = (), results: Iterable[Type] = (), **attributes: object
) -> Op:
    op: Op = ir.Operation.create(name, list(results), list(operands), attributes).operation
    return op


def call_runtime(name: str, arguments: Sequence[Value] = (), results: Iterable[Type] = ()) -> Op:
    return build(
        "llvm.call",
        arguments,
        results,
        callee=ir.FlatSymbolRefAttr.get(name),
        operandSegmentSizes=ir.DenseI32ArrayAttr.get([len(arguments), 0]),
        op_bundle_sizes=ir.DenseI32ArrayAttr.get([]),
    )


def integer(number: int, width: int = 64) -> Value:
    type_ = ir.IntegerType.get_signless(width)
    return build("arith.constant", [], [type_], value=ir.IntegerAttr.get(type_, number)).result


def require(condition: Value, message: str) -> None:
    build("cf.assert", [condition], msg=ir.StringAttr.get(message))
