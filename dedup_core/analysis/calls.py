"""Follow values into and out of functions, and give a call a callee of its own."""

from collections import Counter, defaultdict
from functools import cached_property
from itertools import count

from dedup_core.analysis.references import References
from dedup_core.analysis.symbols import Symbols, is_private, symbol_name, with_role
from dedup_core.ir.bindings import Op, Value, ir_of
from dedup_core.ir.edit import Edit
from dedup_core.ir.ids import Ids
from dedup_core.ir.navigate import blocks_in, terminator
from dedup_core.ops.semantics import Role


def only_return(function: Op) -> Op | None:
    """The return of a function of one block. Such a block may also end in an op that never returns."""
    blocks = blocks_in(function)
    end = terminator(blocks[0]) if len(blocks) == 1 else None
    return end if end is not None and end.name == f"{function.name.partition('.')[0]}.return" else None


class Calls:
    """Who calls whom in a module as it is now."""

    def __init__(self, ids: Ids) -> None:
        self.symbols = Symbols(ids)
        self._callees = {call: self.symbols.callee(call) for call in with_role(ids, Role.CALL)}
        self._calls: dict[Op, list[Op]] = defaultdict(list)
        for call, callee in self._callees.items():
            self._calls[callee].append(call)
        self._new_names: set[str] = set()
        self._suffixes: dict[str | None, count[int]] = defaultdict(lambda: count(1))

    def callee(self, call: Op) -> Op:
        return self._callees.get(call)

    def of(self, function: Op) -> list[Op]:
        return self._calls[function]

    def all_calls_of(self, function: Op) -> list[Op] | None:
        """A function's calls, or None if there may be other ways into it."""
        calls = self._calls[function]
        return calls if is_private(function) and self._mentions[function] == len(calls) else None

    def returned(self, call: Op, index: int) -> Value | None:
        """The value in the callee that becomes a result of a call, if the callee is a single block."""
        callee = self._callees.get(call)
        end = None if callee is None else only_return(callee)
        return None if end is None else end.operands[index]

    def is_only_use(self, call: Op) -> bool:
        """Whether changing the callee affects nobody but this call."""
        callee = self._callees[call]
        return is_private(callee) and self._mentions[callee] == 1

    def unshare(self, edit: Edit, call: Op) -> None:
        """Point a call at a private copy of its callee."""
        callee, ir = self._callees[call], ir_of(call)
        names = (f"{symbol_name(callee)}_{suffix}" for suffix in self._suffixes[symbol_name(callee)])
        name = next(n for n in names if n not in self._new_names and self.symbols.lookup(call, [n]) is None)
        self._new_names.add(name)
        self._mentions[callee] -= 1
        copy = edit.clone(callee, at=callee)
        edit.set_attribute(copy, "sym_name", ir.StringAttr.get(name))
        edit.set_attribute(copy, "sym_visibility", ir.StringAttr.get("private"))
        edit.set_attribute(call, "callee", ir.FlatSymbolRefAttr.get(name))

    @cached_property
    def _mentions(self) -> Counter[Op]:
        references = References(self.symbols)
        ops = (op for op in self.symbols.ids.ops if op is not None)
        return Counter(reference.function for op in ops for reference in references.of(op))
