"""The LAPACK routines that JAX calls are really run."""

import jax
import jax.numpy as jnp

from dedup_core import check


def lowered(function):
    return jax.jit(lambda x: function(x * x + 9 * jnp.eye(4))).lower(jnp.ones((4, 4))).as_text()


def test_a_factorisation_equals_itself_but_not_its_operand():
    factors = lowered(lambda x: jax.lax.linalg.lu(x)[0])
    assert "lapack_sgetrf_ffi" in factors
    assert check(factors, factors).status == "same"
    assert check(factors, lowered(lambda x: x)).status == "different"
