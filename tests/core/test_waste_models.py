"""JAX programs that repeat work come out doing no more than their twins, which are mended at the source."""

import pytest

from benchmarks.waste import multiply_adds
from benchmarks.waste_models import MODELS
from dedup_core import check, dedup

WIDTH = 8


@pytest.fixture(scope="module", params=["gan", "vmap", "custom_vjp"])  # The others need Equinox or Flax.
def model(request):
    return MODELS[request.param]


@pytest.fixture(scope="module")
def result(model):
    return dedup(model(mended=False, width=WIDTH))


@pytest.fixture(scope="module")
def twin(model):
    return model(mended=True, width=WIDTH).as_text()


def test_the_twin_computes_the_same_with_less_work(result, twin):
    assert multiply_adds(result.before) > 1.2 * multiply_adds(twin)
    assert check(result.before, twin).status == "same"


def test_the_repeated_work_is_removed(result, twin):
    """Far less would mean that a loop no longer shows its trip count."""
    assert multiply_adds(result.after) == pytest.approx(multiply_adds(twin), rel=0.01)


def test_the_values_stay_the_same(result):
    assert result.check().status == "same"


def test_a_second_run_changes_nothing(result):
    assert dedup(result.after).rewrites == ()


def test_the_twin_keeps_its_calls(twin):
    assert [step.reason for step in dedup(twin).rewrites if step.rule == "inlined call"] == []
