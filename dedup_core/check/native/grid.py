"""Runs one call on each device of a grid.

A device is a thread, but only one runs at a time: it goes on until it ends or has to wait in a collective.
So runs are repeatable, the devices can take turns with one copy of the code and its globals, and a
deadlock is seen at once.
"""

import math
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from queue import SimpleQueue

import numpy as np

from dedup_core.check.native.collectives import COLLECTIVES, collect, group_of
from dedup_core.check.native.host import Site
from dedup_core.check.slots import Array
from dedup_core.model.verdict import Work

QUESTIONS = frozenset(
    f"shard.{name}" for name in ("process_linear_index", "process_multi_index", "grid_shape", "all_slice")
)

MOST_DEVICES = 256
_THREADS = ThreadPoolExecutor(MOST_DEVICES)


class Stuck(Exception):
    """A device can't go on. The text says what the program did."""


@dataclass
class Device:
    number: int
    memory: list[Array]
    """Its own content for each array that the devices take turns with."""
    turn: SimpleQueue[None] = field(default_factory=SimpleQueue)
    """It waits here until it may run."""
    printed: list[Array] = field(default_factory=list)
    traffic: Work = field(default_factory=Work)
    received: Array | None = None
    stuck: str | None = None


class Grid:
    def __init__(self, shared: list[Array], devices: list[Device], poison: Callable[[], int]) -> None:
        self.devices = devices
        self.current = devices[0]
        self._shared, self._poison = shared, poison
        self._ready = deque(devices)
        self._waiting: dict[tuple[int, ...], dict[int, tuple[Site, Array]]] = {}

    def run(self, call: Callable[[Device], None]) -> None:
        def live(device: Device) -> None:
            device.turn.get()
            try:
                with np.errstate(all="ignore"):
                    call(device)
            finally:
                self._pass_turn()

        first, *others = self.devices
        lives = [_THREADS.submit(live, device) for device in others]
        self._start_next()
        live(first)
        for life in lives:
            life.result()

    def _pass_turn(self) -> None:
        self.current.memory = [shared.copy() for shared in self._shared]
        self._start_next()

    def _start_next(self) -> None:
        if self._ready or self._give_up():
            self.current = device = self._ready.popleft()
            for shared, own in zip(self._shared, device.memory, strict=True):
                shared[...] = own
            device.turn.put(None)

    def answer(self, site: Site, data: Array | None, indices: list[int]) -> Array | list[int]:
        """Carry out an op for the device that is running."""
        device = self.current
        if site.name == "vector.print":
            text = str(site.settings.get("stringLiteral", "")).encode()
            device.printed.append(np.frombuffer(text, np.uint8) if data is None else data)
            return []
        number = device.number % math.prod(site.grid)  # The other program's grid may be larger.
        if site.name not in COLLECTIVES:
            return _answer_alone(site, number, data)
        assert data is not None and site.target
        if site.name == "shard.all_reduce":
            device.traffic += Work(
                all_reduces=1, all_reduce_bytes=data.size * site.target.element.dtype.itemsize
            )
        group = tuple(device.number - number + member for member in group_of(site, number))
        self._meet(group, site, data, indices)
        if device.stuck:
            raise Stuck(device.stuck)
        if device.received is None:
            return np.full([size or 1 for size in site.target.shape], self._poison())
        return device.received

    def _meet(self, group: tuple[int, ...], site: Site, data: Array, indices: list[int]) -> None:
        device = self.current
        arrived = self._waiting.setdefault(group, {})
        arrived[device.number] = (site, data)
        if len(arrived) < len(group):
            self._pass_turn()
            device.turn.get()
            return
        del self._waiting[group]
        members = [self.devices[number] for number in group]
        self._ready += [member for member in members if member is not device]
        for member in members:
            member.stuck = f"calls a {site.name} whose devices disagree on the op or its data"
        if all(theirs == site and sent.shape == data.shape for theirs, sent in arrived.values()):
            try:
                results = collect(site, [arrived[number][1] for number in group], indices)
            except (ValueError, TypeError):  # Such as a size that the group doesn't divide.
                return
            for member, result in zip(members, results, strict=True):
                member.received, member.stuck = result, None

    def _give_up(self) -> bool:
        """Release the devices that wait for others which will never come."""
        for arrived in self._waiting.values():
            for number, (site, _) in arrived.items():
                self.devices[number].stuck = f"waits forever in a {site.name} that some devices don't reach"
                self._ready.append(self.devices[number])
        self._waiting.clear()
        return bool(self._ready)


def _answer_alone(site: Site, device: int, data: Array | None) -> Array | list[int]:
    if data is not None:
        group = group_of(site, device)
        try:
            return np.split(data, len(group), site.settings["slice_axis"])[group.index(device)]
        except ValueError:
            raise Stuck(f"slices a size that {len(group)} devices don't divide") from None
    if site.name == "shard.process_linear_index":
        return [device]
    numbers = site.grid if site.name == "shard.grid_shape" else np.unravel_index(device, site.grid)
    return [int(numbers[axis]) for axis in site.settings.get("axes") or range(len(site.grid))]
