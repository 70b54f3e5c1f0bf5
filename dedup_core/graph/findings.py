"""Groups the steps of a run into findings, ranked by what they save, and the declined ones by reason."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from dedup_core.cost.flops import Flops
from dedup_core.graph.changes import Changes, ops_of
from dedup_core.graph.labels import short_name, short_type
from dedup_core.graph.runs import Runs
from dedup_core.graph.source import Source
from dedup_core.graph.words import clip, in_flops
from dedup_core.ir.bindings import Op
from dedup_core.ir.navigate import producer
from dedup_core.ir.types import element_count, total_bytes
from dedup_core.model.trace import Missed, Rewrite
from dedup_core.ops.semantics import Role
from dedup_core.ops.table import entry
from dedup_core.summary import plural, size

FLOPS_PER_BYTE_SENT = 100
"""For the ranking: the network is far slower than arithmetic."""
FLOPS_PER_BYTE_STORED = 1 / 16
"""For the ranking: compilers keep most small results out of memory anyway."""


class Saving(NamedTuple):
    flops: int = 0
    stored: int = 0
    """Bytes of results that are no longer made."""
    sent: int = 0
    """Bytes that are no longer all-reduced."""

    @property
    def weight(self) -> float:
        return self.flops + self.stored * FLOPS_PER_BYTE_STORED + self.sent * FLOPS_PER_BYTE_SENT

    def __str__(self) -> str:
        parts = [
            self.sent and f"{size(self.sent)} not sent",
            self.flops and in_flops(self.flops),
            self.stored and size(self.stored),
        ]
        return ", ".join(part for part in parts if part) or "readability only"


@dataclass
class Finding:
    pass_name: str
    title: str
    reason: str
    example: tuple[int, ...]
    """The ops of its best instance."""
    place: str = ""
    """The line of Python that it comes from."""
    steps: list[int] = field(default_factory=list)
    removed: list[int] = field(default_factory=list)
    """The op that each of those steps removed, if it did only that."""
    saving: Saving = Saving()  # noqa: RUF009 (a tuple)
    """That of its best instance or, for a line of Python, which one edit can mend, that of them all."""
    count: int = 0
    folded: bool = False
    """It stands for many steps that gain only readability."""

    @property
    def saves(self) -> str:
        is_each = self.count > 1 and not self.place and self.saving.weight
        return f"{self.saving} each" if is_each else str(self.saving)


def findings_of(changes: Changes, source: Source, fold_trivia: bool) -> list[Finding]:
    """Steps of one kind on ops of one name and type, or from one line of Python, make one finding."""
    groups: dict[Hashable, Finding] = {}
    titles: dict[Hashable, set[str]] = defaultdict(set)
    best: dict[Hashable, float] = {}
    estimates = _Estimates(changes)
    trivia = Finding("cse", "constants and broadcasts", _TRIVIA, (), folded=True)
    for index, step in enumerate(changes.trace.rewrites):
        root = step.removed[0] if step.removed and not step.created and not step.moved else None
        if root is not None and (root >= source.size or (fold_trivia and _is_trivia(root, changes))):
            if root < source.size:  # Tidying up after another step is no finding of its own.
                trivia.steps.append(index)
            continue
        saving = estimates.of(step)
        place = next(filter(None, (source.python_line(n) for n in step.removed[:1] if n < source.size)), "")
        title = _rule_and_names(step, changes) if root is None else _title(step, root, changes)
        key = (
            step.pass_name,
            place or (title if root is not None else index),
            "" if fold_trivia else step.reason,
        )
        finding = groups.setdefault(key, Finding(step.pass_name, title, step.reason, (), place))
        finding.steps.append(index)
        finding.count += 1
        finding.removed += [] if root is None or changes.before.is_frame(changes.before.op(root)) else [root]
        total = Saving(*map(sum, zip(finding.saving, saving, strict=True)))
        if saving.weight > best.get(key, -1):
            best[key], finding.title, finding.reason = saving.weight, title, step.reason
            finding.example, finding.saving = ops_of(step), saving
        if place:
            finding.saving = total
            titles[key].add(title)
    for line, kinds in titles.items():
        groups[line].title += " and other ops" if len(kinds) > 1 else ""
    ranked = list(groups.values())
    if fold_trivia:
        ranked.sort(key=lambda finding: -finding.saving.weight)
    if trivia.steps:
        trivia.count, trivia.example = len(trivia.steps), ops_of(changes.trace.rewrites[trivia.steps[0]])
        ranked.append(trivia)
    return ranked


def declined_by_reason(missed: Sequence[Missed]) -> list[list[Missed]]:
    groups: dict[tuple[str, str], list[Missed]] = defaultdict(list)
    for record in missed:
        groups[record.pass_name, record.rule].append(record)
    return list(groups.values())


_TRIVIA = "Any compiler folds these, so the text gets shorter but the program no faster."


@cache
def is_trivial(name: str) -> bool:
    info = entry(name)
    return info.role is Role.CONSTANT or info.algebra == "broadcast" or name == "tensor.empty"


def _is_trivia(number: int, changes: Changes) -> bool:
    """A constant, a broadcast, or plain arithmetic on broadcast constants."""
    if is_trivial(changes.before.ids.names[number]):
        return True
    op = changes.before.op(number)
    if len(op.regions) or entry(op.name).role is not None or not len(op.operands):
        return False
    return all(_is_broadcast_constant(producer(value)) for value in op.operands)


def _is_broadcast_constant(op: Op | None) -> bool:
    if op is None or entry(op.name).algebra != "broadcast":
        return False
    source = producer(op.operands[0])
    return (
        source is not None
        and entry(source.name).role is Role.CONSTANT
        and element_count(op.operands[0].type) == 1
    )


def _rule_and_names(step: Rewrite, changes: Changes) -> str:
    before, gone = changes.before, set(step.removed)
    own = (n for n in sorted(gone) if before.has(n) and before.id(before.op(n).parent) not in gone)
    numbers = [number for number in own if not is_trivial(before.ids.names[number])]
    names = [clip(before.label(number), 20) for number in numbers[:3]]
    more = f" and {len(numbers) - 3:,} more" if len(numbers) > 3 else ""
    return f"{step.rule} {', '.join(names)}{more}".strip()


def _title(step: Rewrite, root: int, changes: Changes) -> str:
    op = changes.before.op(root)
    if changes.before.is_frame(op):
        return clip(f"{step.rule} {changes.before.label(step.kept[0] if step.kept else root)}", 60)
    types = short_type(op.results[0].type) if len(op.results) == 1 else plural(len(op.results), "result")
    rule = "duplicate" if step.rule == "commuted" else step.rule
    return f"{rule} {short_name(op.name)} : {types}"


class _Estimates:
    """What steps save in one run of the program."""

    def __init__(self, changes: Changes) -> None:
        self._before, self._after = changes.before, changes.after
        self._runs_before, self._runs_after = Runs(changes.before.ids), Runs(changes.after.ids)
        self._flops = Flops(self._runs_before.symbols)

    def of(self, step: Rewrite) -> Saving:
        before, after, runs = self._before, self._after, self._runs_before
        gone, new = set(step.removed), set(step.created)
        removed = [before.op(number) for number in step.removed if before.has(number)]
        roots = [op for op in removed if before.id(op.parent) not in gone and not before.is_frame(op)]
        if not roots:  # A merged function's twin now runs in its place.
            return Saving()
        made = [after.op(number) for number in step.created if after.has(number)]
        if sent := _sent(removed, runs):
            return Saving(sent=max(sent - _sent(made, self._runs_after), 0))
        if not step.created:
            return Saving(sum(runs.of(op) * self._flops.of(op) for op in roots), _stored(roots, runs))
        outermost = [op for op in made if after.id(op.parent) not in new]
        return Saving(stored=max(_stored(roots, runs) - _stored(outermost, self._runs_after), 0))


def _sent(ops: list[Op], runs: Runs) -> int:
    collectives = (op for op in ops if entry(op.name).role is Role.ALL_REDUCE)
    return sum(runs.of(op) * total_bytes(value.type for value in op.operands) for op in collectives)


def _stored(ops: list[Op], runs: Runs) -> int:
    costly = (op for op in ops if not is_trivial(op.name))
    return sum(runs.of(op) * total_bytes(value.type for value in op.results) for op in costly)
