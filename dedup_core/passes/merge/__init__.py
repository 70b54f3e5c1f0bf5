"""Merge identical functions.

    func.func private @f(%x: i32, %y: i32) { ... addi %x, %y ... }
    func.func private @g(%p: i32, %q: i32) { ... addi %q, %p ... }     =>     @g goes; its callers call @f

Bodies are compared with the names of the functions that they mention blanked out. Refining the
partition then splits those whose callees differ, so callers of twins, and recursive twins, merge too.
A public name has callers that we can't see: it stays, as a call to the function that keeps the body.
"""

from collections import defaultdict
from collections.abc import Iterable

from dedup_core.analysis.references import References
from dedup_core.analysis.symbols import Symbols, enclosing_function, is_private, symbol_name
from dedup_core.ir.bindings import Op, ir_of
from dedup_core.ir.edit import Edit
from dedup_core.ir.llvm19 import attributes
from dedup_core.ir.navigate import mention, walk
from dedup_core.ir.refusal import Refusal
from dedup_core.ir.rewriter import Rewriter
from dedup_core.model.graphs import components, postorder
from dedup_core.ops.semantics import Role
from dedup_core.ops.table import entry
from dedup_core.passes.merge.twins import find_twins

Uses = dict[int, list[tuple[int, str | None]]]
"""For the id of a function: the id of each op that mentions it, and the attribute in which it does."""


def run(rewriter: Rewriter) -> None:
    _remove_orphans(rewriter)
    while _merge_twins(rewriter):
        pass


def _merge_twins(rewriter: Rewriter) -> bool:
    """Returns whether a function got a new body, which may be the twin of another."""
    references = References(rewriter.analysis(Symbols))
    groups = find_twins(rewriter, references)
    uses = _uses(rewriter, references) if groups else {}
    forwarded = False
    for group in groups:
        fixed = {f: user for f in group for user, attribute in uses.get(f, ()) if attribute is None}
        functions = {number: rewriter.op(number) for number in group}
        # A name that must stay anyway keeps the body.
        first = min(group, key=lambda f: (is_private(functions[f]), f not in fixed, f))
        survivor = functions.pop(first)
        for number, twin in functions.items():
            if not is_private(twin):
                forwarded |= _forward(rewriter, references, twin, survivor, uses.get(number, []))
            elif number in fixed and (user := rewriter.op(fixed[number])) is not None:
                reason = f"@{symbol_name(twin)} is named where it can't be changed, in {mention(user)}."
                rewriter.decline([survivor, twin], Refusal("fixed reference", reason, user))
            else:
                reason = (
                    f"@{symbol_name(twin)} is identical to @{symbol_name(survivor)}, which takes its place."
                )
                with rewriter.rewrite("identical function", reason) as edit:
                    _redirect(edit, rewriter, references, twin, survivor, uses.get(number, []))
                    edit.replace(twin, by=survivor)
    return forwarded


def _forward(
    rewriter: Rewriter, references: References, twin: Op, survivor: Op, uses: list[tuple[int, str | None]]
) -> bool:
    """Replace the body of a public function by a call, unless that is all that it does already."""
    old = walk(twin)[1:]
    calls = [use for use in uses if (op := rewriter.op(use[0])) and entry(op.name).role is Role.CALL]
    worthwhile = len(old) > 2 or (len(old) == 2 and entry(old[0].name).role is not Role.CALL)
    if not (worthwhile or calls):
        return False
    name, kept = symbol_name(twin), symbol_name(survivor)
    outcome = f"so it stays and calls @{kept}" if worthwhile else f"so it stays, and its callers use @{kept}"
    with rewriter.rewrite(
        "identical function", f"@{name} is identical to @{kept} but public, {outcome}."
    ) as edit:
        _redirect(edit, rewriter, references, twin, survivor, calls)
        if worthwhile:
            _replace_by_call(edit, twin, survivor)
    return worthwhile


def _replace_by_call(edit: Edit, twin: Op, survivor: Op) -> None:
    ir = ir_of(twin)
    signature = twin.attributes["function_type"].value
    shell = edit.create(twin.name, attributes=dict(attributes(twin)), regions=1, at=twin, origin=twin)
    body = edit.add_block(shell, signature.inputs)
    callee = {"callee": ir.FlatSymbolRefAttr.get(symbol_name(survivor))}
    call = edit.create("func.call", list(body.arguments), signature.results, callee, at=body)
    edit.create("func.return", list(call.results), at=body)
    edit.replace(twin, by=survivor)


def _redirect(
    edit: Edit,
    rewriter: Rewriter,
    references: References,
    twin: Op,
    survivor: Op,
    uses: Iterable[tuple[int, str | None]],
) -> None:
    name = symbol_name(survivor)
    for number, attribute in uses:
        if attribute is not None and (user := rewriter.op(number)) is not None:
            value = references.renamed(user, attribute, lambda function: name if function == twin else None)
            edit.set_attribute(user, attribute, value)


def _uses(rewriter: Rewriter, references: References) -> Uses:
    uses: Uses = defaultdict(list)
    for number, op in enumerate(rewriter.ids.ops):
        if op is not None:
            for function, attribute in references.of(op):
                uses[rewriter.id(function)].append((number, attribute))
    return uses


def _remove_orphans(rewriter: Rewriter) -> None:
    """Remove the private functions that had callers until a pass removed them."""
    symbols = rewriter.analysis(Symbols)
    suspects = {f for f in rewriter.called_at_start if (op := rewriter.op(f)) and is_private(op)}

    def unreachable(mentions: dict[int, list[int]]) -> set[int]:
        return suspects.difference(postorder(mentions.keys() - suspects, mentions.__getitem__))

    if not unreachable(symbols.calls):
        return  # Calls are quick to find. Only a function that has none is worth a search for other mentions.
    mentions: dict[int, list[int]] = {caller: [] for caller in symbols.calls}
    for function, uses in _uses(rewriter, References(symbols)).items():
        for number, _ in uses:
            holder = enclosing_function(rewriter.op(number))
            mentions[0 if holder is None else rewriter.id(holder)].append(function)
    orphans = unreachable(mentions)
    for group in reversed(components({f: [g for g in mentions[f] if g in orphans] for f in sorted(orphans)})):
        functions = [op for number in group if (op := rewriter.op(number)) is not None]
        names = " or ".join(f"@{symbol_name(function)}" for function in functions)
        with rewriter.rewrite("uncalled function", f"No call to the private {names} is left.") as edit:
            for function in functions:
                edit.erase(function)
