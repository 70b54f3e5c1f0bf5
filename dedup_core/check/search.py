"""Tries inputs on one function until they show a difference, or enough of them show none."""

import time
from collections import Counter
from collections.abc import Sequence

from dedup_core.check.counterexample import different, shrink
from dedup_core.check.inputs import STYLES, given_trial
from dedup_core.check.job import CannotRun
from dedup_core.check.pair import Agreed, Differed, Pair
from dedup_core.model.verdict import Verdict

_MOST_TRIALS, _FEWEST_TRIALS = 64, 4
_EFFORT = 40_000_000
"""What to spend on a function, in the units of `Pair.effort`."""
_ROUNDS = ((200_000, 16), (200_000_000, 1))
"""Loop steps for a run, and how many runs may use them up. Most endless runs owe that to a random bound."""


class Search:
    def __init__(
        self, pair: Pair, given: Sequence[object] | None, trials: int | None, deadline: float
    ) -> None:
        generator = pair.generator
        self._pair, self._trials, self._deadline = pair, trials, deadline
        self._own = (
            None if given is None else given_trial(pair.name, generator.entry, given, generator.layout)
        )
        self._single = given is not None or not (generator.entry.arguments or generator.variables)
        self._agreed = self._out_of_steps = 0
        self._first: Agreed | None = None
        self._unshown: set[str] = set()
        self._communicated = False
        self._excuses: Counter[str] = Counter()

    def run(self) -> Verdict:
        """Says "same" or "different", or raises CannotRun."""
        pair = self._pair
        for pair.steps, patience in _ROUNDS:
            self._out_of_steps = 0
            self._excuses.clear()
            if (difference := self._round(patience)) is not None:
                return difference
            if self._has_evidence() or not self._out_of_steps:
                break
        if self._first is None or not self._has_evidence():
            raise CannotRun(self._why_nothing_shows())
        return Verdict(
            "same",
            "",
            self._agreed,
            (pair.name,),
            work_before=self._first.old.work,
            work_after=self._first.new.work,
            depends_on_filling=tuple(f"{output} of @{pair.name}" for output in pair.depends_on_filling),
        )

    def _round(self, patience: int) -> Verdict | None:
        pair = self._pair
        for number in range(1 if self._single else 2 * max(self._trials or 0, _MOST_TRIALS)):
            trial = self._own or pair.generator.trial(number)
            finding = pair.examine(trial)
            if isinstance(finding, Differed):
                if not self._single:
                    trial, finding = shrink(pair, trial, finding, _EFFORT // 2, self._deadline)
                return different(pair, trial, finding)
            if isinstance(finding, Agreed):
                if not self._agreed or (self._agreed < _FEWEST_TRIALS and pair.effort < _EFFORT // 4):
                    pair.trace_filling(trial, finding.old)
                self._note(finding)
            elif finding.blocks_same:
                raise CannotRun(f"In @{pair.name}, {finding.text}.")
            else:
                self._excuses[finding.text] += 1
                self._out_of_steps += finding.out_of_steps
            if self._out_of_steps >= patience or self._is_enough(number + 1):
                break
        return None

    def _note(self, finding: Agreed) -> None:
        """Each output needs an element that is a number, unless it is a literal, which is as it was meant."""
        names = {output.name for output, array in finding.old.outputs.items() if array.size}
        if self._first is None:
            self._first = finding
            self._unshown = names - {f"result {n}" for n in self._pair.generator.entry.constant_results}
        self._communicated |= finding.old.work is None or finding.old.work.all_reduces > 0
        self._unshown -= finding.shown
        self._agreed += bool(finding.shown or not self._unshown)

    def _has_evidence(self) -> bool:
        return self._agreed > 0 and not self._unshown

    def _is_enough(self, tried: int) -> bool:
        late, spent = time.monotonic() > self._deadline, self._pair.effort > _EFFORT
        if not self._has_evidence():
            return (late or spent) and tried >= len(STYLES)
        if self._excuses and self._pair.generator.layout.count > 1 and not self._communicated:
            # Devices stay in step most easily where a loop has no rounds, which shows little.
            spent = spent and tried >= 2 * len(STYLES)
        wanted = self._trials or (_FEWEST_TRIALS if spent else _MOST_TRIALS)
        return late or self._agreed >= wanted or (spent and not self._trials and tried >= len(STYLES))

    def _why_nothing_shows(self) -> str:
        if self._unshown:
            cause = f"{min(self._unshown)} is all NaN or undefined, which proves nothing"
        else:
            cause = self._excuses.most_common(1)[0][0]
        if self._single:
            return f"@{self._pair.name} shows nothing on this input: {cause}."
        return f"@{self._pair.name} shows nothing on the inputs tried: {cause}. Give `inputs=` that suit it."
