"""Ops that Python carries out for the compiled program: collectives, questions about the grid, and printing.

Each becomes a call of `@host` with its number and the address of a few words. Those hold the address and
sizes of the op's data, then its index operands. Python overwrites them with the op's index results, or with
the sizes of its data result, which a second call then fetches.
"""

import ctypes
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from dedup_core.check.job import CannotRun
from dedup_core.check.native.editor import Editor, ir, replace
from dedup_core.check.native.staging import load_text, store_text
from dedup_core.check.slots import Array, Slot
from dedup_core.ir.bindings import Attribute, Op
from dedup_core.ir.llvm19 import attributes
from dedup_core.ir.navigate import mention

FETCH = -1
_WORDS = 40
_UNKNOWN_GRID_SIZE = 2


@dataclass(frozen=True)
class Site:
    """One such op."""

    name: str
    grid: tuple[int, ...]
    settings: Mapping[str, Any]
    """Its attributes, as Python values."""
    source: Slot | None
    target: Slot | None
    indices: int


def grid_shape(grid: Op) -> tuple[int, ...]:
    return tuple(size if size >= 0 else _UNKNOWN_GRID_SIZE for size in grid.attributes["shape"])


def outsource(op: Op, number: int, grids: Mapping[str, Op], editor: Editor) -> Site:
    """Replace an op by calls of the host."""
    data = [value for value in op.operands if op.name == "vector.print" or value.type != ir.IndexType.get()]
    indices = list(op.operands)[len(data) :]
    if len(data) > 1:
        raise CannotRun(f"{mention(op)} is an unknown op to the executors")
    source = Slot.of(data[0].type) if data else None
    results = [value.type for value in op.results]
    target = Slot.of(results[0]) if results and isinstance(results[0], ir.ShapedType) else None
    settings = {name: _plain(value) for name, value in attributes(op)}
    grid = grid_shape(grids[settings.pop("grid")]) if "grid" in settings else ()

    lines = [f"%c{n} = arith.constant {n} : index" for n in range(_WORDS)]
    lines.append(f"%words = memref.alloca() : memref<{_WORDS}xindex>")
    sent = []
    if source:
        lines.append(_stage(source))
        sent = ["%sent.at", *(f"%size{axis}" for axis in range(len(source.shape)))]
    sent += [f"%a{len(data) + n}" for n in range(len(indices))]
    lines += [f"memref.store {value}, %words[%c{n}] : memref<{_WORDS}xindex>" for n, value in enumerate(sent)]
    lines.append(_call_host(number, "%words", f"memref<{_WORDS}xindex>"))
    prefix, answers = ("%got", len(target.shape)) if target else ("%r", len(results))
    lines += [f"{prefix}{n} = memref.load %words[%c{n}] : memref<{_WORDS}xindex>" for n in range(answers)]
    if target:
        lines.append(_fetch(target))
    site = Site(op.name, grid, settings, source, target, len(indices))
    replace(op, editor.call([*data, *indices], results, "\n".join(lines)))
    return site


Answer = Callable[[Site, Array | None, list[int]], Array | list[int]]


class Line:
    """The Python end, for one device."""

    def __init__(self, sites: list[Site], answer: Answer) -> None:
        self._sites, self._answer = sites, answer
        self._waiting = np.empty(0)

    def __call__(self, number: int, address: int) -> None:
        if number == FETCH:
            ctypes.memmove(address, self._waiting.ctypes.data, self._waiting.nbytes)
            return
        site = self._sites[number]
        words = (ctypes.c_int64 * _WORDS).from_address(address)
        data, used = None, 0
        if site.source:
            used = 1 + len(site.source.shape)
            data = np.empty(words[1:used], site.source.element.dtype)
            ctypes.memmove(data.ctypes.data, words[0], data.nbytes)
            data = site.source.element.cast(data)
        answer = self._answer(site, data, words[used : used + site.indices])
        if site.target:
            self._waiting = site.target.element.cast(answer)
            if not site.target.fits(self._waiting.shape):
                raise CannotRun(
                    f"a {site.name} gives the shape {self._waiting.shape}, not {site.target.text}"
                )
            answer = list(self._waiting.shape)
        words[: len(answer)] = list(answer)


def _stage(slot: Slot) -> str:
    """Text that copies %a0 to a plain buffer."""
    buffer, axes = slot.spelled("memref"), range(len(slot.shape))
    lines = [
        f"%size{axis} = {slot.kind}.dim %a0, %c{axis} : {slot.text}"
        if slot.shape[axis] is None
        else f"%size{axis} = arith.constant {slot.shape[axis]} : index"
        for axis in axes
    ]
    dynamic = ", ".join(f"%size{axis}" for axis in axes if slot.shape[axis] is None)
    lines.append(f"%sent = memref.alloc({dynamic}) : {buffer}")
    lines.append(store_text(slot, "%a0", "%sent"))
    lines.append(f"%sent.at = memref.extract_aligned_pointer_as_index %sent : {buffer} -> index")
    return "\n".join(lines)


def _fetch(slot: Slot) -> str:
    buffer = slot.spelled("memref")
    dynamic = ", ".join(f"%got{axis}" for axis, size in enumerate(slot.shape) if size is None)
    return f"""%fetched = memref.alloc({dynamic}) : {buffer}
        {_call_host(FETCH, "%fetched", buffer)}
        {load_text(slot, "%r0", "%fetched")}"""


def _call_host(number: int, buffer: str, type_: str) -> str:
    return f"""{buffer}.at = memref.extract_aligned_pointer_as_index {buffer} : {type_} -> index
        {buffer}.word = arith.index_cast {buffer}.at : index to i64
        {buffer}.site = arith.constant {number} : i64
        llvm.call @host({buffer}.site, {buffer}.word) : (i64, i64) -> ()"""


def _plain(value: Attribute) -> Any:
    if isinstance(value, ir.DenseI16ArrayAttr | ir.DenseI64ArrayAttr):
        return tuple(value)
    if isinstance(value, ir.IntegerAttr | ir.FlatSymbolRefAttr | ir.StringAttr):
        return value.value
    return str(value).rstrip(">").replace("<", " ").split()[-1]  # An enumeration's case.
