"""Passes as a student would write them, and the mistakes that a student would make."""

import pytest

from dedup_core import DedupError, Endomorphism, Refusal, dedup
from dedup_core.extend import New, register_pass, session
from tests.support import CASES, count_ops, rewritten

PROGRAM = """
func.func @main(%x: i32, %y: i32, %n: index) -> (i32, i64) {
  %zero = arith.constant 0 : i32
  %two = arith.constant 2 : i32
  %a = arith.addi %x, %zero : i32
  %b = arith.muli %a, %two : i32
  %start = arith.constant 0 : index
  %step = arith.constant 1 : index
  %c = scf.for %i = %start to %n step %step iter_args(%sum = %b) -> i32 {
    %d = arith.xori %x, %y : i32
    %e = arith.subi %sum, %d : i32
    scf.yield %e : i32
  }
  %wide = arith.extsi %c : i32 to i64
  return %c, %wide : i32, i64
}
"""


def run(function, text=PROGRAM, **options):
    register_pass("mine", function)
    return rewritten(text, "mine", **options)


def the(module, name):
    return next(module.ops(name))


def simplify(module):
    for op in module.ops("arith.addi", "arith.muli"):
        x, y = op.operands
        if op.name == "arith.addi" and y.constant == 0:
            module.replace(op, x, "Adding 0 changes nothing.")
        elif op.name == "arith.muli" and y.constant == 2:
            module.replace(op, New("arith.shli", x, 1), "A shift is cheaper.")


def test_a_pass_gets_trace_steps_picture_and_check():
    result = run(simplify)
    assert [(step.pass_name, step.reason) for step in result.rewrites] == [
        ("mine", "Adding 0 changes nothing."),
        ("mine", "A shift is cheaper."),
    ]
    assert [count_ops(result.rerun(steps=steps).after)["arith.shli"] for steps in range(3)] == [0, 0, 1]
    (product,) = result.snapshot("before").find(lambda kind: kind.name == "arith.muli")
    assert "arith.shli" in [result.snapshot("after")[op].name for op in result.trace.survivors(product.id)]
    assert "shli" in result.graph("after").source
    assert result.check().status == "same"


def test_a_wrong_rule_is_valid_but_checks_different():
    def wrong(module):
        for op in module.ops("arith.muli"):
            module.replace(op, New("arith.shli", op.operands[0], 2), "Off by one.")

    assert run(wrong).check().status == "different"


def test_a_pass_takes_turns_with_the_built_in_ones():
    register_pass("mine", simplify)
    assert count_ops(dedup(PROGRAM, "cse,mine").after)["arith.constant"] == 3


def dead_code(module):
    for op in module.ops():
        if op.is_pure and not op.is_used:
            module.erase(op, "Nothing uses it.")


def value_numbering(module):
    seen = {}
    for op in module.ops():
        if op.is_pure and len(op.results) == 1:
            key = op.fingerprint, *(sorted(op.operands) if op.info.commutes else op.operands)
            if key in seen and seen[key].exists and op.can_use(seen[key].result):
                module.replace(op, seen[key], "It is a duplicate.")
            else:
                seen[key] = op


@pytest.mark.parametrize("path", sorted(CASES.glob("cse_*.mlir")), ids=lambda path: path.stem)
def test_a_student_s_cse_removes_nothing_that_ours_keeps(path):
    register_pass("dead", dead_code)
    register_pass("numbering", value_numbering)
    # It is merge that removes a function once it has been inlined.
    theirs, ours = (count_ops(dedup(path, passes).after) for passes in ("numbering,dead,merge", "cse,merge"))
    assert theirs == ours if path.stem in ("cse_commutative_chain", "cse_dead_ops") else theirs >= ours


def test_hoisting_out_of_a_loop():
    def hoist(module):
        for loop in module.ops("scf.for"):
            for op in loop.body:
                if op.is_pure and all(map(loop.can_use, op.operands)):
                    module.move(op, loop, "It is the same in every round.")
                elif op.is_pure:
                    module.decline(op, "It depends on the loop.", blocker=loop)

    result = run(hoist)
    assert result.after.index("xori") < result.after.index("scf.for") < result.after.index("subi")
    assert [missed.reason for missed in result.missed] == ["It depends on the loop."]


def test_what_a_pass_can_read():
    def look(module):
        loop, two = the(module, "scf.for"), list(module.ops("arith.constant"))[1]
        assert (two.attributes, two.result.constant, two.result.type) == ({"value": "2 : i32"}, 2, "i32")
        assert [user.name for user in loop.users] == ["arith.extsi", "func.return"]
        assert loop.body[1].operands[0] == loop.arguments[1]
        assert (loop.arguments[1].producer, loop.arguments[1].constant) == (None, None)
        assert (loop.parent.name, loop.parent.parent) == ("func.func", None)
        seen.append(repr(loop.result))

    seen = []
    register_pass("mine", look)
    dedup(PROGRAM, "mine")
    assert seen == ["<result 0 of scf.for on line 9>"]


def test_numbers_become_constants_of_the_op_s_dialect():
    text = """func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
      %two = stablehlo.constant dense<2.0> : tensor<2xf32>
      %0 = stablehlo.divide %x, %two : tensor<2xf32>
      return %0 : tensor<2xf32>
    }"""

    def halve(module):
        for op in module.ops("stablehlo.divide"):
            x, k = op.operands
            module.replace(op, New("stablehlo.multiply", x, 1 / k.constant), "Cheaper.", reorders_floats=True)

    assert "stablehlo.constant dense<5.000000e-01>" in run(halve, text).after
    exact = run(halve, text, exact=True)
    assert (len(exact.rewrites), len(exact.missed)) == (0, 1)


def test_nested_new_ops_copies_and_attributes():
    def rewrite(module):
        for op in module.ops("arith.xori"):
            x, y = op.operands
            same = New("arith.cmpi", x, y, type="i1", attributes={"predicate": "0 : i64"})
            either = New("arith.ori", x, y)
            difference = New(the(module, "arith.subi"), either, New("arith.andi", x, y))
            module.replace(op, New("arith.select", same, 0, difference), "The long way round.")

    result = run(rewrite)
    assert len(result.rewrites) == 1
    assert result.check().status == "same"


def after_erasing(module):
    op = the(module, "arith.addi")
    value = op.result
    module.replace(op, op.operands[0], "")
    return op, value


def replacing(name, by):
    return lambda module: module.replace(the(module, name), by(module, *the(module, name).operands), "")


MISTAKES = [
    (lambda m: after_erasing(m)[0].operands, "arith.addi has been replaced or erased"),
    (lambda m: after_erasing(m)[1].type, "arith.addi has been replaced or erased"),
    (lambda m: m.erase(the(m, "arith.addi"), ""), "<arith.muli on line 6> uses it"),
    (lambda m: m.erase(the(m, "scf.yield"), ""), "ends its block"),
    (lambda m: m.erase(the(m, "arith.addi").result, ""), "value.producer"),
    (lambda m: m.erase(the(m, "arith.addi"), None), "reason"),
    (lambda m: the(m, "func.return").result, "0 results"),
    (lambda m: m.ops(["arith.addi"]), "one by one"),
    (replacing("arith.extsi", lambda m, x: x), "need the type i64, not i32"),
    (replacing("arith.addi", lambda m, x, y: [x, y]), "by 2 values"),
    (replacing("arith.addi", lambda m, x, y: the(m, "arith.addi")), "by itself"),
    (replacing("arith.addi", lambda m, x, y: the(m, "arith.addi").result), "its own result"),
    (replacing("arith.addi", lambda m, x, y: the(m, "arith.muli")), "its own result"),
    (replacing("arith.addi", lambda m, x, y: the(m, "scf.for")), "defined only later"),
    (replacing("arith.addi", lambda m, x, y: the(m, "arith.xori")), "only inside the scf.for"),
    (replacing("arith.addi", lambda m, x, y: New("arith.ori", x, the(m, "scf.for").result)), "only later"),
    (replacing("arith.addi", lambda m, x, y: New("arith.ori", x, the(m, "scf.for"))), "op.result"),
    (replacing("arith.addi", lambda m, x, y: New("arith.or", x, y)), "no op 'arith.or'"),
    (replacing("arith.addi", lambda m, x, y: New("arith.ori", x)), "not valid.*2 operands"),
    (replacing("arith.addi", lambda m, x, y: New("arith.addf", x, y)), "not valid"),
    (replacing("arith.addi", lambda m, x, y: New("scf.for", x, y)), "not valid"),
    (replacing("arith.addi", lambda m, x, y: New("arith.ori", x, y, type="int")), "not a type"),
    (
        replacing("arith.addi", lambda m, x, y: New("arith.ori", x, y, attributes={"k": "?"})),
        "not an attribute",
    ),
    (replacing("arith.addi", lambda m, x, y: New(the(m, "scf.for"), x)), "4 operands"),
    (replacing("arith.addi", lambda m, x, y: 0.5), "no constant 0.5 of type i32"),
    (replacing("arith.addi", lambda m, x, y: 2**40), "no constant"),
    (replacing("arith.addi", lambda m, x, y: "%x"), "A value is needed"),
    (replacing("arith.addi", lambda m, x, y: New("arith.addi", y, x)), "still rewriting"),
    (
        replacing("arith.addi", lambda m, x, y: New("func.call", attributes={"callee": "@f"})),
        "left the module invalid",
    ),
    (lambda m: m.move(the(m, "arith.subi"), the(m, "scf.for"), ""), "one of its operands"),
    (lambda m: m.move(the(m, "arith.addi"), the(m, "func.return"), ""), "arith.muli on line 6 can't have"),
    (lambda m: m.move(the(m, "scf.for"), the(m, "arith.xori"), ""), "part of it"),
    (lambda m: m.move(the(m, "arith.constant"), the(m, "func.func"), ""), "can't use a value from outside"),
    (lambda m: 1 / 0, r"on line \d+, in <lambda>:\n.*1 / 0.*\nZeroDivisionError"),
    (lambda: None, "TypeError"),
]


@pytest.mark.parametrize(("function", "message"), MISTAKES, ids=[message for _, message in MISTAKES])
def test_a_mistake_is_explained(function, message):
    register_pass("mine", lambda module: any(module.ops("arith.addi")) and function(module))
    with pytest.raises(DedupError, match=f"(?s)The pass 'mine'.*{message}"):
        dedup(PROGRAM, "mine")


def test_a_refused_edit_changes_nothing():
    def forgiving(module):
        op = the(module, "arith.addi")
        with pytest.raises(DedupError):
            module.replace(op, New("arith.addf", New("arith.ori", op.operands[0], 7), 1), "")

    result = run(forgiving)
    assert result.after == dedup(PROGRAM, []).after


def test_a_value_must_be_defined_on_every_path():
    text = """func.func @main(%c: i1, %x: i32) -> i32 {
      %entry = arith.addi %x, %x : i32
      cf.cond_br %c, ^side, ^join
    ^side:
      %side = arith.muli %x, %x : i32
      cf.br ^join
    ^join:
      %join = arith.subi %x, %x : i32
      return %join : i32
    }"""

    def look(module):
        seen.extend(
            the(module, "arith.subi").can_use(the(module, name).result)
            for name in ("arith.addi", "arith.muli")
        )

    seen = []
    register_pass("mine", look)
    dedup(text, "mine")
    assert seen == [True, False]


def test_an_endless_loop_is_stopped(monkeypatch):
    def spin(module):
        op = the(module, "arith.addi")
        while op.is_used:
            pass

    monkeypatch.setattr(session, "SECONDS", 0.05)
    with pytest.raises(DedupError, match="endless loop"):
        run(spin)


def test_handles_do_not_outlive_their_run():
    kept = []
    register_pass("mine", lambda module: kept.append(the(module, "arith.addi")))
    dedup(PROGRAM, "mine")
    assert (repr(kept[0]), kept[0].exists) == ("<arith.addi>", False)
    with pytest.raises(DedupError, match="run that is over"):
        _ = kept[0].operands


def test_a_name_can_be_registered_again():
    assert register_pass("again")(simplify) is simplify
    assert dedup(PROGRAM, "again").rewrites != ()
    register_pass("again", lambda module: None)
    assert dedup(PROGRAM, "again").rewrites == ()
    with pytest.raises(DedupError, match=r"Choose from cse, merge, fuse, allreduce.*again"):
        dedup(PROGRAM, "agian")


@pytest.mark.parametrize(
    "arguments",
    [
        ("cse", simplify),
        ("a,b", simplify),
        (simplify,),
        ("mine", 3),
        ("mine", Endomorphism(f="negf", g="add")),
    ],
)
def test_a_wrong_registration_is_refused(arguments):
    with pytest.raises(DedupError, match="register_pass"):
        register_pass(*arguments)


SCALED = """func.func @main(%a: i32, %b: i32, %k: i32) -> i32 {
  %p = arith.muli %a, %k : i32
  %q = arith.muli %b, %k : i32
  %r = arith.addi %p, %q : i32
  return %r : i32
}"""


def test_an_endomorphism_is_a_pass():
    result = run(Endomorphism(f="arith.muli", g="add"), SCALED)
    assert count_ops(result.after)["arith.muli"] == 1
    assert [(step.pass_name, step.rule) for step in result.rewrites] == [("mine", "mine")]
    assert result.check().status == "same"


def test_the_tests_of_an_endomorphism_get_checked_handles():
    def distributes(f, g, index):
        return f.operands[1].constant is not None or Refusal("unknown", "The factor is not known.", g)

    result = run(Endomorphism(f=lambda op: op.name == "arith.muli", g="add", distributes=distributes), SCALED)
    assert (result.rewrites, [missed.reason for missed in result.missed]) == (
        (),
        ["The factor is not known."],
    )
    with pytest.raises(DedupError, match=r"(?s)'mine' failed.*AttributeError"):
        run(Endomorphism(f="mul", g=lambda op: op.erase()), SCALED)
