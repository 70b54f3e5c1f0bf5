"""The worker's side: jobs come in on standard input, and stages and replies go out on standard output."""

import ctypes
import faulthandler
import math
import os
import signal
import sys
import threading
import traceback
from contextlib import suppress
from queue import SimpleQueue
from typing import IO

from dedup_core.model.errors import DedupError
from dedup_core.worker.messages import Job, Release, Reply, Stage, receive, send, unpickle

_STACK_BYTES = 64 << 20
"""MLIR recurses once for each level of nesting."""
_PR_SET_PDEATHSIG = 1

_to_supervisor: IO[bytes] | None = None
_held: dict[int, object] = {}


def begin(stage: str, seconds: float = math.inf) -> None:
    """Say what the job does next, so that a crash can be explained, and how long that may take."""
    if _to_supervisor is not None:
        send(_to_supervisor, Stage(stage, seconds))


def main() -> None:
    global _to_supervisor
    _set_up_on_linux()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The supervisor decides what an interrupt stops.
    requests, _to_supervisor = os.fdopen(os.dup(0), "rb", 0), os.fdopen(os.dup(1), "wb", 0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # Libraries must not read or print on the pipes.
    os.dup2(2, 1)
    threading.stack_size(_STACK_BYTES)
    messages: SimpleQueue[bytearray] = SimpleQueue()
    threading.Thread(target=_serve, args=(messages, _to_supervisor)).start()
    try:
        while True:
            messages.put(receive(requests))
    finally:
        os._exit(0)  # The parent is gone, perhaps while a job is still running.


def _set_up_on_linux() -> None:
    if sys.platform == "linux":
        import fcntl
        import resource

        for pipe in (0, 1):
            with suppress(OSError):  # Large pipes carry weights faster, but each user has only so many.
                fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1 << 20)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A typo shouldn't leave a core dump behind.
        # A job that is stuck in C++ keeps Python from seeing the pipe close. This kills it all the same.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _serve(messages: SimpleQueue[bytearray], pipe: IO[bytes]) -> None:
    while True:
        try:
            message = unpickle(messages.get())
            if isinstance(message, Release):
                _held.pop(message.key, None)
            else:
                send(pipe, Reply(_run(*message)))
        except BaseException as error:
            send(pipe, Reply(error=_portable(error)))
        message = None


def _run(job: Job, seconds: float) -> object:
    # This timer needs no interpreter lock, so on any system it ends a job that has lost its supervisor.
    faulthandler.dump_traceback_later(min(seconds + 10, 1e6), exit=True)
    try:
        if job.key is None:
            return job.function(*job.arguments)
        if job.make is not None and job.key not in _held:
            _held[job.key] = job.make()
        return job.function(_held[job.key], *job.arguments)
    finally:
        faulthandler.cancel_dump_traceback_later()


def _portable(error: BaseException) -> BaseException:
    """An error that the caller can load. An unexpected one takes its traceback along."""
    if isinstance(error, DedupError):
        return error
    portable = RuntimeError(f"{type(error).__name__}: {error}")
    portable.add_note("In the worker:\n" + "".join(traceback.format_exception(error)))
    return portable
