"""The vocabulary of the op table: what can be said about an op."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from dedup_core.ir.bindings import Op

ANYWHERE = (-1,)
"""In `reads` or `writes`: memory that no operand names."""


class Regions(Enum):
    """How an op runs its regions."""

    ISOLATED = auto()
    """They may not gain a use of an outer value."""
    BRANCHES = auto()
    """At most one of them runs, once."""
    REPEATED = auto()
    """They may run any number of times, in any order."""
    REDUCER = auto()
    """Scalar functions that become computations of their own in HLO; they may capture constants only."""


class Role(Enum):
    """The part that an op plays, where a pass or a count needs to know."""

    CONSTANT = auto()
    LOAD = auto()
    GLOBAL = auto()
    """Gives the address of a global buffer."""
    FUNCTION = auto()
    CALL = auto()
    """Runs the function that its `callee` attribute names, and has that function's effects."""
    COMPOSITE = auto()
    """Means what the function that its `decomposition` names does, but a compiler may know it by name."""
    SYMBOL_TABLE = auto()
    ALL_REDUCE = auto()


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
