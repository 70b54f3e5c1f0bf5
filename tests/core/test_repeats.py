"""What op counts can't show of repeats in calls and loops: reasons, locations and the order of effects."""

import re

import pytest

from dedup_core import Options, dedup
from dedup_core.ir.ids import Ids
from dedup_core.ir.navigate import walk
from dedup_core.passes.schedule import run_passes
from tests.support import CASES, count_ops, read, rewritten

MATRIX = "tensor<4x4xf32>"


def case(name):
    return CASES / f"cse_{name}.mlir"


def spelled(text):
    """Short forms for the types, and for a product of matrices."""
    dot = r"stablehlo.dot_general \1, \2, contracting_dims = [1] x [0] : (M, M) -> M"
    return re.sub(r"\bM\b", MATRIX, re.sub(r"dot\((\S+), (\S+)\)", dot, text))


def rules(records):
    return {record.rule for record in records}


def scan(name, own, start="%x", inside=""):
    """A loop of three trips whose results are the counter, `x @ w @ w @ w` and a total of its own."""
    return f"""%{name}:3 = stablehlo.while(%i = %zero, %h = %x, %total = {start}) : tensor<i32>, M, M
    cond {{
      %more = stablehlo.compare LT, %i, %three, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %more : tensor<i1>
    }} do {{
      %next = stablehlo.add %i, %one : tensor<i32>
      %product = dot(%h, %w)
      {inside}
      %new = stablehlo.{own} %total, %product : M
      stablehlo.return %next, %product, %new : tensor<i32>, M, M
    }}"""


def hlo_main(*lines, results="%a#2, %b#2", others=""):
    body = "\n".join(lines)
    return spelled(f"""func.func @main(%x: M, %w: M) -> (M, M) {{
    %zero = stablehlo.constant dense<0> : tensor<i32>
    %one = stablehlo.constant dense<1> : tensor<i32>
    %three = stablehlo.constant dense<3> : tensor<i32>
    {body}
    return {results} : M, M
    }}
    {others}""")


def fold(name, own, inside="", step="%c1"):
    """An `scf.for` whose results are a power and a total of its own."""
    return f"""%{name}:2 = scf.for %i = %c0 to %n step {step} iter_args(%h = %x, %total = %x) -> (f32, f32) {{
      %product = arith.mulf %h, %x : f32
      {inside}
      %new = arith.{own} %total, %product : f32
      scf.yield %product, %new : f32, f32
    }}"""


def scf_main(*lines, results="%a#1, %b#1", others=""):
    body = "\n".join(lines)
    return f"""func.func @main(%x: f32, %n: index, %d: index, %m: memref<f32>) -> (f32, f32) {{
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %nonzero = arith.cmpi ne, %d, %c0 : index
    {body}
    return {results} : f32, f32
    }}
    {others}"""


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        ("call_repeated", "repeated call"),
        ("call_repeated_branch", "repeated branch"),
        ("call_inlined", "inlined call"),
        ("call_result_reused", "duplicate"),
        ("loop_repeated", "repeated loop"),
        ("loop_merged", "merged loops"),
        ("loop_invariant", "duplicate"),
    ],
)
def test_each_case_shows_its_rule(name, rule):
    assert rule in rules(dedup(case(name), "cse").rewrites)


def test_a_call_is_not_opened_without_a_saving():
    assert not dedup(case("call_inlined_barrier"), "cse").rewrites


def test_an_inlined_op_keeps_its_own_line_and_that_of_the_call():
    text = case("call_inlined").read_text()
    text = re.sub(r"(stablehlo.tanh .*)", r'\1 loc("layer.py":7:1)', text)
    text = re.sub(r"(= call .*)", r'\1 loc("train.py":21:1)', text)

    module = read(text).open()
    run_passes(Ids(module), Options.of("cse"))
    [tanh] = [op for op in walk(module.operation) if op.name == "stablehlo.tanh"][-1:]
    assert 'callsite("layer.py":7:1 at "train.py":21:1)' in str(tanh.location)


def test_recursion_is_given_up_with_a_reason():
    def power(name, results):
        return f"""func.func private @{name}(%x: f32, %n: index) -> (f32, f32) {{
          %c0 = arith.constant 0 : index
          %c2 = arith.constant 2 : index
          %more = arith.cmpi ne, %n, %c0 : index
          %r = scf.if %more -> f32 {{
            %half = arith.divui %n, %c2 : index
            %inner:2 = func.call @{name}(%x, %half) : (f32, index) -> (f32, f32)
            %square = arith.mulf %inner#0, %inner#1 : f32
            scf.yield %square : f32
          }} else {{
            scf.yield %x : f32
          }}
          return {results} : f32, f32
        }}\n"""

    calls = [f"%{name}:2 = call @{name}(%x, %n) : (f32, index) -> (f32, f32)" for name in "ab"]
    result = rewritten(scf_main(*calls, others=power("a", "%r, %x") + power("b", "%x, %r")), "cse")
    assert count_ops(result.after)["func.call"] == 4
    assert any("recurs" in record.rule + record.reason for record in result.missed)


def test_calls_that_double_at_each_level_are_given_up_with_a_reason():
    levels = ["func.func private @f0(%x: f32) -> f32 {\n%y = math.sin %x : f32\nreturn %y : f32\n}"]
    levels += [
        f"""func.func private @f{level + 1}(%x: f32) -> f32 {{
          %y = call @f{level}(%x) : (f32) -> f32
          %z = call @f{level}(%y) : (f32) -> f32
          return %z : f32
        }}"""
        for level in range(40)
    ]
    calls = ["%a = call @f40(%x) : (f32) -> f32", "%b = math.sin %x : f32"]
    result = rewritten(scf_main(*calls, results="%a, %b", others="\n".join(levels)), "cse")
    assert count_ops(result.after).total() < 2 * count_ops(result.before).total()
    assert result.missed


EFFECTS = {
    "rng": """%shape = stablehlo.constant dense<4> : tensor<2xi64>
        %low = stablehlo.constant dense<0.0> : tensor<f32>
        %{0} = stablehlo.rng %low, %low, %shape, distribution = NORMAL {{tag = "{0}"}}
          : (tensor<f32>, tensor<f32>, tensor<2xi64>) -> M""",
    "custom_call": """%{0} = stablehlo.custom_call @log(%product) {{has_side_effect = true, tag = "{0}"}}
          : (M) -> M""",
    "all_gather": """%{0} = "stablehlo.all_gather"(%product)
          {{all_gather_dim = 0 : i64, replica_groups = dense<[[0]]> : tensor<1x1xi64>, tag = "{0}"}} : (M) -> M""",
}


@pytest.mark.parametrize("effect", EFFECTS)
@pytest.mark.parametrize("tags", [("first", "second"), ("same", "same")], ids=["other", "equal"])
def test_loops_with_effects_stay_apart(effect, tags):
    loops = [
        scan(name, own, inside=EFFECTS[effect].format(tag)).replace("%total, %product", f"%total, %{tag}")
        for name, own, tag in zip("ab", ("add", "maximum"), tags, strict=True)
    ]
    after = rewritten(hlo_main(*loops), "cse").after
    assert count_ops(after)["stablehlo.while"] == 2
    assert tuple(re.findall(r'tag = "(\w+)"', after)) == tags


@pytest.mark.parametrize("effect", ["rng", "custom_call"])
def test_effects_in_callees_keep_their_number(effect):
    helpers = [
        f"""func.func private @{name}(%x: M, %w: M) -> M {{
          %product = dot(%x, %w)
          {EFFECTS[effect].format("drawn")}
          %result = stablehlo.{own} %product, %drawn : M
          return %result : M
        }}"""
        for name, own in (("a", "add"), ("b", "add"))
    ]
    calls = [f"%{name} = call @{name}(%x, %w) : (M, M) -> M" for name in "ab"]
    after = rewritten(hlo_main(*calls, results="%a, %b", others="\n".join(helpers)), "cse").after
    main = after[: after.index("func.func private")] if "func.func private" in after else after
    assert main.count("call @a") + main.count("call @b") + main.count('tag = "drawn"') == 2


def test_equal_barriers_in_two_callees_both_stay():
    helpers = [
        f"""func.func private @{name}(%x: M, %w: M) -> M {{
          %again = stablehlo.optimization_barrier %x : M
          %product = dot(%again, %w)
          %result = stablehlo.{own} %product : M
          return %result : M
        }}"""
        for name, own in (("a", "tanh"), ("b", "sine"))
    ]
    calls = [f"%{name} = call @{name}(%x, %w) : (M, M) -> M" for name in "ab"]
    assert not dedup(hlo_main(*calls, results="%a, %b", others="\n".join(helpers)), "cse").rewrites


def test_a_guarded_division_stays_below_its_assertion():
    divide = """%q = arith.divui %i, %d : index
      %word = arith.index_cast %q : index to i32
      %real = arith.sitofp %word : i32 to f32"""
    guarded = fold("b", "subf", divide).replace("%total, %product :", "%product, %real :")
    after = rewritten(scf_main(fold("a", "addf"), 'cf.assert %nonzero, "zero"', guarded), "cse").after
    assert after.index("cf.assert") < after.index("arith.divui")


def test_a_store_of_the_first_loops_result_stays_before_a_load():
    between = "memref.store %a#1, %m[] : memref<f32>\n%seen = memref.load %m[] : memref<f32>"
    result = rewritten(scf_main(fold("a", "addf"), between, fold("b", "subf"), results="%seen, %b#1"), "cse")
    assert result.after.index("memref.store") < result.after.index("memref.load")
