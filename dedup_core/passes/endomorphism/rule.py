"""The rule g(f(x1), ..., f(xn)) -> f(g(x1, ..., xn)), which holds if `f` is an endomorphism of `g`.

    %p = arith.negf %a                      %s = arith.addf %a, %b
    %q = arith.negf %b              ->      %r = arith.negf %s
    %r = arith.addf %p, %q

That rule is `Endomorphism(f="neg", g="add")`. An instance states the algebra. `guards` checks what must hold
for any instance, `match` finds the places, `build` rewrites them, and `explain` says why a near miss stays.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from dedup_core.analysis.equivalence import Equivalence
from dedup_core.ir.bindings import Op
from dedup_core.ir.refusal import Refusal
from dedup_core.ops.table import info_of

Pattern = str | Collection[str] | Callable[[Op], bool]
"""Some ops: by name ("arith.addf"), by the table's algebra ("add"), by several of these, or by a test."""


def same_function(first: Op, second: Op) -> bool:
    """Whether two ops would give the same result if their first operands were the same."""
    keys = Equivalence()
    one, other = (keys.head(op, list(op.operands)[1:], commutes=False) for op in (first, second))
    if one != other:
        return False
    if not (len(first.regions) or info_of(first).hidden_properties):
        return True
    body = keys.body(first)
    return body.elided is None and body == keys.body(second)


@dataclass(frozen=True)
class Endomorphism:
    """One instance of the rule. It keeps no state, and can be registered as a pass.

    `g` may be a whole expression of such ops, like `f(a) + f(b) + f(c)`. Where it is associative and
    commutative, terms without an `f` stay outside: `x + f(a) + f(b)` becomes `x + f(a + b)`.
    """

    f: Pattern
    """The ops to do once. An `f` acts on its first operand; any others are its parameters."""
    g: Pattern
    """The ops that combine results of `f`."""
    compatible: Callable[[Op, Op], bool | Refusal] = same_function
    """Whether two `f` ops are the same function, so that one can stand for both."""
    distributes: Callable[[Op, Op, int], bool | Refusal] | None = None
    """Whether an `f` may move out of a `g`'s operand with the given index. By default it may."""
    through: Callable[[Op, Op], bool] | None = None
    """Whether an `f` moves out of one operand of a `g` alone, as in `k * f(x) -> f(k * x)`."""
    exact: Pattern | bool = False
    """The `g` ops for which both sides give the same floats, bit for bit; True for all of them."""
    name: str = "endomorphism"
    """What the trace calls its steps."""
