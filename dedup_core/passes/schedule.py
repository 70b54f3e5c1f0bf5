"""Run passes in turn until nothing changes."""

from contextlib import suppress
from itertools import cycle, islice

from dedup_core.analysis.symbols import Symbols
from dedup_core.ir.bindings import ir_of
from dedup_core.ir.ids import Ids
from dedup_core.ir.rewriter import Rewriter, StepLimitReached
from dedup_core.model.collector import collector_paused
from dedup_core.model.errors import DedupError
from dedup_core.model.options import Options
from dedup_core.model.trace import Trace
from dedup_core.passes.registry import pass_named

MAX_ROUNDS = 50


@collector_paused()
def run_passes(ids: Ids, options: Options, limit: int | None = None) -> Trace:
    """Rewrite a module in place, for at most `limit` steps, and verify it."""
    root = ids.module.operation
    ir = ir_of(root)
    rewriter = Rewriter(ids, options, limit)
    if "merge" in options.passes:
        rewriter.called_at_start = rewriter.analysis(Symbols).called()
    with root.context, ir.Location.unknown(), suppress(StepLimitReached):
        _settle(rewriter)
    try:
        if rewriter.steps:
            root.verify()
    except ir.MLIRError as error:
        names = " and ".join(dict.fromkeys(step.pass_name for step in rewriter.since(0)))
        raise DedupError(f"After {names}, the module is no longer valid. {error}") from None
    return rewriter.trace()


def _settle(rewriter: Rewriter) -> None:
    passes = [(name, pass_named(name)) for name in rewriter.options.passes]
    settled = 0  # How many passes have run since the last change, the one that made it included.
    for name, run in islice(cycle(passes), MAX_ROUNDS * len(passes)):
        rewriter.pass_name, steps = name, rewriter.steps
        run(rewriter)
        settled = settled + 1 if rewriter.steps == steps else 1
        if settled == len(passes):
            return
    if passes:
        raise DedupError(
            f"The passes still change the module after {MAX_ROUNDS} rounds: one may undo the work of "
            "another. Run them one at a time."
        )
