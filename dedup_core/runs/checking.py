"""`check()`: this side finds the two texts and waits, and the worker runs them."""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

from dedup_core.check.job import Inputs, Job, Tolerances
from dedup_core.hlo.parse import parse
from dedup_core.hlo.stablehlo import stablehlo_text
from dedup_core.model.errors import DedupError, OptionError
from dedup_core.model.verdict import Verdict
from dedup_core.read.builds import OwnBuilds
from dedup_core.read.input import Input
from dedup_core.read.sources import source_of
from dedup_core.read.split import Section
from dedup_core.worker.client import call
from dedup_core.worker.pickled import Pickled
from dedup_core.worker.server import begin
from dedup_core.worker.supervisor import Crash, Limits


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
    function. `timeout` (seconds) and `memory` (bytes) limit the worker.
    """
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
    try:
        return call(_judge, job, limits=Limits(timeout, job.memory))
    except Crash as crash:
        reason = {
            "crash": str(crash),
            "time": f"The check timed out after {timeout:g} s while {crash.stage}. "
            "Raise `timeout=`, or look for an endless loop.",
            "memory": f"The check passed its memory limit of {job.memory >> 20:,} MiB while {crash.stage}. "
            "Raise `memory=`, or use smaller shapes.",
        }[crash.cause]
    except RuntimeError as error:
        reason = f"The check itself failed: {error}"
    return Verdict("not-run", reason, tolerance=tolerance.largest)


def _judge(job: Job) -> Verdict:
    from dedup_core.check.judge import judge  # It loads NumPy and the executors, which the caller needn't.

    # The executors have builds of their own, so neither the user's nor the `mlir` package may read.
    no_builds: OwnBuilds = Pickled.of((), "register_build")
    return judge(job, lambda text: Input(Section(text), builds=no_builds).read(upstream=False), begin)


def _mlir_text(source: object) -> str:
    section = Section(source_of(source).text)
    return stablehlo_text(parse(section.body)) if section.is_hlo else section.body


def _require(name: str, value: Any, kind: type, least: float, wanted: str) -> None:
    if not isinstance(value, kind) or not least <= value < math.inf:  # type: ignore[operator]
        raise OptionError(f"{name}: {value!r} is out of range. Give {wanted}.")


def _portable(inputs: Inputs | None) -> Inputs | None:
    """The user's inputs as NumPy arrays, which the worker can load. One object given twice stays one."""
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
