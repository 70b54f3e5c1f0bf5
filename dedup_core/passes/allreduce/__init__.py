"""Send less data between devices, by doing one all-reduce where a program does several.

    %x = all_reduce %a                      %s = add %a, %b
    %y = all_reduce %b              ->      %r = all_reduce %s
    %r = add %x, %y

This is the endomorphism rule with an all-reduce for `f`: `laws` has the instance. `loops` applies the
same laws across the trips of a loop, and `callees` across calls.
"""

from dedup_core.analysis.symbols import with_role
from dedup_core.ir.rewriter import Rewriter
from dedup_core.ops.semantics import Role


def run(rewriter: Rewriter) -> None:
    if with_role(rewriter.ids, Role.ALL_REDUCE):
        # Most modules have none, and needn't wait for this import.
        from dedup_core.passes.allreduce.simplify import simplify

        simplify(rewriter)
