"""Dead-code elimination: an op goes if nothing uses its results and it has no effect but reading."""

from dedup_core.analysis.divergence import Divergence
from dedup_core.analysis.effects import NO_EFFECT, Effect
from dedup_core.ir.navigate import is_used
from dedup_core.ir.rewriter import Rewriter
from dedup_core.passes.cse.table import Entry


def remove_dead(region: list[Entry], rewriter: Rewriter, divergence: Divergence) -> list[Effect]:
    """Erase a region's dead ops, users before what they use. Returns the effects of the rest."""
    effects = []
    for each in reversed(region):
        op, effect = each.op, each.effect
        may_go = effect is NO_EFFECT or (effect.repeatable and not effect.recursive)
        is_dead = may_go and not each.info.terminator and not is_used(op)
        # Other devices may be waiting in a collective that is out of step.
        if is_dead and (not effect.collective or divergence.is_in_step(op)):
            rewriter.erase(op, rule="dead", reason=f"Nothing uses this {op.name}, and it has no effect.")
        elif effect is not NO_EFFECT:
            effects.append(effect)
    return effects[::-1]
