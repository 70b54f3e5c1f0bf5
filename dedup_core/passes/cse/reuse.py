"""Remove an op, a call, a loop or a branch whose results other ops have computed, or are about to.

    %a:2 = call @with_residual(%x)             %a:2 = call @with_residual(%x)
    %b = call @plain(%x)                =>     return %a#0, %a#1, %a#0
    return %a#0, %a#1, %b

No op runs more often than it did, and none on a path where it didn't.
"""

from collections import defaultdict
from collections.abc import Sequence

from dedup_core.analysis.effects import Effects
from dedup_core.analysis.numbering import Context, Numbering, Site
from dedup_core.analysis.unfolding import Form
from dedup_core.ir.bindings import Op, Value
from dedup_core.ir.llvm19 import is_before
from dedup_core.ir.navigate import attribute_value, line_of, users
from dedup_core.ir.rewriter import Rewriter
from dedup_core.ops.table import entry
from dedup_core.ops.work import is_expensive, work_of
from dedup_core.passes.cse.hoisting import Hoisting

_RULES = {
    Form.PLAIN: "duplicate",
    Form.CALL: "repeated call",
    Form.LOOP: "repeated loop",
    Form.BRANCH: "repeated branch",
}
_LATER_OPS_TRIED = 8

Supply = dict[int, tuple[Site, int]]
"""For each used result of an op: the op that has an equal result, and which one that is."""


def reuse_earlier(numbering: Numbering, effects: Effects, rewriter: Rewriter) -> None:
    """Replace each op whose used results are all equal to those of ops that dominate it."""
    available: dict[tuple[Context, int], tuple[Site, int]] = {}
    replacements: dict[Site, Supply] = {}
    for site in _own_sites(numbering, rewriter):
        scopes, supply = site.context.scopes(), Supply()
        for index, number in enumerate(site.results):
            for scope in scopes:
                if (scope, number) in available:
                    supply[index] = available[scope, number]
        if supply and _is_complete(site, supply, effects) and _is_worth_it(site, supply, numbering):
            replacements[site] = {index: supply[index] for index in _used(site)}
            continue
        for index, number in enumerate(site.results):
            if number not in site.operands:  # What an op merely passes on is no work of its own.
                available.setdefault((site.context, number), (site, index))
    for site, supply in replacements.items():
        if not any(outer in replacements for outer in site.path()[:-1]):
            _replace(site, supply, [], rewriter)


def reuse_later(numbering: Numbering, hoisting: Hoisting, effects: Effects, rewriter: Rewriter) -> None:
    """Replace each call, loop or branch by a later one that has all its used results, and others too."""
    sites = [site for site in _own_sites(numbering, rewriter) if site.form is not Form.PLAIN]
    having: dict[tuple[Context, int], list[Site]] = defaultdict(list)
    for site in sites:
        for number in set(site.results).difference(site.operands):
            having[site.context, number].append(site)
    for site in (site for site in sites if rewriter.op(site.instruction.id) is not None):
        candidates = min(
            (having[site.context, site.results[index]] for index in _used(site)), key=len, default=[]
        )
        for later in candidates[-_LATER_OPS_TRIED:]:
            if rewriter.op(later.instruction.id) is None or not is_before(site.op, later.op):
                continue
            position = {number: index for index, number in enumerate(later.results)}
            supply = {
                i: (later, position[site.results[i]]) for i in _used(site) if site.results[i] in position
            }
            if _is_complete(site, supply, effects) and (moving := hoisting.plan(later.op, site.op)):
                _replace(site, supply, moving, rewriter)
                break


def describe(op: Op) -> str:
    """How a sentence names an op, after an article. A call goes by its callee."""
    callee = attribute_value(op, "callee") or attribute_value(op, "decomposition")
    place = f" on line {line}" if (line := line_of(op)) else ""
    return (f"call of @{callee}" if callee else op.name) + place


def _own_sites(numbering: Numbering, rewriter: Rewriter) -> list[Site]:
    """The ops of the block and of its loops and branches, as opposed to those of its callees."""
    sites = (site for site in numbering.sites if site.results and not site.context.in_call)
    return [site for site in sites if rewriter.op(site.instruction.id) is not None]


def _used(site: Site) -> list[int]:
    return [index for index, result in enumerate(site.instruction.results) if next(result.uses, None)]


def _value(site: Site, index: int) -> Value:
    return site.instruction.results[index]


def _is_complete(site: Site, supply: Supply, effects: Effects) -> bool:
    """Whether nothing would be lost with the op."""
    used = _used(site)
    fits = all(index in supply and _value(*supply[index]).type == _value(site, index).type for index in used)
    return bool(used) and fits and effects.of(site.op).pure


def _is_worth_it(site: Site, supply: Supply, numbering: Numbering) -> bool:
    """A constant, or the step of a loop's counter, is better left where analyses can see it."""
    if site.form is not Form.PLAIN or is_expensive(site.op):
        return True
    if numbering.terms.constant.issuperset(site.results):
        return False
    is_yielded = any(entry(user.name).terminator for user in users(_value(site, 0)))
    is_plain = all(other.form is Form.PLAIN for other, _ in supply.values())
    return (is_plain and not (is_yielded and site.context.loops)) or work_of(site.op) > 0


def _replace(site: Site, supply: Supply, moving: Sequence[Op], rewriter: Rewriter) -> None:
    others = list(dict.fromkeys(other for other, _ in supply.values()))
    other, own = describe(others[0].op), describe(site.op)
    if moving:
        reason = f"A later {other} computes all that this {own} does, so it moves up and takes its place."
    elif site.form is Form.PLAIN:
        reason = f"An earlier {other} computes the same value, as a look through calls and loops shows."
    else:
        verb = "and other ops compute" if len(others) > 1 else "computes"
        reason = f"An earlier {other} {verb} all that is used of this {own}."
    with rewriter.rewrite(_RULES[site.form], reason) as edit:
        for op in moving:
            edit.move(op, before=site.op)
        for index, source in supply.items():
            edit.replace_uses(_value(site, index), by=_value(*source))
        for each in others:
            edit.link(site.op, each.op)
        edit.erase(site.op)
