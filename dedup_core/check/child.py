"""The child process: jobs come in on standard input, and stages and verdicts go out on standard output."""

import faulthandler
import os
import pickle
import signal
import sys
import threading
from queue import SimpleQueue
from typing import BinaryIO

from dedup_core.check.job import Job
from dedup_core.model.errors import OptionError
from dedup_core.model.verdict import Verdict

_STACK_BYTES = 32 << 20


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what an interrupt stops.
    sys.modules["mlir"] = None  # type: ignore[assignment]  # One LLVM runs all programs: torch-mlir's.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    for descriptor in (0, 1):  # Libraries must not read or print on the pipes to the parent.
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    threading.stack_size(_STACK_BYTES)
    jobs: SimpleQueue[Job] = SimpleQueue()
    threading.Thread(target=_serve, args=(jobs, replies)).start()
    try:
        while True:
            jobs.put(pickle.load(requests))
    finally:
        os._exit(0)  # The parent is gone, perhaps while a program is still running.


def _serve(jobs: SimpleQueue[Job], replies: BinaryIO) -> None:
    def send(message: object) -> None:
        data = pickle.dumps(message)
        replies.write(len(data).to_bytes(8) + data)
        replies.flush()

    while True:
        job = jobs.get()
        # This timer needs no interpreter lock, so it also ends an orphan that is stuck in a compiler.
        faulthandler.dump_traceback_later(min(job.timeout + 10, 1e6), exit=True)
        try:
            from dedup_core.check.judge import judge

            send(judge(job, report=send))
        except OptionError as error:
            send(OptionError(str(error)))
        except Exception as error:
            send(Verdict("not-run", f"The check itself failed: {type(error).__name__}: {error}"))
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    main()
