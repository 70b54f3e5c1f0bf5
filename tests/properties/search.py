"""A long search for a wrong rewrite: `python -m tests.properties.search --programs 20000 --seed 1`.

Most of a check's time goes into starting the compilers. So several programs go into one module, each in a
symbol table of its own, and only those that don't come out the same there are tried again alone.
"""

import argparse
import sys
import time
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from itertools import cycle
from pathlib import Path
from random import Random
from typing import NamedTuple

from dedup_core import DedupError, dedup
from tests.fuse.random_graphs import random_graph
from tests.properties import programs, test_allreduce
from tests.properties.repeats import scf_repeats, stablehlo_repeats
from tests.properties.shared_tensors import shared_tensors
from tests.properties.statements import RESOURCES
from tests.properties.tiled import tiled_loops

COLUMNS = ("programs", "rewritten", "same", "not-run", "different", "error")
TRIALS = 6


class Generator(NamedTuple):
    write: Callable[[Random], str]
    count: int
    """Programs in each round."""
    together: bool = True
    """XLA compiles each function by itself, so its programs gain nothing from sharing a module."""


def _sharded(shape, dialect, random):
    return test_allreduce.generate(shape, dialect, random.getrandbits(32))


_SHAPES = (
    test_allreduce.expressions,
    test_allreduce.loops,
    test_allreduce.calls,
    test_allreduce.float_scalings,
    test_allreduce.varying_control,
)
GENERATORS = {
    "cse arithmetic": Generator(partial(programs.arithmetic, size=6), 20),
    "cse floats": Generator(programs.floats, 20),
    "cse memory": Generator(partial(programs.memory, size=4), 15),
    "cse shared tensors": Generator(shared_tensors, 20),
    "cse stablehlo": Generator(partial(programs.stablehlo, size=5), 3, together=False),
    "cse repeats": Generator(scf_repeats, 12),
    "cse repeats hlo": Generator(stablehlo_repeats, 3, together=False),
    "merge functions": Generator(programs.function_sets, 4),
    "fuse graphs": Generator(lambda random: random_graph(random.getrandbits(32), steps=6)[0], 12),
    "fuse tiled loops": Generator(tiled_loops, 20),
    **{f"allreduce {each.__name__}": Generator(partial(_sharded, each, "shard"), 12) for each in _SHAPES},
    **{
        f"allreduce {each.__name__} hlo": Generator(partial(_sharded, each, "stablehlo"), 2, together=False)
        for each in (*_SHAPES, test_allreduce.marked_factor)
    },
}


def alone(text, options):
    """One of the last four columns, or "unchanged", and the evidence."""
    try:
        result = dedup(text, **options)
    except DedupError as error:
        return "error", str(error)
    if not result.rewrites:
        return "unchanged", ""
    verdict = result.check(trials=TRIALS)
    return verdict.status, str(verdict)


def together(texts, options):
    """What `alone` gives for each program, with one run of the passes and one check if all goes well."""
    modules = [f"module @p{n} {{\n{text.replace(RESOURCES, '')}\n}}" for n, text in enumerate(texts)]
    whole = "\n".join(["module {", *modules, "}", RESOURCES])
    try:
        result = dedup(whole, **options)
    except DedupError:
        return [alone(text, options) for text in texts]
    before = result.snapshot("before")
    starts = [module.id for module in before[0].blocks[0].ops]
    touched = (number for step in result.rewrites for number in (*step.removed, *step.changed))
    rewritten = {bisect_right(starts, number) - 1 for number in touched if number in before}
    verdict = result.check(trials=TRIALS)
    agreed = Counter(name.partition("::")[0] for name in verdict.functions)
    outcomes = []
    for n, text in enumerate(texts):
        if n not in rewritten:
            outcomes.append(("unchanged", ""))
        elif verdict or agreed[f"p{n}"] == text.count("func.func") - text.count("func.func private"):
            outcomes.append(("same", ""))
        else:
            outcomes.append(alone(text, options))
    if verdict.status == "different" and all(status != "different" for status, _ in outcomes):
        outcomes[0] = "different", f"Only in this module:\n{whole}\n{verdict}"
    return outcomes


def search(total, seed, folder, generators=GENERATORS):
    """Yields the counts so far for each generator, after each batch. Saves the programs that fail."""
    counts, done = defaultdict(Counter), 0
    for name, generator in cycle(generators.items()):
        if done == total:
            return
        numbers = range(done, min(done + generator.count, total))
        texts = [generator.write(Random(f"{seed} {number}")) for number in numbers]
        options = {"tile": Random(f"{seed} {done}").choice([None, None, [2], [1, 3], [0, 2, 5]])}
        shared = generator.together and len(texts) > 1
        outcomes = together(texts, options) if shared else [alone(text, options) for text in texts]
        for number, text, (status, evidence) in zip(numbers, texts, outcomes, strict=True):
            counts[name].update(["programs", status] + ["rewritten"] * (status not in ("unchanged", "error")))
            if status in ("different", "error"):
                folder.mkdir(parents=True, exist_ok=True)
                comment = "".join(f"// {line}\n" for line in [f"{name}, {options}", *evidence.splitlines()])
                (folder / f"{status}_{seed}_{number}.mlir").write_text(comment + text)
        done = numbers.stop
        yield counts


def table(counts):
    rows = {**counts, "total": sum(counts.values(), Counter())}
    lines = [
        f"{name:28}" + "".join(f"{row[column]:>10,}" for column in COLUMNS) for name, row in rows.items()
    ]
    return "\n".join([" " * 28 + "".join(f"{column:>10}" for column in COLUMNS), *lines])


def main():
    parser = argparse.ArgumentParser(description="Search generated programs for a wrong rewrite.")
    parser.add_argument("--programs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="the generators whose names contain this")
    parser.add_argument("--save", type=Path, default=Path("counterexamples"), help="where failures go")
    arguments = parser.parse_args()
    chosen = {name: each for name, each in GENERATORS.items() if arguments.only in name}
    if not chosen or arguments.programs < 1:
        parser.error(f"Ask for at least one program, from {', '.join(GENERATORS)}.")
    start = shown = time.monotonic()
    for counts in search(arguments.programs, arguments.seed, arguments.save, chosen):
        if time.monotonic() > shown + 30:
            shown = time.monotonic()
            print(f"{table(counts)}\nafter {shown - start:.0f} s\n", flush=True)
    print(f"{table(counts)}\nin {time.monotonic() - start:.0f} s")
    if failures := sum(row["different"] + row["error"] for row in counts.values()):
        sys.exit(f"{failures} programs failed. They are in {arguments.save}.")


if __name__ == "__main__":
    main()
