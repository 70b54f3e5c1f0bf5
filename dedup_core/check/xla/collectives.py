"""Turns the collectives of a program whose devices have inputs of their own into calls to the host.

XLA's own collectives hang when devices fall out of step, and XLA moves and removes them as if that never
happened. A call takes a turn, a scalar that the call before it gave, so the calls keep the order of the text.
"""

import numpy as np

from dedup_core.check.job import CannotRun
from dedup_core.check.runs import Layout
from dedup_core.check.xla.devices import groups_of, is_collective, whole_groups
from dedup_core.check.xla.extending import add_function_result, add_result, constant, return_also
from dedup_core.check.xla.rendezvous import Site
from dedup_core.check.xla.unsupported import fold, plain_reducer, stacked
from dedup_core.ir.bindings import JAXLIB, Block, Module, Op, Type, Value
from dedup_core.ir.navigate import blocks_in, mention, ops_in, walk

ir = JAXLIB.ir

FINISHED = -1
"""The site number of a device's last call."""
_REDUCERS = {"add": np.add, "multiply": np.multiply, "minimum": np.minimum, "maximum": np.maximum}
_AXES = ("all_gather_dim", "scatter_dimension", "split_dimension", "concat_dimension")


def outsource_collectives(module: Module, layout: Layout) -> list[Site]:
    """The host is called with a turn, a site's number, the device and the operands. Returns the sites."""
    _flatten_ids(module, layout)
    outsourcer = _Outsourcer(module, layout)
    main = outsourcer.functions["main"]
    if outsourcer.communicates(main):
        (block,) = blocks_in(main)
        with ir.InsertionPoint.at_block_begin(block):
            first = constant(0)
        last = outsourcer.block(block, first)
        with ir.InsertionPoint(ops_in(block)[-1]):
            _call_host(last, FINISHED, [], [])
    return outsourcer.sites


class _Outsourcer:
    def __init__(self, module: Module, layout: Layout) -> None:
        self.functions = {op.attributes["sym_name"].value: op for op in ops_in(module.body)}
        self.sites: list[Site] = []
        self._layout = layout
        self._communicating: dict[str, bool] = {}
        self._rewritten: set[str] = set()

    def communicates(self, root: Op) -> bool:
        return any(
            is_collective(op) or ((name := _callee(op)) and self._callee_communicates(name))
            for op in walk(root)
        )

    def block(self, block: Block, turn: Value) -> Value:
        """Rewrite a block that starts with a turn, and return its last turn."""
        for op in filter(self.communicates, ops_in(block)):
            if is_collective(op):
                turn = self._collective(op, turn)
            elif name := _callee(op):
                self._function(name, turn.type)
                turn = add_result(op, turn.type, [turn])
            elif op.name == "stablehlo.while":
                condition, body = blocks_in(op)
                self.block(condition, condition.add_argument(turn.type, op.location))
                return_also(body, self.block(body, body.add_argument(turn.type, op.location)))
                turn = add_result(op, turn.type, [turn])
            elif op.name in ("stablehlo.case", "stablehlo.if"):
                for branch in blocks_in(op):
                    return_also(branch, self.block(branch, turn))
                turn = add_result(op, turn.type)
            else:
                raise CannotRun(f"{mention(op)} has a collective inside")
        return turn

    def _callee_communicates(self, name: str) -> bool:
        if name not in self._communicating:
            self._communicating[name] = False  # XLA refuses recursion later.
            self._communicating[name] = self.communicates(self.functions[name])
        return self._communicating[name]

    def _function(self, name: str, turn_type: Type) -> None:
        if name not in self._rewritten:
            self._rewritten.add(name)
            function = self.functions[name]
            block = blocks_in(function)[0]
            return_also(block, self.block(block, block.add_argument(turn_type, function.location)))
            add_function_result(function, turn_type)

    def _collective(self, op: Op, turn: Value) -> Value:
        site = _site(op, self._layout)
        self.sites.append(site)
        operands, types = list(op.operands), [value.type for value in op.results]
        folds = len(op.regions) > 0 and site.reducer is None
        with ir.InsertionPoint(op):
            if len(op.regions):  # A reducer may work in a wider type than the operands have.
                hlo = JAXLIB.load("dialects.stablehlo")
                operands = [
                    hlo.convert(ir.RankedTensorType.get(value.type.shape, type_.element_type), value)
                    for value, type_ in zip(operands, types, strict=True)
                ]
            if folds:
                size, *others = {len(group) for group in site.groups.values()}
                if others:
                    raise CannotRun(f"{mention(op)} has an unusual reducer, and groups of unequal size")
                types = [stacked(size, type_) for type_ in types]
            turn, *results = _call_host(turn, len(self.sites) - 1, operands, types)
            for old, new in zip(op.results, results, strict=True):
                old.replace_all_uses_with(fold(op, new) if folds else new)
        op.erase()
        return turn


def _callee(op: Op) -> str | None:
    key = {"func.call": "callee", "stablehlo.composite": "decomposition"}.get(op.name)
    return key and op.attributes[key].value


def _site(op: Op, layout: Layout) -> Site:
    groups, sources = groups_of(op, layout), {}
    name, reducer = op.name, plain_reducer(op) if len(op.regions) else None
    if name == "stablehlo.cross-replica-sum":
        name, reducer = "stablehlo.all_reduce", "add"
    elif name == "stablehlo.collective_permute":
        groups, sources = whole_groups(op, layout), {target: source for source, target in groups}
    elif name == "stablehlo.collective_broadcast":
        sources = {member: group[0] for group in groups for member in group}
        groups += [(device,) for device in range(layout.count) if device not in sources]
    elif not name.endswith((".all_reduce", ".all_gather", ".reduce_scatter", ".all_to_all")):
        raise CannotRun(f"{mention(op)} is an unknown op to the executors")
    if sorted(member for group in groups for member in group) != list(range(layout.count)):
        raise CannotRun(f"the groups of {mention(op)} don't list each of the {layout.count} devices once")
    return Site(
        name,
        {key: op.attributes[key].value for key in _AXES if key in op.attributes},
        tuple(str(value.type) for value in (*op.operands, *op.results)),
        _REDUCERS.get(reducer or ""),
        sources,
        {member: group for group in groups for member in group},
    )


def _call_host(turn: Value, site: int, operands: list[Value], types: list[Type]) -> list[Value]:
    operands = [turn, constant(site), JAXLIB.load("dialects.stablehlo").replica_id(), *operands]
    types = [turn.type, *types]

    def row_major(types: list[Type]) -> object:
        orders = (np.arange(type_.rank, dtype=np.int64)[::-1].copy() for type_ in types)
        return ir.ArrayAttr.get(
            [ir.DenseIntElementsAttr.get(order, type=ir.IndexType.get()) for order in orders]
        )

    settings = {
        "call_target_name": ir.StringAttr.get("xla_ffi_python_cpu_callback"),
        "api_version": ir.Attribute.parse("4 : i32"),
        "backend_config": ir.Attribute.parse("{index = 0 : ui64}"),
        "has_side_effect": ir.BoolAttr.get(True),
        "operand_layouts": row_major([value.type for value in operands]),
        "result_layouts": row_major(types),
    }
    return list(ir.Operation.create("stablehlo.custom_call", types, operands, settings).results)


def _flatten_ids(module: Module, layout: Layout) -> None:
    """XLA gives inputs of their own only to replicas, so each device is one of its replicas."""
    hlo = JAXLIB.load("dialects.stablehlo")
    parts = {"stablehlo.replica_id": hlo.divide, "stablehlo.partition_id": hlo.remainder}
    for op in walk(module.operation):
        if op.name in parts:
            with ir.InsertionPoint(op):
                partitions = hlo.constant(ir.Attribute.parse(f"dense<{layout.sizes[1]}> : tensor<ui32>"))
                op.result.replace_all_uses_with(parts[op.name](hlo.replica_id(), partitions))
            op.erase()
