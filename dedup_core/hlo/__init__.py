"""HLO, the text form that XLA compiles: reading it, merging its computations, and converting it."""

from dedup_core.hlo.merge import Merging, exported
from dedup_core.hlo.model import Call, Computation, HloModule, Instruction, Use

__all__ = ["Call", "Computation", "HloModule", "Instruction", "Merging", "Use", "exported"]
