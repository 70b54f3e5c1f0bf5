"""Which build of MLIR's bindings does the work. CI sets the variable, so that a fall-back can't go unseen."""

import os
from importlib.util import find_spec

from dedup_core import dedup
from tests.shell.programs import SWAPPED
from tests.support import read


def test_the_expected_build_is_in_use():
    expected = os.environ.get("MLIR_DEDUP_EXPECTED_BUILD") or ("mlir" if find_spec("mlir") else "torch_mlir")
    assert dedup(SWAPPED).rewrites
    assert read(SWAPPED).build.package == expected
