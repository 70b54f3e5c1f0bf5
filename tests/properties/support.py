"""What must hold of every pass on every program, tried on generated ones.

The examples are the same on each run. For more, set MLIR_DEDUP_EXAMPLES to a multiplier and MLIR_DEDUP_SEED
to any number, or run `search`, which is faster.
"""

import os
from collections import Counter
from dataclasses import dataclass, field

from hypothesis import HealthCheck, Phase, given, seed, settings

from tests.support import rewritten


@dataclass
class Tally:
    programs: int = 0
    rewritten: int = 0
    same: int = 0
    """Rewritten programs that ran, with equal results."""
    rules: Counter = field(default_factory=Counter)
    declined: Counter = field(default_factory=Counter)
    not_run: list = field(default_factory=list)


def assert_sound(programs, passes, *, examples=30, share=0.5, also=None, trials=24, **options):
    """Assert valid IR, equal results and no change on a second run, for each program of a strategy.

    The strategy draws MLIR text, or a pair of text and options for `dedup()`. At least `share` of them must
    be rewritten, and nine in ten of those must really run. `also(result, verdict)` may assert more of each
    that did. Returns the tally, in which a test can look for the rules and guards it aims at.
    """
    tally = Tally()

    @seed(int(os.environ.get("MLIR_DEDUP_SEED", "0")))
    @settings(
        max_examples=round(examples * float(os.environ.get("MLIR_DEDUP_EXAMPLES", "1"))),
        database=None,
        deadline=None,
        phases=[Phase.generate],  # Each try compiles two programs, so shrinking would take minutes.
        suppress_health_check=list(HealthCheck),
    )
    @given(programs)
    def holds(program):
        text, own_options = (program, {}) if isinstance(program, str) else program
        result = rewritten(text, passes, **options | own_options)
        tally.programs += 1
        tally.declined.update(record.rule for record in result.missed)
        if not result.rewrites:
            return
        tally.rewritten += 1
        tally.rules.update(record.rule for record in result.rewrites)
        verdict = result.check(trials=trials)
        report = f"{verdict}\n\n// before\n{text}\n// after\n{result.after}"
        assert verdict.status != "different", report
        if verdict.status == "not-run":
            assert " shows nothing on " in verdict.reason, report  # All NaN, or undefined to begin with.
            tally.not_run.append(verdict.reason)
            return
        tally.same += 1
        if also:
            also(result, verdict)

    holds()
    assert tally.rewritten >= share * tally.programs, f"{tally.rewritten} of {tally.programs} were rewritten"
    assert tally.same >= 0.9 * tally.rewritten, tally.not_run
    return tally
