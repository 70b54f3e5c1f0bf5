"""From a trial that shows a difference to one that a person can follow."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from dedup_core.check.compare import is_float
from dedup_core.check.pair import Differed, Pair
from dedup_core.check.runs import Trial
from dedup_core.check.slots import Array, Slot, widen
from dedup_core.model.verdict import Counterexample, Input, Verdict

_MOST_ELEMENTS_KEPT = 4096
_MOST_TRIES = 48

Change = Callable[[Trial], Trial]


def shrink(
    pair: Pair, trial: Trial, finding: Differed, effort: int, deadline: float
) -> tuple[Trial, Differed]:
    """Keep each simplification after which the programs still differ, and in the same way."""
    if sum(array.size for array in trial.arguments) > effort // 16:
        return trial, finding
    most = pair.effort + effort
    for change in islice(_simplifications(pair, trial), _MOST_TRIES):
        if pair.effort > most or time.monotonic() > deadline:
            break
        simpler = pair.generator.as_promised(change(trial))
        found = pair.examine(simpler)
        if isinstance(found, Differed) and _is_as_plain(found, finding):
            trial, finding = simpler, found
    return trial, finding


def different(pair: Pair, trial: Trial, finding: Differed) -> Verdict:
    generator = pair.generator
    inputs = [
        _input(f"argument {position}", slot, trial.arguments[position], trial.aliases.get(position))
        for position, slot in enumerate(generator.entry.arguments)
    ]
    inputs += [_input(f"global @{name}", generator.variables[name], x) for name, x in trial.variables.items()]
    output = finding.output
    device = output.device if output and (trial.devices > 1 or output.device) else None
    example = Counterexample(
        pair.name, tuple(inputs), output and output.name, finding.index, device, finding.before, finding.after
    )
    place = f"@{pair.name}" if device is None else f"@{pair.name} on device {device}"
    return Verdict("different", f"In {place}, {finding.text}.", counterexample=example)


def _is_as_plain(new: Differed, old: Differed) -> bool:
    """0.0 against -0.0 would make a gross mistake look like a subtle one."""
    return (new.output is None) == (old.output is None) and (
        new.before != new.after or old.before == old.after
    )


def _simplifications(pair: Pair, trial: Trial) -> Iterator[Change]:
    """From mild to drastic, so that the simplest form that still shows the difference comes last."""
    slots = pair.generator.entry.arguments

    def apply(form: Callable[[Array], Array], only: int | None = None) -> Change:
        return lambda trial: replace(
            trial,
            arguments=tuple(
                slot.element.cast(form(array)) if only in (None, position) else array
                for position, (slot, array) in enumerate(zip(slots, trial.arguments, strict=True))
            ),
        )

    if trial.aliases:
        yield lambda trial: replace(trial, aliases={})
    if trial.variables:
        yield lambda trial: replace(trial, variables={})
    if any(None in slot.shape for slot in slots):
        for size in (8, 3, 2, 1):
            yield lambda trial, size=size: _cut(trial, slots, size)  # type: ignore[misc]
    yield apply(_rounded)
    yield apply(_counting)
    for position, array in enumerate(trial.arguments):
        for form in (
            np.sign if array.dtype.kind == "i" else _rounded,
            _counting,
            np.ones_like,
            np.zeros_like,
        ):
            yield apply(form, position)


def _cut(trial: Trial, slots: tuple[Slot, ...], size: int) -> Trial:
    arguments = (
        array[:, *(slice(size if fixed is None else None) for fixed in slot.shape)]
        for slot, array in zip(slots, trial.arguments, strict=True)
    )
    return replace(trial, arguments=tuple(arguments))


def _rounded(array: Array) -> Array:
    return np.round(widen(array)) if is_float(array) else array


def _counting(array: Array) -> Array:
    return 1 + np.arange(array.size).reshape(array.shape) % 9


def _input(name: str, slot: Slot, array: Array, alias: tuple[int, int] | None = None) -> Input:
    several = len(array) > 1
    array = widen(array if several else array[0, ...])
    text = np.array2string(
        array, threshold=48, edgeitems=2, separator=", ", formatter={"all": str}, max_line_width=1 << 20
    )
    text = " ".join(text.split()) + (" (by device)" if several else "")
    if alias:
        owner, shift = alias
        text = f"the buffer of argument {owner}" + (f" from element {shift} on, over {text}" if shift else "")
    return Input(
        name, slot.text, text, _tuples(array.tolist()) if array.size <= _MOST_ELEMENTS_KEPT else None
    )


def _tuples(value: object) -> object:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
