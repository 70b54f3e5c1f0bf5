"""Short ways to write the programs of a test."""

from dedup_core import check


def function(signature, *body, name="main"):
    lines = "\n  ".join(body)
    return f"func.func @{name}{signature} {{\n  {lines}\n}}\n"


def changed(text, old, new):
    assert old in text
    return text.replace(old, new, 1)


def verdict_after(text, old, new, **options):
    """The verdict on a program and its copy with one change."""
    return check(text, changed(text, old, new), **options)


def assert_same(verdict):
    assert verdict.status == "same", str(verdict)
    return verdict


def assert_different(verdict, words=""):
    assert verdict.status == "different" and words in verdict.reason, str(verdict)
    return verdict


def assert_not_run(verdict, words):
    assert verdict.status == "not-run" and words in verdict.reason, str(verdict)
    return verdict


ADD = function("(%a: i32, %b: i32) -> i32", "%0 = arith.addi %a, %b : i32", "return %0 : i32")
