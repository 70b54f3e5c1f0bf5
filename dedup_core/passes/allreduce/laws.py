"""All-reduce as an instance of the endomorphism rule. With `R` for the all-reduce:

R(a) op R(b) = R(a op b)        if R reduces with `op`
reshape(R(a)) = R(reshape(a))   for every kind of R; likewise a transpose
reduce(R(a)) = R(reduce(a))     if both reduce alike, and the local one starts from the identity
R(a) - R(b) = R(a - b)          if R is a sum; likewise a negation
k * R(a) = R(k * a)             if R is a sum and all devices have the same finite `k`; likewise `R(a) / k`
"""

from dedup_core.analysis.divergence import Divergence
from dedup_core.analysis.symbols import with_role
from dedup_core.ir.bindings import Op
from dedup_core.ir.navigate import mention
from dedup_core.ir.refusal import Refusal
from dedup_core.ir.rewriter import Rewriter
from dedup_core.ir.types import element_count, element_type, is_float
from dedup_core.ops.semantics import Role
from dedup_core.ops.table import entry
from dedup_core.passes.allreduce.collective import AllReduce, describe, is_plain_number, reducer_kind
from dedup_core.passes.allreduce.factors import Factors
from dedup_core.passes.allreduce.identity import is_identity
from dedup_core.passes.endomorphism import Endomorphism
from dedup_core.passes.endomorphism.algebra import (
    ASSOCIATIVE,
    REARRANGING,
    SCALING,
    is_elementwise,
    operation,
)
from dedup_core.passes.endomorphism.guards import Answer

LOCAL_REDUCTIONS = frozenset(("stablehlo.reduce", "mhlo.reduce"))
_ARITHMETIC = ASSOCIATIVE | {"sub"} | SCALING | REARRANGING | LOCAL_REDUCTIONS | {"sdy.sharding_constraint"}

# These never let an all-reduce by. They are listed so that the near miss gets its explanation.
CONVERSIONS = frozenset(
    [f"arith.{name}" for name in ("extf", "extsi", "extui", "truncf", "trunci", "sitofp", "uitofp")]
    + ["arith.fptosi", "arith.fptoui", "stablehlo.convert", "mhlo.convert"]
)
INTEGER_DIVISIONS = frozenset(f"arith.{name}" for name in ("divsi", "divui", "floordivsi", "ceildivsi"))

_KIND_IN_WORDS = {
    "add": "a sum",
    "average": "an average",
    "mul": "a product",
    "min": "a minimum",
    "max": "a maximum",
    "smin": "a signed minimum",
    "smax": "a signed maximum",
    "umin": "an unsigned minimum",
    "umax": "an unsigned maximum",
    "and": "a bitwise and",
    "or": "a bitwise or",
    "xor": "a bitwise xor",
}


class Laws:
    """The all-reduce rule for a module as it is now. Make a new one after a rewrite."""

    def __init__(self, rewriter: Rewriter) -> None:
        self.all_reduces = {
            op: describe(op) for op in with_role(rewriter.ids, Role.ALL_REDUCE) if len(op.results)
        }
        self.divergence = Divergence(rewriter.ids)
        self._factors = Factors(self.divergence.calls)

    @property
    def rule(self) -> Endomorphism:
        return Endomorphism(
            f={op.name for op in self.all_reduces},
            g=_ARITHMETIC | CONVERSIONS | INTEGER_DIVISIONS,
            compatible=self.compatible,
            distributes=self.distributes,
            through=self.through,
            # HLO's min and max are left out: whether XLA's collective keeps a NaN depends on the order.
            exact=REARRANGING | {"arith.minimumf", "arith.maximumf"},
            name="combine all-reduces",
        )

    def compatible(self, first: Op, second: Op) -> Answer:
        one, other = self.all_reduces[first], self.all_reduces[second]
        if one == other:
            return True
        rule, difference = _difference(one, other)
        return Refusal(rule, f"{mention(first)} and {mention(second)} {difference}.")

    def through(self, f: Op, g: Op) -> bool:
        name = operation(g)
        if name in SCALING:
            return self.all_reduces[f].is_linear
        # A reshape may have sizes as further operands. Adding a dimension of one is a broadcast.
        return name in REARRANGING or g.name in LOCAL_REDUCTIONS

    def distributes(self, f: Op, g: Op, index: int) -> Answer:
        reduction, name = self.all_reduces[f], operation(g)
        if not (answer := _obeys_laws(f, reduction)):
            return answer
        if g.name in CONVERSIONS and not is_elementwise(g):
            reason = (
                f"{mention(g)} converts the reduced value, and reducing in another type gives other results."
            )
            return Refusal("conversion", reason, g)
        if g.name in INTEGER_DIVISIONS or (name == "div" and not is_float(g.results[0].type)):
            reason = f"{mention(g)} divides integers, and each device would round its own share."
            return Refusal("integer average", reason, g)
        if name in REARRANGING and index == 0:
            return _rearranges(f, reduction, g)
        if g.name in LOCAL_REDUCTIONS:
            if index == 0 and _reduces_alike(reduction, g):
                return _rearranges(f, reduction, g)
        elif is_elementwise(g):
            if name == reduction.kind or (reduction.is_linear and name in ("add", "sub", "neg")):
                return True
            if reduction.is_linear and (name == "mul" or (name == "div" and index == 0)):
                return self._scales(f, g, index)
        reason = f"{mention(f)} takes {_in_words(reduction)}, which does not distribute over {mention(g)}"
        if name in ("minnum", "maxnum") and name[:3] == reduction.kind:
            reason += ": that op ignores a NaN, and the collective may not"
        return Refusal("kind", f"{reason}.", g)

    def _scales(self, f: Op, g: Op, index: int) -> Answer:
        factor, divides = g.operands[1 - index], operation(g) == "div"
        if not self.divergence.uniformity.is_uniform(factor, self.all_reduces[f].devices):
            reason = f"{mention(g)} scales the sum by a value that may differ from one device to the next."
            return Refusal("factor varies", reason, g)
        if is_float(factor.type) and not self._factors.is_finite(factor, divides=divides):
            how = (
                "divides by a constant that may hold a zero"
                if divides
                else "has a constant factor that may not be finite"
            )
            reason = f"{mention(g)} {how}, and the devices' infinities could add up to NaN."
            return Refusal("factor not finite", reason, g)
        return True


def _in_words(reduction: AllReduce) -> str:
    return _KIND_IN_WORDS.get(reduction.kind or "", "a reduction of its own")


def _obeys_laws(f: Op, reduction: AllReduce) -> Answer:
    if reduction.widens:
        reason = f"{mention(f)} converts its operand before it reduces, and combining first would skip that."
        return Refusal("widening", reason, f)
    if reduction.kind is None or not is_plain_number(f.results[0].type):
        return Refusal("reducer", f"{mention(f)} is no plain sum, product, min, max, and, or or xor.", f)
    if reduction.kind == "average" and not is_float(f.results[0].type):
        reason = f"{mention(f)} averages integers, and two rounded averages don't add up to one."
        return Refusal("integer average", reason, f)
    return True


def _reduces_alike(reduction: AllReduce, g: Op) -> bool:
    """Any other start would be counted once for each device, and a wider result would add in another type."""
    values, start = g.operands
    same_type = element_type(values.type) == element_type(g.results[0].type)
    return same_type and reducer_kind(g) == reduction.kind and is_identity(reduction.kind, start)


def _rearranges(f: Op, reduction: AllReduce, g: Op) -> Answer:
    if entry(g.name).algebra == "broadcast":
        count = element_count(g.operands[0].type)
        if count is None or count != element_count(g.results[0].type):
            reason = (
                f"{mention(g)} enlarges the reduced value, and a collective after it would send every copy."
            )
            return Refusal("more bytes", reason, g)
    if reduction.extras:
        reason = f"{mention(f)} has the attribute {reduction.extras[0][0]}, which may not fit another shape."
        return Refusal("attributes", reason, g)
    return True


def _difference(one: AllReduce, other: AllReduce) -> tuple[str, str]:
    if one.dialect != other.dialect:
        return "devices differ", "name their devices in different dialects"
    if one.devices.grid != other.devices.grid:
        return "devices differ", f"run on different grids, {one.devices.grid} and {other.devices.grid}"
    if one.devices.groups != other.devices.groups:
        what = "replica groups" if one.devices.grid is None else "axes of the grid"
        return "devices differ", f"reduce over different {what}"
    if one.devices != other.devices:
        return (
            "devices differ",
            "differ in having a channel or global ids, so their groups mean different devices",
        )
    if one.widens != other.widens:
        return "widening", "differ in that one widens its operand before it reduces"
    if one.element != other.element:
        return "element types differ", f"reduce different element types, {one.element} and {other.element}"
    if one.kind != other.kind:
        return "kind", f"take {_in_words(one)} and {_in_words(other)}"
    return "attributes", "have different attributes"
