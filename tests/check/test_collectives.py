"""StableHLO's collectives: who meets whom, and what devices that fall out of step prove."""

import pytest

from dedup_core import check, dedup
from tests.check.helpers import (
    assert_different,
    assert_not_run,
    assert_same,
    changed,
    function,
    verdict_after,
)
from tests.check.test_devices import BY_DEVICE, PAIR

NONE, ZERO = "", ", channel_handle = #stablehlo.channel_handle<handle = 0, type = 0>"
CHANNEL = ", channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>"
GLOBAL = f"{CHANNEL}, use_global_device_ids"


def table(rows, key="replica_groups"):
    return f"{key} = dense<{rows or ''}> : tensor<{len(rows)}x{len(rows[0]) if rows else 0}xi64>"


def reducer(op="add"):
    return f"""({{ ^bb0(%p: tensor<i32>, %q: tensor<i32>):
      %s = stablehlo.{op} %p, %q : tensor<i32>
      stablehlo.return %s : tensor<i32> }})"""


def all_reduce(result, operand, rows=((0, 1),), mode=NONE):
    settings = table([list(row) for row in rows]) + mode
    return f'{result} = "stablehlo.all_reduce"({operand}) <{{{settings}}}> {reducer()} : ({PAIR}) -> {PAIR}'


def on_devices(replicas, partitions, text):
    counts = f"mhlo.num_replicas = {replicas} : i32, mhlo.num_partitions = {partitions} : i32"
    return f"module attributes {{{counts}}} {{\n{text}}}"


def unary(*body, result=PAIR):
    return function(f"(%x: {PAIR}) -> {result}", *body, f"return %r : {result}")


@pytest.mark.parametrize(
    ("op", "settings", "expected"),
    [
        ("all_reduce", table([[0, 1]]), [[6, 8], [10, 12], [6, 8], [10, 12]]),
        ("all_reduce", table([[0, 1]]) + ZERO, [[6, 8], [10, 12], [6, 8], [10, 12]]),
        ("all_reduce", table([]), [[6, 8], [10, 12], [6, 8], [10, 12]]),
        ("all_reduce", table([[0], [1]]) + CHANNEL, [[4, 6], [4, 6], [12, 14], [12, 14]]),
        ("all_reduce", table([[0, 1]]) + CHANNEL, [[16, 20]] * 4),
        ("all_reduce", table([[0, 3], [1, 2]]) + GLOBAL, [[8, 10]] * 4),
        ("all_reduce", table([[0, 1, 2], [3, -1, -1]]) + GLOBAL, [[9, 12]] * 3 + [[7, 8]]),
        ("all_gather", table([[1, 0]]) + ", all_gather_dim = 0", [[5, 6, 1, 2], [7, 8, 3, 4]] * 2),
        ("reduce_scatter", table([[0, 1]]) + ", scatter_dimension = 0", [[6], [10], [8], [12]]),
        (
            "all_to_all",
            table([[0, 1]]) + CHANNEL + ", split_dimension = 0, concat_dimension = 0, split_count = 2",
            [[1, 3], [2, 4], [5, 7], [6, 8]],
        ),
        ("collective_permute", table([[0, 1]], "source_target_pairs"), [[0, 0], [0, 0], [1, 2], [3, 4]]),
        ("collective_broadcast", table([[1, 0]]) + CHANNEL, [[3, 4], [3, 4], [7, 8], [7, 8]]),
    ],
)
def test_two_replicas_of_two_partitions_get_what_the_specification_defines(op, settings, expected):
    size = len(expected[0])
    result, whole = f"tensor<{size}xi32>", f"tensor<2x2x{size}xi32>"
    region = reducer() if "reduce" in op else ""
    collective = unary(
        f'%r = "stablehlo.{op}"(%x) <{{{settings}}}> {region} : ({PAIR}) -> {result}', result=result
    )
    looked_up = unary(
        "%i = stablehlo.replica_id : tensor<ui32>\n%j = stablehlo.partition_id : tensor<ui32>",
        "%k = stablehlo.constant dense<0> : tensor<ui32>",
        f"%all = stablehlo.constant dense<{[expected[:2], expected[2:]]}> : {whole}",
        f"%own = stablehlo.dynamic_slice %all, %i, %j, %k, sizes = [1, 1, {size}]",
        f"  : ({whole}, tensor<ui32>, tensor<ui32>, tensor<ui32>) -> tensor<1x1x{size}xi32>",
        f"%r = stablehlo.reshape %own : (tensor<1x1x{size}xi32>) -> {result}",
        result=result,
    )
    assert_same(check(on_devices(2, 2, collective), on_devices(2, 2, looked_up), inputs=[BY_DEVICE]))


def test_a_handle_of_zero_is_no_channel():
    alone, summed = (on_devices(1, 2, unary(all_reduce("%r", "%x", [[0]], mode))) for mode in (ZERO, CHANNEL))
    assert_same(check(alone, function(f"(%x: {PAIR}) -> {PAIR}", f"return %x : {PAIR}"), trials=4))
    assert_different(check(alone, summed, inputs=[BY_DEVICE[:2]]), "1 before and 4 after")


SUM = on_devices(2, 2, unary(all_reduce("%r", "%x", [[0, 2], [1, 3]], GLOBAL)))


@pytest.mark.parametrize(("axis", "status"), [("a", "same"), ("b", "different")])
def test_groups_named_by_mesh_axes(axis, status):
    axes = f'#stablehlo.replica_group_mesh_axes<mesh = @m, axes = [#stablehlo.axis_ref<name = "{axis}">]>'
    named = changed(SUM, table([[0, 2], [1, 3]]), f"replica_groups = {axes}")
    named = changed(named, "func.func", 'sdy.mesh @m = <["a"=2, "b"=2]>\nfunc.func')
    assert check(named, SUM, trials=2).status == status


def test_other_ways_to_write_an_all_reduce():
    old = unary(f'%r = "stablehlo.cross-replica-sum"(%x) {{{table([[0, 1]])}}} : ({PAIR}) -> {PAIR}')
    composite = unary(f'%r = stablehlo.composite "my.sum" %x {{decomposition = @sum}} : ({PAIR}) -> {PAIR}')
    composite += changed(unary(all_reduce("%r", "%x")), "@main", "private @sum")
    for text in (old, composite):
        assert_same(check(SUM, on_devices(2, 2, text), trials=2))


def test_groups_that_leave_a_device_out_are_not_run():
    text = on_devices(3, 1, unary(all_reduce("%r", "%x")))
    assert_not_run(check(text, text), "each of the 3 devices")


CONTRIBUTE = f"func.call @contribute(%x, %y) : ({PAIR}, {PAIR}) -> ()"
BRANCHES = function(
    f"(%x: {PAIR}, %y: {PAIR})", all_reduce("%a", "%x"), all_reduce("%b", "%y"), "return", name="contribute"
).replace("func.func", "func.func private") + unary(
    "%id = stablehlo.replica_id : tensor<ui32>",
    "%me = stablehlo.convert %id : (tensor<ui32>) -> tensor<i32>",
    f"%y = stablehlo.multiply %x, %x : {PAIR}",
    '%r = "stablehlo.case"(%me) ({',
    all_reduce("%a", "%x"),
    all_reduce("%b", "%y"),
    f"%d = stablehlo.subtract %b, %a : {PAIR}\nstablehlo.return %d : {PAIR}",
    f"}}, {{\n{CONTRIBUTE}\nstablehlo.return %x : {PAIR}",
    f"}}) : (tensor<i32>) -> {PAIR}",
)


def test_devices_on_different_paths_meet_in_the_order_of_the_text():
    verdict = verdict_after(BRANCHES, "@contribute(%x, %y)", "@contribute(%y, %x)", inputs=[BY_DEVICE[:2]])
    assert_different(verdict, "on device 0, result 0 at [0] is 6 before and -6 after")


def test_a_deadlock_after_is_a_difference_and_one_before_proves_nothing():
    stuck = changed(BRANCHES, CONTRIBUTE, "")
    assert_different(check(BRANCHES, stuck), "the program after waits forever")
    assert_not_run(check(stuck, BRANCHES), "the program before waits forever")


COUNTED = """HloModule steps, replica_count=2
plus {
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT c = f32[] add(a, b)
}
more {
  s = (s32[], s32[], f32[2], f32[2]) parameter(0)
  i = s32[] get-tuple-element(s), index=0
  n = s32[] get-tuple-element(s), index=1
  ROOT go = pred[] compare(i, n), direction=LT
}
step {
  s = (s32[], s32[], f32[2], f32[2]) parameter(0)
  i = s32[] get-tuple-element(s), index=0
  n = s32[] get-tuple-element(s), index=1
  x = f32[2] get-tuple-element(s), index=2
  total = f32[2] get-tuple-element(s), index=3
  r = f32[2] all-reduce(x), replica_groups={{0,1}}, to_apply=plus
  next = f32[2] add(total, r)
  j = s32[] add(i, s32[] constant(1))
  ROOT t = (s32[], s32[], f32[2], f32[2]) tuple(j, n, x, next)
}
ENTRY main {
  n = s32[] parameter(0)
  x = f32[2] parameter(1)
  z = f32[2] constant({0, 0})
  t = (s32[], s32[], f32[2], f32[2]) tuple(s32[] constant(0), n, x, z)
  w = (s32[], s32[], f32[2], f32[2]) while(t), condition=more, body=step
  ROOT out = f32[2] get-tuple-element(w), index=3
}"""


def test_trip_counts_that_differ_by_device_prove_nothing():
    result = dedup(COUNTED)
    assert assert_same(result.check()).work_after.all_reduces == 1
    assert_not_run(result.check(inputs=[[2, 3], [1.0, 2.0]]), "waits forever")


def test_many_devices_get_equal_trip_counts_too():
    text = changed(changed(COUNTED, "count=2", "count=16"), "{{0,1}}", "{}")
    assert_different(verdict_after(text, "add(total", "subtract(total"))


PARAMETERS = """HloModule m, replica_count=2
largest {
  a = s32[] parameter(0)
  b = s32[] parameter(1)
  ROOT c = s32[] maximum(a, b)
}
ENTRY main {
  p = (s32[2], s32[2]) parameter(0), parameter_replication={false,true}
  x = s32[2] get-tuple-element(p), index=1
  ROOT r = s32[2] all-reduce(x), replica_groups={}, to_apply=largest
}"""


def test_an_asynchronous_all_reduce():
    text = changed(PARAMETERS, "index=1", "index=0")
    split = changed(text, "ROOT r = s32[2] all-reduce(", "s = s32[2] all-reduce-start(")
    assert_same(
        check(text, changed(split, "=largest", "=largest\nROOT r = s32[2] all-reduce-done(s)"), trials=2)
    )


@pytest.mark.parametrize(("index", "status"), [(1, "same"), (0, "different")])
def test_a_replicated_parameter_is_the_same_on_all_replicas(index, status):
    text = changed(PARAMETERS, "index=1", f"index={index}")
    verdict = verdict_after(text, "all-reduce(x), replica_groups={}, to_apply=largest", "maximum(x, x)")
    assert verdict.status == status


@pytest.mark.parametrize(
    ("promise", "rows", "mode", "status"),
    [
        ("mhlo.is_same_data_across_replicas = true", [[0, 1]], NONE, "same"),
        ("mhlo.is_same_data_across_replicas = false", [[0, 1]], NONE, "different"),
        ("mhlo.is_same_data_across_replicas = true", [[0], [1]], CHANNEL, "different"),
        ('mhlo.sharding = "{replicated}"', [[0], [1]], CHANNEL, "same"),
        ('mhlo.sharding = "{replicated}"', [[0, 1]], NONE, "different"),
    ],
)
def test_a_promise_holds_across_replicas_or_across_partitions(promise, rows, mode, status):
    before, after = (
        on_devices(2, 2, changed(unary(body), f"%x: {PAIR}", f"%x: {PAIR} {{{promise}}}"))
        for body in (all_reduce("%r", "%x", rows, mode), f"%r = stablehlo.add %x, %x : {PAIR}")
    )
    assert check(before, after, trials=8).status == status


def test_the_types_of_a_collective_tell_the_size_of_a_group_that_is_not_listed():
    settings = f"{table([])}, all_gather_dim = 0"
    op = f'%r = "stablehlo.all_gather"(%x) <{{{settings}}}> : ({PAIR}) -> tensor<6xi32>'
    text = unary(op, result="tensor<6xi32>")
    assert_same(check(text, text, inputs=[BY_DEVICE[:3]]))
    assert_not_run(check(on_devices(4, 1, text), text), "need groups of 3 devices")
