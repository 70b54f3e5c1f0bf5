"""Run two programs on the same inputs, and compare what they return and write.

This side only reads the sources and waits. The programs run in a child process (`worker`, `child`), where
`judge` tries `inputs` on one of two executors, `native` and `xla`. None of it uses the passes or the op
table, so a mistake there can't hide itself here.
"""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

from dedup_core.check.job import Inputs, Job, Tolerances
from dedup_core.model.errors import DedupError, OptionError
from dedup_core.model.verdict import Counterexample, Input, Verdict, Work

if TYPE_CHECKING:
    from dedup_core.result import Result

__all__ = ["Counterexample", "Input", "Verdict", "Work", "check", "check_result", "tolerance_for"]


def check(
    before: object,
    after: object,
    *,
    inputs: Inputs | None = None,
    tolerance: float | Tolerances = 0.0,
    trials: int | None = None,
    seed: int = 0,
    timeout: float = 120.0,
    memory: int = 4 << 30,
) -> Verdict:
    """Run every public function of two programs, given as `dedup()` takes them, and compare.

    `inputs` are your own arguments in place of random ones: a list, or lists by function name.
    `tolerance` is the relative error allowed in floats, and `trials` the number of random inputs for each
    function. `timeout` (seconds) and `memory` (bytes) limit the child process.
    """
    from dedup_core.check.worker import submit

    if not isinstance(tolerance, Tolerances):
        _require("tolerance", tolerance, Real, 0, "a small number, such as 1e-5")
        tolerance = Tolerances(float(tolerance))
    _require("trials", 1 if trials is None else trials, Integral, 1, "a whole number, such as 20")
    _require("seed", seed, Integral, 0, "a whole number")
    _require("timeout", timeout, Real, 1e-3, "seconds, such as 60")
    _require("memory", memory, Real, 1 << 20, "bytes, such as 4 << 30")
    texts = []
    for side, source in (("before", before), ("after", after)):
        try:
            texts.append(_mlir_text(source))
        except DedupError as error:
            return Verdict("not-run", f"The program {side} can't be read.\n{error}")
    job = Job(texts[0], texts[1], _portable(inputs), tolerance, trials, seed, timeout, int(memory))
    return submit(job)


def check_result(result: "Result", **options: Any) -> Verdict:
    """`check()` for a run of the passes."""
    return check(result.program.text, result.after, **{"tolerance": tolerance_for(result), **options})


def tolerance_for(result: "Result") -> Tolerances:
    """Zero, but for the outputs that reordered floating-point arithmetic reaches."""
    if not any(rewrite.reorders_floats for rewrite in result.rewrites):
        return Tolerances()
    from dedup_core.check.tolerance import tolerances_of

    return tolerances_of(result)


def _mlir_text(source: object) -> str:
    """The child parses the text. Only HLO is converted here."""
    from dedup_core.read import is_hlo
    from dedup_core.read.sources import source_of

    text = source_of(source).text
    if not is_hlo(text):
        return text
    from dedup_core.hlo import read_hlo

    return read_hlo(text).stablehlo.text


def _require(name: str, value: Any, kind: type, least: float, wanted: str) -> None:
    if not isinstance(value, kind) or not least <= value < math.inf:  # type: ignore[operator]
        raise OptionError(f"{name}: {value!r} is out of range. Give {wanted}.")


def _portable(inputs: Inputs | None) -> Inputs | None:
    """The user's inputs as NumPy arrays, which the child can load. One object given twice stays one."""
    if inputs is None:
        return None
    if isinstance(inputs, Mapping):
        return {str(name).removeprefix("@"): _arrays(arguments) for name, arguments in inputs.items()}
    return _arrays(inputs)


def _arrays(arguments: object) -> list[object]:
    import numpy as np

    if not isinstance(arguments, list | tuple):
        raise OptionError("inputs: the arguments aren't a list. Give one entry for each, such as [x, 3].")
    arrays: dict[int, object] = {}
    for position, argument in enumerate(arguments):
        try:
            array = np.asarray(argument)
        except ValueError:  # Its rows differ in length.
            array = np.asarray(None)
        if array.dtype.kind in "OSUMm":
            raise OptionError(f"inputs: argument {position} is no number or array of numbers. Give one.")
        arrays.setdefault(id(argument), array)
    return [arrays[id(argument)] for argument in arguments]
