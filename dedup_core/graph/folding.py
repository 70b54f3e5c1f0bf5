"""What the picture leaves out so that the idea shows: scalar bodies, and the plumbing of a tiled loop."""

from collections.abc import Collection, Iterator

from dedup_core.graph.side import Side
from dedup_core.ir.bindings import Op, Value
from dedup_core.ir.navigate import ancestors, blocks_in, ops_in, producer, walk
from dedup_core.ir.types import is_tensor
from dedup_core.ops.loops import result_number, terminator
from dedup_core.ops.semantics import Regions
from dedup_core.ops.table import entry

TILED_LOOP = "scf.forall"
_VIEWS = {"tensor.extract_slice", "tensor.cast"}
_SLICING = {*_VIEWS, "tensor.parallel_insert_slice", "scf.forall.in_parallel", "tensor.empty"}
_OFFSETS = {"affine.apply", "affine.min", "affine.max"}

Input = tuple[int | None, Value]
"""An operand with its position, or a value that a body captures."""


def has_scalar_body(op: Op) -> bool:
    scalar = entry(op.name).regions is Regions.REDUCER or op.name.startswith("linalg.")
    return scalar and len(op.regions) > 0


def is_leaf(name: str) -> bool:
    return name in ("tensor.empty", "arith.constant")


class Folding:
    """The dataflow of a side with those parts folded away, but for the ops that are `opened`."""

    def __init__(self, side: Side, opened: Collection[int]) -> None:
        self.side = side
        self._opened = set(opened)
        self._hosts: dict[Op, Op] = {}  # The module no longer changes, so ops can be keys.
        self._inputs: dict[Op, list[Input]] = {}

    def is_closed(self, op: Op) -> bool:
        return has_scalar_body(op) and self.side.id(op) not in self._opened

    def hides_slices(self, op: Op) -> bool:
        return bool(op.name == TILED_LOOP) and self.side.id(op) not in self._opened

    def host(self, op: Op) -> Op:
        """The op whose node stands for an op: itself, unless it is folded away."""
        if op not in self._hosts:
            host = op
            for inner in (op, *ancestors(op)):
                parent = inner.parent
                if parent is not None and (self.is_closed(parent) or self._is_plumbing(inner, parent)):
                    host = parent
            if host == op and self._is_incidental(op):
                host = self.host(next(self.side.users(op.results[0])))
            self._hosts[op] = host
        return self._hosts[op]

    def source(self, value: Value) -> Value:
        """The value that a value comes from, looking through the slices into and out of tiled loops."""
        seen = set()  # Where dominance isn't verified, definitions may form a cycle.
        while self.side.has_tiled_loops and value not in seen:
            seen.add(value)
            value = self._sliced_from(value) or value
        return value

    def inputs(self, op: Op) -> list[Input]:
        """What flows into an op's node: operands with their positions, then what its body captures."""
        found = [(port, value) for port, value in self._all_inputs(op) if not self._is_folded_leaf(value)]
        return [(None if port is None else index, value) for index, (port, value) in enumerate(found)]

    def leaves(self, op: Op) -> list[Op]:
        """The empty tensors and constants that are folded into an op's node."""
        values = [value for _, value in self._all_inputs(op)]
        return [producer(value) for value in values if self._is_folded_leaf(value)]

    def _is_folded_leaf(self, value: Value) -> bool:
        source = producer(value) if self.side.is_fused else None
        return source is not None and is_leaf(source.name) and self.host(source) != source

    def _all_inputs(self, op: Op) -> list[Input]:
        if op not in self._inputs:
            self._inputs[op] = self._find_inputs(op)
        return self._inputs[op]

    def _find_inputs(self, op: Op) -> list[Input]:
        operands = list(op.operands)
        if self.hides_slices(op):  # A destination that the body reads is drawn where it is read.
            read = {self.source(argument) for argument in _outputs(op) if self._is_read(argument)}
            return [(None, value) for value in map(self.source, operands) if value not in read]
        found: list[Input] = list(enumerate(map(self.source, operands)))
        if self.is_closed(op):
            inside = set(body := walk(op))
            used = (value for inner in body[1:] for value in inner.operands)
            captured = dict.fromkeys(self.source(value) for value in used if _owner(value) not in inside)
            found += [(None, value) for value in captured]
        return found

    def producers(self, op: Op) -> list[Op]:
        found = (producer(value) for _, value in self.inputs(op))
        return list(dict.fromkeys(self.host(source) for source in found if source is not None))

    def consumers(self, op: Op) -> list[Op]:
        found: dict[Op, None] = {}
        values = [] if self.hides_slices(op) else list(op.results)
        seen = set(values)
        for value in values:
            for user, passed_on in self._uses(value):
                if passed_on is None:
                    found[self.host(user)] = None
                elif passed_on not in seen:
                    seen.add(passed_on)
                    values.append(passed_on)
        return list(found)

    def _uses(self, value: Value) -> Iterator[tuple[Op, Value | None]]:
        """Each user of a value and, if it is folded away, the value that it passes it on as."""
        for user in self.side.users(value):
            passed_on = None
            if self.hides_slices(user):
                pairs = zip(_outputs(user), _destinations(user), strict=True)
                passed_on = next((out for out, given in pairs if given == value and self._is_read(out)), None)
            elif self.hides_slices(self.host(user)) and user.name in _VIEWS:
                passed_on = user.results[0]
            elif self.hides_slices(loop := self.host(user)) and user.name == "tensor.parallel_insert_slice":
                if user.operands[0] != value or user.operands[1] not in _outputs(loop):
                    continue
                passed_on = loop.results[_outputs(loop).index(user.operands[1])]
            yield user, passed_on

    def _sliced_from(self, value: Value) -> Value | None:
        op = producer(value)
        if op is None:
            loop = _owner(value)
            if self.hides_slices(loop) and value in _outputs(loop):
                return _destinations(loop)[_outputs(loop).index(value)]
        elif op.name in _VIEWS and self.hides_slices(op.parent):
            return op.operands[0]
        elif self.hides_slices(op):
            output = _outputs(op)[result_number(value)]
            writes = ops_in(blocks_in(terminator(blocks_in(op)[0]))[0])
            tiles = [write.operands[0] for write in writes if output in list(write.operands)[1:2]]
            return tiles[0] if len(tiles) == 1 else None
        return None

    def _is_incidental(self, op: Op) -> bool:
        """In a picture about fusion: an empty tensor for results, or a scalar that linalg ops use."""
        if not self.side.is_fused or not is_leaf(op.name) or self.side.id(op) in self._opened:
            return False
        if op.name != "tensor.empty" and is_tensor(op.results[0].type):
            return False
        takers = (
            user.parent if has_scalar_body(user.parent) else user for user in self.side.users(op.results[0])
        )
        names = [taker.name for taker in takers]
        return bool(names) and all(
            name.startswith("linalg.") or name in (TILED_LOOP, *_VIEWS) for name in names
        )

    def _is_read(self, output: Value) -> bool:
        return any(user.name != "tensor.parallel_insert_slice" for user in self.side.users(output))

    def _is_plumbing(self, op: Op, parent: Op) -> bool:
        if self.hides_slices(parent) and op.name in _SLICING | _OFFSETS:
            return True
        says_nothing = not len(op.operands) and not len(op.regions) and not len(op.successors)
        return says_nothing and entry(op.name).terminator and len(blocks_in(parent)) <= len(parent.regions)


def _owner(value: Value) -> Op:
    """The op that defines a value, as a result or as an argument of one of its blocks."""
    op = producer(value)
    return value.owner.owner.operation if op is None else op


def _outputs(loop: Op) -> list[Value]:
    """A tiled loop's `shared_outs`, as its body sees them."""
    arguments = list(blocks_in(loop)[0].arguments)
    return arguments[len(arguments) - len(loop.results) :]


def _destinations(loop: Op) -> list[Value]:
    operands = list(loop.operands)
    return operands[len(operands) - len(loop.results) :]
