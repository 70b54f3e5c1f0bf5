"""How far each output may move after rewrites that reordered floating-point arithmetic.

The rounding error of a reordered op flows to all that is computed from it, and grows wherever it is rounded
to a narrower type. An output that no such op reaches is compared exactly.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from dedup_core.check.job import Tolerances
from dedup_core.check.subject import FUNCTIONS, leaves
from dedup_core.ir.bindings import Op, Value
from dedup_core.ir.navigate import ancestors, attribute_value, blocks_in, parent_of, terminator
from dedup_core.model.trace import Trace

_ROOM = ((r"f[468]E\w+", 0.25), ("bf16", 5e-2), ("f16", 1e-2), ("f32", 1e-4), ("f64", 1e-11))
"""Room for the rounding of a reordered sum."""
_LOOPS = ("stablehlo.while", "mhlo.while", "scf.for", "affine.for")
_BRANCHES = re.compile(r"\w+\.(if|case|index_switch|manual_computation)")
_MEMORY = "memory"
"""One node stands for all buffers, and for what is printed."""

Node = Value | tuple[str, int] | str
"""A value, a function's name with the position of a result, or the memory."""


def tolerances_of(trace: Trace, before: Sequence[Op | None], after: Sequence[Op | None]) -> Tolerances:
    """`before` and `after` are the ops by id."""
    touched = {
        op
        for step in trace.rewrites
        if step.reorders_floats
        for op in (*step.removed, *step.created, *step.moved, *step.changed)
    }
    results: dict[tuple[str, str], float] = {}
    others = 0.0
    survivors = {survivor for op in touched for survivor in trace.survivors(op)}
    for ops, numbers in ((before, touched), (after, survivors)):
        flow = _Flow([op for op in ops if op is not None])
        reached = flow.spread(filter(None, (ops[n] for n in numbers if n < len(ops))))
        others = max(others, reached.get(_MEMORY, 0.0))
        for name, nodes in flow.results():
            for position, node in enumerate(nodes):
                key = (name, f"result {position}")
                results[key] = max(results.get(key, 0.0), reached.get(node, 0.0))
    return Tolerances(others, results)


class _Flow:
    """Which values may depend on which. By default, all that an op gives depends on all that it gets."""

    def __init__(self, ops: list[Op]) -> None:
        self._functions: dict[str, list[Op]] = defaultdict(list)
        self._calls: dict[str, list[Op]] = defaultdict(list)
        self._buffers: list[Node] = [value for op in ops for value in op.operands if _is_buffer(value)]
        for op in ops:
            if op.name in FUNCTIONS and blocks_in(op):
                self._functions[attribute_value(op, "sym_name")].append(op)
            elif callee := _callee(op):
                self._calls[callee].append(op)

    def results(self) -> Iterator[tuple[str, list[Node]]]:
        """Each function's results, with tuples flattened."""
        for name, functions in self._functions.items():
            for function in functions:
                types = getattr(attribute_value(function, "function_type"), "results", None)
                counts = [1] if types is None else [len(leaves(type_)) for type_ in types]
                yield name, [(name, n) for n, count in enumerate(counts) for _ in range(count)]

    def spread(self, reordered: Iterable[Op]) -> dict[Node, float]:
        """The tolerance of all that these ops reach. It only rises, so cycles end."""
        pending: list[tuple[Node, float]] = []
        for op in reordered:
            pending += [(value, _room(value)) for value in op.results]
            if not (op.name in _LOOPS or _BRANCHES.fullmatch(op.name) or _callee(op)):
                written: list[Node] = [_MEMORY] if any(map(_is_buffer, op.operands)) else []
                room = max(map(_room, op.operands), default=0.0)
                pending += [(node, room) for node in [*op.results, *written]]
        reached: dict[Node, float] = {}
        while pending:
            node, room = pending.pop()
            if room > reached.get(node, 0.0):
                if not isinstance(node, str | tuple) and not _is_buffer(node):
                    room = max(room, _room(node))
                reached[node] = room
                pending += [(later, room) for later in self._after(node)]
        return reached

    def _after(self, node: Node) -> list[Node]:
        if isinstance(node, str):
            return self._buffers
        if isinstance(node, tuple):
            name, position = node
            return [call.results[position] for call in self._calls[name] if position < len(call.results)]
        return [later for use in node.uses for later in self._fed(use.owner.operation, use.operand_number)]

    def _fed(self, op: Op, position: int) -> list[Node]:
        """What one operand of an op flows into."""
        if callees := self._functions.get(_callee(op)):
            return [x for each in callees for x in [*blocks_in(each)[0].arguments][position : position + 1]]
        if op.name in ("func.return", "llvm.return", "stablehlo.return") and parent_of(op).name in FUNCTIONS:
            return [(attribute_value(parent_of(op), "sym_name"), position)]
        ends_block = op.name.endswith((".yield", ".return"))
        owner = parent_of(op) if ends_block else op
        from_end = position - len(op.operands)
        by_position = owner.name in _LOOPS or (ends_block and _BRANCHES.fullmatch(owner.name))
        is_condition = ends_block and owner.name.endswith("while") and op == terminator(blocks_in(owner)[0])
        if by_position and not is_condition and -from_end <= len(owner.results):
            carried = [list(block.arguments)[from_end] for block in blocks_in(owner) if owner.name in _LOOPS]
            return [list(owner.results)[from_end], *carried]
        if op.name.startswith(("scf.", "tensor.")):  # Such as `scf.condition`: it speaks for an op around it.
            owner = next((each for each in (owner, *ancestors(owner)) if len(each.results)), owner)
        fed = [
            *owner.results,
            *(value for block in (*blocks_in(owner), *op.successors) for value in block.arguments),
        ]
        steers = owner.name.startswith(("scf.", "cf.", "affine.", "vector.print"))
        return [*fed, _MEMORY] if steers or any(map(_is_buffer, owner.operands)) else fed


def _callee(op: Op) -> str:
    return str(attribute_value(op, "callee", ""))


def _is_buffer(value: Value) -> bool:
    return str(value.type).startswith(("memref<", "!llvm.ptr"))


def _room(value: Value) -> float:
    text = f" {value.type}"
    return next((room for name, room in _ROOM if re.search(rf"[x<, ]{name}\b", text)), 0.0)
