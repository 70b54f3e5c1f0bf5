"""What the bindings of LLVM 19, which conda-forge has, lack. Newer ones answer each of these directly."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

from dedup_core.ir.bindings import Attribute, Block, Build, Op, ir_of

_POSITION = re.compile(r'loc\("[^"]*":(\d+):(\d+)')


def block_of(op: Op) -> Block:
    if hasattr(op, "block"):
        return op.block
    assert op.parent is not None
    blocks = [block for region in op.parent.regions for block in region.blocks]
    return blocks[0] if len(blocks) == 1 else next(block for block in blocks if op in _ops_in(block))


def is_before(first: Op, second: Op) -> bool:
    """For two ops of one block."""
    if hasattr(first, "is_before_in_block"):
        return first != second and first.is_before_in_block(second)
    ops = _ops_in(block_of(first))
    return ops.index(first) < ops.index(second)


def attributes(op: Op) -> list[tuple[str, Attribute]]:
    """An op's attributes with their names, sorted by name."""
    table = op.attributes
    try:
        return table.items()
    except AttributeError:
        return [(table[index].name, table[index].attr) for index in range(len(table))]


def attribute(op: Op, name: str) -> Attribute | None:
    table = op.attributes
    return table[name] if name in table else None  # noqa: SIM401


def set_location(op: Op, location: object) -> None:
    """In LLVM 19, an op keeps the location that it was made with."""
    with suppress(AttributeError):
        op.location = location  # type: ignore[assignment]


def positions_of(ops: Sequence[Op]) -> tuple[list[int], list[int]]:
    """The line and the column of each op, or zeros if its location is no place in a file."""
    in_file = getattr(ir_of(ops[0]), "FileLineColLoc", ())
    lines, columns = [0] * len(ops), [0] * len(ops)
    for number, op in enumerate(ops):
        if isinstance(location := op.location, in_file):
            lines[number], columns[number] = location.start_line, location.start_col
        elif found := _POSITION.match(str(location)):
            lines[number], columns[number] = int(found[1]), int(found[2])
    return lines, columns


@cache
def copies_keep_properties(build: Build) -> bool:
    """Whether the copy of an unknown op has its properties. The passes copy an op to compare it."""
    module = build.ir.Module.parse('"probe.op"() <{kept}> : () -> ()', build.new_context())
    return "kept" in str(module.operation.clone(ip=False))


def _ops_in(block: Block) -> list[Op]:
    return [view.operation for view in block.operations]
