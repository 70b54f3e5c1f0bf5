"""Groups the steps of a run into findings, ranked by what they save, and the declined ones by reason."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from dedup_core.compare.changes import ops_of
from dedup_core.compare.cost import Cost, total_bytes
from dedup_core.compare.inlined import Inlined, Instance
from dedup_core.compare.names import Names, short_name, short_type
from dedup_core.compare.places import python_line
from dedup_core.model.diff import Diff
from dedup_core.model.kinds import Role
from dedup_core.model.snapshot import Op, Snapshot
from dedup_core.model.trace import Missed, Rewrite
from dedup_core.model.words import clip, in_flops, plural, size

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

    def plus(self, other: "Saving") -> "Saving":
        return Saving(*map(sum, zip(self, other, strict=True)))

    def __str__(self) -> str:
        sent, flops = self.sent and f"{size(self.sent)} not sent", self.flops and in_flops(self.flops)
        parts = [sent, flops, self.stored and size(self.stored)]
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


def findings_of(diff: Diff, names: Names, fold_trivia: bool) -> list[Finding]:
    """Steps of one kind on ops of one name and type, or from one line of Python, make one finding."""
    groups: dict[Hashable, Finding] = {}
    titles: dict[Hashable, set[str]] = defaultdict(set)
    best: dict[Hashable, float] = {}
    before, costs, trivia = diff.before, (Cost(diff.before), Cost(diff.after)), []
    inlined, finding_of = Inlined(before, costs[0]), dict[int, Finding]()
    for index, step in enumerate(diff.steps):
        inlined.note(index, step)
        if step.removed and (copy := inlined.get(step.removed[0])) and copy.step in finding_of:
            finding, saving = finding_of[copy.step], _saving_of_copy(step, copy, costs[0])
            finding.steps.append(index)
            finding.saving = finding.saving.plus(saving)
            if saving.weight > best.get(copy.step, 0):  # Show the calls, and the most that they both did.
                best[copy.step] = saving.weight
                finding.example = (*step.kept, copy.op.id, *diff.steps[copy.step].removed)
            continue
        root = step.removed[0] if step.removed and not step.created and not step.moved else None
        if root is not None and root >= len(before.kinds):
            continue  # Tidying up after another step is no finding of its own.
        if root is not None and fold_trivia and (before.kinds[root].trivial or _is_folded(before[root])):
            trivia.append(index)
            continue
        saving = _saving(step, diff, *costs)
        place = python_line(before[step.removed[0]].location) if step.removed else ""
        title = _rule_and_names(step, names) if root is None else _title(step, before[root], names)
        subject = place or (title if root is not None else index)
        key = step.pass_name, subject, "" if fold_trivia else step.reason
        finding = groups.setdefault(key, Finding(step.pass_name, title, step.reason, (), place))
        finding_of[index] = finding
        finding.steps.append(index)
        finding.count += 1
        finding.removed += [] if root is None or before[root].is_frame else [root]
        total = finding.saving.plus(saving)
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
    if trivia:
        first = diff.steps[trivia[0]]
        reason = "Any compiler folds these, so the text gets shorter but the program no faster."
        row = Finding(first.pass_name, "constants and broadcasts", reason, ops_of(first), folded=True)
        ranked.append(replace(row, steps=trivia, count=len(trivia)))
    if shared := [group for group in diff.after.reducers if len(group) > 1]:
        owners, distinct = sum(map(len, diff.after.reducers)), len(diff.after.reducers)
        reason = f"The exported HLO needs only {distinct} of the {plural(owners, 'reducer')}."
        example = tuple(max(shared, key=len)[:2])
        row = Finding(diff.shared_by, "identical reducer", reason, example, folded=True)
        ranked.append(replace(row, count=owners - distinct))
    return ranked


def declined_by_reason(missed: Sequence[Missed]) -> list[list[Missed]]:
    groups: dict[tuple[str, str], list[Missed]] = defaultdict(list)
    for record in missed:
        groups[record.pass_name, record.rule].append(record)
    return list(groups.values())


def _is_folded(op: Op) -> bool:
    """Whether an op is plain arithmetic on broadcast constants."""
    if op.regions or op.kind.role is not None or not op.operands:
        return False
    return all(_is_broadcast_constant(value.producer) for value in op.operands)


def _is_broadcast_constant(op: Op | None) -> bool:
    if op is None or not op.kind.broadcasts or (source := op.operands[0].producer) is None:
        return False
    return source.kind.role is Role.CONSTANT and op.operands[0].type.elements == 1


def _outermost(numbers: Sequence[int], snapshot: Snapshot) -> list[Op]:
    """Those of some ops that a snapshot has, and that aren't directly inside another of them."""
    among, ops = set(numbers), (snapshot[number] for number in numbers if number in snapshot)
    return [op for op in ops if op.parent.id not in among]


def _rule_and_names(step: Rewrite, names: Names) -> str:
    ops = [op for op in _outermost(sorted(step.removed), names.snapshot) if not op.kind.trivial]
    more = f" and {len(ops) - 3:,} more" if len(ops) > 3 else ""
    return f"{step.rule} {', '.join(clip(names.label(op), 20) for op in ops[:3])}{more}".strip()


def _title(step: Rewrite, op: Op, names: Names) -> str:
    if op.is_frame:
        kept = next((op.snapshot[number] for number in step.kept if number in op.snapshot), op)
        return clip(f"{step.rule} {names.label(kept)}", 60)
    types = short_type(op.results[0]) if len(op.results) == 1 else plural(len(op.results), "result")
    rule = "duplicate" if step.rule == "commuted" else step.rule
    return f"{rule} {short_name(op)} : {types}"


def _saving(step: Rewrite, diff: Diff, before: Cost, after: Cost) -> Saving:
    """What a step saves in one run of the program."""
    roots = [op for op in _outermost(step.removed, diff.before) if not op.is_frame]
    if not roots:  # The function that a merged one equals now runs in its place.
        return Saving()
    if sent := before.traffic(diff.before[n] for n in step.removed if n in diff.before)[1].value:
        still_sent = after.traffic(diff.after[n] for n in step.created if n in diff.after)[1].value
        return Saving(sent=max(sent - still_sent, 0))
    if not step.created:
        return Saving(sum(before.runs(op).value * before.flops(op) for op in roots), before.stored(roots))
    # A scalar in a body that was rebuilt is still computed.
    whole = (op for op in roots if not op.parent.kind.structured)
    return Saving(stored=max(before.stored(whole) - after.stored(_outermost(step.created, diff.after)), 0))


def _saving_of_copy(step: Rewrite, copy: Instance, before: Cost) -> Saving:
    """What a step saves that removes an op which inlining made."""
    if step.created or copy.op.kind.trivial:
        return Saving()
    return Saving(round(copy.runs * before.flops(copy.op)), round(copy.runs * total_bytes(copy.op.results)))
