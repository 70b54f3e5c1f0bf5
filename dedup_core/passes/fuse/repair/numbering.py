"""Value numbering for the bodies of `scf.forall` loops: equal numbers mean the same slice, computed alike.

It sees three things that `cse` can't. Loops with equal bounds have equal indices. A destination that an op
overwrites matters only for its shape. And the slice of a `shared_outs` tensor that an iteration will
write still holds what the loop was given.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from itertools import chain

from dedup_core.analysis.equivalence import Equivalence
from dedup_core.ir.bindings import Op, Value
from dedup_core.ir.llvm19 import attributes
from dedup_core.ir.rewriter import Rewriter
from dedup_core.ops import structured as ops
from dedup_core.ops.table import info_of
from dedup_core.passes.fuse.building import dynamic


class Numbering:
    """Numbers the values of pure loops. It must not outlive a change to them."""

    def __init__(self, rewriter: Rewriter) -> None:
        self._rewriter, self._equivalence = rewriter, Equivalence()
        self._numbers: dict[Value, Hashable] = {}
        self._by_key: dict[Hashable, Op] = {}
        self._by_digest: dict[Hashable, tuple[Op, Callable[[Op], Hashable]] | None] = {}

    def of(self, value: Value) -> Hashable:
        """A value's number. One from outside the loops stands for itself."""
        return self._numbers.get(value, value)

    def space(self, loop: ops.Forall) -> Hashable:
        """Equal for loops that run over the same indices, on the same kind of processor."""
        others = tuple((name, each) for name, each in attributes(loop.op) if name != "operandSegmentSizes")
        return tuple(map(self.of, dynamic(chain(*loop.bounds)))), others

    def computation(self, op: Op) -> Hashable:
        """What an op does to its operands, whatever those are and however large."""
        return self._equivalence.signature(op).untyped, self._body(op)

    def add(self, loop: ops.Forall) -> Iterator[tuple[Op, Op]]:
        """Number a loop's body. Yields each linalg op, after the first op that computes the same."""
        space, own = self.space(loop), _own_slices(loop)
        self._numbers.update((index, (space, position)) for position, index in enumerate(loop.indices))
        for op in loop.body:
            operands = list(op.operands)
            if op.name == ops.EXTRACT_SLICE and operands[0] in own:
                written, given = own[operands[0]]
                if ops.same_sizes(chain(*written), chain(*ops.slice_of(op))):
                    operands[0] = given
            is_linalg = ops.is_linalg(op.name)
            inputs = operands[: len(operands) - len(op.results)] if is_linalg else operands
            first = self._first(op, (op.name, frozenset(map(self.of, inputs))), partial(self._key, operands))
            number = self._rewriter.id(first)
            self._numbers.update((value, (number, index)) for index, value in enumerate(op.results))
            if is_linalg:
                yield first, op

    def first_similar(self, op: Op) -> Op:
        """The first op asked about that does what this linalg op does, to any slices of the same tensors."""
        wholes = tuple(map(ops.unsliced, list(op.operands)[: len(op.operands) - len(op.results)]))
        return self._first(op, wholes, lambda each: (self.computation(each), wholes))

    def _first(self, op: Op, digest: Hashable, key: Callable[[Op], Hashable]) -> Op:
        """The first op with an equal key. Keys are costly, so they wait until two ops have one `digest`."""
        if digest not in self._by_digest:
            self._by_digest[digest] = op, key
            return op
        if waiting := self._by_digest[digest]:
            earlier, its_key = waiting
            self._by_key[its_key(earlier)], self._by_digest[digest] = earlier, None
        return self._by_key.setdefault(key(op), op)

    def _key(self, operands: list[Value], op: Op) -> Hashable:
        info, node = info_of(op), ops.structured(op, self._rewriter.id(op))
        numbers = list(map(self.of, operands))
        for position in filter(node.overwrites, range(len(operands))) if node else ():
            numbers[position] = self._shape(operands[position])
        key = self._equivalence.head(op, numbers, info.commutes)
        if key[0].elided:
            return self._rewriter.id(op)
        return key, self._body(op) if len(op.regions) or info.hidden_properties else None

    def _body(self, op: Op) -> Hashable:
        body = self._equivalence.body(op, captured=self.of)
        return body.key if body.elided is None else self._rewriter.id(op)

    def _shape(self, destination: Value) -> Hashable:
        """All that matters of a destination that is overwritten. Its type is in the op's key already."""
        if None not in ops.extents_of(destination):
            return None
        if (op := ops.defined_by(ops.EMPTY, destination)) is not None:
            return tuple(map(self.of, op.operands))
        if (op := ops.defined_by(ops.EXTRACT_SLICE, destination)) is not None:
            return tuple(map(self.of, dynamic(ops.slice_of(op).sizes)))
        return self.of(destination)


def _own_slices(loop: ops.Forall) -> dict[Value, tuple[ops.Slice, Value]]:
    """For each shared tensor that an iteration writes one slice of: that, and what the loop was given."""
    given: dict[Value, Value] = dict(zip(loop.shared, loop.destinations, strict=True))
    writes = Counter(insert.operands[1] for insert in loop.inserts)
    inserts = ((insert.operands[1], insert) for insert in loop.inserts)
    return {into: (ops.slice_of(insert), given[into]) for into, insert in inserts if writes[into] == 1}
