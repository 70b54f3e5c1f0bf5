"""Child processes that run checks, kept warm between them.

A child serves one job at a time, so two threads get two children. One that was interrupted, crashed or
passed a limit is killed and never used again. A child exits when its input closes, which the operating
system sees to however the parent ends.
"""

import atexit
import os
import pickle
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue

import psutil

from dedup_core.check.job import CannotRun, Job
from dedup_core.model.errors import OptionError
from dedup_core.model.verdict import Verdict

_POLL_SECONDS = 0.05
_MOST_IDLE_BYTES = 1 << 30
_MOST_IDLE_CHILDREN = 2

_idle: list["_Child"] = []


def submit(job: Job) -> Verdict:
    """Have a child judge a job."""
    child = _take_child()
    try:
        reply = child.ask(job)
    except CannotRun as error:
        child.stop()
        return Verdict("not-run", str(error), tolerance=job.tolerances.largest)
    except BaseException:  # Above all KeyboardInterrupt.
        child.stop()
        raise
    if len(_idle) < _MOST_IDLE_CHILDREN and child.memory() < _MOST_IDLE_BYTES:
        _idle.append(child)
    else:
        child.stop()
    if isinstance(reply, OptionError):
        raise reply
    return reply


class _Child:
    def __init__(self) -> None:
        # Not `multiprocessing`: its children import `__main__` again, which runs an unguarded script twice.
        path = [str(Path(__file__).parents[2]), *filter(None, map(str, sys.path))]
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "dedup_core.check.child"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(path), **_ENVIRONMENT},
        )
        assert self.process.stdin
        self._jobs = self.process.stdin
        self._messages: SimpleQueue[str | Verdict | OptionError | None] = SimpleQueue()
        threading.Thread(target=self._listen, name="mlir-dedup check", daemon=True).start()

    def ask(self, job: Job) -> Verdict | OptionError:
        """Send a job and wait. The child reports each stage, so that a failure can name its place."""
        deadline = time.monotonic() + job.timeout
        stage, next_look = "starting", time.monotonic() + _POLL_SECONDS
        with suppress(OSError):  # If the child is gone, the listener says so.
            pickle.dump(job, self._jobs)
            self._jobs.flush()
        while (now := time.monotonic()) < deadline:
            if now >= next_look:
                next_look = now + _POLL_SECONDS
                if self.memory() > job.memory:
                    raise CannotRun(
                        f"The check passed its memory limit of {job.memory >> 20:,} MiB while {stage}. "
                        "Raise `memory=`, or use smaller shapes."
                    )
            with suppress(Empty):
                message = self._messages.get(timeout=_POLL_SECONDS)
                if message is None:
                    raise CannotRun(f"The child process crashed while {stage}.")
                if not isinstance(message, str):
                    return message
                stage = message
        raise CannotRun(
            f"The check timed out after {job.timeout:g} s while {stage}. "
            "Raise `timeout=`, or look for an endless loop."
        )

    def memory(self) -> int:
        return sum(_resident_bytes(process) for process in self._family())

    def stop(self) -> None:
        for process in self._family():
            with suppress(psutil.Error):
                process.kill()
        with suppress(OSError):
            self._jobs.close()
        self.process.wait()

    def _family(self) -> list[psutil.Process]:
        """The child's processes: on Windows, a virtual environment's Python launches the real one."""
        if self.process.poll() is None:
            with suppress(psutil.Error):
                first = psutil.Process(self.process.pid)
                return [first, *(first.children() if os.name == "nt" else ())]
        return []

    def _listen(self) -> None:
        assert self.process.stdout
        # Unbuffered reads hold no lock, which a fork or the interpreter's exit could find taken.
        with suppress(EOFError, OSError, pickle.UnpicklingError), self.process.stdout as stream:
            while True:
                size = int.from_bytes(_read(stream.fileno(), 8))
                self._messages.put(pickle.loads(_read(stream.fileno(), size)))
        self._messages.put(None)


_ENVIRONMENT = {"JAX_PLATFORMS": "cpu", "XLA_FLAGS": "", "OPENBLAS_NUM_THREADS": "1"}


def _read(descriptor: int, size: int) -> bytearray:
    data = bytearray()
    while len(data) < size:
        if not (part := os.read(descriptor, size - len(data))):
            raise EOFError
        data += part
    return data


def _resident_bytes(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        return int(process.memory_info().rss)
    return 0


def _take_child() -> _Child:
    with suppress(IndexError):
        while (child := _idle.pop()).process.poll() is not None:
            child.stop()
        return child
    return _Child()


@atexit.register
def _stop_idle_children() -> None:
    with suppress(IndexError):
        while True:
            _idle.pop().stop()


if hasattr(os, "register_at_fork"):  # A fork must not talk to its parent's children.
    os.register_at_fork(after_in_child=_idle.clear)
