"""What isn't run, and what a bad program costs."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from dedup_core import check
from tests.check.helpers import ADD, assert_not_run, assert_same, changed, function
from tests.support import CASES


def returning(op, before="", type_="i32"):
    return before + function(f"(%a: {type_}) -> {type_}", f"%0 = {op}", f"return %0 : {type_}")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (returning('"my.op"(%a) : (i32) -> i32'), "my.op on line 2 is an unknown op"),
        (
            returning("func.call @abs(%a) : (i32) -> i32", "func.func private @abs(i32) -> i32\n"),
            "function @abs",
        ),
        (returning("llvm.call @abs(%a) : (i32) -> i32", "llvm.func @abs(i32) -> i32\n"), "function @abs"),
        (returning('llvm.inline_asm "", "=r,0" %a : (i32) -> i32'), "outside the program"),
        (returning('llvm.call_intrinsic "llvm.ctpop"(%a) : (i32) -> i32'), "outside the program"),
        (
            returning("stablehlo.custom_call @hook(%a) : (tensor<i32>) -> tensor<i32>", type_="tensor<i32>"),
            "external function @hook",
        ),
        ((CASES / "cse_elided_weights.mlir").read_text(), "elided"),
        (returning("arith.constant dense_resource<absent> : tensor<2xi32>", type_="tensor<2xi32>"), "elided"),
        (returning("arith.addi %a, %a : i128", type_="i128"), "i128"),
        (changed(ADD, "@main", "private @main"), "no public function"),
        (ADD + '"my.func"() ({}) {sym_name = "other"} : () -> ()', "my.func"),
        (ADD + returning('"my.op"(%a) : (i32) -> i32').replace("@main", "@other"), "Only @main agreed"),
        ("func.func @main( {", "can't be read"),
        (returning("math.exp %a : tensor<99999x99999xf32>", type_="tensor<99999x99999xf32>"), "memory limit"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_never_same_for_what_was_not_run(text, words):
    assert_not_run(check(text, text, trials=1), words)


def test_own_functions_may_have_the_names_of_library_functions():
    text = ADD.replace("@main", "@abort") + ADD.replace("@main", "@malloc")
    assert_same(check(text, text, trials=1))


ENDLESS = function("(%a: i32, %b: i32) -> i32", "cf.br ^again\n^again:\ncf.br ^again")


def test_endless_loop_and_recursion():
    assert_not_run(check(ADD, ENDLESS), "the program after times out")
    recursive = returning("func.call @main(%a) : (i32) -> i32")
    assert_not_run(check(recursive, recursive, inputs=[1]), "recurses too deeply")


def test_loop_that_is_endless_on_some_inputs_only():
    text = function(
        "(%n: i32) -> i32",
        "%c0 = arith.constant 0 : i32\n%c2 = arith.constant 2 : i32\ncf.br ^test(%n : i32)\n^test(%i: i32):",
        "%done = arith.cmpi eq, %i, %c0 : i32\n%less = arith.subi %i, %c2 : i32",
        "cf.cond_br %done, ^end, ^test(%less : i32)\n^end:\nreturn %n : i32",
    )
    assert_same(check(text, text))


def test_allocating_past_the_limit():
    text = function(
        "() -> i8",
        "%0 = memref.alloc() : memref<9000000000xi8>",
        "%1 = affine.load %0[0] : memref<9000000000xi8>\nreturn %1 : i8",
    )
    assert_not_run(check(text, text), "memory limit")


def test_threads_get_their_own_verdicts():
    with ThreadPoolExecutor(2) as pool:
        verdicts = pool.map(lambda op: check(ADD, ADD.replace("addi", op), trials=4), ["addi", "muli"] * 3)
    assert [verdict.status for verdict in verdicts] == ["same", "different"] * 3
