"""Carries out StableHLO's collectives on the host, where a deadlock is seen at once.

Each device calls in from a thread of its own. The nth collective that a device does with a group meets the
nth of every other member, wherever each stands in the program.
"""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from dedup_core.check.runs import Fault
from dedup_core.check.slots import Array
from dedup_core.check.xla.devices import Group

_STEPS_PER_MEETING, _ELEMENTS_PER_STEP = 500, 250
"""What a collective in a loop costs, so that a random bound can't keep it going for minutes."""


@dataclass(frozen=True)
class Site:
    """One collective of the program. Two that are equal can meet."""

    name: str
    settings: Mapping[str, int]
    types: tuple[str, ...]
    reducer: Callable[[Array, Array], Array] | None
    """Without one, a reduction returns its operands stacked, for the devices to fold."""
    sources: Mapping[int, int]
    """In a permutation or a broadcast, the device that each device receives from."""
    groups: Mapping[int, Group] = field(compare=False)


class Stopped(Exception):
    """Ends a device's run. XLA passes on only its text."""


class Rendezvous:
    """The meetings of one run."""

    def __init__(self, devices: int, steps: int) -> None:
        self.fault: Fault | None = None
        self._running, self._steps = devices, [steps] * devices
        self._visited: set[tuple[int, int]] = set()
        self._waiting: dict[Group, dict[int, tuple[Site, Sequence[Array]]]] = {}
        self._received: dict[int, list[Array]] = {}
        self._change = threading.Condition()

    def meet(self, device: int, site: Site, operands: Sequence[Array]) -> list[Array]:
        """Wait for the rest of the group, and return this device's results."""
        group = site.groups[device]
        with self._change:
            self._spend_steps(device, site, operands)
            arrived = self._waiting.setdefault(group, {})
            arrived[device] = (site, operands)
            if len(arrived) < len(group):
                self._pause()
            elif any(theirs != site for theirs, _ in arrived.values()):
                self._stop(
                    Fault("undefined", f"calls a {site.name} whose devices disagree on the op or its data")
                )
            else:
                del self._waiting[group]
                by_operand = zip(*(arrived[member][1] for member in group), strict=True)
                with np.errstate(all="ignore"):
                    results = [_exchange(site, group, sent) for sent in by_operand]
                self._received.update(
                    {member: [each[n] for each in results] for n, member in enumerate(group)}
                )
                self._running += len(group) - 1
                self._change.notify_all()
            self._change.wait_for(lambda: self.fault or device in self._received)
            if self.fault:
                raise Stopped
            return self._received.pop(device)

    def finish(self) -> None:
        """A device has done its last collective."""
        with self._change:
            self._pause()

    def _pause(self) -> None:
        self._running -= 1
        if not self._running and self._waiting:
            name = min(site.name for arrived in self._waiting.values() for site, _ in arrived.values())
            self._stop(Fault("undefined", f"waits forever in a {name} that some devices don't reach"))

    def _spend_steps(self, device: int, site: Site, operands: Sequence[Array]) -> None:
        if (device, id(site)) in self._visited:
            self._steps[device] -= _STEPS_PER_MEETING + sum(x.size for x in operands) // _ELEMENTS_PER_STEP
            if self._steps[device] < 0:
                self._stop(Fault("steps", f"times out, still looping over a {site.name}"))
        self._visited.add((device, id(site)))

    def _stop(self, fault: Fault) -> None:
        self.fault = self.fault or fault
        self._change.notify_all()


def _exchange(site: Site, group: Group, sent: Sequence[Array]) -> list[Array]:
    """What each member of a group receives, given what each sent."""
    size, settings = len(group), site.settings

    def combine(arrays: Sequence[Array]) -> Array:
        return np.asarray(reduce(site.reducer, arrays)) if site.reducer else np.stack(arrays)

    def transpose(axis: int) -> list[Sequence[Array]]:
        return list(zip(*(np.split(array, size, axis) for array in sent), strict=True))

    match site.name.removeprefix("stablehlo."):
        case "all_reduce":
            return [combine(sent)] * size
        case "reduce_scatter":
            return [combine(parts) for parts in transpose(settings["scatter_dimension"])]
        case "all_gather":
            return [np.concatenate(sent, settings["all_gather_dim"])] * size
        case "all_to_all":
            axis = settings["concat_dimension"]
            return [np.concatenate(parts, axis) for parts in transpose(settings["split_dimension"])]
    return [
        sent[group.index(site.sources[member])] if member in site.sources else np.zeros_like(sent[0])
        for member in group
    ]
