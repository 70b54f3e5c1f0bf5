"""Timing, peak memory and tables."""

import gc
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

Job = Callable[[], object]


def best_seconds(jobs: Sequence[Job], runs: int) -> list[float]:
    """Each job's best time. The jobs take turns, so that a busy moment doesn't fall on one alone."""
    best = [float("inf")] * len(jobs)
    for _ in range(runs):
        for index, job in enumerate(jobs):
            gc.collect()
            start = time.perf_counter()
            job()
            best[index] = min(best[index], time.perf_counter() - start)
    return best


def python(*arguments: str | Path) -> str:
    """Run a new interpreter and return what it prints."""
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True).stdout


def peak_bytes(statement: str, path: Path) -> int:
    """The peak memory of a new interpreter and its worker, for a statement on a file's `text`. Linux only."""
    script = f"""text = open({str(path)!r}).read()
{statement}
import psutil
for process in (psutil.Process(), *psutil.Process().children()):
    print(open(f"/proc/{{process.pid}}/status").read())"""
    return 1024 * sum(map(int, re.findall(r"VmHWM:\s*(\d+)", python("-c", script))))


def table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, each row as soon as it is measured."""
    print(f"\n## {title}\n\n| {' | '.join(columns)} |\n|---|{'--:|' * (len(columns) - 1)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def seconds(value: float) -> str:
    return f"{value:.3g} s" if value >= 1 else f"{value * 1000:.0f} ms"


def times(value: float, peer: float) -> str:
    return f"{value / peer:.1f}×" if value < 100 * peer else f"{value / peer:,.0f}×"
