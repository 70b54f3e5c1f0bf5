"""The worker as the operating system sees it."""

import os
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any

from dedup_core.worker.messages import receive, send

_ENVIRONMENT = {
    "JAX_PLATFORMS": "cpu",
    "XLA_FLAGS": "",
    "OPENBLAS_NUM_THREADS": "1",
    # With small pages, faulting in the memory for a model's weights takes longer than copying them.
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.arena_max=1",
}
_LOG_BYTES = 100_000


class Process:
    """A running `server`. Only the supervisor's thread uses one."""

    def __init__(self) -> None:
        self.held: set[int] = set()
        """The keys of the objects that it is known to hold."""
        self.is_new = True
        self.messages: SimpleQueue[bytearray | None] = SimpleQueue()
        """What it has sent, and then None when it has ended."""
        self._log = tempfile.TemporaryFile("a+b", 0)  # noqa: SIM115 (`stop` closes it)
        path = [str(Path(__file__).parents[2]), *filter(None, map(str, sys.path))]
        # Not `multiprocessing`: its children import `__main__` again, which runs an unguarded script twice.
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-c", "from dedup_core.worker.server import main; main()"],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(path), **_ENVIRONMENT},
            start_new_session=True,  # Ctrl-C is meant for one thread's job, so it must not reach the worker.
        )
        threading.Thread(target=self._listen, args=[self._child.stdout], daemon=True).start()

    def send(self, message: object) -> None:
        assert self._child.stdin
        self._log.truncate(0)
        with suppress(OSError):  # If it has ended, `messages` says so.
            send(self._child.stdin, message)

    def memory(self) -> int:
        """Its resident bytes."""
        import psutil  # Slow to import, and of no use before a job has run for a while.

        with suppress(psutil.Error):
            return sum(process.memory_info().rss for process in self._processes())
        return 0

    def log(self) -> str:
        """What it has printed since the last message to it."""
        self._log.seek(0)
        return self._log.read(_LOG_BYTES).decode(errors="replace")

    def was_killed(self) -> bool:
        """Whether it was the user or the system that ended it. Ask only once it has ended."""
        return self._child.wait() == -9

    def stop(self) -> None:
        """Kill it and wait for it, so that no zombie is left."""
        if os.name == "nt":
            with suppress(Exception):
                self._processes()[-1].kill()
        self._child.kill()
        self._child.wait()
        assert self._child.stdin
        self._child.stdin.close()
        self._log.close()

    def _processes(self) -> list[Any]:
        """On Windows, a virtual environment's Python launches the real one."""
        import psutil

        first = psutil.Process(self._child.pid)
        return [first, *(first.children() if os.name == "nt" else ())]

    def _listen(self, pipe: IO[bytes]) -> None:
        with suppress(EOFError, OSError), pipe:
            while True:
                self.messages.put(receive(pipe))
        self.messages.put(None)
