"""The rule itself: what an instance says, and the loop that applies it."""

from collections.abc import Callable
from dataclasses import dataclass

from dedup_core.analysis.equivalence import Equivalence
from dedup_core.ir.bindings import Op
from dedup_core.ir.rewriter import Rewriter
from dedup_core.ops.table import info_of
from dedup_core.passes.endomorphism.build import pull_out
from dedup_core.passes.endomorphism.explain import explain_near_misses
from dedup_core.passes.endomorphism.guards import Answer, Guards, Pattern
from dedup_core.passes.endomorphism.match import find_expressions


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
    """One instance of the rule. It keeps no state, and is a pass: call it with a rewriter.

    `g` may be a whole expression of such ops, like `f(a) + f(b) + f(c)`. Where it is associative and
    commutative, terms without an `f` stay outside: `x + f(a) + f(b)` becomes `x + f(a + b)`.
    """

    f: Pattern
    """The ops to do once. An `f` acts on its first operand; any others are its parameters."""
    g: Pattern
    """The ops that combine results of `f`."""
    compatible: Callable[[Op, Op], Answer] = same_function
    """Whether two `f` ops are the same function, so that one can stand for both."""
    distributes: Callable[[Op, Op, int], Answer] | None = None
    """Whether an `f` may move out of a `g`'s operand with the given index. By default it may."""
    through: Callable[[Op, Op], bool] | None = None
    """Whether an `f` moves out of one operand of a `g` alone, as in `k * f(x) -> f(k * x)`."""
    exact: Pattern | bool = False
    """The `g` ops for which both sides give the same floats, bit for bit; True for all of them."""
    name: str = "endomorphism"
    """What the trace calls its steps."""

    def __call__(self, rewriter: Rewriter) -> None:
        while self.apply(rewriter):
            pass
        self.explain(rewriter)

    def apply(self, rewriter: Rewriter, guards: Guards | None = None) -> bool:
        """Rewrite as many expressions as don't overlap. Returns whether there were any."""
        expressions = find_expressions(guards or Guards(self, rewriter))
        for expression in expressions:
            pull_out(expression, rewriter, self.name)
        return bool(expressions)

    def explain(self, rewriter: Rewriter) -> None:
        """Record why results of `f` that still meet in a `g` have not been combined."""
        explain_near_misses(Guards(self, rewriter))
