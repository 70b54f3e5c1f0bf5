"""The result for an input with several modules, such as a `// -----` test file or a dump of each pass."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import astuple, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from dedup_core.model.errors import DedupError
from dedup_core.model.options import Options
from dedup_core.model.trace import Missed, Rewrite
from dedup_core.read.join import join
from dedup_core.read.split import Section
from dedup_core.result import Piece, Result, Side, Version
from dedup_core.stats import Counts
from dedup_core.summary import plural, summarise

if TYPE_CHECKING:
    import graphviz

    from dedup_core.check import Verdict

_NOTES_SHOWN = 8


class PiecesResult(Result):
    """Texts, records, counts and the check cover all pieces. A piece that can't be read is kept as it came.

    Ops are numbered within their piece. So whatever deals in ops (`trace`, `version`, `reducers`, `graph`)
    is that of the first piece that was read; the others' are in `pieces`.
    """

    def __init__(self, sections: Sequence[Section], outcomes: Sequence[Result | DedupError]) -> None:
        self._sections, self._outcomes = sections, outcomes
        self._results = [outcome for outcome in outcomes if isinstance(outcome, Result)]
        self._first = self._results[0]
        self.options, self.trace, self.language = self._first.options, self._first.trace, self._first.language
        if self.language == "mlir":
            self.program = self._first.program

    @property
    def pieces(self) -> tuple[Piece, ...]:
        return self._pieces

    @cached_property
    def before(self) -> str:
        return self._joined(lambda result: result.before)

    @cached_property
    def after(self) -> str:
        return self._joined(lambda result: result.after)

    @property
    def output(self) -> str:
        return self._joined(lambda result: result.output)

    def hlo(self) -> str:
        return self._joined(lambda result: result.hlo())

    @property
    def rewrites(self) -> tuple[Rewrite, ...]:
        return tuple(rewrite for result in self._results for rewrite in result.rewrites)

    @property
    def missed(self) -> tuple[Missed, ...]:
        return tuple(missed for result in self._results for missed in result.missed)

    @property
    def notes(self) -> tuple[str, ...]:
        failures, notes = [], []
        for number, outcome in enumerate(self._outcomes, 1):
            if isinstance(outcome, Result):
                notes += [f"Piece {number}: {note}" for note in outcome.notes]
            else:
                failures.append(f"Piece {number} was left as it is: {str(outcome).splitlines()[0]}")
        return (*failures, *notes)

    @cached_property
    def opaque(self) -> dict[str, int]:
        return dict(sum((Counter(result.opaque) for result in self._results), Counter[str]()).most_common())

    def counts(self, side: Side) -> Counts:
        each = [result.counts(side) for result in self._results]
        total = Counts(*map(sum, zip(*map(astuple, each), strict=True)))  # type: ignore[arg-type]
        return replace(total, traffic_known=all(counts.traffic_known for counts in each))

    def summary(self) -> str:
        notes = list(self.notes)
        if len(notes) > _NOTES_SHOWN:
            notes[_NOTES_SHOWN:] = [f"And {plural(len(notes) - _NOTES_SHOWN, 'more note')}, in result.notes."]
        totals = summarise(self.stats, self.rewrites, len(self.missed), self.opaque, notes)
        return f"Read {len(self._results):,} of {len(self._outcomes):,} pieces.\n{totals}"

    def check(self, **options: Any) -> "Verdict":
        """The first difference, or "same" if every piece ran and agreed, or else "not-run"."""
        from dedup_core.check import Verdict

        same: list[Verdict] = []
        reasons = []
        for number, outcome in enumerate(self._outcomes, 1):
            if isinstance(outcome, DedupError):
                reasons.append(f"Piece {number} can't be read.")
                continue
            verdict = outcome.check(**options)
            reason = f"Piece {number}: {verdict.reason}"
            if verdict.status == "different":
                return replace(verdict, reason=reason)
            if verdict.status == "same":
                same.append(verdict)
            else:
                reasons.append(reason)
        agreed = f"{len(same):,} of {len(self._outcomes):,} pieces ran and agreed."
        return Verdict(
            "not-run" if reasons else "same",
            " ".join([agreed, *reasons[:1]]),
            inputs=sum(verdict.inputs for verdict in same),
            functions=tuple(name for verdict in same for name in verdict.functions),
            tolerance=max((verdict.tolerance for verdict in same), default=0.0),
        )

    def rerun(self, options: Options | None = None, *, steps: int | None = None) -> "PiecesResult":
        """`steps` counts through the pieces in order, as `rewrites` does."""
        outcomes: list[Result | DedupError] = []
        for outcome in self._outcomes:
            if isinstance(outcome, Result):
                outcome = outcome.rerun(options, steps=steps)
                steps = None if steps is None else max(0, steps - len(outcome.rewrites))
            outcomes.append(outcome)
        return PiecesResult(self._sections, outcomes)

    def version(self, side: Side) -> Version:
        return self._first.version(side)

    def reducers(self, side: Side) -> list[list[int]]:
        return self._first.reducers(side)

    def graph(self, side: Side) -> "graphviz.Digraph":
        return self._first.graph(side)

    @cached_property
    def _pieces(self) -> tuple[Piece, ...]:
        return tuple(map(Piece, (section.title for section in self._sections), self._outcomes))

    def _joined(self, text_of: Callable[[Result], str]) -> str:
        texts = [text_of(outcome) if isinstance(outcome, Result) else None for outcome in self._outcomes]
        return join(self._sections, texts)
