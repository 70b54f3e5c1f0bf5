"""Passes of your own.

    @register_pass("add-zero")
    def add_zero(module):
        for op in module.ops("arith.addi"):
            x, y = op.operands
            if y.constant == 0:
                module.replace(op, x, "Adding 0 changes nothing.")

MLIR's own handles crash Python when they are misused. The ones here check every use and every edit.
"""

from dedup_core.extend.handles import Op, Value
from dedup_core.extend.module import Module
from dedup_core.extend.recipes import New
from dedup_core.extend.register import register_op, register_pass

__all__ = ["Module", "New", "Op", "Value", "register_op", "register_pass"]
