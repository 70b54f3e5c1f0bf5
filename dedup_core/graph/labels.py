"""The few words on an op's node."""

import re
from collections import Counter

from dedup_core.graph.folding import TILED_LOOP, Folding
from dedup_core.graph.model import Node
from dedup_core.graph.text import definition
from dedup_core.graph.words import clip
from dedup_core.ir.bindings import Op, Type, ir_of
from dedup_core.ir.navigate import attribute, blocks_in, walk
from dedup_core.ir.types import element_count, total_bytes
from dedup_core.ops.loops import trip_count
from dedup_core.ops.semantics import Regions, Role
from dedup_core.ops.table import entry, info_of
from dedup_core.summary import plural, size

WIDTH = 28
"""The characters on a line, as a rule."""

_SPELLED_OUT = ("linalg.generic", "linalg.map", "linalg.reduce")
"""The name of any other linalg op says what its body is."""
_PREDICATES = {
    "arith.cmpi": "eq ne slt sle sgt sge ult ule ugt uge",
    "arith.cmpf": "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true",
}


def op_node(op: Op, folding: Folding) -> Node:
    side, info = folding.side, entry(op.name)
    number = side.id(op)
    node = Node(
        str(number), short_name(op.name), ports=sum(port is not None for port, _ in folding.inputs(op))
    )
    if folding.hides_slices(op):
        node.lines = (_loop_range(op, folding),)
        return node
    if op.name == "affine.for" and not len(op.results) and not len(op.operands):
        node.title += f" {clip(_loop_range(op, folding), WIDTH)}"
        return node
    node.name = clip(definition(side.results(number)), 16)
    lines = [_subject(op, folding), _operands_and_type(op, folding)]
    if info.role is Role.CONSTANT:
        lines = [" : ".join(filter(None, [_literal(op), _types(op)]))]
    elif folding.is_closed(op) and op.name in _SPELLED_OUT:
        lines = [" : ".join(filter(None, [body_of(op, WIDTH - 10), _types(op)]))]
    elif folding.is_closed(op) and info.regions is Regions.REDUCER:
        lines.append(body_of(op))
    if info.collective or info.role is Role.ALL_REDUCE:
        node.kind = "collective"
        lines[2:] = [" ".join([*lines[2:], _payload(op)]).strip()]
    node.lines = tuple(clip(line, WIDTH + 14) for line in lines if line)
    return node


def body_of(op: Op, width: int = WIDTH - 4) -> str:
    """What a scalar body computes: `{ mulf, addf }`."""
    names = Counter(inner.name.split(".")[-1] for inner in walk(op)[1:] if not entry(inner.name).terminator)
    if not names:
        return ""
    listed = ", ".join(name if count == 1 else f"{count} {name}" for name, count in names.items())
    return f"{{ {clip(listed, width)} }}"


def contents_of(op: Op) -> str:
    return f"{{ {plural(len(walk(op)) - 1, 'op')} }}"


def short_name(name: str) -> str:
    return clip(name.removeprefix("stablehlo."), WIDTH)


def short_type(value_type: Type) -> str:
    """A type less the word "tensor", and less its layout or encoding."""
    text = re.sub(r"^(memref<[^,]*),.*", r"\1, …>", str(value_type))
    return clip(re.sub(r"^tensor<([^,]*?)(,.*)?>$", r"\1", text), WIDTH - 4)


def _types(op: Op) -> str:
    if len(op.results) > 2:
        return plural(len(op.results), "result")
    return ", ".join(short_type(result.type) for result in op.results)


def _operands_and_type(op: Op, folding: Folding) -> str:
    """Operands are named where they fit. Those that may swap get more room, so that a swap shows."""
    types, count = _types(op), len(op.operands)
    shown = [value for port, value in folding.inputs(op) if port is not None] if count < 6 else []
    names = [clip(folding.side.name(value), 12) for value in shown]
    text = " : ".join(filter(None, [", ".join(names), types]))
    if len(text) <= (WIDTH + 4 if len(names) == 2 and info_of(op).commutes else WIDTH - 4):
        return text or (plural(count, "operand") if count else "")
    return types or plural(count, "operand")


def _subject(op: Op, folding: Folding) -> str:
    """The one attribute that a reader needs most."""
    if op.name in _PREDICATES:
        return _PREDICATES[op.name].split()[int(op.attributes["predicate"].value)]
    if op.name == TILED_LOOP or op.name == "affine.for":
        return _loop_range(op, folding)
    if (trips := trip_count(op)) is not None:
        return plural(trips, "round")
    if (direction := attribute(op, "comparison_direction")) is not None:
        return str(direction).split()[-1].rstrip(">")
    for name in ("callee", "call_target_name"):
        if (target := attribute(op, name)) is not None:
            return str(target)
    return folding.side.symbol(op)


def _loop_range(loop: Op, folding: Folding) -> str:
    variables = [value for value in blocks_in(loop)[0].arguments if str(value.type) == "index"]
    names = ", ".join(map(folding.side.name, variables[:1] if loop.name == "affine.for" else variables))
    if loop.name == "affine.for":
        maps = (str(loop.attributes[f"{end}BoundMap"]) for end in ("lower", "upper"))
        low, high = (match[1] if (match := re.search(r"-> \((-?\d+)\)", text)) else "?" for text in maps)
        return f"{names} = {low} to {high}"
    bounds = zip(
        *(loop.attributes[f"static{name}"] for name in ("LowerBound", "UpperBound", "Step")), strict=True
    )
    trips = [-((low - high) // step) if min(low, high, step - 1) >= 0 else None for low, high, step in bounds]
    return clip(" × ".join("?" if trip is None else f"{trip:,}" for trip in trips) + " tiles", WIDTH)


def _literal(op: Op) -> str:
    """A constant's value, if it is short. Weights are never printed."""
    value, ir = attribute(op, "value"), ir_of(op)
    if value is None or not len(op.results):
        return ""
    splat = isinstance(value, ir.DenseElementsAttr) and value.is_splat
    if not splat and not 0 < (element_count(op.results[0].type) or 0) <= 4:
        return "[…]"
    text = re.sub(r"^dense<(.*)>$", r"\1", str(value).split(" : ")[0])
    return clip(re.sub(r"-?\d\.\d+[eE][+-]\d+", lambda number: repr(float(number[0])), text), 14)


def _payload(op: Op) -> str:
    total = total_bytes(value.type for value in op.operands)
    return f"sends {size(total)}" if total else ""
