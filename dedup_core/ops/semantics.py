"""The vocabulary of the op table: what can be said about an op."""

from collections.abc import Callable
from dataclasses import dataclass

from dedup_core.ir.bindings import Op
from dedup_core.model.kinds import Regions as Regions
from dedup_core.model.kinds import Role as Role

ANYWHERE = (-1,)
"""In `reads` or `writes`: memory that no operand names."""


@dataclass(frozen=True, slots=True)
class OpInfo:
    """What an op means. The default is a pure op; the effects of the ops in its regions add to these."""

    reads: tuple[int, ...] = ()
    """The operands whose memory it reads. An operand that is a tensor is no memory."""
    writes: tuple[int, ...] = ()
    """The operands whose memory it writes or frees."""
    allocates: bool = False
    """Each run returns new memory."""
    observable: bool = False
    """It must run as often as it is written: output, assertions, random state, declarations."""
    collective: bool = False
    """Every device of a group must reach it."""
    view_of: int | None = None
    """The operand whose memory its result points into."""
    commutes: bool = False
    """Its first two operands may swap."""
    terminator: bool = False
    """It ends a block, or is part of the op that does."""
    regions: Regions = Regions.ISOLATED
    algebra: str | None = None
    """The operation that it performs on whole values, such as "add" or "transpose"."""
    role: Role | None = None
    hidden_properties: bool = False
    """It has properties that the bindings don't list among its attributes."""
    opaque: bool = False
    """Nothing is known about it."""
    refine: "Callable[[Op], OpInfo] | None" = None
    """Gives the meaning of one op, where that depends on its attributes or types."""


PURE = OpInfo()
OPAQUE = OpInfo(reads=ANYWHERE, writes=ANYWHERE, observable=True, hidden_properties=True, opaque=True)
