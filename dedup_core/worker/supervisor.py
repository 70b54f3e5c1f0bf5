"""The thread that owns the worker. It gives it one job at a time, and kills it when a job must end.

Python raises an interrupt in the main thread only. Since callers merely queue a request and wait, an
interrupt can't strike while a process is half started or a message half sent.
"""

import atexit
import math
import os
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from typing import Literal, NamedTuple

from dedup_core.model.errors import DedupError
from dedup_core.worker.messages import Job, Release, Reply, Stage, unpickle
from dedup_core.worker.process import Process

POLL_SECONDS = 0.02
_MOST_IDLE_BYTES = 1 << 30
_STARTING = "starting"


class Limits(NamedTuple):
    seconds: float = 120
    memory: int = 4 << 30
    """The worker's resident bytes."""


class Crash(DedupError):
    """The worker died during a job, or was killed at a limit. Callers say what that means for the user."""

    def __init__(self, cause: Literal["crash", "time", "memory"], stage: str, log: str = "") -> None:
        self.cause, self.stage, self.log = cause, stage, log
        self.ending = "crashed" if cause == "crash" else f"passed its {cause} limit"
        super().__init__(f"The worker process {self.ending} while {stage}.")


@dataclass(eq=False)
class Request:
    job: Job
    limits: Limits
    is_started: bool = False
    is_cancelled: bool = False
    reply: SimpleQueue[Reply] = field(default_factory=SimpleQueue)


class Supervisor:
    def __init__(self) -> None:
        self.requests: SimpleQueue[Request | Release] = SimpleQueue()
        self._process: Process | None = None
        self._is_running = threading.Lock()
        self._pid = os.getpid()
        atexit.register(self._exit)

    def submit(self, request: Request) -> None:
        if not self._is_running.locked():
            threading.Thread(target=self._serve_all, name="mlir-dedup supervisor", daemon=True).start()
        self.requests.put(request)

    def _serve_all(self) -> None:
        if self._is_running.acquire(blocking=False):  # Two callers may each have started a thread.
            while True:
                self._serve(self.requests.get())

    def _serve(self, request: Request | Release) -> None:
        if isinstance(request, Release):
            if self._process is not None:
                self._process.held.discard(request.key)
                self._process.send(request)
            return
        request.is_started = True
        try:
            reply = Reply() if request.is_cancelled else self._attempt(request)
        except Exception as error:
            self._stop()
            reply = Reply(error=error)
        request.reply.put(reply)

    def _attempt(self, request: Request) -> Reply:
        """A crash or a full memory may be an earlier job's doing, so only a new worker's counts."""
        deadline = time.monotonic() + request.limits.seconds
        while True:
            process = self._process = self._process or _start()
            try:
                return self._run(request, process, deadline)
            except Crash as crash:
                was_killed = crash.cause == "crash" and crash.stage != _STARTING and process.was_killed()
                if process.is_new or crash.cause == "time" or was_killed:
                    raise
                self._stop()

    def _run(self, request: Request, process: Process, deadline: float) -> Reply:
        job, limits = request.job, request.limits
        process.send((job._replace(make=None) if job.key in process.held else job, limits.seconds))
        stage, stage_deadline, next_look = _STARTING, math.inf, time.monotonic() + POLL_SECONDS
        while not request.is_cancelled:
            with suppress(Empty):
                if (data := process.messages.get(timeout=POLL_SECONDS)) is None:
                    raise Crash("crash", stage, process.log())
                message: Stage | Reply = unpickle(data)
                if isinstance(message, Reply):
                    self._finish(job, message, process)
                    return message
                stage, stage_deadline = message.name, time.monotonic() + message.seconds
            if (now := time.monotonic()) > min(deadline, stage_deadline):
                raise Crash("time", stage)
            if now > next_look:
                next_look = now + POLL_SECONDS
                if process.memory() > limits.memory:
                    raise Crash("memory", stage)
        self._stop()
        return Reply()

    def _finish(self, job: Job, reply: Reply, process: Process) -> None:
        process.is_new = False
        if job.key is not None and reply.error is None:
            process.held.add(job.key)
        elif job.key is None and process.memory() > _MOST_IDLE_BYTES:  # Compilers keep what they compile.
            self._stop()

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.stop()

    def _exit(self) -> None:
        if os.getpid() == self._pid:  # A fork inherits its parent's exit handlers.
            self._stop()


def _start() -> Process:
    try:
        return Process()
    except OSError as error:
        raise DedupError(
            f"The worker process can't be started: {error}. Free some memory, and try again."
        ) from None
