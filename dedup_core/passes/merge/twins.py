"""Find the functions that are identical, and say why those that look it are not."""

from collections import defaultdict
from collections.abc import Hashable

from dedup_core.analysis.equivalence import Equivalence
from dedup_core.analysis.partition import refine
from dedup_core.analysis.references import References
from dedup_core.analysis.symbols import enclosing_function, has_body, symbol_name, with_role
from dedup_core.ir.attributes import Named
from dedup_core.ir.bindings import Op
from dedup_core.ir.llvm19 import attributes
from dedup_core.ir.navigate import mention, walk
from dedup_core.ir.refusal import Refusal
from dedup_core.ir.rewriter import Rewriter
from dedup_core.ops.semantics import Role
from dedup_core.ops.table import entry, info_of

_OWN_NAME = ("sym_name", "sym_visibility")


def find_twins(rewriter: Rewriter, references: References) -> list[list[int]]:
    """The ids of identical functions, in groups of two or more from one symbol table."""
    functions = with_role(rewriter.ids, Role.FUNCTION)
    by_signature = defaultdict(list)
    for function in functions:
        by_signature[function.parent, function.attributes["function_type"]].append(function)

    comparison = _Comparison(rewriter, references, functions)
    families = [family for family in by_signature.values() if len(family) > 1]
    for family in families:
        for function in family:
            comparison.read(function)
    groups = refine(comparison.keys, comparison.targets)
    leaders = {functions[group[0]] for group in groups}
    for family in families:
        comparison.explain([function for function in family if function in leaders])
    return [[rewriter.id(functions[index]) for index in group] for group in groups if len(group) > 1]


class _Comparison:
    """The key of each function and the functions that it mentions. One that isn't read equals no other."""

    def __init__(self, rewriter: Rewriter, references: References, functions: list[Op]) -> None:
        self._rewriter = rewriter
        self._references = references
        self._index = {function: index for index, function in enumerate(functions)}
        self._equivalence = Equivalence(self._blanked_attributes)
        self._blanked: dict[Op, dict[str, object]] = {}
        self._obstacle: dict[Op, Op] = {}
        self.keys: list[Hashable] = list(range(len(functions)))
        self.targets: list[list[int]] = [[] for _ in functions]

    def read(self, function: Op) -> None:
        if not has_body(function):
            return
        index = self._index[function]
        for op in walk(function):
            if info_of(op).opaque:
                self._obstacle[function] = op
                return
            for target, name in self._references.of(op):
                self.targets[index].append(self._index[target])
                if name is not None:
                    blank = self._references.renamed(op, name, lambda _: "")
                    self._blanked.setdefault(op, {})[name] = blank
        signature = self._equivalence.signature(function)
        body = self._equivalence.body(function)
        if signature.elided or body.elided is not None:
            self._obstacle[function] = body.elided or function
        else:
            self.keys[index] = (function.parent, signature, body.key)

    def explain(self, functions: list[Op]) -> None:
        """Given different functions of one signature, decline those that are made of the same ops."""
        first_made_of: dict[Hashable, Op] = {}
        for function in functions:
            first = first_made_of.setdefault(tuple(op.name for op in walk(function)), function)
            if first is not function:
                rule, cause, blocker = self._difference(first, function)
                reason = f"@{symbol_name(first)} and @{symbol_name(function)} {cause}."
                self._rewriter.decline([first, function], Refusal(rule, reason, blocker))

    def _difference(self, first: Op, second: Op) -> tuple[str, str, Op | None]:
        if not has_body(second):
            return "declarations", "are declarations, which stand for different external code", None
        for one, other in zip(walk(first), walk(second), strict=True):
            if self._equivalence.signature(one) is not self._equivalence.signature(other):
                return "bodies differ", f"differ in the attributes or types of {mention(other)}", other
        if (obstacle := self._obstacle.get(second)) is not None:
            if info_of(obstacle).opaque:
                return "opaque", f"may differ, since nothing is known about {mention(obstacle)}", obstacle
            return "elided data", f"may differ, since {mention(obstacle)} has lost its data", obstacle
        if self.keys[self._index[first]] == self.keys[self._index[second]]:
            return "callees differ", "read alike, but call functions that differ", None
        return "bodies differ", "have the same ops, but connect them differently", None

    def _blanked_attributes(self, op: Op) -> list[Named]:
        named = attributes(op)
        if blanked := self._blanked.get(op):
            named = [(name, blanked.get(name, value)) for name, value in named]
        if entry(op.name).role is Role.FUNCTION and enclosing_function(op) is None:
            return [(name, value) for name, value in named if name not in _OWN_NAME]
        return named
