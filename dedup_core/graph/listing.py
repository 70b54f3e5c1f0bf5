"""The text of chosen ops, with the user's names on both sides, and the diff of two such texts.

MLIR numbers values afresh when it prints, so one removed op changes every later line. Here names stay
put, and lines are matched by the id of their op.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection
from typing import Literal, NamedTuple

from dedup_core.graph.side import Side
from dedup_core.graph.text import NAME, STRING_OR_COMMENT, Text, definition, parse_beside
from dedup_core.graph.words import clip, without_folders
from dedup_core.ir.bindings import Op, Value, ir_of
from dedup_core.ir.navigate import blocks_in, producer, walk
from dedup_core.ops.loops import argument_number, result_number

MAX_COLUMNS = 400

_TOKEN = re.compile(rf"{STRING_OR_COMMENT}|{NAME}(?:[#:]\d+)?")
_LONG_STRING = re.compile(r'"((?:[^"\\\n]|\\.){200})(?:[^"\\\n]|\\.)+"')


class Line(NamedTuple):
    op: int
    text: str
    skipped: int = 0
    """How many lines before it are left out."""


class Row(NamedTuple):
    sign: Literal[" ", "-", "+", "…"]
    text: str
    op: int | None = None


def printed(module: Op, generic: bool = False) -> str:
    """A module's text without weights or locations."""
    text: str = module.get_asm(large_elements_limit=16, print_generic_op_form=generic, assume_verified=True)
    return text.partition("\n{-#")[0].rstrip()


class Listing:
    """A side as MLIR prints it. Parsing that text again tells which op each line belongs to."""

    def __init__(self, side: Side) -> None:
        module = side.version.module.operation
        text = printed(module)
        try:
            self._copy, ids = parse_beside(text, module)
        except ir_of(module).MLIRError:  # A few ops print a custom form that they can't parse.
            text = printed(module, generic=True)
            self._copy, ids = parse_beside(text, module)
        self._side = side
        self._lines = text.rstrip().split("\n")
        self._printed = Text(text, ids)
        self._ids = [side.id(op) for op in walk(module)]
        self._owners = self._find_owners()

    def lines(self, wanted: Collection[int] | None = None) -> list[Line]:
        """The lines of the wanted ops, or all lines."""
        lines, skipped = [], 0
        names: dict[int, dict[str, str]] = {}
        for text, owner in zip(self._lines, self._owners, strict=True):
            if wanted is not None and self._ids[owner] not in wanted:
                skipped += 1
                continue
            if owner not in names:
                names[owner] = self._renaming(owner)
            lines.append(Line(self._ids[owner], _renamed(text, names[owner]), skipped))
            skipped = 0
        return lines

    def _find_owners(self) -> list[int]:
        starts: dict[int, int] = {}
        for number in range(len(self._ids)):
            if (position := self._printed.position(number)) is not None:
                starts.setdefault(position[0], number)
        owners, enclosing, owner = [], [0], 0
        for index, text in enumerate(self._lines):
            if index in starts:
                owner = starts[index]
            elif text.lstrip().startswith("}") and len(enclosing) > 1:
                owner = enclosing.pop()
            elif text.lstrip().startswith("^"):
                owner = enclosing[-1]
            if text.endswith("{"):
                enclosing.append(owner)
            owners.append(owner)
        return owners

    def _renaming(self, number: int) -> dict[str, str]:
        """From the printer's names to the user's, for the values that an op's own lines can mention."""
        text, side = self._printed, self._side
        op = side.op(self._ids[number])
        names = dict(map(self._both_names, text.op(number).operands))
        for index, block in enumerate(blocks_in(op)):
            shown = text.arguments(number, index)[: MAX_COLUMNS // 8]
            names |= {old: side.name(new) for old, new in zip(shown, block.arguments, strict=False)}
        if old_results := text.results(number):
            new_results = side.results(self._ids[number])
            names |= dict(zip(old_results, new_results, strict=True))
            names[definition(old_results)] = definition(new_results)
        return names

    def _both_names(self, value: Value) -> tuple[str, str]:
        """The printer's and the user's name for a value of the copy.

        It is found by its definition, not by its use: the parser gives `%m[%i, %i]` one index operand.
        """
        numbers, side = self._printed.ids.number, self._side
        if (op := producer(value)) is not None:
            names, index = self._printed.results(numbers[op]), result_number(value)
            original = side.op(self._ids[numbers[op]]).results[index]
        else:
            owner = value.owner.owner.operation
            number, block = numbers[owner], blocks_in(owner).index(value.owner)
            names, index = self._printed.arguments(number, block), argument_number(value)
            original = blocks_in(side.op(self._ids[number]))[block].arguments[index]
        return names[index] if names else "", side.name(original)


def diff(before: list[Line], after: list[Line]) -> list[Row]:
    """One pass over both sides. An op that has moved is removed in one place and added in another."""
    old_keys, new_keys = _keys(before), _keys(after)
    old_index = {key: index for index, key in enumerate(old_keys)}
    staying = set(new_keys)
    gone = {
        line.text: i for i, line in enumerate(before) if old_keys[i] not in staying and " = " in line.text
    }
    # An op that a pass made anew, just as it was, is no change to a reader.
    olds = (old_index.get(key, gone.get(line.text)) for key, line in zip(new_keys, after, strict=True))
    pairs = _longest_rising([(old, new) for new, old in enumerate(olds) if old is not None])
    rows: list[Row] = []

    def add(sign: Literal[" ", "-", "+"], line: Line) -> None:
        if line.skipped and rows and (sign != "+" or rows[-1].sign != "-"):
            rows.append(Row("…", ""))
        rows.append(Row(sign, line.text, line.op))

    old_done = new_done = 0
    for old, new in [*pairs, (len(before), len(after))]:
        same = old < len(before) and before[old].text == after[new].text
        for line in before[old_done : old + (not same)]:
            add("-", line)
        for line in after[new_done : new + (not same)]:
            add("+", line)
        if same:
            add(" ", before[old])
        old_done, new_done = old + 1, new + 1
    return rows


def unified(rows: list[Row], context: int) -> str:
    """The changed rows, and those near them."""
    near = {
        i
        for index, row in enumerate(rows)
        if row.sign != " "
        for i in range(index - context, index + context + 1)
    }
    lines = []
    for index, row in enumerate(rows):
        if index in near:
            lines.append(f"{row.sign} {row.text}")
        elif index - 1 in near or (not index and near):
            lines.append("  …")
    return "\n".join(lines)


def _longest_rising(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The most pairs, in their order, whose first numbers rise. Patience sorting finds them."""
    tops: list[int] = []
    previous: list[int | None] = []
    for index, (old, _) in enumerate(pairs):
        pile = bisect_left(tops, old, key=lambda top: pairs[top][0])
        previous.append(tops[pile - 1] if pile else None)
        tops[pile : pile + 1] = [index]
    chain, link = [], tops[-1] if tops else None
    while link is not None:
        chain.append(pairs[link])
        link = previous[link]
    return chain[::-1]


def _keys(lines: list[Line]) -> list[tuple[int, object]]:
    """What makes two lines counterparts: being the same line of the same op."""
    seen: Counter[int] = Counter()
    keys: list[tuple[int, object]] = []
    for line in lines:
        seen[line.op] += 1
        keys.append((line.op, line.text if line.op == 0 else seen[line.op]))  # The module owns the aliases.
    return keys


def _renamed(text: str, names: dict[str, str]) -> str:
    text = _LONG_STRING.sub(r'"\1…"', without_folders(text[: 20 * MAX_COLUMNS]))
    return clip(_TOKEN.sub(lambda token: names.get(token[0], token[0]), text), MAX_COLUMNS)
