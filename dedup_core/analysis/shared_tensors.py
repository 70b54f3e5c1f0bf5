"""Tensors that share their memory with a buffer, and the effects that this gives to ops on them.

A tensor is a value until `bufferization.to_tensor` or `to_buffer` ties it to a buffer. From then on a
store may change what its users read, and an op that has it as its destination may write the buffer. The
same goes for each tensor that bufferization may put in the same memory: slices, results computed in
place, and whatever a branch, a loop or a call passes on.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from enum import Enum, auto
from itertools import product, takewhile

from dedup_core.analysis.symbols import Symbols, is_call
from dedup_core.ir.bindings import Op, Value
from dedup_core.ir.llvm19 import block_of
from dedup_core.ir.navigate import blocks_in, parent_of, walk
from dedup_core.ir.types import is_tensor
from dedup_core.model.graphs import postorder
from dedup_core.ops.core import INDIRECT_CALL, RETURN
from dedup_core.ops.semantics import Role
from dedup_core.ops.table import entry
from dedup_core.ops.tensors import SELECT, TO_BUFFER, TO_TENSOR, destinations


class Access(Enum):
    """What an op does to memory that a tensor shares with a buffer."""

    READ = auto()
    WRITE = auto()
    PRESERVE = auto()
    """It reads a tensor that another op may overwrite. If it went, that op might no longer write a copy."""
    CREATE = auto()
    """It makes or fills a tensor that becomes a buffer later, so an equal tensor is no substitute."""


def is_conversion(name: str) -> bool:
    return name == TO_TENSOR or name in TO_BUFFER


def shared_accesses(symbols: Symbols) -> dict[int, Access]:
    """The ops that touch such memory through a tensor, by id."""
    number = symbols.ids.number
    conversions = symbols.ids.find(is_conversion)
    if not conversions:
        return {}
    ops, called = walk(symbols.ids[0]), symbols.called()

    def runs_once(op: Op) -> bool:
        """Whether an op stands in the only block of a function that nothing here calls."""
        outer = parent_of(op)
        is_entry = entry(outer.name).role is Role.FUNCTION and number[outer] not in called
        return is_entry and len(blocks_in(outer)) == 1 and not symbols.has_indirect_calls

    conversions = [
        op for op in conversions if not (op.name in TO_BUFFER and runs_once(op) and _is_only_returned(op))
    ]
    by_tensor: dict[Hashable, list[Op]] = defaultdict(list)
    for op in conversions:
        by_tensor[_tensor_of(op)].append(op)
    views, in_place = _sharing(ops, symbols)

    def sharing(node: Hashable) -> list[Hashable]:
        return views[node] + in_place[node]

    readable = set(postorder(by_tensor, views.__getitem__))
    writable = [_tensor_of(op) for op in conversions if op.name != TO_TENSOR or "writable" in op.attributes]
    position = {number[op]: index for index, op in enumerate(ops)}
    # Each tensor that may be written in place, with the `to_buffer` before which its memory is no buffer yet.
    tied: dict[Hashable, Op | None] = {}
    for tensor in writable:
        if tensor not in tied:
            group: list[Hashable] = postorder([tensor], sharing)
            ties = [op for each in group for op in by_tensor.get(each, ())]
            first = min(ties, key=lambda op: position[number[op]])
            late = all(op.name in TO_BUFFER and op.parent == first.parent for op in ties)
            tied.update(dict.fromkeys(group, first if late and runs_once(first) else None))

    def has_buffer(tensor: Value, op: Op) -> bool:
        """Whether the tensor may be written in place, and its buffer may exist when the op runs."""
        if (first := tied.get(tensor)) is None:
            return tensor in tied
        return bool(op.parent != first.parent or position[number[first]] < position[number[op]])

    written: list[Hashable] = [tensor for op in ops for tensor in destinations(op) if has_buffer(tensor, op)]
    overwritten = set(postorder(written, sharing))
    accesses = {}
    for op in ops[1:]:
        if is_conversion(op.name):
            continue
        if any(has_buffer(tensor, op) for tensor in destinations(op)):
            accesses[number[op]] = Access.WRITE
        elif any(each in tied for each in op.results) and (
            destinations(op) or not any(each in tied for each in op.operands)
        ):
            accesses[number[op]] = Access.CREATE
        elif any(each in overwritten for each in op.operands):
            accesses[number[op]] = Access.PRESERVE
        elif any(has_buffer(each, op) if each in tied else each in readable for each in op.operands):
            accesses[number[op]] = Access.READ
    return accesses


def _tensor_of(conversion: Op) -> Value:
    tensor: Value = conversion.results[0] if conversion.name == TO_TENSOR else conversion.operands[0]
    return tensor


def _is_only_returned(op: Op) -> bool:
    """Whether an op makes a buffer as the last thing that its function does."""
    ops = block_of(op).operations
    from_the_end = (ops[index].operation for index in reversed(range(len(ops) - 1)))
    return op in takewhile(lambda each: each.name in TO_BUFFER, from_the_end)


_Edges = defaultdict[Hashable, list[Hashable]]


def _sharing(ops: list[Op], symbols: Symbols) -> tuple[_Edges, _Edges]:
    """Two undirected graphs of what may be one memory: without a write, and by a write in place."""
    views: _Edges = defaultdict(list)
    in_place: _Edges = defaultdict(list)

    def join(edges: _Edges, pairs: Iterable[tuple[Value, Hashable]]) -> None:
        for tensor, other in pairs:
            if is_tensor(tensor.type):
                edges[tensor].append(other)
                edges[other].append(tensor)

    for op in ops:
        written = destinations(op)
        one_each = len(written) == len(op.results)
        join(in_place, zip(written, op.results, strict=True) if one_each else product(written, op.results))
        # Like a select, an unknown op may be a view as well.
        if not written or op.name == SELECT or entry(op.name).opaque:
            join(views, _passed_on(op, symbols))
    return views, in_place


def _passed_on(op: Op, symbols: Symbols) -> Iterator[tuple[Value, Hashable]]:
    """Each value that an op may pass on or receive, with a name for the place that it goes through."""
    number, info = symbols.ids.number, entry(op.name)
    arguments: list[list[Value]] = [list(block.arguments) for block in blocks_in(op)]
    if info.role is Role.FUNCTION or is_call(op.name) or op.name in (RETURN, INDIRECT_CALL):
        # Who is called through a pointer isn't known, so then all functions count as one.
        function = op.parent if info.terminator else symbols.callee(op) if is_call(op.name) else op
        key = 0 if symbols.has_indirect_calls else number[function or op]
        if info.role is Role.FUNCTION:
            given, returned, arguments = (arguments or [[]])[0], [], arguments[1:]
        elif info.terminator:
            given, returned = [], list(op.operands)
        else:
            given, returned = list(op.operands)[op.name == INDIRECT_CALL :], list(op.results)
        yield from ((value, (key, "argument", index)) for index, value in enumerate(given))
        yield from ((value, (key, "result", index)) for index, value in enumerate(returned))
        if function is not None:
            yield from ((value, number[op]) for block in arguments for value in block)
            return
    # An unknown op may be a terminator.
    if info.terminator or (info.opaque and not len(op.results) and op.parent is not None):
        yield from ((value, number[parent_of(op)]) for value in op.operands)
    for value in (*op.operands, *op.results, *(value for block in arguments for value in block)):
        yield value, number[op]
