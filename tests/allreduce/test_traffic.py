"""Counting what a program all-reduces when it runs."""

import pytest

from dedup_core import dedup
from tests.allreduce.writer import write

REDUCE = "%r = shard.all_reduce %a on @g grid_axes = [0] : tensor<4xf32> -> tensor<4xf32>"


def traffic(text):
    counts = dedup(text, []).stats.before
    return counts.all_reduces, counts.all_reduce_bytes, counts.traffic_known


def module(body, more=""):
    constants = "".join(f"%c{n} = arith.constant {n} : index\n" for n in (0, 3, 10))
    head = "shard.grid @g(shape = 4)\nfunc.func @main(%a: tensor<4xf32>, %n: index, %if: i1) {"
    return f"{head}\n{constants}{body}\nreturn\n}}\n{more}"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("", (0, 0, True)),
        (f"scf.for %i = %c0 to %c10 step %c3 {{ {REDUCE} }}", (4, 64, True)),
        (f"scf.for %i = %c10 to %c0 step %c3 {{ {REDUCE} }}", (0, 0, True)),
        (f"affine.for %i = 0 to 5 {{ affine.for %j = 1 to 4 {{ {REDUCE} }} }}", (15, 240, True)),
        (f"scf.for %i = %c0 to %n step %c3 {{ {REDUCE} }}", (1, 16, False)),
        (f"scf.if %if {{ {REDUCE} }}", (1, 16, False)),
    ],
)
def test_loops_and_branches(body, expected):
    assert traffic(module(body)) == expected


@pytest.mark.parametrize("dialect", ["shard", "stablehlo"])
def test_calls_count_each_time_and_an_unused_function_never(dialect):
    def main(p, a, b, c):
        p.function(lambda x: p.R(x))
        twice = p.function(lambda x: p.R(p.R(x)))
        return p.loop(5, twice(a), twice)

    assert traffic(write(main, dialect)) == (12, 192, True)


def test_recursion_is_not_known():
    call = "func.call @again(%a) : (tensor<4xf32>) -> ()"
    again = f"func.func private @again(%a: tensor<4xf32>) {{\n{REDUCE}\n{call}\nreturn\n}}"
    assert traffic(module(call, again)) == (1, 16, False)


def test_a_dynamic_size_is_not_known():
    assert traffic(module(REDUCE).replace("4xf32", "?xf32")) == (1, 0, False)
