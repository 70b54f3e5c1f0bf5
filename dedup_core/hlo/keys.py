"""The key of an HLO computation, by the rules of `ir.equivalence`.

Instructions appear as their number in program order, the operands of a commutative one as an unordered
pair, and names and metadata not at all. The computations that it calls are left to partition refinement.
"""

import re
from collections.abc import Hashable

from dedup_core.analysis.equivalence import operands_key
from dedup_core.hlo.model import Computation, Instruction
from dedup_core.hlo.syntax import NAME
from dedup_core.ops.table import entry


def key_of(computation: Computation) -> Hashable:
    # XLA prints a parameter where it is first used, which depends on the order of operands.
    ordered = sorted(
        computation.instructions,
        key=lambda each: (0, int(each.literal)) if each.opcode == "parameter" else (1, 0),
    )
    numbers = {instruction.name: number for number, instruction in enumerate(ordered)}
    return computation.thread, tuple(_instruction_key(instruction, numbers) for instruction in ordered)


def _instruction_key(instruction: Instruction, numbers: dict[str, int]) -> Hashable:
    attributes: dict[str, Hashable] = dict(instruction.attributes)
    for attribute, _ in instruction.callees:
        attributes[attribute] = len(re.findall("%", instruction.attributes[attribute]))
    if earlier := instruction.attributes.get("control-predecessors"):
        attributes["control-predecessors"] = frozenset(numbers[name] for name in re.findall(NAME, earlier))
    operands = operands_key([numbers[name] for name in instruction.operands], _commutes(instruction))
    return (
        instruction.opcode,
        instruction.shape,
        instruction.literal,
        operands,
        tuple(attributes.items()),
        instruction.is_root,
    )


def _commutes(instruction: Instruction) -> bool:
    if instruction.opcode == "compare":
        return instruction.attributes.get("direction") in ("EQ", "NE")
    return entry(f"stablehlo.{instruction.opcode}").commutes
