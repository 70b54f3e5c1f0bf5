"""VHLO text is read as its bytecode is."""

import pytest

from dedup_core import DedupError, dedup
from tests.support import count_ops

T = "!vhlo.tensor_v1<3x!vhlo.f32_v1>"
TEXT = f"""module @jit_square {{
  vhlo.func_v1 @main(%x: {T}) -> ({T}) {{
    %0 = "vhlo.multiply_v1"(%x, %x) : ({T}, {T}) -> {T}
    %1 = "vhlo.multiply_v1"(%x, %x) : ({T}, {T}) -> {T}
    %2 = "vhlo.add_v1"(%0, %1) : ({T}, {T}) -> {T}
    %3 = "vhlo.sine_v1"(%2) : ({T}) -> {T}
    "vhlo.return_v1"(%3) : ({T}) -> ()
  }} {{arg_attrs = #vhlo.array_v1<[]>, res_attrs = #vhlo.array_v1<[]>, sym_visibility = #vhlo.string_v1<"">}}
}}"""


def test_the_repeated_product_goes():
    result = dedup(TEXT)
    assert [count_ops(text)["stablehlo.multiply"] for text in (result.before, result.after)] == [2, 1]
    assert "stablehlo.sine" in result.after  # An old version of the op.
    assert "loc(" not in result.after
    assert result.opaque == {}
    assert "VHLO" in result.notes[0]
    assert result.check().status == "same"


def test_locations_stay():
    text = TEXT.replace(f"(%2) : ({T}) -> {T}", f'(%2) : ({T}) -> {T} loc("model.py":7:1)')
    assert '"model.py":7:1' in dedup(text).after


def test_what_stablehlo_forbids_is_an_error():
    with pytest.raises(DedupError, match=r"VHLO is no valid StableHLO.*type"):
        dedup(TEXT.replace("f32", "i32"))
