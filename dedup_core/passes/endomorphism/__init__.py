"""The rule g(f(x1), ..., f(xn)) -> f(g(x1, ..., xn)): do `f` once instead of n times.

It holds when `f` is an endomorphism of `g`, as negation is of addition:

    %p = arith.negf %a                      %s = arith.addf %a, %b
    %q = arith.negf %b              ->      %r = arith.negf %s
    %r = arith.addf %p, %q

That rule is `Endomorphism(f="neg", g="add")`. An instance states the algebra. This package finds the
places, in `match`; checks what must hold for any instance, in `guards`; rewrites, in `build`; and says
why a near miss stays, in `explain`.
"""

from dedup_core.ir.refusal import Refusal
from dedup_core.passes.endomorphism.rule import Endomorphism

__all__ = ["Endomorphism", "Refusal"]
