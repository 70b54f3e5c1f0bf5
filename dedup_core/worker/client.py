"""Call functions in the worker, and keep objects there. Any thread may; their jobs take turns."""

import os
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from itertools import count
from queue import Empty
from typing import Any, Generic, TypeVar, TypeVarTuple

from dedup_core.worker.messages import Job, Release, Reply
from dedup_core.worker.supervisor import POLL_SECONDS, Limits, Request, Supervisor

_Arguments = TypeVarTuple("_Arguments")
_Answer = TypeVar("_Answer")
_Held = TypeVar("_Held")

stop_signal: ContextVar[threading.Event | None] = ContextVar("stop_signal", default=None)
"""A thread that can't get Ctrl-C puts an event here. Setting that interrupts its calls."""

_keys = count()


class Interrupted(KeyboardInterrupt):
    """The user has stopped the work."""

    def _render_traceback_(self) -> list[str]:
        """What IPython shows in place of a traceback."""
        return ["Interrupted."]


def call(
    function: Callable[[*_Arguments], _Answer], *arguments: *_Arguments, limits: Limits | None = None
) -> _Answer:
    """What a function of ours returns or raises in the worker. Raises a `Crash` if it does neither."""
    answer: _Answer = _wait_for(Job(function, arguments), limits or Limits())
    return answer


def warm_up() -> None:
    """Have the worker start and import what most runs need, while the caller goes on."""
    code = "import dedup_core.runs.live, dedup_core.passes.cse, dedup_core.passes.merge, torch_mlir.ir"
    _supervisor.submit(Request(Job(exec, (code, {})), Limits()))


def raise_if_stopped() -> None:
    if (event := stop_signal.get()) is not None and event.is_set():
        raise Interrupted


class Remote(Generic[_Held]):
    """An object that lives in the worker for as long as this does. A new worker makes it again."""

    def __init__(self, make: Callable[[], _Held], limits: Limits) -> None:
        self._make, self._limits, self._key = make, limits, next(_keys)
        weakref.finalize(self, _release, self._key).atexit = False

    def call(self, function: Callable[[_Held, *_Arguments], _Answer], *arguments: *_Arguments) -> _Answer:
        """As `call`, with the object as the first argument."""
        answer: _Answer = _wait_for(Job(function, arguments, self._key, self._make), self._limits)
        return answer


def _wait_for(job: Job, limits: Limits) -> Any:
    request, reply = Request(job, limits), None
    try:
        _supervisor.submit(request)
        while reply is None:
            raise_if_stopped()
            reply = _reply_to(request, POLL_SECONDS)
    except BaseException as error:
        request.is_cancelled = True
        if request.is_started and reply is None:  # Otherwise the worker is busy for another thread.
            _reply_to(request, 50 * POLL_SECONDS)
        raise Interrupted if isinstance(error, KeyboardInterrupt) else error from None
    if reply.error is not None:
        raise reply.error
    return reply.value


def _reply_to(request: Request, seconds: float) -> Reply | None:
    with suppress(Empty):
        return request.reply.get(timeout=seconds)
    return None


def _release(key: int) -> None:
    _supervisor.requests.put(Release(key))


def _new_supervisor() -> None:
    global _supervisor
    _supervisor = Supervisor()


_supervisor = Supervisor()
if hasattr(os, "register_at_fork"):  # A fork has no threads, and must not talk to its parent's worker.
    os.register_at_fork(after_in_child=_new_supervisor)
