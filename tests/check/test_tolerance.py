"""Each output's tolerance comes from the reordered ops that reach it."""

from dedup_core import check, dedup
from tests.check.helpers import assert_different, assert_same, changed, function


def summed(name, type_):
    """Two all-reduces that become one, which reorders the sum."""
    tensor = f"tensor<2x{type_}>"
    reduce = f"on @g grid_axes = [0] : {tensor} -> {tensor}"
    return f"""%{name}p = shard.all_reduce %{name}0 {reduce}
      %{name}q = shard.all_reduce %{name}1 {reduce}
      %{name} = arith.addf %{name}p, %{name}q : {tensor}"""


SINGLE, HALF = "tensor<2xf32>", "tensor<2xf16>"
RESULTS = f"{SINGLE}, {HALF}, {SINGLE}, tensor<2xbf16>"
MIXED = "shard.grid @g(shape = 2)\n" + function(
    f"(%a0: {SINGLE}, %a1: {SINGLE}, %h0: {HALF}, %h1: {HALF}, %unused: tensor<2xf8E4M3FN>) -> ({RESULTS})",
    summed("a", "f32"),
    summed("h", "f16"),
    f"%k = arith.constant dense<3.0> : {SINGLE}\n%exact = arith.mulf %a0, %k : {SINGLE}",
    f"%l = arith.constant dense<5.0> : {SINGLE}\n%scaled = arith.mulf %a, %l : {SINGLE}",
    f"%narrow = arith.truncf %a : {SINGLE} to tensor<2xbf16>",
    f"return %scaled, %h, %exact, %narrow : {RESULTS}",
)


def tolerance_for(result):
    (run,) = result._runs
    return run.tolerances()


def by_result(result):
    return [room for (name, _), room in tolerance_for(result).results.items() if name == "main"]


def test_each_result_has_the_tolerance_of_the_types_on_its_way():
    assert by_result(dedup(MIXED)) == [1e-4, 1e-2, 0, 5e-2]


def test_a_narrow_type_elsewhere_hides_no_difference():
    tolerance = tolerance_for(dedup(MIXED))
    text = changed(MIXED, "f8E4M3FN", "f32")
    assert_same(check(text, dedup(text).after, tolerance=tolerance))
    assert_different(check(text, changed(text, "5.0", "5.02"), tolerance=tolerance), "result 0")
    assert_different(check(text, changed(text, "3.0", "3.00001"), tolerance=tolerance), "result 2")


def test_tolerance_follows_calls_loops_and_memory():
    helper = function(
        f"(%a0: {SINGLE}, %a1: {SINGLE}) -> ({SINGLE}, {SINGLE})",
        summed("a", "f32"),
        f"return %a0, %a : {SINGLE}, {SINGLE}",
        name="sum",
    )
    main = function(
        f"(%x: {SINGLE}, %y: {SINGLE}, %n: index, %m: memref<f32>) -> ({SINGLE}, {SINGLE}, {SINGLE}, f32)",
        f"%r:2 = func.call @sum(%x, %y) : ({SINGLE}, {SINGLE}) -> ({SINGLE}, {SINGLE})",
        "%c0 = arith.constant 0 : index\n%c1 = arith.constant 1 : index",
        "%l:3 = scf.for %i = %c0 to %n step %c1 iter_args(%u = %r#0, %v = %r#1, %w = %y)",
        f"    -> ({SINGLE}, {SINGLE}, {SINGLE}) {{",
        f"  scf.yield %u, %w, %v : {SINGLE}, {SINGLE}, {SINGLE}\n}}",
        f"%e = tensor.extract %r#1[%c0] : {SINGLE}",
        "memref.store %e, %m[] : memref<f32>\n%back = memref.load %m[] : memref<f32>",
        f"return %l#0, %l#1, %l#2, %back : {SINGLE}, {SINGLE}, {SINGLE}, f32",
    )
    result = dedup(f"shard.grid @g(shape = 2)\n{helper}{main}", "allreduce")
    assert by_result(result) == [0, 1e-4, 1e-4, 1e-4]
    assert tolerance_for(result).default == 1e-4
    assert_same(result.check())
