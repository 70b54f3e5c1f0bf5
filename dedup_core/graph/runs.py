"""How often an op runs, as far as constant trip counts and calls say."""

import math
from collections import defaultdict
from functools import cached_property

from dedup_core.analysis.symbols import Symbols, enclosing_function, is_call
from dedup_core.ir.bindings import Op
from dedup_core.ir.ids import Ids
from dedup_core.ir.navigate import ancestors
from dedup_core.ops.loops import trip_count

GUESSED_TRIPS = 2
"""A loop with unknown bounds presumably repeats."""


class Runs:
    """A function that nobody calls runs once."""

    def __init__(self, ids: Ids) -> None:
        self.symbols = Symbols(ids)

    def of(self, op: Op) -> int:
        return self._given(op, self._of_functions)

    def _given(self, op: Op, functions: dict[int, int]) -> int:
        function = enclosing_function(op)
        calls = 1 if function is None else functions.get(self.symbols.ids.number[function], 1)
        loops = (outer for outer in ancestors(op) if outer.name.endswith((".for", ".while")))
        return calls * math.prod(trip_count(loop) or GUESSED_TRIPS for loop in loops)

    @cached_property
    def _of_functions(self) -> dict[int, int]:
        sites: dict[int, list[Op]] = defaultdict(list)
        for call in self.symbols.ids.find(is_call):
            if (callee := self.symbols.callee(call)) is not None:
                sites[self.symbols.ids.number[callee]].append(call)
        runs: dict[int, int] = {}
        for group in reversed(self.symbols.callees_first):
            for function in group:
                # Capped: a chain of functions that each call the next twice would overflow a float.
                runs[function] = min(sum(self._given(call, runs) for call in sites[function]) or 1, 10**12)
        return runs
