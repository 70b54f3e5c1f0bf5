"""What the collectives of the `shard` dialect compute, from the data of a group's devices in their order."""

from collections.abc import Callable
from functools import lru_cache, reduce

import numpy as np

from dedup_core.check.compare import is_float
from dedup_core.check.job import CannotRun
from dedup_core.check.native.host import Site
from dedup_core.check.slots import Array, widen

COLLECTIVES = frozenset(
    f"shard.{name}"
    for name in (
        *("all_reduce", "all_gather", "all_to_all", "reduce_scatter"),
        *("broadcast", "gather", "reduce", "scatter", "shift"),
    )
)


def group_of(site: Site, device: int) -> tuple[int, ...]:
    """The devices that differ from one only along the op's axes. The first axis listed varies slowest."""
    return _group(site.grid, site.settings.get("grid_axes", ()), device)


@lru_cache(4096)
def _group(grid: tuple[int, ...], axes: tuple[int, ...], device: int) -> tuple[int, ...]:
    position = np.unravel_index(device, grid)
    others = [axis for axis in range(len(grid)) if axis not in axes]
    devices = np.arange(np.prod(grid)).reshape(grid).transpose([*others, *axes])
    return tuple(devices[tuple(position[axis] for axis in others)].ravel().tolist())


def collect(site: Site, data: list[Array], dynamic_root: list[int]) -> list[Array | None]:
    """Each device's result, or None where it is undefined."""
    settings, count = site.settings, len(data)
    sizes = [site.grid[axis] for axis in settings.get("grid_axes", ())]
    given = iter(dynamic_root)
    root = 0
    if position := [index if index >= 0 else next(given) for index in settings.get("root", ())]:
        root = int(np.ravel_multi_index(position, sizes))
    match site.name.removeprefix("shard."):
        case "all_reduce":
            return [_reduce(site, data)] * count
        case "all_gather":
            return [np.concatenate(data, settings["gather_axis"])] * count
        case "all_to_all":
            pieces = [np.split(array, count, settings["split_axis"]) for array in data]
            return [np.concatenate(column, settings["concat_axis"]) for column in zip(*pieces, strict=True)]
        case "reduce_scatter":
            return list(np.split(_reduce(site, data), count, settings["scatter_dim"]))
        case "broadcast":
            return [data[root]] * count
        case "scatter":
            return list(np.split(data[root], count, settings["scatter_dim"]))
        case "gather":
            return [
                np.concatenate(data, settings["gather_axis"]) if n == root else None for n in range(count)
            ]
        case "reduce":
            return [_reduce(site, data) if n == root else None for n in range(count)]
    axis = settings["grid_axes"].index(settings["shift_axis"])
    senders = np.roll(np.arange(count).reshape(sizes), settings["offset"], axis).ravel()
    wrapped = [not 0 <= index[axis] - settings["offset"] < sizes[axis] for index in np.ndindex(*sizes)]
    return [None if wrapped[n] and "rotate" not in settings else data[senders[n]] for n in range(count)]


def _extreme(pick: np.ufunc, negative_zero_wins: bool) -> Callable[[Array, Array], Array]:
    """NumPy's choice between the two zeros depends on their order; `arith.maximumf`'s doesn't."""

    def combine(left: Array, right: Array) -> Array:
        if not is_float(left):
            return np.asarray(pick(left, right))
        tie = np.where(np.signbit(widen(left)) == negative_zero_wins, left, right)
        return np.where(left == right, tie, pick(left, right))

    return combine


_COMBINERS: dict[str, Callable[[Array, Array], Array]] = {
    "sum": np.add,
    "average": np.add,
    "product": np.multiply,
    "max": _extreme(np.maximum, negative_zero_wins=False),
    "min": _extreme(np.minimum, negative_zero_wins=True),
    "bitwise_and": np.bitwise_and,
    "bitwise_or": np.bitwise_or,
    "bitwise_xor": np.bitwise_xor,
}


def _reduce(site: Site, data: list[Array]) -> Array:
    """The result's element type is the one to accumulate in."""
    assert site.target
    kind = site.settings.get("reduction", "sum")
    if kind not in _COMBINERS:
        raise CannotRun(f"the {kind} reduction of a {site.name} has no defined meaning")
    total = site.target.element.cast(reduce(_COMBINERS[kind], map(site.target.element.cast, data)))
    if kind != "average":
        return total
    count = len(data)
    return np.asarray(widen(total) / count if is_float(total) else (total - np.fmod(total, count)) // count)
