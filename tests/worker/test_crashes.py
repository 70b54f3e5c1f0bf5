"""A crash costs one error, and all that the worker held comes back."""

import gc
import os
import signal
import subprocess
import sys
import threading

import psutil
import pytest

from dedup_core import DedupError, check, dedup
from dedup_core.graph import svg, text_diff
from dedup_core.worker.client import call
from dedup_core.worker.supervisor import Crash, Limits
from tests.worker.programs import SLOW, TWICE, TYPO, functions, worker, workers


@pytest.mark.parametrize(("above", "below"), [(0, 0), (30, 5), (900, 100)])
def test_a_typo_is_found_on_its_line_at_any_size(above, below):
    with pytest.raises(DedupError, match=f"line {6 * above + 2}: .*linalg.reduce"):
        dedup(functions(above) + TYPO + functions(below, "g"))
    assert len(dedup(TWICE).rewrites) == 1
    assert len(workers()) == 1


def test_a_deadly_piece_costs_only_itself():
    result = dedup(f"{TWICE}\n// -----\n{TYPO}// -----\n{TWICE}")
    assert str(result.pieces[1].outcome).startswith("line 9: ")
    assert result.after.count("arith.addi") == 2


def test_earlier_results_outlive_their_worker():
    def everything(result):
        return result.after, result.before, result.summary(), svg(result), text_diff(result)

    expected, result = everything(dedup(TWICE)), dedup(TWICE)
    worker().kill()
    assert everything(result) == expected
    worker().kill()
    assert result.rerun(steps=0).after == result.before
    assert result.check(trials=2).status == "same"


def test_the_worker_is_kept_warm_and_replaced_after_each_kind_of_failure():
    def warm():
        assert check(TWICE, TWICE, trials=1)
        return worker()

    first = warm()
    assert warm() == first
    assert "timed out after 0.5 s" in check(SLOW, SLOW, timeout=0.5).reason
    assert not first.is_running()

    assert "memory limit of 1 MiB" in check(SLOW, SLOW, memory=1 << 20).reason
    assert workers() == []

    threading.Timer(0.5, warm().kill).start()
    assert "crashed" in check(SLOW, SLOW).reason


def test_a_job_past_its_memory_is_stopped():
    hog = "import time; data = b'x' * (400 << 20); time.sleep(60)"
    with pytest.raises(Crash, match="memory limit"):
        call(exec, hog, limits=Limits(memory=300 << 20))


def test_an_unexpected_error_brings_its_traceback():
    with pytest.raises(RuntimeError, match="ZeroDivisionError") as caught:
        call(eval, "1 / 0")
    assert "Traceback" in caught.value.__notes__[0]


def test_the_worker_lets_go_of_what_nobody_can_ask_for():
    def held():
        gc.collect()
        return call(eval, "len(__import__('sys').modules['dedup_core.worker.server']._held)")

    usual, results = held(), [dedup(TWICE) for _ in range(5)]
    assert held() == usual + len(results)
    del results
    assert held() == usual


def run_script(path, code):
    """It has no `__main__` guard."""
    path.write_text(f"import os, signal, threading\nfrom dedup_core import *\n{code}")
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    return subprocess.run(
        [sys.executable, path], capture_output=True, text=True, timeout=120, env=environment
    )


def test_a_crash_is_seen_with_sigchld_ignored(tmp_path):
    code = f"""signal.signal(signal.SIGCHLD, signal.SIG_IGN)
try:
    dedup({TYPO!r})
except DedupError as error:
    print(str(error)[:6], len(dedup({TWICE!r}).rewrites))"""
    assert run_script(tmp_path / "script.py", code).stdout == "line 2 1\n"


def test_a_fork_gets_a_worker_of_its_own(tmp_path):
    code = f"""result = dedup({TWICE!r})
if os.fork():
    os.wait()
print(result.after.count("addi"), dedup({TWICE!r}).after.count("addi"), flush=True)"""
    assert run_script(tmp_path / "script.py", code).stdout == "1 1\n1 1\n"


def test_a_worker_that_is_stuck_in_native_code_dies_with_its_parent(tmp_path):
    code = f"""from dedup_core.worker.client import call
print(call(os.getpid), flush=True)
threading.Timer(0.5, os.kill, [os.getpid(), {int(signal.SIGKILL)}]).start()
call(exec, "import ctypes; ctypes.PyDLL(None).sleep(100)")"""
    pid = int(run_script(tmp_path / "script.py", code).stdout)
    orphans = [process for process in psutil.process_iter() if process.pid == pid]
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in psutil.wait_procs(orphans, timeout=5)[1])
