"""Value numbers. Two values have one number if they are the same term: the same op on the same numbers.

Inside loops, a number stands for a function of how many trips each enclosing loop has made. So the values of
two loops can have one number, and are then equal trip by trip.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

from dedup_core.analysis.equivalence import operands_key
from dedup_core.analysis.partition import refine
from dedup_core.ir.bindings import Value

_COMPARED_LOOPS = 3
_REMEMBERED_LOOPS = 16


class Term(NamedTuple):
    label: Hashable
    """What is done to the operands."""
    operands: tuple[int, ...]
    commutes: bool = False


@dataclass(frozen=True)
class Carried:
    """The label of a value that a loop carries. The operands are its initial value and its next."""

    depth: int
    """How many loops are around the loop."""


class Terms:
    def __init__(self) -> None:
        self.definitions: list[Term | None] = []
        """By number. None for an argument, or for the result of an op with effects."""
        self.examples: list[Value] = []
        """A value that has each number."""
        self.constant: set[int] = set()
        """The numbers that follow from constants alone."""
        self._numbers: dict[Hashable, int] = {}
        self._leaders: dict[int, int] = {}
        self._loops: list[list[int]] = []
        self._loops_with: dict[int, list[int]] = defaultdict(list)

    def fresh(self, example: Value) -> int:
        """A number that no other value has."""
        self.definitions.append(None)
        self.examples.append(example)
        return len(self.examples) - 1

    def number(self, term: Term, example: Value, own: int | None = None) -> int:
        """The number of a term. If it is new, that is `own`, or else a fresh one."""
        key = term.label, operands_key(term.operands, term.commutes)
        if (number := self._numbers.get(key)) is None:
            number = self._numbers[key] = self.fresh(example) if own is None else own
            self.definitions[number] = term
            if self.constant.issuperset(term.operands):
                self.constant.add(number)
        return number

    def leader(self, number: int) -> int:
        """The number that stands for all those which `match_loop` has found equal to this one."""
        while number in self._leaders:
            number = self._leaders[number]
        return number

    def match_loop(self, first: int) -> None:
        """Find which of one loop's numbers, from `first` on, equal each other or an earlier loop's.

        A carried value is defined by way of itself, so looking terms up can't show that two are equal.
        Refinement assumes that they are, and splits them only on evidence.
        """
        own = [number for number in range(first, len(self.examples)) if self.definitions[number]]
        first_trip = self._first_trip(own)
        earlier = (number for loop in self._likeliest_loops(first_trip) for number in self._loops[loop])
        inside = dict.fromkeys(map(self.leader, [*earlier, *own]))
        targets = [self._operands(number) for number in inside]
        numbers = list(inside | dict.fromkeys(each for operands in targets for each in operands))
        terms = [self.definitions[number] if number in inside else None for number in numbers]
        position = {number: index for index, number in enumerate(numbers)}
        keys = [
            number if term is None else (term.label,) for number, term in zip(numbers, terms, strict=True)
        ]
        edges = [[position[each] for each in operands] for operands in targets]
        commuting = {index for index, term in enumerate(terms) if term and term.commutes}
        for group in refine(keys, edges + [[]] * (len(numbers) - len(edges)), commuting):
            leader, *others = sorted(numbers[index] for index in group)
            self._leaders.update(dict.fromkeys(others, leader))
        for value in first_trip:
            self._loops_with[value].append(len(self._loops))
        self._loops.append(own)

    def _operands(self, number: int) -> list[int]:
        term = self.definitions[number]
        return [self.leader(each) for each in term.operands] if term else []

    def _first_trip(self, numbers: list[int]) -> list[int]:
        """Hashes of what a loop computes on its first trip. Loops that share work have some in common."""
        hashes: dict[int, int] = {}
        for number in numbers:
            term = self.definitions[number]
            assert term is not None
            operands = [hashes.get(each, self.leader(each)) for each in term.operands]
            is_carried = isinstance(term.label, Carried)
            hashes[number] = (
                operands[0] if is_carried else hash((term.label, operands_key(operands, term.commutes)))
            )
        return list(dict.fromkeys(hashes.values()))

    def _likeliest_loops(self, first_trip: list[int]) -> list[int]:
        """Those that have the rarest values in common with a loop. To try all would take quadratic time."""
        scores: Counter[int] = Counter()
        for users in map(self._loops_with.__getitem__, first_trip):
            scores.update(dict.fromkeys(users[-_REMEMBERED_LOOPS:], 1000 // max(len(users), 1)))
        return [loop for loop, _ in scores.most_common(_COMPARED_LOOPS)]
