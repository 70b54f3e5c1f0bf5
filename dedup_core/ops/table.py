"""The one table that says what each op means. An op that is not in it is opaque."""

from itertools import islice

from dedup_core.ir.bindings import Op
from dedup_core.model.errors import OptionError
from dedup_core.ops import buffers, control, hlo, llvm, scalars, tensors, torch
from dedup_core.ops.semantics import OPAQUE, PURE, OpInfo

BUILT_IN = control.OPS | scalars.OPS | buffers.OPS | tensors.OPS | llvm.OPS | hlo.OPS | torch.OPS
_TABLE = dict(BUILT_IN)


def register_op(name: str, info: OpInfo = PURE) -> None:
    """Say what an op means, so that the passes no longer treat it as opaque. By default it is pure."""
    if not isinstance(name, str) or "." not in name:
        raise OptionError(f"register_op: {name!r} is not an op's name. Give its dialect too: 'toy.add'.")
    if not isinstance(info, OpInfo):
        raise OptionError(f"register_op: {info!r} is not an OpInfo. Give one, such as OpInfo(commutes=True).")
    if name in BUILT_IN:
        raise OptionError(f"register_op: the meaning of {name} is built in. Register only opaque ops.")
    _TABLE[name] = info


def registered_ops() -> dict[str, OpInfo]:
    """What `register_op` was given. Built-in ops come first in the table."""
    return dict(islice(reversed(_TABLE.items()), len(_TABLE) - len(BUILT_IN)))


def use_registered_ops(registered: dict[str, OpInfo]) -> None:
    """In the worker: know these ops, and no others but the built-in ones."""
    while len(_TABLE) > len(BUILT_IN):
        _TABLE.popitem()
    _TABLE.update(registered)


def entry(name: str) -> OpInfo:
    """The table's entry for a name. If it has a `refine`, only `info_of` gives the effects of one op."""
    return _TABLE.get(name, OPAQUE)


def info_of(op: Op) -> OpInfo:
    """What one op means."""
    info = entry(op.name)
    return info.refine(op) if info.refine else info
