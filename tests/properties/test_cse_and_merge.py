"""`cse` and `merge` on generated programs."""

from tests.properties import programs as write
from tests.properties.shared_tensors import shared_tensors
from tests.properties.support import assert_sound
from tests.properties.writer import programs
from tests.support import count_ops


def no_more_work(result, verdict):
    assert verdict.work_after.float_ops <= verdict.work_before.float_ops
    assert verdict.work_after.loads <= verdict.work_before.loads


def test_arithmetic():
    tally = assert_sound(programs(write.arithmetic), "cse", examples=20, share=0.9, also=no_more_work)
    assert {"duplicate", "commuted", "repeated constant", "dead"} <= set(tally.rules)
    assert {"not commutative", "flags differ", "no dominance"} <= set(tally.declined)


def test_memory():
    tally = assert_sound(programs(write.memory), "cse", examples=24, share=0.9, also=no_more_work)
    assert tally.rules["repeated load"] >= tally.programs
    assert {"write in between", "allocation", "side effect"} <= set(tally.declined)


def test_floats():
    tally = assert_sound(programs(write.floats), "cse", examples=10, share=0.9, also=no_more_work)
    assert {"duplicate", "commuted"} <= set(tally.rules)


def test_tensors_that_share_memory_with_buffers():
    tally = assert_sound(programs(shared_tensors), None, examples=16, share=0.9, trials=6)
    assert tally.rules["repeated load"] and tally.declined["write in between"]


def test_function_sets():
    def fewer_bodies(result, verdict):
        assert count_ops(result.after).total() < count_ops(result.before).total()

    assert_sound(programs(write.function_sets), "merge", examples=14, share=0.7, also=fewer_bodies)


def test_function_sets_with_both_passes():
    assert_sound(programs(write.function_sets), "cse,merge", examples=6, share=0.9, also=no_more_work)


def test_stablehlo():
    tally = assert_sound(programs(write.stablehlo), "cse,merge", examples=8, share=0.9)
    assert "duplicate" in tally.rules
