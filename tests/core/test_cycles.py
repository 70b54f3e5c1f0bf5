"""Cycles of definitions, where MLIR doesn't verify dominance: in a module, or in an unreachable block."""

import random

import pytest

from dedup_core import dedup, graph
from dedup_core.ir.navigate import ops_in, walk
from tests.fuse.random_graphs import random_graph
from tests.support import count_ops, read, rewritten

M, T = "memref<2xf32>", "tensor<4xf32>"
PLACES = {
    "module": '%c = arith.constant 0 : index\n{}\n"test.use"(%x) : ({}) -> ()',
    "unreachable": 'func.func @f(%c: index) {{\nreturn\n^dead:\n{}\n"test.use"(%x) : ({}) -> ()\nreturn\n}}',
}
LOOP = f"""{{0}} = scf.forall (%i) in (4) shared_outs(%out = {{1}}) -> {T} {{{{
  %s = tensor.extract_slice %out[%i] [1] [1] : {T} to tensor<1xf32>
  %n = linalg.exp ins(%s : tensor<1xf32>) outs(%s : tensor<1xf32>) -> tensor<1xf32>
  scf.forall.in_parallel {{{{
    tensor.parallel_insert_slice %n into %out[%i] [1] [1] : tensor<1xf32> into {T}
  }}}}
}}}}\n"""
EXP = f"{{}} = linalg.exp ins({{}} : {T}) outs({{}} : {T}) -> {T}\n"
CYCLES = {
    "view": (f"%v = memref.cast %v : {M} to {M}\n%x = memref.load %v[%c] : {M}", "f32"),
    "two views": (
        f"%v = memref.cast %w : {M} to {M}\n%w = memref.cast %v : {M} to {M}\n%x = memref.load %v[%c] : {M}",
        "f32",
    ),
    "linalg": (EXP.format("%p", "%x", "%p") + EXP.format("%x", "%p", "%p"), T),
    "loops": (LOOP.format("%p", "%p") + LOOP.format("%x", "%x"), T),
    "reshape": (
        f"%p = tensor.cast %p : {T} to {T}\n" + EXP.format("%q", "%p", "%p") + EXP.format("%x", "%q", "%p"),
        T,
    ),
}


def explain(result):
    assert result.summary()
    assert graph.dot(result).startswith("digraph")


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("cycle", CYCLES)
def test_a_cycle_is_left_as_it_is(cycle, place):
    text = PLACES[place].format(*CYCLES[cycle])
    assert rewritten(text, "fuse").rewrites == ()
    result = rewritten(text)
    explain(result)
    for name in ("memref.cast", "memref.load", "tensor.cast"):
        assert count_ops(result.after)[name] == count_ops(text)[name]


def test_ops_that_use_themselves_are_not_each_others_duplicates():
    body = "%p = arith.addi %p, %c : index\n%q = arith.addi %q, %c : index\n%x = arith.muli %p, %q : index"
    assert rewritten(PLACES["module"].format(body, "index")).rewrites == ()


def test_a_cycle_of_views_may_be_any_memory():
    body = f"""%m = memref.alloc() : {M}
    %v = memref.cast %v : {M} to {M}
    %p = memref.load %m[%c] : {M}
    memref.store %p, %v[%c] : {M}
    %x = memref.load %m[%c] : {M}"""
    assert [each.rule for each in rewritten(PLACES["module"].format(body, "f32")).missed] == [
        "write in between"
    ]


def tangled(seed):
    """A random graph, fused or not, in an unreachable block, with some operands swapped at random."""
    rng, (text, options) = random.Random(seed), random_graph(seed)
    lines = (dedup(text, **options).after if seed % 2 else dedup(text, "merge").after).splitlines()
    start = next(index for index, line in enumerate(lines) if "func.func" in line) + 1
    module = read("\n".join([*lines[:start], "cf.br ^spin ^spin: cf.br ^spin ^dead:", *lines[start:]])).open()
    function = next(op for op in walk(module.operation) if op.name == "func.func")
    ops = ops_in(function.regions[0].blocks[2])
    for op in ops:
        for index, old in enumerate(list(op.operands)):
            alike = [new for other in ops for new in other.results if new.type == old.type]
            if alike and "tensor" in str(old.type) and rng.random() < 0.3:
                op.operands[index] = rng.choice(alike)
    return str(module)


@pytest.mark.parametrize("seed", range(12))
def test_tangled_definitions_are_rewritten_and_drawn(seed):
    explain(rewritten(tangled(seed)))
