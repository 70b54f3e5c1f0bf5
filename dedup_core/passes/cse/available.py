"""The ops seen so far, by key, and the scopes that say where each may be used."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import NamedTuple

from dedup_core.analysis.effects import Effect
from dedup_core.ir.bindings import Op
from dedup_core.ops.semantics import OpInfo, Regions


class Wall(NamedTuple):
    """An op that keeps outer values out of its regions."""

    op: Op
    depth: int


@dataclass(slots=True, eq=False)
class Scope:
    """One block. It is open while the walk is in it or in something that it dominates."""

    depth: int = 0
    isolated: Wall | None = None
    """The nearest wall that nothing passes."""
    reducer: Wall | None = None
    """The nearest wall that only constants pass."""
    open: bool = True

    @staticmethod
    def inside(outer: "Scope | None", op: Op, kind: Regions) -> "Scope":
        """The scope of the entry block of one of an op's regions."""
        if outer is None:
            return Scope()
        depth = outer.depth + 1
        return Scope(
            depth,
            Wall(op, depth) if kind is Regions.ISOLATED else outer.isolated,
            Wall(op, depth) if kind is Regions.REDUCER else outer.reducer,
        )

    def dominated(self) -> "Scope":
        return replace(self, depth=self.depth + 1)

    def wall_against(self, outer: "Scope", constant: bool) -> Op | None:
        """The op that keeps this scope from using a value of an open scope around it."""
        for wall in (self.isolated, None if constant else self.reducer):
            if wall is not None and outer.depth < wall.depth:
                return wall.op
        return None


@dataclass(slots=True, eq=False)
class Seen:
    """An op that the walk has come to."""

    id: int
    op: Op
    """Not to be touched once its scope has closed, unless the rewriter still has its id."""
    info: OpInfo
    effect: Effect
    scope: Scope
    time: int
    """The time of the write log when it ran."""
    hides: "Seen | None" = None
    """The op that had its key before it."""


class Available(dict[Hashable, Seen]):
    """A scoped table. Leaving a scope costs nothing: its entries are skipped when next looked up."""

    def nearest(self, key: Hashable) -> Seen | None:
        """The last op with this key that dominates the walk's position or, failing that, one that doesn't."""
        seen = self.get(key)
        while seen is not None and not seen.scope.open and seen.hides is not None:
            seen = self[key] = seen.hides
        return seen
