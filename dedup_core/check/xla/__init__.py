"""Runs StableHLO, MHLO and CHLO with XLA, on as many CPU devices as the program asks for."""

import re
import weakref
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import jax
import numpy as np
from jaxlib import xla_client

from dedup_core.check.job import CannotRun
from dedup_core.check.runs import Fault, Layout, Output, Run, Trial
from dedup_core.check.slots import Array, Shape
from dedup_core.check.subject import Entry, Subject
from dedup_core.check.xla.collectives import FINISHED
from dedup_core.check.xla.counting import ALL_REDUCES, BYTES, FLOAT_OPS, STEPS
from dedup_core.check.xla.devices import MOST_DEVICES, Devices
from dedup_core.check.xla.entry import build_module
from dedup_core.check.xla.rendezvous import Rendezvous
from dedup_core.ir.bindings import JAXLIB
from dedup_core.ir.casts import allow_attributes_of
from dedup_core.model.verdict import Work

jax.config.update("jax_enable_x64", True)  # type: ignore[no-untyped-call]

_PASSES_LEFT_OUT = "algsimp,constant_folding,dot-library-rewriter"
"""The first two change roundings. Without them, the kernels of the third can crash, as on DenseNet."""
_NARROW_INTEGERS = {"i1": "bool", "i2": "int2", "ui2": "uint2", "i4": "int4", "ui4": "uint4"}
_STEP_COST = 10
"""A round of an XLA loop takes about as long as this many of a compiled one."""


class XlaExecutor:
    compiles_each_shape = True

    def __init__(self, subject: Subject, entries: Mapping[str, Entry]) -> None:
        allow_attributes_of(subject.program.text, JAXLIB)  # Another build may have read the text.
        self._subject, self._entries = subject, entries
        self._devices = {name: Devices.of(subject, entry) for name, entry in entries.items()}
        self._fuses = True
        self._compiled: dict[tuple[object, ...], _Code | Fault] = {}

    def layout(self, function: str) -> Layout:
        devices = self._devices[function]
        if (count := devices.layout.count) > MOST_DEVICES:
            raise CannotRun(f"@{function} asks for {count:,} devices. XLA is given {MOST_DEVICES} at most.")
        return Layout(1, 1) if devices.partitioned else devices.layout

    def stop_optimising(self) -> bool:
        """Unfused ops take five times as long to compile, so they only confirm a difference."""
        fused, self._fuses = self._fuses, False
        return fused

    def run(self, function: str, trial: Trial, steps: int) -> Run:
        entry, devices = self._entries[function], self._devices[function]
        devices = replace(devices, layout=devices.layout.within(trial.layout))
        shapes = tuple(array.shape[1:] for array in trial.arguments)
        key = (function, shapes, steps if "hlo.while" in self._subject.program.text else None, self._fuses)
        if key not in self._compiled:
            try:
                self._compiled[key] = _Code(
                    self._subject, entry, shapes, devices, steps // _STEP_COST, self._fuses
                )
            except (RuntimeError, ValueError, JAXLIB.ir.MLIRError) as error:
                cause = " ".join(re.sub(r"^[A-Z_]+: |\bs\d+\.", "", str(error)).split("\n")[:2])[:300].rstrip(
                    ". "
                )
                if not any(None in slot.shape for slot in entry.arguments):
                    raise CannotRun(f"XLA can't compile it: {cause}") from None
                self._compiled[key] = Fault("limit", f"can't be compiled for these shapes: {cause}")
        code = self._compiled[key]
        return Run(fault=code) if isinstance(code, Fault) else code.call(trial, steps)


@cache
def _client(devices: int) -> Any:
    return xla_client.make_cpu_client(asynchronous=False, num_devices=devices)


class _Code:
    """A function compiled for one set of shapes."""

    def __init__(
        self,
        subject: Subject,
        entry: Entry,
        shapes: tuple[Shape, ...],
        devices: Devices,
        steps: int,
        fuse: bool,
    ) -> None:
        module, self._counts, self._sites = build_module(subject, entry, shapes, devices, steps)
        self._entry, self._steps, self._partitioned = entry, steps, devices.partitioned
        count = devices.layout.count
        layout = (1, count) if devices.partitioned else (count, 1)
        options = xla_client.CompileOptions()
        options.num_replicas, options.num_partitions = layout
        options.device_assignment = xla_client.DeviceAssignment.create(np.arange(count).reshape(layout))
        build = options.executable_build_options
        build.use_spmd_partitioning = devices.partitioned
        build.use_shardy_partitioner = devices.partitioned and "sdy." in subject.program.text
        build.debug_options.xla_backend_optimization_level = 0
        build.debug_options.xla_disable_hlo_passes = _PASSES_LEFT_OUT + ("" if fuse else ",fusion")
        client = _client(count)
        self._devices = client.devices()
        self._rendezvous = Rendezvous(count, 0)
        # XLA holds its callbacks out of the garbage collector's sight.
        on_host = weakref.WeakMethod(self._on_host)
        callbacks = [lambda *arguments: on_host()(*arguments)]  # type: ignore[misc]
        self._executable = client.compile_and_load(
            module, xla_client.DeviceList(tuple(self._devices)), options, callbacks if self._sites else []
        )
        self._whole = jax.sharding.NamedSharding(
            jax.sharding.Mesh(np.array(self._devices), ("all",)),
            jax.sharding.PartitionSpec(),  # type: ignore[no-untyped-call]
        )
        self._inputs = self._shardings(self._executable.get_parameter_shardings())
        self._outputs = self._shardings(self._executable.get_output_shardings())

    def call(self, trial: Trial, steps: int) -> Run:
        """If the other program needs more devices than this one, this one runs several times."""
        outputs: dict[Output, Array] = {}
        counts = [] if self._counts is None else [self._counts]
        count = 1 if self._partitioned else len(self._devices)
        for first in range(0, trial.devices, count):
            rows = [(first + n) % trial.devices for n in range(count)]
            self._rendezvous = Rendezvous(count, steps)
            try:
                arguments = [self._put(n, array, rows) for n, array in enumerate(trial.arguments)]
                running = self._executable.execute_sharded(arguments, with_tokens=True)
                # One device's error must not leave the others running, to call into the next run.
                running.consume_token().block_until_ready()
                results = running.disassemble_into_single_device_arrays()
                arrays = [self._get(n, shards) for n, shards in enumerate(results)]
            except (RuntimeError, ValueError) as error:
                failure = Fault("limit", f"fails in XLA: {str(error).splitlines()[0][:300]}")
                return Run(fault=self._rendezvous.fault or failure)
            if len(arrays) > len(self._entry.results):
                counts += arrays.pop()
            for n, (slot, copies_of_result) in enumerate(zip(self._entry.results, arrays, strict=True)):
                for device, array in enumerate(copies_of_result, first):
                    outputs[Output(f"result {n}", device)] = slot.element.cast(array)
        if not counts:
            return Run(outputs)
        most = np.max(counts, axis=0).tolist()
        if most[STEPS] >= self._steps:
            return Run(fault=Fault("steps", f"times out, still looping after {self._steps:,} steps"))
        return Run(outputs, Work(most[FLOAT_OPS], 0, most[ALL_REDUCES], most[BYTES]))

    def _on_host(self, turn: Array, site: Array, device: Array, *operands: Array) -> tuple[Array, ...]:
        if site == FINISHED:
            self._rendezvous.finish()
            return (turn,)
        # XLA may reuse an operand's memory as soon as its device goes on.
        return turn, *self._rendezvous.meet(int(device), self._sites[site], [x.copy() for x in operands])

    def _shardings(self, chosen: list[Any] | None) -> list[Any]:
        if not self._partitioned or not chosen:
            return []
        return [xla_client.GSPMDSharding(self._devices, sharding) for sharding in chosen]

    def _put(self, position: int, array: Array, rows: list[int]) -> Any:
        array = array.astype(
            _NARROW_INTEGERS.get(self._entry.arguments[position].element.name, array.dtype), copy=False
        )
        shape = array.shape[1:]
        if self._inputs:
            sharding = self._inputs[position]
            places = sharding.devices_indices_map(shape)
            pieces = [array[rows[0], ...][places[device]] for device in self._devices]
        else:
            sharding = self._whole
            pieces = [array[rows[n % len(rows)], ...] for n in range(len(self._devices))]
        shards = [jax.device_put(piece, device) for piece, device in zip(pieces, self._devices, strict=True)]
        return jax.make_array_from_single_device_arrays(shape, sharding, shards)

    def _get(self, position: int, shards: list[Any]) -> list[Array]:
        """A result as each device sees it: its own part, and the other parts from their owners."""
        pieces = [np.asarray(shard) for shard in shards]
        if not self._outputs or self._outputs[position].is_fully_replicated:
            return pieces
        shape = tuple(size or 0 for size in self._entry.results[position].shape)
        places = self._outputs[position].devices_indices_map(shape)
        wholes = []
        for own in zip(self._devices, pieces, strict=True):
            whole = np.empty(shape, pieces[0].dtype)
            for device, piece in [*zip(self._devices, pieces, strict=True), own]:
                whole[places[device]] = piece
            wholes.append(whole)
        return wholes
