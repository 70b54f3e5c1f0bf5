"""The module that XLA compiles for one function and one set of shapes."""

import re
from collections.abc import Iterator, Sequence

from jaxlib import _jax

from dedup_core.check.slots import Array, Shape
from dedup_core.check.subject import Entry, Subject, parts, signature_of
from dedup_core.check.xla.collectives import outsource_collectives
from dedup_core.check.xla.counting import Counter
from dedup_core.check.xla.devices import Devices, drop_null_channels, drop_shardings
from dedup_core.check.xla.rendezvous import Site
from dedup_core.check.xla.unsupported import expand_reducers, inline_async, inline_resources
from dedup_core.ir.bindings import JAXLIB, Module, Type, Value
from dedup_core.ir.llvm19 import attribute
from dedup_core.ir.navigate import ops_in

ir = JAXLIB.ir


def build_module(
    subject: Subject, entry: Entry, shapes: Sequence[Shape], devices: Devices, steps: int
) -> tuple[Module, Array | None, list[Site]]:
    """A module whose `@main` calls the function, its counts, and the collectives left to the host.

    Counts that aren't fixed are the last result of `@main`, unless the module can't be given more results.
    """
    linked, names = subject.link(entry.needs)
    meshes = "\n".join(str(op) for op in subject.symbols.values() if op.name == "sdy.mesh")
    functions = linked.operation.get_asm(assume_verified=True)
    with JAXLIB.new_context(), ir.Location.unknown():
        module = ir.Module.parse(functions.replace("module {", f"module {{\n{meshes}", 1))
        inline_resources(module)
        types = [
            ir.Type.parse(slot.spelled("tensor", shape))
            for slot, shape in zip(entry.arguments, shapes, strict=True)
        ]
        _add_main(module, names[entry.path], types)
        if "mhlo." in functions:
            module = ir.Module.parse(_jax.mlir.mhlo_to_stablehlo(module.operation.get_asm().encode()))
        if "?" in functions:
            module = ir.Module.parse(_jax.mlir.refine_polymorphic_shapes(module.operation.get_asm().encode()))
        if not devices.partitioned:
            drop_shardings(module)
            inline_async(module)
        # In HLO, the results of a manual computation must pair off with those of the custom call after it.
        rigid = "LocalToGlobalShape" in functions and re.search(r"hlo\.(while|case|if)\b", functions)
        counts = None if rigid else Counter(module, steps).of_function("main")
        if devices.partitioned:
            drop_null_channels(module)
            expand_reducers(module, devices.layout.count)
        sites = [] if devices.partitioned else outsource_collectives(module, devices.layout)
        if (settings := attribute(subject.module.operation, "mhlo.frontend_attributes")) is not None:
            module.operation.attributes["mhlo.frontend_attributes"] = ir.Attribute.parse(str(settings))
    return module, counts, sites


def _add_main(module: Module, callee: str, types: list[Type]) -> None:
    """It takes and returns plain tensors, and its arguments have static shapes."""
    hlo, func = JAXLIB.load("dialects.stablehlo"), JAXLIB.load("dialects.func")
    function = next(op for op in ops_in(module.body) if op.attributes["sym_name"].value == callee)
    parameters, results = signature_of(function)

    def pack(type_: Type, given: Iterator[Value]) -> Value:
        if (members := parts(type_)) is not None:
            return hlo.tuple([pack(member, given) for member in members])
        value = next(given)
        return value if value.type == type_ else hlo.convert(type_, value)

    def unpack(value: Value) -> list[Value]:
        if (members := parts(value.type)) is None:
            return [value]
        return [leaf for n in range(len(members)) for leaf in unpack(hlo.get_tuple_element(value, n))]

    main = func.FuncOp("main", (types, []), ip=ir.InsertionPoint(module.body))
    with ir.InsertionPoint(main.add_entry_block()):
        given = iter(main.arguments)
        call = func.CallOp(results, callee, [pack(type_, given) for type_ in parameters])
        returned = [leaf for value in call.results for leaf in unpack(value)]
        func.ReturnOp(returned)
    main.attributes["function_type"] = ir.TypeAttr.get(
        ir.FunctionType.get(types, [value.type for value in returned])
    )
