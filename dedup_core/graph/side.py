"""One side of a comparison, seen through ids: its ops, its values' names and its dataflow."""

from collections.abc import Iterator
from itertools import islice

from dedup_core.analysis.symbols import symbol_name
from dedup_core.graph.source import Source
from dedup_core.graph.text import definition
from dedup_core.ir.bindings import Op, Value
from dedup_core.ir.navigate import ancestors, attribute, blocks_in, producer
from dedup_core.model.trace import Trace
from dedup_core.ops.loops import argument_number, result_number
from dedup_core.ops.semantics import Role
from dedup_core.ops.table import entry
from dedup_core.result import Version

MAX_USERS = 100
"""A value may have any number of users. The picture never looks past this many."""


class Side:
    """A version of the program. Values keep the user's names, in whichever version they appear."""

    def __init__(self, version: Version, trace: Trace, source: Source) -> None:
        self.version = version
        self.ids = version.ids
        self.size = len(version.ids.number) - 1
        self.is_fused = source.is_fused
        self.has_tiled_loops = "scf.forall" in version.ids.names
        self._trace = trace
        self._source = source
        self._results: dict[int, list[str]] = {}

    def has(self, number: int) -> bool:
        return 0 <= number < len(self.ids.ops) and self.ids.ops[number] is not None

    def op(self, number: int) -> Op:
        return self.ids.ops[number]

    def id(self, op: Op) -> int:
        return self.ids.number[op]

    def origins(self, number: int) -> tuple[int, ...]:
        """The ops of the input whose work an op does."""
        return self._trace.origins(number)

    def is_frame(self, op: Op) -> bool:
        """Whether an op is a module, a function or the like, which no value enters or leaves."""
        if op.parent is None or entry(op.name).role is Role.FUNCTION:
            return True
        in_table = entry(op.parent.name).role is Role.SYMBOL_TABLE
        return in_table and len(op.regions) > 0 and attribute(op, "sym_name") is not None

    def frame_of(self, op: Op) -> Op:
        return next(filter(self.is_frame, ancestors(op)), op)

    def symbol(self, op: Op) -> str:
        name = symbol_name(op)
        return "" if name is None else f"@{name}"

    def label(self, number: int) -> str:
        """What to call an op in a few characters."""
        return definition(self.results(number)) or self.symbol(self.op(number)) or self.ids.names[number]

    def results(self, number: int) -> list[str]:
        if number not in self._results:
            count, author = len(self.op(number).results), self._author(number)
            names = [] if author is None else self._source.text.results(author)
            if len(names) != count:
                base = self._invented("new", number)
                names = [base] if count == 1 else [f"{base}#{index}" for index in range(count)]
            self._results[number] = names
        return self._results[number]

    def argument(self, value: Value) -> tuple[str, str]:
        """The key and the name of a block argument."""
        block, index = value.owner, argument_number(value)
        owner = block.owner.operation
        number, position = self.id(owner), blocks_in(owner).index(block)
        author = self._author(number, alone=False)
        key = f"{number}.{position}.{index}"
        if author is not None:
            names = self._source.text.arguments(author, position)
            if len(names) == len(block.arguments):
                return key, names[index]
        stem = "i" if str(value.type) == "index" else "out" if owner.name == "scf.forall" else "new"
        return key, self._invented(stem, number, f"_{index}" if index or stem == "new" else "")

    def block_label(self, owner: Op, index: int) -> str:
        author = self._author(self.id(owner), alone=False)
        return "" if author is None else self._source.text.label(author, index)

    def name(self, value: Value) -> str:
        op = producer(value)
        if op is None:
            return self.argument(value)[1]
        return self.results(self.id(op))[result_number(value)]

    def users(self, value: Value) -> Iterator[Op]:
        return (use.owner.operation for use in islice(value.uses, MAX_USERS))

    def _author(self, number: int, alone: bool = True) -> int | None:
        """The op of the input whose names an op takes: itself, or the one that it is a copy of."""
        if number < self._source.size:
            return number
        names = self.ids.names
        origin = next((old for old in self._trace.origins(number) if names[old] == names[number]), None)
        if origin is None or not alone:
            return origin
        # A tile of a value may go by its name. Any other new op may compute something else.
        op = self.op(number)
        same_value = not len(op.operands) or any(outer.name == "scf.forall" for outer in ancestors(op))
        is_heir = self._trace.survivors(origin)[0] == number and not self.has(origin)
        return origin if same_value and is_heir else None

    def _invented(self, stem: str, number: int, suffix: str = "") -> str:
        serial = number - self._source.size + 1
        return self._source.unused_name(f"%{stem}{serial if serial > 0 else f'0{number}'}{suffix}")
