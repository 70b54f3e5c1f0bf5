"""Collectives on a grid, and StableHLO on XLA."""

import numpy as np
import pytest

from dedup_core import check, dedup
from dedup_core.model.verdict import Work
from tests.check.helpers import (
    assert_different,
    assert_not_run,
    assert_same,
    changed,
    function,
    verdict_after,
)
from tests.support import CASES

PAIR = "tensor<2xi32>"
BY_DEVICE = [[1, 2], [3, 4], [5, 6], [7, 8]]


def on_grid(*body, result=PAIR):
    return "shard.grid @grid(shape = 2x2)\n" + function(
        f"(%x: {PAIR}) -> {result}", *body, f"return %r : {result}"
    )


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        ("all_reduce %x on @grid grid_axes = [0]", [[6, 8], [10, 12], [6, 8], [10, 12]]),
        ("all_reduce %x on @grid grid_axes = [1] reduction = max", [[3, 4], [3, 4], [7, 8], [7, 8]]),
        ("all_gather %x on @grid grid_axes = [1, 0] gather_axis = 0", [[1, 2, 5, 6, 3, 4, 7, 8]] * 4),
        ("all_slice %x on @grid grid_axes = [1] slice_axis = 0", [[1], [4], [5], [8]]),
        (
            "all_to_all %x on @grid grid_axes = [1] split_axis = 0 concat_axis = 0",
            [[1, 3], [2, 4], [5, 7], [6, 8]],
        ),
        ("reduce_scatter %x on @grid grid_axes = [0] scatter_dim = 0", [[6], [10], [8], [12]]),
        ("broadcast %x on @grid grid_axes = [0] root = [1]", [[5, 6], [7, 8], [5, 6], [7, 8]]),
        (
            "shift %x on @grid grid_axes = [1] shift_axis = 1 offset = 1 rotate",
            [[3, 4], [1, 2], [7, 8], [5, 6]],
        ),
    ],
    ids=lambda value: value.split()[0] if isinstance(value, str) else "",
)
def test_each_device_gets_what_the_dialect_defines(op, expected):
    size = len(expected[0])
    result, table = f"tensor<{size}xi32>", f"tensor<4x{size}xi32>"
    operand = f"({PAIR})" if "root" in op else PAIR
    looked_up = on_grid(
        "%device = shard.process_linear_index on @grid : index",
        f"%all = arith.constant dense<{expected}> : {table}",
        f"%r = tensor.extract_slice %all[%device, 0] [1, {size}] [1, 1] : {table} to {result}",
        result=result,
    )
    collective = on_grid(f"%r = shard.{op} : {operand} -> {result}", result=result)
    assert_same(check(collective, looked_up, inputs=[BY_DEVICE]))


SUM = on_grid(f"%r = shard.all_reduce %x on @grid grid_axes = [0] : {PAIR} -> {PAIR}")


def test_devices_have_inputs_of_their_own():
    verdict = assert_different(verdict_after(SUM, "[0]", "[1]"), "on device")
    assert np.shape(verdict.counterexample.inputs[0].value) == (4, 2)
    assert_different(check(SUM, function(f"(%x: {PAIR}) -> {PAIR}", f"return %x : {PAIR}")))


def test_a_collective_that_some_devices_skip_is_a_difference():
    text = (CASES / "allreduce_add_in_divergent_branch.mlir").read_text()
    (line,) = (line for line in text.splitlines() if "%y = " in line)
    sunk = changed(changed(text, line, ""), "%s = ", f"{line}\n%s = ")
    assert_different(check(text, sunk), "waits forever")


def test_all_reduces_are_counted_through_loops():
    verdict = assert_same(dedup(CASES / "allreduce_loop_accumulation.mlir").check(trials=2))
    assert (verdict.work_before.all_reduces, verdict.work_before.all_reduce_bytes) == (4, 64)
    assert (verdict.work_after.all_reduces, verdict.work_after.all_reduce_bytes) == (1, 16)


def all_reduce(settings, reducer="%s = stablehlo.add %p, %q : tensor<i32>"):
    return f"""%r = "stablehlo.all_reduce"(%x) <{{{settings}}}> ({{
        ^bb0(%p: tensor<i32>, %q: tensor<i32>):
          {reducer}
          stablehlo.return %s : tensor<i32>
        }}) : ({PAIR}) -> {PAIR}"""


def replicated(*body):
    return function(f"(%x: {PAIR}) -> {PAIR}", *body, f"return %r : {PAIR}")


GROUPS = "replica_groups = dense<[[0, 1], [2, 3]]> : tensor<2x2xi64>"
CHANNEL = "channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>"


def test_replicas_have_inputs_of_their_own():
    verdict = verdict_after(replicated(all_reduce(GROUPS)), "1], [2", "2], [1", inputs=[BY_DEVICE])
    assert_different(verdict, "on device 0, result 0 at [0] is 4 before and 6 after")


def test_partitions_have_inputs_of_their_own():
    text = replicated(all_reduce(f"{GROUPS}, {CHANNEL}, use_global_device_ids"))
    partitioned = f"module attributes {{mhlo.num_partitions = 4 : i32}} {{\n{text}}}"
    assert_same(check(partitioned, replicated(all_reduce(GROUPS)), trials=2))


def test_reducer_that_xla_does_not_know():
    odd = replicated(all_reduce(GROUPS, "%s = stablehlo.xor %p, %q : tensor<i32>"))
    verdict = check(odd, replicated(all_reduce(GROUPS)), inputs=[BY_DEVICE])
    assert_different(verdict, "2 before and 4 after")


def test_maximum_keeps_a_nan_from_any_device():
    text = replicated(all_reduce(GROUPS, "%s = stablehlo.maximum %p, %q : tensor<i32>")).replace("i32", "f32")
    assert_same(
        verdict_after(text, "[0, 1], [2", "[1, 0], [2", inputs=[[[np.nan, 1], [1, 2], [3, 4], [5, 6]]])
    )


SHARDED = f"""module attributes {{mhlo.num_partitions = 4 : i32}} {{
  sdy.mesh @mesh = <["i"=4]>
  func.func @main(%whole: tensor<8xi32>) -> tensor<8xi32> {{
    %0 = sdy.manual_computation(%whole) in_shardings=[<@mesh, [{{"i"}}]>] out_shardings=[<@mesh, [{{"i"}}]>]
        manual_axes={{"i"}} (%part: {PAIR}) {{
      %three = stablehlo.constant dense<3> : tensor<i32>
      %1:2 = stablehlo.while(%n = %three, %x = %part) : tensor<i32>, {PAIR} cond {{
        %more = stablehlo.convert %n : (tensor<i32>) -> tensor<i1>
        stablehlo.return %more : tensor<i1>
      }} do {{
        {all_reduce(f"{GROUPS}, {CHANNEL}, use_global_device_ids")}
        %one = stablehlo.constant dense<1> : tensor<i32>
        %left = stablehlo.subtract %n, %one : tensor<i32>
        stablehlo.return %left, %r : tensor<i32>, {PAIR}
      }}
      sdy.return %1#1 : {PAIR}
    }} : (tensor<8xi32>) -> tensor<8xi32>
    return %0 : tensor<8xi32>
  }}
}}"""


def test_sharded_program_with_a_loop():
    assert assert_same(check(SHARDED, SHARDED, trials=2)).work_before == Work(0, 0, 3, 24)
    verdict = verdict_after(SHARDED, "[2, 3]]", "[3, 2]]", inputs=[range(8)])
    assert_same(verdict)
    assert_different(verdict_after(SHARDED, "1], [2", "2], [1", inputs=[range(8)]), "[0] is 8 before and 16")


def test_dynamic_shapes_on_xla():
    text = function(
        "(%a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32>",
        "%0 = stablehlo.add %a, %b : tensor<?xf32>\nreturn %0 : tensor<?xf32>",
    )
    assert_same(check(text, text.replace("stablehlo.add", "arith.addf"), tolerance=1e-6, trials=8))
    assert_different(verdict_after(text, "add", "multiply"))


def test_a_dynamic_batch_as_torch_mlir_writes_it():
    text = function(
        "(%x: tensor<?xf32>) -> tensor<?x2xf32>",
        "%c0 = arith.constant 0 : index\n%c1 = arith.constant 1 : index\n%c2 = arith.constant 2 : index",
        "%n = tensor.dim %x, %c0 : tensor<?xf32>",
        "%narrow = tensor.from_elements %n, %c1 : tensor<2xindex>",
        "%wide = tensor.from_elements %n, %c2 : tensor<2xindex>",
        "%0 = stablehlo.dynamic_reshape %x, %narrow : (tensor<?xf32>, tensor<2xindex>) -> tensor<?x1xf32>",
        "%1 = stablehlo.dynamic_broadcast_in_dim %0, %wide, dims = [0, 1]",
        "  : (tensor<?x1xf32>, tensor<2xindex>) -> tensor<?x2xf32>",
        "%2 = stablehlo.add %1, %1 : tensor<?x2xf32>",
        "return %2 : tensor<?x2xf32>",
    )
    assert_same(check(text, text, trials=4))
    assert_different(verdict_after(text, "stablehlo.add", "stablehlo.multiply"))


def test_an_arith_constant_keeps_no_program_from_xla():
    text = function(
        "(%x: tensor<2xf32>) -> tensor<2xf32>",
        "%c = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>",
        "%0 = stablehlo.add %x, %c : tensor<2xf32>",
        "%1 = chlo.erf %0 : tensor<2xf32> -> tensor<2xf32>",
        "return %1 : tensor<2xf32>",
    )
    assert_same(verdict_after(text, "%x, %c", "%c, %x", trials=2))


def test_fused_multiply_add_is_no_difference():
    text = function(
        "(%a: tensor<64xf32>, %b: tensor<64xf32>) -> tensor<64xf32>",
        "%0 = stablehlo.multiply %a, %a : tensor<64xf32>",
        "%1 = stablehlo.optimization_barrier %0 : tensor<64xf32>",
        "%2 = stablehlo.add %0, %b : tensor<64xf32>\nreturn %2 : tensor<64xf32>",
    )
    assert assert_same(verdict_after(text, "add %0", "add %1", trials=4)).work_before.float_ops == 128


def test_hlo_text():
    text = """HloModule m
    ENTRY main {
      x = (f32[3], pred[3]) parameter(0)
      y = f32[3] get-tuple-element(x), index=0
      z = f32[3] negate(y)
      ROOT t = (f32[3], f32[3]) tuple(y, z)
    }"""
    assert_same(check(text, text, trials=2))
    assert_different(verdict_after(text, "negate", "abs"), "result 1")


def test_resources_on_xla():
    text = function(
        f"() -> {PAIR}", f"%0 = stablehlo.constant dense_resource<data> : {PAIR}\nreturn %0 : {PAIR}"
    )
    blob = '{-# dialect_resources: {builtin: {data: "0x040000000500000006000000"}} #-}'
    assert_same(check(text + blob, changed(text, "dense_resource<data>", "dense<[5, 6]>")))


def test_partitions_of_a_sharded_program_that_fall_out_of_step_prove_nothing():
    text = changed(
        SHARDED,
        "%three = stablehlo.constant dense<3> : tensor<i32>",
        f"%first = stablehlo.slice %part [0:1] : ({PAIR}) -> tensor<1xi32>\n"
        "%three = stablehlo.reshape %first : (tensor<1xi32>) -> tensor<i32>",
    )
    other = changed(text, "stablehlo.add", "stablehlo.multiply")
    assert_not_run(check(text, other, inputs=[[1, 5, 2, 5, 1, 5, 1, 5]]), "the program before waits forever")
    assert_different(check(text, other, inputs=[[1, 5, 1, 5, 2, 5, 2, 5]]), "[0] is 2 before and 1 after")


WHOLE, PART = "tensor<4x2xi32>", "tensor<2x1xi32>"
ADD_ID = f"""%id = stablehlo.partition_id : tensor<ui32>
    %signed = stablehlo.convert %id : (tensor<ui32>) -> tensor<i32>
    %ids = stablehlo.broadcast_in_dim %signed, dims = [] : (tensor<i32>) -> {PART}
    %sum = stablehlo.add %part, %ids : {PART}"""


def manual(mesh, dimensions):
    sharding = f"[<@mesh, [{dimensions}]>]"
    return f"sdy.mesh @mesh = <{mesh}>\n" + function(
        f"(%x: {WHOLE}) -> {WHOLE}",
        f"%r = sdy.manual_computation(%x) in_shardings={sharding} out_shardings={sharding}",
        f'manual_axes={{"a", "b"}} (%part: {PART}) {{\n{ADD_ID}\nsdy.return %sum : {PART}',
        f"}} : ({WHOLE}) -> {WHOLE}\nreturn %r : {WHOLE}",
    )


def tiled(tiling):
    split, own = f'{{mhlo.sharding = "{{devices={tiling}}}"}}', '{mhlo.sharding = "{manual}"}'
    return function(
        f"(%x: {WHOLE}) -> {WHOLE}",
        f"%0 = stablehlo.custom_call @Sharding(%x) {split} : ({WHOLE}) -> {WHOLE}",
        f"%part = stablehlo.custom_call @SPMDFullToShardShape(%0) {own} : ({WHOLE}) -> {PART}",
        ADD_ID,
        f"%1 = stablehlo.custom_call @Sharding(%sum) {own} : ({PART}) -> {PART}",
        f"%r = stablehlo.custom_call @SPMDShardToFullShape(%1) {split} : ({PART}) -> {WHOLE}",
        f"return %r : {WHOLE}",
    )


@pytest.mark.parametrize(
    ("text", "top", "bottom"),
    [
        (manual('["a"=2, "b"=2]', '{"a"}, {"b"}'), [0, 1], [2, 3]),
        (manual('["a"=2, "b"=2]', '{"b"}, {"a"}'), [0, 2], [1, 3]),
        (manual('["a"=2, "b"=2], device_ids=[3, 0, 1, 2]', '{"a"}, {"b"}'), [3, 0], [1, 2]),
        (tiled("[2,2]<=[2,2]T(1,0)"), [0, 2], [1, 3]),
        (tiled("[2,2]3,0,1,2"), [3, 0], [1, 2]),
    ],
    ids=["rows", "columns", "device_ids", "iota", "listed"],
)
def test_each_partition_gets_its_part_in_a_manual_computation(text, top, bottom):
    expected = function(
        f"(%x: {WHOLE}) -> {WHOLE}",
        f"%ids = stablehlo.constant dense<{[top, top, bottom, bottom]}> : {WHOLE}",
        f"%r = stablehlo.add %x, %ids : {WHOLE}\nreturn %r : {WHOLE}",
    )
    assert_same(check(text, expected, trials=2))
