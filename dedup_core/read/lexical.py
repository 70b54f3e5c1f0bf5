"""What reading needs to know about MLIR's text short of parsing it: strings, comments and brackets.

Every function here takes linear time and keeps each piece of text on its line. Patterns that run on
every input start with a literal, which Python searches for ten times faster than for anything else.
"""

import re
from collections.abc import Iterator

VALUE = r"%[\w$.-]++(?:#\d++)?"
RESULTS = r"%[\w$.-]++(?::\d++)?(?:\s*+,\s*+%[\w$.-]++(?::\d++)?)*+\s*+=\s*+"
"""The start of an op that has results: `%a, %b:2 = `."""

# The name of a generic op, as in "arith.addi"(%a, %b), is code. Neither of its quotes starts a match.
_STRING = re.compile(r'"(?![\w.$-]++"\()(?!(?<=\w")\()(?:[^"\\\n]++|\\.)*+"?')
_COMMENT = re.compile(r"//[^\n]*+")
_HIDDEN = re.compile(r'"\0(\d+)"')
_KEYWORD = re.compile(r'"[A-Za-z_]{1,20}(?: [A-Z_]{2,20})?"')
_BRACKET = re.compile(r"->|[<>]=|[(\[{<>}\])]")
_BRACKET_OR_COMMA = re.compile(_BRACKET.pattern + "|,")
_STEP = {"(": 1, "[": 1, "{": 1, "<": 1, ")": -1, "]": -1, "}": -1, ">": -1}
_LOCATION_OR_ALIAS = re.compile(r"(?:#[\w$.-]++\s*+=\s*+|(?<![\w.@])(?<!= ))loc\(")
_LONG = 4096


def abridge(text: str) -> str:
    """The text without the digits of its long hexadecimal strings, which are most of a file with weights.

    Hopping from quote to quote passes over them twenty times faster than any other search.
    """
    kept, done, floor = [], 0, 0
    while (end := text.find('"', floor + _LONG)) >= 0:
        start = text.rfind('"', floor, end)
        is_blob = start >= 0 and text.startswith('"0x', start) and text[end - 1] != "\\"
        if is_blob and text.find("\n", start, end) < 0:
            kept.append(text[done : start + 3])
            done = end
        floor = end
    return "".join([*kept, text[done:]]) if kept else text


def code_of(text: str) -> str:
    """The text with its strings emptied and its comments removed."""
    return _without_comments(_STRING.sub('""', text))


class Hidden:
    """Text whose `code` can be edited with no risk to its strings. Comments are dropped.

    Strings such as `"slt"` and `"precision HIGH"` stay in sight: old IR wrote its keywords so.
    """

    def __init__(self, text: str) -> None:
        self._strings: list[str] = []
        self.code = _without_comments(_STRING.sub(self._hide, text))

    def restore(self, code: str) -> str:
        """Edited code with its strings back in place."""
        return _HIDDEN.sub(lambda match: self._strings[int(match[1])], code)

    def _hide(self, match: re.Match[str]) -> str:
        if _KEYWORD.fullmatch(match[0]):
            return match[0]
        self._strings.append(match[0])
        return f'"\0{len(self._strings) - 1}"'


def without_locations(text: str) -> str:
    """The text without its `loc(...)` and their aliases."""
    hidden = Hidden(text)
    code, kept, done = hidden.code, [], 0
    while match := _LOCATION_OR_ALIAS.search(code, done):
        end = closing(code, match.end() - 1)
        kept += [code[done : match.start()], "\n" * code.count("\n", match.start(), end)]
        done = end
    return hidden.restore("".join([*kept, code[done:]]))


def depth_change(code: str) -> int:
    """How many more brackets open than close."""
    return sum(_STEP.get(token, 0) for token in _BRACKET.findall(code))


def closing(code: str, opening: int) -> int:
    """The position just past the bracket that closes the one at `opening`, or else the end of the code."""
    depth = 0
    for token in _BRACKET.finditer(code, opening):
        depth += _STEP.get(token[0], 0)
        if depth <= 0:
            return token.end()
    return len(code)


def split_at_commas(code: str) -> list[str]:
    """The items of a list, split at the commas that are in no bracket."""
    items, depth, start = [], 0, 0
    for token in _BRACKET_OR_COMMA.finditer(code):
        depth += _STEP.get(token[0], 0)
        if token[0] == "," and depth == 0:
            items.append(code[start : token.start()].strip())
            start = token.end()
    return [item for item in (*items, code[start:].strip()) if item]


def outer_lines(code: str) -> Iterator[tuple[int, str]]:
    """The lines with code that start in no bracket, each with the position of its first character."""
    depth = position = 0
    for line in code.split("\n"):
        if depth <= 0 and (stripped := line.lstrip()):
            yield position + len(line) - len(stripped), stripped
        depth += depth_change(line)
        position += len(line) + 1


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def _without_comments(code: str) -> str:
    return _COMMENT.sub("", code) if "/" in code else code
