"""Value numbering for the bodies of `scf.forall` loops: equal numbers mean the same slice, computed alike.

It sees three things that `cse` can't. Loops with equal bounds have equal indices. An init that an op
overwrites matters only for its shape. And the slice of a `shared_outs` tensor that an iteration will
write still holds what the loop was given.
"""

from collections.abc import Hashable
from functools import cached_property
from itertools import chain

from dedup_core.analysis.equivalence import Equivalence
from dedup_core.ir.bindings import Op, Value
from dedup_core.ir.llvm19 import attributes
from dedup_core.ir.navigate import producer
from dedup_core.ir.rewriter import Rewriter
from dedup_core.ir.types import is_tensor
from dedup_core.model.graphs import postorder
from dedup_core.ops.table import info_of
from dedup_core.ops.tensors import destinations
from dedup_core.passes.fuse.build import Slice, mixed_sizes, same_size, slice_of
from dedup_core.passes.fuse.structured import (
    Structured,
    body_of,
    extents_of,
    is_fill,
    overwrites,
    structured,
)


class Forall:
    """The parts of an `scf.forall`."""

    def __init__(self, op: Op) -> None:
        self.op = op
        self.bounds = Slice(*mixed_sizes(op, 0, "staticLowerBound", "staticUpperBound", "staticStep"))
        arguments, rank = list(op.regions[0].blocks[0].arguments), len(self.bounds.sizes)
        self.indices, self.shared = arguments[:rank], arguments[rank:]
        self.inits = list(op.operands)[len(op.operands) - len(self.shared) :]
        *self.body, terminator = body_of(op)
        self.inserts = body_of(terminator)

    @cached_property
    def written(self) -> dict[Value, list[Slice]]:
        """The parts of each shared tensor that an iteration inserts."""
        parts: dict[Value, list[Slice]] = {}
        for insert in self.inserts:
            parts.setdefault(insert.operands[1], []).append(slice_of(insert))
        return parts

    def memory_of(self, value: Value) -> list[Value]:
        """A value of the body, and those in whose memory bufferization may compute it."""

        def inits(later: Value) -> list[Value]:
            op = producer(later)
            if op is None or op.parent != self.op:
                return []
            return destinations(op) or [each for each in op.operands if is_tensor(each.type)]

        return postorder([value], inits)


class Numbering:
    """Numbers the values of pure loops. It must not outlive a change to them."""

    def __init__(self, rewriter: Rewriter) -> None:
        self._rewriter = rewriter
        self._equivalence = Equivalence()
        self._numbers: dict[Value, int] = {}
        self._table: dict[Hashable, int] = {}

    def of(self, value: Value) -> Hashable:
        """A value's number. One from outside the loops stands for itself."""
        return self._numbers.get(value, value)

    def space(self, loop: Forall) -> Hashable:
        """Equal for loops that run over the same indices, on the same kind of processor."""
        others = tuple((name, each) for name, each in attributes(loop.op) if name != "operandSegmentSizes")
        return tuple(self.of(size) for size in chain(*loop.bounds) if not isinstance(size, int)), others

    def work(self, loop: Forall) -> list[tuple[Structured, int]]:
        """Number a loop's body. Returns its linalg ops, fills aside, each with its number."""
        space = self.space(loop)
        for position, index in enumerate(loop.indices):
            self._numbers[index] = self._number((space, position))
        inits = dict(zip(loop.shared, loop.inits, strict=True))
        found = []
        for op in loop.body:
            node = structured(op, self._rewriter.id(op))
            operands = [self.of(value) for value in op.operands]
            if node:
                for result in range(len(op.results)):
                    if overwrites(node, result):
                        operands[node.first_init + result] = self._shape(
                            op.operands[node.first_init + result]
                        )
            elif op.name == "tensor.extract_slice" and op.operands[0] in inits and self._is_own(op, loop):
                operands[0] = self.of(inits[op.operands[0]])
            number = self._number(self._key(op, operands))
            self._numbers.update((value, self._number((number, i))) for i, value in enumerate(op.results))
            if node and not is_fill(node):
                found.append((node, number))
        return found

    def computation(self, node: Structured) -> Hashable:
        """What an op does to its operands, whatever those are and however large."""
        return self._equivalence.signature(node.op).untyped, self._body(node.op)

    def _key(self, op: Op, operands: list[Hashable]) -> Hashable:
        info = info_of(op)
        head = self._equivalence.head(op, operands, info.commutes)
        if head[0].elided:
            return self._rewriter.id(op)
        return head, self._body(op) if len(op.regions) or info.hidden_properties else None

    def _body(self, op: Op) -> Hashable:
        body = self._equivalence.body(op, captured=self.of)
        return body.key if body.elided is None else self._rewriter.id(op)

    def _shape(self, init: Value) -> Hashable:
        """All that matters of an init that is overwritten. Its type is in the op's key already."""
        op = producer(init)
        if None not in extents_of(init):
            return None
        if op is not None and op.name == "tensor.empty":
            return tuple(map(self.of, op.operands))
        if op is not None and op.name == "tensor.extract_slice":
            return tuple(self.of(size) for size in slice_of(op).sizes if not isinstance(size, int))
        return self.of(init)

    def _is_own(self, extract: Op, loop: Forall) -> bool:
        """Whether a slice of a shared tensor is the only one that this iteration writes there."""
        written = loop.written.get(extract.operands[0], [])
        return len(written) == 1 and all(map(same_size, chain(*written[0]), chain(*slice_of(extract))))

    def _number(self, key: Hashable) -> int:
        return self._table.setdefault(key, len(self._table))
