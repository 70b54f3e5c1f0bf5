"""Real programs agree with themselves, and not with a copy in which one thing that matters is changed."""

import pytest

from dedup_core import check
from tests.check.helpers import assert_different, assert_same, verdict_after
from tests.support import outside_inputs

GROUPS = ("dense<[[0, 1, 2, 3]]> : tensor<1x4xi64>", "dense<[[0, 1], [2, 3]]> : tensor<2x2xi64>")
CHANGES = {
    "origin/all_reduce.mlir": ("mesh_axes = [0]", "mesh_axes = [1]"),
    "origin/commutative.mlir": ("arith.muli", "arith.addi"),
    "origin/fusion.mlir": ("2.000000e+00", "3.000000e+00"),
    "origin/fusion_recomputing.mlir": ("%arg0[%arg1, 0, 0]", "%arg0[0, 0, 0]"),
    "origin/loads.mlir": ("constant 1", "constant 2"),
    "origin/reducers.hlo": ("constant(0)", "constant(1)"),
    "origin/reducers.mlir": ("mhlo.add %arg2", "mhlo.maximum %arg2"),
    "origin/twins.mlir": ("arith.addi", "arith.subi"),
    "linalg/adam_update.mlir": ("arith.divf", "arith.mulf"),
    "linalg/add_rmsnorm.mlir": ("math.rsqrt", "math.sqrt"),
    "linalg/bias_mish.mlir": ("math.tanh", "math.erf"),
    "linalg/black_scholes.mlir": ("math.erf", "math.tanh"),
    "linalg/encoder_layer.mlir": ("arith.subf", "arith.addf"),
    "linalg/group_norm.mlir": ("math.rsqrt", "math.sqrt"),
    "linalg/layer_norm.mlir": ("1.024000e+03", "1.023000e+03"),
    "linalg/softmax.mlir": ("constant 0.000000e+00", "constant 1.000000e-03"),
    "jax/gpt2l_forward.mlir": ("stablehlo.tanh", "stablehlo.sine"),
    "jax/grad_accum_scan_dp.mlir": ("dense<8>", "dense<7>"),
    "jax/grad_accum_unrolled_dp.mlir": GROUPS,
    "jax/parallel_block_tp.mlir": GROUPS,
}


@pytest.mark.parametrize(
    ("path", "change"),
    [
        pytest.param(path, change, id=name)
        for name, change in CHANGES.items()
        for path in outside_inputs(name)
    ],
)
def test_one_change_is_found(path, change):
    assert_same(check(path, path, trials=2))
    assert_different(verdict_after(path.read_text(), *change))
