"""The bytes of the tensors that a program stores only to read them again."""

from dedup_core.ir.bindings import Op, Value
from dedup_core.ir.ids import Ids
from dedup_core.ir.navigate import ancestors, users
from dedup_core.ir.types import is_tensor, total_bytes
from dedup_core.model.graphs import postorder
from dedup_core.ops.table import entry

_LOOPS = ("scf.forall", "scf.for")
_NO_WORK = ("linalg.fill", "linalg.index", "linalg.yield")
_SAME_ELEMENTS = ("tensor.expand_shape", "tensor.collapse_shape", "tensor.cast")


def intermediate_bytes(ids: Ids) -> int:
    """The size of the results of linalg ops and loops that their block doesn't return.

    Fills aren't counted, nor the tiles inside an `scf.forall`, nor tensors of dynamic shape.
    """
    ops = ids.find(lambda name: name in _LOOPS or (name.startswith("linalg.") and name not in _NO_WORK))
    results = (result for op in ops if not _makes_a_tile(op) for result in op.results)
    return total_bytes(
        result.type for result in results if is_tensor(result.type) and not _is_returned(result)
    )


def _makes_a_tile(op: Op) -> bool:
    return any(outer.name == "scf.forall" for outer in ancestors(op))


def _is_returned(tensor: Value) -> bool:
    def reshaped(value: Value) -> list[Value]:
        return [user.results[0] for user in users(value) if user.name in _SAME_ELEMENTS]

    return any(
        entry(user.name).terminator for value in postorder([tensor], reshaped) for user in users(value)
    )
