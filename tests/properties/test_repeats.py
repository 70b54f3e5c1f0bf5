"""`cse` on programs that repeat a computation through calls, branches and loops."""

from functools import partial

import pytest

from tests.properties.repeats import CHANGES, near_miss, scf_repeats, stablehlo_repeats
from tests.properties.support import assert_sound
from tests.properties.writer import programs
from tests.support import count_ops

RULES = {"repeated call", "repeated loop", "repeated branch", "duplicate", "inlined call", "merged loops"}


def several(write, random):
    """Most of a check's time goes into starting the compiler, so programs share a module."""
    return "\n".join(["module {", *(f"module @p{n} {{\n{write(random)}\n}}" for n in range(8)), "}"])


def no_more_work(result, verdict):
    assert verdict.work_after.float_ops <= verdict.work_before.float_ops, result.before
    assert verdict.work_after.loads <= verdict.work_before.loads, result.before


def valid_after_each_step(result, verdict):
    no_more_work(result, verdict)
    for position, step in enumerate(result.rewrites, 1):
        if step.rule not in ("duplicate", "repeated constant", "dead"):
            assert count_ops(result.rerun(steps=position).after)


def test_scf():
    modules = programs(partial(several, scf_repeats))
    tally = assert_sound(modules, "cse", examples=8, share=1, also=no_more_work, trials=8)
    assert set(tally.rules) >= RULES
    assert {"trip counts differ", "dependence", "side effect", "no dominance"} <= set(tally.declined)


@pytest.mark.parametrize("change", CHANGES)
def test_one_change_keeps_two_loops_apart(change):
    modules = programs(partial(several, partial(near_miss, change)))
    assert_sound(modules, "cse", examples=1, share=1, also=no_more_work, trials=8)


def test_stablehlo():
    tally = assert_sound(
        programs(stablehlo_repeats), "cse", examples=8, share=0.9, also=no_more_work, trials=8
    )
    assert {"inlined call", "merged loops"} <= set(tally.rules)


@pytest.mark.parametrize("write", [scf_repeats, stablehlo_repeats])
def test_equal_copies_do_the_work_of_one(write):
    def half_the_work(result, verdict):
        assert 2 * verdict.work_after.float_ops <= verdict.work_before.float_ops, result.before
        valid_after_each_step(result, verdict)

    assert_sound(programs(partial(write, copies=2)), "cse", examples=4, share=1, also=half_the_work, trials=4)
