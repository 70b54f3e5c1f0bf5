"""What the tests of `fuse` assert of every program."""

import re

from tests.support import count_ops, rewritten


def fused(source, loops=1, **options):
    """Fuse, and assert the number of loops, equal values and no added arithmetic."""
    result = rewritten(source, "fuse", **options)
    assert count_ops(result.after)["scf.forall"] == loops, result.after
    verdict = result.check(trials=2)
    assert verdict.status == "same", f"{verdict}\n{result.after}"
    assert verdict.work_after.float_ops <= verdict.work_before.float_ops
    return result


def declined(source, rule, blocker=None, **options):
    """Assert that nothing changes, for one reason. `blocker` is the name of the op to blame."""
    result = rewritten(source, "fuse", **options)
    assert result.rewrites == ()
    assert {record.rule for record in result.missed} == {rule}
    record = result.missed[0]
    assert record.reason[0].isupper() and record.reason.endswith(".")
    assert (record.blocker and result.snapshot("before")[record.blocker].name) == blocker
    return record


def steps(result):
    """The steps of each loop, as printed; a loop whose steps are all 1 is printed without them."""
    return re.findall(r"scf\.forall .*?(?:step \((.*?)\)| in \(.*?\))", result.after)
