"""Tensors that share their memory with a buffer."""

import pytest

from tests.support import count_ops, rewritten

M, T, HALF = "memref<4xf32>", "tensor<4xf32>", "tensor<2xf32>"
LOAD, EXTRACT = f"memref.load %m[%c0] : {M}", f"tensor.extract %t[%c0] : {T}"
STORE = f"memref.store %v, %m[%c0] : {M}"
READ_ONLY = f"%t = bufferization.to_tensor %m restrict : {M} to {T}"
WRITABLE = READ_ONLY.replace("restrict", "restrict writable")
INSERT = f"%u = tensor.insert %v into {{}}[%c0] : {T}"
NEGATE = f"{{}} = linalg.negf ins({{}} : {T}) outs({{}} : {T}) -> {T}"
HELPERS = f"""
func.func private @same(%t: {T}) -> {T} {{ return %t : {T} }}
func.func private @set(%t: {T}, %v: f32) -> {T} {{
  %c0 = arith.constant 0 : index
  {INSERT.format("%t")}
  return %u : {T}
}}"""


def program(*lines):
    """It returns the scalars %x and %y and the tensor %u."""
    body = "\n".join(lines)
    return f"""func.func @main(%a: {T}, %m: {M}, %v: f32, %c: i1) -> (f32, f32, {T}) {{
      %c0 = arith.constant 0 : index
      {body}
      return %x, %y, %u : f32, f32, {T}
    }}{HELPERS}"""


def left(name, text, passes="cse"):
    result = rewritten(text, passes)
    verdict = result.check(trials=4)
    assert verdict.status == "same", verdict
    return count_ops(result.after)[name]


WRITES = {
    "materialize": f"%u = bufferization.materialize_in_destination %a in %t : ({T}, {T}) -> {T}",
    "insert": INSERT.format("%t"),
    "linalg": NEGATE.format("%u", "%a", "%t"),
    "slice": f"""%s = tensor.extract_slice %t[0] [2] [1] : {T} to {HALF}
        %f = linalg.fill ins(%v : f32) outs(%s : {HALF}) -> {HALF}
        %u = tensor.insert_slice %f into %t[0] [2] [1] : {HALF} into {T}""",
    "select": f"%u = arith.select %c, %t, %a : {T}",
    "callee": f"%u = func.call @set(%t, %v) : ({T}, f32) -> {T}",
    "returned": f"%s = func.call @same(%t) : ({T}) -> {T}\n{INSERT.format('%s')}",
    "loop": f"""%u = affine.for %i = 0 to 2 iter_args(%s = %t) -> {T} {{
        %n = tensor.insert %v into %s[%i] : {T}
        affine.yield %n : {T} }}""",
}


@pytest.mark.parametrize("way", WRITES)
def test_a_write_to_the_tensor_blocks_a_load_of_the_buffer(way):
    assert left("memref.load", program(f"%x = {LOAD}", WRITABLE, WRITES[way], f"%y = {LOAD}")) == 2


@pytest.mark.parametrize(
    "lines",
    [(READ_ONLY, INSERT.format("%t")), (WRITABLE, NEGATE.format("%u", "%t", "%a"))],
    ids=["not writable", "only an input"],
)
def test_a_tensor_that_is_only_read_blocks_no_load(lines):
    assert left("memref.load", program(f"%x = {LOAD}", *lines, f"%y = {LOAD}")) == 1


@pytest.mark.parametrize(("between", "extracts"), [(STORE, 2), ("", 1)])
def test_a_store_to_the_buffer_blocks_a_read_of_the_tensor(between, extracts):
    text = program(READ_ONLY, f"%x = {EXTRACT}", between, f"%y = {EXTRACT}", INSERT.format("%a"))
    assert left("tensor.extract", text) == extracts


def test_an_unused_write_in_place_stays():
    unused = NEGATE.format("%w", "%a", "%t")
    text = program(WRITABLE, unused, f"%x = {LOAD}", f"%y = {LOAD}", INSERT.format("%a"))
    assert left("linalg.negf", text) == 1


def test_an_unused_read_that_keeps_a_write_out_of_the_buffer_stays():
    text = program(WRITABLE, f"%x = {LOAD}", INSERT.format("%t"), f"%old = {EXTRACT}", f"%y = {LOAD}")
    assert left("tensor.extract", text.replace("%u : f32, f32", "%a : f32, f32")) == 1


def test_a_write_to_a_tensor_blocks_a_load_of_the_buffer_made_from_it():
    load = LOAD.replace("%m", "%b")
    lines = [f"%t = tensor.splat %v : {T}", f"%b = bufferization.to_buffer %t read_only : {T} to {M}"]
    text = program(*lines, f"%x = {load}", NEGATE.format("%u", "%a", "%t"), f"%y = {load}")
    assert left("memref.load", text) == 2


def test_equal_tensors_that_become_buffers_stay_apart():
    text = program(
        f"%s = tensor.splat %v : {T}\n%t = tensor.splat %v : {T}",
        f"%p = bufferization.to_buffer %s read_only : {T} to {M}",
        f"%q = bufferization.to_buffer %t : {T} to {M}",
        f"%x = {LOAD}\nmemref.store %x, %q[%c0] : {M}\n%y = memref.load %p[%c0] : {M}",
        INSERT.format("%a"),
    )
    assert left("tensor.splat", text) == 2


def test_a_buffer_that_is_only_returned_ties_nothing():
    text = f"""func.func @main(%a: {T}) -> {M} {{
      %e = tensor.empty() : {T}
      {NEGATE.format("%p", "%a", "%e")}
      {NEGATE.format("%q", "%a", "%e")}
      %s = linalg.add ins(%p, %q : {T}, {T}) outs(%e : {T}) -> {T}
      %b = bufferization.to_buffer %s : {T} to {M}
      return %b : {M}
    }}"""
    assert count_ops(rewritten(text, "cse").after)["linalg.negf"] == 1


@pytest.mark.parametrize(
    ("first", "init", "last", "loops"),
    [
        (WRITABLE, "%t", "", 0),
        (WRITABLE, "%e", "", 1),
        (READ_ONLY, "%t", "", 1),
        (READ_ONLY, "%e", f"%b = bufferization.to_buffer %u read_only : {T} to {M}", 1),
    ],
)
def test_fuse_leaves_a_write_to_a_buffer_alone(first, init, last, loops):
    chain = [NEGATE.format("%p", "%t", init), NEGATE.format("%u", "%p", "%e")]
    text = program(first, f"%e = tensor.empty() : {T}", *chain, last, f"%x = {LOAD}", f"%y = {LOAD}")
    assert left("scf.forall", text, "fuse") == loops


@pytest.mark.parametrize(("between", "negations"), [(STORE, 2), ("", 1)])
def test_a_stored_tensor_is_out_of_date_after_a_store_to_its_input(between, negations):
    loop = f"""%u = scf.forall (%i) = (0) to (4) step (2) shared_outs(%out = %a) -> {T} {{
      %s = tensor.extract_slice %t[%i] [2] [1] : {T} to {HALF}
      %own = tensor.extract_slice %out[%i] [2] [1] : {T} to {HALF}
      %n = linalg.negf ins(%s : {HALF}) outs(%own : {HALF}) -> {HALF}
      scf.forall.in_parallel {{ tensor.parallel_insert_slice %n into %out[%i] [2] [1] : {HALF} into {T} }}
    }}"""
    whole = [
        f"%e = tensor.empty() : {T}",
        NEGATE.format("%w", "%t", "%e"),
        f"%x = tensor.extract %w[%c0] : {T}",
    ]
    assert left("linalg.negf", program(READ_ONLY, *whole, between, loop, f"%y = {LOAD}"), "fuse") == negations
