"""Every mention of a function's name: in calls, in any other attribute, and in hidden properties."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from dedup_core.analysis.symbols import Symbols
from dedup_core.ir.attributes import short_text
from dedup_core.ir.bindings import Attribute, Op, ir_of
from dedup_core.ir.llvm19 import attributes
from dedup_core.ir.navigate import standalone_text
from dedup_core.ops.semantics import Role
from dedup_core.ops.table import entry

_NAME = r'@(?:"(?:[^"\\]|\\.)*"|[A-Za-z_][\w$.]*)'
_SYMBOL = re.compile(rf"{_NAME}(?:::{_NAME})*", re.ASCII)
_MAX_DEPTH = 32

Path = tuple[str, ...]


class Reference(NamedTuple):
    function: Op
    attribute: str | None
    """The attribute that holds it, or None if it lies where it can't be changed."""


class References:
    """Finds and rewrites references."""

    def __init__(self, symbols: Symbols) -> None:
        self._symbols = symbols
        self._paths: dict[Attribute, list[tuple[Path, bool]]] = {}

    def of(self, op: Op) -> Iterator[Reference]:
        """The references in one op, those in its regions aside."""
        shown: list[Path] = []
        for name, value in attributes(op):
            if (paths := self._paths.get(value)) is None:
                paths = self._paths[value] = _paths_in(value)
            for path, changeable in paths:
                shown.append(path)
                if (function := self._function(op, path)) is not None:
                    yield Reference(function, name if changeable else None)
        if entry(op.name).hidden_properties:
            printed = Counter(_paths_in_text(standalone_text(op, skip_regions=True), op))
            for path in printed - Counter(shown):
                if (function := self._function(op, path)) is not None:
                    yield Reference(function, None)

    def renamed(self, op: Op, name: str, new_name: Callable[[Op], str | None]) -> Attribute:
        """One of an op's attributes, with each function that `new_name` gives a name for called that."""

        def rename(leaf: Attribute) -> Attribute:
            path = _path(leaf)
            function = self._function(op, path) if path else None
            if function is None or (last := new_name(function)) is None:
                return leaf
            return ir_of(leaf).SymbolRefAttr.get([*path[:-1], last])

        return _map_leaves(op.attributes[name], rename)

    def _function(self, user: Op, path: Path) -> Op | None:
        found = self._symbols.lookup(user, path)
        return found if found is not None and entry(found.name).role is Role.FUNCTION else None


def _map_leaves(value: Attribute, change: Callable[[Attribute], Attribute], depth: int = 0) -> Attribute:
    """Apply a function inside arrays and dictionaries. Those that lie very deep count as leaves."""
    ir, value = ir_of(value), value.maybe_downcast()
    if depth == _MAX_DEPTH:
        return change(value)
    if isinstance(value, ir.ArrayAttr):
        return ir.ArrayAttr.get([_map_leaves(item, change, depth + 1) for item in value])
    if isinstance(value, ir.DictAttr):
        items = [value[index] for index in range(len(value))]
        return ir.DictAttr.get({item.name: _map_leaves(item.attr, change, depth + 1) for item in items})
    return change(value)


def _path(leaf: Attribute) -> Path:
    ir = ir_of(leaf)
    if isinstance(leaf, ir.FlatSymbolRefAttr):
        return (leaf.value,)
    return tuple(leaf.value) if isinstance(leaf, ir.SymbolRefAttr) else ()


def _paths_in(value: Attribute) -> list[tuple[Path, bool]]:
    paths: list[tuple[Path, bool]] = []

    def collect(leaf: Attribute) -> Attribute:
        if path := _path(leaf):
            paths.append((path, True))
        else:  # A dialect's own attribute, which the bindings can print but not take apart.
            paths.extend((path, False) for path in _paths_in_text(short_text(leaf), leaf))
        return leaf

    if "@" in short_text(value):
        _map_leaves(value, collect)
    return paths


def _paths_in_text(text: str, holder: Op | Attribute) -> Iterator[Path]:
    ir = ir_of(holder)
    for symbol in _SYMBOL.findall(text):
        try:
            yield _path(ir.Attribute.parse(symbol).maybe_downcast())
        except ir.MLIRError:  # Part of a string that merely looks like a name.
            continue
