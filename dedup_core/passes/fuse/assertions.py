"""Which linalg ops may be fused although their bodies assert.

PyTorch's `1 / x` asserts that no element is zero, and its embeddings that each index is in range. In a
loop, some tiles of later ops run before the last tile is tested. That is harmless if those ops are defined
on any input and have no effect: the program stops on the same inputs, and has done nothing else by then.
"""

from collections.abc import Iterator, Mapping

from dedup_core.analysis.effects import Effects
from dedup_core.ir.bindings import Op
from dedup_core.ir.navigate import walk
from dedup_core.ops.table import info_of
from dedup_core.passes.fuse.structured import extents_of, is_linalg

_ALWAYS_DEFINED = (
    *("arith.", "math.", "linalg.", "cf.assert", "func.return", "tensor.empty", "tensor.collapse_shape"),
    *("tensor.expand_shape", "tensor.extract_slice", "tensor.concat", "tensor.pad", "tensor.yield"),
)
_DIVISIONS = ("divsi", "divui", "remsi", "remui", "ipowi")


def guarding_nothing(ops: Mapping[int, Op], effects: Effects) -> Iterator[int]:
    """The ids of a block's linalg ops that only assert, and that no op after them relies on."""
    for number, op in reversed(list(ops.items())):
        inside = walk(op)
        effectful = {each.name for each in inside if not effects.own(each, info_of(each)).pure}
        if effectful:
            if effectful != {"cf.assert"} or not is_linalg(op):
                return
            yield number
        if not all(map(_is_always_defined, inside)):
            return


def _is_always_defined(op: Op) -> bool:
    """An integer division may trap, and dynamic sizes or offsets may not fit."""
    if not op.name.startswith(_ALWAYS_DEFINED) or op.name.endswith(_DIVISIONS):
        return False
    if op.name == "tensor.extract_slice" and len(op.operands) > 1:
        return False
    return not any(None in extents_of(value) for value in (*op.operands, *op.results))
