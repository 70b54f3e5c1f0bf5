"""Whatever upstream's `cse` removes, ours removes too, elided data aside."""

import pytest

from dedup_core import DedupError, dedup
from tests.support import CASES, outside_inputs, read

# Upstream merges a subgroup broadcast across a branch, and erases an all-reduce that other devices wait for.
UPSTREAM_IS_WRONG = {CASES / "cse_gpu_thread_id.mlir", CASES / "cse_divergent_callee.mlir"}
FILES = [*sorted(set(CASES.glob("*.mlir")) - UPSTREAM_IS_WRONG), *outside_inputs("[jlow]*/**/*.mlir")]


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_upstream_finds_nothing_left(path):
    try:
        program = read(path)
    except DedupError:
        assert "wild" in path.parts  # Some of those are only explained.
        return
    module = read(_with_distinct_resources(dedup(path, "cse").after)).open()
    ours = str(module)
    program.build.load("passmanager").PassManager.parse("builtin.module(cse)", module.context).run(
        module.operation
    )
    assert str(module).count("\n") == ours.count("\n")


def _with_distinct_resources(text):
    """Upstream takes all elided constants of one type for the same, so each gets a name of its own."""
    first, *rest = text.split("dense_resource<__elided__>")
    return first + "".join(f"dense_resource<elided_{number}>{part}" for number, part in enumerate(rest))
