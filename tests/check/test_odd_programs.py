"""Valid programs of unusual shape get a verdict of their own."""

import pytest

from dedup_core import check
from tests.check.helpers import assert_different, assert_not_run, assert_same, function, verdict_after


@pytest.mark.parametrize(
    "dead",
    [
        "%a = memref.cast %a : memref<2xf32> to memref<2xf32>\n%x = memref.load %a[%c] : memref<2xf32>",
        "%a = arith.addi %b, %c : index\n%b = arith.addi %a, %c : index\nvector.print %b : index",
        "%t = tensor.insert %c into %t[%c] : tensor<2xindex>",
    ],
)
def test_values_that_define_themselves_in_an_unreachable_block(dead):
    text = function("(%c: index) -> index", "return %c : index\n^dead:", dead, "return %c : index")
    assert_same(check(text, text, trials=2, timeout=20))


def test_a_value_that_defines_itself_in_a_module():
    text = "%v = memref.cast %v : memref<2xf32> to memref<2xf32>"
    assert_not_run(check(text, text), "outside any function")


def test_a_function_that_ends_in_no_return():
    never = function("(%a: i32) -> i32", "ub.unreachable", name="never").replace("func @", "func private @")
    text = never + function(
        "(%c: i1, %a: i32) -> i32",
        "cf.cond_br %c, ^stop, ^go",
        "^go:\n%twice = arith.addi %a, %a : i32\nreturn %twice : i32",
        "^stop:\n%r = func.call @never(%a) : (i32) -> i32\nreturn %r : i32",
    )
    assert_same(check(text, text, trials=8))
    assert_different(verdict_after(text, "addi", "muli"))
    assert_different(verdict_after(text, "^stop, ^go", "^stop, ^stop"), "unreachable")
    alone = function("(%a: i32) -> i32", "ub.unreachable")
    assert_not_run(check(alone, alone), "unreachable")


@pytest.mark.parametrize(
    "text",
    [
        '"my.symbol"() {sym_name = [1]} : () -> ()',
        function("()", '"my.func"() : () -> ()', "return"),
        function("()", '"my_hlo.custom_call"() : () -> ()', "return"),
        function("() -> i32", '"my.end"() : () -> ()'),
    ],
)
def test_unknown_ops_that_look_like_known_ones(text):
    assert_not_run(check(text, text), "unknown op")
