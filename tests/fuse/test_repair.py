"""Loops that were tiled before, and compute a slice twice."""

import pytest

from tests.fuse.support import declined, fused
from tests.support import count_ops, outside_inputs, rewritten

WHOLE, TILE = "tensor<8x4xf32>", "tensor<2x4xf32>"


def function(*parts, results="%p, %q"):
    return f"""func.func @main(%a: {WHOLE}, %b: {WHOLE}) -> ({WHOLE}, {WHOLE}) {{
      %e = tensor.empty() : {WHOLE}
      {"".join(parts)}
      return {results} : {WHOLE}, {WHOLE}
    }}"""


def loop(name, body, init="%e", end=8, offset="%i"):
    """A loop over pairs of rows. The body has slices %x of %a, %y of %b and %own of %out, and sets %r."""
    part = "[2, 4] [1, 1]"
    return f"""
      {name} = scf.forall (%i) = (0) to ({end}) step (2) shared_outs(%out = {init}) -> ({WHOLE}) {{
        %back = affine.apply affine_map<(i) -> (6 - i)>(%i)
        %x = tensor.extract_slice %a[{offset}, 0] {part} : {WHOLE} to {TILE}
        %y = tensor.extract_slice %b[%i, 0] {part} : {WHOLE} to {TILE}
        %own = tensor.extract_slice %out[%i, 0] {part} : {WHOLE} to {TILE}
        {body}
        scf.forall.in_parallel {{
          tensor.parallel_insert_slice %r into %out[%i, 0] {part} : {TILE} into {WHOLE}
        }}
      }}\n"""


def op(name, kind, source, init, type_=TILE):
    return f"{name} = linalg.{kind} ins({source} : {type_}) outs({init} : {type_}) -> {type_}\n"


def generic(name, source, init, body, type_=TILE):
    return f"""{name} = linalg.generic {{iterator_types = ["parallel", "parallel"],
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>]}}
      ins({source} : {type_}) outs({init} : {type_}) {{ ^bb0(%u: f32, %o: f32):
        {body} linalg.yield %v : f32 }} -> {type_}\n"""


ACCUMULATE = "%v = arith.addf %u, %o : f32"
ROW = "%n = linalg.index 0 : index %k = arith.index_cast %n : index to i32 %v = arith.sitofp %k : i32 to f32"
FIRST = loop("%p", op("%r", "exp", "%x", "%own"))
AGAIN = op("%t", "exp", "%x", "%y") + op("%r", "negf", "%t", "%own")


def untouched(text):
    assert rewritten(text, "fuse").rewrites == ()


@pytest.mark.parametrize("path", outside_inputs("origin/fusion*.mlir"), ids=lambda path: path.stem)
def test_the_reported_programs(path):
    result = rewritten(path)
    counts = count_ops(result.after)
    assert [counts[name] for name in ("scf.forall", "linalg.powf", "linalg.reduce")] == [1, 1, 1]
    assert counts["tensor.parallel_insert_slice"] == 2


def test_copies_that_differ_in_an_unread_init_become_one():
    result = fused(function(FIRST, loop("%q", AGAIN)))
    assert count_ops(result.after)["linalg.exp"] == 1
    assert [step.rule for step in result.rewrites] == ["merge loops", "same slice"]


def test_three_loops_and_a_user_in_between():
    user = op("%m", "abs", "%p", "%e", WHOLE)
    third = loop("%s", op("%t", "exp", "%x", "%x") + op("%r", "floor", "%t", "%own"))
    total = f"%z = linalg.add ins(%q, %s : {WHOLE}, {WHOLE}) outs(%e : {WHOLE}) -> {WHOLE}"
    result = fused(function(FIRST, user, loop("%q", AGAIN), third, total, results="%m, %z"))
    assert count_ops(result.after)["linalg.exp"] == 1


def test_an_init_that_is_read_must_be_the_same():
    first = loop("%p", generic("%r", "%x", "%own", ACCUMULATE), init="%b")
    second = loop("%q", generic("%t", "%x", "%y", ACCUMULATE) + op("%r", "negf", "%t", "%own"))
    assert count_ops(fused(function(first, second)).after)["arith.addf"] == 1
    untouched(function(first.replace("%out = %b", "%out = %a"), second))


def test_a_slice_that_an_insert_overwrites_is_not_inserted_elsewhere():
    first = loop("%p", op("%t", "exp", "%x", "%own") + op("%r", "negf", "%t", "%y"))
    result = fused(function(first, loop("%q", op("%r", "exp", "%x", "%y"))))
    assert count_ops(result.after)["linalg.exp"] == 2
    assert [record.rule for record in result.missed] == ["overwritten slice"]


def test_other_slices_are_other_work():
    untouched(function(FIRST, loop("%q", AGAIN, offset="%back")))


def test_loops_with_other_bounds():
    declined(function(FIRST, loop("%q", AGAIN, end=6)), "different bounds", "scf.forall")


def test_a_loop_that_needs_the_other():
    declined(function(FIRST, loop("%q", AGAIN, init="%p")), "outside dependence", "scf.forall")


def test_loops_with_effects():
    untouched(function(FIRST, loop("%q", AGAIN + "vector.print %i : index")))


def test_a_tile_of_a_stored_tensor_is_read_from_it():
    wholes = op("%w", "exp", "%a", "%e", WHOLE) + op("%p", "negf", "%w", "%e", WHOLE)
    counts = count_ops(fused(function(wholes, loop("%q", AGAIN, offset="%back")), loops=2).after)
    assert (counts["linalg.exp"], counts["linalg.negf"]) == (1, 1)


@pytest.mark.parametrize(("body", "init"), [(ROW, "%y"), (ACCUMULATE, "%own")], ids=["index", "init"])
def test_an_op_that_only_looks_like_a_tile_of_a_stored_tensor(body, init):
    untouched(function(generic("%p", "%a", "%b", body, WHOLE), loop("%q", generic("%r", "%x", init, body))))


def test_a_tile_whose_operands_are_cut_at_different_places():
    whole = generic("%p", "%a", "%b", ACCUMULATE, WHOLE)
    tile = generic("%r", "%x", "%y", ACCUMULATE)
    assert count_ops(fused(function(whole, loop("%q", tile))).after)["arith.addf"] == 1
    untouched(function(whole, loop("%q", tile, offset="%back")))
