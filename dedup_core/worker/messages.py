"""What the supervisor and the worker tell each other: pickles, each behind its length."""

import pickle
from collections.abc import Callable
from typing import IO, Any, NamedTuple

from dedup_core.model.collector import collector_paused


class Job(NamedTuple):
    """A call for the worker to make."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    key: int | None = None
    """That of an object which the worker holds. It goes before the other arguments."""
    make: Callable[[], object] | None = None
    """Makes that object, unless the worker is known to have it."""


class Release(NamedTuple):
    """Nobody will ask for this object again."""

    key: int


class Stage(NamedTuple):
    """What a job is doing from now on, such as "reading the text", and how long that may take."""

    name: str
    seconds: float


class Reply(NamedTuple):
    value: Any = None
    error: BaseException | None = None


@collector_paused()
def send(pipe: IO[bytes], message: object) -> None:
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    for part in (len(data).to_bytes(8), data):
        rest = memoryview(part)
        while rest:
            rest = rest[pipe.write(rest) :]


def receive(pipe: IO[bytes]) -> bytearray:
    """The next message, still pickled. Raises EOFError once the other side is gone."""
    return _read(pipe, int.from_bytes(_read(pipe, 8)))


@collector_paused()
def unpickle(data: bytearray) -> Any:
    return pickle.loads(data)


def _read(pipe: Any, size: int) -> bytearray:
    """The pipes are unbuffered: a buffer has a lock, which a fork or Python's exit could find taken."""
    rest = memoryview(data := bytearray(size))
    while rest:
        if not (count := pipe.readinto(rest)):
            raise EOFError
        rest = rest[count:]
    return data
