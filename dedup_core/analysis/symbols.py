"""Which function a name means, and who calls whom."""

from collections.abc import Sequence
from functools import cached_property

from dedup_core.ir.bindings import Op
from dedup_core.ir.ids import Ids
from dedup_core.ir.llvm19 import attribute
from dedup_core.ir.navigate import ancestors, blocks_in, ops_in
from dedup_core.model.graphs import components
from dedup_core.ops.semantics import Role
from dedup_core.ops.table import entry


def with_role(ids: Ids, role: Role) -> list[Op]:
    return ids.find(lambda name: entry(name).role is role)


def is_call(name: str) -> bool:
    """Whether the ops with this name run a function that `Symbols.callee` can look up."""
    return entry(name).role in (Role.CALL, Role.COMPOSITE)


def symbol_name(op: Op) -> str | None:
    name = getattr(attribute(op, "sym_name"), "value", None)
    return name if isinstance(name, str) else None


def is_private(function: Op) -> bool:
    return getattr(attribute(function, "sym_visibility"), "value", None) == "private"


def has_body(function: Op) -> bool:
    return len(function.regions[0].blocks) > 0


def enclosing_function(op: Op) -> Op | None:
    return next((outer for outer in ancestors(op) if entry(outer.name).role is Role.FUNCTION), None)


def _may_be_table(name: str) -> bool:
    return entry(name).role is Role.SYMBOL_TABLE or entry(name).opaque


class Symbols:
    """A module's symbols as they are now. Its lookups stay true until a function comes or goes."""

    def __init__(self, ids: Ids) -> None:
        self.ids = ids
        self._tables: dict[int, dict[str, int]] = {}

    def lookup(self, user: Op, path: Sequence[str]) -> Op | None:
        """What `@a::@b`, given as `["a", "b"]`, means where `user` stands."""
        scope: Op
        for scope in (user, *ancestors(user)) if self._has_inner_tables else self.ids.ops[:1]:
            if _may_be_table(scope.name) and path[0] in self._table(scope):
                for name in path:
                    if name not in self._table(scope):
                        return None
                    scope = self.ids.ops[self._table(scope)[name]]
                return scope
        return None

    def callee(self, call: Op) -> Op | None:
        """The function that a call or a composite runs, if the module has its body."""
        name = "decomposition" if entry(call.name).role is Role.COMPOSITE else "callee"
        found = self.lookup(call, [call.attributes[name].value])
        if found is not None and entry(found.name).role is Role.FUNCTION and has_body(found):
            return found
        return None

    @cached_property
    def calls(self) -> dict[int, list[int]]:
        """The ids of the functions that each function calls; 0, the module, has the calls outside any."""
        number = self.ids.number
        calls: dict[int, list[int]] = {number[each]: [] for each in with_role(self.ids, Role.FUNCTION)}
        calls[0] = []
        for call in self.ids.find(is_call):
            if (callee := self.callee(call)) is not None:
                caller = enclosing_function(call)
                calls[0 if caller is None else number[caller]].append(number[callee])
        return calls

    @cached_property
    def callees_first(self) -> list[list[int]]:
        """The keys of `calls`, with functions that call each other in one group, after all they call."""
        return components(self.calls)

    def is_recursive(self, group: list[int]) -> bool:
        return len(group) > 1 or group[0] in self.calls[group[0]]

    def called(self) -> set[int]:
        """The functions that some call leads to, other than from their own recursion."""
        entered = set()
        for group in self.callees_first:
            entered |= {callee for caller in group for callee in self.calls[caller]}.difference(group)
        return {each for group in self.callees_first if entered.intersection(group) for each in group}

    @cached_property
    def has_indirect_calls(self) -> bool:
        return bool(self.ids.find(lambda name: name == "func.call_indirect"))

    @cached_property
    def _has_inner_tables(self) -> bool:
        return sum(len(op.regions) > 0 for op in self.ids.find(_may_be_table)) > 1

    def _table(self, scope: Op) -> dict[str, int]:
        key = self.ids.number[scope]
        if key not in self._tables:
            members = (op for block in blocks_in(scope) for op in ops_in(block))
            self._tables[key] = {name: self.ids.number[op] for op in members if (name := symbol_name(op))}
        return self._tables[key]
