"""A line in the cell's output that says what a long run is doing, and goes away when it ends."""

import contextvars
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from secrets import token_hex

from IPython.display import display

PATIENCE = 2.0
"""Seconds before the line first shows, and between its updates."""


@contextmanager
def progress(stage: str, *, visible: bool) -> Iterator[Callable[[str], None]]:
    """Yields a function to call with the name of each further stage."""
    stages, done, start = [stage], threading.Event(), time.monotonic()

    def report() -> None:
        line = None
        while visible and not done.wait(PATIENCE):
            text = f"{stages[-1]}… {time.monotonic() - start:.0f} s. Interrupt the kernel to stop."
            line = _show(text, line)
        if line:
            _show("", line)

    # The context tells the kernel which cell the output belongs to.
    reporter = threading.Thread(target=contextvars.copy_context().run, args=[report], daemon=True)
    reporter.start()
    try:
        yield stages.append
    finally:
        done.set()
        reporter.join()


def _show(text: str, line: str | None) -> str:
    """Put text in a new output, or in place of an earlier one. Returns the output's id."""
    name = line or token_hex(8)
    display({"text/plain": text}, raw=True, display_id=name, update=line is not None)
    return name
