"""Buffers, globals, and what a program leaves undefined."""

import numpy as np
import pytest

from dedup_core import check
from tests.check.helpers import (
    assert_different,
    assert_not_run,
    assert_same,
    changed,
    function,
    verdict_after,
)

BUFFER = "memref<4xi32>"
RELOAD = function(
    f"(%a: {BUFFER}, %b: {BUFFER}, %v: i32) -> i32",
    f"%0 = affine.load %a[1] : {BUFFER}\naffine.store %v, %b[1] : {BUFFER}",
    f"%1 = affine.load %a[1] : {BUFFER}\nreturn %1 : i32",
)


def test_written_memory_is_compared():
    assert_different(verdict_after(RELOAD, "%b[1]", "%b[2]"), "argument 1 at [1]")


@pytest.mark.parametrize("text", [RELOAD, changed(RELOAD, "%b[1]", "%b[0]")], ids=["coincide", "overlap"])
def test_arguments_may_alias(text):
    assert "the buffer of argument 0" in str(assert_different(verdict_after(text, "return %1", "return %0")))


def test_arguments_that_promise_not_to_alias_do_not():
    text = changed(RELOAD, f"%a: {BUFFER}", f"%a: {BUFFER} {{llvm.noalias}}")
    assert_same(verdict_after(text, "return %1", "return %0"))


def test_one_array_given_twice_aliases():
    array = np.zeros(4, int)
    assert_same(verdict_after(RELOAD, "return %1", "return %0", inputs=[array, array.copy(), 7]))
    assert_different(verdict_after(RELOAD, "return %1", "return %0", inputs=[array, array, 7]))
    assert not array.any()


def test_strided_arguments():
    text = RELOAD.replace(BUFFER, "memref<?xi32, strided<[?], offset: ?>>")
    verdict = verdict_after(
        text, "%1 = affine.load %a[1]", "%1 = affine.load %a[2]", inputs=[[5, 6, 7], [0, 0], 1]
    )
    assert_different(verdict, "6 before and 7 after")


def test_two_returned_buffers_are_not_one():
    text = function(
        f"() -> ({BUFFER}, {BUFFER})",
        f"%0 = memref.alloc() : {BUFFER}\n%1 = memref.alloc() : {BUFFER}\nreturn %0, %1 : {BUFFER}, {BUFFER}",
    )
    assert_different(verdict_after(text, "%0, %1 :", "%0, %0 :"), "overlaps")


COUNTER = 'memref.global "private" @count : memref<i32> = dense<0>\n' + function(
    "() -> i32",
    "%m = memref.get_global @count : memref<i32>\n%one = arith.constant 1 : i32",
    "%0 = memref.load %m[] : memref<i32>\n%1 = arith.addi %0, %one : i32",
    "memref.store %1, %m[] : memref<i32>\nreturn %1 : i32",
)


def test_globals_are_outputs_and_inputs():
    assert_same(check(COUNTER, COUNTER, trials=4))
    assert_different(verdict_after(COUNTER, "store %1", "store %0"), "global @count")
    assert_different(verdict_after(COUNTER, "dense<0>", "dense<1>"))
    assert "global @count" in str(assert_different(verdict_after(COUNTER, "return %1", "return %one")))
    assert_not_run(
        check(COUNTER, function("() -> i32", "%0 = arith.constant 1 : i32\nreturn %0 : i32")), "state"
    )


def row_sum(start):
    return function(
        "(%x: tensor<2x3xf32>) -> (tensor<2x3xf32>, tensor<2xf32>)",
        "%empty = tensor.empty() : tensor<2xf32>\n%zeros = arith.constant dense<0.0> : tensor<2xf32>",
        f"%0 = linalg.reduce {{ arith.addf }} ins(%x : tensor<2x3xf32>) outs({start} : tensor<2xf32>)",
        "dimensions = [1]\nreturn %x, %0 : tensor<2x3xf32>, tensor<2xf32>",
    )


def test_dependence_on_the_filling_is_named():
    assert assert_same(check(row_sum("%empty"), row_sum("%empty"))).depends_on_filling == (
        "result 1 of @main",
    )
    assert_different(verdict_after(row_sum("%empty"), "addf", "mulf"))


def test_initialising_is_right_and_forgetting_to_is_wrong():
    assert_same(check(row_sum("%empty"), row_sum("%zeros")))
    assert_different(check(row_sum("%zeros"), row_sum("%empty")))


def test_elements_never_written_may_hold_anything():
    text = function(
        f"(%v: i32) -> {BUFFER}",
        f"%m = memref.alloc() : {BUFFER}\n// fill\naffine.store %v, %m[0] : {BUFFER}\nreturn %m : {BUFFER}",
    )
    assert_same(verdict_after(text, "// fill", f"linalg.fill ins(%v : i32) outs(%m : {BUFFER})"))


def binary(op, flags=""):
    return function("(%a: i8, %b: i8) -> i8", f"%r = arith.{op} %a, %b {flags} : i8\nreturn %r : i8")


def guarded(op, test):
    """The op, where `test` sets %fine, and on other operands elsewhere."""
    return function(
        "(%a: i8, %b: i8) -> i8",
        "%c0 = arith.constant 0 : i8\n%c1 = arith.constant 1 : i8\n%c8 = arith.constant 8 : i8",
        f"%fine = {test}",
        f"%safe = arith.select %fine, %b, %c1 : i8\n%r = arith.{op} %a, %safe : i8\nreturn %r : i8",
    )


@pytest.mark.parametrize(
    ("loose", "strict"),
    [
        (binary("divsi"), guarded("divsi", "arith.cmpi ne, %b, %c0 : i8")),
        (binary("remsi"), guarded("remsi", "arith.cmpi ne, %b, %c0 : i8")),
        (binary("shli"), guarded("shli", "arith.cmpi ult, %b, %c8 : i8")),
        (binary("addi", "overflow<nsw>"), binary("addi")),
        (binary("muli", "overflow<nuw>"), binary("muli")),
        (binary("shrui", "exact"), binary("shrui")),
    ],
    ids=["divsi", "remsi", "shli", "nsw", "nuw", "exact"],
)
def test_defining_the_undefined_is_right_and_the_reverse_is_wrong(loose, strict):
    assert_same(check(loose, strict))
    assert_different(check(strict, loose))


def test_out_of_bounds_access():
    text = function(
        f"(%m: {BUFFER}, %i: index) -> i32",
        "%c3 = arith.constant 3 : index\n%j = arith.minui %i, %c3 : index",
        f"%0 = memref.load %m[%i] : {BUFFER}\nreturn %0 : i32",
    )
    clamped = changed(text, "%m[%i]", "%m[%j]")
    assert_same(check(text, clamped))
    assert_different(check(clamped, text), "out-of-bounds access) on line 4")


@pytest.mark.parametrize(
    ("op", "amount", "words"), [("divui", 0, "divides by zero on line 3"), ("shli", 9, "undefined")]
)
def test_undefined_on_every_input_is_not_same(op, amount, words):
    text = function(
        "(%a: i8) -> i8", f"%c = arith.constant {amount} : i8\n%r = arith.{op} %a, %c : i8\nreturn %r : i8"
    )
    assert_not_run(check(text, text), words)


def test_random_sizes_may_be_negative_or_huge():
    text = function(
        "(%n: index) -> tensor<?x?xi8>",
        "%0 = tensor.empty(%n, %n) : tensor<?x?xi8>\nreturn %0 : tensor<?x?xi8>",
    )
    assert_same(check(text, text))


def test_an_assertion_may_not_be_dropped():
    text = function("(%fine: i1)", 'cf.assert %fine, "not fine"\nreturn')
    assert_same(check(text, text))
    assert_different(check(text, function("(%fine: i1)", "return")), 'assertion "not fine"')


@pytest.mark.parametrize(
    "access",
    [
        "%v = vector.load %m[%i] : memref<4xi32>, vector<2xi32>",
        "%v = vector.transfer_read %m[%i], %pad {in_bounds = [true]} : memref<4xi32>, vector<2xi32>",
        "%w = memref.reinterpret_cast %m to offset: [%i], sizes: [2], strides: [1]\n"
        ": memref<4xi32> to memref<2xi32, strided<[1], offset: ?>>\n"
        "%v = vector.load %w[%c0] : memref<2xi32, strided<[1], offset: ?>>, vector<2xi32>",
    ],
    ids=["load", "transfer", "reinterpret"],
)
def test_vectors_and_views_stay_in_bounds(access):
    text = function(
        f"(%m: {BUFFER}, %i: index) -> vector<2xi32>",
        f"%c0 = arith.constant 0 : index\n%pad = arith.constant 0 : i32\n{access}\nreturn %v : vector<2xi32>",
    )
    assert_same(check(text, text, inputs=[range(4), 2]))
    assert_not_run(check(text, text, inputs=[range(4), 3]), "on line 4")


def test_a_cast_to_an_unranked_buffer_runs():
    text = function(f"(%a: {BUFFER})", f"%0 = memref.cast %a : {BUFFER} to memref<*xi32>", "return")
    assert_same(check(text, text))
