"""Says in other ops what StableHLO allows and XLA's CPU compiler refuses."""

from itertools import pairwise

from dedup_core.ir.attributes import with_resources_inline
from dedup_core.ir.bindings import JAXLIB, Module, Op, Type, Value
from dedup_core.ir.llvm19 import attribute
from dedup_core.ir.navigate import blocks_in, ops_in, standalone_text, users, walk

ir = JAXLIB.ir


def inline_resources(module: Module) -> None:
    """Replace each `dense_resource` by its data."""
    for op in walk(module.operation):
        value = attribute(op, "value") if op.name.endswith(".constant") else None
        if value is not None and not isinstance(value, ir.DenseElementsAttr):
            inline = with_resources_inline(str(value), standalone_text(op))
            op.attributes["value"] = ir.Attribute.parse(inline)


def inline_async(module: Module) -> None:
    """Do an asynchronous op's work where it starts."""
    for start in [op for op in walk(module.operation) if op.name == "stablehlo.async_start"]:
        if all(user.name == "stablehlo.async_done" for future in start.results for user in users(future)):
            (block,) = blocks_in(start)
            *body, end = ops_in(block)
            for argument, operand in zip(block.arguments, start.operands, strict=True):
                argument.replace_all_uses_with(operand)
            for op in body:
                op.move_before(start)
            for future, value in zip(start.results, end.operands, strict=True):
                for done in users(future):
                    done.result.replace_all_uses_with(value)
                    done.erase()
            start.erase()


def expand_reducers(module: Module, devices: int) -> None:
    """An all-reduce with an unusual reducer becomes an all-gather, and a fold in the order of the group."""
    for op in walk(module.operation):
        if op.name == "stablehlo.all_reduce" and not plain_reducer(op):
            size = getattr(op.attributes["replica_groups"].type, "shape", [0])[-1] or devices
            with ir.InsertionPoint(op):
                for operand, result in zip(op.operands, op.results, strict=True):
                    result.replace_all_uses_with(fold(op, _gather(op, operand, result.type, size)))
            op.erase()


def plain_reducer(op: Op) -> str | None:
    """The name of the one op that a reducer applies, if any implementation of it gives the same."""
    (block,) = blocks_in(op)
    first, *rest = body = ops_in(block)
    # Whether XLA's own minimum and maximum keep a NaN depends on which device has it.
    is_float = isinstance(block.arguments[0].type.element_type, ir.FloatType)
    plain = ("add", "multiply") if is_float else ("add", "multiply", "minimum", "maximum")
    name: str = first.name.removeprefix("stablehlo.")
    is_plain = (
        all(each.name == "sdy.sharding_constraint" for each in rest[:-1])
        and name in plain
        and set(first.operands) == set(block.arguments)
        and all(later.operands[0] == earlier.result for earlier, later in pairwise(body))
    )
    return name if is_plain else None


def stacked(count: int, type_: Type) -> Type:
    return ir.RankedTensorType.get([count, *type_.shape], type_.element_type)


def _gather(op: Op, operand: Value, type_: Type, size: int) -> Value:
    hlo = JAXLIB.load("dialects.stablehlo")
    settings = {name: op.attributes[name] for name in op.attributes}
    settings["all_gather_dim"] = ir.IntegerAttr.get(ir.IntegerType.get_signless(64), 0)
    own = hlo.reshape(stacked(1, type_), hlo.convert(type_, operand))
    return ir.Operation.create("stablehlo.all_gather", [stacked(size, type_)], [own], settings).result


def fold(op: Op, gathered: Value) -> Value:
    """Apply an op's reducer along the first axis."""
    hlo = JAXLIB.load("dialects.stablehlo")
    size, *shape = gathered.type.shape
    type_, rank = ir.RankedTensorType.get(shape, gathered.type.element_type), len(shape)
    total, *rows = (
        hlo.reshape(type_, hlo.slice(gathered, [n, *[0] * rank], [n + 1, *shape], [1] * (rank + 1)))
        for n in range(size)
    )
    axes = {"dimensions": ir.DenseI64ArrayAttr.get(list(range(rank)))}
    for row in rows:
        step = ir.Operation.create("stablehlo.map", [type_], [total, row], axes, regions=1)
        copy = op.clone(ip=False).operation
        blocks_in(copy)[0].append_to(step.regions[0])
        total = step.result
    return total
