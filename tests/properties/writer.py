"""Writes random MLIR that is full of repeats and near misses.

A statement is drawn afresh, or echoes an earlier one whose operands are in scope, sometimes with one small
change. Nearly every value ends up in a checksum that the function returns, so a wrong reuse shows.
"""

import re
from contextlib import contextmanager
from typing import NamedTuple

from hypothesis import strategies as st

_NAME = re.compile(r"(?<=[%^])v(\d+)")
# Each keeps the program valid. Some keep its meaning too.
_CHANGES = (
    *[(r"((?:arith|stablehlo)\.(?!return)\w+ (?:\w+, )?)(%v\d+), (%v\d+)(?= [:o])", r"\1\3, \2")] * 4,
    (r"arith\.addi", "arith.subi"),
    (r"arith\.maxsi", "arith.maxui"),
    (r"arith\.mulf", "arith.addf"),
    (r"cmpi slt", "cmpi sle"),
    (r"cmpi eq", "cmpi ne"),
    (r"constant 1 : i32", "constant 2 : i32"),
    (r"constant 0\.0 ", "constant -0.0 "),
    (r"0x7F800000", "0xFF800000"),
    (r"arith\.maximumf", "arith.minimumf"),
    (r" overflow<nsw>", ""),
    (r" fastmath<nnan>", ""),
    (r"(cf\.cond_br %v\d+), (\^v\d+\(.*?\)), (\^v\d+\(.*?\))", r"\1, \3, \2"),
    (r"(affine\.load %v\d+)\[0\]", r"\1[1]"),
    (r"@weights", "@biases"),
    (r"stablehlo\.maximum", "stablehlo.minimum"),
    (r"dimensions = \[0\]", "dimensions = [1]"),
    (r"dense<1>", "dense<2>"),
)


class Statement(NamedTuple):
    text: str
    first: int
    """It defines the names from this number on, and only uses the lower ones."""
    values: list


def programs(write):
    """A strategy from a function of a random generator."""
    return st.randoms(use_true_random=True).map(write)


class Writer:
    WORD = "i32"
    """The type of the checksum."""

    def __init__(self, random, kinds):
        self.random = random
        self.kinds = kinds
        """Functions that each write one statement."""
        self.lines, self.scope, self.history = [], [], []
        self.count = self.depth = 0

    def name(self, sigil="%"):
        self.count += 1
        return f"{sigil}v{self.count}"

    def declare(self, type_):
        """A block argument."""
        self.scope.append((self.name(), type_))
        return self.scope[-1][0]

    def emit(self, text, type_=None, visible=True):
        if type_ is None:
            self.lines.append(text)
            return None
        name = self.declare(type_) if visible else self.name()
        self.lines.append(f"{name} = {text}")
        return name

    def pick(self, type_):
        """The first and the last few values are likelier, so that statements meet."""
        names = [name for name, found in self.scope if found == type_]
        return self.random.choice(self.random.choice([names, names[:2], names[-2:]]))

    def chance(self, probability):
        return self.random.random() < probability

    @contextmanager
    def nested(self):
        outer = len(self.scope)
        self.depth += 1
        yield
        self.depth -= 1
        del self.scope[outer:]

    def body(self, size, checksum=None):
        """Some statements. Returns the checksum of what they computed."""
        start = len(self.scope)
        for _ in range(size):
            self.statement()
        checksum = checksum or self.pick(self.WORD)
        for name, type_ in self.scope[start:]:
            if self.chance(0.9):
                checksum = self.mix(checksum, name, type_)
        return checksum

    def mix(self, checksum, name, type_):
        def step(text):
            return self.emit(text, "i32", visible=False)

        if type_ == "f32":  # Which NaN an op gives is left open, so all NaNs count as zero.
            bits, is_nan = (
                step(f"arith.bitcast {name} : f32 to i32"),
                step(f"arith.cmpf uno, {name}, {name} : f32"),
            )
            name = step(f"arith.select {is_nan}, %zero, {bits} : i32")
        elif type_ == "i1":
            name = step(f"arith.extui {name} : i1 to i32")
        elif type_.startswith("memref"):
            name = step(f"memref.load {name}[%c0] : {type_}")
        elif type_ != "i32":
            return checksum
        return step(f"arith.addi {step(f'arith.muli {checksum}, %prime : i32')}, {name} : i32")

    def statement(self):
        start, first, known = len(self.lines), self.count + 1, len(self.scope)
        visible = {name for name, _ in self.scope}
        echoes = [old for old in self.history[-40:] if self._uses(old) <= visible]
        if echoes and self.chance(0.45):
            old = self.random.choice(self.random.choice([echoes, echoes[-4:]]))
            text, values = self.copy(old, changed=self.chance(0.4))
            self.lines.append(text)
            self.scope += values
        else:
            self.random.choice([kind for kind in self.kinds if self.depth < 2 or not nests(kind)])(self)
        self.history.append(Statement("\n".join(self.lines[start:]), first, self.scope[known:]))

    def copy(self, old, changed):
        """A statement's text and values under new names."""
        fresh = {}

        def rename(match):
            if int(match[1]) >= old.first and match[1] not in fresh:
                fresh[match[1]] = self.name("")
            return fresh.get(match[1], match[0])

        text = _NAME.sub(rename, old.text)
        changes = [(found, new) for pattern, new in _CHANGES for found in re.finditer(pattern, text)]
        if changed and changes:
            found, new = self.random.choice(changes)
            text = text[: found.start()] + found.expand(new) + text[found.end() :]
        return text, [(_NAME.sub(rename, name), type_) for name, type_ in old.values]

    def take(self):
        """The text so far, after which a new function can start."""
        text = "\n".join(self.lines)
        self.lines, self.scope, self.history = [], [], []
        return text

    @staticmethod
    def _uses(statement):
        return {f"%v{number}" for number in _NAME.findall(statement.text) if int(number) < statement.first}


def nesting(kind):
    """Marks a kind of statement that has statements inside."""
    kind.nests = True
    return kind


def nests(kind):
    return getattr(kind, "nests", False)
