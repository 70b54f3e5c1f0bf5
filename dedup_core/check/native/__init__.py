"""Runs the upstream dialects with MLIR's ExecutionEngine."""

import ctypes
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from dedup_core.check.job import CannotRun
from dedup_core.check.native.buffers import aligned_bytes, lay_out, views_of, word_count
from dedup_core.check.native.drivers import LIST_VARIABLES
from dedup_core.check.native.editor import ir
from dedup_core.check.native.grid import MOST_DEVICES, Device, Grid, Stuck
from dedup_core.check.native.guards import ASSERTION, UNDEFINED
from dedup_core.check.native.host import Line, grid_shape
from dedup_core.check.native.lowering import lower
from dedup_core.check.native.runtime import OUT_OF_ARENA, OUT_OF_STACK, OUT_OF_STEPS, Word
from dedup_core.check.runs import Fault, Layout, Output, Run, Trial
from dedup_core.check.slots import Array, Slot, widen
from dedup_core.check.subject import Entry, Subject
from dedup_core.ir.bindings import TORCH_MLIR
from dedup_core.model.verdict import Work

_WORTH_OPTIMISING = 1 << 16
"""Elements in a value, above which LLVM's optimiser saves more time than it takes."""
_FIRST_ARENA = 16 << 20
_ARENA_FULL = Fault("limit", "needs more than the memory limit")

_Packed = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_Host = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64)


class NativeExecutor:
    compiles_each_shape = False

    def __init__(self, subject: Subject, entries: Mapping[str, Entry], memory: int) -> None:
        self._subject, self._entries, self._memory = subject, entries, memory
        self._arena = aligned_bytes(_FIRST_ARENA)
        shapes = set(re.findall(r"<((?:\d{1,18}x)+)", subject.program.text))
        sizes = (math.prod(map(int, shape.split("x")[:-1])) for shape in shapes)
        self._optimises = max(sizes, default=0) > _WORTH_OPTIMISING

    def layout(self, function: str) -> Layout:
        symbols = [self._subject.symbols[path] for path in self._entries[function].needs]
        count = math.lcm(*(math.prod(grid_shape(op)) for op in symbols if op.name == "shard.grid"))
        if not 0 < count <= MOST_DEVICES:
            raise CannotRun(f"@{function} asks for {count:,} devices. A check has 1 to {MOST_DEVICES}.")
        return Layout(count)

    def stop_optimising(self) -> bool:
        optimised, self._optimises = self._optimises, False
        if optimised:
            self.__dict__.pop("_code", None)
        return optimised

    def run(self, function: str, trial: Trial, steps: int) -> Run:
        if isinstance(self._code, CannotRun):
            raise self._code
        while True:
            run = self._code.call(function, trial, steps, self._arena)
            if run.fault != _ARENA_FULL or self._arena.size >= self._memory // 2:
                return run
            self._arena = aligned_bytes(min(4 * self._arena.size, self._memory // 2))

    @cached_property
    def _code(self) -> "_Code | CannotRun":
        try:
            return _Code(self._subject, self._entries, self._optimises)
        except CannotRun as error:
            return error


class _Code:
    """A compiled program."""

    def __init__(self, subject: Subject, entries: Mapping[str, Entry], optimise: bool) -> None:
        if subject.program.build.package != TORCH_MLIR.package:
            raise CannotRun("it mixes MHLO, CHLO or sdy with dialects that XLA doesn't run")
        self._entries = entries
        needs = [path for entry in entries.values() for path in entry.needs]
        module, names = subject.link([*needs, *subject.variables.values()])
        self._slots = {
            name: Slot.of(subject.symbols[path].attributes["type"].value)
            for name, path in subject.variables.items()
        }
        self._state = np.zeros(len(Word), np.int64)
        drivers = {f"run{n}": (names[entry.path], entry) for n, entry in enumerate(entries.values())}
        variables = [(names[path], self._slots[name]) for name, path in subject.variables.items()]
        self._sites = lower(module, drivers, variables, self._state.ctypes.data)
        self._on_host: Callable[[int, int], None] = lambda number, address: None
        self._host = _Host(lambda number, address: self._on_host(number, address))
        try:
            engine = TORCH_MLIR.load("execution_engine").ExecutionEngine
            self._engine = engine(module, opt_level=2 if optimise else 0)
            self._engine.raw_register_runtime("host", ctypes.cast(self._host, ctypes.c_void_p))
            addresses = [self._engine.raw_lookup(name) for name in (*drivers, LIST_VARIABLES)]
        except (RuntimeError, ir.MLIRError):
            addresses = [0]
        if not all(addresses):
            raise CannotRun("LLVM can't compile it for this machine")
        *functions, list_variables = map(_Packed, addresses)
        self._functions = dict(zip(entries, functions, strict=True))
        slots = list(self._slots.values())
        self._variables = list(views_of(slots, _invoke(list_variables, [], word_count(slots))))
        self._initial = [view.copy() for view in self._variables]

    def call(self, function: str, trial: Trial, steps: int, arena: Array) -> Run:
        entry, count = self._entries[function], trial.devices
        share = arena.size // count // 64 * 64
        devices = [
            self._device(number, trial, steps, arena[number * share : (number + 1) * share])
            for number in range(count)
        ]
        grid = Grid([self._state, *self._variables], devices, self._poison)
        lines = [Line(self._sites, grid.answer) for _ in devices]
        errors: list[Exception] = []
        outputs: dict[int, dict[str, Array]] = {}
        stopped = ctypes.create_string_buffer(b"host")

        def on_host(number: int, address: int) -> None:
            try:
                lines[grid.current.number](number, address)
            except Exception as error:  # It can't pass through compiled code.
                errors.append(error)
                self._state[Word.FAULT] = ctypes.addressof(stopped)

        def call_on(device: Device) -> None:
            arguments, words = laid_out[device.number]
            returned = _invoke(self._functions[function], words, word_count(entry.results))
            if not self._state[Word.FAULT]:
                outputs[device.number] = self._outputs(entry, arguments, returned, device)

        laid_out = [lay_out(entry.arguments, trial, number) for number in range(count)]
        self._on_host = on_host
        grid.run(call_on)
        states = np.array([device.memory[0] for device in devices])
        run = Run(
            read_filling=bool(states[:, Word.READ_FILLING].any()),
            made_poison=bool(states[:, Word.MADE_POISON].any()),
        )
        for error in errors:
            if not isinstance(error, Stuck):
                raise error
        for address in states[:, Word.FAULT].tolist():  # A device's own fault leaves the others stuck.
            if address not in (0, ctypes.addressof(stopped)):
                return replace(run, fault=_fault(ctypes.string_at(address).decode(errors="replace"), steps))
        if errors:
            return replace(run, fault=Fault("undefined", str(errors[0])))
        works = [
            (Work(*state[[Word.FLOAT_OPS, Word.LOADS]].tolist()) + device.traffic).counts()
            for state, device in zip(states, devices, strict=True)
        ]
        found = {Output(name, n): array for n in range(count) for name, array in outputs[n].items()}
        return replace(run, outputs=found, work=Work(*np.max(works, axis=0).tolist()))

    def _device(self, number: int, trial: Trial, steps: int, arena: Array) -> Device:
        state = np.zeros_like(self._state)
        state[[Word.STEPS, Word.FILLING, Word.POISON]] = steps, trial.filling, trial.poison
        state[[Word.FREE, Word.END]] = arena.ctypes.data, arena.ctypes.data + arena.size
        variables = [
            trial.variables[name][number] if name in trial.variables else initial
            for name, initial in zip(self._slots, self._initial, strict=True)
        ]
        return Device(number, [state, *variables])

    def _poison(self) -> int:
        self._state[Word.MADE_POISON] = 1
        return int(self._state[Word.POISON])

    def _outputs(
        self, entry: Entry, arguments: list[Array], returned: list[int], device: Device
    ) -> dict[str, Array]:
        """Copies of all that the caller can see after a call."""
        results = list(views_of(entry.results, returned))
        seen = [
            *((f"result {n}", *pair) for n, pair in enumerate(zip(entry.results, results, strict=True))),
            *(
                (f"argument {n}", slot, arguments[n])
                for n, slot in enumerate(entry.arguments)
                if slot.kind == "memref"
            ),
            *(
                (f"global @{name}", slot, view)
                for (name, slot), view in zip(self._slots.items(), self._variables, strict=True)
            ),
        ]
        outputs = {name: slot.element.cast(view) for name, slot, view in seen}
        buffers = [view for _, slot, view in seen if slot.kind == "memref"]
        for name, slot, view in seen[: len(results)]:
            if slot.kind == "memref":  # The caller can tell by writing to it.
                overlaps = sum(other is not view and np.may_share_memory(view, other) for other in buffers)
                outputs[f"the number of other buffers that {name} overlaps"] = np.array(overlaps)
        printed = [widen(array).real.ravel().astype(np.float64) for array in device.printed]
        outputs["the printed output"] = np.concatenate([np.empty(0), *printed])
        return outputs


def _invoke(function: Callable[[int], None], arguments: list[int], result_words: int) -> list[int]:
    """The engine's functions take an array of pointers: one to each argument, and one to the results."""
    words = np.array([*arguments, *[0] * (result_words + 1)], np.int64)
    pointers = words.ctypes.data + 8 * np.arange(len(arguments) + 1, dtype=np.int64)
    function(pointers.ctypes.data)
    return list(words[len(arguments) : -1].tolist())


def _fault(message: str, steps: int) -> Fault:
    if message == OUT_OF_STEPS:
        return Fault("steps", f"times out, still looping after {steps:,} steps")
    if message == OUT_OF_STACK:
        return Fault("limit", "recurses too deeply")
    if message == OUT_OF_ARENA:
        return _ARENA_FULL
    if message.startswith(ASSERTION):
        return Fault("assertion", message.removeprefix(ASSERTION))
    if message.startswith(UNDEFINED):
        return Fault("undefined", message.removeprefix(UNDEFINED))
    cause, line = re.search(r"\^ (.*)", message), re.search(r'"-":(\d+)', message)  # From MLIR's own checks.
    text = f"has undefined behaviour ({cause[1] if cause else message})"
    return Fault("undefined", f"{text} on line {line[1]}" if line else text)
