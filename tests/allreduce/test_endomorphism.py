"""The generic rule, with instances other than all-reduce."""

import dataclasses

import pytest

from dedup_core import Endomorphism, Refusal, check, dedup, register_pass
from dedup_core.passes import registry
from tests.support import count_ops

NEGATION = Endomorphism(f="neg", g=("add", "sub"))
TRANSPOSITION = Endomorphism(f="transpose", g=("add", "mul", "div"), exact=True)

NEGATED = """func.func @main(%a: f32, %b: f32, %x: f32) -> f32 {
  %p = arith.negf %a : f32
  %q = arith.negf %b : f32
  %s = arith.subf %x, %p : f32
  %r = arith.subf %s, %q : f32
  return %r : f32
}"""


def transposed(*steps):
    """A function of `%x` and the transposes `%p`, `%q` and `%u`. Step n gives `%n`."""
    wide, tall = "tensor<2x3xf32>", "tensor<3x2xf32>"
    lines = [f"%{name} = stablehlo.transpose %{name}0, dims = [1, 0] : ({wide}) -> {tall}" for name in "pqu"]
    lines += [f"%{number} = stablehlo.{step} : {tall}" for number, step in enumerate(steps)]
    head = f"func.func @main(%p0: {wide}, %q0: {wide}, %u0: {wide}, %x: {tall}) -> {tall} {{"
    return "\n".join([head, *lines, f"return %{len(steps) - 1} : {tall}\n}}"])


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(registry, "_REGISTERED", {})


def run(rule, text, **options):
    register_pass("rule", rule)
    result = dedup(text, "rule", **options)
    return result.after, result.trace


def test_negation_over_sums_keeps_other_terms_outside():
    after, trace = run(NEGATION, NEGATED)
    assert count_ops(after)["arith.negf"] == 1
    assert [step.reorders_floats for step in trace.rewrites] == [True]
    assert check(NEGATED, after, tolerance=1e-5, trials=8).status == "same"


def test_an_f_that_changes_the_type():
    before = transposed("divide %p, %q", "add %0, %u")
    after, trace = run(TRANSPOSITION, before, exact=True)
    assert count_ops(after)["stablehlo.transpose"] == 1
    assert [step.reorders_floats for step in trace.rewrites] == [False]
    assert check(before, after, tolerance=0, trials=8).status == "same"


@pytest.mark.parametrize(
    "steps", [("add %x, %p", "multiply %0, %q"), ("divide %p, %x", "add %0, %q")], ids=["mixed", "unknown"]
)
def test_a_term_that_cannot_be_regrouped_stops_the_rule(steps):
    _, trace = run(TRANSPOSITION, transposed(*steps))
    assert trace.rewrites == ()
    assert [record.rule for record in trace.missed] == ["other operands"]


def test_regrouping_floats_is_not_exact_even_if_the_law_is():
    before = transposed("add %x, %p", "add %0, %q")
    assert [step.reorders_floats for step in run(TRANSPOSITION, before)[1].rewrites] == [True]
    assert [record.rule for record in run(TRANSPOSITION, before, exact=True)[1].missed] == ["exact"]


def test_by_default_the_parameters_of_f_must_agree():
    factoring = Endomorphism(f="arith.muli", g="add")
    text = """func.func @main(%a: i32, %b: i32, %k: i32) -> i32 {
      %p = arith.muli %a, %k : i32
      %q = arith.muli %b, %k : i32
      %r = arith.addi %p, %q : i32
      return %r : i32
    }"""
    assert count_ops(run(factoring, text)[0])["arith.muli"] == 1
    _, trace = run(factoring, text.replace("%b, %k", "%b, %a"))
    assert [record.rule for record in trace.missed] == ["not compatible"]


def test_an_instance_gives_its_own_reasons():
    rule = Endomorphism(
        f=lambda op: op.name == "arith.negf", g="sub", distributes=lambda f, g, index: Refusal("mine", "No.")
    )
    _, trace = run(rule, NEGATED)
    assert [(record.rule, record.reason) for record in trace.missed] == [("mine", "No.")]


def test_an_opaque_op_stays():
    text = NEGATED.replace("arith.negf %a : f32", '"my.f"(%a) : (f32) -> f32')
    _, trace = run(
        Endomorphism(f="my.f", g="sub"), text.replace("arith.negf %b : f32", '"my.f"(%b) : (f32) -> f32')
    )
    assert trace.rewrites == ()
    assert "not in the op table" in trace.missed[0].reason


def test_a_rule_keeps_no_state():
    assert run(NEGATION, NEGATED) == run(NEGATION, NEGATED)
    with pytest.raises(dataclasses.FrozenInstanceError):
        NEGATION.f = "transpose"
