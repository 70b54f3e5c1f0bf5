"""Find redundant work in MLIR programs, remove it, and say what changed and why."""

from dedup_core.api import dedup
from dedup_core.check import Verdict, check
from dedup_core.extend import New, register_pass
from dedup_core.ir.bindings import register_build
from dedup_core.model.errors import DedupError
from dedup_core.model.options import Options
from dedup_core.model.trace import Missed, Rewrite
from dedup_core.ops.semantics import OpInfo, Regions
from dedup_core.ops.table import register_op
from dedup_core.passes.endomorphism import Endomorphism, Refusal
from dedup_core.result import Result

__all__ = [
    "DedupError",
    "Endomorphism",
    "Missed",
    "New",
    "OpInfo",
    "Options",
    "Refusal",
    "Regions",
    "Result",
    "Rewrite",
    "Verdict",
    "check",
    "dedup",
    "register_build",
    "register_op",
    "register_pass",
]
