"""A graph that is ready to be laid out. It holds text and numbers, and nothing of MLIR."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from dedup_core.compare.changes import Fate


@dataclass
class Node:
    key: str
    """An op's id, or that id and a suffix for a part of the op, such as a block argument."""
    title: str
    name: str = ""
    """The SSA name of its results."""
    lines: tuple[str, ...] = ()
    fate: Fate = Fate()  # noqa: RUF009 (a tuple)
    kind: Literal["op", "argument", "collective", "computation"] = "op"
    ports: int = 0
    """How many operands enter along its top, left to right."""
    more: int = 0
    """How many of its producers and users are not drawn."""

    @property
    def text(self) -> list[str]:
        first = f"{self.name} = {self.title}" if self.name else self.title
        return [first, *self.lines, *filter(None, [self.fate.note])]


@dataclass
class Box:
    """An op or a block, drawn around what it holds."""

    head: Node
    items: "list[Node | Box]" = field(default_factory=list)
    head_beside: bool = False
    """Its head has no edges, so it can stand beside its top node, out of the way of those that enter."""


class Edge(NamedTuple):
    source: str
    target: str
    port: int | None = None
    kind: Literal["value", "refers", "order", "then", "beside"] = "value"
    """The last three only place the source: above the target, straight above it, or to its left."""

    @property
    def is_drawn(self) -> bool:
        return self.kind in ("value", "refers")


@dataclass
class Frame:
    """A part that no edge leaves, such as a function. Its head is its title."""

    head: Node | None
    items: list[Node | Box] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)

    def nodes(self) -> Iterator[Node]:
        return (item.head if isinstance(item, Box) else item for item in self.contents())

    def contents(self) -> Iterator[Node | Box]:
        """Every box and node, each box before what it holds."""
        stack = self.items[::-1]
        while stack:
            yield (item := stack.pop())
            if isinstance(item, Box):
                stack += item.items[::-1]


@dataclass
class Graph:
    frames: list[Frame]
    total: int
    """The size of the program, in `unit`s."""
    shown: int
    """How many of those are drawn, or folded into something that is."""
    unit: str = "op"
    folded: dict[int, str] = field(default_factory=dict)
    """For an op with no node of its own, the key of the node that stands for it."""

    def nodes(self) -> Iterator[Node]:
        for frame in self.frames:
            if frame.head is not None:
                yield frame.head
            yield from frame.nodes()

    def ids(self) -> set[int]:
        """The ops that are drawn, or folded into something that is."""
        return {int(node.key) for node in self.nodes() if node.key.isdecimal()} | set(self.folded)

    @property
    def hides_plumbing(self) -> bool:
        return any(
            isinstance(item, Box) and item.head_beside for frame in self.frames for item in frame.contents()
        )

    @property
    def weight(self) -> float:
        """The number of nodes, with arguments as the small ones that they are."""
        return sum(0.5 if node.kind == "argument" else 1 for node in self.nodes())
