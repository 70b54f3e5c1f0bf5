"""`result.hlo()` for MLIR input."""

import pytest

from dedup_core import DedupError, check, dedup
from dedup_core.hlo.parse import parse
from tests.support import CASES, outside_inputs

T = "tensor<2xi32>"


def main(body, name="main", arguments=""):
    return f"func.func @{name}({arguments}) -> {T} {{\n{body}\nreturn %0 : {T}\n}}\n"


def reducers(text):
    return len(parse(text).reducers)


def test_identical_reducers_are_written_once_with_merge_alone():
    text = (CASES / "merge_reducers.mlir").read_text()
    apart, shared = dedup(text, []).hlo(), dedup(text, "merge").hlo()
    assert (reducers(apart), reducers(shared)) == (2, 1)
    assert "metadata" not in shared
    assert check(text, shared).status == "same"


def test_constants_are_written_in_full():
    numbers = ", ".join(map(str, range(500)))
    text = main(f"%0 = stablehlo.constant dense<[{numbers}]> : {T}").replace(T, "tensor<500xi32>")
    assert numbers in dedup(text).hlo()


def test_a_negative_zero_keeps_its_sign_when_xla_reads_it_back():
    text = main(f"%0 = stablehlo.constant dense<[-0.0, 0.0]> : {T}").replace("i32", "f32")
    assert "constant({-0.0, 0})" in dedup(text).hlo()


def test_resources_are_written_in_full():
    data = '{-# dialect_resources: { builtin: { w: "0x040000000700000009000000" } } #-}'
    assert "constant({7, 9})" in dedup(main(f"%0 = stablehlo.constant dense_resource<w> : {T}") + data).hlo()


def test_the_only_public_function_is_the_entry_whatever_its_name():
    result = dedup(main(f"%0 = stablehlo.negate %x : {T}", "forward", f"%x: {T}"))
    assert "negate" in parse(result.hlo()).entry.text
    assert "@forward" in result.after


def test_the_number_of_devices_is_stated():
    function = main(f"%0 = stablehlo.iota dim = 0 : {T}")
    text = f"module attributes {{mhlo.num_partitions = 4 : i32}} {{{function}}}"
    assert "num_partitions=4" in parse(dedup(text).hlo()).header


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (main(f"%0 = stablehlo.constant dense_resource<__elided__> : {T}"), "left out"),
        (main(f"%0 = stablehlo.constant dense_resource<lost> : {T}"), "dense_resource<lost> is left out"),
        (main(f"%0 = call @main() : () -> {T}"), "@main is recursive"),
        (main(f"%0 = call @f() : () -> {T}") + f"func.func private @f() -> {T}", "func.call on line 2"),
        (
            main(f"%0 = tosa.abs %x : ({T}) -> {T}", arguments=f"%x: {T}"),
            "nothing like the tosa.abs on line 2",
        ),
        (main(f"%0 = tensor.empty() : {T}"), "XLA can't turn this program into HLO"),
        (
            main(f"%0 = stablehlo.iota dim = 0 : {T}", "f") + main("", "g", f"%0: {T}"),
            "Name one function @main",
        ),
    ],
)
def test_what_has_no_hlo_form_is_explained(text, message):
    with pytest.raises(DedupError, match=message):
        dedup(text).hlo()


@pytest.mark.parametrize(
    "path",
    [*outside_inputs("jax/gpt12l_train.mlir"), *outside_inputs("jax/resnet*")],
    ids=lambda path: path.stem,
)
def test_real_models_need_three_reducers(path):
    assert reducers(dedup(path, "merge").hlo()) <= 3


@pytest.mark.parametrize(
    "path",
    [*outside_inputs("jax/gpt2l_forward.mlir"), *outside_inputs("jax/*unrolled_dp*")],
    ids=lambda path: path.stem,
)
def test_the_hlo_of_real_models_computes_the_same(path):
    assert check(path, dedup(path, "cse,merge").hlo(), trials=1).status == "same"
