"""An interrupt ends the caller's job, and nobody else's. Set MLIR_DEDUP_EXAMPLES for a longer trial."""

import os
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from IPython.utils.capture import capture_output

from dedup_core import check, dedup
from dedup_core.worker.client import Interrupted, call, stop_signal
from tests.worker.programs import SLOW, TWICE, functions, worker, workers


@pytest.fixture
def interrupt_after():
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts without it.
    yield lambda seconds: threading.Timer(seconds, os.kill, [os.getpid(), signal.SIGINT]).start()
    signal.signal(signal.SIGINT, usual)


def test_an_interrupt_ends_the_work(interrupt_after):
    busy = worker()
    interrupt_after(0.5)
    with pytest.raises(KeyboardInterrupt):
        check(SLOW, SLOW)
    assert not busy.is_running()
    assert workers() == []


def test_interrupts_at_random_moments_leave_no_stray_child_and_no_wrong_result(interrupt_after):
    randomness, text = random.Random(0), functions(100)
    expected, earlier = dedup(text), dedup(text)
    for _ in range(round(10 * float(os.environ.get("MLIR_DEDUP_EXAMPLES", "1")))):
        with pytest.raises(KeyboardInterrupt):
            interrupt_after(randomness.uniform(0.001, 0.6))
            while True:
                result = dedup(text)
                assert (result.after, result.summary()) == (expected.after, expected.summary())
        assert len(workers()) <= 1
        if randomness.random() < 0.5:  # Otherwise the next interrupt may find the worker starting.
            assert earlier.rerun().after == expected.after
    assert earlier.after == expected.after
    assert workers() == [worker()]


def test_the_magic_says_so_in_one_line(ipython, interrupt_after):
    ipython.run_line_magic("load_ext", "nbext")
    interrupt_after(1)
    with capture_output() as shown:
        ipython.run_cell(f"%%mlir_dedup --check\n{SLOW}")
    assert (shown.stdout + shown.stderr).split() == ["Interrupted."]


def stoppable(stop, function, *arguments):
    stop_signal.set(stop)
    return function(*arguments)


def test_stopping_the_running_job_spares_the_waiting_ones():
    stop = threading.Event()
    with ThreadPoolExecutor(4) as pool:
        endless = pool.submit(stoppable, stop, check, SLOW, SLOW)
        time.sleep(0.3)
        others = [pool.submit(lambda n=n: dedup(functions(n), "cse").after.count("addi")) for n in (1, 2, 3)]
        stop.set()
        assert isinstance(endless.exception(), Interrupted)
        assert [other.result() for other in others] == [1, 2, 3]


def test_stopping_a_waiting_job_spares_the_running_one():
    stop, busy = threading.Event(), worker()
    with ThreadPoolExecutor(2) as pool:
        running = pool.submit(call, time.sleep, 1.5)
        time.sleep(0.3)
        waiting = pool.submit(stoppable, stop, dedup, TWICE)
        threading.Timer(0.1, stop.set).start()
        assert isinstance(waiting.exception(), Interrupted)
        assert running.result() is None
    assert worker() == busy
