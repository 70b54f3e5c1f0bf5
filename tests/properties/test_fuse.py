"""`fuse` on random graphs of linalg ops."""

from hypothesis import strategies as st

from tests.fuse.random_graphs import random_graph
from tests.properties.support import assert_sound
from tests.properties.tiled import tiled_loops
from tests.properties.writer import programs
from tests.support import count_ops, rewritten

graphs = st.integers(0, 2**32).map(random_graph)


def costs_no_more(result, verdict):
    assert verdict.work_after.float_ops <= verdict.work_before.float_ops
    assert result.stats.after.intermediate_bytes <= result.stats.before.intermediate_bytes


def test_fusion_keeps_values_and_repeats_no_arithmetic():
    tally = assert_sound(graphs, "fuse", examples=20, share=0.7, also=costs_no_more, trials=2)
    assert {"fuse", "size"} <= set(tally.rules)


def test_with_all_passes():
    assert_sound(graphs, None, examples=8, share=0.7, also=costs_no_more, trials=2)


def test_loops_that_are_tiled_already():
    tally = assert_sound(programs(tiled_loops), "fuse", examples=30, share=0.3, trials=3)
    assert {"same slice", "merge loops", "stored already"} <= set(tally.rules)


def test_every_step_is_valid_and_every_guard_is_reached():
    declined = set()
    for seed in range(50):
        text, options = random_graph(seed)
        result = rewritten(text, "fuse", **options)
        declined.update(record.rule for record in result.missed)
        for steps in range(1, len(result.rewrites)):
            assert count_ops(result.rerun(steps=steps).after)
    guards = {"broadcast", "gather", "irregular access", "outside dependence", "reshape", "two tiles"}
    assert guards | {"no common axis", "no parallel dimension", "tile sizes", "whole producer"} <= declined
